"""The verdict in words, the same in the log, the plots, the report and the command line."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.flow.verdict import BELIEVED
from ..types import Array
from . import slots
from .lookup import usable_cells
from .share import looks_swapped, share_note

# Below these, the benchmarks' real lineages begin to go unsupported.
_AMPLE_CELLS, _AMPLE_UNSPLICED, _AMPLE_GENES = 1000, 400, 1000


def verdict(adata: AnnData) -> Mapping[str, Any] | None:
    """`None` for velocities that were never judged, such as another tool's."""
    found: Mapping[str, Any] | None = adata.uns.get(slots.RECORD, {}).get("direction")
    return found


def is_swapped(adata: AnnData) -> bool:
    return looks_swapped(adata.uns.get(slots.RECORD, {}).get("input", {}))


def caution(adata: AnnData) -> str | None:
    """`None` unless a verdict is against."""
    found = verdict(adata)
    if found is None or found["supported"]:
        return None
    if is_swapped(adata):
        return "Spliced and unspliced look swapped."
    return "The evidence for a direction is too weak."


def why_no_fates(adata: AnnData) -> str:
    return caution(adata) or "The flow has no end that can be believed, as in a cycle."


def cell_confidence(adata: AnnData) -> Array | None:
    """Zero throughout if the verdict is against, and `None` if there is no verdict."""
    if verdict(adata) is None or slots.CONFIDENCE not in adata.obs:
        return None
    values = np.nan_to_num(adata.obs[slots.CONFIDENCE].to_numpy(float))
    return np.zeros(adata.n_obs) if caution(adata) else np.asarray(values)


def _what_would_help(adata: AnnData) -> str:
    depth = adata.uns[slots.RECORD].get("input", {}).get("median_unspliced", np.inf)
    n_cells = usable_cells(adata).sum()
    wants = {
        f"more cells (there are {n_cells:,})": n_cells < _AMPLE_CELLS,
        f"more depth (the median cell has {depth:,.0f} unspliced counts)": depth < _AMPLE_UNSPLICED,
        f"more genes ({adata.n_vars:,} could be used)": adata.n_vars < _AMPLE_GENES,
    }
    scarce = [want for want, lacking in wants.items() if lacking] or ["more cells in transit, more depth or more genes"]
    return f"The cells may be at rest. If they do move, it would help to have {', or '.join(scarce)}."


def _n_believed(adata: AnnData) -> int:
    return int(np.sum(adata.obs[slots.CONFIDENCE] >= BELIEVED))


def headline(adata: AnnData) -> str:
    most = 2 * _n_believed(adata) > usable_cells(adata).sum()
    return caution(adata) or f"The counts show a direction{'' if most else ', but most arrows cannot be believed'}."


def details(adata: AnnData) -> str:
    """Where the direction is, or what would help to find one."""
    if caution(adata) and is_swapped(adata):
        return str(share_note(adata.uns[slots.RECORD]["input"]))
    if caution(adata):
        return _what_would_help(adata)
    sentences = [f"The arrows of {_n_believed(adata):,} of the {usable_cells(adata).sum():,} cells can be believed."]
    for kind, key in (("Clusters", "by_cluster"), ("Batches", "by_batch")):
        if (table := adata.uns[slots.RECORD]["direction"].get(key)) is not None:
            sentences.append(f"{kind} that show it on their own: {slots.listing(table.index[table['supported']])}.")
    return " ".join(sentences)
