"""Every public function at 500, 10,000 and 100,000 simulated cells: in Python, in R and on the command line.

Arguments: any of python, r, bridge, shell and reading; by default all.
Each call in the tables of functions is timed once, after a warm-up on other data.
"""

import json
import logging
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import anndata
import h5py
import kappavelo as kv
import numpy as np
from common import OUTPUT, header, in_new_process, peak_gb, real_path, row, simulated, timed
from matplotlib import pyplot
from scipy import io

SIZES = (500, 10_000, 100_000)
SCRATCH = OUTPUT / "scratch"
R_SCRIPT = Path(__file__).with_suffix(".R")
LINEAGE = [("stage 1", "stage 2")]
CLUSTERS = {"cluster_key": "clusters"}


def inputs() -> list[Path]:
    """The first is for the warm-up."""
    return [simulated(n_cells, depth=1100, shape="line") for n_cells in (300, *SIZES)]


def saved(plot: Callable[..., Any], *arguments: Any, suffix: str = "png") -> None:
    np.ravel(plot(*arguments))[0].figure.savefig(SCRATCH / f"plot.{suffix}")
    pyplot.close("all")


def calls(path: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    counts = kv.read(path)
    yield "simulate.counts", lambda: kv.simulate.counts(n_cells=counts.n_obs, truth=False)
    yield "attach", lambda: kv.attach(anndata.AnnData(obs=counts.obs, var=counts.var), counts)
    for method in (kv.kappa_velo, kv.eco_velo):
        for preset in ("default", "paper"):
            yield f"{method.__name__}, {preset}", partial(method, counts, preset=preset)
    steps = counts.copy()
    for module, names in (
        (kv.pp, "select_genes normalize pca filter_genes neighbors smooth expression"),
        (kv.tl, "mutual_neighbors fit_flow fit_kinetics fit_kappa filter_likelihood velocity fit_per_gene"),
    ):
        for name in names.split():
            yield name, partial(getattr(module, name), steps)
    yield "filter_lineage", partial(kv.tl.filter_lineage, steps, LINEAGE, **CLUSTERS)
    del steps
    vel = kv.kappa_velo(counts, **CLUSTERS)
    for tool in (kv.tl.direction, kv.tl.project, kv.tl.pseudotime, kv.tl.transitions, kv.tl.cluster_flow, kv.tl.fates):
        yield tool.__name__, partial(tool, vel)
    yield "drivers", partial(kv.tl.drivers, vel, vel.obsm["fate_probabilities"].columns[0])
    yield "rank_genes", partial(kv.tl.rank_genes, vel, "clusters")
    yield "add_results", partial(kv.add_results, anndata.AnnData(obs=counts.obs, var=counts.var), vel)
    for method in ("pca", "diffmap", "force", "tsne", "umap"):
        yield f"embed, {method}", partial(kv.tl.embed, vel, method)
    yield "veloviz", partial(kv.tl.veloviz, vel)
    yield "cbdir", partial(kv.metrics.cbdir, vel, LINEAGE, **CLUSTERS)
    yield "coherence", partial(kv.metrics.coherence, vel, **CLUSTERS)
    yield "cosine", partial(kv.metrics.cosine, vel, vel)
    layout, time = vel.obsm["X_veloviz"], vel.obs["true_time"]
    yield (
        "gap_distance",
        partial(kv.metrics.gap_distance, layout, time < 9, time > 11, states=vel.obsm["kappavelo_pcs"]),
    )
    yield "trajectory_consistency", partial(kv.metrics.trajectory_consistency, layout, time)
    vel.obs["sample"], vel.obs["condition"] = np.arange(vel.n_obs) % 6, np.arange(vel.n_obs) % 2
    yield "compare", partial(kv.tl.compare, vel, "condition", "sample")
    for name in kv.pl.__all__:
        gene = [vel.var["lag_q_value"].idxmin()] if name in ("phase", "gene", "kappa") else []
        yield f"pl.{name}", partial(saved, getattr(kv.pl, name), vel, *gene)
    for suffix in ("pdf", "svg"):
        yield f"pl.stream, {suffix}", partial(saved, kv.pl.stream, vel, suffix=suffix)
    yield "report", partial(kv.report, vel, SCRATCH / "report.html")
    # R's copies in double precision would not fit beside the largest result.
    for suffix in ("h5ad", "zarr", "rds")[: 2 if vel.n_obs == SIZES[-1] else 3]:
        yield f"write, {suffix}", partial(kv.write, vel, result := SCRATCH / f"{vel.n_obs}.{suffix}")
        yield f"read, {suffix}", partial(kv.read, result)


def table(title: str, columns: list[dict[str, float]]) -> None:
    header(title, *(f"{size:,} cells" for size in SIZES))
    for name in columns[0]:
        row(name, *(f"{column[name]:.2f}" if name in column else "" for column in columns))


def python() -> None:
    table("Python, seconds", [{name: timed(call)[0] for name, call in calls(path)} for path in inputs()][1:])
    print(
        "\nThe last stream plot, in MB:",
        {path.suffix: round(path.stat().st_size / 1e6, 2) for path in SCRATCH.glob("plot.*")},
    )


def r() -> None:
    warm_up, *paths = inputs()
    table("R, seconds", [in_new_process("Rscript", R_SCRIPT, "all", warm_up, path) for path in paths])


def bridge() -> None:
    """Medians of repeated calls, and peak memory of a new process, in both languages."""
    header("kappaVelo() beside kappa_velo()", "R, s", "Python, s", "Ratio", "R, peak GB", "Python, peak GB")
    for name, path, repeats in (("pancreas", real_path("pancreas"), 9), ("100,000 cells", inputs()[-1], 3)):
        in_r = in_new_process("Rscript", R_SCRIPT, repeats, path)
        in_python = in_new_process(sys.executable, __file__, "repeat", repeats, path)
        seconds = in_r["seconds"], in_python["seconds"]
        row(name, *seconds, seconds[0] / seconds[1], in_r["peak"], in_python["peak"])


def repeat(repeats: str, path: str) -> dict[str, float]:
    run = partial(kv.kappa_velo, kv.read(path))
    run()
    peak = peak_gb()
    return {"peak": peak, "seconds": median(timed(run)[0] for _ in range(int(repeats)))}


def command(*arguments: Any) -> float:
    program = Path(sys.executable).with_name("kappavelo")
    return timed(lambda: subprocess.run([program, *arguments], check=True, capture_output=True))[0]


def shell() -> None:
    options = {
        "run": [],
        "run --method eco": ["--method", "eco"],
        "run --fates": ["--fates"],
        "run --veloviz": ["--veloviz"],
        "run --report": ["--report", SCRATCH / "report.html"],
    }

    def run(path: Path, *more: Any) -> float:
        # A new file each time: an old one would first be read, to see that it is ours to replace.
        (output := SCRATCH / "out.h5ad").unlink(missing_ok=True)
        return command("run", path, "-o", output, "--color", "clusters", *more)

    def column(path: Path) -> dict[str, float]:
        return {name: run(path, *more) for name, more in options.items()}

    table("Command line, seconds", list(map(column, inputs()))[1:])
    run(real_path("pancreas"))  # fills the kernel cache for its types
    print(
        f"\n--help: {command('--help'):.2f} s. The pancreas:",
        {name: round(seconds, 1) for name, seconds in column(real_path("pancreas")).items()},
    )


def reading() -> None:
    """Beside the bare read of the library that does the work."""
    counts, folder, loom = kv.read(h5ad := inputs()[-1]), SCRATCH / "solo", SCRATCH / "counts.loom"
    kv.write(counts, zarr := SCRATCH / "counts.zarr")
    folder.mkdir()
    with h5py.File(loom, "w") as file:
        file["col_attrs/CellID"], file["row_attrs/Gene"] = list(counts.obs_names), list(counts.var_names)
        for name, layer in counts.layers.items():
            io.mmwrite(folder / f"{name}.mtx", layer.T.astype(np.int32))
            file.create_dataset(
                f"layers/{name}", data=layer.astype(np.uint16).T.toarray(), chunks=(64, 64), compression=2
            )
    for name, names in (("barcodes.tsv", counts.obs_names), ("features.tsv", counts.var_names)):
        (folder / name).write_text("\n".join(names))

    def bare_loom() -> Any:
        with h5py.File(loom) as file:
            return [layer[()] for layer in file["layers"].values()]

    header("Reading 100,000 cells, best of three", "kv.read, seconds", "Bare read, seconds", "Ratio")
    for name, path, bare in (
        ("h5ad, beside anndata", h5ad, partial(anndata.read_h5ad, h5ad)),
        ("Zarr, beside anndata", zarr, partial(anndata.read_zarr, zarr)),
        ("loom, beside h5py's dense read", loom, bare_loom),
        ("Matrix Market, beside SciPy", folder, lambda: [io.mmread(matrix) for matrix in folder.glob("*.mtx")]),
    ):
        ours, theirs = (min(timed(read)[0] for _ in range(3)) for read in (partial(kv.read, path), bare))
        row(name, ours, theirs, ours / theirs)


if __name__ == "__main__" and sys.argv[1:2] == ["repeat"]:
    print(json.dumps(repeat(*sys.argv[2:])))
elif __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    for part in sys.argv[1:] or ["python", "r", "bridge", "shell", "reading"]:
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir()
        globals()[part]()
    shutil.rmtree(SCRATCH)
