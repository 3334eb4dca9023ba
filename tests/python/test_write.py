import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import anndata
import h5py
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import assert_same, assert_same_result
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.collections import LineCollection


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_a_result_comes_back_whole_and_still_works(tree, method, suffix, tmp_path):
    vel = method(tree, cluster_key="clusters", **({"root": "stage 1"} if method is kv.kappa_velo else {}))
    kv.tl.veloviz(vel)
    for _ in range(2):
        kv.write(vel, tmp_path / f"vel{suffix}")
    again = kv.read(tmp_path / f"vel{suffix}")
    assert again.uns["kappavelo"]["format_version"] == 2
    assert_same_result(again, vel)
    kv.tl.project(again, "umap")
    assert_same(again.obsm, vel.obsm)
    assert kv.pl.stream(again).findobj(LineCollection)


@pytest.fixture(params=["own", "real"])
def format_1(request):
    """One result, as commit 887f773 saved it in both forms."""
    if request.param == "real":
        return [request.getfixturevalue("real_data") / f"reference/format_1{suffix}" for suffix in (".h5ad", ".rds")]
    return [Path(__file__).parents[1] / name for name in ("python/saved/format_1.h5ad", "testthat/saved/format_1.rds")]


@pytest.mark.parametrize("form", [0, 1], ids=["h5ad", "rds"])
def test_a_result_of_format_1_opens_unchanged_and_is_drawn(format_1, form, tmp_path):
    vel, saved = kv.read(format_1[form]), anndata.read_h5ad(format_1[0])
    assert vel.uns["kappavelo"]["format_version"] == 1
    assert_same_result(vel, saved)
    assert vel.X.shape == saved.shape
    assert kv.pl.stream(vel).findobj(LineCollection)
    assert kv.pl.rates(vel).collections
    kv.report(vel, tmp_path / "page.html")
    assert "show a direction" in (tmp_path / "page.html").read_text("utf-8")
    kv.tl.direction(vel)
    assert vel.uns["kappavelo"]["format_version"] == 2


def test_a_result_of_a_later_format_is_refused(result, tmp_path):
    result.uns["kappavelo"]["format_version"] += 1
    kv.write(result, tmp_path / "vel.h5ad")
    with pytest.raises(kv.InputError, match="Upgrade"):
        kv.read(tmp_path / "vel.h5ad")


def contents(path):
    return {one: one.read_bytes() for one in (path, *path.rglob("*")) if one.is_file()}


def assert_kept(write, path):
    before = contents(path)
    with pytest.raises(kv.InputError, match=r"no kappavelo result or has been changed.*overwrite=True"):
        write(path)
    assert contents(path) == before
    write(path, overwrite=True)
    write(path)
    assert contents(path) != before


def test_a_large_store_comes_back_and_is_kept_once_a_value_has_changed(tmp_path):
    vel, path = kv.kappa_velo(kv.simulate.counts(n_cells=1200, n_genes=900, truth=False)), tmp_path / "vel.zarr"
    for _ in range(2):
        kv.write(vel, path)
    assert_same(kv.read(path).layers, vel.layers)
    zarr.open_array(path / "layers/Ms", mode="r+")[0, 0] += 1
    assert_kept(partial(kv.write, vel), path)


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr", ".rds"])
def test_the_users_own_data_are_kept_unless_told(tree, result, suffix, tmp_path):
    selected, host = tree.copy(), tree.copy()
    kv.pp.select_genes(selected)
    kv.add_results(host, result)
    for number, own in enumerate((tree, selected, host)):
        kv.write(own, path := tmp_path / f"{number}{suffix}")
        assert_kept(partial(kv.write, result), path)


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_a_result_that_was_annotated_since_is_kept(result, suffix, tmp_path):
    kv.write(result, path := tmp_path / f"vel{suffix}")
    mine = kv.read(path).copy()
    mine.obs["mine"] = 1
    for save in (partial(kv.write, mine), mine.write_h5ad if suffix == ".h5ad" else mine.write_zarr):
        save(path)
        assert_kept(partial(kv.write, result), path)
    with h5py.File(path, "r+") if suffix == ".h5ad" else nullcontext(zarr.open_group(path, mode="r+")) as root:
        root["obs/true_time"][0] = -1
    assert_kept(partial(kv.write, result), path)


def test_a_result_that_r_has_saved_again_is_kept(result, robjects, tmp_path):
    kv.write(result, path := tmp_path / "vel.rds")
    robjects.r("function(path) { x <- readRDS(path); x$mine <- 1; saveRDS(x, path, compress = FALSE) }")(str(path))
    assert_kept(partial(kv.write, result), path)


def test_other_pages_and_folders_are_kept(result, tmp_path, monkeypatch):
    monkeypatch.setattr("kappavelo.reporting.page._render", lambda *_, **__: "<h2>Genes</h2>")
    (page := tmp_path / "page.html").write_text("<p>notes</p>")
    assert_kept(partial(kv.report, result), page)
    page.write_bytes(page.read_bytes().replace(b"<h2>Genes", b"<h2>GENES"))
    assert_kept(partial(kv.report, result), page)
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr/notes.txt").write_text("notes")
    assert_kept(partial(kv.write, result), tmp_path / "notes.zarr")


def test_a_copy_of_a_result_is_still_ours(result, tmp_path):
    kv.write(result, tmp_path / "first.h5ad")
    kv.write(result[:100].copy(), shutil.copy(tmp_path / "first.h5ad", tmp_path / "second.h5ad"))
    assert kv.read(tmp_path / "second.h5ad").n_obs == 100


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
COLUMNS = st.one_of(
    *(
        st.lists(values, min_size=4, max_size=4).map(partial(pd.Series, dtype=dtype))
        for values, dtypes in [
            (TEXT | st.none(), [object, "string", "str", "category", pd.CategoricalDtype(ordered=True)]),
            (st.integers(-100, 100), ["int8", "int64", "category", object]),
            (st.integers(-(2**62), 2**62) | st.none(), ["Int64", object]),
            (st.booleans() | st.none(), ["boolean", "category", object]),
            (st.floats(width=32), ["float32", "float64", "Float64", "category", object]),
        ]
        for dtype in dtypes
    )
)


def values_of(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
@example(columns=[pd.Series([0, None, 2**53 + 1, None], dtype=object)], names=list("abcd"))
@given(columns=st.lists(COLUMNS, min_size=1, max_size=4), names=st.lists(TEXT, min_size=4, max_size=4, unique=True))
def test_any_annotation_comes_back(suffix, columns, names, tmp_path):
    table = pd.DataFrame({f"é {number}": column for number, column in enumerate(columns)}).set_axis(pd.Index(names))
    layers = {"spliced": np.eye(4), "unspliced": np.eye(4)}
    adata = anndata.AnnData(obs=table, var=table, layers=layers, obsm={"table": table}, uns={"a": {"table": table}})
    types = adata.obs.dtypes
    kv.write(adata, tmp_path / f"a{suffix}", overwrite=True)
    again = kv.read(tmp_path / f"a{suffix}")
    for found in (again.obs, again.var, again.obsm["table"], again.uns["a"]["table"]):
        assert list(found.index) == names
        assert {name: values_of(found[name]) for name in found} == {name: values_of(table[name]) for name in table}
    assert adata.obs.dtypes.equals(types)


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr", ".rds"])
def test_columns_without_a_type_in_the_format_are_saved_as_text(tree, suffix, tmp_path):
    few = tree[:3].copy()
    few.obs["day"] = pd.to_datetime(["2020-01-02", None, "2020-01-03"])
    few.obs["mixed"] = [1, "one", None]
    few.obs["bin"] = pd.cut([1, 1, 3], [0, 2, 4])
    kv.write(few, tmp_path / f"a{suffix}")
    obs = kv.read(tmp_path / f"a{suffix}").obs
    assert pd.to_datetime(obs["day"].astype(object)).tolist() == few.obs["day"].tolist()
    assert values_of(obs["mixed"]) == ["1", "one", None]
    assert values_of(obs["bin"]) == ["(0, 2]", "(0, 2]", "(2, 4]"]


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(result, suffix, tmp_path):
    kv.write(result, path := tmp_path / f"vel{suffix}")
    broken = result.copy()
    broken.uns["unsaveable"] = object()
    with pytest.raises(kv.InputError, match=r"cannot be written.*unsaveable"):
        kv.write(broken, path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same_result(kv.read(path), result)


def test_cluster_names_with_slashes_are_saved(tree, tmp_path):
    tree.obs["clusters"] = tree.obs["clusters"].cat.rename_categories(lambda name: name.replace(" ", "/"))
    vel = kv.kappa_velo(tree, cluster_key="clusters", lineage=[("stage/1", "stage/2")])
    kv.write(vel, tmp_path / "vel.h5ad")
    assert_same(kv.read(tmp_path / "vel.h5ad").uns, vel.uns)
