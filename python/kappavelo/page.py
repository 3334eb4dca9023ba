"""The one-page report: can these arrows be trusted?"""

import base64
import platform
from collections.abc import Callable
from importlib import metadata
from importlib.resources import files
from io import BytesIO
from typing import Any

import numpy as np
from anndata import AnnData
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from . import checks, metrics, pl, slots
from .blocks import dense, take_cells, working
from .cells import Cells
from .core.hodge import unit
from .core.witnesses import Layer
from .errors import InputError
from .io._files import SOURCES
from .io._write import atomically, check_output
from .pipelines import eco_velo, kappa_velo
from .pl._colors import Groups, coloring
from .progress import quietly
from .tl._summaries import top_genes

_COMPARED_CELLS = 5000
_PORTRAITS = 6
_LIBRARIES = ("numpy", "scipy", "numba", "anndata")


def _image(draw: Callable[[Any], Any], size: tuple[float, float], panels: tuple[int, int] = (1, 1)) -> str:
    figure, png = Figure(size, layout="constrained"), BytesIO()
    draw(figure.subplots(*panels))
    figure.savefig(png, format="png", dpi=150)
    return base64.b64encode(png.getvalue()).decode()


def _agreement(vel: AnnData) -> dict[str, Any]:
    """The other method on a sample of the same counts, and the cosines between the two, with genes scaled alike."""
    cells, own = Cells(vel).shuffled[:_COMPARED_CELLS], slots.parameters(vel)
    counts = {
        name: take_cells(layer, cells)
        for name, layer in zip(checks.COUNT_LAYERS, checks.count_layers(vel), strict=True)
    }
    sample = AnnData(
        obs=vel.obs.iloc[cells][list(filter(None, [own.get("batch_key")]))], var=vel.var[[]], layers=counts
    )
    name, method = ("κ-velo", kappa_velo) if own["method"] == "eco-velo" else ("eco-velo", eco_velo)
    try:
        with quietly():
            other = method(sample, batch_key=own.get("batch_key"))
    except InputError as error:
        return {"other": name, "failure": str(error)}
    ours = take_cells(vel.layers[slots.VELOCITY], cells)[:, vel.var_names.get_indexer(other.var_names)]
    spread = np.maximum(Layer.of(dense(other.layers[slots.MS])).spread, 1e-12)
    cosine = metrics.cosine(unit(ours / spread), other.layers[slots.VELOCITY] / spread)[ours.any(axis=1)]
    return {
        "other": name,
        "failure": None,
        "n_cells": len(cosine),
        "share": np.mean(cosine > 0),
        "median": np.median(cosine),
    }


def _portraits(vel: AnnData, color: str | None) -> str:
    genes = top_genes(vel, _PORTRAITS)

    def draw(panels: Any) -> None:
        for panel in panels.flat[len(genes) :]:
            panel.set_axis_off()
        for gene, panel in zip(genes, panels.flat, strict=False):
            pl.phase(vel, gene, color=color, ax=panel)

    return _image(draw, (10, 5.6), (2, _PORTRAITS // 2))


def _render(vel: AnnData, color: str | None, basis: str | None, title: str) -> str:
    record = slots.require(vel, "uns", slots.RECORD, "A report needs a result of kappa_velo() or eco_velo().")
    if not {"direction", "input", "left_out"} <= set(record) or "method" not in slots.parameters(vel):
        raise InputError("A report needs a whole result of kappa_velo() or eco_velo().")
    shading = coloring(vel, color)
    groupby = shading.name if isinstance(shading, Groups) else None
    bar_size = (5, float(np.clip(1 + 0.26 * len(shading.labels), 2.2, 9)) if isinstance(shading, Groups) else 2.2)
    template = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True).from_string(
        (files("kappavelo") / "page.html").read_text("utf-8")
    )
    guides = record["direction"].get("guides")
    return template.render(
        title=title,
        record=record,
        direction=record["direction"],
        contradicted=[] if guides is None else list(guides.index[guides["contradicted"]]),
        confident=float(np.mean(vel.obs[slots.CONFIDENCE] >= 0.5)),
        n_cells=vel.n_obs,
        n_genes=vel.n_vars,
        n_without_arrow=int(np.sum(~vel.obs[slots.HAS_ARROW])),
        nuclear_note=slots.NUCLEAR_NOTE if record["input"]["unspliced_share"] > slots.NUCLEAR_SHARE else None,
        left_out=record["left_out"]["reason"].astype(str).value_counts().to_dict(),
        agreement=_agreement(vel),
        versions={"kappavelo": record["version"], "Python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES},
        stream=_image(lambda ax: pl.stream(vel, basis, color=color, ax=ax), (8.5, 6)),
        share=_image(lambda ax: pl.unspliced_share(vel, groupby, ax=ax), bar_size),
        confidence_map=_image(lambda ax: pl.confidence(vel, basis, ax=ax), (5, 3.6)),
        confidence_bars=_image(lambda ax: pl.confidence_by_cluster(vel, groupby, ax=ax), bar_size),
        portraits=_portraits(vel, color),
    )


def report(
    vel: AnnData,
    path: Any,
    *,
    color: str | None = None,
    basis: str | None = None,
    title: str = "RNA velocity report",
    n_threads: int | None = None,
) -> None:
    """Write one self-contained HTML page on a result: the verdict first, then the evidence.

    `color` is the column of `obs` with the clusters, and `basis` the embedding.
    """
    path = check_output(path, getattr(vel, SOURCES, ()), (".html", ".htm"))
    with working("Report", n_threads):
        page = _render(vel, color, basis, title)
    with atomically(path) as scratch:
        scratch.write_text(page, "utf-8")
