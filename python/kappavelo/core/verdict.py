"""Whether the counts have an arrow of time, judged on genes that did not shape the flow."""

from dataclasses import dataclass

import numpy as np

from .counts import reciprocal
from .threads import in_threads, spans
from .types import Array
from .witnesses import Witnesses

# Three standard errors, not 1.65: genes of one programme are not fully independent.
THRESHOLD = 3.0


@dataclass(frozen=True)
class Verdict:
    """A z-score across genes for the whole data set, and its counterpart in 0…1 for each cell."""

    statistic: float
    confidence: Array


def _z_score(votes: Array) -> Array:
    """Of the last axis's sum, if each vote's sign were a coin toss."""
    return np.asarray(votes.sum(axis=-1) * reciprocal(np.sqrt(np.einsum("...i,...i->...", votes, votes))))


def _judge_half(seen: Witnesses, direction: Array, genes: Array) -> tuple[Array, Array]:
    """A gene's vote is u·ds − s·du, the area that its phase portrait sweeps along the flow.

    The area is positive where u leads s. It is zero for any u = slope · s + intercept, so
    neither a wrong slope nor noise that pulls cells to their cluster's centre can earn a vote.
    """
    s_loadings, u_loadings, weight = seen.s_loadings[:, genes], seen.u_loadings[:, genes], seen.weight[genes]
    places = seen.graph.points.astype(np.float32)

    def z_score(area: Array) -> Array:
        # The root keeps a few strong genes from deciding alone.
        return _z_score(np.copysign(np.sqrt(np.abs(area)), area) * weight)

    swept, local = np.zeros(len(weight)), np.empty(len(places))
    for cells in spans(len(places), 128):
        here, ahead = places[cells], direction[cells]
        area = (here @ u_loadings) * (ahead @ s_loadings) - (here @ s_loadings) * (ahead @ u_loadings)
        swept += area.sum(axis=0)
        local[cells] = z_score(area)
    return z_score(swept), local


def judge(seen: Witnesses, directions: list[Array]) -> Verdict:
    """`directions` come from the genes in `seen.half` and from the rest; each is judged by the other half."""
    trials = list(zip(directions, [~seen.half, seen.half], strict=True))
    (first, first_local), (second, second_local) = in_threads(lambda trial: _judge_half(seen, *trial), trials)
    local = np.maximum(seen.graph.diffuse(first_local + second_local) / 2, 0)
    # The two trials compare the same two halves, so their mean is no more precise than either.
    return Verdict(float(first + second) / 2, local**2 / (local**2 + THRESHOLD**2))
