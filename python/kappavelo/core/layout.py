"""Graph layouts in any number of dimensions."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .counts import fingerprints
from .jit import kernel
from .neighbors import nearest
from .threads import in_threads, spans
from .types import Array, Sparse

_ROUNDS = 300
_REPELLERS = 64
_TETHERS = 3
_STRAY_SHARE = 0.02


def tethered(graph: Sparse, points: Array) -> Sparse:
    """The symmetric graph with mean weight 1, and with strays tied to the cells most like them."""
    graph = ((graph + graph.T) / graph.data.mean()).tocsr()
    component = connected_components(graph, directed=False)[1]
    sizes = np.bincount(component)
    strays = sizes[component] < min(max(_STRAY_SHARE * len(points), 2), sizes.max())
    if not strays.any():
        return graph
    hosts = np.flatnonzero(~strays)[nearest(points[strays], points[~strays], _TETHERS).index]
    ties = sparse.csr_matrix(
        (np.ones(hosts.size), (np.repeat(np.flatnonzero(strays), hosts.shape[1]), hosts.ravel())), graph.shape
    )
    return (graph + ties + ties.T).tocsr()


@kernel
def _add_forces(
    indptr: Array, linked: Array, weights: Array, xyz: Array, others: Array, first: int, force: Array
) -> None:
    """Fruchterman-Reingold forces on a block of cells, each over its stiffness.

    Every cell is repelled by a run of `others`, a shuffled copy of all positions, which stands
    for the whole. Lengths are in units of the layout's radius.
    """
    n_cells = len(xyz)
    n_repellers = min(_REPELLERS, n_cells)
    strength, softening = np.float32(0.01 / n_repellers), np.float32(0.002)
    for row in range(len(force)):
        cell = first + row
        x, y, z = xyz[cell, 0], xyz[cell, 1], xyz[cell, 2]
        fx, fy, fz = np.float32(0), np.float32(0), np.float32(0)
        start = cell * 37 % (n_cells - n_repellers + 1)
        xs, ys, zs = others[0, start:], others[1, start:], others[2, start:]
        for j in range(n_repellers):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            push = strength / (dx * dx + dy * dy + dz * dz + softening)
            fx, fy, fz = fx + push * dx, fy + push * dy, fz + push * dz
        # Gravity keeps separate populations in the picture.
        gx, gy, gz, stiffness = fx - 0.002 * x, fy - 0.002 * y, fz - 0.002 * z, 0.05
        for edge in range(indptr[cell], indptr[cell + 1]):
            other = linked[edge]
            dx, dy, dz = xyz[other, 0] - x, xyz[other, 1] - y, xyz[other, 2] - z
            pull = weights[edge] * np.sqrt(dx * dx + dy * dy + dz * dz)
            gx, gy, gz, stiffness = gx + pull * dx, gy + pull * dy, gz + pull * dz, stiffness + 2 * pull
        force[row, 0], force[row, 1], force[row, 2] = gx / stiffness, gy / stiffness, gz / stiffness


def _start(points: Array, n_dimensions: int, rng: np.random.Generator) -> Array:
    start = np.zeros((len(points), n_dimensions))
    start[:, : points.shape[1]] = (points - points.mean(axis=0))[:, :n_dimensions]
    return np.asarray(start / (start.std() or 1) + rng.normal(0, 0.01, start.shape))


def force_layout(graph: Sparse, points: Array, n_dimensions: int, seed: int) -> Array:
    """A force-directed layout of a symmetric graph, started from the first columns of `points`."""
    order, rng = np.argsort(fingerprints(points), kind="stable"), np.random.default_rng(seed)
    graph = graph[order][:, order].astype(np.float32)
    graph.sort_indices()
    xyz, force, motion = np.zeros((3, len(points), 3), np.float32)
    xyz[:, :n_dimensions] = _start(points[order], n_dimensions, rng)
    blocks = spans(len(points), 16_384)
    for done in np.linspace(0, 1, _ROUNDS):
        others = np.ascontiguousarray(xyz[rng.permutation(len(xyz))].T)

        def push(cells: slice, others: Array = others) -> None:
            _add_forces(graph.indptr, graph.indices, graph.data, xyz, others, cells.start, force[cells])

        in_threads(push, blocks)
        motion *= 0.9 * (1 - done**4)
        motion += force * min(1, 3.1 - 3 * done)
        xyz += motion
    return np.asarray(xyz[np.argsort(order), :n_dimensions])


def umap_layout(graph: Sparse, points: Array, n_dimensions: int, seed: int) -> Array:
    """UMAP's layout of a symmetric graph."""
    from umap.umap_ import find_ab_params, simplicial_set_embedding

    a, b = find_ab_params(spread=1.0, min_dist=0.4)
    layout, _ = simplicial_set_embedding(
        data=points,
        graph=(graph / graph.max()).tocoo(),
        n_components=n_dimensions,
        initial_alpha=1.0,
        a=a,
        b=b,
        gamma=1.0,
        negative_sample_rate=5,
        n_epochs=200,
        init=_start(points, n_dimensions, np.random.default_rng(seed)).astype(np.float32),
        random_state=np.random.RandomState(seed),
        metric="euclidean",
        metric_kwds={},
        densmap=False,
        densmap_kwds={},
        output_dens=False,
    )
    return np.asarray(layout, np.float32)
