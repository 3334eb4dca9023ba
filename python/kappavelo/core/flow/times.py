"""Sampling times: the way in which they rise, and the clock that they give."""

from dataclasses import dataclass

import numpy as np

from ...runtime.threads import in_threads
from ...types import Array
from ..base.graph import Graph
from ..base.vectors import lengths, reciprocal, unit
from .guide import Guide
from .pseudotime import pseudotime
from .verdict import BELIEVED, FEWEST_CELLS

_FREQUENCY = 0.02  # of the low pass; it reaches a few neighbourhoods
_SHUFFLES, _CLEAR = 6, 3.0  # the times must rise this much faster than their scatter would make them
_LEAST_GUIDED = 0.1  # of the cells of two times
_LEAST_CORRELATION = 0.7


def _seam(graph: Graph, stage: Array, n_stages: int) -> Array:
    """A mask of the edges at which the latest cells meet the earliest, with none of the middle times around."""
    middle = graph.diffuse((np.abs(stage - (n_stages - 1) / 2) < n_stages / 4).astype(float), 2)
    jumps = (np.abs(graph.differences(stage)) > n_stages / 2) & (np.minimum(stage[graph.tail], stage[graph.head]) >= 0)
    return np.asarray(jumps & (middle[graph.tail] + middle[graph.head] < _LEAST_GUIDED))


def _rise(graph: Graph, stage: Array) -> Array:
    """Unit directions in which the mean stage clearly rises, and zero elsewhere."""
    known = stage >= 0
    local = graph.diffuse(stage * known, 2) * reciprocal(graph.diffuse(known.astype(float), 2))
    values = np.where(known, stage, local)
    signs = np.random.default_rng(0).choice([-1, 1], (_SHUFFLES, len(stage)))

    def slope(heights: Array) -> Array:
        smooth = graph.low_pass(heights - graph.component_mean(heights), np.full(len(stage), _FREQUENCY))
        return graph.diffuse(graph.gradient(smooth), 2)

    found, *by_chance = in_threads(slope, [values, *(signs * (values - local))])
    chance = np.sqrt(graph.diffuse(np.mean([lengths(one) ** 2 for one in by_chance], axis=0), 2))
    varies = graph.component_mean((values - graph.component_mean(values)) ** 2) > 1e-9
    clear = graph.diffuse((lengths(found) > _CLEAR * chance).astype(float), 3) > 0.5
    return np.asarray(unit(found) * (clear & varies)[:, None])


def time_guides(graph: Graph, stage: Array, n_stages: int) -> list[Guide]:
    """From each stage to the next. `stage` numbers each cell's, or is -1."""
    heading, guides = _rise(graph.without(_seam(graph, stage, n_stages)), stage), []
    along = graph.along_edges(heading) * reciprocal(graph.edge_lengths)
    for first in range(n_stages - 1):
        cells = (stage == first) | (stage == first + 1)
        edges = along * (cells[graph.tail] & cells[graph.head] & (graph.differences(stage) != 0))
        edges *= heading[cells].any(axis=1).sum() > _LEAST_GUIDED * cells.sum()
        around = (cells | (graph.diffuse(cells.astype(float), 2) > _LEAST_GUIDED)) & edges.any()
        guides.append(Guide(heading * around[:, None], edges, is_hint=True))
    return guides


@dataclass(frozen=True)
class Clock:
    """`unit` is how long the flow's unit of time lasts, and `error` the standard error of its log.

    `time` is each cell's own, and NaN outside the population that set the clock.
    """

    unit: float
    error: float
    time: Array


def fit_clock(graph: Graph, field: Array, confidence: Array, sampled_at: Array) -> Clock | None:
    """From how far later samples have travelled. `None` unless the cells advance together, as the times do."""
    counted = (confidence >= BELIEVED) & np.isfinite(sampled_at)
    population = graph.component == np.argmax(np.bincount(graph.component, counted))
    travel = pseudotime(graph, field)
    x, y = sampled_at[counted & population], travel[counted & population]
    if len(x) < 2 * FEWEST_CELLS or not (np.ptp(x) and np.ptp(y)) or np.corrcoef(x, y)[0, 1] < _LEAST_CORRELATION:
        return None
    spread = np.sum((x - x.mean()) ** 2)
    slope = (x - x.mean()) @ y / spread
    # The cells of one time err together, so the times are the replicates, and two of them leave no error to see.
    same = np.unique(x, return_inverse=True)[1]
    misfit = np.bincount(same, (x - x.mean()) * (y - y.mean() - slope * (x - x.mean())))
    variance = np.sum(misfit**2) * len(misfit) / (len(misfit) - 2) if len(misfit) > 2 else np.nan
    time = np.where(population, x.mean() + (travel - y.mean()) / slope, np.nan)
    return Clock(float(1 / slope), float(np.sqrt(variance) / (spread * slope)), time)
