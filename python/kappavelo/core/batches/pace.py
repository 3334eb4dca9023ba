"""Each batch's pace in each patch, relative to the flow of all batches."""

import numpy as np
from scipy.spatial.distance import cdist

from ...types import Array
from .contrast import Contrast

_VARIANCES = np.geomspace(0.003, 3, 10)
_CLEAR_GAIN = 10.0  # of the log likelihood, before a batch leaves the common pace
_REACH = 2.0  # of a change of pace, in distances between neighbouring patches


def batch_pace(contrasts: list[Contrast], places: Array) -> Array:
    """Batches × patches. It is exactly 1 for a batch that does not clearly differ. Empirical Bayes."""
    apart = cdist(places, places)
    step = np.median(np.sort(apart, axis=1)[:, :2].max(axis=1)) + 1e-30
    values, axes = np.linalg.eigh(1 + np.exp(-apart / (_REACH * step)))
    root, pace = axes * np.sqrt(np.maximum(values, 0) / 2), np.ones((len(contrasts), len(places)))
    for own, contrast in zip(pace, contrasts, strict=True):
        information, modes = np.linalg.eigh(root.T @ contrast.gram @ root)
        information, seen = np.maximum(information, 0), contrast.score @ root @ modes
        posterior = 1 / (information + 1 / _VARIANCES[:, None])
        gain = (posterior @ seen**2 - np.log1p(_VARIANCES[:, None] * information).sum(axis=1)) / 2
        if gain.max() > _CLEAR_GAIN:
            own += root @ modes @ (posterior[gain.argmax()] * seen)
    return pace
