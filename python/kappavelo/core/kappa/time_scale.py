"""A gene's time scale κ from how many cells lie between two of its states (Eq 10)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...types import Array
from .curve import INDUCTION, REPRESSION, SEGMENTS
from .gene_fit import MIN_CELLS, Curves, Portrait, standardised

type Source = Literal["unspliced", "spliced"]

_GROUPS = 6
_PILE_UP = 3
_REPRESSION_SHARE = 0.4


@dataclass(frozen=True)
class KappaLine:
    """Groups of transient cells: the time that has passed, and Eq 10's f. The slope is κ."""

    elapsed: Array
    progress: Array

    @property
    def kappa(self) -> float:
        """The median slope of pairs of groups, weighted by how far apart they are."""
        rise, run = np.abs(self.progress[:, None] - self.progress), np.abs(self.elapsed[:, None] - self.elapsed)
        apart = (rise > 0) & (run > 0)
        if not apart.any():
            return np.nan
        return float(np.quantile(rise[apart] / run[apart], 0.5, weights=rise[apart], method="inverted_cdf"))


def _without_pile_ups(cells: Array, progress: Array) -> Array:
    """Cells in motion are spread evenly in f. Drop the ends where far more are piled up."""
    if len(cells) < MIN_CELLS:
        return cells
    stretch = ((progress - progress.min()) * (_GROUPS / (np.ptp(progress) * 1.001 + 1e-12))).astype(np.intp)
    counts = np.bincount(stretch)
    usual = np.sort(counts[counts > 0])[(np.count_nonzero(counts) - 1) // 2]
    even = np.flatnonzero(counts <= _PILE_UP * usual + 2 * np.sqrt(usual))
    kept = cells[(stretch >= even[0]) & (stretch <= even[-1])]
    return kept if len(kept) >= MIN_CELLS else cells


def _transient_cells(portrait: Portrait, plateau: float) -> tuple[int, Array]:
    """The phase to measure in, and its cells in order along the curve.

    The parallelogram's left slope is that of cells in motion. Resting cells flatten it, and noise
    carries them past the paper's 10% and 90% marks, where they show as pile-ups.
    """
    place_u, switch_u = portrait.u - portrait.offsets[0], portrait.vertices[INDUCTION, -1, 0]
    moving = (place_u > 0.1 * switch_u) & (place_u < 0.9 * switch_u)
    rising, falling = (
        np.flatnonzero(moving & side) for side in (portrait.position < SEGMENTS, portrait.position >= SEGMENTS)
    )
    rising = _without_pile_ups(rising, np.log(plateau - place_u[rising]))
    falling = _without_pile_ups(falling, np.log(place_u[falling]))
    phase, cells = (
        (REPRESSION, falling)
        if len(falling) >= _REPRESSION_SHARE * (len(rising) + len(falling))
        else (INDUCTION, rising)
    )
    return phase, cells[np.argsort(portrait.position[cells], kind="stable")]


def kappa_line(portrait: Portrait, source: Source, time: Array | None) -> KappaLine:
    """Without `time`, the whole population counts as one unit of it."""
    u_switch, slope, gamma, duration = np.exp(portrait.parameters)
    plateau = u_switch / -np.expm1(-duration)
    phase, cells = _transient_cells(portrait, plateau)
    if len(cells) < MIN_CELLS:
        return KappaLine(np.empty(0), np.empty(0))
    target = plateau if phase == INDUCTION else 0.0
    remaining, rate = target - (portrait.u[cells] - portrait.offsets[0, cells]), 1.0
    if source == "spliced":
        # This combination decays as exp(-γt). It is multiplied by γ - 1, to stay finite at γ = β.
        remaining = (gamma - 1) * (portrait.s[cells] - target / slope) + gamma / slope * (target - portrait.u[cells])
        rate = gamma
    # Averaging before the logarithm keeps noise from reaching zero.
    group = np.arange(len(cells)) * min(_GROUPS, len(cells) // 3) // len(cells)
    size = np.bincount(group)
    progress = -np.log(np.abs(np.bincount(group, remaining)) / size + 1e-12) / rate
    if time is None:
        elapsed = (np.cumsum(size) - size / 2) / len(portrait.u)
    else:
        elapsed = np.array([np.median(part) for part in np.split(time[cells], np.cumsum(size)[:-1])])
    return KappaLine(elapsed - elapsed[0], progress - progress[0])


def kappa_lines(mu: Array, ms: Array, curves: Curves, *, source: Source, time: Array | None) -> list[KappaLine]:
    """For a block of cells × genes. A gene without a curve gets an empty line."""
    (u, u_unit), (s, s_unit) = standardised(mu), standardised(ms)
    parameters = curves.parameters(u_unit, s_unit)
    return [
        kappa_line(Portrait.of(u[gene], s[gene], parameters[gene]), source, time)
        if np.isfinite(parameters[gene]).all()
        else KappaLine(np.empty(0), np.empty(0))
        for gene in range(len(u))
    ]
