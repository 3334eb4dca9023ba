"""The report's comparison of conditions."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import pl
from ..data import slots
from ..errors import InputError
from ..pl.comparison_geometry import Kind
from ..tl.comparison import SIGNIFICANT, Comparison, compared
from .images import png_of

_MOST_CONDITIONS = 8


def _draw_comparison(found: Comparison, condition: str, kind: Kind, ax: Axes) -> None:
    pl.compare(found, kind, condition=condition, ax=ax)


def comparison_section(vel: AnnData, groupby: str | None, asked: dict[str, Any]) -> dict[str, object]:
    keys = asked["condition_key"], asked.get("sample_key"), asked.get("cluster_key", groupby)
    found = compared(vel, *keys, asked.get("reference"))
    height, parts = float(np.clip(1.4 + 0.3 * found.clusters["cluster"].nunique(), 3.6, 30)), []
    for condition in found.clusters["condition"].unique()[:_MOST_CONDITIONS]:
        clusters, genes = (table[table["condition"] == condition] for table in (found.clusters, found.genes))
        draw = partial(_draw_comparison, found, condition)
        parts.append(
            {
                "name": condition,
                "n_found": [np.sum(table["q_value"] < SIGNIFICANT) for table in (clusters, genes)],
                "n_tested": [table["q_value"].count() for table in (clusters, genes)],
                "clusters": png_of(partial(draw, "clusters"), (6, height)),
                "genes": png_of(partial(draw, "genes"), (5, 3.6)),
            }
        )
    n_conditions = found.clusters["condition"].nunique()
    return {"reference": found.reference, "note": found.note, "parts": parts, "n_conditions": n_conditions}


def asked_comparison(vel: AnnData, condition_key: str | None, sample_key: str | None) -> dict[str, Any] | None:
    """The keys of a stored comparison are taken while the cells still have its conditions."""
    if condition_key is not None:
        return {"condition_key": condition_key, "sample_key": sample_key}
    if sample_key is not None:
        raise InputError("The samples serve to compare conditions. Name the column that holds those too.")
    stored: dict[str, Any] = vel.uns[slots.RECORD].get("comparison", {})
    if not stored or any(column not in vel.obs for name, column in stored.items() if name.endswith("_key")):
        return None
    conditions = set(vel.obs[stored["condition_key"]].dropna().astype(str))
    return stored if {stored["reference"]} < conditions else None
