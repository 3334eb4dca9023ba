"""Direction on real and simulated data beside scVelo, and the verdict on data without one.

The peers take a quarter of an hour, so their scores are kept in output/peer_accuracy.json.
"""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial

import kappavelo as kv
import numpy as np
import scanpy as sc
from anndata import AnnData, read_h5ad
from common import OUTPUT, data_folder, header, real, row
from scipy.stats import spearmanr
from workflows import OURS, SCVELO_MODELS, workflow

sys.path.append(str(data_folder()))
import score_direction

Scorer = Callable[[AnnData], dict[str, float]]


def cbdir(frame: AnnData, result: AnnData) -> dict[str, float]:
    scores = {kind: list(edges.values()) for kind, edges in score_direction.score(frame, result).items()}
    return {
        "score": float(np.mean(scores["velocity"])),
        "arrows": float(np.mean(scores.get("arrows", np.nan))),
        "worst": min(map(min, scores.values())),
    }


def right_way_round(hue: np.ndarray, result: AnnData) -> dict[str, float]:
    """The cycle is each scaled gene's regression on the hue's cosine and sine, and runs with falling hue."""
    angle, spread = 2 * np.pi * hue, np.maximum(result.layers["Ms"].std(axis=0), 1e-12)
    basis = np.column_stack([np.ones(len(angle)), np.cos(angle), np.sin(angle)])
    _, cosine, sine = np.linalg.lstsq(basis, result.layers["Ms"] / spread)[0]
    tangent = np.outer(np.sin(angle), cosine) - np.outer(np.cos(angle), sine)
    return {"score": float(np.mean((np.nan_to_num(result.layers["velocity"]) / spread * tangent).sum(axis=1) > 0))}


def to_truth(truth: AnnData, result: AnnData) -> dict[str, float]:
    return {"score": float(kv.metrics.cosine(result, truth).mean())}


def frame_of(name: str, cells: AnnData) -> AnnData:
    """The fixed frame; for some of its cells, with their own neighbours and the transitions that they still have."""
    frame = read_h5ad(data_folder() / "reference" / f"{name}.frame.h5ad")
    if cells.n_obs == frame.n_obs:
        return frame
    part = AnnData(
        cells.layers["spliced"].astype(np.float32),
        obs=cells.obs,
        obsm={"X_umap": frame[cells.obs_names].obsm["X_umap"].copy()},
    )
    sc.pp.normalize_total(part)
    sc.pp.log1p(part)
    sc.pp.pca(part, 30)
    sc.pp.neighbors(part, 30)
    labels = part.obs["clusters"].to_numpy(str)
    touching = set(zip(*(labels[side] for side in part.obsp["distances"].nonzero()), strict=True))
    part.uns["edges"] = [edge for edge in frame.uns["edges"] if tuple(edge) in touching]
    return part


def thinned(counts: AnnData, share: float) -> AnnData:
    counts, rng = counts.copy(), np.random.default_rng(0)
    for layer in counts.layers.values():
        layer.data = rng.binomial(layer.data.astype(int), share).astype(layer.dtype)
        layer.eliminate_zeros()
    return counts


def cases() -> Iterator[tuple[str, list[tuple[AnnData, Scorer]]]]:
    """Each case with its draws."""
    pancreas, merfish = real("pancreas"), real("merfish_u2os")

    def of_pancreas(*draws: AnnData, name: str = "pancreas") -> list[tuple[AnnData, Scorer]]:
        return [(cells.copy(), partial(cbdir, frame_of(name, cells))) for cells in draws]

    def simulated(shape: str, **options: float) -> list[tuple[AnnData, Scorer]]:
        # These seeds were not used while the method was designed.
        draws = [kv.simulate.counts(shape, random_state=seed, **options) for seed in (101, 102)]
        return [(truth, partial(to_truth, truth)) for truth in draws]

    def some(size: int, of: int) -> list[np.ndarray]:
        return [np.sort(np.random.default_rng(seed).choice(of, size, replace=False)) for seed in range(100, 105)]

    yield "pancreas", of_pancreas(pancreas)
    yield "pancreas_739", of_pancreas(real("pancreas_739"), name="pancreas_739")
    yield "merfish_u2os", [(merfish, partial(right_way_round, merfish.obs["color_hue"].to_numpy()))]
    for shape in ("line", "tree", "cycle", "burst"):
        yield f"simulated {shape}", simulated(shape)
    yield "pancreas, a third of the depth", of_pancreas(thinned(pancreas, 1 / 3))
    yield "pancreas, 200 cells", of_pancreas(*(pancreas[cells] for cells in some(200, pancreas.n_obs)))
    yield "pancreas, 400 genes", of_pancreas(*(pancreas[:, genes] for genes in some(400, pancreas.n_vars)[:3]))
    for pair in (("Ngn3 low EP", "Ngn3 high EP"), ("Ngn3 high EP", "Pre-endocrine"), ("Pre-endocrine", "Beta")):
        yield f"pancreas, {' and '.join(pair)}", of_pancreas(pancreas[pancreas.obs["clusters"].isin(pair)])
    yield "tree, a third of the depth", simulated("tree", depth=2000)
    yield "tree, 200 cells", simulated("tree", n_cells=200)
    yield "tree, 200 genes", simulated("tree", n_genes=200, depth=2000)


def peer_score(name: str, counts: AnnData, scorer: Scorer) -> float:
    """The better of all genes that have a velocity, and of its velocity genes."""
    result = workflow(name, arrows=False)(counts)
    return max(
        scorer(result[:, genes].copy())["score"]
        for genes in (np.isfinite(result.layers["velocity"][0]), result.var["velocity_genes"])
    )


def directions() -> None:
    cache = OUTPUT / "peer_accuracy.json"
    peers = json.loads(cache.read_text()) if cache.exists() else {}
    header(
        "Data",
        "κ-velo",
        "its arrows",
        "worst transition",
        "verdict z",
        "κ-velo, paper",
        "eco-velo",
        "its arrows",
        *SCVELO_MODELS,
    )
    for case, draws in cases():
        if case not in peers:
            peers[case] = [float(np.mean([peer_score(name, *draw) for draw in draws])) for name in SCVELO_MODELS]
            cache.write_text(json.dumps(peers))
        found = []
        for name in list(OURS)[:3]:
            results = [(workflow(name)(counts), scorer) for counts, scorer in draws]
            scores = [
                scorer(result) | {"z": result.uns["kappavelo"]["direction"]["statistic"]} for result, scorer in results
            ]
            found.append({key: float(np.mean([score[key] for score in scores])) for key in scores[0]})
        ours, paper, eco = found
        row(
            case,
            *(ours.get(key, "") for key in ("score", "arrows", "worst", "z")),
            paper["score"],
            eco["score"],
            eco.get("arrows", ""),
            *peers[case],
        )


def without_direction() -> Iterator[AnnData]:
    """Resting cell types, and real cells whose two layers are both split at random from the spliced counts."""
    for seed in range(20):
        options = {
            "n_cells": (2000, 500)[seed % 2],
            "depth": (6000, 2000)[seed // 2 % 2],
            "dispersion": (0.1, 0.4)[seed // 4 % 2],
        }
        yield kv.simulate.counts("resting", random_state=100 + seed, **options)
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


def other_figures() -> None:
    header("Check", "Result")
    verdicts = [kv.kappa_velo(counts).uns["kappavelo"]["direction"] for counts in without_direction()]
    highest = max(verdict["statistic"] for verdict in verdicts)
    row(
        "Sets without a direction that are `supported`",
        f"{sum(v['supported'] for v in verdicts)} of {len(verdicts)}; highest z = {highest:.1f}",
    )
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
        **{
            f"Tree: log {rate} of changing genes against the truth, Pearson": [
                np.log(r.var.loc[r.var["dynamic"], [rate, f"true_{rate}"]]).corr().iloc[0, 1] for r in results
            ]
            for rate in ("gamma", "beta")
        },
    }.items():
        row(check, f"{np.mean(values):.2f} (20 seeds: {min(values):.2f} to {max(values):.2f})")
    cells = kv.kappa_velo(kv.simulate.counts("line", backward_fraction=0.15, random_state=101)).obs
    turned = (cells["velocity_pace"] < 0).groupby(cells["backward"]).mean()
    row(
        "15% of cells run backwards: turned round, of those and of the others",
        f"{turned[True]:.1%} and {turned[False]:.1%}",
    )
    two = kv.simulate.counts("tree", batches=[(1, 1), (0.4, 2)], random_state=101)
    scores = [
        kv.metrics.cosine(kv.kappa_velo(data, batch_key=key), data).mean()
        for data, key in ((trees[0], None), (two, "batch"), (two, None))
    ]
    row(
        "Tree, cosine: one batch; two (0.4× depth, 2× capture) with `batch_key`; without",
        "; ".join(f"{score:.3f}" for score in scores),
    )


if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    directions()
    other_figures()
