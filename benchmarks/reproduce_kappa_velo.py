"""The figures of Marot-Lassauzaie et al. (2022), with the published method."""

from typing import Any

import kappavelo as kv
import numpy as np
import pandas as pd
import scanpy as sc
import scvelo as scv
from anndata import AnnData
from common import FATES, PROGENITORS, TRANSITIONS, data_folder, figure, real, row
from direction_cases import fixed_frame, score_direction
from scipy.stats import pearsonr
from workflows import workflow

LINEAGE = [tuple(PROGENITORS[:2]), *TRANSITIONS]
CYCLE_SCORES = ("S_score", "G2M_score")


def length(arrows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(arrows, axis=1)


def draw(cells: AnnData, basis: str, title: str, ax: Any, color: str = "true_time") -> None:
    kv.pl.arrows(cells, basis, color=color, n_arrows=700, show_all=True, ax=ax).set_title(title)


def as_scvelo_input(simulation: AnnData) -> AnnData:
    cells = simulation.copy()
    cells.X = cells.layers["Ms"]
    sc.pp.neighbors(cells, 30, use_rep="X")
    return cells


def projection() -> None:
    """Our Nyström projection is exact on a PCA by design, so a bent PCA, whose true arrows are known too, tests it."""
    cells = kv.simulate.paper_projection()
    for method in ("pca", "tsne"):
        kv.tl.embed(cells, method)
    (x, y), (dx, dy) = cells.obsm["X_pca"].T, cells.obsm["velocity_pca"].T
    bend = x.std()
    cells.obsm["X_bent"] = np.column_stack([x, y + 2 * bend * np.sin(x / bend)])
    cells.obsm["velocity_bent"] = np.column_stack([dx, dy + 2 * np.cos(x / bend) * dx])
    ours, theirs = cells.copy(), as_scvelo_input(cells)
    scv.tl.velocity_graph(theirs, show_progress_bar=False)
    early = (cells.obs["true_time"] < 3).to_numpy()

    def spread(arrows: np.ndarray) -> float:
        """Of the slow, early cells' directions: 0 if all point one way, 1 if they point anywhere."""
        return 1 - float(np.linalg.norm((arrows[early] / length(arrows[early])[:, None]).mean(axis=0)))

    for basis in ("pca", "bent"):
        kv.tl.project(ours, basis, method="nystrom")
        scv.tl.velocity_embedding(theirs, basis=basis, direct_pca_projection=False)
        for name, projected in (("Nyström", ours), ("scVelo", theirs)):
            arrows, true = (result.obsm[f"velocity_{basis}"] for result in (projected, cells))
            figures = (
                kv.metrics.cosine(arrows, true).mean(),
                pearsonr(length(arrows), length(true))[0],
                spread(arrows) / spread(true),
            )
            measure = f"{name} on {basis}: cosine; r of lengths; spread over the true spread"
            row("Fig 2", measure, "; ".join(f"{value:.2f}" for value in figures))
    with figure("kappa-velo-2", 1, 4) as axes:
        draw(cells, "pca", "A. linear projection", axes[0])
        draw(theirs, "pca", "B. scVelo's projection", axes[1])
        draw(ours, "pca", "D. Nyström", axes[2])
        draw(cells, "tsne", "E. Nyström on t-SNE", axes[3])


def kappas(fitted: AnnData, **options: str) -> np.ndarray:
    cells = fitted.copy()
    kv.tl.fit_kappa(cells, **options)
    return cells.var["kappa"].to_numpy()


def compare(ax: Any, name: str, measure: str, x: np.ndarray, y: np.ndarray) -> None:
    both = np.isfinite(x) & np.isfinite(y)
    ax.scatter(x, y, s=10)
    ax.set(title=name, xlabel=measure.split(" against ")[1], ylabel=measure.split(" against ")[0])
    row(name, f"{measure}: Pearson r (genes)", f"{pearsonr(x[both], y[both])[0]:.3f} ({both.sum()})")


def time_scales() -> None:
    cells, real_genes = kv.simulate.paper_kappa(), kv.kappa_velo(real("pancreas"), preset="paper")
    kv.tl.fit_kinetics(cells)
    true, density, timed = cells.var["true_beta"].to_numpy(), kappas(cells), kappas(cells, time="true_time")
    theirs = as_scvelo_input(cells)
    scv.tl.recover_dynamics(theirs, var_names="all", n_jobs=2, show_progress_bar=False)
    scv.tl.velocity(theirs, mode="dynamical")
    with figure("kappa-velo-3-S3-S8", 2, 4) as axes:
        axes = iter(axes.flat)
        compare(next(axes), "Fig 3C", "κ from density against the truth", true, density)
        compare(next(axes), "S3A", "κ from spliced against from unspliced", density, kappas(cells, source="spliced"))
        compare(
            next(axes),
            "S3B",
            "pancreas, κ from spliced against from unspliced",
            kappas(real_genes),
            kappas(real_genes, source="spliced"),
        )
        compare(next(axes), "S8A", "κ from true time against the truth", true, timed)
        compare(next(axes), "S8B", "κ from density against from true time", timed, density)
        kv.tl.fit_kappa(cells)
        kv.tl.velocity(cells)
        kv.pl.kappa(cells, cells.var_names[10], ax=next(axes))
        cosine_ax, length_ax = axes
        for name, result in (("κ-velo", cells), ("scVelo dynamical", theirs)):
            cosine, error = kv.metrics.cosine(result, cells), kv.metrics.length_error(result, cells)
            for ax, values, label in ((cosine_ax, cosine, "cosine to the truth"), (length_ax, error, "length error")):
                ax.hist(values, 40, log=True, alpha=0.6, label=name)
                ax.set(title="Fig 3E", xlabel=label)
            row(
                "Fig 3D, E",
                f"{name}: mean cosine; mean absolute length error",
                f"{cosine.mean():.2f}; {np.abs(error).mean():.2f}",
            )
        cosine_ax.legend()


def pancreas() -> None:
    counts = real("pancreas")
    results = {
        "κ-velo, paper": kv.kappa_velo(counts, preset="paper", lineage=LINEAGE, cluster_key="clusters"),
        "κ-velo, default": kv.kappa_velo(counts, cluster_key="clusters"),
    }
    rates = {"κ-velo, paper": results["κ-velo, paper"].var["beta"]}
    rates["scVelo dynamical"] = workflow("scVelo dynamical", arrows=False)(counts).var["fit_beta"].dropna()
    with figure("kappa-velo-4", 1, 3) as axes:
        for name, beta in rates.items():
            axes[0].hist(np.log10(beta / beta.median()), 30, density=True, alpha=0.5, label=name)
            row(
                "Fig 4A",
                f"{name}: range of splicing rates (genes)",
                f"{beta.max() / beta.min():,.0f}-fold ({len(beta)})",
            )
        axes[0].set(title="A", xlabel="log10 β, relative to the median")
        axes[0].legend()
        for ax, (name, vel) in zip(axes[1:], results.items(), strict=True):
            draw(vel, "umap", f"C. {name}", ax, "clusters")
            scores = kv.metrics.cbdir(vel, TRANSITIONS, cluster_key="clusters")
            row(
                "Fig 4C",
                f"{name}: CBDir; transitions that are positive",
                f"{scores.mean():.2f}; {(scores > 0).sum()} of {len(scores)}",
            )


def authors_arrows() -> None:
    """Their published arrows beside ours, on their UMAP and one fixed set of neighbours."""
    counts, frame = real("pancreas"), fixed_frame("pancreas")
    theirs = pd.read_csv(data_folder() / "reference/paper_arrows.csv", index_col="cell").loc[counts.obs_names]
    counts.obsm["X_umap"] = frame.obsm["X_umap"] = theirs[["x", "y"]].to_numpy()
    runs = {
        "paper, with the hierarchy": {"preset": "paper", "lineage": LINEAGE},
        "paper, without": {"preset": "paper"},
        "default, without": {},
    }
    arrows = {"the authors' own, with the hierarchy": theirs[["dx", "dy"]].to_numpy()} | {
        name: kv.kappa_velo(counts, cluster_key="clusters", **options).obsm["velocity_umap"]
        for name, options in runs.items()
    }
    for name, drawn in arrows.items():
        scores = np.array(list(score_direction.edge_scores(frame, drawn).values()))
        row(
            "Fig 4C",
            f"their UMAP, {name}: CBDir; positive",
            f"{scores.mean():.2f}; {np.sum(scores > 0)} of {len(scores)}",
        )


def cycle_genes(counts: AnnData) -> np.ndarray:
    """Those that follow the study's own scores for S or G2/M phase."""
    spliced = np.log1p(counts.layers["spliced"].toarray().astype(np.float32))
    scaled = (spliced - spliced.mean(axis=0)) / (spliced.std(axis=0) + 1e-9)
    scores = counts.obs[list(CYCLE_SCORES)]
    return (scaled.T @ ((scores - scores.mean()) / scores.std()).to_numpy()).max(axis=1) / counts.n_obs > 0.3


def eco_velo() -> None:
    simulation, counts = kv.simulate.counts("line"), real("pancreas")
    with figure("kappa-velo-6", 2, 2) as axes:
        for (left, right), preset in zip(axes, ("paper", "default"), strict=True):
            vel = kv.eco_velo(simulation, preset=preset)
            draw(vel, "force", f"B. {preset}", left)
            moving = vel.obs["velocity_defined"].to_numpy()
            forwards = (kv.metrics.cosine(vel, simulation) > 0)[moving].mean()
            row("Fig 6B", f"{preset}: cells with an arrow; of those, forwards", f"{moving.mean():.0%}; {forwards:.0%}")
            vel = kv.eco_velo(counts, preset=preset, exclude_genes=cycle_genes(counts))
            draw(vel, "umap", f"C. {preset}", right, "clusters")
            scores = kv.metrics.cbdir(vel, TRANSITIONS, cluster_key="clusters")
            positive = ", ".join(fate for fate in FATES if scores[f"Pre-endocrine -> {fate}"] > 0.1)
            row(
                "Fig 6C",
                f"{preset}: cells with an arrow; CBDir; fates above 0.1",
                f"{vel.obs['velocity_defined'].mean():.0%}; {scores.mean():.2f}; {positive or 'none'}",
            )


def normalisation() -> None:
    """Genes that are at rest have one true u/s. Does it seem to drift when the other genes' unspliced share does?"""
    simulation = kv.simulate.counts("burst")
    time, flat = simulation.obs["true_time"].to_numpy(), ~simulation.var["dynamic"].to_numpy()
    s, u = (simulation.layers[name].toarray() for name in ("spliced", "unspliced"))
    joint, stage = s.sum(axis=1) + u.sum(axis=1), (time // 2).astype(int)
    with figure("kappa-velo-normalisation", 1, 2) as axes:
        for ax, (name, s_size, u_size) in zip(
            axes, (("joint", joint, joint), ("separate", s.sum(axis=1), u.sum(axis=1))), strict=True
        ):
            ratio = (u[:, flat].sum(axis=1) / u_size) / (s[:, flat].sum(axis=1) / s_size)
            ax.scatter(time, ratio / ratio.mean(), s=4)
            ax.set(title=name, xlabel="true time", ylabel="u/s of the resting genes")
            stages = np.bincount(stage, ratio) / np.bincount(stage)
            row("Normalisation", f"{name}: drift of resting genes' u/s", f"{stages.max() / stages.min() - 1:.0%}")
