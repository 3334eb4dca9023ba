"""Starts, ends and fate probabilities."""

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_result
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.core.fates.walk import absorbed
from kappavelo.core.simulation.count_simulation import FORK_TIME
from mixtures import side_by_side
from scipy import sparse

ENDS = ["stage 5A", "stage 5B"]


def fates(vel):
    return vel.obsm["fate_probabilities"]


def states(vel, kind):
    return list(vel.obs[f"{kind}_state"].cat.categories)


@pytest.fixture(scope="module")
def _fated(_result):
    kv.tl.fates(vel := _result.copy())
    return vel


@pytest.fixture
def fated(_fated):
    return _fated.copy()


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_solver_gives_the_limit_of_a_long_walk(seed, n_ends):
    rng, end = np.random.default_rng(seed), np.r_[np.arange(n_ends), np.full(40 - n_ends, -1)]
    steps = rng.random((40, 40)) * (rng.random((40, 40)) < 0.2) + np.eye(40, k=-1) + np.eye(40)
    steps /= steps.sum(axis=1, keepdims=True)
    stopped = np.where(end[:, None] < 0, steps, np.eye(40))
    expected = np.linalg.matrix_power(stopped, 2**20)[:, :n_ends]
    np.testing.assert_allclose(absorbed(sparse.csr_matrix(steps), end), expected, atol=1e-4)


def test_a_fair_walk_on_a_long_line_ends_in_proportion_to_its_place():
    steps = sparse.diags([0.5, 0.5], [-1, 1], (5000, 5000), format="csr")
    found = absorbed(steps, np.r_[0, np.full(4998, -1), 1])
    np.testing.assert_allclose(found[:, 1], np.linspace(0, 1, 5000), atol=1e-3)


def test_trees_have_one_start_and_two_ends_and_cells_reach_their_own():
    right = []
    for seed in range(4):
        kv.tl.fates(vel := kv.kappa_velo(kv.simulate.counts("tree", random_state=seed)), "clusters")
        assert (states(vel, "initial"), list(fates(vel))) == (["stage 1"], ENDS)
        time, branch = vel.obs["true_time"], vel.obs["branch"]
        right.append(np.mean((fates(vel).to_numpy().argmax(axis=1) == branch)[time > FORK_TIME]))
        np.testing.assert_allclose(fates(vel)["stage 5B"][time < FORK_TIME / 2], branch.mean(), atol=0.15)
        np.testing.assert_allclose(fates(vel).sum(axis=1), 1)
    assert np.mean(right) >= 0.95


def test_undecided_cells_have_the_shares_of_unequal_branches():
    tree = kv.simulate.counts("tree", n_cells=3000, n_genes=300)
    tree = tree[(tree.obs["branch"] == 0) | (np.arange(3000) % 4 == 0)].copy()
    kv.tl.fates(vel := kv.kappa_velo(tree), "clusters")
    np.testing.assert_allclose(fates(vel)["stage 5B"][vel.obs["true_time"] < FORK_TIME / 2], 0.2, atol=0.15)


def test_labels_only_name_the_states(tree, fated):
    kv.tl.fates(vel := kv.kappa_velo(tree))
    assert (states(vel, "initial"), list(fates(vel))) == (["start"], ["end_1", "end_2"])
    assert_same(np.sort(fates(vel), axis=1), np.sort(fates(fated), axis=1), 1e-6)


def test_the_order_of_cells_and_the_threads_change_nothing(result, fated):
    kv.tl.fates(mixed := result[np.random.default_rng(0).permutation(result.n_obs)].copy())
    assert_same(fates(mixed).loc[fated.obs_names], fates(fated), 1e-3)
    kv.tl.fates(result, n_threads=1)
    assert_same_result(result, fated)


def test_a_cycle_and_a_resting_tissue_have_no_fates_and_say_why(resting, caplog, tmp_path):
    cycle = kv.kappa_velo(kv.simulate.counts("cycle", n_cells=700, n_genes=240))
    for vel, cause in ((cycle, "cycle"), (resting.copy(), "too weak")):
        caplog.clear()
        kv.tl.fates(vel)
        assert cause in caplog.text
        assert fates(vel).shape == (vel.n_obs, 0)
        assert vel.obs[["initial_state", "terminal_state"]].isna().all(axis=None)
        kv.write(vel, tmp_path / "vel.h5ad")
        with pytest.raises(kv.InputError, match=cause):
            kv.tl.drivers(kv.read(tmp_path / "vel.h5ad"), "end")
    kv.tl.fates(vel, terminal=["type A"])
    assert fates(vel).empty


def test_bystanders_get_no_fate():
    line, others = (kv.simulate.counts(shape, n_cells=700, n_genes=240) for shape in ("line", "resting"))
    kv.tl.fates(vel := kv.kappa_velo(side_by_side(line=line, others=others)), "part")
    assert fates(vel)["line"].notna().tolist() == (vel.obs["part"] == "line").tolist()


def test_own_ends_are_clusters_or_cells(result):
    kv.tl.fates(by_name := result.copy(), terminal=ENDS)
    cells = {name: result.obs_names[result.obs["clusters"] == name] for name in ENDS}
    kv.tl.fates(result, terminal=cells)
    assert_same(fates(result), fates(by_name))
    assert (fates(result).loc[cells["stage 5A"], "stage 5A"] == 1).all()
    assert fates(result)["stage 5B"][result.obs["clusters"] == "stage 4B"].min() > 0.9


@pytest.mark.parametrize("terminal", [["nowhere"], [], {"a": ["cell1"], "b": ["cell1"]}, {"a": ["nobody"]}])
def test_bad_ends_are_refused_and_change_nothing(fated, _fated, terminal):
    with pytest.raises(kv.InputError):
        kv.tl.fates(fated, terminal=terminal)
    assert_same_result(fated, _fated)


def test_the_users_own_states_are_never_replaced(tree, fated):
    tree.obs["terminal_state"] = "mine"
    vel = kv.kappa_velo(tree)
    for write in (lambda: kv.tl.fates(vel), lambda: kv.add_results(tree, fated)):
        with pytest.raises(kv.InputError, match="terminal_state"):
            write()
    assert len(kv.tl.drivers(vel, "end_1")) == vel.n_vars
    assert {*vel.obs["terminal_state"], *tree.obs["terminal_state"]} == {"mine"}


def test_new_velocities_take_the_fates_with_them(fated):
    again = kv.eco_velo(fated)
    kv.tl.fit_flow(fated)
    for vel in (again, fated):
        assert not {"terminal_state", "fate_probabilities", "fates"} & {*vel.obs, *vel.obsm, *vel.uns["kappavelo"]}


def test_fates_of_changed_velocities_are_found_again(fated, caplog):
    before = kv.tl.drivers(fated, "stage 5A")
    fated.layers["velocity"] = 2 * fated.layers["velocity"]
    pd.testing.assert_frame_equal(kv.tl.drivers(fated, "stage 5A"), before, atol=1e-3)
    assert "since the stored fates" in caplog.text


@pytest.mark.parametrize("suffix", ["h5ad", "zarr", "rds"])
def test_fates_are_saved_whole(fated, suffix, tmp_path, caplog, request):
    if suffix == "rds":
        request.getfixturevalue("robjects")
    kv.tl.cluster_flow(fated)
    expected = kv.tl.drivers(fated, "stage 5B")
    kv.write(fated, path := tmp_path / f"vel.{suffix}")
    found = kv.read(path)
    assert_same(fates(found), fates(fated))
    pd.testing.assert_series_equal(found.obs["terminal_state"], fated.obs["terminal_state"])
    for key in ("fates", "cluster_flow", "drivers"):
        assert found.uns["kappavelo"][key].to_numpy().tolist() == fated.uns["kappavelo"][key].to_numpy().tolist()
    pd.testing.assert_frame_equal(kv.tl.drivers(found, "stage 5B"), expected, atol=1e-5)
    assert not caplog.text


def test_any_cluster_name_can_be_saved_and_stays_text(result, tmp_path):
    result.obs["clusters"] = result.obs["clusters"].cat.rename_categories({ENDS[0]: "NK/T", ENDS[1]: r"<b>$^^$"})
    kv.tl.fates(result)
    kv.write(result, tmp_path / "vel.zarr")
    found = kv.read(tmp_path / "vel.zarr")
    assert list(fates(found)) == [r"<b>$^^$", "NK_T"]
    assert_same(kv.tl.drivers(found, "NK/T"), kv.tl.drivers(result, "NK_T"))
    kv.pl.heatmap(found, fate=r"<b>$^^$").figure.draw_without_rendering()
    kv.report(found, tmp_path / "report.html")
    assert "<b>$" not in (tmp_path / "report.html").read_text()


def test_fates_come_into_the_full_object_or_are_found_there(tree, result, fated, tmp_path):
    kv.add_results(carried := tree[::-1].copy(), fated)
    kv.add_results(tree, result)
    kv.tl.fates(tree)
    tree.write_h5ad(tmp_path / "mine.h5ad")
    for host in (carried, anndata.read_h5ad(tmp_path / "mine.h5ad")):
        assert_same(fates(host).loc[fated.obs_names], fates(fated))
    kv.add_results(tree, result)
    assert not {"terminal_state", "fate_probabilities"} & {*tree.obs, *tree.obsm}


def test_the_map_has_one_colour_for_each_fate_and_grey_before_the_fork(fated):
    cells = kv.pl.fates(fated).collections[0]
    (time, side), colors = cells.get_offsets().T, cells.get_facecolors()[:, :3]
    assert np.ptp(colors[time < 3], axis=1).max() < 0.1
    assert [len(np.unique(colors[(time > 15) & (side * sign > 0)], axis=0)) for sign in (1, -1)] == [1, 1]
    assert len(np.unique(colors[time > 15], axis=0)) == 2
    assert_same(np.sort(kv.pl.fates(fated, ENDS[0]).collections[0].get_array()), np.sort(fates(fated)[ENDS[0]]))


def test_the_pancreas_starts_in_the_duct_and_has_four_ends(pancreas_result, real_data):
    kv.tl.fates(vel := pancreas_result.copy())
    assert states(vel, "initial") in (["Ductal"], ["Ngn3 low EP"])
    assert list(fates(vel)) == ["Alpha", "Beta", "Delta", "Epsilon"]
    kv.tl.fates(few := kv.kappa_velo(kv.read(real_data / "data/pancreas_739.h5ad")), "clusters")
    assert {*fates(few)} <= {*fates(vel)}
    assert fates(few).shape[1] >= 3
