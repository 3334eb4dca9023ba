"""Single steps from smoothed counts to arrows. Each works in place."""

from ._add_results import add_results as add_results
from ._balance import fit_per_gene, velocity
from ._cluster_flow import cluster_flow
from ._compare import compare
from ._drivers import drivers
from ._eco import mutual_neighbors
from ._embed import embed
from ._fates import fates
from ._flow import fit_flow
from ._kinetics import filter_likelihood, filter_lineage, fit_kappa, fit_kinetics
from ._projection import project
from ._summaries import pseudotime, rank_genes, transitions
from ._veloviz import from_states as from_states
from ._veloviz import veloviz
from ._veloviz import veloviz_graph as veloviz_graph
from ._verdict import direction

__all__ = [
    "cluster_flow",
    "compare",
    "direction",
    "drivers",
    "embed",
    "fates",
    "filter_likelihood",
    "filter_lineage",
    "fit_flow",
    "fit_kappa",
    "fit_kinetics",
    "fit_per_gene",
    "mutual_neighbors",
    "project",
    "pseudotime",
    "rank_genes",
    "transitions",
    "velocity",
    "veloviz",
]
