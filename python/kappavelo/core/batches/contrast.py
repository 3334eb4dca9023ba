"""How a batch's unspliced counts differ from all batches' in the same states, and what explains that.

Three things can. A gene's u/s may differ in all cells, by capture or by kinetics. The share may differ for all genes in
a patch. And the cells may move otherwise, which changes each gene's u by its lag. All three are fitted at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from ...runtime.threads import in_threads
from ...types import Array
from ..base.counts import BURSTING
from ..base.vectors import reciprocal
from .bulk import Bulk
from .capture import Capture, excess_variance

_PRIOR_DEGREES = 10  # of a gene's dispersion
_OUTLYING = 4.0  # standard deviations; such a gene has changed on its own, and says little of the movement


@dataclass(frozen=True)
class Contrast:
    """One batch's normal equations for its movement, `gram` · movement = `score`, over patches × signatures.

    `offset` is each gene's log u/s less the batch's usual one, given the movement as `offset - movement @ per_move`.
    """

    gram: Array
    score: Array
    offset: Array
    per_move: Array
    offset_noise: Array


@dataclass(frozen=True)
class _Design:
    """`columns` is patches × terms × genes, and its first term is the level of u. `weight` is per unit of depth."""

    columns: Array
    weighted: Array
    grams: Array
    with_level: Array

    @classmethod
    def of(cls, level: Array, signatures: Array, weight: Array) -> _Design:
        columns = np.concatenate([level[:, None], signatures], axis=1, dtype=np.float32)
        weighted = columns * weight[:, None].astype(np.float32)
        return cls(columns, weighted, np.asarray(weighted @ columns.mT, float), weighted * columns[:, :1])

    def contrast(self, excess: Array, depth: Array, trust: Array, removed: Array, variance: Array) -> Contrast:
        """`excess` is patches × genes. Each gene's offset has a prior `variance`, and `removed` has been taken off."""
        n_patches, n_terms, n_genes = self.columns.shape
        excess, depth = excess * trust[:, None].astype(np.float32), depth * trust
        cross = (depth[:, None, None] * self.with_level).reshape(-1, n_genes)
        information, seen = cross[::n_terms].sum(axis=0), np.einsum("pg,pg->g", self.weighted[:, 0], excess)
        absorbed = cross / (information + 1 / variance)
        gram = block_diag(*(depth[:, None, None] * self.grams)) - absorbed @ cross.T
        score = (self.weighted @ excess[..., None]).ravel() - absorbed @ (seen - removed / variance)
        # The shares are of no interest, and are solved for.
        is_share = np.arange(n_patches * n_terms) % n_terms == 0
        shares = gram[is_share][:, is_share]
        shares = np.linalg.solve(
            shares + (1e-6 * shares.max() + 1e-30) * np.eye(n_patches),
            np.column_stack([score[is_share], gram[is_share][:, ~is_share]]),
        )
        left = np.column_stack([score, gram[:, ~is_share]])[~is_share] - gram[~is_share][:, is_share] @ shares
        per_gene = (np.vstack([seen, cross[~is_share]]) - shares.T @ cross[is_share]) * reciprocal(information)
        return Contrast(left[:, 1:], left[:, 0], removed + per_gene[0], per_gene[1:], reciprocal(information))


@dataclass(frozen=True)
class Pool:
    """All batches together. `ratio` is each gene's mean u over its mean s."""

    bulk: Bulk
    spliced: Capture
    unspliced: Capture
    ratio: Array

    @classmethod
    def of(cls, bulk: Bulk) -> Pool:
        s, u, depth = Capture.of(bulk.spliced, bulk), Capture.of(bulk.unspliced, bulk), bulk.depth.sum(axis=0)
        return cls(bulk, s, u, depth @ u.level * reciprocal(depth @ s.level))

    @property
    def _lag(self) -> Array:
        return np.asarray(self.unspliced.level - self.ratio * self.spliced.level)

    def _excesses(self) -> Iterator[Array]:
        bulk, s, u, lag = self.bulk, self.spliced, self.unspliced, self._lag
        for batch, depth in enumerate(bulk.depth):
            per_u, per_s = (1 / (one.overall[batch] * one.factor[batch]) for one in (u, s))
            yield bulk.unspliced[batch] * per_u - bulk.spliced[batch] * (self.ratio * per_s) - depth[:, None] * lag

    def contrasts(self, signatures: Array) -> tuple[list[Contrast], Contrast]:
        """Each batch's, and the pool's own against cells at rest.

        `signatures` (patches × signatures × genes) say how u changes with each kind of movement.
        """
        bulk, s, u, depth = self.bulk, self.spliced, self.unspliced, self.bulk.depth.sum(axis=0)
        # An empty patch would seem to be free of noise.
        levels = [one.level + 0.5 * reciprocal(depth)[:, None] for one in (u, s)]
        counting = levels[0] + self.ratio**2 * levels[1]
        weight = reciprocal(counting + 2 * BURSTING * levels[0] ** 2)
        precision, excesses = 1 / np.maximum(0.75 / u.overall + 0.25 / s.overall, 1e-6), list(self._excesses())
        squares = sum(
            (one * reciprocal(own)) @ (excess**2 * weight)
            for one, own, excess in zip(precision, bulk.depth, excesses, strict=True)
        )
        degrees = max(int(np.count_nonzero(bulk.depth)) - sum(bulk.depth.shape) + 1, 0)
        # A gene with hardly any counts would seem to be steadier than counting allows.
        weight = np.minimum(weight * (degrees + _PRIOR_DEGREES) / (squares + _PRIOR_DEGREES), reciprocal(counting))
        design = _Design.of(u.level, signatures, weight)
        removed, noise = np.log(u.factor / s.factor), u.noise + s.noise
        clear = noise.mean(axis=0) <= np.median(noise.mean(axis=0))
        removed -= np.median(removed[:, clear], axis=1, keepdims=True)
        variance = excess_variance(removed[:, clear], noise[:, clear])[:, None] + 1e-4
        variance = np.where(removed**2 > _OUTLYING**2 * (variance + noise), removed**2, variance)
        shared = bulk.mixing * reciprocal(bulk.mixing.max())
        trust = precision[:, None] * shared
        each = list(zip(excesses, bulk.depth, trust, removed, variance, strict=True))
        free = np.zeros(len(self.ratio)), np.ones(len(self.ratio))
        whole = design.contrast(depth[:, None] * self._lag, depth, np.ones(len(depth)), *free)
        return in_threads(lambda own: design.contrast(*own), each), whole
