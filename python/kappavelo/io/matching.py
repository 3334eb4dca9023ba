"""Bringing counts into the order of the user's cells and genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.counts import as_counts
from ..core.base.vectors import membership
from ..data import checks, slots
from ..data.host import is_host
from ..errors import InputError
from ..runtime.progress import log
from ..types import AmbiguousRule, Array, Sources, Sparse
from ._barcodes import match_cells, parse
from ._files import SAMPLE
from ._read import read
from .layers import named_counts

_GENE_COLUMNS = r"(?i)^(gene_?)?(ids?|names?|symbols?|accession|ensembl.*|gene|feature_name)$"


def _spellings(adata: AnnData) -> list[pd.MultiIndex]:
    """Each way that the genes are named, with repeats numbered in order."""
    columns = [adata.var_names.to_series(), *(adata.var[name] for name in adata.var.filter(regex=_GENE_COLUMNS))]
    spellings = []
    for column in columns:
        # Seurat turns "_" into "-"; Ensembl versions change between releases.
        names = column.astype(str).str.replace("_", "-").str.replace(r"^(ENS\w+)\.\d+$", r"\1", regex=True)
        stems = names.str.replace(r"[.-]\d$", "", regex=True)
        names = stems.where(stems.isin(set(names)), names)
        spellings.append(pd.MultiIndex.from_arrays([names, names.groupby(names.to_numpy()).cumcount()]))
    return spellings


def _match_genes(adata: AnnData, counts: AnnData) -> Array:
    """By the pair of spellings that matches most; an exact, unrepeated name wins over a numbered one."""
    options = [theirs.get_indexer(ours) for ours in _spellings(adata)[::-1] for theirs in _spellings(counts)[::-1]]
    if counts.var_names.is_unique and adata.var_names.is_unique:
        exact = counts.var_names.get_indexer(adata.var_names)
        options.insert(0, exact)
    return np.asarray(max(options, key=lambda columns: np.sum(columns >= 0)))


def matched_counts(
    adata: AnnData, counts: AnnData | Sources, sample_key: str | None = None, ambiguous: AmbiguousRule = "spliced"
) -> tuple[dict[str, Sparse], dict[str, int]]:
    """The counts in the order of `adata`'s cells and genes, and how many of each matched."""
    samples = None if sample_key is None else checks.cell_column(adata, sample_key)
    counts = counts if isinstance(counts, AnnData) else read(counts, ambiguous=ambiguous)
    if "left_out" in counts.uns.get(slots.RECORD, {}) and not is_host(counts):
        raise InputError(
            "These counts are a velocity result, which holds only some genes. To put a result into your object, use "
            "kv.add_results(adata, vel); in R it is there already. To attach counts, give those of all genes."
        )
    rows = match_cells(
        parse(adata.obs_names, samples),
        parse(counts.obs_names, counts.obs.get(f"{SAMPLE}_file", counts.obs.get(SAMPLE))),
    )
    columns = _match_genes(adata, counts)
    for what, found, ours, theirs in (
        ("cell", rows, adata.obs_names, counts.obs_names),
        ("gene", columns, adata.var_names, counts.var_names),
    ):
        if (found < 0).all():
            raise InputError(
                f"No {what} matches: yours are named like {slots.listing(ours[:2])}, and those of the counts like "
                f"{slots.listing(theirs[:2])}. Check that the counts are of the same samples and annotation."
            )
    by_cell, by_gene = membership(rows, counts.n_obs), membership(columns, counts.n_vars).T.tocsr()
    layers = {
        name: as_counts(by_cell @ as_counts(layer) @ by_gene) for name, layer in named_counts(counts, ambiguous).items()
    }
    matched = {
        "matched_cells": int(np.sum(rows >= 0)),
        "n_cells": len(rows),
        "matched_genes": int(np.sum(columns >= 0)),
        "n_genes": len(columns),
    }
    rest = " The rest have zero counts." if min(rows.min(), columns.min()) < 0 else ""
    log.warning("Matched %d of %d cells and %d of %d genes.%s", *matched.values(), rest)
    return layers, matched
