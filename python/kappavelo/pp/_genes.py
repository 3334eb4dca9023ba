"""Choosing genes, and keeping the reason for each one left out."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.counts import PearsonResiduals, Totals
from ..data import checks, slots
from ..data.blocks import keep_columns, map_cells, working
from ..data.genes import MIN_GENES, check_genes_remain, kept_genes, leave_out, left_out_genes
from ..data.presets import settings
from ..types import Array

# A gene's total in each layer. Few cells hold few counts, and need all the genes that they have.
_COUNTS_PER_CELL, _MIN_TOTALS = 0.02, (3, 20)
_ENOUGH_GENES = 200


def residual_variance(layer: Any, sums: Totals) -> Array:
    residuals = PearsonResiduals.of(sums)
    return residuals.variance(map_cells(residuals.correction, layer, sums.per_cell), sums.per_cell)


def _best(score: Array, eligible: Array, n_top: int) -> Array:
    """A mask. Genes that tie at the cut are all kept, so that their order does not matter."""
    ranked = np.sort(score[eligible].astype(np.float32))[::-1]
    return np.asarray(eligible & (score.astype(np.float32) >= ranked[:n_top][-1])) if len(ranked) else eligible


def select_genes(
    adata: AnnData,
    *,
    preset: str = "default",
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Any = None,
    n_threads: int | None = None,
) -> None:
    """Check the counts, and mark genes that vary and have enough of both kinds.

    Parameters
    ----------
    n_top_genes
        How many genes to take by the variance of their Pearson residuals: 2,000, or 5,000 in the paper.
    min_counts
        What a gene needs in each layer: as its total (20, falling to 3 with under 1,000 cells), or with
        `preset="paper"` as its largest count (4, lowered to 3 or 2 where that would leave under 200 genes).
    exclude_genes
        Names or a mask of genes to leave out. Names that are not in the data are passed over.

    Writes `var["residual_variance", "velocity_variable", "velocity_genes", "left_out_because"]`
    and `obs["velocity_unspliced_share"]`.
    """
    checks.check_number("n_top_genes", n_top_genes, MIN_GENES, whole=True)
    checks.check_number("min_counts", min_counts, 0)
    n_top_genes, excluded = n_top_genes or settings(preset).n_top_genes, _excluded(adata, exclude_genes)
    with working("Selecting genes", n_threads):
        spliced, unspliced = checks.checked_totals(adata)
        variance = residual_variance(adata.layers[slots.SPLICED], spliced)
    if preset == "paper":
        eligible, level = spliced.per_gene > 0, np.minimum(spliced.gene_max, unspliced.gene_max)
    else:
        if min_counts is None:
            min_counts = int(np.clip(_COUNTS_PER_CELL * np.count_nonzero(spliced.per_cell), *_MIN_TOTALS))
        eligible, level = spliced.per_gene >= max(min_counts, 1e-9), unspliced.per_gene
    variable = _best(variance, eligible & ~excluded, n_top_genes)
    if min_counts is None:
        min_counts = next((limit for limit in (4, 3) if np.sum(level[variable] >= limit) >= _ENOUGH_GENES), 2)
    adata.var[slots.RESIDUAL_VARIANCE], adata.var[slots.VARIABLE] = variance, variable
    adata.var[slots.VELOCITY_GENES], adata.var[slots.LEFT_OUT_BECAUSE] = True, ""
    leave_out(adata, excluded, "excluded by the user")
    leave_out(adata, ~eligible, "too few counts")
    leave_out(adata, ~variable, "not among the most variable")
    leave_out(adata, level < max(min_counts, 1e-9), "too few counts")
    adata.obs[slots.UNSPLICED_SHARE] = checks.unspliced_share(spliced, unspliced)
    slots.note_parameters(adata, n_top_genes=n_top_genes, min_counts=min_counts)
    slots.record(adata)["input"] = {
        "n_genes": adata.n_vars,
        "n_empty_cells": int(np.sum(spliced.per_cell == 0)),
        "median_spliced": float(np.median(spliced.per_cell)),
        "median_unspliced": float(np.median(unspliced.per_cell)),
        "unspliced_share": float(unspliced.per_cell.sum() / (spliced.per_cell.sum() + unspliced.per_cell.sum())),
    }
    check_genes_remain(adata)


def _excluded(adata: AnnData, genes: Any) -> Array:
    if genes is None or not len(genes):
        return np.zeros(adata.n_vars, bool)
    genes = np.atleast_1d(list(genes) if isinstance(genes, set) else genes)
    # Published gene lists hold names that a given data set lacks; only a list with no match is a mistake.
    if genes.dtype.kind in "UO" and (known := pd.Index(genes).isin(adata.var_names)).any():
        genes = genes[known]
    return checks.name_mask(adata.var_names, genes, "genes to leave out")


def filter_genes(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Remove the genes that earlier steps marked, and list them in `uns["kappavelo"]["left_out"]`."""
    check_genes_remain(adata)
    slots.record(adata)["left_out"] = left_out_genes(adata)
    genes = np.flatnonzero(kept_genes(adata))
    layers = dict(adata.layers)
    # anndata would copy each layer twice.
    adata.layers = {}
    adata._inplace_subset_var(genes)
    with working("Filtering genes", n_threads):
        for name in list(layers):
            layer = layers.pop(name)
            adata.layers[name] = keep_columns(layer, genes) if name in checks.COUNT_LAYERS else layer[:, genes]
    adata.var = adata.var.drop(columns=[slots.LEFT_OUT_BECAUSE, slots.VARIABLE], errors="ignore")
