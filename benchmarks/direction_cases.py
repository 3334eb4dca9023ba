"""The data sets that direction is scored on, each with its score. No seed here was used in the method's design."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import anndata
import kappavelo as kv
import numpy as np
import scanpy as sc
import scvelo as scv
from anndata import AnnData, read_h5ad
from common import data_folder, real

sys.path.append(str(data_folder()))
import score_direction
import tissues

Scorer = Callable[[AnnData], dict[str, float]]
Draws = list[tuple[AnnData, Scorer]]

ADJACENT = [
    ("Ngn3 low EP", "Ngn3 high EP"),
    ("Ngn3 high EP", "Pre-endocrine"),
    ("Pre-endocrine", "Beta"),
    ("Pre-endocrine", "Alpha"),
]
SMALL_LINEAGE = "120 cells of a lineage among 40,000: share backwards"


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
    return {"score": float(kv.metrics.cosine(result, truth)[truth.obs.get("moving", slice(None))].mean())}


def backwards(truth: AnnData, cells: np.ndarray, result: AnnData) -> dict[str, float]:
    return {"score": float(np.mean(kv.metrics.cosine(result, truth)[cells] < 0))}


def in_cycle(result: AnnData) -> dict[str, float]:
    return {"score": score_direction.ductal_cycle(result)}


def own_arrows(frame: AnnData, result: AnnData) -> dict[str, float]:
    """CBDir of each tool's own projection."""
    if "velocity_umap" not in result.obsm:
        scv.tl.velocity_graph(result, show_progress_bar=False)
        scv.tl.velocity_embedding(result, basis="umap")
    return {"score": float(np.mean(list(score_direction.edge_scores(frame, result.obsm["velocity_umap"]).values())))}


def reversed_piece(pair: tuple[str, str], result: AnnData) -> dict[str, float]:
    """1 if velocities have a negative mean cosine with the way from the parent's centre to the child's."""
    spread = np.maximum(result.layers["Ms"].std(axis=0), 1e-12)
    parent, child = (result.layers["Ms"][result.obs["clusters"] == name].mean(axis=0) for name in pair)
    way = np.tile((child - parent) / spread, (result.n_obs, 1))
    return {"score": float(kv.metrics.cosine(result.layers["velocity"] / spread, way).mean() < 0)}


def tissue(kind: str, seed: int) -> AnnData:
    made = tissues.tissue(kind, seed=seed)
    made.layers["true_velocity"] = made.layers.pop("truth")
    return made


def fixed_frame(name: str) -> AnnData:
    return read_h5ad(data_folder() / "reference" / f"{name}.frame.h5ad")


def frame_of(name: str, cells: AnnData) -> AnnData:
    """The fixed frame; for some of its cells, with their own neighbours and the transitions that they still have."""
    frame = fixed_frame(name)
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


def _framed(name: str) -> Draws:
    counts, frame = real(name), fixed_frame(name)
    counts.obsm["X_umap"] = frame.obsm["X_umap"]
    return [(counts, partial(cbdir, frame))]


def _gap() -> Draws:
    cells = (data_folder() / "reference/pancreas_739_gap_cells.txt").read_text().split()
    counts, frame = real("pancreas_739")[cells].copy(), fixed_frame("pancreas_739")[cells].copy()
    counts.obsm["X_umap"], frame.uns["edges"] = frame.obsm["X_umap"], ADJACENT[:1]
    return [(counts, partial(own_arrows, frame))]


def _piece(pancreas: AnnData, seed: int) -> tuple[AnnData, Scorer]:
    rng, pair = np.random.default_rng(seed), ADJACENT[seed % len(ADJACENT)]
    cells = rng.choice(np.flatnonzero(pancreas.obs["clusters"].isin(pair)), 150, replace=False)
    genes = rng.choice(pancreas.n_vars, 600, replace=False)
    return pancreas[np.sort(cells)][:, np.sort(genes)].copy(), partial(reversed_piece, pair)


def _small_lineage(seed: int) -> tuple[AnnData, Scorer]:
    parts = (
        kv.simulate.counts("line", n_cells=120, random_state=seed),
        kv.simulate.counts(n_cells=39_880, random_state=seed + 50),
    )
    truth = anndata.concat(parts, index_unique="-")
    return truth, partial(backwards, truth, np.arange(120))


def cases() -> Iterator[tuple[str, Draws]]:
    pancreas, merfish = real("pancreas"), real("merfish_u2os")

    def of_pancreas(*draws: AnnData) -> Draws:
        return [(cells.copy(), partial(cbdir, frame_of("pancreas", cells))) for cells in draws]

    def simulated(make: Callable[[int], AnnData]) -> Draws:
        return [(truth, partial(to_truth, truth)) for truth in map(make, (101, 102))]

    def shaped(shape: str, **options: float) -> Draws:
        return simulated(lambda seed: kv.simulate.counts(shape, random_state=seed, **options))

    def some(size: int, of: int) -> list[np.ndarray]:
        return [np.sort(np.random.default_rng(seed).choice(of, size, replace=False)) for seed in range(100, 105)]

    for name in ("pancreas", "pancreas_739", "dentate_100", "brain_e18", "sergio_tree"):
        yield name, _framed(name)
    yield "pancreas_739 with a gap: own arrows into it", _gap()
    yield "pancreas: S phase heading for G2/M", [(pancreas, in_cycle)]
    yield "merfish_u2os", [(merfish, partial(right_way_round, merfish.obs["color_hue"].to_numpy()))]
    yield "40 pieces of the pancreas: share reversed", [_piece(pancreas, seed) for seed in range(1000, 1040)]
    yield SMALL_LINEAGE, [_small_lineage(seed) for seed in (101, 102)]
    for kind in tissues.MOVING:
        yield f"tissue {kind}", simulated(partial(tissue, kind))
    for shape in ("line", "tree", "cycle", "burst"):
        yield f"simulated {shape}", shaped(shape)
    yield "pancreas, a third of the depth", of_pancreas(thinned(pancreas, 1 / 3))
    yield "pancreas, 200 cells", of_pancreas(*(pancreas[cells] for cells in some(200, pancreas.n_obs)))
    yield "pancreas, 400 genes", of_pancreas(*(pancreas[:, genes] for genes in some(400, pancreas.n_vars)[:3]))
    for pair in ADJACENT[:3]:
        yield f"pancreas, {' and '.join(pair)}", of_pancreas(pancreas[pancreas.obs["clusters"].isin(pair)])
    yield "tree, a third of the depth", shaped("tree", depth=2000)
    yield "tree, 200 cells", shaped("tree", n_cells=200)
    yield "tree, 200 genes", shaped("tree", n_genes=200, depth=2000)
