"""Which genes are velocity genes, why the others are not, and their rates."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.kappa.gene_fit import Curves
from ..errors import InputError
from ..types import Array
from . import slots

MIN_GENES = 3


def kept_genes(adata: AnnData) -> Array:
    if slots.VELOCITY_GENES not in adata.var:
        return np.ones(adata.n_vars, bool)
    return np.asarray(adata.var[slots.VELOCITY_GENES], bool)


def leave_out(adata: AnnData, genes: Array, reason: str) -> None:
    """Mark genes (a mask) as no velocity genes. The first reason given for a gene stays."""
    kept = kept_genes(adata)
    adata.var[slots.LEFT_OUT_BECAUSE] = np.where(
        genes & kept, reason, adata.var.get(slots.LEFT_OUT_BECAUSE, "")
    ).astype(object)
    adata.var[slots.VELOCITY_GENES] = kept & ~genes


def left_out_genes(adata: AnnData) -> pd.DataFrame:
    """Every gene left out so far: those already removed and those only marked."""
    dropped = ~kept_genes(adata)
    reasons = np.broadcast_to(adata.var.get(slots.LEFT_OUT_BECAUSE, "not a velocity gene"), adata.n_vars)[dropped]
    marked = pd.DataFrame({"reason": reasons}, index=adata.var_names[dropped].rename(None))
    return pd.concat([slots.record(adata).get("left_out", marked[:0]).astype(str), marked]).astype("category")


def check_genes_remain(adata: AnnData) -> None:
    if (n_kept := kept_genes(adata).sum()) < MIN_GENES:
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in left_out_genes(adata)["reason"].value_counts().items())
        raise InputError(
            f"Only {n_kept} genes can be used, and velocity needs at least {MIN_GENES}. Genes left out, by reason: "
            f"{reasons or 'none'}. Give all genes of deeper data, or loosen the filter that removes the most."
        )


def write_rates(adata: AnnData, curves: Curves, kappa: Array) -> None:
    rates = curves.alpha * kappa, kappa, curves.gamma * kappa, kappa, curves.u_scale, curves.u_switch
    for name, values in zip(slots.RATE_COLUMNS, rates, strict=False):
        adata.var[name] = values


def read_curves(adata: AnnData) -> Curves:
    alpha, beta, gamma, u_scale, u_switch = (
        slots.require(adata, "var", name, "Run kv.kappa_velo() or kv.tl.fit_kinetics() first.").to_numpy(float)
        for name in (slots.ALPHA, slots.BETA, slots.GAMMA, slots.U_SCALE, slots.U_SWITCH)
    )
    return Curves(alpha / beta, gamma / beta, u_scale, u_switch)


def top_genes(adata: AnnData, n_genes: int) -> list[str]:
    """Genes that both vary much and fit well: by their lag along the shared flow, or else by their likelihood."""
    fit = slots.FLOW_SUPPORT if slots.FLOW_SUPPORT in adata.var else slots.LIKELIHOOD
    columns = [name for name in (fit, slots.RESIDUAL_VARIANCE) if name in adata.var]
    if not columns:
        raise InputError("The genes have no fit to rank them by. Name the genes to show.")
    return list(adata.var[columns].rank().min(axis=1).nlargest(n_genes).index)
