"""Curves for blocks of genes: starts, likelihoods, and the paper's parameters."""

from dataclasses import dataclass, fields

import numpy as np

from ...types import Array
from . import curve

MIN_CELLS = 10
_NEAR_ORIGIN = 0.1
# (slope relative to the cloud's, γ, duration): a full loop, a rise alone, a fall alone, a thin loop.
_STARTS = np.log([(1.0, 1.0, 3.0), (0.5, 0.7, 1.0), (1.6, 0.7, 5.0), (1.0, 5.0, 1.5)])


@dataclass(frozen=True)
class Curves:
    """Eq 8 for each gene, with β = 1. `u_switch` is in units of the data; failed genes are NaN."""

    alpha: Array
    gamma: Array
    u_scale: Array
    u_switch: Array

    def __getitem__(self, genes: int | slice | list[int] | Array) -> Curves:
        return Curves(*(getattr(self, field.name)[genes] for field in fields(self)))

    def parameters(self, u_unit: Array | float = 1.0, s_unit: Array | float = 1.0) -> Array:
        """The form that `curve` works in."""
        duration = -np.log1p(-np.minimum(self.u_scale * self.u_switch / self.alpha, 1 - 1e-12))
        slope = self.gamma / self.u_scale * s_unit / u_unit
        return np.ascontiguousarray(np.log([self.u_switch / u_unit, slope, self.gamma, duration]).T)

    @classmethod
    def from_parameters(cls, parameters: Array, u_unit: Array, s_unit: Array) -> Curves:
        u_switch, slope, gamma, duration = np.exp(parameters).T
        u_scale = gamma / slope * s_unit / u_unit
        return cls(u_scale * u_switch * u_unit / -np.expm1(-duration), gamma, u_scale, u_switch * u_unit)


def outline(one_gene: Curves, n_points: int = 200) -> Array:
    """Points of a gene's curve: phase × point × (u, s)."""
    vertices = np.empty((2, n_points, 2))
    curve.trace(one_gene.parameters(), vertices)
    return vertices


@dataclass(frozen=True)
class Portrait:
    """One gene's cells beside its curve, all in units of standard deviation."""

    u: Array
    s: Array
    parameters: Array
    vertices: Array
    position: Array
    offsets: Array

    @classmethod
    def of(cls, u: Array, s: Array, parameters: Array) -> Portrait:
        vertices, position, offsets = np.empty((2, curve.SEGMENTS + 1, 2)), np.zeros(len(u)), np.zeros((2, len(u)))
        curve.trace(parameters, vertices)
        curve.project(u, s, parameters, vertices, position, offsets)
        return cls(u, s, parameters, vertices, position, offsets)

    @property
    def distance(self) -> Array:
        return np.asarray(np.sqrt(self.offsets[0] ** 2 + self.offsets[1] ** 2))

    @property
    def likelihood(self) -> float:
        signed = np.copysign(self.distance, self.offsets[1])
        mean_square = signed @ signed / len(signed)
        variance = max(mean_square - (signed.sum() / len(signed)) ** 2, 1e-12)
        return float(np.exp(-mean_square / (2 * variance)) / np.sqrt(2 * np.pi * variance))


def standardised(block: Array) -> tuple[Array, Array]:
    """Genes × cells in units of each gene's standard deviation, and those units (NaN if flat)."""
    genes = np.array(np.asarray(block).T, np.float64, order="C")
    unit = genes.std(axis=1)
    unit[unit <= 1e-6 * np.abs(genes.mean(axis=1))] = np.nan
    genes /= unit[:, None]
    return genes, unit


def percentile(genes: Array, share: float) -> Array:
    """Of each row, by nearest rank."""
    rank = round(share * (genes.shape[1] - 1))
    return np.partition(genes, rank, axis=1)[:, rank]


def away_from_origin(u: Array, s: Array) -> Array:
    """Genes × cells: which cells take part in the fit."""
    return np.asarray(
        (u >= _NEAR_ORIGIN * percentile(u, 0.99)[:, None]) | (s >= _NEAR_ORIGIN * percentile(s, 0.99)[:, None])
    )


@dataclass(frozen=True)
class GeneFits:
    """`failure` is an empty string where the fit worked."""

    curves: Curves
    likelihood: Array
    failure: Array


def fit_curves(mu: Array, ms: Array) -> GeneFits:
    """The paper's fit, for a block of cells × genes."""
    (u, u_unit), (s, s_unit) = standardised(mu), standardised(ms)
    fitted = away_from_origin(u, s)
    failure = np.select(
        [np.isnan(u_unit), np.isnan(s_unit), fitted.sum(axis=1) < MIN_CELLS],
        ["unspliced counts do not vary", "spliced counts do not vary", "too few cells away from the origin"],
        "",
    ).astype(object)
    parameters, likelihood = np.full((len(u), 4), np.nan), np.full(len(u), np.nan)
    for gene in np.flatnonzero(failure == ""):
        gene_u, gene_s = u[gene][fitted[gene]], s[gene][fitted[gene]]
        bins = curve.bin_cells(gene_u, gene_s)
        bin_u, bin_s, weight = bins
        slope = np.sqrt((weight @ bin_u**2) / (weight @ bin_s**2))
        starts = np.column_stack([np.full(len(_STARTS), np.log(0.85 * bin_u.max())), _STARTS])
        starts[:, 1] += np.log(slope)
        losses = [curve.refine(*bins, start) for start in starts]
        parameters[gene] = starts[np.argmin(losses)]
        likelihood[gene] = Portrait.of(gene_u, gene_s, parameters[gene]).likelihood
    return GeneFits(Curves.from_parameters(parameters, u_unit, s_unit), likelihood, failure)
