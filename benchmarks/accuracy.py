"""Direction on real and simulated data beside scVelo, then the verdict and the confidence.

The peers take most of an hour, so their scores are kept in output/peer_accuracy.json.
"""

import json
import logging
from collections.abc import Iterable, Iterator

import kappavelo as kv
import numpy as np
import pandas as pd
from anndata import AnnData
from common import FATES, OUTPUT, header, real, row, verdict
from direction_cases import SMALL_LINEAGE, Draws, cases, in_cycle, tissue, tissues
from scipy.stats import spearmanr
from workflows import OURS, SCVELO_MODELS, workflow

SEEDS = range(101, 111)


def peer_score(name: str, case: str, draws: Draws) -> float:
    """The better of all genes that have a velocity, and of its velocity genes."""
    if case == SMALL_LINEAGE and name == "scVelo dynamical":
        return np.nan  # hours
    scores = []
    for counts, scorer in draws:
        result = workflow(name, arrows=False)(counts)
        fitted = np.isfinite(result.layers["velocity"][0])
        choices = fitted, result.var.get("velocity_genes", fitted)
        scores.append([scorer(result[:, genes].copy())["score"] for genes in choices])
    return float((min if ": share" in case else max)(np.mean(scores, axis=0)))


def our_scores(name: str, draws: Draws) -> pd.Series:
    results = [(workflow(name)(counts), scorer) for counts, scorer in draws]
    return pd.DataFrame([scorer(result) | {"z": verdict(result)["statistic"]} for result, scorer in results]).mean()


def directions() -> None:
    cache = OUTPUT / "peer_accuracy.json"
    peers = json.loads(cache.read_text()) if cache.exists() else {}
    columns = "κ-velo", "its arrows", "worst transition", "verdict z", "κ-velo, paper", "eco-velo", "its arrows"
    header("Data", *columns, *SCVELO_MODELS)
    for case, draws in cases():
        if case not in peers:
            peers[case] = [peer_score(name, case, draws) for name in SCVELO_MODELS]
            cache.write_text(json.dumps(peers))
        ours, paper, eco = (our_scores(name, draws) for name in list(OURS)[:3])
        own = (ours.get(key, "") for key in ("score", "arrows", "worst", "z"))
        row(case, *own, paper["score"], eco["score"], eco.get("arrows", ""), *peers[case])


def moving_tissues() -> None:
    header("Tissue", "Cosine", "Supported", "Moving cells believed", "Of those, backwards", "Resting cells believed")
    for kind in tissues.MOVING:
        runs, cells = [], []
        for seed in SEEDS:
            runs.append(result := kv.kappa_velo(truth := tissue(kind, seed)))
            cells.append(result.obs.assign(cosine=kv.metrics.cosine(result, truth), seed=seed))
        table = pd.concat(cells).assign(believed=lambda cells: cells["velocity_confidence"] >= 0.5)
        moving, resting = table.query("moving"), table.query("~moving")
        cosine = moving.groupby("seed")["cosine"].mean()
        row(
            kind,
            f"{cosine.mean():.2f} ({cosine.min():.2f} to {cosine.max():.2f})",
            f"{sum(verdict(run)['supported'] for run in runs)} of {len(runs)}",
            f"{moving['believed'].mean():.1%}",
            f"{np.mean(moving.query('believed')['cosine'] < 0):.1%}",
            f"{resting['believed'].mean():.1%}" if len(resting) else "",
        )


def resting_types() -> Iterator[AnnData]:
    for seed in range(20):
        options = {
            "n_cells": (2000, 500)[seed % 2],
            "depth": (6000, 2000)[seed // 2 % 2],
            "dispersion": (0.1, 0.4)[seed // 4 % 2],
        }
        yield kv.simulate.counts("resting", random_state=100 + seed, **options)


def split_counts() -> Iterator[AnnData]:
    """Real cells whose two layers are both split at random from the spliced counts."""
    for seed in range(20):
        counts, rng = (
            real(("pancreas", "pancreas_739", "merfish_u2os", "hek")[seed % 4]),
            np.random.default_rng(100 + seed),
        )
        whole = counts.layers["spliced"]
        part, share = whole.copy(), rng.uniform(0.1, 0.5, counts.n_vars)[whole.indices] if seed // 4 % 2 else 0.25
        part.data = rng.binomial(whole.data, share).astype(whole.dtype)
        counts.layers.update(spliced=whole - part, unspliced=part)
        yield counts


def without_direction() -> None:
    header("Data without a direction", "Supported", "p < 0.05", "Lowest p")
    sets: dict[str, Iterable[AnnData]] = {kind: [tissue(kind, seed) for seed in SEEDS] for kind in tissues.STATIC}
    sets |= {
        "resting cell types": resting_types(),
        "split counts": split_counts(),
        "cortex_adult": [real("cortex_adult")],
    }
    for name, draws in sets.items():
        found = pd.DataFrame([verdict(kv.kappa_velo(counts)) for counts in draws])
        p_values = found["p_value"]
        row(name, f"{found['supported'].sum()} of {len(found)}", (p_values < 0.05).sum(), p_values.min())


def pancreas_figures() -> None:
    pancreas = real("pancreas")
    late = pancreas.obs["clusters"].isin(["Pre-endocrine", *FATES])
    believed = kv.kappa_velo(pancreas).obs["velocity_confidence"] >= 0.5
    row("Pancreas from Pre-endocrine on: cells believed", f"{believed[late].mean():.0%}")
    row("Those cells alone: p", verdict(kv.kappa_velo(pancreas[late]))["p_value"])
    most = (np.random.default_rng(seed).random(pancreas.n_obs) < 0.97 for seed in SEEDS)
    shares = [in_cycle(kv.kappa_velo(pancreas[cells]))["score"] for cells in most]
    row(
        "S phase heading for G2/M, in ten draws of 97% of the cells",
        f"{np.mean(shares):.2f} ({min(shares):.2f} to {max(shares):.2f})",
    )


def other_figures() -> None:
    trees = [kv.simulate.counts("tree", random_state=seed) for seed in range(101, 121)]
    results = [kv.kappa_velo(tree) for tree in trees]
    for check, values in {
        "Tree: pseudotime against true time, Spearman": [
            spearmanr(r.obs["velocity_pseudotime"], r.obs["true_time"])[0] for r in results
        ],
        "Tree: velocity length against true speed, Spearman": [
            spearmanr(r.obs["velocity_length"], np.linalg.norm(tree.layers["true_velocity"], axis=1))[0]
            for r, tree in zip(results, trees, strict=True)
        ],
    }.items():
        row(check, f"{np.mean(values):.2f} (20 seeds: {min(values):.2f} to {max(values):.2f})")
    cells = kv.kappa_velo(kv.simulate.counts("line", backward_fraction=0.15, random_state=101)).obs
    turned = (cells["velocity_pace"] < 0).groupby(cells["backward"]).mean()
    row(
        "15% of cells run backwards: turned round, of those and of the others",
        f"{turned[True]:.1%} and {turned[False]:.1%}",
    )


if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    directions()
    moving_tissues()
    without_direction()
    header("Check", "Result")
    pancreas_figures()
    other_figures()
