"""The genes that go with a fate."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.vectors import reciprocal
from ..core.fates.course import correlations
from ..data import slots
from ..data.blocks import finite, map_cells
from ..data.cache import working_on
from ..data.host import adds_to_result
from ..data.lookup import state_and_velocity
from ..types import Array, Matrix
from .current import cell_pseudotime
from .lineages import along, course_to, fate_probability, with_fates

_RECORDED = 50


def _sums(state: Matrix, counted: Array, target: Array) -> Array:
    levels = np.sqrt(np.maximum(finite(state), 0))
    return np.array([counted @ levels, counted @ levels**2, target @ levels], np.float64)


@adds_to_result
def drivers(adata: AnnData, fate: str, *, n_threads: int | None = None) -> pd.DataFrame:
    """Rank the genes by how closely they go with a fate, and say which rise before the cells commit to it.

    These are candidates: going with a fate does not show that a gene causes it.

    Parameters
    ----------
    adata
        A result. Its fates are those of `kv.tl.fates`, or else are found with the defaults.
    fate
        The name of an end.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    The first 50 rows, beside those of other fates, to `uns["kappavelo"]["drivers"]`.

    Returns
    -------
    A row for each gene, best first. `score` is its correlation with the cells' progress towards the fate. `lead` is
    how long before commitment it starts to rise, in pseudotime; NaN if it never rises or the cells have no choice.
    It is `early` if that is above zero.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.fates(vel, "clusters")
    >>> list(kv.tl.drivers(vel, "stage 5A"))
    ['score', 'lead', 'early']
    """
    state, velocity = state_and_velocity(adata)
    with working_on(adata, "Drivers", n_threads):
        fated = with_fates(adata)
        progress, course = fate_probability(fated, fate) * cell_pseudotime(fated), course_to(fated, fate)
        counted = np.isfinite(progress)
        target = np.nan_to_num((progress - np.nanmean(progress)) * reciprocal(np.nanstd(progress)))
        sums = np.sum(map_cells(_sums, state, counted.astype(np.float32), target.astype(np.float32)), axis=0)
        lead = course.leads(along(course, velocity))
    table = pd.DataFrame({"score": correlations(sums, counted.sum()), "lead": lead, "early": lead > 0}, adata.var_names)
    table = table.sort_values("score", ascending=False, kind="stable").rename_axis("gene")
    best, record = table[:_RECORDED].reset_index().assign(fate=str(fate)), slots.record(adata)
    others = record.get("drivers", best)
    record["drivers"] = pd.concat([others[others["fate"] != str(fate)], best], ignore_index=True)
    return table
