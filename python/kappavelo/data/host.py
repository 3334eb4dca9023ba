"""A result that lies in the user's full object, the host, and how our functions reach it there.

The result has fewer genes than the host, so its layers lie in `obsm`, where they follow any subset of the cells.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from . import slots
from .counts import COUNT_LAYERS

_LAYERS = (*COUNT_LAYERS, slots.MS, slots.MU, slots.VELOCITY)
_GRAPH = (slots.DISTANCES, slots.CONNECTIVITIES)
_SHARED_GRAPHS = (slots.TRANSITIONS, slots.VELOVIZ_GRAPH)
_RECORDS = (slots.RECORD, slots.CHECKSUMS)
_HOST = "kappavelo_host"  # in the `uns` of a view, which is never saved


def _hidden(name: str) -> str:
    return slots.OWN_PREFIX + name


HIDDEN = frozenset(map(_hidden, (*_LAYERS, *_GRAPH)))


def _visible(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in HIDDEN}


def is_host(adata: object) -> bool:
    return isinstance(adata, AnnData) and slots.ADDED in adata.uns


def host_of(adata: AnnData) -> AnnData | None:
    """The object that `adata` is a view of, if it is one."""
    return adata.uns.get(_HOST)


def result_in(host: AnnData) -> AnnData:
    """The result as an object of its own, with the host's annotation. It shares the matrices."""
    added = host.uns[slots.ADDED]
    view = AnnData(
        obs=host.obs.copy(),
        var=added["var"].copy(),
        layers={name: host.obsm[_hidden(name)] for name in _LAYERS if _hidden(name) in host.obsm},
        obsm=_visible(host.obsm),
        obsp={name: host.obsp[name] for name in _SHARED_GRAPHS if name in host.obsp}
        | {name: host.obsp[_hidden(name)] for name in _GRAPH if _hidden(name) in host.obsp},
        uns={key: value for key, value in host.uns.items() if key != slots.ADDED},
    )
    view.uns[slots.NEIGHBORS] = added[slots.NEIGHBORS]
    return view


def without_result(host: AnnData) -> AnnData:
    """The host's own matrices, shared."""
    uns = {key: value for key, value in host.uns.items() if key not in (slots.ADDED, *_RECORDS)}
    tables = {name: _visible(getattr(host, name)) for name in ("obsm", "obsp", "varm", "varp")}
    tables["layers"] = slots.named_layers(host)
    return AnnData(host.X, obs=host.obs.copy(), var=host.var.copy(), uns=uns, raw=host.raw, **tables)


def own_gene_columns(host: AnnData) -> pd.Index:
    """Those of `var` that an earlier result put there."""
    return pd.Index(list(host.uns.get(slots.ADDED, {}).get("gene_columns", [])))


def forget_derived(host: AnnData) -> None:
    """Before a new result comes: columns, arrows and graphs of the last one would be taken for its own."""
    for key in {*host.uns.get(slots.CHECKSUMS, {}), *slots.own_cell_slots(host)} & {*host.obsm}:
        if slots.is_derived(host, key):
            del host.obsm[key]
    host.obs = host.obs.drop(columns=list(slots.own_cell_slots(host)), errors="ignore")
    for key in _SHARED_GRAPHS:
        host.obsp.pop(key, None)


def store(host: AnnData, vel: AnnData) -> None:
    """`vel` has the host's cells, in order. All of its `obsm` is taken. Columns of `var` never replace the user's."""
    for name, column in vel.obs.filter(slots.own_cell_slots(vel)).items():
        host.obs[name] = column.array
    var = host.var.drop(columns=own_gene_columns(host), errors="ignore")
    columns = vel.var.columns.intersection(slots.OWN_GENE_COLUMNS).difference(var.columns, sort=False)
    rows = make_index_unique(host.var_names.astype(str))
    host.var = var.assign(
        **{
            name: vel.var[name].reindex(rows, fill_value=False if vel.var[name].dtype == bool else None).to_numpy()
            for name in columns
        }
    )
    host.obsm.update(vel.obsm)
    host.obsm.update({_hidden(name): vel.layers[name] for name in _LAYERS if name in vel.layers})
    host.obsp.update({name: vel.obsp[name] for name in _SHARED_GRAPHS if name in vel.obsp})
    host.obsp.update({_hidden(name): vel.obsp[name] for name in _GRAPH if name in vel.obsp})
    host.uns.update({key: vel.uns.get(key, {}) for key in _RECORDS})
    host.uns[slots.ADDED] = {
        "var": vel.var.filter(slots.OWN_GENE_COLUMNS),
        "gene_columns": list(columns),
        slots.NEIGHBORS: vel.uns.get(slots.NEIGHBORS, {}),
    }


def _on_views[**Parameters, Result](
    function: Callable[Parameters, Result], writes: bool
) -> Callable[Parameters, Result]:
    @wraps(function)
    def on_views(*given: Any, **named: Any) -> Result:
        views = {id(one): result_in(one) for one in (*given, *named.values()) if is_host(one)}
        hosts = [one for one in (*given, *named.values()) if id(one) in views]
        for host in hosts:
            views[id(host)].uns[_HOST] = host
        positional: Any = [views.get(id(one), one) for one in given]
        found = function(*positional, **{name: views.get(id(one), one) for name, one in named.items()})
        for host in hosts if writes else []:
            store(host, views[id(host)])
        return found

    return on_views


def reads_result[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Given a host, the function gets the result in it."""
    return _on_views(function, writes=False)


def adds_to_result[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Given a host, the function gets the result in it, and what it writes goes to the host."""
    return _on_views(function, writes=True)
