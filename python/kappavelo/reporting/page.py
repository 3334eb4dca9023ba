"""The one-page report: can these arrows be trusted?"""

import platform
from importlib import metadata
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes

from .. import pl
from ..core.flow.verdict import BELIEVED
from ..core.rates.lag import FALSE_DISCOVERY_RATE
from ..data import batches, slots, verdicts
from ..data.bases import basis_of
from ..data.cache import CellCache, working_on
from ..data.genes import flow_genes, has_curves, top_genes
from ..data.host import host_of, reads_result
from ..data.lookup import usable_cells
from ..data.share import share_note
from ..errors import InputError
from ..io.output import PAGE_SUFFIXES, atomically, check_output, seal
from ..pl.canvas import embedding_frame, scatter
from ..pl.colors import Groups, Shades, coloring
from ..pl.fate_geometry import ClusterGraph
from ..pl.geometry import Picture
from ..pl.overlays import draw_cluster_graph
from ..pl.panels import Panel
from ..tl.current import stand_in, up_to_date
from ..tl.lineages import has_current_fates, ranked_drivers, renew_fates
from ..types import Array, FilePath
from .conditions import asked_comparison, comparison_section
from .images import png_of
from .methods import methods_paragraph
from .stability import split_half_cosines

_PORTRAITS, _ACROSS = 6, 3
_MOST_EDGES, _MOST_FATES, _DRIVERS = 40, 12, 10
_LIBRARIES = ("numpy", "scipy", "numba", "anndata")


def _stability(vel: AnnData, basis: str | None) -> dict[str, object]:
    picture = Picture.of(vel, basis)
    try:
        cells, cosine = split_half_cosines(vel, picture.points)
    except InputError as error:
        return {"failure": str(error)}
    compared, believed = np.isfinite(cosine), picture.confidence[cells] >= BELIEVED

    def draw(ax: Axes) -> None:
        scatter(Panel(ax), picture.points[cells], Shades("cosine between the two runs", cosine, "RdYlBu", (-1, 1)))
        embedding_frame(ax, picture.basis)

    groups = {"Confidence of 0.5 or more": compared & believed, "Lower confidence": compared & ~believed}
    rows = [(name, mask.sum(), np.mean(cosine[mask] > 0)) for name, mask in groups.items() if mask.any()]
    return {"failure": None, "rows": rows, "map": png_of(draw, (5, 3.6))}


def _cohorts(vel: AnnData) -> list[list[str]]:
    table = batches.table(vel)
    return [] if table is None else [sorted(own.index) for _, own in table.groupby("cohort")]


def _top_genes(vel: AnnData, color: str | None) -> dict[str, object]:
    """Where genes were tested, only those that pass are shown."""
    tested = slots.LAG_Q_VALUE in vel.var
    n_leading = int(np.sum(vel.var[slots.LAG_Q_VALUE] < FALSE_DISCOVERY_RATE)) if tested else None
    genes = top_genes(vel, _PORTRAITS)[:n_leading]

    def draw(panels: Array) -> None:
        for panel in panels.flat[len(genes) :]:
            panel.set_axis_off()
        pl.phase(vel, genes, color=color, ax=panels.flat[: len(genes)])

    n_rows = -(-len(genes) // _ACROSS)
    portraits = png_of(draw, (10, 2.8 * n_rows), (n_rows, _ACROSS)) if genes else None
    return {"n_leading": n_leading, "have_curves": has_curves(vel), "portraits": portraits}


def _cluster_flow(vel: AnnData, groupby: str, basis: str | None) -> dict[str, object]:
    drawn = ClusterGraph.of(vel, groupby, basis)
    return {
        "edges": drawn.edges[:_MOST_EDGES],
        "n_edges": len(drawn.edges),
        "map": png_of(lambda ax: draw_cluster_graph(Panel(ax), drawn), (7, 5)),
    }


def _fates(vel: AnnData, basis: str | None) -> dict[str, object]:
    # `vel` is a stand-in already, and another would not share its cache.
    if not has_current_fates(vel):
        renew_fates(vel)
    table = vel.obsm[slots.FATES]
    if table.empty:
        return {"failure": verdicts.why_no_fates(vel)}
    shares = table.mean().loc[lambda share: share > 0].nlargest(_MOST_FATES)
    rows = [(fate, share, ranked_drivers(vel, fate)["early"][:_DRIVERS]) for fate, share in shares.items()]
    return {
        "failure": None,
        "rows": rows,
        "n_fates": table.shape[1],
        "map": png_of(lambda ax: pl.fates(vel, basis=basis, ax=ax), (7, 5)),
    }


def _tally(vel: AnnData) -> dict[str, object]:
    reasons = vel.obs.get(slots.LEFT_OUT, pd.Series()).value_counts()
    return {
        "n_cells": vel.n_obs,
        "n_without_arrow": int(np.sum(~vel.obs[slots.HAS_ARROW])),
        "cells_left_out": reasons[reasons > 0].to_dict(),
    }


def _without_droplets(vel: AnnData) -> AnnData:
    """Where most barcodes are no cells, drawing them would take most of the time."""
    if 2 * (usable := usable_cells(vel)).sum() >= vel.n_obs or host_of(vel) is not None:
        return vel
    cells = slots.detached(stand_in(vel)[usable])
    if (found := slots.record(cells)["direction"]).get("n_cells") == vel.n_obs:
        found["n_cells"] = cells.n_obs
    return cells


def _render(vel: AnnData, color: str | None, basis: str | None, asked: dict[str, Any] | None, **given: object) -> str:
    record, shading = vel.uns[slots.RECORD], coloring(vel, color)
    groupby = shading.name if isinstance(shading, Groups) else None
    bar_size = (5, float(np.clip(1 + 0.26 * len(shading.labels), 2.2, 9)) if isinstance(shading, Groups) else 2.2)
    template = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True).from_string(
        (files(__package__) / "page.html").read_text("utf-8")
    )
    guides, fates = record["direction"].get("guides"), _fates(vel, basis)
    return template.render(
        **given,
        record=record,
        direction=record["direction"],
        contradicted=[] if guides is None else list(guides.index[guides["contradicted"]]),
        headline=verdicts.headline(vel),
        details=verdicts.details(vel),
        parts={kind: record["direction"].get(f"by_{kind.lower()}") for kind in ("Cluster", "Batch")},
        cohorts=_cohorts(vel),
        is_ours=CellCache.of(vel).method is not None,
        n_genes=vel.n_vars,
        n_flow_genes=flow_genes(vel).sum(),
        share_note=share_note(record["input"]),
        left_out=record["left_out"]["reason"].astype(str).value_counts().to_dict(),
        stability=_stability(vel, basis),
        versions={"kappavelo": record["version"], "Python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES},
        stream=png_of(lambda ax: pl.stream(vel, basis, color=color, ax=ax), (8.5, 6)),
        share=png_of(lambda ax: pl.unspliced_share(vel, groupby, ax=ax), bar_size),
        confidence_map=png_of(lambda ax: pl.confidence(vel, basis, ax=ax), (5, 3.6)),
        confidence_bars=png_of(lambda ax: pl.confidence_by_cluster(vel, groupby, ax=ax), bar_size),
        flow=_cluster_flow(vel, groupby, basis) if groupby and record["direction"]["supported"] else None,
        fates=fates,
        methods=methods_paragraph(vel, basis_of(vel, basis), not fates["failure"], asked),
        conditions=asked and comparison_section(vel, groupby, asked),
        top=_top_genes(vel, color),
    )


@reads_result
def report(
    vel: AnnData,
    path: FilePath,
    *,
    color: str | None = None,
    basis: str | None = None,
    condition_key: str | None = None,
    sample_key: str | None = None,
    title: str = "RNA velocity report",
    overwrite: bool = False,
    n_threads: int | None = None,
) -> None:
    """Write a one-page report on a result: the verdict first, then the evidence.

    Parameters
    ----------
    vel
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    path
        It ends in `.html`.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    condition_key
        The column of `obs` with conditions to compare. By default those that `kv.tl.compare` was given, if any.
    sample_key
        The column of `obs` with their samples.
    title
        The page's title.
    overwrite
        Replace whatever is at `path`. By default only an earlier report is replaced, unless it has been changed.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    One self-contained HTML file.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> vel = kv.kappa_velo(adata, cluster_key="clusters")
    >>> kv.report(vel, "report.html")
    """
    path = check_output(path, PAGE_SUFFIXES, overwrite)
    record = slots.require(vel, "uns", slots.RECORD, "A report needs a result of kappa_velo() or eco_velo().")
    if not {"direction", "input", "left_out"} <= set(record) or "method" not in slots.parameters(vel):
        raise InputError("A report needs a whole result of kappa_velo() or eco_velo().")
    asked = asked_comparison(vel, condition_key, sample_key)
    with working_on(vel, "Report", n_threads):
        tally, vel = _tally(vel), up_to_date(_without_droplets(vel), basis)
        with CellCache.shared(vel):
            page = _render(vel, color, basis, asked, title=title, **tally)
    with atomically(path) as scratch:
        scratch.write_text(page, "utf-8")
        seal(scratch)
