"""Whether the counts have an arrow of time, and where, judged on genes that did not shape the flow.

Tests are combined as Cauchy scores, cot(π·p): their weighted mean is again such a score, however they overlap.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array
from ..base.vectors import dots, membership, reciprocal, unit
from .direction import Orientation
from .inputs import FlowInputs
from .regions import Regions

# Strict, because the genes of one programme are not fully independent.
LEVEL = 0.001
THRESHOLD = float(-ndtri(LEVEL))
BELIEVED = 0.5
FEWEST_CELLS = 10
_LOCAL_Z = 0.5
_RESTING = 0.15  # of the speed of the population's moving cells


def as_score(z: Array) -> Array:
    return np.asarray(np.sign(z) / np.tan(np.pi * ndtr(-np.minimum(np.abs(z), 30))))


def as_z(score: Array) -> Array:
    return np.asarray(-np.sign(score) * ndtri(np.arctan2(1, np.abs(score)) / np.pi))


@dataclass(frozen=True)
class Verdict:
    """Scores of all cells together, of each cluster (NaN if it is too small), and of the regions around each cell.

    `local` is the confidence, from 0 to 1, that a cell deserves if its region has a direction.
    """

    score: float
    by_cluster: Array
    by_cell: Array
    local: Array

    @property
    def p_value(self) -> float:
        return float(ndtr(-as_z(np.asarray(self.score))))

    @property
    def believed(self) -> Array:
        return confidence(self.by_cell, self.local)

    def vouching(self, judged: Array, other: Array) -> Verdict:
        """The counts vouch for `other` velocities as far as those follow the ones that were `judged`."""
        return replace(self, local=self.local * np.maximum(dots(unit(judged), unit(other)), 0))


def confidence(score: Array, local: Array) -> Array:
    """0.5 or more where the region's `score` passes the test, and the cell's own evidence does too."""
    return np.asarray(np.minimum(ndtr(as_z(score) - THRESHOLD), local))


def keeps_moving(speed: Array, least: Array | float) -> Array:
    """From 0 to 1, and 0.5 at the `least` speed."""
    speed = np.maximum(speed, 0).astype(np.float64)
    return np.asarray(speed**4 * reciprocal(speed**4 + least**4))


def vote_z(area: Array, weight: Array) -> Array:
    """Of the genes' votes along the last axis, if each one's sign were a coin toss."""
    # The root keeps a few strong genes from deciding alone.
    votes = np.ascontiguousarray(area.reshape(-1, len(weight)))
    _add_votes(votes, weight.astype(area.dtype), sums := np.empty((2, len(votes)), area.dtype))
    return np.asarray(sums[0] * reciprocal(np.sqrt(sums[1]))).reshape(area.shape[:-1])


@kernel
def _add_votes(area: Array, weight: Array, sums: Array) -> None:
    for row in range(len(area)):
        total = variance = np.float32(0)
        for gene in range(len(weight)):
            size = abs(area[row, gene])
            total += np.copysign(np.sqrt(size), area[row, gene]) * weight[gene]
            variance += size * weight[gene] * weight[gene]
        sums[0, row], sums[1, row] = total, variance


def _moments(places: Array, field: Array, group: Array, n_groups: int) -> Array:
    """For each group of cells, the sum of (1, place) ⊗ (1, field). Those of a union add up."""
    left, right = (np.column_stack([np.ones(len(group)), values]) for values in (places, field))
    cells = membership(group, n_groups).T.tocsr()
    moments = np.zeros((n_groups, left.shape[1], right.shape[1]))
    for total, own in zip(moments, np.split(cells.indices, cells.indptr[1:-1]), strict=False):
        total += left[own].T @ right[own]
    return moments


def _regional_z(inputs: FlowInputs, genes: Array, fields: list[Array], regions: Regions, clusters: Array) -> Array:
    """Fields × (regions, then clusters). A gene's vote is the area that it sweeps about the region's own mean.

    That is zero for any u = slope · s + intercept, so cells at rest earn no vote, whatever lies beside them.
    """
    s, u, places = inputs.clean.s_loadings[:, genes], inputs.clean.u_loadings[:, genes], inputs.clean.places
    row, column = np.triu_indices(len(s), 1)
    wedge, found = u[row] * s[column] - u[column] * s[row], []
    for field in fields:
        by_region = np.tensordot(regions.members, _moments(places, field, regions.patch, regions.members.shape[1]), 1)
        sums = np.concatenate([by_region, _moments(places, field, clusters, clusters.max() + 1)])
        swept = sums[:, 1:, 1:] - sums[:, 1:, :1] * (sums[:, :1, 1:] * reciprocal(sums[:, :1, :1]))
        area = (swept - swept.mT)[:, row, column].astype(np.float32) @ wedge
        found.append(vote_z(area, inputs.weight[genes]))
    return np.array(found, np.float64)


def _local_z(inputs: FlowInputs, genes: Array, field: Array) -> Array:
    """For each cell, of the area that its own step sweeps about the population's mean."""
    s, u, places = inputs.clean.s_loadings[:, genes], inputs.clean.u_loadings[:, genes], inputs.clean.places
    places, field = (values.astype(np.float32) for values in (places - inputs.graph.component_mean(places), field))
    both, weight = np.hstack([u, s]), inputs.weight[genes]

    def votes(cells: slice) -> Array:
        (place_u, place_s), (field_u, field_s) = (np.hsplit(values[cells] @ both, 2) for values in (places, field))
        return vote_z(place_u * field_s - place_s * field_u, weight)

    return np.concatenate(in_threads(votes, spans(len(places), 128)))


def judge(inputs: FlowInputs, orientation: Orientation, speed: Array, clusters: Array) -> Verdict:
    """Each half of the genes judges the other's directions. `clusters` numbers each cell's cluster, or is -1."""
    graph, regions = inputs.graph, Regions.of(inputs.graph)

    def trial(half: int) -> Array:
        ways = orientation.by_half[half]
        return _regional_z(inputs, inputs.half == bool(half), [ways.descent, ways.rotation], regions, clusters)

    # The two trials compare the same two halves, so their mean is no more precise than either.
    regional = np.mean(in_threads(trial, [0, 1]), axis=0)
    local = np.mean(
        [_local_z(inputs, inputs.half == bool(half), orientation.field_of(half)) for half in (0, 1)], axis=0
    )
    by_region, by_cluster = np.split(as_score(regional).mean(axis=0), [len(regions.weight)])
    by_region *= regions.weight
    by_cluster[np.bincount(clusters + 1)[1:] < FEWEST_CELLS] = np.nan
    # A large region can hold resting cells too, so each cell needs a lag and a speed of its own.
    speed = np.maximum(speed, 0).astype(np.float64)
    resting = _RESTING * graph.component_mean(speed**2) * reciprocal(graph.component_mean(speed))
    own = np.minimum(ndtr(graph.diffuse(local, 2) - _LOCAL_Z), keeps_moving(speed, resting))
    return Verdict(float(by_region.sum()), by_cluster, regions.sum_at_cells(by_region), own)
