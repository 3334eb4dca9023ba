"""A result in the user's full object."""

import anndata
import kappavelo as kv
import numpy as np
import pytest
from helpers import assert_same, dense
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

OF_A_GENE = ("phase", "gene", "kappa")


@pytest.fixture(scope="module")
def _part(_tree):
    return kv.kappa_velo(_tree, cluster_key="clusters", exclude_genes=["gene3"])


@pytest.fixture
def full(tree):
    tree.X = tree.layers["spliced"].log1p()
    tree.obsp["distances"] = sparse.eye(tree.n_obs, format="csr")
    tree.var["gamma"] = "mine"
    return tree


@pytest.fixture
def host(full, _part):
    kv.add_results(joined := full.copy(), _part)
    return joined


def test_nothing_of_the_users_changes(full, host, _part):
    assert_same(host.X, full.X)
    assert_same(host.layers, full.layers)
    for slot in ("obs", "var", "obsm", "obsp"):
        for key, value in getattr(full, slot).items():
            assert_same(getattr(host, slot)[key], value)
    assert_same(host.obsm["velocity_umap"], _part.obsm["velocity_umap"])
    assert_same(host.var["lag_q_value"][_part.var_names], _part.var["lag_q_value"])
    assert np.isnan(host.var["lag_q_value"]["gene3"])


@pytest.mark.parametrize("name", kv.pl.__all__)
def test_every_plot_draws_what_it_draws_of_the_result(host, _part, name):
    vel, gene = _part.copy(), [_part.var["lag_q_value"].idxmin()] * (name in OF_A_GENE)

    def pixels(adata):
        if name == "graph":
            kv.tl.veloviz(adata)
        if name == "compare":
            adata.obs["half"] = np.arange(adata.n_obs) % 2
            kv.tl.compare(adata, "half")
        figure = np.ravel(getattr(kv.pl, name)(adata, *gene))[0].figure
        figure.canvas.draw()
        return np.asarray(figure.canvas.buffer_rgba())

    np.testing.assert_array_equal(pixels(host), pixels(vel))


def test_any_gene_colours_the_cells(host):
    drawn = kv.pl.stream(host, color="gene3").collections[0].get_array()
    np.testing.assert_allclose(np.sort(drawn), np.sort(dense(host[:, "gene3"].X).ravel()))


@given(st.integers(0, 1000))
@settings(max_examples=5)
def test_each_cell_gets_its_own_result_or_none(_tree, _part, seed):
    rng = np.random.default_rng(seed)
    mine, vel = _tree[rng.permutation(_tree.n_obs)[:600]].copy(), _part[rng.permutation(_tree.n_obs)[:600]].copy()
    kv.add_results(mine, vel)
    shared = mine.obs_names.isin(vel.obs_names)
    own = vel[mine.obs_names[shared]].copy()
    assert_same(mine.obsm["kappavelo_velocity"][shared], own.layers["velocity"])
    assert_same(mine.obsm["velocity_umap"][shared], own.obsm["velocity_umap"])
    assert_same(mine.obs["velocity_pseudotime"][shared], own.obs["velocity_pseudotime"])
    assert mine.obs["velocity_defined"].tolist() == shared.tolist()
    assert np.isnan(mine.obsm["velocity_umap"][~shared]).all()
    assert kv.pl.stream(mine).collections


def test_an_embedding_that_differs_gets_its_own_arrows(full, _part):
    full.obsm["X_umap"] = -full.obsm["X_umap"]
    kv.add_results(full, _part)
    assert_same(full.obsm["velocity_umap"], -_part.obsm["velocity_umap"], 1e-4)


def test_the_object_is_saved_and_subset_like_any_other(host, tmp_path):
    host.write_h5ad(tmp_path / "mine.h5ad")
    late = anndata.read_h5ad(tmp_path / "mine.h5ad")[host.obs["true_time"] > 8, :50].copy()
    kv.tl.direction(late)
    assert late.uns["kappavelo"]["direction"]["n_cells"] == late.n_obs
    assert late.uns["kappavelo"]["direction"]["supported"]
    kv.report(late, tmp_path / "report.html", color="gene3")
    with pytest.raises(kv.InputError):
        kv.write(late, tmp_path / "mine.h5ad")


def test_a_second_result_replaces_the_first_whole(full, host):
    kv.tl.veloviz(host)
    second = kv.eco_velo(host)
    kv.add_results(host, second)
    kv.add_results(full, kv.eco_velo(full))
    assert set(host.obs) == set(full.obs)
    assert set(host.var) == set(full.var)
    assert set(host.obsp) == set(full.obsp)
    assert_same(host.obsm["velocity_umap"], full.obsm["velocity_umap"])


def test_r_gets_the_result_as_an_alternative_experiment(host, _part, robjects):
    sce = kv.to_sce(host)
    assert list(robjects.r("function(x) c(nrow(x), nrow(SingleCellExperiment::altExp(x, 'velocity')))")(sce)) == [
        host.n_vars,
        _part.n_vars,
    ]


def test_the_natural_mistakes_are_refused_and_change_nothing(full, _part):
    before = full.copy()
    with pytest.raises(kv.InputError, match="add_results"):
        kv.attach(full, _part)
    with pytest.raises(kv.InputError, match="Give your"):
        kv.add_results(_part.copy(), full)
    full.obs_names = "other " + full.obs_names
    with pytest.raises(kv.InputError, match="No cell matches"):
        kv.add_results(full, _part)
    assert_same(full.layers, before.layers)
    assert list(full.obs) == list(before.obs)
