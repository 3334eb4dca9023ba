"""What is said of single genes: rates, their own evidence, and portraits beside scVelo's."""

import logging

import kappavelo as kv
import numpy as np
import pandas as pd
from anndata import AnnData
from common import data_folder, figure, header, real, row, spread
from direction_cases import tissue, tissues
from scipy import sparse
from scipy.spatial import KDTree
from workflows import workflow

SEEDS = range(101, 111)
PORTRAITS = ["Cpe", "Abcc8", "Pcsk2", "Ins2"]


def simulated_genes(shape: str, seed: int) -> pd.DataFrame:
    vel = kv.kappa_velo(truth := kv.simulate.counts(shape, random_state=seed))
    level, change = (truth.to_df(name).mean() for name in ("spliced", "true_velocity"))
    return vel.var.assign(true_alpha=vel.var["true_gamma"] * level + change)


def against_truth(genes: pd.DataFrame, rate: str) -> dict[str, float]:
    """Of the genes that change. Snapshots hold no clock, so one factor for all genes is free."""
    known = genes[genes["dynamic"]].dropna(subset=rate)
    found, truth = np.log(known[rate]), np.log(known[f"true_{rate}"])
    inside = np.abs(found - truth - (found - truth).median()) < 1.645 * known[f"{rate}_se"]
    return {"known": len(known) / genes["dynamic"].sum(), "r": found.corr(truth), "inside": inside.mean()}


def rates() -> None:
    header("Simulation", "Rate", "Changing genes that get one", "Log correlation", "90% intervals that hold the truth")
    for shape in ("tree", "line", "cycle", "burst"):
        runs = [simulated_genes(shape, seed) for seed in SEEDS]
        for rate in ("gamma", "beta", "alpha"):
            scores = pd.DataFrame([against_truth(genes, rate) for genes in runs])
            row(shape, rate, f"{scores['known'].mean():.0%}", spread(scores["r"]), f"{scores['inside'].mean():.0%}")
        genes = pd.concat(runs)
        found = genes["lag_q_value"] < 0.05
        row(
            shape,
            "q < 0.05: changing genes found; flat ones among those found; flat genes with a γ",
            f"{found[genes['dynamic']].mean():.0%}",
            f"{np.mean(~genes['dynamic'][found]):.1%}",
            f"{genes['gamma'][~genes['dynamic']].notna().mean():.0%}",
        )


def half_lives() -> None:
    header("Data", "Genes with a γ", "With a β", "q < 0.05", "Spearman of γ", "Of mean u / mean s, on those genes")
    decay = -pd.read_csv(data_folder() / "reference/half_lives_mouse.csv", index_col=0)["half_life_score"]
    for name in ("pancreas", "pancreas_739"):
        vel = kv.kappa_velo(real(name))
        gamma, ratio = vel.var["gamma"].dropna(), vel.to_df("Mu").mean() / vel.to_df("Ms").mean()
        scores = (values.corr(decay, method="spearman") for values in (gamma, ratio[gamma.index]))
        row(name, len(gamma), vel.var["beta"].count(), (vel.var["lag_q_value"] < 0.05).sum(), *scores)


def shuffled(counts: AnnData, genes: pd.Index) -> AnnData:
    unspliced, columns = counts.layers["unspliced"].toarray(), counts.var_names.get_indexer(genes)
    unspliced[:, columns] = np.random.default_rng(0).permuted(unspliced[:, columns], axis=0)
    counts.layers["unspliced"] = sparse.csr_matrix(unspliced)
    return counts


def own_evidence() -> None:
    header("Check", "Result")
    static = [kv.kappa_velo(tissue(kind, seed)).var["lag_q_value"] < 0.05 for kind in tissues.STATIC for seed in SEEDS]
    row("Static tissues with any gene at q < 0.05", f"{sum(found.any() for found in static)} of {len(static)}")
    vel = kv.kappa_velo(real("pancreas"))
    best = vel.var["lag_q_value"].nsmallest(20).index
    again = kv.kappa_velo(shuffled(real("pancreas"), best))[:, best]
    row("The pancreas's 20 best genes, unspliced counts shuffled: q < 0.05", (again.var["lag_q_value"] < 0.05).sum())
    row(
        "Their velocities before and after: correlation",
        spread(again.to_df("velocity").corrwith(vel.to_df("velocity")).dropna(), ".3f"),
    )


def misfit(cells: np.ndarray, lines: list[np.ndarray]) -> float:
    """The cells' root mean square distance to the nearest line, with each axis in standard deviations."""
    steps = np.linspace(0, 1, 20)[:, None, None]
    points = np.vstack([(line[:-1] + steps * np.diff(line, axis=0)).reshape(-1, 2) for line in lines])
    return float(np.sqrt(np.mean(KDTree(points / cells.std(axis=0)).query(cells / cells.std(axis=0))[0] ** 2)))


def portraits() -> None:
    import scvelo as scv

    header("Portrait", "Distance to our paths", "To scVelo's curve")
    counts = real("pancreas")
    ours, theirs = kv.kappa_velo(counts, cluster_key="clusters"), workflow("scVelo steady-state", arrows=False)(counts)
    scv.tl.recover_dynamics(theirs, var_names=PORTRAITS, show_progress_bar=False)
    with figure("portraits", 2, len(PORTRAITS)) as panels:
        for gene, (above, below) in zip(PORTRAITS, panels.T, strict=True):
            kv.pl.phase(ours, gene, ax=above)
            scv.pl.scatter(theirs, gene, color="clusters", ax=below, show=False)
            drawn = (ours, above.lines), (theirs, below.lines[:1])
            cells = [np.column_stack([vel[:, gene].layers[name] for name in ("Ms", "Mu")]) for vel, _ in drawn]
            lines = [[line.get_xydata() for line in lines] for _, lines in drawn]
            row(gene, *map(misfit, cells, lines, strict=True))


if __name__ == "__main__":
    logging.getLogger("kappavelo").setLevel(logging.ERROR)
    rates()
    half_lives()
    own_evidence()
    portraits()
