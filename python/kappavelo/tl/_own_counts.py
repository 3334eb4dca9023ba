"""What each batch's own counts say of a flow that several batches share."""

from dataclasses import dataclass

import numpy as np

from ..core.base.vectors import reciprocal
from ..core.batches.areas import Jury, own_scores
from ..core.batches.bulk import find_patches, group_means
from ..core.batches.contrast import Pool
from ..core.batches.pace import batch_pace
from ..core.flow.direction import Orientation
from ..core.flow.inputs import FlowInputs
from ..core.flow.speeds import Flow
from ..core.flow.verdict import Verdict
from ..data import batches
from ..data.cache import CellCache
from ..data.sample import Sample
from ..types import Array

_MOST_PATCHES, _CELLS_PER_PATCH = 24, 30
_LEAST_BELIEF = 0.02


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
        points, n_sampled = inputs.graph.points, len(sample.sampled)
        in_sample = find_patches(points, np.clip(n_sampled // _CELLS_PER_PATCH, 2, _MOST_PATCHES), np.arange(n_sampled))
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
