"""Graph layouts in any number of dimensions."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from ..base.counts import fingerprints
from ..base.neighbors import nearest
from ..base.pca import fit_pca
from ..base.vectors import lengths

_ROUNDS = 500
_REPELLERS = 64
_SCREEN = 100.0
# Pieces that all but touch would look joined.
_SPACING = 1.25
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
    indptr: Array, linked: Array, weights: Array, xyz: Array, others: Array, first: int, screen: float, force: Array
) -> None:
    """Fruchterman-Reingold forces on a block of cells, each over its stiffness.

    Every cell is repelled by a run of `others`, a shuffled copy of all positions, which stands
    for the whole. Repulsion fades beyond a distance of 1 / √`screen`.
    """
    n_repellers = min(_REPELLERS, len(xyz))
    strength, softening, screening = np.float32(0.01 / n_repellers), np.float32(0.002), np.float32(screen)
    for row in range(len(force)):
        cell = first + row
        x, y, z = xyz[cell, 0], xyz[cell, 1], xyz[cell, 2]
        fx, fy, fz = np.float32(0), np.float32(0), np.float32(0)
        start = cell * 37 % (len(xyz) - n_repellers + 1)
        xs, ys, zs = others[0, start:], others[1, start:], others[2, start:]
        for j in range(n_repellers):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            squared = dx * dx + dy * dy + dz * dz
            fading = np.float32(1) + squared * screening
            push = strength / ((squared + softening) * fading * fading)
            fx, fy, fz = fx + push * dx, fy + push * dy, fz + push * dz
        gx, gy, gz, stiffness = float(fx), float(fy), float(fz), 0.05
        for edge in range(indptr[cell], indptr[cell + 1]):
            other = linked[edge]
            dx, dy, dz = xyz[other, 0] - x, xyz[other, 1] - y, xyz[other, 2] - z
            pull = weights[edge] * np.sqrt(dx * dx + dy * dy + dz * dz)
            gx, gy, gz, stiffness = gx + pull * dx, gy + pull * dy, gz + pull * dz, stiffness + 2 * pull
        force[row, 0], force[row, 1], force[row, 2] = gx / stiffness, gy / stiffness, gz / stiffness


def _start(points: Array, n_dimensions: int, rng: np.random.Generator) -> Array:
    start = np.zeros((len(points), n_dimensions))
    leading = fit_pca(points, n_dimensions).place(points)
    start[:, : leading.shape[1]] = leading
    return np.asarray(start / (start.std() or 1) + rng.normal(0, 0.01, start.shape))


def _lay_out_component(graph: Sparse, points: Array, n_dimensions: int, seed: int) -> Array:
    """Repulsion over any distance unfolds the graph. It then becomes local, as in Fruchterman and
    Reingold's grid variant, so that a few edges can hold two populations together.
    """
    graph, rng = graph.astype(np.float32).sorted_indices(), np.random.default_rng(seed)
    xyz, force, motion = np.zeros((3, len(points), 3), np.float32)
    xyz[:, :n_dimensions] = _start(points, n_dimensions, rng)

    def push(cells: slice, others: Array, screen: float) -> None:
        _add_forces(graph.indptr, graph.indices, graph.data, xyz, others, cells.start, screen, force[cells])

    for done in np.linspace(0, 1, _ROUNDS):
        others = np.ascontiguousarray(xyz[rng.permutation(len(xyz))].T)
        screen = _SCREEN * float(np.clip((done - 0.2) / 0.1, 0, 1))
        in_threads(partial(push, others=others, screen=screen), spans(len(points), 2048))
        motion *= 0.95 * (1 - done**8)
        motion += force * min(1, 5.1 - 5 * done)
        xyz += motion
    return np.asarray(xyz[:, :n_dimensions] - xyz[:, :n_dimensions].mean(axis=0))


def force_layout(graph: Sparse, points: Array, n_dimensions: int, seed: int) -> Array:
    """A force-directed layout of a symmetric graph. Separate populations are laid out alone, then side by side."""
    order = np.argsort(fingerprints(points), kind="stable")
    component = connected_components(graph[order][:, order], directed=False)[1]
    positions, centres, radii = (
        np.zeros((len(points), n_dimensions), np.float32),
        np.empty((0, n_dimensions)),
        np.empty(0),
    )
    # Places on a sunflower spiral, from the centre outwards.
    turn = np.arange(20_000)
    places = np.zeros((len(turn), n_dimensions))
    places[:, :2] = (0.05 * np.sqrt(turn) * [np.cos(2.4 * turn), np.sin(2.4 * turn)]).T
    for label in np.argsort(-np.bincount(component), kind="stable"):
        cells = order[component == label]
        layout = _lay_out_component(graph[cells][:, cells], points[cells], n_dimensions, seed)
        radius = np.sqrt(len(cells) / len(points))
        centre = places[np.argmax((cdist(places, centres) > _SPACING * (radii + radius)).all(axis=1))]
        positions[cells] = centre + layout * (radius / (lengths(layout).max() or 1))
        centres, radii = np.vstack([centres, centre]), np.append(radii, radius)
    return positions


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
