"""Genes as smooth functions of the cells' state, and how the flow changes such functions."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import kernel
from ...runtime.threads import product
from ...types import Array
from ..base.vectors import reciprocal
from ..flow.inputs import FlowInputs, Standardised, column_products

# A component that loses more of its variance in a mean over neighbours is mostly noise, which would pass for a lag.
_SMOOTH = 0.7
_FEWEST_COMPONENTS = 2


@dataclass(frozen=True)
class Basis:
    """Orthonormal `functions` of the state (cells × functions), of which the first is constant.

    `derivative` turns a profile, which is a gene's coefficients, into that of its change along the flow.
    """

    functions: Array
    derivative: Array

    @classmethod
    def of(cls, inputs: FlowInputs, field: Array) -> Basis:
        kept = inputs.graph.points.var(axis=0) > _SMOOTH * inputs.coordinates.var(axis=0)
        kept[:_FEWEST_COMPONENTS] = True
        states = np.column_stack([np.ones(len(field)), inputs.coordinates[:, kept]])
        functions, triangle = np.linalg.qr(states)
        change = np.column_stack([np.zeros(len(field)), field[:, kept]]) @ np.linalg.pinv(triangle, 1e-6)
        # When the changing genes raise a cell's total, normalising makes all others seem to fall.
        flat_level = functions.T @ (1 + product(inputs.s.values, inputs.share.per_s * inputs.s.spread))
        dilution = change @ flat_level * reciprocal(functions @ flat_level)
        return cls(functions.astype(np.float32), functions.T @ (change - dilution[:, None] * functions))


@dataclass(frozen=True)
class Layer:
    """Some genes' normalised counts (cells × genes), their `smoothed` values, and the `noise` between the two."""

    counts: Array
    smoothed: Array
    noise: Array

    @classmethod
    def of(cls, raw: Array, scale: Array, standard: Standardised, genes: slice) -> Layer:
        tables = np.empty((3, len(raw), genes.stop - genes.start), np.float32)
        _fill_layer(raw, scale, standard.values, standard.mean[genes], standard.spread[genes], genes.start, tables)
        return cls(*tables)


@kernel
def _fill_layer(raw: Array, scale: Array, values: Array, mean: Array, spread: Array, first: int, tables: Array) -> None:
    for cell in range(len(raw)):
        for gene in range(len(mean)):
            count = raw[cell, np.uint64(first + gene)] * scale[cell]
            smoothed = (values[cell, np.uint64(first + gene)] + mean[gene]) * spread[gene]
            tables[0, cell, gene], tables[1, cell, gene], tables[2, cell, gene] = count, smoothed, count - smoothed


@dataclass(frozen=True)
class Profiles:
    """Functions × genes, and the variance of a gene's coefficients."""

    s: Array
    u: Array
    s_variance: Array
    u_variance: Array

    @classmethod
    def of(cls, basis: Basis, s: Layer, u: Layer) -> Profiles:
        s_profile, u_profile = (basis.functions.T @ layer.smoothed for layer in (s, u))
        # A gene is noisier where it is high, and the noise that matters lies where it changes.
        weight = (basis.functions @ (basis.derivative.astype(np.float32) @ s_profile)) ** 2
        weight = 1 + weight * reciprocal(weight.mean(axis=0))
        variances = (column_products(weight * layer.noise, layer.noise) / 2 for layer in (s, u))
        return cls(*(np.asarray(table, np.float64) for table in (s_profile, u_profile, *variances)))

    def change(self, basis: Basis) -> Array:
        """The squared change of each gene's spliced counts along the flow, over what their noise alone would give."""
        squares = ((basis.derivative @ self.s) ** 2).sum(axis=0)
        return np.asarray(squares * reciprocal(self.s_variance * np.sum(basis.derivative**2)))
