"""Draws the README's picture, and our plots above scVelo's for the same data."""

from pathlib import Path

import kappavelo as kv
import scvelo as scv
from common import figure, real
from matplotlib.figure import Figure
from workflows import workflow

counts = real("pancreas")
ours, theirs = kv.kappa_velo(counts, cluster_key="clusters"), workflow("scVelo dynamical")(counts)

page = Figure((8, 5), layout="constrained")
kv.pl.stream(ours, ax=page.subplots())
page.savefig(Path(__file__).parents[1] / "docs" / "pancreas.png", dpi=130)

gene = ours.var["flow_support"][theirs.var_names[theirs.var["velocity_genes"]].intersection(ours.var_names)].idxmax()
with figure("beside-scvelo", 2, 4) as (above, below):
    for plot, ax in zip((kv.pl.stream, kv.pl.grid, kv.pl.arrows), above, strict=False):
        plot(ours, ax=ax)
    plots = scv.pl.velocity_embedding_stream, scv.pl.velocity_embedding_grid, scv.pl.velocity_embedding
    for plot, ax in zip(plots, below, strict=False):
        plot(theirs, basis="umap", color="clusters", ax=ax, show=False)
    kv.pl.phase(ours, gene, ax=above[3])
    scv.pl.scatter(theirs, gene, color="clusters", ax=below[3], show=False)
