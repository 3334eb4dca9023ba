"""What R's plots can ask for: tables of the same marks that `kv.pl` draws."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from ..data import verdicts
from ..io.parts import Packed, Parts, basis_named, dimred_name, from_parts, pack, unpack
from ..pl.colors import Shades, palette
from ..pl.comparison_geometry import Kind, comparison_marks
from ..pl.fate_geometry import ClusterGraph, FateMap
from ..pl.geometry import SEGMENT, Picture, graph_edges, ink
from ..pl.portrait import PhasePortrait, own_evidence
from ..pl.timeline import Timeline
from ..tl.comparison import Comparison


def _marks(drawn: Picture, style: str, **options: Any) -> pd.DataFrame:
    if style == "stream":
        lines = [np.column_stack([line, np.full(len(line), i)]) for i, line in enumerate(drawn.streamlines(**options))]
        marks = pd.DataFrame(np.vstack([np.empty((0, 5)), *lines]), columns=["x", "y", "speed", "confidence", "line"])
    else:
        starts, arrows, confidence = drawn.grid(**options) if style == "grid" else drawn.cell_arrows(**options)
        marks = pd.DataFrame(np.hstack([starts, starts + arrows]), columns=SEGMENT).assign(confidence=confidence)
    return marks.assign(ink=ink(marks["confidence"].to_numpy()))


def picture(x: Parts, style: str, dimred: str | None = None, show_all: bool = False, **options: Any) -> Packed | None:
    """The cells, and tables of the same arrows, lines or edges that `kv.pl` draws."""
    adata = from_parts(x)
    if style == "graph":
        points, edges = graph_edges(adata)
        basis, points, key, note = "veloviz", points[:, :2], np.empty(0), verdicts.caution(adata)
        marks = pd.DataFrame(points[edges].reshape(-1, 4), columns=SEGMENT).assign(ink=0.2)
    else:
        drawn = Picture.of(adata, basis_named(adata, dimred), show_all)
        marks = _marks(drawn, style, **options)
        basis, points, key, note = drawn.basis, drawn.points, drawn.key, drawn.note(len(marks))
    return pack(
        {
            "name": dimred_name(adata, basis),
            "cells": pd.DataFrame(points, columns=["x", "y"]),
            "marks": marks,
            "key": pd.DataFrame({"confidence": key, "ink": ink(key)}),
            "note": note,
        }
    )


def portrait(x: Parts, gene: str) -> Packed | None:
    drawn = PhasePortrait.of(adata := from_parts(x), gene)
    line = np.repeat(np.arange(len(drawn.lines)), list(map(len, drawn.lines)))
    lines = pd.DataFrame(np.vstack([np.empty((0, 2)), *drawn.lines]), columns=["x", "y"]).assign(line=line)
    marks = {"lines": lines, "heads": pd.DataFrame(drawn.heads(), columns=SEGMENT).assign(ink=1.0)}
    if drawn.names is not None:
        marks = {"lines": lines.assign(phase=np.array(drawn.names)[line])}
    cells = pd.DataFrame(drawn.cells, columns=["x", "y"])
    return pack({"cells": cells, "note": drawn.note, "evidence": own_evidence(adata, gene), **marks})


def fate_map(x: Parts, fate: str | None = None, dimred: str | None = None) -> Packed | None:
    drawn = FateMap.of(adata := from_parts(x), fate, basis_named(adata, dimred))
    cells, color = pd.DataFrame(drawn.points, columns=["x", "y"]), drawn.color
    if isinstance(color, Shades):
        cells["probability"] = color.values
    else:
        cells["shade"] = np.array([to_hex(shade) for shade in color.colors])[color.codes]
    return pack({"name": dimred_name(adata, drawn.basis), "cells": cells, "states": drawn.states, "note": drawn.note})


def cluster_graph(x: Parts, cluster_key: str | None = None, dimred: str | None = None) -> Packed | None:
    drawn = ClusterGraph.of(adata := from_parts(x), cluster_key, basis_named(adata, dimred))
    cells = pd.DataFrame(drawn.points, columns=["x", "y"])
    parts = {"nodes": drawn.nodes, "edges": drawn.edges, "note": drawn.note, "clusters": drawn.clusters.name}
    return pack({"name": dimred_name(adata, drawn.basis), "cells": cells, **parts})


def timeline(x: Parts, genes: Any = None, fate: str | None = None) -> Packed | None:
    return pack(vars(Timeline.of(from_parts(x), genes, fate)))


def comparison_picture(x: Packed, kind: Kind, condition: str | None = None) -> Packed | None:
    found = unpack(x)
    drawn = Comparison(found["clusters"], found["genes"].set_index("gene"), found["reference"])
    marks, words = comparison_marks(drawn, kind, condition)
    return pack({"marks": marks, **words})


def colors(n: int) -> Packed | None:
    return pack([to_hex(color) for color in palette(n)])
