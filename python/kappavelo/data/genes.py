"""Which genes are velocity genes, why the others are not, and their rates."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.kappa.gene_fit import Curves
from ..errors import InputError
from ..types import Array
from . import slots

MIN_GENES = 3


def _marked(adata: AnnData, column: str, default: bool) -> Array:
    return np.broadcast_to(np.asarray(adata.var.get(column, default), bool), adata.n_vars)


def passing_genes(adata: AnnData) -> Array:
    """A mask of the genes that no filter has marked."""
    return _marked(adata, slots.VELOCITY_GENES, True)


def kept_genes(adata: AnnData) -> Array:
    """A mask of the genes that get a velocity: those that pass, and those that the user asked for."""
    return np.asarray(passing_genes(adata) | _marked(adata, slots.INCLUDED, False))


def flow_genes(adata: AnnData) -> Array:
    """A mask of the genes that have a say in the direction and the arrows. All have, in a subset with too few."""
    genes = _marked(adata, slots.FLOW_GENES, True)
    return genes if genes.sum() >= MIN_GENES else np.ones(adata.n_vars, bool)


def leave_out(adata: AnnData, genes: Array, reason: str) -> None:
    """Mark genes (a mask) as no velocity genes. The first reason given for a gene stays."""
    kept = passing_genes(adata)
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
    if (n_kept := np.sum(passing_genes(adata) & _marked(adata, slots.FLOW_GENES, True))) < MIN_GENES:
        tally = left_out_genes(adata)["reason"].value_counts().to_dict()
        tally["kept, but with too few counts"] = kept_genes(adata).sum() - n_kept
        reasons = "; ".join(f"{reason}: {n:,}" for reason, n in tally.items() if n)
        raise InputError(
            f"Only {n_kept} genes can be used, and velocity needs at least {MIN_GENES}. Genes left out, by reason: "
            f"{reasons or 'none'}. Give all genes of deeper data, or loosen the filter that removes the most."
        )


def write_rates(adata: AnnData, curves: Curves, kappa: Array) -> None:
    rates = curves.alpha * kappa, kappa, curves.gamma * kappa, kappa, curves.u_scale, curves.u_switch
    for name, values in zip(slots.CURVE_COLUMNS, rates, strict=False):
        adata.var[name] = values


def read_curves(adata: AnnData) -> Curves:
    alpha, beta, gamma, u_scale, u_switch = (
        slots.require(adata, "var", name, "Run kv.tl.fit_kinetics() first.").to_numpy(float)
        for name in (slots.ALPHA, slots.BETA, slots.GAMMA, slots.U_SCALE, slots.U_SWITCH)
    )
    return Curves(alpha / beta, gamma / beta, u_scale, u_switch)


def has_curves(adata: AnnData) -> bool:
    """Whether the rates are those of the published method, which come with a curve."""
    return slots.U_SWITCH in adata.var and slots.FLOW_SUPPORT not in adata.var


def top_genes(adata: AnnData, n_genes: int) -> list[str]:
    """The genes whose own lag is clearest. Without that test, those that both vary much and fit well."""
    if slots.LAG_Q_VALUE in adata.var:
        ranked = adata.var.sort_values([slots.LAG_Q_VALUE, slots.FLOW_SUPPORT], ascending=[True, False])
        return list(ranked.index[:n_genes])
    columns = adata.var.columns.intersection(
        [slots.LIKELIHOOD if has_curves(adata) else slots.FLOW_SUPPORT, slots.RESIDUAL_VARIANCE]
    )
    if columns.empty:
        raise InputError("The genes have no fit to rank them by. Name the genes to show.")
    return list(adata.var.loc[flow_genes(adata), columns].rank().min(axis=1).nlargest(n_genes).index)
