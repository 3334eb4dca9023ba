"""The areas that the genes' portraits sweep in a batch's own counts: its own verdict, and who moves like it.

An area is zero for any u = slope · s + intercept, so capture can only change how much a gene counts.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from ...types import Array
from ..base.vectors import reciprocal
from ..flow.share import Share
from ..flow.verdict import FEWEST_CELLS, as_score, vote_z
from .bulk import Bulk

_AXES = 6
_FEWEST_SHARED = 15
# A batch is set apart if it has under this share of another's lag, by so many standard errors.
_TOO_LITTLE, _CLEARLY = 0.35, 4.0
_RIDGE = 0.01  # of the variance along a batch's longest axis


@dataclass(frozen=True)
class Portraits:
    """Summed counts (patches × genes) of one batch or several."""

    spliced: Array
    unspliced: Array
    depth: Array
    n_cells: Array

    @classmethod
    def of(cls, bulk: Bulk, batch: int) -> Portraits:
        return cls(*(table[batch] for table in vars(bulk).values()))

    def plus(self, other: Portraits) -> Portraits:
        return Portraits(*(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def projected(self, operator: Array, share: Share) -> tuple[Array, Array]:
        """`operator` (rows × patches) times the levels of s, and times those of u without the share."""
        per_depth = (operator * reciprocal(self.depth)).astype(np.float32)
        return per_depth @ self.spliced, per_depth / share.of(self.spliced, self.unspliced) @ self.unspliced


@dataclass(frozen=True)
class Jury:
    """The genes' say. `scale` puts a gene's area in units of its spreads."""

    share: Share
    scale: Array
    weight: Array

    @classmethod
    def of(cls, bulk: Bulk) -> Jury:
        depth = bulk.depth.sum(axis=0)
        shares, noise = depth / depth.sum(), len(depth) / depth.sum()
        s, u = (counts.sum(axis=0) * reciprocal(depth)[:, None] for counts in (bulk.spliced, bulk.unspliced))
        s_mean, u_mean = shares @ s, shares @ u
        s_variance, u_variance = shares @ (s - s_mean) ** 2, shares @ (u - u_mean) ** 2
        scale = reciprocal(np.sqrt(s_variance * u_variance))
        weight = np.maximum(shares @ ((s - s_mean) * (u - u_mean)) * scale, 0)
        for mean, variance in ((s_mean, s_variance), (u_mean, u_variance)):
            weight *= np.clip(1 - noise * mean * reciprocal(variance), 0.01, 1)
        return cls(Share.from_moments(s_mean, np.sqrt(s_variance), u_mean, noise), scale, weight)

    def shortfall(self, first: Portraits, second: Portraits, places: Array) -> float:
        """How clearly one of the two lacks the other's lag in the patches that they share, as a z-score."""
        shared = first.n_cells * second.n_cells * reciprocal(first.n_cells + second.n_cells)
        if shared.sum() < _FEWEST_SHARED:
            return 0.0
        root = np.sqrt(shared)[:, None]
        axes = orth(root * (places[:, :_AXES] - shared @ places[:, :_AXES] / shared.sum()), 1e-3) * root
        row, column = np.triu_indices(axes.shape[1], 1)
        areas = [
            (u[row] * s[column] - u[column] * s[row]) * self.scale
            for s, u in (one.projected(axes.T, self.share) for one in (first, second))
        ]
        found = [0.0]
        for leader, follower in (areas, areas[::-1]):
            # Each gene is judged by the lag of all the others.
            lag = (leader @ self.weight)[:, None] - leader * self.weight
            ahead, behind = ((lag * one).sum(axis=0) for one in (leader, follower))
            if behind @ self.weight < _TOO_LITTLE * ahead @ self.weight and vote_z(ahead, self.weight) > _CLEARLY:
                found.append(float(vote_z(ahead - behind, self.weight)))
        return max(found)


def find_cohorts(bulk: Bulk, places: Array, fewest_cells: int) -> Array:
    """Numbers the batches so that those which move alike have one number. `places` is patches × axes.

    It takes a batch of `fewest_cells` to start a cohort.
    """
    jury, batches = Jury.of(bulk), [Portraits.of(bulk, batch) for batch in range(len(bulk.depth))]
    cohort = np.zeros(len(batches), np.intp)
    pools: list[Portraits] = []
    for number, batch in enumerate(batches):
        apart = [jury.shortfall(pool, batch, places) for pool in pools]
        cohort[number] = np.argmin([*apart, _CLEARLY if batch.n_cells.sum() >= fewest_cells else np.inf])
        if cohort[number] == len(pools):
            pools.append(batch)
        else:
            pools[cohort[number]] = pools[cohort[number]].plus(batch)
    return cohort


def own_scores(bulk: Bulk, jury: Jury, places: Array, fields: list[Array], half: Array, believed: Array) -> Array:
    """Each batch's Cauchy score: the genes in `half` judge the second of `fields`, and the others the first.

    `places` and each field are patches × axes. A patch counts as far as its arrows are `believed`.
    """
    z = np.full(len(bulk.depth), np.nan)
    for batch in np.flatnonzero(bulk.n_cells.sum(axis=1) >= FEWEST_CELLS).tolist():
        weight = bulk.n_cells[batch] * believed
        weighted = weight[:, None] * (centred := places - weight @ places / weight.sum())
        gram = centred.T @ weighted
        decoder = np.linalg.solve(gram + (_RIDGE * np.trace(gram) + 1e-30) * np.eye(len(gram)), weighted.T)
        s, u = Portraits.of(bulk, batch).projected(decoder, jury.share)
        trials = []
        for field, genes in zip(fields, (~half, half), strict=True):
            swept = weighted.T @ field
            area = np.einsum("ig,ig->g", u, (swept - swept.T).astype(np.float32) @ s) * jury.scale
            trials.append(vote_z(area[genes], jury.weight[genes]))
        z[batch] = np.mean(trials)
    return as_score(z)
