"""Scores for velocities and embeddings."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from .core.base.neighbors import nearest, nearest_cells
from .core.base.vectors import lengths, reciprocal, unit
from .data import checks, slots
from .data.blocks import finite, per_cell, working
from .data.host import reads_result
from .data.lookup import state_and_velocity, stored_neighbors
from .data.prior import lineage_masks
from .errors import InputError
from .tl.current import embedding_and_arrows
from .types import Array, Lineage, Matrix

__all__ = ["cbdir", "coherence", "cosine", "gap_distance", "length_error", "trajectory_consistency"]


@reads_result
def cbdir(adata: AnnData, lineage: Lineage, *, cluster_key: str, basis: str | None = None) -> pd.Series:
    """Cross-boundary direction correctness: whether arrows lead from each parent cluster to its child.

    It is the mean cosine between a parent cell's arrow and the ways to its neighbours in the child. A missing arrow
    counts as 0.

    Parameters
    ----------
    adata
        With arrows or velocities, and neighbours in `obsp["distances"]`.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`.
    cluster_key
        The column of `obs` with the clusters.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.

    Returns
    -------
    A score for each pair, from -1 (backwards) to 1. NaN if the two clusters do not touch.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> scores = kv.metrics.cbdir(vel, [("stage 1", "stage 2")], cluster_key="clusters")
    >>> bool(scores["stage 1 -> stage 2"] > 0)
    True
    """
    _, points, arrows = embedding_and_arrows(adata, basis)
    cell, neighbor = slots.require(adata, "obsp", slots.DISTANCES, "Run kv.pp.neighbors() first.").nonzero()
    scores = {}
    for (parent_name, child_name), (parent, child) in lineage_masks(adata, lineage, cluster_key).items():
        crossing = parent[cell] & child[neighbor]
        source, target = cell[crossing], neighbor[crossing]
        cosines = (unit(np.nan_to_num(points[target] - points[source])) * unit(np.nan_to_num(arrows[source]))).sum(
            axis=1
        )
        scores[f"{parent_name} -> {child_name}"] = pd.Series(cosines).groupby(source).mean().mean()
    return pd.Series(scores, name="cbdir", dtype=float)


@reads_result
def coherence(adata: AnnData, *, cluster_key: str, n_threads: int | None = None) -> pd.Series:
    """How alike velocities are in each cluster: the mean cosine between a cell's and its neighbours' there.

    Parameters
    ----------
    adata
        With velocities and neighbours.
    cluster_key
        The column of `obs` with the clusters.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Returns
    -------
    A score for each cluster, from -1 to 1.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> bool(kv.metrics.coherence(vel, cluster_key="clusters").min() > 0.5)
    True
    """
    clusters, found = checks.cell_column(adata, cluster_key), stored_neighbors(adata)
    codes = pd.factorize(clusters)[0]
    alike = (codes[found.index] == codes[:, None]) & (found.index != found.index[:, :1])
    weights = found.graph((alike * reciprocal(alike.sum(axis=1, keepdims=True))).astype(np.float32))
    with working("Coherence", n_threads):
        heading = per_cell(lambda block: unit(finite(block)), state_and_velocity(adata)[1])
        scores = per_cell(lambda rows, own: np.einsum("ij,ij->i", rows @ heading, own), weights, heading)
    return pd.Series(np.where(alike.any(axis=1), scores, np.nan), name="coherence").groupby(clusters.to_numpy()).mean()


def _compare(found: Matrix, true: Matrix, *, genes: Array) -> Array:
    found, true = finite(found), finite(true)
    return np.column_stack(
        [np.einsum("ij,ij->i", found[:, genes >= 0], true[:, genes[genes >= 0]]), lengths(found), lengths(true)]
    )


def _products_and_lengths(velocity: AnnData | ArrayLike, truth: AnnData | ArrayLike) -> Array:
    if isinstance(velocity, AnnData) and isinstance(truth, AnnData):
        genes = truth.var_names.get_indexer(velocity.var_names)
        layer = "true_velocity" if "true_velocity" in truth.layers else slots.VELOCITY
        velocity, truth = (
            state_and_velocity(velocity)[1],
            slots.require(truth, "layers", layer, "Give the true velocities."),
        )
    else:
        velocity, truth = np.atleast_2d(velocity), np.atleast_2d(truth)
        genes = np.arange(velocity.shape[1])
        if velocity.shape[1] != truth.shape[1]:
            raise InputError(f"The velocities have {velocity.shape[1]} columns and the truth has {truth.shape[1]}.")
    if velocity.shape[0] != truth.shape[0]:
        raise InputError(f"The velocities are of {velocity.shape[0]} cells and the truth of {truth.shape[0]}.")
    with working("Comparing velocities", None):
        return per_cell(partial(_compare, genes=genes), velocity, truth).T.astype(np.float64)


@reads_result
def cosine(velocity: AnnData | ArrayLike, truth: AnnData | ArrayLike) -> Array:
    """How well each cell's velocity points the true way.

    Parameters
    ----------
    velocity
        A result, or cells × genes.
    truth
        A simulation or a second result, or else cells × genes. Genes are matched by name, and one that the result
        left out counts as zero.

    Returns
    -------
    Each cell's cosine to the truth, from -1 to 1.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.metrics.cosine([[2, 0], [0, 1]], [[1, 0], [0, -1]]).tolist()
    [1.0, -1.0]
    """
    product, found, true = _products_and_lengths(velocity, truth)
    return np.asarray(product * reciprocal(found * true))


@reads_result
def length_error(velocity: AnnData | ArrayLike, truth: AnnData | ArrayLike) -> Array:
    """How far each cell's speed is from the true one.

    Parameters
    ----------
    velocity
        A result, or cells × genes.
    truth
        A simulation or a second result, or else cells × genes. Genes are matched by name, and one that the result
        left out counts as zero.

    Returns
    -------
    Each cell's true length minus its estimate, both scaled to a mean square of 1.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.metrics.length_error([[1, 0], [2, 0]], [[0, 2], [0, 4]]).tolist()
    [0.0, 0.0]
    """
    found, true = (
        size * reciprocal(np.sqrt(np.mean(size**2, keepdims=True)))
        for size in _products_and_lengths(velocity, truth)[1:]
    )
    return np.asarray(true - found)


@reads_result
def gap_distance(
    embedding: ArrayLike, before: ArrayLike, after: ArrayLike, *, states: ArrayLike | None = None, n_cells: int = 300
) -> float:
    """How far an embedding tears a trajectory at a gap.

    Parameters
    ----------
    embedding
        Cells × dimensions.
    before
        A mask of the cells before the gap.
    after
        A mask of the cells after it.
    states
        Cells × principal components. With them, only the cells nearest to the other side count.
    n_cells
        How many of each side count, if `states` are given.

    Returns
    -------
    The distance between the median positions of the two sides, over the embedding's diameter.

    Examples
    --------
    >>> import kappavelo as kv
    >>> places = [[0, 0], [1, 1], [3, 1], [4, 0]]
    >>> round(kv.metrics.gap_distance(places, [0, 1, 0, 0], [0, 0, 1, 0]), 2)
    0.5
    """
    embedding, sides = np.asarray(embedding, float), [np.flatnonzero(before), np.flatnonzero(after)]
    if not all(map(len, sides)):
        raise InputError("Both sides of the gap need cells.")
    if states is not None:
        states = np.asarray(states)
        with working("Gap distance", None):
            reach = [nearest(states[own], states[other], 1).distance[:, 0] for own, other in (sides, sides[::-1])]
        sides = [own[np.argsort(distance, kind="stable")[:n_cells]] for own, distance in zip(sides, reach, strict=True)]
    rim = embedding[ConvexHull(embedding, qhull_options="QJ").vertices]
    return float(
        np.linalg.norm(np.subtract(*(np.median(embedding[cells], axis=0) for cells in sides))) / pdist(rim).max()
    )


@reads_result
def trajectory_consistency(embedding: ArrayLike, truth: ArrayLike, *, n_neighbors: int = 30) -> float:
    """How well an embedding keeps each cell's true neighbours.

    Parameters
    ----------
    embedding
        Cells × dimensions.
    truth
        Each cell's place without noise (cells × any dimensions), or its time.
    n_neighbors
        How many neighbours to compare.

    Returns
    -------
    The mean share of a cell's true neighbours that are its neighbours in the embedding too.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.metrics.trajectory_consistency(vel.obsm["X_force"], vel.obs["true_time"]) > 0.3
    True
    """
    embedding, truth = np.asarray(embedding, float), np.atleast_2d(np.asarray(truth, float).T).T
    if len(embedding) != len(truth) or not (np.isfinite(embedding).all() and np.isfinite(truth).all()):
        raise InputError("The embedding and the truth need one finite row for each cell.")
    with working("Trajectory consistency", None):
        seen, true = (nearest_cells(points, n_neighbors + 1).index[:, 1:] for points in (embedding, truth))
    return float((np.diff(np.sort(np.hstack([seen, true]), axis=1), axis=1) == 0).sum() / true.size)
