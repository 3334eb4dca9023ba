"""What the R package can ask for. Objects come and go as the parts of `io.parts`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import io, metrics, pipelines, simulate, tl
from ..core.base.counts import as_counts
from ..core.base.neighbors import nearest_cells
from ..data import checks, slots, verdicts
from ..data.blocks import dense, finite, map_cells, per_cell
from ..data.cache import CellCache
from ..data.counts import named_counts
from ..data.expression import fill_x
from ..data.provenance import annotation_checksum
from ..errors import InputError
from ..io.matching import matched_counts
from ..io.objects import Opened
from ..io.parts import Packed, Parts, basis_named, from_parts, pack, to_parts
from ..methods import method_named
from ..pl.geometry import graph_edges
from ..runtime.progress import log
from ..tl.current import judged
from ..tl.veloviz_space import common_components, observed_states, scaled_states
from ..types import AmbiguousRule, Array, FilePath, Matrix, Sources
from .joined import rejoined


def _added(adata: AnnData, before: Mapping[str, Any]) -> Parts:
    """The embeddings, arrows and graphs that a step wrote, and their checksums."""
    obsm, obsp = (
        {key: value for key, value in table.items() if before.get(key) is not value}
        for table in (adata.obsm, adata.obsp)
    )
    return to_parts(
        AnnData(
            shape=(adata.n_obs, 0),
            obsm=obsm,
            obsp=obsp,
            uns={key: adata.uns.get(key, {}) for key in (slots.DIMRED_NAMES, slots.CHECKSUMS)},
        )
    )


def estimate(
    x: Parts, method: str, columns: Array, preset: str = "default", use_rep: str | None = None, **options: Any
) -> Parts:
    """`columns` names all of the user's annotation, of which R sends only what the fit needs."""
    adata = from_parts(x)
    if method == slots.JOINED:
        vel = rejoined(adata, finite(adata.layers.pop(slots.VELOCITY)), **options)
    else:
        use_rep = use_rep and slots.embedding_key(str(basis_named(adata, use_rep)))
        vel = pipelines.run(adata, method_named(method, preset), use_rep=use_rep, with_x=False, **options)
    annotation = AnnData(obs=pd.DataFrame(index=["cell"], columns=list(set(np.ravel(np.asarray(columns)).tolist()))))
    slots.record(vel)[slots.ANNOTATION] = annotation_checksum(annotation)
    vel.obs = vel.obs.loc[:, vel.obs.columns.isin(slots.OWN_CELL_COLUMNS)].reset_index(drop=True).rename(index=str)
    vel.obsm = {key: value for key, value in vel.obsm.items() if key not in adata.obsm or key == slots.COUNT_PCS}
    return to_parts(vel)


def add(x: Parts, tool: str, dimred: str | None = None, **options: Any) -> Parts:
    """`tl.project`, `tl.embed` or `tl.veloviz`."""
    adata = from_parts(x)
    before = {**adata.obsm, **adata.obsp}
    getattr(tl, tool)(adata, **options, **({} if dimred is None else {"basis": basis_named(adata, dimred)}))
    return _added(adata, before)


def veloviz_input(x: Parts, step: float | None = None) -> Parts:
    adata = from_parts(x)
    step = common_components(CellCache.of(adata), step=step).step
    state, scale, velocity = observed_states(adata)
    current = per_cell(scaled_states, state, scale)
    return {
        "curr": current,
        "proj": per_cell(lambda now, change: np.maximum(now + step * finite(change), 0), current, velocity),
    }


def veloviz_neighbors(x: Parts) -> Packed | None:
    """Each cell and its links, as uwot takes them. Where links are few, neighbours in the layout fill up."""
    adata = from_parts(x)
    graph = adata.obsp[slots.VELOVIZ_GRAPH]
    nearby = nearest_cells(graph_edges(adata)[0], max(int(graph.getnnz(axis=1).max()), 2) + 1)
    # The cell itself comes first, then its links from the strongest, then the others from the nearest.
    rank = np.broadcast_to(np.r_[4, 1 / np.arange(2, nearby.index.shape[1] + 1)], nearby.index.shape)
    closeness = nearby.graph(rank).maximum(graph.sign() + graph / (graph.max() or 1)).tocoo()
    order = np.lexsort((-closeness.data, closeness.row))
    first = order[np.searchsorted(closeness.row[order], np.arange(adata.n_obs))[:, None] + np.arange(rank.shape[1])]
    return pack({"idx": closeness.col[first] + 1, "dist": np.maximum(3 - closeness.data[first], 0)})


def _sources(paths: Array | None, samples: Array | None, opened: Mapping[str, Parts] | None) -> Sources:
    """`opened` holds, by path, the files that R has read itself."""
    known = dict(opened or {})
    given: list[FilePath] = [
        Opened(path, from_parts(known[path])) if path in known else path
        for path in np.ravel(np.asarray(paths)).tolist()
    ]
    if samples is None:
        return given if len(given) > 1 else given[0]
    named = dict(zip(np.atleast_1d(samples).tolist(), given, strict=True))
    if len(named) < len(given) or "" in named:
        raise InputError("Give each path a name of its own, or none a name.")
    return named


def read(
    paths: Array,
    samples: Array | None = None,
    opened: Mapping[str, Parts] | None = None,
    annotation: Array | None = None,
    **options: Any,
) -> Parts:
    tables = None if annotation is None else np.ravel(np.asarray(annotation)).tolist()
    return to_parts(io.read(_sources(paths, samples, opened), annotation=tables, **options))


def settle(x: Parts, ambiguous: AmbiguousRule = "spliced") -> Parts:
    """The two count layers of an object that R has read."""
    checks.check_ambiguous_rule(ambiguous)
    return {name: as_counts(layer).copy() for name, layer in named_counts(from_parts(x), ambiguous).items()}


def attach(
    x: Parts,
    counts: Parts | None = None,
    paths: Array | None = None,
    samples: Array | None = None,
    opened: Mapping[str, Parts] | None = None,
    sample_key: str | None = None,
    ambiguous: AmbiguousRule = "spliced",
) -> Parts:
    checks.check_ambiguous_rule(ambiguous)
    given = io.read(_sources(paths, samples, opened), ambiguous=ambiguous) if counts is None else from_parts(counts)
    matched = matched_counts(from_parts(x), given, sample_key, ambiguous)
    return {"layers": matched.layers, "matched": pack(matched.tally)}


def _is_single(block: Array) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array_equal(block.astype(np.float32), block, equal_nan=True)


def _as_fitted(layer: Matrix) -> Matrix:
    """In single precision, if R has only widened it since the fit. A user's own doubles keep their digits."""
    is_widened = isinstance(layer, np.ndarray) and layer.dtype == np.float64 and all(map_cells(_is_single, layer))
    return dense(layer) if is_widened else layer


def write(x: Parts, path: str, overwrite: bool = False) -> None:
    if slots.RECORD in (adata := from_parts(x)).uns:
        fill_x(adata)
        for name in {slots.MS, slots.MU, slots.VELOCITY} & set(adata.layers):
            adata.layers[name] = _as_fitted(adata.layers[name])
    io.write(adata, path, overwrite=overwrite)


def simulation(tool: str = "counts", **options: Any) -> Parts:
    return to_parts(getattr(simulate, tool)(**options))


def report(x: Parts, path: str, dimred: str | None = None, **options: Any) -> None:
    from ..reporting.page import report as write_page

    adata = from_parts(x)
    write_page(adata, path, basis=basis_named(adata, dimred), **options)


def verdict(x: Parts) -> Packed | None:
    """Of a subset of the cells that were judged."""
    try:
        return pack(verdicts.verdict(judged(from_parts(x), as_whole=True)))
    except InputError as error:
        log.warning("%s", error)
        return pack(dict.fromkeys(("supported", "p_value", "statistic"), np.nan))


def table(x: Parts, tool: str, **options: Any) -> Packed | None:
    """`tl.rank_genes`, `tl.cluster_flow` or `tl.drivers`."""
    return pack(getattr(tl, tool)(from_parts(x), **options))


def fates(x: Parts, **options: Any) -> Parts:
    tl.fates(adata := from_parts(x), **options)
    obs = adata.obs.filter(slots.FATE_SLOTS).reset_index(drop=True).rename(index=str)
    uns = {"fates": slots.record(adata)["fates"], slots.CHECKSUMS: adata.uns[slots.CHECKSUMS]}
    return to_parts(AnnData(obs=obs, obsm={slots.FATES: adata.obsm[slots.FATES].set_axis(obs.index)}, uns=uns))


def comparison(x: Parts, **options: Any) -> Packed | None:
    found = tl.compare(from_parts(x), **options)
    # R's row names cannot repeat, as genes do with several conditions.
    return pack(vars(found) | {"genes": found.genes.reset_index().set_axis(found.genes.index)})


def score(
    metric: str, x: Parts | None = None, y: Parts | None = None, dimred: str | None = None, **options: Any
) -> Packed | None:
    objects = [from_parts(parts) for parts in (x, y) if parts is not None]
    scores = getattr(metrics, metric)(
        *objects, **options, **({} if dimred is None else {"basis": basis_named(objects[0], dimred)})
    )
    return pack(scores.to_frame() if isinstance(scores, pd.Series) else scores)
