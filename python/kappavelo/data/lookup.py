"""Reading cells, genes, layers and the neighbour graph out of an AnnData."""

from difflib import get_close_matches

import numpy as np
from anndata import AnnData

from ..core.base.neighbors import Neighbors
from ..core.base.vectors import reciprocal
from ..errors import InputError
from ..runtime.threads import in_threads, row_spans
from ..types import Array, Matrix
from . import slots
from .blocks import dense, is_lazy


def usable_cells(adata: AnnData) -> Array:
    """A mask of the cells that have counts."""
    return np.broadcast_to(np.asarray(adata.obs.get(slots.SIZE_FACTOR, 1)) > 0, adata.n_obs).copy()


def counted_cells(adata: AnnData) -> Array:
    """A mask of the barcodes that were not left out, as empty droplets are."""
    return np.asarray(adata.obs[slots.LEFT_OUT].isna() if slots.LEFT_OUT in adata.obs else np.ones(adata.n_obs, bool))


def count_scale(adata: AnnData) -> Array:
    """What each cell's counts are multiplied by."""
    return reciprocal(
        slots.require(adata, "obs", slots.SIZE_FACTOR, "Run kv.pp.normalize() first.").to_numpy(np.float32)
    )


def smoothed_layers(adata: AnnData) -> list[Matrix]:
    return [slots.require(adata, "layers", name, "Run kv.pp.smooth() first.") for name in (slots.MS, slots.MU)]


def state_and_velocity(adata: AnnData) -> list[Matrix]:
    """The layer that velocities start from, and the velocities."""
    velocity = slots.require(adata, "layers", slots.VELOCITY, "Run kv.kappa_velo() or kv.eco_velo() first.")
    state = slots.SPLICED if slots.MS not in adata.layers and slots.SPLICED in adata.layers else slots.MS
    return [slots.require(adata, "layers", state, "Velocities need the states that they start from."), velocity]


def gene_position(adata: AnnData, gene: str) -> int:
    positions = np.flatnonzero(adata.var_names == gene)
    if len(positions):
        return int(positions[0])
    left_out = adata.uns.get(slots.RECORD, {}).get("left_out")
    if left_out is not None and gene in left_out.index:
        raise InputError(f"Gene {gene!r} was left out: {left_out['reason'][gene]}. Keep it with include_genes.")
    alike = get_close_matches(str(gene), adata.var_names.tolist()) or adata.var_names[:3]
    raise InputError(f"Unknown gene {gene!r}. Choose a velocity gene, such as {slots.listing(alike)}.")


def gene_values(adata: AnnData, gene: str, layer: str) -> Array:
    values = slots.require(adata, "layers", layer, "Run kv.kappa_velo() or kv.eco_velo() first.")
    return column(values, gene_position(adata, gene))


def column(layer: Matrix, position: int) -> Array:
    if is_lazy(layer):
        from . import lazy

        return dense(lazy.column(layer, position))[:, 0]
    return dense(layer[:, [position]])[:, 0]


def stored_neighbors(adata: AnnData) -> Neighbors:
    """Each cell and its neighbours in `obsp["distances"]`. Short rows are padded with the cell itself."""
    graph = slots.require(adata, "obsp", slots.DISTANCES, "Run kv.pp.neighbors() first.").tocsr()
    degree = np.diff(graph.indptr)
    found = Neighbors(*(np.zeros((adata.n_obs, degree.max() + 1), kind) for kind in (np.int32, np.float32)))

    def fill(cells: slice) -> None:
        filled = np.arange(found.index.shape[1] - 1) < degree[cells, None]
        entries = slice(graph.indptr[cells.start], graph.indptr[cells.stop])
        found.index[cells] = np.arange(cells.start, cells.stop)[:, None]
        found.index[cells, 1:][filled], found.distance[cells, 1:][filled] = graph.indices[entries], graph.data[entries]

    in_threads(fill, row_spans(*found.index.shape))
    return found


def given_clusters(adata: AnnData) -> str | None:
    """The column of clusters that the velocities were given, if the object still has it."""
    key: str | None = slots.parameters(adata).get("cluster_key")
    return key if key in adata.obs else None
