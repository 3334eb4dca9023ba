"""An AnnData as the plain nested parts that R/convert-*.R pack and unpack.

Both routes to R carry these: dicts, strings, lists of strings, NumPy arrays, and sparse matrices.
Matrices are cells × genes here and genes × cells in R, which is the same memory.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from ..data import slots
from ..data.bases import all_bases, points_key
from ..data.expression import x_is_users_own
from ..errors import InputError
from ..runtime.progress import log
from ..types import Array, Sparse

type Packed = dict[str, Any]
type Parts = Mapping[str, Any]

_NA_INTEGER = np.iinfo(np.int32).min
_USUAL_NAMES = {"pca": "PCA", "tsne": "TSNE", "umap": "UMAP", "veloviz": "VeloViz", "diffmap": "DiffusionMap"}


def pack_vector(values: ArrayLike) -> Packed:
    """R's missing values and factor order survive, which they do not in the bridges' own converters."""
    column = pd.Series(values).infer_objects().reset_index(drop=True)
    if column.dtype.kind in "biu" and (column.dtype.kind == "b" or not (column.abs() >= -_NA_INTEGER).any()):
        kind = "logical" if column.dtype.kind == "b" else "integer"
        return {"kind": kind, "values": column.astype("Int32").to_numpy(np.int32, na_value=_NA_INTEGER)}
    if column.dtype.kind in "iuf":
        return {"kind": "double", "values": column.to_numpy(np.float64, na_value=np.nan)}
    factor, is_factor = pd.Categorical(column), isinstance(column.dtype, pd.CategoricalDtype)
    kind = "ordered" if factor.ordered else "factor" if is_factor else "character"
    codes = np.where(factor.codes < 0, _NA_INTEGER, factor.codes.astype(np.int32) + 1).astype(np.int32)
    return {"kind": kind, "values": codes, "levels": list(map(str, factor.categories))}


def unpack_vector(packed: Mapping[str, Any]) -> Any:
    kind, values = packed["kind"], np.array(packed["values"])
    if kind == "double":
        return values
    missing = values == _NA_INTEGER
    if kind == "integer":
        return pd.arrays.IntegerArray(values, missing) if missing.any() else values
    if kind == "logical":
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    factor = pd.Categorical.from_codes(np.where(missing, 0, values) - 1, packed["levels"], ordered=kind == "ordered")
    return np.asarray(factor, object) if kind == "character" and not missing.any() else factor


def pack(value: object) -> Packed | None:
    """A table, a nested dict, an array or a scalar; `None` for anything else."""
    if isinstance(value, pd.DataFrame):
        rows = {} if isinstance(value.index, pd.RangeIndex) else {"rows": list(map(str, value.index))}
        return {"kind": "table", "items": {str(name): pack_vector(column) for name, column in value.items()}, **rows}
    if isinstance(value, Mapping):
        items = {str(name): pack(item) for name, item in value.items() if item is not None}
        if lost := [name for name, item in items.items() if item is None]:
            log.warning("Left out, because R has no plain form for them: %s.", slots.listing(lost))
        return {"kind": "list", "items": {name: item for name, item in items.items() if item is not None}}
    if not isinstance(value, np.ndarray | np.generic | list | tuple | str | int | float):
        return None
    array = np.asarray(value, object if isinstance(value, list | tuple) else None)
    if array.dtype.kind == "V" or (array.dtype == object and not all(map(np.isscalar, array.ravel()))):
        return None
    return pack_vector(array.ravel("F")) | ({"dim": np.array(array.shape, np.int32)} if array.ndim > 1 else {})


def unpack(packed: Mapping[str, Any]) -> Any:
    if packed["kind"] == "list":
        return {name: unpack(item) for name, item in dict(packed["items"]).items()}
    if packed["kind"] == "table":
        return pd.DataFrame(
            {name: unpack_vector(item) for name, item in dict(packed["items"]).items()}, packed.get("rows")
        )
    values = unpack_vector(packed)
    if "dim" in packed:
        return np.asarray(values).reshape(packed["dim"], order="F")
    return values.tolist()[0] if len(values) == 1 else values


def sparse_slots(matrix: Sparse) -> dict[str, Array]:
    """Those of the dgCMatrix that is its transpose."""
    if (rows := matrix.tocsr()).nnz > np.iinfo(np.int32).max:
        raise InputError("The counts have more entries than a sparse matrix in R can hold. Work in Python.")
    if not rows.has_canonical_format:
        (rows := rows.copy()).sum_duplicates()
    return {
        "x": rows.data if rows.dtype.kind == "f" else rows.data.astype(float),
        "i": rows.indices.astype(np.int32, copy=False),
        "p": rows.indptr.astype(np.int32),
    }


def r_name(key: str, names: Mapping[str, str]) -> str:
    """The reducedDim for an entry of `obsm`; `names` has those that came from R, by basis."""
    for prefix, r_prefix in ((slots.embedding_key(""), ""), (slots.arrows_key(""), slots.arrows_key(""))):
        if key.startswith(prefix):
            basis = key.removeprefix(prefix)
            return r_prefix + names.get(basis, _USUAL_NAMES.get(basis, basis))
    return key


def _dimred_names(adata: AnnData) -> dict[str, str]:
    """An embedding without `X_` keeps its name, and another one keeps its `X_` if it would take that name."""
    names = {basis: basis for basis in all_bases(adata) if basis == points_key(adata, basis)}
    taken = {basis: key for basis in all_bases(adata) if r_name(key := slots.embedding_key(basis), {}) in adata.obsm}
    return {**adata.uns.get(slots.DIMRED_NAMES, {}), **taken, **names}


def dimred_name(adata: AnnData, basis: str) -> str:
    return r_name(slots.embedding_key(basis), _dimred_names(adata))


def basis_named(adata: AnnData, dimred: str | None) -> str | None:
    return next((basis for basis in all_bases(adata) if dimred_name(adata, basis) == dimred), dimred)


def _bases(r_names: list[str]) -> dict[str, str]:
    """scanpy's spelling for each reducedDim, unless two would then be the same."""
    usual = {name.lower(): basis for basis, name in _USUAL_NAMES.items()}
    plain = [
        name
        for name in r_names
        if name not in (slots.COUNT_PCS, slots.FATES)
        and name.removeprefix(slots.arrows_key("")) not in set(r_names) - {name}
    ]
    bases = [usual.get(name.lower(), name.removeprefix(slots.embedding_key(""))) for name in plain]
    return {name: basis if bases.count(basis) == 1 else name for name, basis in zip(plain, bases, strict=True)}


def _as_numbers(value: Any) -> Array | None:
    try:
        return np.asarray(value.toarray() if sparse.issparse(value) else value, np.float64).reshape(value.shape[0], -1)
    except TypeError, ValueError:
        return None


def to_parts(adata: AnnData) -> Packed:
    uns = {key: value for key, value in adata.uns.items() if key != slots.DIMRED_NAMES}
    names, obsm = _dimred_names(adata), {key: _as_numbers(value) for key, value in adata.obsm.items()}
    if lost := [*adata.varm, *adata.varp, *(["raw"] if adata.raw else []), *(key for key in obsm if obsm[key] is None)]:
        log.warning("Left out, because a SingleCellExperiment has no place for them: %s.", slots.listing(lost))
    layers = ({"X": adata.X} if x_is_users_own(adata) else {}) | slots.named_layers(adata)
    return {
        "layers": {name: layer.compute() if hasattr(layer, "compute") else layer for name, layer in layers.items()},
        "obs": pack(adata.obs),
        "var": pack(adata.var),
        "obsm": {r_name(key, names): values.T for key, values in obsm.items() if values is not None},
        "fates": list(map(str, getattr(adata.obsm.get(slots.FATES), "columns", []))),
        "obsp": {key: sparse.csr_matrix(graph) for key, graph in adata.obsp.items()},
        "uns": pack(uns),
    }


def from_parts(parts: Parts) -> AnnData:
    """Large matrices are used where they lie; all else is copied."""
    layers, obsm = dict(parts["layers"]), dict(parts["obsm"])
    obs, var = (
        unpack(parts[axis]).reindex(range(size)) if "rows" not in parts[axis] else unpack(parts[axis])
        for axis, size in zip(("obs", "var"), parts["shape"], strict=True)
    )
    obs.index, var.index = obs.index.astype(str), var.index.astype(str)
    bases = _bases(list(obsm))
    keys = {name: slots.embedding_key(basis) for name, basis in bases.items()}
    keys |= {slots.arrows_key(name): slots.arrows_key(basis) for name, basis in bases.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")  # R allows that
        adata = AnnData(layers.pop("X", None), obs=obs, var=var, layers=layers, uns=unpack(parts["uns"]))
    adata.obsm = {keys.get(name, name): np.array(values.T) for name, values in obsm.items()}
    if slots.FATES in obsm and len(fates := list(parts["fates"])) == len(obsm[slots.FATES]):
        adata.obsm[slots.FATES] = pd.DataFrame(adata.obsm[slots.FATES], adata.obs_names, fates)
    adata.obsp = {name: graph.copy() for name, graph in dict(parts["obsp"]).items()}
    if unusual := {basis: name for name, basis in bases.items() if r_name(slots.embedding_key(basis), {}) != name}:
        adata.uns[slots.DIMRED_NAMES] = unusual
    return adata
