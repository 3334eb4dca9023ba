"""The single steps, as the manual gives them, and the methods that are made of them."""

import kappavelo as kv
import numpy as np
import pytest
from helpers import assert_same, assert_same_result, dense
from kappavelo import methods
from kappavelo.cli import main
from kappavelo.data.cache import CellCache
from kappavelo.tl._velocities import store_velocities


def prepare(adata):
    kv.pp.select_genes(adata)
    kv.pp.normalize(adata)
    kv.pp.pca(adata)
    kv.pp.filter_genes(adata)
    kv.pp.neighbors(adata)
    kv.pp.smooth(adata)


def prepare_as_published(adata, min_counts=None, average=True):
    kv.pp.select_genes(adata, preset="paper", min_counts=min_counts)
    kv.pp.filter_genes(adata)
    kv.pp.normalize(adata)
    kv.pp.pca(adata, preset="paper")
    kv.pp.neighbors(adata)
    kv.pp.smooth(adata, average=average)


def kappa(adata):
    prepare(adata)
    kv.tl.fit_flow(adata)


def published_kappa(adata):
    prepare_as_published(adata)
    for step in (kv.tl.fit_kinetics, kv.tl.fit_kappa, kv.tl.filter_likelihood, kv.tl.velocity, kv.tl.direction):
        step(adata)
    kv.pp.filter_genes(adata)


def eco(adata):
    prepare(adata)
    kv.tl.mutual_neighbors(adata)


def published_eco(adata):
    prepare_as_published(adata, min_counts=3, average=False)
    kv.tl.mutual_neighbors(adata, preset="paper")


@pytest.mark.parametrize("has_embedding", [True, False])
@pytest.mark.parametrize(
    ("steps", "method", "preset"),
    [
        (kappa, kv.kappa_velo, "default"),
        (published_kappa, kv.kappa_velo, "paper"),
        (eco, kv.eco_velo, "default"),
        (published_eco, kv.eco_velo, "paper"),
    ],
)
def test_the_single_steps_equal_the_one_call(tree, steps, method, preset, has_embedding):
    del tree.layers["true_velocity"]
    if not has_embedding:
        del tree.obsm["X_umap"]
    expected = method(tree, preset=preset)
    steps(tree)
    kv.tl.pseudotime(tree)
    kv.tl.transitions(tree)
    if has_embedding:
        kv.tl.project(tree)
    else:
        kv.tl.embed(tree, "force")
    kv.pp.expression(tree)
    assert_same_result(tree, expected, slots=("X", "layers", "obs", "var", "obsm", "obsp", "uns"))


@pytest.mark.parametrize(
    "step",
    [
        lambda adata: kv.pp.select_genes(adata, preset="Paper", n_top_genes=100),
        lambda adata: kv.pp.pca(adata, preset="Paper", n_pcs=10),
        lambda adata: kv.tl.mutual_neighbors(adata, preset="Paper", smooth=True),
        lambda adata: kv.kappa_velo(adata, preset="Paper"),
    ],
)
def test_an_unknown_preset_is_refused_whatever_else_is_given(result, step):
    with pytest.raises(kv.InputError, match="Unknown preset 'Paper'"):
        step(result)


def test_one_entry_brings_a_method_to_the_command_line_and_the_report(tree, tmp_path, monkeypatch):
    def halved(adata, *, cluster_key):
        kv.tl.fit_flow(adata)
        store_velocities(CellCache.of(adata), adata.layers["velocity"] / 2, "half-velo", "default")
        kv.tl.direction(adata, cluster_key=cluster_key)

    monkeypatch.setattr(methods, "METHODS", [*methods.METHODS, methods.Method("half-velo", "default", halved)])
    monkeypatch.chdir(tmp_path)
    kv.write(tree, "in.h5ad")
    assert main(["run", "in.h5ad", "-o", "out.h5ad", "--method", "half", "--report", "page.html"]) == 0
    assert_same(kv.read("out.h5ad").layers["velocity"], kv.kappa_velo(tree).layers["velocity"] / 2)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "half-velo" in page
    assert "The run was repeated twice" in page


def test_x_is_the_normalised_counts_and_shares_nothing_with_the_layers(result):
    before = result.copy()
    assert_same(result.X, dense(result.layers["spliced"]) / result.obs[["velocity_size_factor"]].to_numpy(), 1e-6)
    np.log1p(result.X.data, out=result.X.data)
    result.X.data[::2] = 0
    result.X.eliminate_zeros()
    assert_same(result.layers, before.layers)


def test_a_users_x_is_left_alone(result):
    result.X = own = np.ones(result.shape, np.float32)
    kv.pp.expression(result)
    assert result.X is own
