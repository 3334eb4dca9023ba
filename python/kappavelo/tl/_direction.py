"""The flow that the counts show in each cohort, and what the user knows of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core.flow.direction import orient
from ..core.flow.guide import guided
from ..core.flow.inputs import FlowInputs, flow_inputs
from ..core.flow.speeds import Flow, fit_speeds, measured_speed
from ..core.flow.verdict import BELIEVED, Verdict, judge
from ..data import checks, slots
from ..data.blocks import dense, dense_columns, take_cells
from ..data.cache import CellCache
from ..data.genes import flow_genes
from ..data.lookup import count_scale, smoothed_layers
from ..data.prior import Prior
from ..data.sample import Sample
from ..runtime.progress import step
from ._own_counts import OwnCounts


@dataclass(frozen=True)
class DirectionFit:
    """For one cohort's sampled cells. The verdict and each guide's `agreement` rest on the counts alone."""

    flow: Flow
    verdict: Verdict
    agreement: dict[str, float]
    own: OwnCounts


def _find_flow(cache: CellCache, sample: Sample, inputs: FlowInputs, prior: Prior) -> DirectionFit:
    orientation, guides = orient(inputs), prior.guides(inputs.graph, sample)
    flow = fit_speeds(inputs, orientation.ways)
    agreement = {name: guide.agreement(inputs.graph, flow.field) for name, guide in guides.items()}
    verdict = judge(inputs, orientation, measured_speed(inputs, flow), prior.cluster_of(sample.sampled))
    own = OwnCounts.of(cache, sample, inputs, flow, verdict, orientation)
    if not guides:
        return DirectionFit(flow, verdict, agreement, own)
    believed = verdict.believed >= BELIEVED
    ways = guided(inputs.graph, orientation.ways, list(guides.values()), list(agreement.values()), believed)
    led = fit_speeds(inputs, ways)
    return DirectionFit(led, verdict.vouching(flow.field, led.field), agreement, own)


def inputs_of(cache: CellCache, samples: list[Sample]) -> Iterator[FlowInputs]:
    """One sample's at a time, from one pass over the layers."""
    scale, genes = count_scale(cache.adata), flow_genes(cache.adata)
    checks.check_enough_cells(cache.usable.sum())
    with step("Reading the sample"):
        everyone = np.concatenate([sample.sampled for sample in samples])
        ends = np.cumsum([len(sample.sampled) for sample in samples])[:-1]
        spliced, unspliced = smoothed_layers(cache.adata)
        moments = [
            np.split(take_cells(spliced, everyone, dense), ends),
            np.split(take_cells(unspliced, everyone, partial(dense_columns, genes=genes)), ends),
        ]
    averaged = slots.parameters(cache.adata).get("smooth", True)
    for sample in samples:
        with step("Weighing genes"):
            ms, mu = (layer.pop(0) for layer in moments)
            if not averaged:
                ms, mu = sample.neighbors.mean(ms), sample.neighbors.mean(mu)
            noise = float(scale[sample.sampled].mean()) / sample.neighbors.index.shape[1]
            inputs = flow_inputs(ms, mu, genes, sample.neighbors, noise)
            del ms, mu
        yield inputs


def fit_directions(cache: CellCache, prior: Prior) -> Iterator[tuple[Sample, FlowInputs, DirectionFit]]:
    for sample, inputs in zip(cache.samples, inputs_of(cache, cache.samples), strict=True):
        with step("Finding the direction"):
            fit = _find_flow(cache, sample, inputs, prior)
        yield sample, inputs, fit
