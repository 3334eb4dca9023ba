"""The main steps on inputs of other kinds: many genes, many batches, several populations, and lazy layers.

Arguments: numbers of cells; by default 500, 10,000 and 100,000. Each call is timed once, after a warm-up on other data.
"""

import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import kappavelo as kv
import numpy as np
from common import OUTPUT, SEED, header, in_new_process, row, simulated, timed
from scipy import sparse

DEPTH, N_RARE_GENES, N_BATCHES = 1100, 28_000, 60


def line(n_cells: int) -> anndata.AnnData:
    return kv.read(simulated(n_cells, depth=DEPTH, shape="line"))


def many_genes(n_cells: int) -> anndata.AnnData:
    """As in a whole transcriptome, most genes are rare and do not change."""
    counts, rng = line(n_cells), np.random.default_rng(SEED)
    genes = rng.choice(N_RARE_GENES, 1_000_000, p=rng.dirichlet(np.full(N_RARE_GENES, 0.5)))

    def rare(n_counts: int) -> sparse.csr_matrix:
        drawn = rng.choice(genes.astype(np.int32), n_cells * n_counts)
        parts = np.ones(len(drawn), np.float32), drawn, np.arange(n_cells + 1) * n_counts
        (layer := sparse.csr_matrix(parts, (n_cells, N_RARE_GENES))).sum_duplicates()
        return layer

    layers = {
        name: sparse.hstack([counts.layers[name], rare(n_counts)], "csr")
        for name, n_counts in (("spliced", 1500), ("unspliced", 400))
    }
    return anndata.AnnData(obs=counts.obs, obsm=dict(counts.obsm), layers=layers)


def tissue(n_cells: int) -> anndata.AnnData:
    """A lineage, a cycle and four resting types."""
    parts = {
        shape: kv.read(simulated(n_cells // share, depth=DEPTH, shape=shape))
        for shape, share in (("line", 2), ("cycle", 4), ("resting", 4))
    }
    for number, (shape, part) in enumerate(parts.items()):
        part.obs["clusters"] = shape + " " + part.obs["clusters"].astype(str)
        part.obsm["X_umap"][:, 1] += 20 * number
    return anndata.concat(parts, index_unique="-")


def saved(make: Callable[[int], anndata.AnnData], n_cells: int) -> Path:
    if not (path := OUTPUT / f"{make.__name__}-{n_cells}.h5ad").exists():
        counts = make(n_cells)
        sample = np.arange(counts.n_obs) % min(N_BATCHES, n_cells // 50 * 2)
        counts.obs["sample"], counts.obs["condition"] = sample, sample % 2
        kv.write(counts, path)
    return path


def calls(path: Path, scratch: Path, **options: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    counts, results = kv.read(path), []
    yield "kappa_velo", lambda: results.append(kv.kappa_velo(counts, cluster_key="clusters", **options))
    vel, suffix = results.pop(), ".zarr" if options.get("lazy") else ".h5ad"
    for tool in (kv.tl.fates, kv.tl.cluster_flow):
        yield tool.__name__, partial(tool, vel)
    yield "drivers", lambda: [kv.tl.drivers(vel, fate) for fate in vel.obsm["fate_probabilities"].columns[:1]]
    yield "compare", partial(kv.tl.compare, vel, "condition", "sample")
    yield "report", partial(kv.report, vel, scratch / "report.html")
    yield "write", partial(kv.write, vel, scratch / f"result{suffix}")
    vel = None
    command = [Path(sys.executable).with_name("kappavelo"), "run", path, "-o", scratch / f"run{suffix}"]
    batch = ["--batch", "sample"] if "batch_key" in options else []
    yield "kappavelo run", partial(subprocess.run, command + batch, check=True, capture_output=True)


def column(make: Callable[[int], anndata.AnnData], n_cells: int, **options: Any) -> dict[str, float | str]:
    path = saved(make, n_cells)
    with TemporaryDirectory(dir=OUTPUT) as scratch:
        seconds: dict[str, float | str] = {name: timed(call)[0] for name, call in calls(path, Path(scratch), **options)}
    in_r = "Rscript", Path(__file__).with_name("functions.R"), "once", path, *options.values()
    return seconds | {"kappaVelo": "" if options.get("lazy") else in_new_process(*in_r)["seconds"]}


KINDS = {
    "30,000 genes": partial(column, many_genes),
    "Up to 60 batches": partial(column, line, batch_key="sample"),
    "Tissue": partial(column, tissue),
    "Lazy": partial(column, line, lazy=True),
}

if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    steps = column(line, 300, batch_key="sample")
    for size in map(int, sys.argv[1:] or [500, 10_000, 100_000]):
        header(f"{size:,} cells, seconds", *steps)
        for kind, measure in KINDS.items():
            row(kind, *measure(size).values())
