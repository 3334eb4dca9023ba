"""F tests between the samples of two conditions. SciPy's statistics are slow to import, so that waits for a test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from ...types import Array
from ..base.vectors import reciprocal

FEWEST_SAMPLES = 2  # of each condition
_FEWEST_GENES, _MOST_BORROWED_DEGREES = 30, 30


@dataclass(frozen=True)
class Difference:
    """Of one or several quantities. `means` has the reference's, then the other condition's.

    `between` and `within` are the F test's mean squares, and `counting` is what noise alone would make them.
    """

    means: Array
    between: Array
    within: Array
    counting: Array
    precision: Array
    residuals: Array
    degrees: int

    @classmethod
    def of(cls, values: Array, noise: Array, is_other: Array) -> Difference:
        """`values` and their sampling variance, `noise`, are samples × quantities."""
        # Samples differ by more than their noise, so a deep one counts only a little more.
        weight, groups = reciprocal(noise + noise.mean(axis=0)), np.stack([~is_other, is_other])
        total = groups @ weight
        means = groups @ (weight * values) * reciprocal(total)
        residuals = np.sqrt(weight) * (values - means[is_other.astype(int)])
        degrees = len(values) - 2 if groups.sum(axis=1).min() >= FEWEST_SAMPLES else 0
        precision = reciprocal(reciprocal(total).sum(axis=0))
        between = (means[1] - means[0]) ** 2 * precision
        within = (residuals**2).sum(axis=0) / max(degrees, 1)
        return cls(means, between, within, (weight * noise).mean(axis=0), precision, residuals, degrees)

    def mean_square(self) -> float:
        """Of the quantities' differences, less what noise adds to it."""
        return float(max(self.between.sum() - max(self.within.sum(), self.counting.sum()), 0) / self.precision.sum())

    def p_value(self) -> float:
        """Of all the quantities together, with Greenhouse and Geisser's degrees of freedom.

        Three samples can agree by chance, so they are never taken to agree better than their noise allows.
        """
        if not self.degrees:
            return np.nan
        gram = self.residuals @ self.residuals.T
        dimensions = max(np.trace(gram) ** 2 / max(np.sum(gram**2), 1e-300), 1)
        ratio = self.between.sum() / max(self.within.sum(), self.counting.sum(), 1e-300)
        return float(fdtrc(dimensions, dimensions * self.degrees, ratio))

    def moderated_p_values(self) -> Array:
        """Of each quantity, with its variance shrunk towards that of all, as in limma."""
        from scipy import stats

        if not self.degrees:
            return np.full(len(self.between), np.nan)
        borrowed, usual, varies = 0.0, 0.0, self.within > 0
        if varies.sum() >= _FEWEST_GENES:
            start = {"fdfn": self.degrees, "floc": 0, "scale": np.median(self.within[varies])}
            _, borrowed, _, usual = stats.f.fit(self.within[varies], _MOST_BORROWED_DEGREES, **start)
            borrowed = min(borrowed, _MOST_BORROWED_DEGREES)
        degrees = borrowed + self.degrees
        variance = np.maximum((borrowed * usual + self.degrees * self.within) / degrees, self.counting)
        return np.asarray(fdtrc(1, degrees, self.between * reciprocal(variance)))


def q_values(p_values: Array) -> Array:
    """Benjamini and Hochberg's, over those that are known."""
    from scipy.stats import false_discovery_control

    q, known = np.full(len(p_values), np.nan), np.isfinite(p_values)
    q[known] = false_discovery_control(p_values[known])
    return q
