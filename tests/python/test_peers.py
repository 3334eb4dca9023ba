"""With the real scVelo and CellRank, which have a venv of their own."""

import kappavelo as kv
import numpy as np
import pytest
from helpers import assert_same, cosines

scvelo = pytest.importorskip("scvelo")
scanpy = pytest.importorskip("scanpy")
cellrank = pytest.importorskip("cellrank")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_scvelo_takes_our_result_and_keeps_our_arrows(tree, method):
    vel = method(tree)
    ours = vel.obsm["velocity_umap"].copy()
    scvelo.pl.velocity_embedding_stream(vel, basis="umap", color=vel.var_names[0], show=False)
    assert_same(vel.obsm["velocity_umap"], ours)
    scvelo.tl.velocity_graph(vel, show_progress_bar=False)
    assert_same(vel.obsm["velocity_umap"], ours)
    scvelo.tl.velocity_embedding(theirs := vel.copy(), basis="umap")
    assert np.nanmean(cosines(theirs.obsm["velocity_umap"], ours)) > 0.7
    # velocity_graph marks every arrow as out of date.
    kv.tl.project(vel)
    scvelo.pl.velocity_embedding_stream(vel, basis="umap", color="clusters", show=False)
    assert_same(vel.obsm["velocity_umap"], ours)


def test_scanpy_works_on_x_and_leaves_the_result_alone(result):
    before = result.copy()
    scanpy.pp.log1p(result)
    assert_same(result.X, before.X.log1p(), 1e-6)
    scanpy.pp.scale(result)
    np.testing.assert_allclose(result.X.std(axis=0, ddof=1), 1, rtol=1e-3)
    assert_same(result.layers, before.layers)


def test_scvelos_confidence_is_not_drawn_as_ours(resting):
    vel = resting.copy()
    scvelo.tl.velocity_graph(vel, show_progress_bar=False)
    scvelo.tl.velocity_confidence(vel)
    assert vel.obs["velocity_confidence"].median() > 0.5
    assert kv.pl.confidence(vel).collections[0].get_array().max() < 0.5


@pytest.fixture(scope="module")
def half_pancreas(pancreas):
    """Without SLEPc, CellRank's time grows with the cube of the cells."""
    return kv.kappa_velo(pancreas[::2], cluster_key="clusters")


def test_cellrank_finds_endocrine_terminal_states(half_pancreas):
    kernel = cellrank.kernels.VelocityKernel(half_pancreas.copy()).compute_transition_matrix(show_progress_bar=False)
    estimator = cellrank.estimators.GPCCA(kernel).fit(cluster_key="clusters", n_states=5).predict_terminal_states()
    states = {state.split("_")[0] for state in estimator.terminal_states.cat.categories}
    assert {"Alpha", "Beta"} <= states


@pytest.mark.parametrize("data", ["result", "half_pancreas"])
def test_cellrank_runs_on_our_transitions(data, request):
    kv.tl.fates(vel := request.getfixturevalue(data).copy())
    kernel = cellrank.kernels.PrecomputedKernel(vel, obsp_key="velocity_transitions")
    estimator = cellrank.estimators.GPCCA(kernel).fit(cluster_key="clusters", n_states=3 if data == "result" else 6)
    estimator.predict_terminal_states().predict_initial_states().compute_fate_probabilities(show_progress_bar=False)
    theirs, (start,) = estimator.fate_probabilities, estimator.initial_states.cat.categories
    assert start.split("_")[0] in vel.obs["initial_state"].cat.categories
    assert len(theirs.names) > 1
    assert theirs.X.min() >= 0
    np.testing.assert_allclose(theirs.X.sum(axis=1), 1, atol=1e-3)
    for name in theirs.names:
        assert np.corrcoef(theirs[name].X.ravel(), vel.obsm["fate_probabilities"][name])[0, 1] > 0.5


def test_veloviz_takes_scvelos_velocities(tree):
    tree.X = tree.layers["spliced"].copy()
    scvelo.pp.normalize_per_cell(tree)
    scanpy.pp.neighbors(tree, use_rep="X")
    scvelo.pp.moments(tree)
    scvelo.tl.velocity(tree, mode="deterministic")
    kv.tl.veloviz(tree)
    assert kv.metrics.trajectory_consistency(tree.obsm["X_veloviz"], tree.obsm["X_umap"]) > 0.2
    assert np.isfinite(tree.obsm["velocity_veloviz"]).all()
