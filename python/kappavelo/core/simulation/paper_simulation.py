"""The simulations of the two papers."""

from dataclasses import dataclass

import numpy as np

from ...types import Array
from ..base.kinetics import pulse


@dataclass(frozen=True)
class SimulatedKinetics:
    """Noisy abundances of cells × genes. The rates are already multiplied by `kappa`."""

    u: Array
    s: Array
    time: Array
    alpha: Array
    beta: Array
    gamma: Array
    kappa: Array

    @property
    def velocity(self) -> Array:
        return np.asarray(self.beta * self.u - self.gamma * self.s)


def _draw_rates(centre: tuple[float, float, float], kappa: Array, rng: np.random.Generator) -> Array:
    covariance = 0.2**2 * (0.2 + 0.8 * np.eye(3))
    return np.asarray(
        np.exp(rng.multivariate_normal(np.log(centre), covariance, len(kappa), method="cholesky")).T * kappa
    )


def _observe(
    rates: Array, kappa: Array, time: Array, start: Array, duration: Array, rng: np.random.Generator
) -> SimulatedKinetics:
    alpha, beta, gamma = rates
    u, s = (
        np.maximum(true + rng.normal(0, np.percentile(true, 99, axis=0) / 10, true.shape), 0)
        for true in pulse(alpha, beta, gamma, duration, time[:, None] - start)
    )
    return SimulatedKinetics(u, s, time, alpha, beta, gamma, kappa)


def simulate_kappa(n_cells: int, n_genes: int, seed: int) -> SimulatedKinetics:
    """Fig 3 of the κ-velo paper: one pulse a gene, from time 0, on time scales from 0.1 to 15."""
    rng = np.random.default_rng(seed)
    kappa = np.linspace(0.1, 15, n_genes)
    rates = _draw_rates((5, 0.3, 0.15), kappa, rng)
    duration = 30 * rng.uniform(0.6, 0.7, n_genes) / kappa
    return _observe(rates, kappa, np.linspace(0, 30, n_cells), np.zeros(n_genes), duration, rng)


def simulate_projection(n_cells: int, n_genes: int, seed: int) -> SimulatedKinetics:
    """Fig 2 of the κ-velo paper: fast genes start late, so cells speed up and grow more alike."""
    rng = np.random.default_rng(seed)
    kappa = rng.uniform(1, 15, n_genes)
    kappa[:3] = 1
    rates = _draw_rates((2.7, 0.41, 0.35), kappa, rng)
    rise = -np.log1p(-rng.uniform(0.9, 0.999, n_genes)) / rates[1]
    return _observe(
        rates, kappa, np.linspace(0, 10, n_cells), np.maximum(10 - 2 * rise, 0), np.full(n_genes, 10.0), rng
    )


@dataclass(frozen=True)
class SimulatedStates:
    """Current and future states, with each cell's noise-free place on the trajectory."""

    current: Array
    future: Array
    truth: Array
    time: Array


def simulate_states(shape: str, gap: bool, resting: bool, seed: int) -> SimulatedStates:
    """The VeloViz paper's noisy circle of 500 cells, or its tree of 600 cells with two forks."""
    rng = np.random.default_rng(seed)
    if shape == "cycle":
        time = np.sort(rng.random(500))
        truth, ahead = (
            np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
            for angle in (2 * np.pi * time, 2 * np.pi * time + 0.1 * np.pi)
        )
        missing = (time > 0.4) & (time < 0.52)
    else:
        corners = np.array([(0, 0, 0), (1, 0, 0), (1.7, 0.7, 0), (1.7, -0.7, 0), (2.5, 0.8, 0.6), (2.5, 0.8, -0.6)])
        parent, depth = np.array([0, 1, 1, 2, 2]), np.array([0, 1, 1, 2, 2])
        limb, along = np.repeat(np.arange(5), 120), rng.random(600)
        heading = corners[limb + 1] - corners[parent[limb]]
        truth, time = corners[parent[limb]] + along[:, None] * heading, (depth[limb] + along) / 3
        ahead = truth + 0.3 * heading
        missing = (limb == 1) & (along > 0.25) & (along < 0.75)
    kept = ~missing if gap else np.ones(len(time), bool)
    truth, ahead, time = truth[kept], ahead[kept], time[kept]
    if resting:
        island = np.tile((0.0, 0.0, 2.0), (100, 1))
        truth, ahead, time = np.vstack([truth, island]), np.vstack([ahead, island]), np.r_[time, np.full(100, np.nan)]
    noise = rng.normal(0, 0.08, truth.shape)
    return SimulatedStates(truth + noise, ahead + noise + rng.normal(0, 0.03, truth.shape), truth, time)
