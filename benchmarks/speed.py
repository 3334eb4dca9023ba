"""kappavelo beside scVelo and scvelo-rs, each in a new process: first call against first, repeat against repeat.

Arguments: any of steady, dynamical and methods; by default all.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from common import header, in_new_process, real_path, row, simulated
from workflows import OURS

STEADY = "scVelo steady-state"


def measure(name: str, path: Path, n_repeats: int = 3, **environment: str) -> dict[str, float]:
    return in_new_process(
        sys.executable, Path(__file__).with_name("workflows.py"), name, path, n_repeats, **environment
    )


def medians(runs: list[dict[str, float]]) -> pd.Series:
    return pd.DataFrame(runs).median()


def compare(data: str, peer: str, theirs: pd.Series, ours: pd.Series) -> None:
    for call in theirs.index.intersection(["cold", "warm"]):
        peaks = (theirs["peak"], ours["peak"]) if call == "cold" else ("", "")
        row(data, peer, call, theirs[call], ours[call], theirs[call] / ours[call], *peaks)


def comparison_header() -> None:
    header("Data", "Peer", "Both", "Its seconds", "Ours", "Ratio", "Its peak GB", "Ours")


def steady() -> None:
    """The two take three turns, so that a change in the host's load meets both."""
    comparison_header()
    sets = {name: (real_path(name), 3) for name in ("pancreas", "pancreas_739", "brain_e18", "dentate_100")}
    for data, (path, n_repeats) in (sets | {"10,000 cells": (simulated(10_000), 1)}).items():
        measure("κ-velo", path, 0)  # fills the kernel cache
        turns = [(measure(STEADY, path, n_repeats), measure("κ-velo", path, n_repeats)) for _ in range(3)]
        compare(data, STEADY, *(medians(list(runs)) for runs in zip(*turns, strict=True)))


def dynamical() -> None:
    """The peer's one long run lies between ours."""
    comparison_header()
    measure("κ-velo", path := real_path("pancreas"), 0)
    for peer in ("scVelo dynamical", "scvelo-rs"):
        runs = [measure(name, path, 0) for name in (*["κ-velo"] * 3, peer, *["κ-velo"] * 3)]
        compare("pancreas", peer, medians([runs.pop(3)]), medians(runs))


def methods() -> None:
    header("Pancreas", "Cold, seconds", "Warm, seconds", "Peak GB")
    for name in OURS:
        row(name, *medians([measure(name, real_path("pancreas")) for _ in range(4)][1:])[["cold", "warm", "peak"]])
    with TemporaryDirectory() as empty:
        row("κ-velo, compiling", measure("κ-velo", real_path("pancreas"), 0, NUMBA_CACHE_DIR=empty)["cold"], "", "")


for part in sys.argv[1:] or ["steady", "dynamical", "methods"]:
    globals()[part]()
