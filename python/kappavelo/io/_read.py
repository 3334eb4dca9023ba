"""One reader for every form of counts."""

import gzip
import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from ..core.base.counts import as_counts
from ..data import checks, slots
from ..data.blocks import is_lazy, working
from ..data.expression import fill_x
from ..data.host import is_host
from ..errors import InputError
from ..types import AmbiguousRule, FilePath, Sources
from ._containers import read_h5ad, read_loom, read_zarr
from ._files import GENE_ID, SAMPLE, naming
from ._matrix_market import reader_of
from ._rpy2 import read_rds
from .layers import AMBIGUOUS_RULES, settle_ambiguous

_FILE_READERS = {".loom": read_loom, ".h5ad": read_h5ad, ".rds": read_rds}
_SEARCH_DEPTH = 4
_UNFILTERED = {"raw": "filtered", "counts_unfiltered": "counts_filtered"}
# Names that tools give to their own files and folders, and which say nothing of the sample.
_TOOL_NAMES = {
    *_UNFILTERED,
    *_UNFILTERED.values(),
    "velocyto",
    "solo.out",
    "alevin",
    "af_quant",
    "adata",
    "outs",
    "spliced",
}


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def _holdings(folder: Path, depth: int = 0) -> Iterator[Path]:
    """Everything in or under a folder that may hold counts."""
    if _is_zarr(folder) or reader_of(folder):
        yield folder
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir() and depth < _SEARCH_DEPTH:
            yield from _holdings(entry, depth + 1)
        elif _suffix(entry) in _FILE_READERS:
            yield entry


def _locate(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file():
        if _suffix(path) in _FILE_READERS:
            return path
        if _suffix(path) in (".mtx", ".tsv", ".txt") and reader_of(path.parent):
            return path.parent
        raise InputError(
            f"{path} is not a .loom, .h5ad or .rds file, nor velocity counts of STARsolo, kb-python or alevin-fry."
        )
    with naming(path):
        found = list(_holdings(path))
    found = [one for one in found if one.name not in _UNFILTERED or one.with_name(_UNFILTERED[one.name]) not in found]
    if not found:
        raise InputError(
            f"{path} holds no spliced and unspliced counts: no output of velocyto, STARsolo, kb-python or alevin-fry."
        )
    if len(found) > 1:
        names = slots.listing(one.relative_to(path) for one in found)
        raise InputError(f"{path} holds several sets of counts ({names}). Name one, or give a list to join them.")
    return found[0]


def _open(path: Path, lazy: bool) -> AnnData:
    if path.is_dir():
        reader = reader_of(path)
        return read_zarr(path, lazy) if reader is None else reader(path)
    if path.suffix.lower() != ".gz":
        return _FILE_READERS[_suffix(path)](path)
    with TemporaryDirectory() as scratch:
        with gzip.open(path) as packed, open(plain := Path(scratch, path.stem), "wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return _FILE_READERS[_suffix(path)](plain)


def _check_version(record: Mapping[str, Any]) -> None:
    if record.get("format_version", 0) > slots.FORMAT_VERSION:
        raise InputError(
            f"It is a result of format {record['format_version']}, from kappavelo {record.get('version')}. "
            "Upgrade kappavelo."
        )


def _read_one(given: object, ambiguous: str, lazy: bool) -> AnnData:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Expected the path of a file or folder, not {type(given).__name__}.")
    path = _locate(Path(given).expanduser())
    if lazy and not _is_zarr(path):
        raise InputError(f"{path} is no Zarr store, and only those are read lazily. Convert it with kv.write().")
    with working("Reading", None), naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")  # mended below
        adata = _open(path, lazy)
        if slots.RECORD in adata.uns:
            _check_version(adata.uns[slots.RECORD])
            if not is_host(adata):
                fill_x(adata)
        else:
            layers = settle_ambiguous(slots.named_layers(adata), ambiguous)
            for name in checks.COUNT_LAYERS:
                if not is_lazy(layers[name]) and not sparse.isspmatrix_csr(layers[name]):
                    layers[name] = as_counts(layers[name])
            for name in slots.named_layers(adata):
                del adata.layers[name]
            adata.layers.update(layers)
            adata.var_names_make_unique()
    setattr(adata, slots.SOURCES, [path.resolve()])
    return adata


def sample_names(paths: list[FilePath]) -> list[str]:
    """The last part of each path that is not a tool's own name; with more parts, if those repeat."""
    trails = []
    for path in paths:
        *folders, last = Path(path).absolute().parts
        parts = [
            *folders,
            Path(last.removesuffix(".gz")).stem if _suffix(Path(last)) in (*_FILE_READERS, ".zarr", ".mtx") else last,
        ]
        trails.append(
            [part.removesuffix("Solo.out").strip("_.") for part in parts if part.lower() not in _TOOL_NAMES][::-1]
        )
    for names in zip(*trails, strict=False):
        if len(set(names)) == len(paths):
            return list(names)
    if len(set(map(tuple, trails))) < len(paths):
        raise InputError(
            f"A sample is given twice among {slots.listing(paths)}. Give each once, or name them in a dict."
        )
    return ["_".join(trail[:-1][::-1]) for trail in trails]


def _join(samples: dict[str, AnnData]) -> AnnData:
    """A gene that one sample lacks has zero counts there."""
    sources = [path for adata in samples.values() for path in getattr(adata, slots.SOURCES)]
    by_id = all(GENE_ID in adata.var for adata in samples.values())
    keys = [
        make_index_unique(pd.Index(adata.var[GENE_ID].astype(str).to_numpy())) if by_id else adata.var_names
        for adata in samples.values()
    ]
    for name, own in zip(samples, keys, strict=True):
        if own.isin(keys[0]).sum() < min(len(own), len(keys[0])) / 2:
            raise InputError(
                f"Sample {name!r} shares few genes with the first "
                f"({slots.listing(own[:2])} against {slots.listing(keys[0][:2])}). Use one annotation."
            )
    var = pd.concat(
        [
            adata.var.set_index(own).assign(_name=adata.var_names)
            for adata, own in zip(samples.values(), keys, strict=True)
        ]
    )
    var, parts = var[~var.index.duplicated()], {}
    for (name, adata), own in zip(samples.items(), keys, strict=True):
        layers = {kind: as_counts(adata.layers[kind]) for kind in checks.COUNT_LAYERS}
        parts[name] = AnnData(obs=adata.obs, var=pd.DataFrame(index=own), layers=layers)
    label = SAMPLE if all(SAMPLE not in adata.obs for adata in samples.values()) else f"{SAMPLE}_file"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Observation names are not unique")  # mended below
        joined = anndata.concat(parts, join="outer", label=label, fill_value=0)
    if not joined.obs_names.is_unique:
        joined.obs_names = (joined.obs[label].astype(str) + ":" + joined.obs_names).to_numpy()
    var = var.loc[joined.var_names]
    joined.var = var.set_index(make_index_unique(pd.Index(var.pop("_name").to_numpy()))).dropna(axis=1)
    setattr(joined, slots.SOURCES, sources)
    return joined


def read(path: Sources, *, ambiguous: AmbiguousRule = "spliced", lazy: bool = False) -> AnnData:
    """Read spliced and unspliced counts, or a saved result.

    Parameters
    ----------
    path
        A `.loom`, `.h5ad`, `.zarr` or `.rds` file, or any folder that holds one output of velocyto, STARsolo,
        kb-python or alevin-fry; gzipped or not. A list of paths, or a dict from sample names to paths, joins samples
        and names them in `obs["sample"]`.
    ambiguous
        Where counts go that fit both kinds: `"spliced"`, `"unspliced"` (for nuclei) or `"drop"`.
    lazy
        Leave a Zarr store's layers on disk, as Dask arrays.

    Returns
    -------
    Cells × genes, with sparse layers `spliced` and `unspliced`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.write(kv.simulate.counts(n_cells=400, n_genes=150), "counts.h5ad")
    >>> kv.read("counts.h5ad").shape
    (400, 150)
    """
    checks.check_choice("rule for ambiguous counts", ambiguous, AMBIGUOUS_RULES)
    if not isinstance(path, Mapping | list | tuple):
        return _read_one(path, ambiguous, lazy)
    if not path:
        raise InputError("There is no path to read.")
    if lazy:
        raise InputError("Samples are joined in memory. Join them once, save them as Zarr, and read that lazily.")
    named = path if isinstance(path, Mapping) else dict(zip(sample_names(list(path)), path, strict=True))
    return _join({str(name): _read_one(one, ambiguous, lazy) for name, one in named.items()})
