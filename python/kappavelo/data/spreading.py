"""A result laid over more cells than it has, or over the same ones in another order."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..core.base.counts import as_counts
from ..core.base.vectors import membership
from ..types import Array, Sparse
from . import slots

# As for a cell without counts. Its other columns are missing.
_WITHOUT_ARROW = {slots.SIZE_FACTOR: 0, slots.LENGTH: 0, slots.CONFIDENCE: 0, slots.PACE: 0, slots.HAS_ARROW: False}


def rows_among(taken: Array) -> Array:
    """Each cell's position among those that were `taken` (a mask), or -1."""
    return np.where(taken, np.cumsum(taken) - 1, -1)


def spread_columns(vel: AnnData, rows: Array, cells: pd.Index) -> pd.DataFrame:
    """The result's own columns. `rows` has the position of each of `cells` in it, or -1."""
    obs = vel.obs.filter(slots.own_cell_slots(vel)).reset_index(drop=True)
    return pd.DataFrame(
        {name: obs[name].reindex(rows, fill_value=_WITHOUT_ARROW.get(name)).array for name in obs}, cells
    )


def spread_places(table: Array | pd.DataFrame, rows: Array, cells: pd.Index) -> Array | pd.DataFrame:
    picked = pd.DataFrame(table).reset_index(drop=True).reindex(rows).set_axis(cells)
    return picked if isinstance(table, pd.DataFrame) else picked.to_numpy()


def spread_graph(graph: Sparse, rows: Array) -> Sparse:
    picker = membership(rows, graph.shape[0])
    return sparse.csr_matrix(picker @ graph @ picker.T)


def spread_graphs(vel: AnnData, rows: Array) -> dict[str, Sparse]:
    return {name: spread_graph(graph, rows) for name, graph in vel.obsp.items()}


def among_all_barcodes(vel: AnnData, whole: AnnData, rows: Array) -> AnnData:
    """The result of the few barcodes that are cells, for all of `whole`. Its layers are sparse: most rows are zero."""
    picker, cells = membership(rows, vel.n_obs), whole.obs_names
    own = spread_columns(vel, rows, cells).drop(columns=whole.obs.columns, errors="ignore")
    made = {key: spread_places(vel.obsm[key], rows, cells) for key in vel.obsm if key not in whole.obsm}
    counts = {
        name: as_counts(layer[:, whole.var_names.get_indexer(vel.var_names)])
        for name, layer in slots.named_layers(whole).items()
    }
    layers = {name: picker @ as_counts(layer) for name, layer in slots.named_layers(vel).items() if name not in counts}
    slots.record(vel)["direction"]["n_cells"] = whole.n_obs
    return AnnData(
        obs=whole.obs.assign(**{name: column.array for name, column in own.items()}),
        var=vel.var,
        layers=counts | layers,
        obsm=dict(whole.obsm) | made,
        obsp=spread_graphs(vel, rows),
        uns=vel.uns,
    )
