"""Which matrices are the spliced and the unspliced counts, and where ambiguous ones go."""

from collections.abc import Collection, Mapping
from typing import get_args

from anndata import AnnData

from ..data import checks, slots
from ..errors import InputError
from ..types import AmbiguousRule, Matrix
from ._rpy2 import from_sce, is_r_object

AMBIGUOUS_RULES = get_args(AmbiguousRule.__value__)
_NAME_PAIRS = (checks.COUNT_LAYERS, ("mature", "nascent"))


def as_anndata(data: object) -> AnnData:
    if is_r_object(data):
        return from_sce(data)
    if not isinstance(data, AnnData):
        raise InputError(
            f"Expected an AnnData or a SingleCellExperiment, not {type(data).__name__}. Open files with kv.read()."
        )
    return data


def count_names(names: Collection[str]) -> tuple[str, str]:
    for spliced, unspliced in _NAME_PAIRS:
        if spliced in names and unspliced in names:
            return spliced, unspliced
    missing = " and ".join(repr(name) for name in checks.COUNT_LAYERS if name not in names)
    raise InputError(
        f"There are no {missing} counts (found: {slots.listing(names)}). Velocity needs both, from velocyto, STARsolo, "
        "kb-python or alevin-fry; attach() in Python and attachVelocityCounts() in R add them to analysed data."
    )


def settle_ambiguous(layers: Mapping[str, Matrix], rule: str) -> dict[str, Matrix]:
    """The layers with the counts under their standard names, and the ambiguous ones added to one of them."""
    checks.check_choice("rule for ambiguous counts", rule, AMBIGUOUS_RULES)
    others = dict(layers)
    counts = dict(zip(checks.COUNT_LAYERS, map(others.pop, count_names(layers)), strict=True))
    ambiguous = others.pop(slots.AMBIGUOUS, None)
    # Beside kb's own "mature", a "spliced" layer is a sum that the user has made already.
    if ambiguous is not None and rule != "drop" and "mature" not in others:
        counts[rule] = counts[rule] + ambiguous
    return counts | others


def named_counts(adata: AnnData, rule: str = slots.SPLICED) -> dict[str, Matrix]:
    """The two count layers of an object in memory."""
    wanted = {*count_names(slots.named_layers(adata)), slots.AMBIGUOUS, "mature"}
    layers = settle_ambiguous({name: adata.layers[name] for name in adata.layers if name in wanted}, rule)
    return {name: layers[name] for name in checks.COUNT_LAYERS}
