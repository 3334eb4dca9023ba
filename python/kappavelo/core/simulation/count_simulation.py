"""Count-level simulations with known velocities.

Each gene has a basal transcription rate and up to two pulses on top of it. The splicing
equations are linear, so a cell's state is the basal steady state plus one closed form a pulse.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from ..base.kinetics import pulse

type Shape = Literal["line", "tree", "cycle", "burst", "resting"]

DURATION = 20.0
FORK_TIME = 0.4 * DURATION
N_RESTING_TYPES = 4
_BLOCK_CELLS = 2000
# Earlier turns of a cycle that still leave a trace in the slowest genes.
_PAST_TURNS = 3


@dataclass(frozen=True)
class Genes:
    """Rates, and pulses as arrays of pulses × branches × genes."""

    basal: Array
    beta: Array
    gamma: Array
    capture: Array
    height: Array
    start: Array
    stop: Array


@dataclass(frozen=True)
class SimulatedCounts:
    """Counts with the truth behind them. `velocity` is in expected spliced counts per unit time."""

    spliced: Sparse
    unspliced: Sparse
    velocity: Array | None
    cells: Cells
    genes: Genes


def draw_genes(shape: Shape, n_genes: int, rate: float, rng: np.random.Generator) -> Genes:
    """Gene-wise rates and a transcription programme; a third of the genes stay flat."""
    gamma = rate * rng.lognormal(np.log(0.35), 0.5, n_genes)
    beta = rate * rng.lognormal(np.log(1.0), 0.4, n_genes)
    capture = rng.lognormal(np.log(0.6), 0.5, n_genes)
    peak = gamma * rng.lognormal(0, 1, n_genes)
    dynamic = rng.permutation(n_genes) >= n_genes // 3
    basal = peak * np.where(dynamic, rng.uniform(0.05, 0.3, n_genes), 0.5)
    n_branches = {"tree": 2, "resting": N_RESTING_TYPES}.get(shape, 1)
    height, start, stop = np.zeros((3, 2, n_branches, n_genes))
    height[0] = peak * dynamic
    always = 100 * DURATION
    # Some switches precede the first cell, so that every cell moves and has a direction to be scored.
    onset = rng.uniform(-0.1, 0.9, n_genes) * DURATION
    if shape == "resting":
        height[0] *= rng.random((n_branches, n_genes)) < 0.4
        start[0], stop[0] = -always, always
    elif shape == "cycle":
        start[0] = rng.uniform(0, DURATION, n_genes)
        stop[0] = start[0] + rng.uniform(0.25, 0.6, n_genes) * DURATION
    else:
        shares = [0.55, 0.4, 0.05] if shape == "burst" else [0.35, 0.3, 0.35]
        rising, falling, transient = rng.multinomial(1, shares, n_genes).T.astype(bool)
        if shape == "burst":
            onset *= 0.5
            bursts = dynamic & rising & (rng.random(n_genes) < 0.3)
            height[1] = peak * bursts * rng.uniform(2, 5, n_genes)
            start[1], stop[1] = rng.uniform(0.65, 0.85, n_genes) * DURATION, always
        start[0] = np.where(falling, -always, onset)
        length = rng.uniform(0.15, 0.4, n_genes) * DURATION
        stop[0] = np.select([falling, transient], [onset, onset + length], always)
        if shape == "tree":
            # A switch after the fork happens on one branch only.
            spared = (np.arange(2)[:, None] == rng.integers(2, size=n_genes)) & (onset > FORK_TIME)
            stop[0][spared & falling] = always
            height[0][spared & ~falling] = 0
    return Genes(basal, beta, gamma, capture, height, start, stop)


def abundance(genes: Genes, time: Array, branch: Array, cyclic: bool) -> tuple[Array, Array]:
    """True unspliced and spliced abundance."""
    u = np.tile(genes.basal / genes.beta, (len(time), 1))
    s = np.tile(genes.basal / genes.gamma, (len(time), 1))
    for height, start, stop in zip(genes.height, genes.start, genes.stop, strict=True):
        if not height.any():
            continue
        elapsed = time[:, None] - start[branch]
        ages = [elapsed % DURATION + turn * DURATION for turn in range(_PAST_TURNS)] if cyclic else [elapsed]
        for age in ages:
            pulse_u, pulse_s = pulse(height[branch], genes.beta, genes.gamma, (stop - start)[branch], age)
            u += pulse_u
            s += pulse_s
    return u, s


@dataclass(frozen=True)
class Cells:
    """`pace` is 1 for a cell that follows its programme, 0 for one at rest and -1 for one that has turned round."""

    time: Array
    branch: Array
    pace: Array
    size: Array

    @classmethod
    def spread_evenly(cls, n_cells: int, genes: Genes, backward_fraction: float, rng: np.random.Generator) -> Cells:
        time, branch = rng.uniform(0, DURATION, n_cells), rng.integers(genes.height.shape[1], size=n_cells)
        pace = np.where(rng.random(n_cells) < backward_fraction, -1.0, 1.0)
        return cls(time, branch, pace, rng.lognormal(-0.045, 0.3, n_cells))


@dataclass(frozen=True)
class Batches:
    """Each cell's `number`, and each batch's factors. `gene_capture` is (spliced, unspliced) × batches × genes."""

    number: Array
    depth: Array
    unspliced_capture: Array
    gene_capture: Array


def simulate_counts(
    shape: Shape,
    genes: Genes,
    placed: Cells,
    batches: Batches,
    *,
    depth: float,
    dispersion: float,
    keep_velocity: bool,
    rng: np.random.Generator,
) -> SimulatedCounts:
    """Negative binomial counts."""
    (_, n_branches, n_genes), n_cells = genes.height.shape, len(placed.time)
    probe = np.linspace(0, DURATION, 200)
    _, typical = abundance(genes, probe, np.arange(200) % n_branches, shape == "cycle")
    counts_per_molecule = depth / typical.sum(axis=1).mean()

    velocity = np.empty((n_cells, n_genes), np.float32) if keep_velocity else None
    blocks = spans(n_cells, _BLOCK_CELLS)
    streams = [rng, *rng.spawn(len(blocks) - 1)]

    def observe(block: int) -> list[Sparse]:
        cells, stream = blocks[block], streams[block]
        batch, pace = batches.number[cells], placed.pace[cells, None]
        u, s = abundance(genes, placed.time[cells], placed.branch[cells], shape == "cycle")
        # A cell with a pace of its own has its neighbours' spliced state; only its unspliced counts differ.
        u = np.where(pace == 1, u, np.maximum((1 - pace) * genes.gamma / genes.beta * s + pace * u, 0))
        if velocity is not None:
            velocity[cells] = (genes.beta * u - genes.gamma * s) * counts_per_molecule
        scale = counts_per_molecule * (placed.size[cells] * batches.depth[batch])[:, None]
        means = s * scale, u * genes.capture * scale * batches.unspliced_capture[batch, None]
        return [
            sparse.csr_matrix(
                stream.poisson(mean * stream.gamma(1 / dispersion, dispersion, mean.shape)).astype(np.float32)
            )
            for mean in means * batches.gene_capture[:, batch]
        ]

    spliced, unspliced = (
        sparse.vstack(layer, "csr") for layer in zip(*in_threads(observe, range(len(blocks))), strict=True)
    )
    return SimulatedCounts(spliced, unspliced, velocity, placed, genes)
