"""Where things live in an AnnData. docs/outputs.md describes each slot."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd
from anndata import AnnData

from ..errors import InputError

FORMAT_VERSION = 2

# layers
SPLICED, UNSPLICED, AMBIGUOUS, SPANNING = "spliced", "unspliced", "ambiguous", "spanning"
MS, MU, VELOCITY = "Ms", "Mu", "velocity"

# obs
SAMPLE = "sample"
SIZE_FACTOR, UNSPLICED_SHARE = "velocity_size_factor", "velocity_unspliced_share"
LENGTH, CONFIDENCE, PSEUDOTIME = "velocity_length", "velocity_confidence", "velocity_pseudotime"
PACE, HAS_ARROW = "velocity_pace", "velocity_defined"
BATCH, TIME, LEFT_OUT = "velocity_batch", "velocity_time", "velocity_left_out"
INITIAL_STATE, TERMINAL_STATE = "initial_state", "terminal_state"
OWN_CELL_COLUMNS = (
    *(SIZE_FACTOR, UNSPLICED_SHARE, LENGTH, CONFIDENCE, PSEUDOTIME, PACE, HAS_ARROW),
    *(BATCH, TIME, LEFT_OUT),
)

# var
ALPHA, BETA, GAMMA, KAPPA = "alpha", "beta", "gamma", "kappa"
U_SCALE, U_SWITCH, U_BASE, S_BASE = "u_scale", "u_switch", "u_base", "s_base"
LIKELIHOOD, VELOCITY_GENES, LEFT_OUT_BECAUSE = "likelihood", "velocity_genes", "left_out_because"
FLOW_GENES, INCLUDED = "flow_genes", "velocity_included"
FLOW_SUPPORT, LAG_Q_VALUE = "flow_support", "lag_q_value"
ERRORS = {rate: f"{rate}_se" for rate in (ALPHA, BETA, GAMMA)}
RESIDUAL_VARIANCE, VARIABLE = "residual_variance", "velocity_variable"
# What the published method fits of a gene, and what only the shared flow does.
CURVE_COLUMNS = (ALPHA, BETA, GAMMA, KAPPA, U_SCALE, U_SWITCH, U_BASE, S_BASE, LIKELIHOOD)
FLOW_COLUMNS = (*ERRORS.values(), FLOW_SUPPORT, LAG_Q_VALUE)
OWN_GENE_COLUMNS = (*CURVE_COLUMNS, *FLOW_COLUMNS, VELOCITY_GENES, FLOW_GENES, INCLUDED, RESIDUAL_VARIANCE)

# obsm, obsp
OWN_PREFIX = "kappavelo_"
COUNT_PCS, FATES = "kappavelo_pcs", "fate_probabilities"
FATE_SLOTS = (INITIAL_STATE, TERMINAL_STATE, FATES)
DISTANCES, CONNECTIVITIES = "distances", "connectivities"
TRANSITIONS, VELOVIZ_GRAPH = "velocity_transitions", "veloviz_graph"

# uns
RECORD, CHECKSUMS, NEIGHBORS = "kappavelo", "kappavelo_checksums", "neighbors"
ADDED = "kappavelo_added"
ANNOTATION = "annotation_checksum"  # in the record
DIMRED_NAMES, AMBIGUOUS_RULE = "reduced_dim_names", "ambiguous_counts"

# The record's names of the methods.
KAPPA_VELO, ECO_VELO, JOINED = "kappa-velo", "eco-velo", "joined"


def embedding_key(basis: str) -> str:
    return f"X_{basis}"


def arrows_key(basis: str) -> str:
    return f"velocity_{basis}"


def state_name(name: object) -> str:
    """It names a column too, and AnnData's files take a slash there for a folder."""
    return str(name).replace("/", "_")


def named_layers(adata: AnnData) -> dict[str, Any]:
    """Without `X`, which anndata lists among the layers."""
    return {name: layer for name, layer in adata.layers.items() if name is not None}


def detached(view: AnnData) -> AnnData:
    """A copy. The view is emptied: it refers to itself, and would hold its parent until the next full collection."""
    copy = view.copy()
    vars(view).clear()
    return copy


def check_annotation_in_memory(adata: AnnData) -> None:
    if not isinstance(adata.obs, pd.DataFrame) or not isinstance(adata.var, pd.DataFrame):
        raise InputError(
            "This object keeps its annotation on disk, as those of read_lazy() do. Open the file with kv.read(), "
            "with lazy=True for a Zarr store, or call to_memory()."
        )


def has_fates(adata: AnnData) -> bool:
    return "fates" in adata.uns.get(RECORD, {})


def own_cell_slots(adata: AnnData) -> tuple[str, ...]:
    """Our keys of `obs` and `obsm`, but for arrows. Other tools name their fates as we do, so the record decides."""
    return (*OWN_CELL_COLUMNS, COUNT_PCS, *(FATE_SLOTS if has_fates(adata) else ()))


def is_derived(adata: AnnData, key: str) -> bool:
    """Whether a key of `obs` or `obsm` is one that comes from velocities."""
    return key.startswith(arrows_key("")) or key in own_cell_slots(adata)


def check_room_for_fates(adata: AnnData) -> None:
    if not has_fates(adata) and (taken := [key for key in FATE_SLOTS if key in (*adata.obs, *adata.obsm)]):
        raise InputError(f"The fates would replace your own {listing(taken)}. Rename or remove that first.")


def drop_fate_slots(adata: AnnData) -> None:
    adata.obs = adata.obs.drop(columns=list(FATE_SLOTS), errors="ignore")
    adata.obsm.pop(FATES, None)


def forget_fates(adata: AnnData) -> None:
    if has_fates(adata):
        drop_fate_slots(adata)
    for key in ("fates", "drivers"):
        adata.uns.get(RECORD, {}).pop(key, None)


def record(adata: AnnData) -> dict[str, Any]:
    """`uns["kappavelo"]`, made if need be."""
    from .. import __version__

    found: dict[str, Any] = adata.uns.setdefault(RECORD, {"format_version": FORMAT_VERSION, "version": __version__})
    return found


def parameters(adata: AnnData) -> dict[str, Any]:
    return dict(adata.uns.get(RECORD, {}).get("parameters", {}))


def note_parameters(adata: AnnData, **values: object) -> None:
    record(adata).setdefault("parameters", {}).update(
        {name: value for name, value in values.items() if value is not None}
    )


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message."""
    names = [repr(str(name)) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "") or "none"


def require(adata: AnnData, slot: str, key: str, cure: str) -> Any:
    """`adata.<slot>[key]`, or an error that says what is there and what to do."""
    table = named_layers(adata) if slot == "layers" else getattr(adata, slot)
    if not isinstance(key, Hashable):
        raise InputError(f"Give one name of {slot}, not a {type(key).__name__} (found: {listing(table.keys())}).")
    if key not in table:
        raise InputError(f"There is no {key!r} in {slot} (found: {listing(table.keys())}). {cure}")
    return table[key]
