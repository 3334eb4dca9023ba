"""Scores for velocities and embeddings."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from .core.base.neighbors import nearest, nearest_cells
from .core.base.vectors import lengths, reciprocal, unit
from .data import checks, slots
from .data.blocks import finite, per_cell, working
from .data.lookup import state_and_velocity, stored_neighbors
from .data.prior import lineage_masks
from .errors import InputError
from .tl.current import embedding_and_arrows
from .types import Array

__all__ = ["cbdir", "coherence", "cosine", "gap_distance", "length_error", "trajectory_consistency"]


def cbdir(adata: AnnData, lineage: Any, *, cluster_key: str, basis: str | None = None) -> "pd.Series[float]":
    """Cross-boundary direction correctness of each (parent, child) pair, from -1 to 1.

    The mean cosine between a parent cell's arrow and the ways to its child neighbours in
    `obsp["distances"]`. A missing arrow counts as 0; clusters that do not touch get NaN.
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


def coherence(adata: AnnData, *, cluster_key: str, n_threads: int | None = None) -> "pd.Series[float]":
    """In-cluster coherence: the mean cosine between a cell's velocity and those of its neighbours in the cluster."""
    clusters, found = checks.cell_column(adata, cluster_key), stored_neighbors(adata)
    codes = pd.factorize(clusters)[0]
    alike = (codes[found.index] == codes[:, None]) & (found.index != found.index[:, :1])
    weights = found.graph((alike * reciprocal(alike.sum(axis=1, keepdims=True))).astype(np.float32))
    with working("Coherence", n_threads):
        heading = per_cell(lambda block: unit(finite(block)), state_and_velocity(adata)[1])
        scores = per_cell(lambda rows, own: np.einsum("ij,ij->i", rows @ heading, own), weights, heading)
    return pd.Series(np.where(alike.any(axis=1), scores, np.nan), name="coherence").groupby(clusters.to_numpy()).mean()


def _compare(found: Any, true: Any, *, genes: Array) -> Array:
    found, true = finite(found), finite(true)
    return np.column_stack(
        [np.einsum("ij,ij->i", found[:, genes >= 0], true[:, genes[genes >= 0]]), lengths(found), lengths(true)]
    )


def _products_and_lengths(velocity: Any, truth: Any) -> Array:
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


def cosine(velocity: Any, truth: Any) -> Array:
    """Each cell's cosine similarity to the truth.

    Give two cells × features arrays, or a result and a simulation (or a second result). Genes are
    then matched by name, and one that the result left out counts as zero.
    """
    product, found, true = _products_and_lengths(velocity, truth)
    return np.asarray(product * reciprocal(found * true))


def length_error(velocity: Any, truth: Any) -> Array:
    """Each cell's true length minus its estimate, both scaled to a mean square of 1. Arguments as in `cosine`."""
    found, true = (
        size * reciprocal(np.sqrt(np.mean(size**2, keepdims=True)))
        for size in _products_and_lengths(velocity, truth)[1:]
    )
    return np.asarray(true - found)


def gap_distance(embedding: Any, before: Any, after: Any, *, states: Any = None, n_cells: int = 300) -> float:
    """The distance between the median positions of the cells before and after a gap, over the embedding's diameter.

    `before` and `after` are masks. With `states` (cells × PCs), only the `n_cells` of each side
    that lie nearest to the other side count.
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


def trajectory_consistency(embedding: Any, truth: Any, *, n_neighbors: int = 30) -> float:
    """The share of a cell's neighbours on the true trajectory that are its neighbours in the embedding too, averaged.

    `truth` holds each cell's place without noise (cells × any dimensions), or its time.
    """
    embedding, truth = np.asarray(embedding, float), np.asarray(truth, float).reshape(len(truth), -1)
    if len(embedding) != len(truth) or not (np.isfinite(embedding).all() and np.isfinite(truth).all()):
        raise InputError("The embedding and the truth need one finite row for each cell.")
    with working("Trajectory consistency", None):
        seen, true = (nearest_cells(points, n_neighbors + 1).index[:, 1:] for points in (embedding, truth))
    return float((np.diff(np.sort(np.hstack([seen, true]), axis=1), axis=1) == 0).sum() / true.size)
