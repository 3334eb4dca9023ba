"""Replicates of a tree in two conditions."""

import numpy as np

from .count_simulation import DURATION, FORK_TIME, Batches, Cells, Genes

# Standard deviations of logs, between samples.
_DEPTH, _CAPTURE, _TILT, _BRANCH_ODDS = 0.3, 0.3, 0.3, 0.15


def draw_samples(
    genes: Genes, n_samples: int, n_cells: int, speed: float, share: float, gene_spread: float, rng: np.random.Generator
) -> tuple[Cells, Batches]:
    """`n_samples` of each condition, with `n_cells` each. In the second, branch B has its `speed` and `share`."""
    sample = np.repeat(np.arange(2 * n_samples), n_cells)
    depth, capture, tilt, odds = rng.lognormal(0, [_DEPTH, _CAPTURE, _TILT, _BRANCH_ODDS], (2 * n_samples, 4)).T
    treated, time = sample >= n_samples, DURATION * rng.random(len(sample)) ** tilt[sample]
    expected = np.where(treated, share, 0.5)
    on_b = rng.random(len(sample)) < expected * odds[sample] / (expected * odds[sample] + 1 - expected)
    pace = np.where(treated & on_b & (time >= FORK_TIME), speed, 1.0)
    both, unspliced = rng.lognormal(0, gene_spread, (2, 2 * n_samples, len(genes.beta)))
    cells = Cells(time, on_b.astype(int), pace, rng.lognormal(-0.045, 0.3, len(sample)))
    return cells, Batches(sample, depth, capture, np.stack([both, both * unspliced]))
