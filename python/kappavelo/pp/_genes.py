"""Choosing genes, and keeping the reason for each one left out."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.counts import PearsonResiduals, Totals, totals
from ..data import checks, slots
from ..data.blocks import keep_columns, map_cells, working
from ..data.cache import CellCache
from ..data.counts import COUNT_LAYERS, count_layers, settled_layers
from ..data.genes import MIN_GENES, check_genes_remain, flow_genes, kept_genes, leave_out, left_out_genes, passing_genes
from ..data.presets import preset_named
from ..data.provenance import annotation_checksum
from ..data.share import one_sided_genes, share_note
from ..runtime.progress import log
from ..types import Array, Matrix, PresetName, Selection
from ._cells import mark_left_out

# A gene's total in each layer. Few cells hold few counts, and need all the genes that they have.
_COUNTS_PER_CELL, _MIN_TOTALS = 0.02, (3, 20)
_ENOUGH_GENES = 200


def residual_variance(layer: Matrix, sums: Totals) -> Array:
    residuals = PearsonResiduals.of(sums)
    return residuals.variance(map_cells(residuals.correction, layer, sums.per_cell), sums.per_cell)


def _best(score: Array, eligible: Array, n_top: int) -> Array:
    """A mask. Genes that tie at the cut are all kept, so that their order does not matter."""
    ranked = np.sort(score[eligible].astype(np.float32))[::-1]
    return np.asarray(eligible & (score.astype(np.float32) >= ranked[:n_top][-1])) if len(ranked) else eligible


def select_genes(
    adata: AnnData,
    *,
    preset: PresetName = "default",
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Selection | None = None,
    include_genes: Selection | None = None,
    n_threads: int | None = None,
) -> None:
    """Check the counts, and mark the genes that vary.

    Genes are ranked by the variance of their Pearson residuals. One with too few unspliced counts has no say in the
    direction; `preset="paper"` leaves it out. Empty droplets, and cells whose unspliced reads were not counted, take
    no part in this step or later ones.

    Parameters
    ----------
    adata
        Raw counts in the layers `spliced` and `unspliced`.
    preset
        `"default"`, or `"paper"` for the method as published.
    n_top_genes
        How many of the most variable genes to take: by default 2,000, or 5,000 with `preset="paper"`.
    min_counts
        The counts that a gene needs in each layer. By default 20 in all, falling to 3 with under 1,000 cells. With
        `preset="paper"` it is the gene's largest count: 4, or less if that would leave under 200 genes.
    exclude_genes
        Names or a mask of genes to leave out. Names that are not in the data are passed over.
    include_genes
        Names or a mask of genes to keep whatever the filters say.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `residual_variance`, `velocity_variable`, `velocity_genes`, `flow_genes` and `left_out_because` in `var`,
    `obs["velocity_unspliced_share"]`, and `uns["kappavelo"]["input"]`. If any barcodes take no part,
    `obs["velocity_left_out"]` has the reason.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.select_genes(adata, n_top_genes=100)
    >>> int(adata.var["velocity_variable"].sum())
    100
    """
    checks.check_number("n_top_genes", n_top_genes, MIN_GENES, whole=True)
    checks.check_number("min_counts", min_counts, 0)
    settings = preset_named(preset)
    n_top_genes, excluded = n_top_genes or settings.n_top_genes, _excluded(adata, exclude_genes)
    included = _included(adata, include_genes)
    with working("Selecting genes", n_threads):
        spliced, unspliced = checks.checked_totals(layers := count_layers(adata))
        share = checks.unspliced_share(spliced, unspliced)
        if not (counted := ~mark_left_out(adata, layers[0], spliced, unspliced)).all():
            spliced, unspliced = (Totals.join(map_cells(totals, layer, counted)) for layer in layers)
        checks.check_depth(spliced.per_cell[spliced.per_cell > 0])
        variance = residual_variance(layers[0], spliced)
    if settings.limits_largest_count:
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
    leave_out(adata, ~variable & ~included, "not among the most variable")
    adata.var[slots.FLOW_GENES] = passing_genes(adata) & (level >= max(min_counts, 1e-9))
    if not settings.keeps_followers:
        leave_out(adata, ~adata.var[slots.FLOW_GENES].to_numpy(), "too few counts")
    if included.any() or slots.INCLUDED in adata.var:
        adata.var[slots.INCLUDED] = included
    adata.obs[slots.UNSPLICED_SHARE] = share
    slots.note_parameters(adata, n_top_genes=n_top_genes, min_counts=min_counts)
    slots.record(adata)["input"] = {
        "n_genes": adata.n_vars,
        "n_empty_cells": int(np.sum(spliced.per_cell == 0)),
        "median_spliced": float(np.median(spliced.per_cell[spliced.per_cell > 0])),
        "median_unspliced": float(np.median(unspliced.per_cell[spliced.per_cell > 0])),
        "unspliced_share": float(unspliced.per_cell.sum() / (spliced.per_cell.sum() + unspliced.per_cell.sum())),
        **one_sided_genes(adata, spliced.per_gene, unspliced.per_gene),
    }
    slots.record(adata)[slots.ANNOTATION] = annotation_checksum(adata)
    if note := share_note(slots.record(adata)["input"]):
        log.warning("%s", note)
    check_genes_remain(adata)


def _excluded(adata: AnnData, given: Selection | None) -> Array:
    if given is None or not len(genes := checks.as_vector(given)):
        return np.zeros(adata.n_vars, bool)
    # Published gene lists hold names that a given data set lacks; only a list with no match is a mistake.
    if genes.dtype.kind in "UO" and (known := pd.Index(genes).isin(adata.var_names)).any():
        genes = genes[known]
    return checks.name_mask(adata.var_names, genes, "genes to leave out")


def _included(adata: AnnData, given: Selection | None) -> Array:
    if given is None or not len(genes := checks.as_vector(given)):
        return np.zeros(adata.n_vars, bool)
    return checks.name_mask(adata.var_names, genes, "genes to include")


def filter_genes(adata: AnnData, *, lazy: bool = False, n_threads: int | None = None) -> None:
    """Remove the genes that earlier steps marked.

    Parameters
    ----------
    adata
        After `select_genes`, or a filter of `kv.tl`.
    lazy
        Keep the counts packed, mostly in half a byte each, behind Dask arrays. Later layers are then lazy too.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    The object keeps only the genes with `var["velocity_genes"]`, and those given as `include_genes`.
    `uns["kappavelo"]["left_out"]` lists the others, with the reason.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.select_genes(adata, n_top_genes=100)
    >>> kv.pp.filter_genes(adata)
    >>> adata.n_vars <= 100
    True
    """
    check_genes_remain(adata)
    slots.record(adata)["left_out"] = left_out_genes(adata)
    genes = np.array(kept_genes(adata))
    adata.var[slots.FLOW_GENES], adata.var[slots.VELOCITY_GENES] = flow_genes(adata) & passing_genes(adata), True
    layers = slots.named_layers(adata)
    if slots.UNSPLICED in layers:
        layers = settled_layers(adata)
    # anndata would copy each layer twice.
    for name in slots.named_layers(adata):
        del adata.layers[name]
    adata._init_as_actual(slots.detached(adata[:, genes]))
    with working("Filtering genes", n_threads):
        for name in list(layers):
            layer = layers.pop(name)
            adata.layers[name] = keep_columns(layer, genes, lazy) if name in COUNT_LAYERS else layer[:, genes]
    adata.var = adata.var.drop(columns=[slots.LEFT_OUT_BECAUSE, slots.VARIABLE], errors="ignore")
    CellCache.of(adata).forget()
