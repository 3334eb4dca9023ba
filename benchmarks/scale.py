"""Time, memory and accuracy from 10,000 to 1,000,000 simulated cells, each run in a new process.

Arguments: any of cells, million, veloviz and cluster; by default all. The first needs scVelo, and million and
cluster need Dask. The inputs and a result take 40 GB of disk.
"""

import json
import shutil
import sys
from pathlib import Path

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
    if lazy:
        seconds += timed(lambda: kv.write(vel, RESULT, overwrite=True))[0]
    figures = {"stored": round(stored), "seconds": seconds, "peak": peak_gb()}
    if lazy:
        vel = kv.read(RESULT, lazy=True)
    figures |= {"cosine": accuracy(vel, counts.n_vars), "recall": recall(vel)}
    shutil.rmtree(RESULT, ignore_errors=True)
    return figures


def run_veloviz(path: str) -> dict[str, float]:
    vel = kv.kappa_velo(kv.read(path))
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_gb()
    return {"seconds": timed(lambda: kv.tl.veloviz(vel))[0], "extra": peak_gb() - before}


def velocity_row(n_cells: int, n_genes: int = 2000, depth: int = 6000, n_threads: int = 2, lazy: str = "") -> None:
    figures = in_new_process(
        sys.executable, __file__, "run_velocity", simulated(n_cells, n_genes, depth), n_threads, lazy
    )
    row(
        f"κ-velo{', lazy, written to Zarr' if lazy else ''}", f"{n_cells:,} × {n_genes:,}", n_threads, *figures.values()
    )


def velocity_header() -> None:
    header("Workflow", "Cells × genes", "Threads", "Non-zeros a cell", "Seconds", "Peak GB", "Cosine", "Recall")


def cells() -> None:
    velocity_header()
    peer = in_new_process(
        sys.executable, Path(__file__).with_name("workflows.py"), "scVelo steady-state", simulated(10_000)
    )
    row("scVelo steady-state", "10,000 × 2,000", "", "", peer["first"], peer["peak"], "", "")
    velocity_row(10_000)
    velocity_row(100_000)
    velocity_row(100_000, n_threads=16)
    velocity_row(100_000, n_genes=30_000, depth=3000)


def million() -> None:
    velocity_header()
    velocity_row(10_000, depth=SHALLOW)
    velocity_row(1_000_000, depth=SHALLOW, lazy="lazy")


def veloviz() -> None:
    header("VeloViz, cells", "Seconds", "GB beyond its input")
    row("100,000", *in_new_process(sys.executable, __file__, "run_veloviz", simulated(100_000)).values())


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
        for part in sys.argv[1:] or ["cells", "million", "veloviz", "cluster"]:
            globals()[part]()
