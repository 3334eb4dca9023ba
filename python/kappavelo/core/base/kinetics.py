"""Closed-form solution of the splicing equations (Eq 3 and 5 of the κ-velo paper)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from ...types import Array


def advance(
    u0: ArrayLike, s0: ArrayLike, alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike, tau: ArrayLike
) -> tuple[Array, Array]:
    """Unspliced and spliced abundance a time `tau` after (`u0`, `s0`), at constant rates."""
    u0, s0, alpha, beta, gamma, tau = map(np.asarray, (u0, s0, alpha, beta, gamma, tau))
    spliced_away, degraded = np.exp(-beta * tau), np.exp(-gamma * tau)
    # (e^-βτ - e^-γτ) / (γ - β), in a form that has no singularity at γ = β and cannot overflow.
    transfer = np.maximum(spliced_away, degraded) * tau * exprel(-np.abs(gamma - beta) * tau)
    u = u0 * spliced_away + alpha / beta * (1 - spliced_away)
    s = s0 * degraded + alpha / gamma * (1 - degraded) - (alpha - beta * u0) * transfer
    return u, s


def pulse(
    alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike, duration: ArrayLike, time: ArrayLike
) -> tuple[Array, Array]:
    """State at `time` of a gene that is transcribed from time 0 for `duration`."""
    time = np.maximum(time, 0)
    u, s = advance(0, 0, alpha, beta, gamma, np.minimum(time, duration))
    return advance(u, s, 0, beta, gamma, np.maximum(time - np.asarray(duration), 0))
