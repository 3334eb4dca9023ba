"""Time, memory and accuracy from 10,000 to 1,000,000 simulated cells, each run in a new process.

Arguments: any of cells, million, serial and cluster; by default all. The inputs and a result take 40 GB of disk.
"""

import json
import shutil
import sys
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

import kappavelo as kv
import numpy as np
from anndata import AnnData
from common import OUTPUT, SEED, header, in_new_process, peak_gb, row, simulated, timed
from kappavelo.core.simulation import count_simulation
from kappavelo.data.blocks import take_cells
from scipy.spatial.distance import cdist

SHALLOW = 1100  # about 850 non-zero counts a cell, as in the pancreas
RESULT = OUTPUT / "result.zarr"


def accuracy(vel: AnnData, n_genes: int) -> float:
    """The mean cosine to the truth, on 2,000 cells; the truth of all cells would not fit in memory."""
    genes = count_simulation.draw_genes("tree", n_genes, 1.0, np.random.default_rng(SEED))
    cells = vel.obs[:2000]
    u, s = count_simulation.abundance(genes, cells["true_time"].to_numpy(), cells["branch"].to_numpy(), False)
    found = np.zeros(u.shape)
    found[:, vel.var_names.str.removeprefix("gene").astype(int)] = take_cells(
        vel.layers["velocity"][:2000], np.arange(2000)
    )
    return float(kv.metrics.cosine(found, genes.beta * u - genes.gamma * s).mean())


def recall(vel: AnnData) -> float:
    """Of 200 cells' exact neighbours."""
    points, graph = vel.obsm["kappavelo_pcs"], vel.obsp["distances"]
    found = [graph[cell].indices for cell in range(200)]
    exact = [
        np.argpartition(cdist(points[[cell]], points)[0], len(own))[: len(own) + 1] for cell, own in enumerate(found)
    ]
    return float(np.mean([np.isin(*pair).mean() for pair in zip(found, exact, strict=True)]))


def run_velocity(path: str, n_threads: str, lazy: str = "") -> dict[str, float]:
    counts = kv.read(path)
    stored = sum(layer.nnz for layer in counts.layers.values()) / counts.n_obs
    seconds, vel = timed(lambda: kv.kappa_velo(counts, n_threads=int(n_threads), lazy=bool(lazy)))
    writing = timed(lambda: kv.write(vel, RESULT, overwrite=True))[0] if lazy else 0
    figures = {"stored": round(stored), "seconds": seconds + writing, "writing": writing, "peak": peak_gb()}
    if lazy:
        vel = kv.read(RESULT, lazy=True)
    figures |= {"cosine": accuracy(vel, counts.n_vars), "recall": recall(vel)}
    shutil.rmtree(RESULT, ignore_errors=True)
    return figures


def run_serial(path: str) -> dict[str, float]:
    """On one thread: the shares of the time in work that is cut into no blocks, and into under eight."""
    spread, depth = [], 0

    def clocked(results: Iterable[Any], total: int) -> list[Any]:
        nonlocal depth
        depth += total > 1
        seconds, done = timed(lambda: list(results))
        depth -= total > 1
        if total > 1 and not depth:  # work within a block stays on that block's thread
            spread.append((seconds, total))
        return done

    kv.kappa_velo((counts := kv.read(path))[:3000].copy())
    with patch("kappavelo.runtime.threads.tracked", clocked):
        whole = timed(lambda: kv.kappa_velo(counts, n_threads=1))[0]
    seconds, n_blocks = np.array(spread).T
    return {"seconds": whole, "serial": 1 - seconds.sum() / whole, "narrow": seconds[n_blocks < 8].sum() / whole}


def velocity_row(n_cells: int, depth: int = 6000, n_threads: int = 2, lazy: str = "") -> None:
    path = simulated(n_cells, depth=depth)
    figures = in_new_process(sys.executable, __file__, "run_velocity", path, n_threads, lazy)
    row("Lazily to Zarr" if lazy else "In memory", f"{n_cells:,}", n_threads, *figures.values())


def velocity_header() -> None:
    header(
        "Workflow",
        "Cells",
        "Threads",
        "Non-zeros a cell",
        "Seconds",
        "Of those, writing",
        "Peak GB",
        "Cosine",
        "Recall",
    )


def cells() -> None:
    velocity_header()
    velocity_row(10_000)
    velocity_row(100_000)
    velocity_row(100_000, n_threads=16)
    velocity_row(100_000, SHALLOW)


def million() -> None:
    velocity_header()
    velocity_row(100_000, SHALLOW, lazy="lazy")
    velocity_row(1_000_000, SHALLOW, lazy="lazy")


def serial() -> None:
    header("100,000 cells on one thread, seconds", "Serial share", "Share in two to seven blocks")
    row(*in_new_process(sys.executable, __file__, "run_serial", simulated(100_000)).values())


def cluster() -> None:
    from distributed import Client, LocalCluster

    counts, store = kv.read(simulated(100_000)), OUTPUT / "counts.zarr"
    if not store.exists():
        kv.write(counts, store)
    expected = kv.kappa_velo(counts).layers["velocity"][:5000].copy()
    del counts
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=3, memory_limit="1.5GB", **local) as workers, Client(workers):
        seconds = timed(lambda: kv.write(kv.kappa_velo(kv.read(store, lazy=True)), RESULT, overwrite=True))[0]
    found = kv.read(RESULT, lazy=True).layers["velocity"][:5000].compute()
    header("Dask, cells", "Seconds", "Largest difference from the result in memory, over the largest velocity")
    row("100,000 on three workers of 1.5 GB", seconds, float(np.abs(found - expected).max() / np.abs(expected).max()))
    shutil.rmtree(RESULT)


if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1].startswith("run_"):
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
    else:
        for part in sys.argv[1:] or ["cells", "million", "serial", "cluster"]:
            globals()[part]()
