"""Whether conditions differ."""

from anndata import AnnData

from ..data import slots
from ..data.cache import working_on
from ..data.host import adds_to_result
from ..runtime.progress import log
from .comparison import Comparison, compared


@adds_to_result
def compare(
    adata: AnnData,
    condition_key: str,
    sample_key: str | None = None,
    cluster_key: str | None = None,
    *,
    reference: str | None = None,
    n_threads: int | None = None,
) -> Comparison:
    """Test whether conditions differ in each cluster's speed, direction and fates, and in each gene's kinetics.

    Samples are compared in cells of the same state, and are the unit of replication. With one sample of a condition
    there are effects, but no p-values.

    Parameters
    ----------
    adata
        A result of all samples together, best fitted with the samples as `batch_key`.
    condition_key
        The column of `obs` with the conditions. Cells without one are left out.
    sample_key
        The column of `obs` with the samples. By default each condition is one sample.
    cluster_key
        The column of `obs` with the clusters. By default those that the fit was given, or else all cells as one.
    reference
        The condition that each other one is compared with. By default the first category, or the first by name.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `uns["kappavelo"]["comparison"]`.

    Returns
    -------
    An object with the tables `clusters` and `genes`, the `reference`, and a `note` on what could not be tested. Both
    tables have `effect`, `p_value`, `q_value` and `condition`. `clusters` has a row for each `cluster` and `measure`.
    For `"speed"`, the effect is the change over the faster condition's speed: −0.5 is half as fast, and −1 is at
    rest. For `"direction"` it is an angle in degrees, and for `"fate"` the change in the probability of the `fate`.
    `genes` is indexed by gene, clearest first, and its effect is the log2 change of unspliced over spliced counts.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.experiment(n_cells=300, n_genes=300, speed=0.5)
    >>> vel = kv.kappa_velo(adata, batch_key="sample", cluster_key="clusters")
    >>> found = kv.tl.compare(vel, "condition", "sample")
    >>> "stage 5B" in set(found.clusters.query("measure == 'speed' and q_value < 0.05")["cluster"])
    True
    """
    with working_on(adata, "Comparison", n_threads):
        found = compared(adata, condition_key, sample_key, cluster_key, reference)
    keys = {"condition_key": condition_key, "sample_key": sample_key, "cluster_key": cluster_key}
    slots.record(adata)["comparison"] = vars(found) | {name: key for name, key in keys.items() if key is not None}
    if found.note:
        log.warning("%s", found.note)
    return found
