"""Whole R objects from Python, through rpy2 and anndata2ri. This never runs under reticulate.

anndata2ri converts R's sparse matrices. Its way back sorts every entry again, and its conversion of whole objects
renames and drops things. So the rest travels as the parts of `parts`, made by the R package's own code.
"""

import sys
import warnings
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..data import memory, slots
from ..data.host import is_host, result_in, without_result
from ..errors import InputError
from ..runtime.progress import log
from .parts import from_parts, sparse_slots, to_parts

if TYPE_CHECKING:
    from rpy2.robjects import RS4

# An alias is not evaluated, so help() needs no rpy2.
type Experiment = RS4


def is_r_object(value: object) -> bool:
    return "rpy2.rinterface" in sys.modules and isinstance(value, sys.modules["rpy2.rinterface"].Sexp)


@cache
def _r_code() -> Any:
    if "kappavelo.rbridge.jobs" in sys.modules:  # a second R inside R would abort both
        raise InputError("In R, give .rds files by their own paths, not by their folder.")
    try:
        from rpy2 import rinterface

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Environment variable .* redefined by R")
            rinterface.initr()
        # anndata2ri's import makes R list its libraries, and warn of each empty one.
        before = rinterface.baseenv["options"](warn=-1)
        try:
            import anndata2ri  # noqa: F401
        finally:
            rinterface.baseenv["options"](before)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"R objects need R and the r extra: pip install '.[r]' in kappavelo's folder ({error})."
        ) from None
    code = rinterface.baseenv["new.env"]()
    for file in files("kappavelo_r").iterdir():
        rinterface.baseenv["sys.source"](str(file), code)
    return code


def _call(name: str, *arguments: Any) -> Any:
    """R's errors come back as values, so that R prints nothing."""
    code = _r_code()
    outcome = code[".attempt"](code[name], *arguments)
    if "error" in outcome.rclass:
        raise InputError(outcome[0][0].strip())
    return outcome


def _to_python(value: Any) -> Any:
    from anndata2ri import scipy2ri
    from rpy2 import rinterface

    if isinstance(value, rinterface.SexpS4):
        return sparse.csr_matrix(scipy2ri.converter.rpy2py(value).T)
    if isinstance(value, rinterface.ListSexpVector):
        items = dict(zip(value.names if len(value) else [], map(_to_python, value), strict=True))
        return items | ({"kind": items["kind"][0]} if isinstance(items.get("kind"), list) else {})
    if isinstance(value, rinterface.StrSexpVector):
        return list(value)
    array = np.array(
        value.memoryview() if len(value) else [],
        np.float64 if isinstance(value, rinterface.FloatSexpVector) else np.int32,
    )
    return array.T


def _to_r(value: Any) -> Any:
    from rpy2 import rinterface

    if sparse.issparse(value):
        return _call(".fromSlots", _to_r(np.array(value.shape[::-1])), *map(_to_r, sparse_slots(value).values()))
    if isinstance(value, Mapping):
        items = rinterface.ListSexpVector([_to_r(item) for item in value.values()])
        items.names = rinterface.StrSexpVector(list(value))
        return items
    if isinstance(value, str | list):
        return rinterface.StrSexpVector([value] if isinstance(value, str) else value)
    vector = rinterface.baseenv["vector"]("integer" if value.dtype == np.int32 else "double", float(value.size))
    if value.size:
        np.copyto(np.asarray(vector.memoryview()).reshape(value.shape), value)
    if value.ndim > 1:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(value.shape[::-1]))
    return vector


def _convert(experiment: RS4, function: str) -> AnnData:
    parts = _to_python(_call(function, experiment))
    if parts["lost"]:
        log.warning("Left out, because an AnnData has no place for them: %s.", slots.listing(parts["lost"], 50))
    return from_parts(parts)


def from_sce(experiment: Experiment) -> AnnData:
    """Convert an R object to an AnnData. It needs R and the `r` extra.

    Parameters
    ----------
    experiment
        An rpy2 SingleCellExperiment, SummarizedExperiment or Seurat object.

    Returns
    -------
    Cells × genes, with assays as layers. Whatever has no place in an AnnData is named in a warning.

    Examples
    --------
    >>> import kappavelo as kv
    >>> sce = kv.to_sce(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.from_sce(sce).shape
    (400, 150)
    """
    if not is_r_object(experiment):
        raise InputError(f"Expected an rpy2 object, not {type(experiment).__name__}.")
    return _convert(experiment, ".packExperiment")


def to_sce(adata: AnnData) -> Experiment:
    """Convert an AnnData to an R object. It needs R and the `r` extra.

    Parameters
    ----------
    adata
        Counts or a result.

    Returns
    -------
    An rpy2 SingleCellExperiment. A result gets the slots that `kappaVelo()` makes in R.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.to_sce(vel).rclass[0]
    'SingleCellExperiment'
    """
    _r_code()
    from rpy2 import robjects

    sizes = [(0, layer.nnz) if sparse.issparse(layer) else (layer.size, 0) for layer in adata.layers.values()]
    with memory.counting_for_r():
        needed = sum(memory.layer_bytes(*size) for size in sizes)
    memory.check_fits(needed, "The copy in R", "Save it as .h5ad or .zarr.")
    if is_host(adata):
        own = _call(".unpackExperiment", _to_r(to_parts(without_result(adata))))
        return robjects.RS4(_call(".storeResult", own, _to_r(to_parts(result_in(adata)))))
    return robjects.RS4(
        _call(".unpackSaved" if slots.RECORD in adata.uns else ".unpackExperiment", _to_r(to_parts(adata)))
    )


def read_rds(path: Path) -> AnnData:
    return _convert(_call(".readObject", str(path)), ".packSaved")


def write_rds(adata: AnnData, path: Path) -> None:
    _call(".writeObject", to_sce(adata), str(path))
