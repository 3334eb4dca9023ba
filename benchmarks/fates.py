"""Starts, ends, fates, edges and drivers against what is known, and their time beside the fit's and CellRank's.

Arguments: any of truth, pancreas, static and speed; by default all.
"""

import logging
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from statistics import median

import kappavelo as kv
import numpy as np
import pandas as pd
from anndata import AnnData
from common import FATES, TRANSITIONS, data_folder, header, real, row, simulated, spread, timed
from kappavelo.core.simulation.count_simulation import FORK_TIME
from sklearn.cluster import KMeans

sys.path.append(str(data_folder()))
import tissues

SEEDS = range(101, 111)
MARKERS = {"Alpha": ["Gcg", "Arx"], "Beta": ["Ins1", "Ins2"], "Delta": ["Hhex", "Sst"], "Epsilon": ["Ghrl"]}
# Starts and ends.
STATES = {
    "tree": (1, 2),
    "rare_fate": (1, 4),
    "converge": (2, 1),
    "sergio_tree": (1, 4),
    "line": (1, 1),
    "cycle": (0, 0),
}


def most_of(counts: AnnData, seed: int) -> AnnData:
    return counts[np.random.default_rng(seed).random(counts.n_obs) < 0.9].copy()


def with_truth(name: str, seed: int) -> AnnData:
    """`fate` is the true one of each cell after its last fork, and `undecided` marks those well before the first."""
    if name == "sergio_tree":
        counts = most_of(real(name), seed)
        kind = counts.obs["clusters"].astype(str)
        counts.obs["fate"], counts.obs["undecided"] = kind.mask(kind.isin(["T0", "T1", "T3"])), kind == "T0"
    elif name in tissues.MOVING:
        counts = tissues.tissue(name, seed=seed)
        counts.obs["fate"], counts.obs["undecided"] = counts.obs["part"], False
    else:
        counts = kv.simulate.counts(name, random_state=seed)
        time = counts.obs["true_time"]
        counts.obs["fate"] = counts.obs["branch"].astype(str).where(time > FORK_TIME)
        counts.obs["undecided"] = time < FORK_TIME / 2
    return counts


def against_truth(name: str, seed: int) -> dict[str, float]:
    kv.tl.fates(vel := kv.kappa_velo(with_truth(name, seed)), "fate")
    found, fate = vel.obsm["fate_probabilities"], vel.obs["fate"].dropna().astype(str)
    scores = {"states": (vel.obs["initial_state"].nunique(), found.shape[1]) == STATES[name]}
    if STATES[name][1] > 1:
        scores["right"] = np.mean(found.loc[fate.index].idxmax(axis=1) == fate)
        off = found[vel.obs["undecided"]] - fate.value_counts(normalize=True)
        scores |= {"mean": off.mean().abs().max(), "worst": off.abs().max(axis=None)}
    return scores


def truth() -> None:
    header("Data", "Right states", "True fate likeliest", "Off the shares: mean of the cells", "Worst cell")
    for name in STATES:
        runs = pd.DataFrame([against_truth(name, seed) for seed in SEEDS], columns=["states", "right", "mean", "worst"])
        off = (spread(runs[column], ".2f") for column in ("mean", "worst"))
        row(name, f"{runs['states'].sum()} of {len(runs)}", spread(runs["right"], ".1%"), *off)


def supported(edges: pd.DataFrame) -> set[tuple[str, str]]:
    return set(zip(*(edges.loc[edges["supported"], side] for side in ("parent", "child")), strict=True))


def lineage(counts: AnnData) -> Iterator[object]:
    kv.tl.fates(vel := kv.kappa_velo(counts), "clusters")
    edges, ends = supported(kv.tl.cluster_flow(vel, "clusters")), list(vel.obsm["fate_probabilities"])
    yield from (", ".join(vel.obs["initial_state"].cat.categories), ", ".join(ends), len(edges & set(TRANSITIONS)))
    yield ", ".join(" → ".join(edge) for edge in sorted(edges - set(TRANSITIONS)))
    ranks = {fate: list(kv.tl.drivers(vel, fate).index) for fate in FATES if fate in ends}
    yield ", ".join(
        f"{gene} {ranks[fate].index(gene) + 1}" for fate in ranks for gene in MARKERS[fate] if gene in ranks[fate]
    )


def pancreas() -> None:
    header("Data", "Starts", "Ends", "Known edges supported", "Other edges", "Ranks of markers")
    for name in ("pancreas", "pancreas_739"):
        row(name, *lineage(real(name)))
    for seed in range(111, 121):
        row(f"90% of the pancreas, seed {seed}", *lineage(most_of(real("pancreas"), seed)))


def static() -> None:
    header("Static tissue, in eight clusters", "Edges", "Supported", "p < 0.05", "Runs with a fate")
    for kind in tissues.STATIC:
        edges, n_fated = [], 0
        for seed in SEEDS:
            vel = kv.kappa_velo(tissues.tissue(kind, seed=seed))
            vel.obs["clusters"] = KMeans(8, random_state=0).fit_predict(vel.obsm["kappavelo_pcs"])
            edges.append(kv.tl.cluster_flow(vel, "clusters"))
            kv.tl.fates(vel)
            n_fated += not vel.obsm["fate_probabilities"].empty
        table = pd.concat(edges)
        row(kind, len(table), table["supported"].sum(), f"{np.mean(table['p_value'] < 0.05):.0%}", n_fated)


def ours(vel: AnnData) -> None:
    kv.tl.fates(vel)
    kv.tl.cluster_flow(vel)
    for fate in vel.obsm["fate_probabilities"]:
        kv.tl.drivers(vel, fate)


def fit_and_fates(counts: AnnData) -> tuple[float, float]:
    seconds, vel = timed(partial(kv.kappa_velo, counts, cluster_key="clusters"))
    return seconds, timed(partial(ours, vel))[0]


def cellrank_workflow(vel: AnnData) -> None:
    """As in its tutorial on velocities: both kernels, macrostates, ends, fate probabilities and drivers."""
    from cellrank import estimators, kernels

    velocity = kernels.VelocityKernel(vel).compute_transition_matrix(n_jobs=1, show_progress_bar=False)
    kernel = 0.8 * velocity + 0.2 * kernels.ConnectivityKernel(vel).compute_transition_matrix()
    estimator = estimators.GPCCA(kernel).fit(cluster_key="clusters", n_states=6).predict_terminal_states()
    estimator.compute_fate_probabilities(show_progress_bar=False)
    estimator.compute_lineage_drivers()


def speed() -> None:
    import cellrank

    cellrank.settings.verbosity = 0
    header("Seconds", "Call", "Fit", "Fates, graph and drivers", "CellRank", "×")
    counts = real("pancreas")
    for call, repeats in (("first", 1), ("repeat", 5)):
        fit, fates = map(median, zip(*(fit_and_fates(counts) for _ in range(repeats)), strict=True))
        theirs = timed(partial(cellrank_workflow, kv.kappa_velo(counts)))[0]
        row("pancreas", call, fit, fates, theirs, theirs / fates)
    row("100,000 cells", "repeat", *fit_and_fates(kv.read(simulated(100_000))), "", "")


if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["truth", "pancreas", "static", "speed"]:
        globals()[part]()
