from pathlib import Path

import anndata
import kappavelo as kv
import pytest
from helpers import assert_same, assert_same_result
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


def test_only_an_earlier_result_is_replaced(tree, result, tmp_path):
    kv.write(tree, counts := tmp_path / "counts.h5ad")
    (tmp_path / "link.h5ad").symlink_to(counts)
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr/notes.txt").touch()
    before = counts.read_bytes()
    for name in ("counts.h5ad", "link.h5ad"):
        with pytest.raises(kv.InputError, match="is the input"):
            kv.write(kv.kappa_velo(kv.read(counts)), tmp_path / name)
    for name in ("counts.h5ad", "notes.zarr"):
        with pytest.raises(kv.InputError, match="no kappavelo result"):
            kv.write(result, tmp_path / name)
    assert counts.read_bytes() == before


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(result, suffix, tmp_path):
    kv.write(result, path := tmp_path / f"vel{suffix}")
    broken = result.copy()
    broken.uns["unsaveable"] = object()
    with pytest.raises(anndata._io.specs.registry.IORegistryError):
        kv.write(broken, path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same_result(kv.read(path), result)


def test_cluster_names_with_slashes_are_saved(tree, tmp_path):
    tree.obs["clusters"] = tree.obs["clusters"].cat.rename_categories(lambda name: name.replace(" ", "/"))
    vel = kv.kappa_velo(tree, cluster_key="clusters", lineage=[("stage/1", "stage/2")])
    kv.write(vel, tmp_path / "vel.h5ad")
    assert_same(kv.read(tmp_path / "vel.h5ad").uns, vel.uns)
