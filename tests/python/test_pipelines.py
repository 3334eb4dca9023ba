"""What `kappa_velo` and `eco_velo` promise for any input."""

import gc
import os
import subprocess
import sys
import weakref
from functools import partial

import anndata
import kappavelo as kv
import numpy as np
import pytest
from helpers import SEEDS, assert_same, assert_same_result, cosines, dense
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

every_method = pytest.mark.parametrize(
    "method",
    [partial(method, preset=preset) for method in (kv.kappa_velo, kv.eco_velo) for preset in ("default", "paper")],
    ids=["kappa", "kappa-paper", "eco", "eco-paper"],
)


@every_method
def test_the_result_has_every_cell_and_the_documented_slots(tree, method):
    before = tree.copy()
    vel = method(tree)
    assert_same_result(tree, before)
    assert vel.obs_names.equals(tree.obs_names)
    assert_same(vel.obs[tree.obs.columns], tree.obs)
    assert_same(vel.layers["unspliced"], tree[:, vel.var_names].layers["unspliced"])
    assert_same(vel.obsm["X_umap"], tree.obsm["X_umap"])
    for name in ("Ms", "Mu", "velocity"):
        assert vel.layers[name].dtype == np.float32
        assert np.isfinite(vel.layers[name]).all()
    assert vel.var["velocity_genes"].dtype == bool
    assert vel.obs[["velocity_confidence", "velocity_pseudotime"]].stack().between(0, 1).all()
    np.testing.assert_allclose(vel.obs["velocity_length"], np.linalg.norm(vel.layers["velocity"], axis=1), rtol=1e-4)
    assert (np.isfinite(vel.obsm["velocity_umap"]).all(axis=1) == vel.obs["velocity_defined"]).all()
    assert (vel.obsp["connectivities"] != vel.obsp["connectivities"].T).nnz == 0
    assert sorted([*vel.var_names, *vel.uns["kappavelo"]["left_out"].index]) == sorted(tree.var_names)


def test_every_gene_of_the_published_method_has_readable_rates(tree):
    rates = kv.kappa_velo(tree, preset="paper").var[["alpha", "beta", "gamma", "u_scale", "u_switch", "likelihood"]]
    assert np.isfinite(rates).all(axis=None)
    assert (rates > 0).all(axis=None)


@every_method
def test_any_number_of_threads_gives_the_same_bits(tree, method):
    assert_same_result(method(tree, n_threads=1), method(tree, n_threads=5))


@given(
    st.lists(
        st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array]), min_size=2, max_size=2
    ),
    st.sampled_from([np.uint16, np.int32, np.int64, np.float32, np.float64]),
)
@settings(max_examples=10)
def test_the_form_of_the_counts_does_not_matter(_tree, _result, forms, dtype):
    tree = _tree.copy()
    for name, form in zip(("spliced", "unspliced"), forms, strict=True):
        tree.layers[name] = form(dense(tree.layers[name]).astype(dtype))
    assert_same_result(kv.kappa_velo(tree, cluster_key="clusters"), _result)


@every_method
@given(seed=st.integers(0, 1000))
@settings(max_examples=3)
def test_the_order_of_cells_and_genes_does_not_matter(_tree, method, seed):
    rng, expected = np.random.default_rng(seed), method(_tree)
    view = _tree[rng.permutation(_tree.n_obs)][:, rng.permutation(_tree.n_vars)]
    found = method(view)[expected.obs_names, expected.var_names]
    assert view.is_view
    assert_same(found.layers, expected.layers, 2e-3)
    assert_same(found.obsm["velocity_umap"], expected.obsm["velocity_umap"], 2e-2)


def test_a_backed_file_gives_the_same(tree, result, tmp_path):
    tree.X = tree.layers["spliced"]
    tree.write_h5ad(tmp_path / "tree.h5ad")
    backed = anndata.read_h5ad(tmp_path / "tree.h5ad", backed="r")
    assert_same_result(kv.kappa_velo(backed, cluster_key="clusters"), result)


@every_method
def test_a_cell_without_counts_gets_no_arrow_and_leaves_the_others_alone(tree, method):
    expected = method(tree[1:])
    for name in ("spliced", "unspliced"):
        tree.layers[name] = dense(tree.layers[name]) * (np.arange(tree.n_obs) > 0)[:, None]
    found = method(tree)
    assert not found.layers["velocity"][0].any()
    assert np.isnan(found.obsm["velocity_umap"][0]).all()
    assert found.obs.iloc[0][["velocity_confidence", "velocity_defined"]].tolist() == [0, False]
    assert_same(found[1:].layers, expected.layers, 2e-3)
    assert found.obsp["distances"].getnnz(axis=1).all()


@every_method
def test_batches_share_their_neighbours_and_keep_their_counts(method):
    simulation = kv.simulate.counts("line", n_cells=600, n_genes=200, batches=[(1, 1), (0.5, 2)])
    vel = method(simulation, batch_key="batch")
    source, target = vel.obsp["distances"].nonzero()
    assert np.mean(source % 2 != target % 2) > 0.25
    assert_same(vel.layers["spliced"], simulation[:, vel.var_names].layers["spliced"])


def test_neighbours_come_from_the_users_embedding(tree):
    vel = kv.kappa_velo(tree, use_rep="X_umap")
    source, target = vel.obsp["distances"].nonzero()
    apart = np.linalg.norm(tree.obsm["X_umap"][source] - tree.obsm["X_umap"][target], axis=1)
    np.testing.assert_allclose(np.asarray(vel.obsp["distances"][source, target])[0], apart, atol=1e-2)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_repeated_gene_names_are_both_kept(tree, result):
    first, second = result.var_names[:2]
    tree.var_names = tree.var_names.where(tree.var_names != second, first)
    assert list(kv.kappa_velo(tree).var_names[:2]) == [first, f"{first}-1"]


def test_fractional_counts_are_taken(tree):
    for name in ("spliced", "unspliced"):
        values = tree.layers[name] = tree.layers[name].astype(np.float32)
        values.data += np.random.default_rng(0).choice([0, 0.5, 1 / 3], values.nnz)
    assert kv.metrics.cosine(kv.kappa_velo(tree), tree).mean() > 0.7


def test_nuclei_are_pointed_out(tree, caplog):
    tree.layers["unspliced"] = tree.layers["unspliced"] * 10
    assert kv.kappa_velo(tree).obs["velocity_unspliced_share"].median() > 0.5
    assert "single nuclei" in caplog.text


def test_input_without_an_embedding_gets_one_with_arrows():
    trees = [kv.kappa_velo(kv.simulate.counts(n_cells=700, n_genes=240, depth=4000, random_state=i)) for i in SEEDS]
    kept = [kv.metrics.trajectory_consistency(vel.obsm["X_force"], vel.obs[["true_time", "branch"]]) for vel in trees]
    assert np.mean(kept) > 0.5
    assert min(kv.metrics.cbdir(vel, [("stage 1", "stage 2")], cluster_key="clusters").item() for vel in trees) > 0.5


def test_eco_velo_points_forwards_and_leaves_out_the_genes_given(tree):
    vel = kv.eco_velo(tree, exclude_genes=["gene1", "gene2", "not in the data"])
    assert vel.obs["velocity_defined"].mean() >= 0.95
    assert cosines(vel.layers["velocity"], tree[:, vel.var_names].layers["true_velocity"]).mean() > 0.6
    assert set(vel.uns["kappavelo"]["left_out"].loc[["gene1", "gene2"], "reason"]) == {"excluded by the user"}


def test_published_eco_velo_marks_cells_without_a_mutual_neighbour(pancreas):
    vel = kv.eco_velo(pancreas, preset="paper")
    alone = ~vel.obs["velocity_defined"].to_numpy()
    assert 0.2 < alone.mean() < 0.8
    assert not vel.layers["velocity"][alone].any()


def test_published_eco_velo_searches_large_data_in_groups(tree, monkeypatch):
    monkeypatch.setattr("kappavelo.tl._eco._PUBLISHED_GROUP", tree.n_obs // 2)
    vel = kv.eco_velo(tree, preset="paper")
    cells, partners = vel.obsp["velocity_transitions"].nonzero()
    time = tree.obs["true_time"].to_numpy()
    assert len(set(cells)) > 0.1 * tree.n_obs
    assert np.median(time[partners] - time[cells]) > 0


def test_very_few_real_cells_still_get_a_verdict(real_data):
    assert not kv.kappa_velo(kv.read(real_data / "data/hek.h5ad")).uns["kappavelo"]["direction"]["supported"]


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, env=os.environ | environment
    )


def test_heavy_libraries_stay_off_the_default_path():
    code = """
import sys, kappavelo as kv
print(*sys.modules)
kv.kappa_velo(kv.simulate.counts(n_cells=100, n_genes=50))
print(*sys.modules)"""
    on_import, after_run = (set(line.split()) for line in python(code).stdout.splitlines())
    assert not on_import & {"numpy", "anndata", "numba"}
    assert not after_run & {"matplotlib", "umap", "pynndescent", "openTSNE", "rpy2"}


def test_a_progress_bar_leaves_no_thread_to_hang_a_fork():
    code = """
import sys, threading, time
from kappavelo.runtime.progress import step
from kappavelo.runtime.threads import in_threads
with step("Waiting"):
    in_threads(time.sleep, [0.6] * 3)
print("tqdm" in sys.modules, threading.active_count())"""
    assert python(code).stdout.split() == ["True", "1"]


def test_compiling_is_announced_once(tmp_path):
    code = "import kappavelo as kv; kv.pp.normalize(kv.simulate.counts(n_cells=50, n_genes=20))"
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert first.count("Compiling") == 1
    assert not second


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"cluster_key": "clusters", "batch_key": "branch"}])
def test_a_result_gives_its_memory_back_as_soon_as_it_is_dropped(tree, options, request):
    request.addfinalizer(gc.enable)
    gc.disable()
    dropped = weakref.ref(kv.kappa_velo(tree, **options))
    assert dropped() is None
