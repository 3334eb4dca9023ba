"""Each tool from counts in memory to arrows. As a script: time one of them in this new process."""

import json
import sys
import warnings
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from anndata import AnnData, read_h5ad
from common import peak_gb, timed
from scipy import sparse

SCVELO_MODELS = {
    "scVelo steady-state": "deterministic",
    "scVelo stochastic": "stochastic",
    "scVelo dynamical": "dynamical",
}
OURS = {
    "κ-velo": ("kappa_velo", "default"),
    "κ-velo, paper": ("kappa_velo", "paper"),
    "eco-velo": ("eco_velo", "default"),
    "eco-velo, paper": ("eco_velo", "paper"),
}


def _scvelo(counts: AnnData, mode: str, rust: bool = False, arrows: bool = True) -> AnnData:
    """20 shared counts, 2,000 variable genes, 30 PCs, 30 neighbours."""
    import scanpy as sc
    import scvelo as scv

    tools = sys.modules["scvelo_rs"].tl if rust else scv.tl
    adata = counts.copy()
    adata.X = adata.layers["spliced"].astype(np.float32)
    scv.pp.filter_and_normalize(adata, min_shared_counts=20)
    sc.pp.log1p(adata)
    if adata.n_vars > 2000:
        sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, n_neighbors=30, n_pcs=30)
    scv.pp.moments(adata, n_pcs=None, n_neighbors=None)
    if mode == "dynamical":
        tools.recover_dynamics(adata, n_jobs=2, show_progress_bar=False)
    tools.velocity(adata, mode=mode)
    if arrows:
        # For larger data scanpy gives a sparse array, which scVelo cannot take.
        adata.obsp["distances"] = sparse.csr_matrix(adata.obsp["distances"])
        tools.velocity_graph(adata, n_jobs=1, show_progress_bar=False)
        scv.tl.velocity_embedding(adata, basis="umap" if "X_umap" in adata.obsm else "pca")
    return adata


def workflow(name: str, **options: bool) -> Callable[[AnnData], AnnData]:
    """Imports happen here, before any clock starts."""
    if name in OURS:
        import kappavelo as kv

        function, preset = OURS[name]
        return partial(getattr(kv, function), preset=preset)
    import scvelo

    if name == "scvelo-rs":
        import scvelo_rs  # noqa: F401
    warnings.simplefilter("ignore")
    scvelo.settings.verbosity = 0
    return partial(_scvelo, mode=SCVELO_MODELS.get(name, "dynamical"), rust=name == "scvelo-rs", **options)


if __name__ == "__main__":
    name, path, n_repeats = sys.argv[1:]
    run = partial(workflow(name), read_h5ad(path))
    figures = {"cold": timed(run)[0], "peak": peak_gb()}
    if repeats := [timed(run)[0] for _ in range(int(n_repeats))]:
        figures["warm"] = median(repeats)
    print(json.dumps(figures))
