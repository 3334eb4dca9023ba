"""What a cell's own counts say of its fate, before its neighbours show it.

Neighbours are found in all spliced genes at once, which hides the first few that set the fates apart. Those show first
in the unspliced counts, and the cells just ahead tell which they are.
"""

import numpy as np
from scipy.special import softmax

from ...types import Array
from ..base.vectors import reciprocal
from .walk import shares

_MOST_STAGES, _STAGE_CELLS, _STAGES_AHEAD = 30, 30, 2
_CLEAR = 2.0  # standard errors of a gene's difference
_LEAST_VARIANCE = 0.01
_SHARPENING = 6.0  # the walk blurs the fates, so it understates how far they lie apart


def stages(time: Array, n_sampled: int) -> Array:
    """Equal shares of the cells, in order of time."""
    n_stages = int(np.clip(n_sampled // _STAGE_CELLS, 1, _MOST_STAGES))
    return np.asarray(np.searchsorted(np.quantile(time, np.arange(1, n_stages) / n_stages), time))


def levels(counts: Array, scale: Array) -> Array:
    """Normalised, with about the same counting noise at any height."""
    return np.asarray(np.sqrt(counts * scale[:, None] + np.float32(0.375)))


def signatures(values: Array, probability: Array, stage: Array, n_stages: int) -> Array:
    """Stages × genes × fates: what sets each fate apart in the stages ahead. A cell never judges itself."""
    found = np.zeros((n_stages, values.shape[1], probability.shape[1]), np.float32)
    for now in range(n_stages):
        if len(ahead := np.flatnonzero((stage > now) & (stage <= now + _STAGES_AHEAD))):
            contrast = (shares(probability[ahead].T) - 1 / len(ahead)).T.astype(np.float32)
            difference, variance = values[ahead].T @ contrast, values[ahead].var(axis=0)[:, None] + _LEAST_VARIANCE
            noise = _CLEAR**2 * variance * np.sum(contrast**2, axis=0)
            found[now] = difference / variance * np.maximum(1 - noise / (difference**2 + 1e-20), 0)
    return found


def signature_scores(values: Array, stage: Array, signatures: Array) -> Array:
    """Cells × fates."""
    scores = np.zeros((len(stage), signatures.shape[2]))
    for now in np.unique(stage):
        scores[stage == now] = values[stage == now] @ signatures[now]
    return scores


def primed(probability: Array, scores: Array, stage: Array) -> Array:
    """A score counts as far as it already goes with the fate in the cell's own stage, so not at all before a fork."""
    evidence = np.zeros(scores.shape)
    for now in np.unique(stage):
        own = scores[stage == now]
        own = (own - own.mean(axis=0)) * reciprocal(own.std(axis=0))
        shift = np.maximum(np.sum(shares(probability[stage == now].T).T * own, axis=0), 0)
        evidence[stage == now] = _SHARPENING * shift * (own - shift / 2)
    with np.errstate(divide="ignore"):
        return np.asarray(softmax(np.log(probability) + evidence, axis=1))
