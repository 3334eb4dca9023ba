"""A slot whose sources have changed is made again, or the user is told."""

import kappavelo as kv
import numpy as np
import pytest
from anndata import AnnData
from helpers import assert_same, assert_same_result
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.data.cache import CellCache
from kappavelo.data.provenance import State
from kappavelo.pl.geometry import Picture
from matplotlib.quiver import Quiver
from mixtures import side_by_side

NOTED = ("velocity", "velocity_confidence", "velocity_pseudotime", "velocity_umap")


def states(vel):
    return [CellCache(vel).state(key) for key in NOTED]


@given(st.integers(0, 1000), st.integers(1, 700))
def test_any_cells_in_any_order_and_precision_are_still_current(_result, seed, n_cells):
    rng = np.random.default_rng(seed)
    some = _result[rng.permutation(_result.n_obs)[:n_cells]][:, rng.permutation(_result.n_vars)].copy()
    some.obs_names = "renamed " + some.obs_names
    some.layers["velocity"] = some.layers["velocity"].astype(np.float64)
    assert set(states(some)) == {State.CURRENT}


@given(st.integers(0, 699), st.integers(0, 199), st.sampled_from([-1, 0, 1.001]))
def test_one_changed_velocity_outdates_all_that_follows(_result, cell, gene, factor):
    vel = _result.copy()
    vel.layers["velocity"][cell, gene] *= factor
    assert states(vel) == [State.REPLACED, *[State.OUTDATED] * 3]


@pytest.mark.parametrize("change", [np.negative, np.fliplr])
def test_an_embedding_that_was_made_again_gets_new_arrows(result, change, caplog):
    stored = result.obsm["velocity_umap"].copy()
    result.obsm["X_umap"] = change(result.obsm["X_umap"])
    assert_same(Picture.of(result, "umap").arrows, change(stored), 1e-4)
    assert "have changed" in caplog.text
    assert_same(result.obsm["velocity_umap"], stored)
    kv.tl.project(result)
    assert set(states(result)) == {State.CURRENT}


def test_another_tools_arrows_are_drawn_as_they_are(result):
    result.obsm["velocity_umap"] = theirs = np.ones((result.n_obs, 2))
    assert_same(Picture.of(result, "umap").arrows, theirs)


def test_reversed_velocities_are_drawn_reversed_and_not_believed(result):
    before = result.copy()
    result.layers["velocity"] *= -1
    picture = Picture.of(result, "umap")
    kv.tl.project(projected := result.copy())
    assert_same(picture.arrows, projected.obsm["velocity_umap"])
    assert np.sum(picture.arrows * before.obsm["velocity_umap"]) < 0
    assert picture.confidence.max() < 0.5
    assert not kv.pl.stream(result).findobj(Quiver)
    assert_same_result(result, before, slots=("obs", "obsm", "uns"))


def test_the_heat_map_follows_the_velocities_that_are_there(result):
    genes = result.var_names[:1]
    forwards = kv.pl.heatmap(result, genes).images[0].get_array()
    result.layers["velocity"] *= -1
    assert np.corrcoef(kv.pl.heatmap(result, genes).images[0].get_array()[0, ::-1], forwards[0])[0, 1] > 0.99


def test_an_overwritten_confidence_is_not_shown_as_ours(resting, caplog):
    vel = resting.copy()
    vel.obs["velocity_confidence"] = 0.97
    assert kv.pl.confidence(vel).collections[0].get_array().max() < 0.5
    assert max(bar.get_width() for bar in kv.pl.confidence_by_cluster(vel).patches) < 0.5
    assert "overwritten" in caplog.text
    assert (vel.obs["velocity_confidence"] == 0.97).all()


@pytest.mark.parametrize(
    ("first", "step", "second"),
    [(kv.eco_velo, kv.tl.fit_flow, kv.kappa_velo), (kv.kappa_velo, kv.tl.mutual_neighbors, kv.eco_velo)],
)
def test_new_velocities_leave_nothing_of_the_earlier_ones(tree, first, step, second):
    step(vel := first(tree))
    assert_same_result(vel, second(tree), slots=("layers", "obs", "obsm", "obsp", "uns"))


def test_the_published_steps_after_the_default_get_their_own_verdict(result):
    for step in (kv.tl.fit_kinetics, kv.tl.fit_kappa, kv.tl.velocity):
        step(result)
    assert set(states(result)) == {State.CURRENT}
    assert result.uns["kappavelo"]["parameters"]["preset"] == "paper"
    assert "by_cluster" in result.uns["kappavelo"]["direction"]
    assert not {"velocity_pace", "flow_support", "ranked_genes"} & {*result.obs, *result.var, *result.uns["kappavelo"]}


def test_another_tools_velocities_do_not_follow_the_partners_of_eco_velo(tree):
    vel = kv.eco_velo(tree, preset="paper")
    vel.layers["velocity"] = tree[:, vel.var_names].layers["true_velocity"].copy()
    plain = AnnData(obs=vel.obs[["velocity_size_factor"]], layers=dict(vel.layers), obsm={"X_umap": vel.obsm["X_umap"]})
    for adata in (vel, plain):
        kv.tl.project(adata)
    assert_same(vel.obsm["velocity_umap"], plain.obsm["velocity_umap"])


def test_the_report_of_a_subset_has_its_own_verdict(tmp_path):
    tissue = side_by_side(
        resting=kv.simulate.counts("resting", n_cells=600), line=kv.simulate.counts("line", n_cells=600)
    )
    vel = kv.kappa_velo(tissue)
    assert vel.uns["kappavelo"]["direction"]["supported"]
    for part, verdict in (("resting", "too weak"), ("line", "show a direction")):
        kv.report(vel[vel.obs["part"] == part][::2], page := tmp_path / f"{part}.html")
        assert verdict in page.read_text("utf-8").split("<h2>")[1]
    with pytest.raises(kv.InputError, match="not on these 10, and the cells cannot be judged again"):
        kv.report(vel[:10], tmp_path / "few.html")


def test_a_subset_finds_its_neighbours_again(result):
    some = result[::10].copy()
    assert some.obsp["distances"].getnnz(axis=1).min() == 0
    kv.tl.transitions(some)
    assert not some.obsp["velocity_transitions"].diagonal().any()


def test_the_report_says_that_the_velocities_have_changed(result, tmp_path):
    result.layers["velocity"] *= -1
    kv.report(result, tmp_path / "page.html")
    assert "have changed since the run" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("step", "warning"),
    [(kv.pp.neighbors, "earlier neighbours"), (kv.pp.smooth, "Fit them again"), (kv.pl.graph, "Run VeloViz again")],
)
def test_what_is_not_made_again_is_pointed_out(result, step, warning, caplog):
    kv.tl.veloviz(result)
    result.layers["velocity"] *= 2
    step(result)
    assert warning in caplog.text


@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_a_saved_result_is_still_current_and_still_guarded(result, suffix, tmp_path):
    kv.write(result, path := tmp_path / f"vel{suffix}")
    again = kv.read(path)
    assert set(states(again)) == {State.CURRENT}
    again.obsm["X_umap"] += 1
    assert states(again)[-1] is State.OUTDATED
