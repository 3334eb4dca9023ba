"""Where the benchmarks find data and leave output, and how they print."""

import json
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
from kappavelo.core.simulation.count_simulation import FORK_TIME

OUTPUT = Path(__file__).parent / "output"
OUTPUT.mkdir(exist_ok=True)
SEED = 2024

PROGENITORS = ["Ductal", "Ngn3 low EP", "Ngn3 high EP"]
FATES = ["Alpha", "Beta", "Delta", "Epsilon"]
TRANSITIONS = [
    ("Ngn3 low EP", "Ngn3 high EP"),
    ("Ngn3 high EP", "Pre-endocrine"),
    *(("Pre-endocrine", fate) for fate in FATES),
]


def data_folder() -> Path:
    if "KAPPAVELO_TEST_DATA" not in os.environ:
        sys.exit("Set KAPPAVELO_TEST_DATA to the folder of real data; docs/benchmarks.md describes it.")
    return Path(os.environ["KAPPAVELO_TEST_DATA"])


def real_path(name: str) -> Path:
    return data_folder() / "data" / f"{name}.h5ad"


def real(name: str) -> anndata.AnnData:
    return anndata.read_h5ad(real_path(name))


def verdict(result: anndata.AnnData) -> dict:
    return result.uns["kappavelo"]["direction"]


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = perf_counter()
    result = action()
    return perf_counter() - start, result


def peak_gb() -> float:
    """Of this process. Linux's own high-water mark, unlike getrusage, is not inherited from the parent."""
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def in_new_process(*command: Any, **environment: str) -> dict[str, Any]:
    """Run a command, and read the JSON on its last line."""
    done = subprocess.run(
        list(map(str, command)), env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def row(*cells: Any) -> None:
    """One line of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def spread(values: pd.Series, form: str = ".2f") -> str:
    return f"{values.mean():{form}} ({values.min():{form}} to {values.max():{form}})" if values.notna().any() else ""


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def _simulate(path: Path, shape: str, **sizes: int) -> None:
    counts = kv.simulate.counts(shape, truth=False, random_state=SEED, **sizes)
    time, side = counts.obs["true_time"], counts.obs["branch"] - 0.5
    noise = np.random.default_rng(0).normal(0, 0.6, (counts.n_obs, 2))
    counts.obsm["X_umap"] = np.column_stack([time, side * np.maximum(time - FORK_TIME, 0)]) + noise
    kv.write(counts, path)


def simulated(n_cells: int, n_genes: int = 2000, depth: int = 6000, shape: str = "tree") -> Path:
    """A file of simulated counts with a 2-D embedding, made once. This seed was not used while the code was tuned."""
    path = OUTPUT / f"{shape}-{n_cells}-{n_genes}-{depth}.h5ad"
    if not path.exists():
        # In a process of its own, which gives all its memory back.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_simulate, path, shape, n_cells=n_cells, n_genes=n_genes, depth=depth).result()
    return path


@contextmanager
def figure(name: str, n_rows: int, n_columns: int) -> Iterator[Any]:
    """Axes of a figure that is saved at the end of the block."""
    from matplotlib.figure import Figure

    page = Figure((4.2 * n_columns, 3.6 * n_rows), layout="constrained")
    yield page.subplots(n_rows, n_columns)
    (OUTPUT / "figures").mkdir(exist_ok=True)
    page.savefig(OUTPUT / "figures" / f"{name}.png", dpi=100)
