"""Several samples: batches on one clock, sampling times, and the test between conditions."""

import logging
import sys
from collections.abc import Callable
from functools import partial

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
from anndata import AnnData
from common import header, real, row, spread, timed, verdict
from scipy import sparse

SEEDS = range(101, 111)
type Draw = Callable[[int], AnnData]


def split(counts: AnnData, n_samples: int, seed: int) -> AnnData:
    """At random, into samples of two conditions."""
    sample = np.random.default_rng(seed).permutation(counts.n_obs) % n_samples
    counts.obs["sample"], counts.obs["condition"] = sample.astype(str), np.where(sample % 2, "treated", "control")
    return counts


def pancreas(seed: int, n_samples: int = 6) -> AnnData:
    return split(real("pancreas"), n_samples, seed)


def thinned(counts: AnnData, layer: str, kept: np.ndarray, seed: int) -> AnnData:
    """`kept` is the chance of each count to stay, by cell and gene."""
    values = counts.layers[layer].toarray().astype(int)
    counts.layers[layer] = sparse.csr_matrix(np.random.default_rng(seed).binomial(values, kept))
    return counts


def fit(counts: AnnData, **options: str) -> AnnData:
    return kv.kappa_velo(counts, batch_key="sample", cluster_key="clusters", **options)


def follows_time(vel: AnnData) -> float:
    return vel.obs["velocity_pseudotime"].corr(vel.obs["true_time"], method="spearman")


def over_seeds(check: str, measure: Callable[[int], float], form: str = ".2f") -> None:
    row(check, spread(pd.Series([float(measure(seed)) for seed in SEEDS]), form))


def speed_ratio(seed: int, batch_key: str | None = "sample") -> float:
    cells = kv.kappa_velo(pancreas(seed, 2), batch_key=batch_key).obs
    speeds = cells.groupby(["clusters", "sample"], observed=True)["velocity_length"].mean()
    return np.exp(np.log(speeds).unstack().diff(axis=1).abs().max(axis=None))


def loss_to_batches(seed: int) -> float:
    one, two = (kv.simulate.counts(batches=batches, random_state=seed) for batches in (None, [(1, 1), (0.4, 2)]))
    alone, both = kv.kappa_velo(one), kv.kappa_velo(two, batch_key="batch")
    return kv.metrics.cosine(alone, one).mean() - kv.metrics.cosine(both, two).mean()


def stretches(seed: int, gene_spread: float = 0) -> AnnData:
    tree = kv.simulate.counts(random_state=seed)
    tree.obs["sample"] = (tree.obs["true_time"] // 4).astype(int)
    capture = np.random.default_rng(seed).lognormal(-2 * gene_spread, gene_spread, (5, tree.n_vars))
    for layer in ("spliced", "unspliced"):
        thinned(tree, layer, np.minimum(capture, 1)[tree.obs["sample"]], seed + len(layer))
    return tree


def beside_healthy(seed: int, **fault: float) -> tuple[AnnData, AnnData]:
    healthy, other = (kv.simulate.counts(random_state=seed, **options) for options in ({}, fault))
    both = anndata.concat({"healthy": healthy[:1000], "other": other[1000:]}, label="sample")
    return fit(both), both


def batches() -> None:
    header("Batches", "Mean (range) of ten draws")
    over_seeds("Pancreas in random halves: the largest ratio of a cluster's speeds", speed_ratio)
    over_seeds("The same halves of a fit without `batch_key`", partial(speed_ratio, batch_key=None))
    row("Pancreas as one batch: z", verdict(kv.kappa_velo(real("pancreas")))["statistic"])
    over_seeds("In twelve random batches: z", lambda seed: verdict(fit(pancreas(seed, 12)))["statistic"], ".1f")
    over_seeds("Tree in two batches (0.4× depth, 2× capture): cosine lost against one", loss_to_batches, ".3f")
    for gene_spread in (0, 0.25):
        name = f"Tree in five stretches, log capture of genes ± {gene_spread}: pseudotime against true time"
        draws = [stretches(seed, gene_spread) for seed in SEEDS]
        row(name, spread(pd.Series([follows_time(fit(tree)) for tree in draws]), ".3f"))
    row("The same without `batch_key`", spread(pd.Series([follows_time(kv.kappa_velo(tree)) for tree in draws])))
    fits = [beside_healthy(seed, rate=1e4)[0] for seed in SEEDS]
    right = sum(verdict(vel)["by_batch"]["supported"].tolist() == [True, False] for vel in fits)
    believed = pd.Series([(vel.obs["velocity_confidence"][1000:] >= 0.5).mean() for vel in fits])
    row(
        "A resting batch beside a moving one: right verdicts; its cells believed", f"{right}; {spread(believed, '.0%')}"
    )
    over_seeds(
        "A reversed batch beside a forward one: cosine",
        lambda seed: kv.metrics.cosine(*beside_healthy(seed, backward_fraction=1)).mean(),
    )


def cost() -> None:
    header("60 batches, best of five", "One batch, s", "60, s", "Ratio")
    sets = {"Pancreas": real("pancreas"), "30,000 cells": kv.simulate.counts(n_cells=30_000, n_genes=2000, truth=False)}
    sets["Simulated samples, 6,000 cells"] = kv.simulate.experiment(n_samples=30, n_cells=100, n_genes=2000)
    for name, counts in sets.items():
        counts = counts if "sample" in counts.obs else split(counts, 60, 0)
        runs = [partial(kv.kappa_velo, counts, batch_key=key) for key in (None, "sample")]
        one, many = np.min([[timed(run)[0] for run in runs] for _ in range(5)], axis=0)
        row(name, one, many, many / one)


def scaling() -> None:
    header("Six samples, 2,000 genes", "Plain fit, s", "With `batch_key`", "And `time_key`", "`compare`")
    for n_cells in (600, 100, 2000, 10_000):
        counts = kv.simulate.experiment(n_cells=n_cells, n_genes=2000)
        del counts.layers["true_velocity"]
        counts.obs["day"] = counts.obs["true_time"] // 4
        seconds = [timed(partial(kv.kappa_velo, counts, cluster_key="clusters"))[0], timed(partial(fit, counts))[0]]
        with_times, vel = timed(partial(fit, counts, time_key="day"))
        seconds += [with_times, timed(partial(kv.tl.compare, vel, "condition", "sample"))[0]]
        if n_cells != 600:  # the warm-up
            row(f"{counts.n_obs:,} cells", *seconds)


def timed_fit(seed: int, scatter: float = 0, sign: int = 1, **options: float) -> AnnData:
    """A tree sampled at five times. A cell's age differs from that of its sample by up to 2, and by `scatter`."""
    tree = kv.simulate.counts(random_state=seed, **options)
    age = tree.obs["true_time"] + np.random.default_rng(seed).normal(0, scatter, tree.n_obs)
    tree.obs["day"] = sign * (np.clip(age // 4, 0, 4) * 4 + 2)
    return kv.kappa_velo(tree, time_key="day")


def decay_ratio(vel: AnnData) -> float:
    return (vel.var["gamma"] / vel.var["true_gamma"])[vel.var["dynamic"]].median()


def times() -> None:
    header("Sampling times", "Mean (range) of ten draws")
    over_seeds("γ on the clock, over the true γ", lambda seed: decay_ratio(timed_fit(seed)))
    over_seeds("The same when ages scatter by a whole interval", lambda seed: decay_ratio(timed_fit(seed, 4)))
    over_seeds(
        "Counts without a lag: pseudotime against true time", lambda seed: follows_time(timed_fit(seed, rate=1e4))
    )
    backwards = pd.concat(verdict(timed_fit(seed, sign=-1))["guides"] for seed in SEEDS)
    row("Times given backwards: intervals reported as contradicted", f"{backwards['contradicted'].mean():.0%}")


def comparisons(draw: Draw) -> list:
    return [kv.tl.compare(fit(draw(seed)), "condition", "sample") for seed in SEEDS]


def simulated(seed: int, **options: float) -> AnnData:
    return kv.simulate.experiment(random_state=seed, **options)


def lacking(draw: Draw, cluster: str, seed: int) -> AnnData:
    cells = (counts := draw(seed)).obs
    return counts[(cells["clusters"] != cluster) | (cells["condition"] == "control")].copy()


def shallow_when_treated(seed: int) -> AnnData:
    counts = pancreas(seed)
    treated = (counts.obs["condition"] == "treated").to_numpy()[:, None]
    thinned(counts, "spliced", np.where(treated, 0.35, 1), seed)
    return thinned(counts, "unspliced", np.full(treated.shape, 0.5), seed + 1000)


def without_difference() -> None:
    header("No true difference", "Clusters: p < 0.05", "Genes: p < 0.05", "Runs with nothing at q < 0.05")
    for name, draw in {
        "Pancreas": pancreas,
        "Pancreas, one condition without Alpha": partial(lacking, pancreas, "Alpha"),
        "Pancreas, one condition without Ngn3 high EP": partial(lacking, pancreas, "Ngn3 high EP"),
        "Pancreas, one condition with 0.35× depth and 2.9× capture": shallow_when_treated,
        "Simulation": simulated,
        "Simulation, log capture of genes ± 0.3": partial(simulated, gene_spread=0.3),
        "Simulation, one condition without stage 5B": partial(lacking, simulated, "stage 5B"),
    }.items():
        runs = [(found.clusters, found.genes) for found in comparisons(draw)]
        small = (f"{(pd.concat(tables)['p_value'].dropna() < 0.05).mean():.1%}" for tables in zip(*runs, strict=True))
        row(name, *small, sum(not (pd.concat(tables)["q_value"] < 0.05).any() for tables in runs))


def halved_genes(draw: Draw, seed: int) -> tuple[int, int]:
    """Of six among the hundred with the most counts in their scarcer layer: those found, and the others found."""
    counts = draw(seed)
    level = np.minimum(*(counts.to_df(layer).mean() for layer in ("spliced", "unspliced")))
    genes = level.nlargest(100).sample(6, random_state=seed).index
    changed = np.outer(counts.obs["condition"] == "treated", counts.var_names.isin(genes))
    vel = fit(thinned(counts, "unspliced", 1 - changed / 2, seed))
    found = kv.tl.compare(vel, "condition", "sample").genes.query("q_value < 0.05").index
    return found.isin(genes).sum(), (~found.isin(genes)).sum()


def with_difference() -> None:
    header("A true difference", "Runs that find it", "Effect", "Other findings a run")
    for name, draw in {"pancreas": pancreas, "simulation": simulated}.items():
        found, others = np.transpose([halved_genes(draw, seed) for seed in SEEDS])
        row(f"Five of six halved genes, {name}", np.sum(found >= 5), f"{found.mean()} of 6", others.mean())
    on_branch = "measure == 'speed' and cluster.str.endswith('B')"
    for name, options, wanted, allowed in (
        ("Branch B at half speed", {"speed": 0.5}, on_branch, on_branch),
        ("Branch B arrested", {"speed": 0}, on_branch, on_branch),
        (
            "Fates from 50:50 to 80:20",
            {"fate_share": 0.2},
            "cluster == 'stage 2' and fate == 'stage 5A'",
            "fate == fate",
        ),
    ):
        tables = [found.clusters for found in comparisons(partial(simulated, **options))]
        hits = [table.query(wanted) for table in tables]
        others = np.mean([len(table.query(f"q_value < 0.05 and not ({allowed})")) for table in tables])
        n_found = sum(len(hit) > 0 and (hit["q_value"] < 0.05).all() for hit in hits)
        row(name, n_found, spread(pd.concat(hits)["effect"]), others)


if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    parts = {part.__name__: part for part in (batches, cost, scaling, times, without_difference, with_difference)}
    for name in sys.argv[1:] or parts:
        parts[name]()
