"""kappavelo beside scVelo and scvelo-rs on the pancreas, each in a new process."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from common import header, in_new_process, real_path, row
from workflows import OURS


def measure(name: str, **environment: str) -> dict[str, float]:
    return in_new_process(
        sys.executable, Path(__file__).with_name("workflows.py"), name, real_path("pancreas"), **environment
    )


peers = {name: measure(name) for name in ("scVelo dynamical", "scvelo-rs", "scVelo steady-state")}
header("Workflow", "Seconds", "Peak GB", *(f"× {name}" for name in peers))
for name, figures in peers.items():
    row(name, figures["first"], figures["peak"], "", "", "")
for name in OURS:
    runs = [measure(name) for _ in range(4)][1:]  # the first run fills the kernel cache
    for call in ("first", "repeat"):
        seconds = median(run[call] for run in runs)
        peak = max(run["peak"] for run in runs) if call == "first" else ""
        row(f"{name}, {call} call", seconds, peak, *(figures["first"] / seconds for figures in peers.values()))
with TemporaryDirectory() as empty:
    row("κ-velo, very first call, compiling", measure("κ-velo", NUMBA_CACHE_DIR=empty)["first"], "", "", "", "")
