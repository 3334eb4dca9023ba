"""What each batch's own counts say of a flow that several batches share."""

from dataclasses import dataclass

import numpy as np

from ..core.base.graph import Graph
from ..core.base.vectors import reciprocal
from ..core.batches.areas import Jury, own_scores
from ..core.batches.bulk import group_means, patches_within
from ..core.batches.contrast import Pool
from ..core.batches.pace import batch_pace
from ..core.flow.direction import Orientation
from ..core.flow.inputs import FlowInputs
from ..core.flow.speeds import Flow
from ..core.flow.verdict import BELIEVED, Verdict
from ..data import batches
from ..data.cache import CellCache
from ..data.sample import Sample
from ..types import Array

_USUAL_PATCHES, _PATCHES_OF_A_LINEAGE, _CELLS_PER_PATCH = 24, 8, 25
_LEAST_BELIEF = 0.02


def _patches(graph: Graph, believed: Array) -> Array:
    """A population that moves gets enough of them to sweep an area, however small its share of the cells."""
    moves = np.bincount(graph.component, believed) >= _CELLS_PER_PATCH
    group = np.unique(np.where(moves[graph.component], graph.component, -1), return_inverse=True)[1]
    size = np.bincount(group)
    wanted = np.maximum(_USUAL_PATCHES * size // len(group), _PATCHES_OF_A_LINEAGE)
    return patches_within(graph.points, group, np.clip(size // _CELLS_PER_PATCH, 1, wanted))


@dataclass(frozen=True)
class OwnCounts:
    """The `scores` of a cohort's batches by their numbers, and the `pace` of each cell's batch around that cell."""

    scores: dict[int, float]
    pace: Array

    @classmethod
    def of(
        cls, cache: CellCache, sample: Sample, inputs: FlowInputs, flow: Flow, verdict: Verdict, halves: Orientation
    ) -> OwnCounts:
        adata, pace = cache.adata, np.ones(len(sample.cells), np.float32)
        if batches.table(adata) is None:
            return cls({}, pace)
        numbers, own = np.unique(batches.batch_numbers(adata)[sample.cells], return_inverse=True)
        if len(numbers) == 1:
            return cls({int(numbers[0]): verdict.score}, pace)
        points, in_sample = inputs.graph.points, _patches(inputs.graph, verdict.believed >= BELIEVED)
        batch, patch = np.full((2, adata.n_obs), -1)
        batch[sample.cells], patch[sample.cells] = own, in_sample[sample.nearby.index[:, 0]]
        patch[sample.sampled] = in_sample
        bulk = batches.summed(adata, inputs.genes, batch, patch)

        def means(values: Array) -> Array:
            return group_means(values, in_sample, in_sample.max() + 1)

        believed = means(verdict.believed[:, None])[:, 0] + _LEAST_BELIEF
        jury = Jury(inputs.share, reciprocal(inputs.s.spread * inputs.u.spread), inputs.weight)
        fields = [means(halves.field_of(half)) for half in (0, 1)]
        scores = own_scores(bulk, jury, means(inputs.clean.places), fields, inputs.half, believed)
        signature = means(flow.field) @ inputs.s_loadings * (flow.lag * inputs.u.spread)
        in_patch = batch_pace(Pool.of(bulk).contrasts(signature[:, None])[0], means(points))
        # The flow already follows a cell's neighbours, so only the difference from their batches is left to add.
        near = cache.neighbors.index[sample.cells]
        pace += (in_patch[own[:, None], patch[near]] - in_patch[batch[near], patch[near]]).mean(axis=1)
        return cls(dict(zip(numbers.tolist(), scores, strict=True)), pace)
