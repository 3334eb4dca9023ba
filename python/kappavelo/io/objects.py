"""The objects that users pass."""

from dataclasses import dataclass

from anndata import AnnData

from ..data import slots
from ..errors import InputError
from ._rpy2 import from_sce, is_r_object


@dataclass(frozen=True)
class Opened:
    """A path to `read` whose file R has opened already, since Python cannot start a second R inside it."""

    path: str
    adata: AnnData

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def as_anndata(data: object) -> AnnData:
    if is_r_object(data):
        return from_sce(data)
    if not isinstance(data, AnnData):
        raise InputError(
            f"Expected an AnnData or a SingleCellExperiment, not {type(data).__name__}. Open files with kv.read()."
        )
    slots.check_annotation_in_memory(data)
    return data
