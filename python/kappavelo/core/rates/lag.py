"""Whether a gene's own unspliced counts lead its spliced ones along the flow."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ...types import Array
from ..base.vectors import reciprocal
from ..flow.inputs import column_products
from ..flow.verdict import LEVEL
from .profiles import Basis, Layer

FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class LagTest:
    """The area that a portrait sweeps about its mean: u's profile, times `sweep`, times that of s.

    It is zero for any u = slope · s + intercept + background, where the background does not grow with the cell.
    """

    functions: Array
    sweep: Array

    @classmethod
    def of(cls, basis: Basis, background: Array) -> LagTest:
        functions, pattern = basis.functions[:, 1:], background - background.mean()
        functions = functions - np.outer(pattern, pattern @ functions * reciprocal(pattern @ pattern))
        return cls(functions.astype(np.float32), (basis.derivative - basis.derivative.T)[1:, 1:].astype(np.float32))

    def z_scores(self, s: Layer, u: Layer) -> Array:
        """Against the spread that the cells' own noise gives the area."""
        s_profile, u_profile = (self.functions.T @ layer.counts for layer in (s, u))
        per_u, per_s = self.sweep @ s_profile, self.sweep @ u_profile
        influence = (self.functions @ per_u) * u.noise - (self.functions @ per_s) * s.noise
        spread = np.sqrt(len(influence) * column_products(influence, influence))
        return np.asarray((u_profile * per_u).sum(axis=0) * reciprocal(spread), np.float64)


def q_values(z: Array, flow_p_value: float) -> Array:
    """Benjamini and Hochberg's. No gene passes at `FALSE_DISCOVERY_RATE` unless the flow passes its own test."""
    # No kinetics make a gene's unspliced counts trail, so the negative scores show how far other causes reach.
    reach = np.sqrt(max(np.sum(z[z < 0] ** 2) / max(np.sum(z < 0), 1), 1))
    order = np.argsort(z)
    q = np.empty(len(z))
    q[order] = np.minimum.accumulate(ndtr(-z[order] / reach) * len(z) / np.arange(len(z), 0, -1))
    return np.asarray(np.minimum(np.maximum(q, flow_p_value * FALSE_DISCOVERY_RATE / LEVEL), 1))
