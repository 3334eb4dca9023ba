"""The paper's check of fitted phases against a known order of clusters."""

import numpy as np

from ...types import Array

_CLEAR_CHANGE = 0.05
_MIN_CELLS, _MIN_SHARE = 30, 0.05


def phase_match(mu: Array, ms: Array, slope: Array, *, pairs: list[tuple[Array, Array]]) -> Array:
    """For each gene, the share of cells in the phase that the parent and child masks lead one to expect.

    NaN where too few cells have an expectation.
    """
    mu, ms = np.asarray(mu), np.asarray(ms)
    expected = np.zeros(mu.shape, np.int8)
    for parent, child in pairs:
        cells = np.flatnonzero(parent | child)
        rises = falls = between = np.ones(1, bool)
        for layer in (mu, ms):
            before, after = layer[parent].mean(axis=0), layer[child].mean(axis=0)
            clear = _CLEAR_CHANGE * layer.max(axis=0)
            rises, falls = rises & (after - before > clear), falls & (before - after > clear)
            between = (
                between & (layer[cells] >= np.minimum(before, after)) & (layer[cells] <= np.maximum(before, after))
            )
        expected[cells] += between * (rises.astype(np.int8) - falls)
    n_expected = np.count_nonzero(expected, axis=0)
    n_met = np.count_nonzero(np.where(mu > slope * ms, expected > 0, expected < 0), axis=0)
    return np.where(n_expected > max(_MIN_CELLS, _MIN_SHARE * len(mu)), n_met / np.maximum(n_expected, 1), np.nan)
