"""The verdict on the whole and on its parts, and each cell's confidence."""

import kappavelo as kv
import numpy as np
import pytest
from helpers import verdict
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.core.flow import verdict as core
from kappavelo.core.flow.regions import Regions
from kappavelo.data.cache import CellCache
from kappavelo.data.prior import Prior
from kappavelo.tl._direction import fit_directions
from mixtures import in_ambient_rna, losing_cytoplasm, side_by_side, static_gradient
from scipy import stats


def believed(vel):
    return vel.obs["velocity_confidence"] >= 0.5


@pytest.fixture(scope="module")
def inputs(_result):
    return next(fit_directions(CellCache(_result), Prior.of(_result, None)))[1]


@given(st.floats(-8, 25))
def test_a_score_is_the_cauchy_quantile_of_its_z(z):
    assert core.as_z(core.as_score(np.array(z))) == pytest.approx(z, abs=1e-6)
    assert stats.cauchy.sf(core.as_score(np.array(z))) == pytest.approx(stats.norm.sf(z), rel=1e-6)


def test_regions_hold_every_cell_and_never_span_two_populations(inputs):
    regions = Regions.of(inputs.graph)
    assert regions.weight.sum() == pytest.approx(1)
    assert (regions.sum_at_cells(regions.weight) > 0).all()
    assert all(len(set(inputs.graph.component[members[regions.patch]])) == 1 for members in regions.members)
    assert regions.members[:, regions.patch].sum(axis=1).min() < 0.2 * len(regions.patch)


def test_regional_votes_match_a_naive_sum_over_cells(inputs):
    clean, genes, regions = inputs.clean, inputs.half, Regions.of(inputs.graph)
    field = np.random.default_rng(0).normal(size=clean.places.shape) + clean.places[:, ::-1]
    clusters = np.arange(len(field)) % 3 - 1
    (found,) = core._regional_z(inputs, genes, [field], regions, clusters)
    groups = [*regions.members[:, regions.patch], clusters == 0, clusters == 1]
    for z, cells in list(zip(found, groups, strict=True))[::-7]:
        places = clean.places[cells] - clean.places[cells].mean(axis=0)
        (s, ds), (u, du) = (
            (places @ x[:, genes], field[cells] @ x[:, genes]) for x in (clean.s_loadings, clean.u_loadings)
        )
        area = (u * ds - s * du).sum(axis=0)
        votes = np.sign(area) * np.sqrt(np.abs(area)) * inputs.weight[genes]
        assert z == pytest.approx(votes.sum() / np.linalg.norm(votes), abs=0.01)


def test_resting_cells_get_advice_and_no_confident_arrow(caplog):
    vel = kv.kappa_velo(kv.simulate.counts("resting", n_cells=800, random_state=7), cluster_key="clusters")
    assert verdict(vel)["supported"] is False
    assert not verdict(vel)["by_cluster"]["supported"].any()
    assert not believed(vel).any()
    assert "too weak" in caplog.text
    assert "more cells (there are 800)" in caplog.text
    assert "depth" not in caplog.text


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_layers_split_from_the_same_counts_are_not_supported(tree, method):
    whole = tree.layers["spliced"]
    part = whole.copy()
    part.data = np.random.default_rng(0).binomial(whole.data.astype(int), 0.25).astype(whole.dtype)
    tree.layers.update(spliced=whole - part, unspliced=part)
    assert not verdict(method(tree))["supported"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("artefact", [in_ambient_rna, losing_cytoplasm])
def test_the_artefacts_of_droplets_are_no_direction(artefact, seed):
    assert not verdict(kv.kappa_velo(artefact(static_gradient(seed), seed)))["supported"]


@pytest.mark.parametrize("artefact", [in_ambient_rna, losing_cytoplasm])
def test_the_artefacts_of_droplets_hide_no_direction(artefact):
    simulation = artefact(kv.simulate.counts("line"), 0)
    vel = kv.kappa_velo(simulation)
    assert believed(vel).mean() > 0.9
    assert np.mean(kv.metrics.cosine(vel, simulation)[believed(vel)] < 0) < 0.02


def test_p_values_of_static_clusters_are_not_too_small():
    runs = [
        kv.kappa_velo(static_gradient(seed, n_cells=600, n_genes=300), cluster_key="clusters") for seed in range(12)
    ]
    p_values = np.concatenate([verdict(vel)["by_cluster"]["p_value"] for vel in runs])
    assert np.mean(p_values < 0.05) <= 0.1
    assert 0.3 < np.median(p_values) < 0.7


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
@pytest.mark.parametrize("key", ["cluster", "batch"])
def test_a_small_lineage_in_a_resting_tissue_is_found_and_named(method, key):
    tissue = side_by_side(
        resting=kv.simulate.counts("resting", n_cells=1800), lineage=kv.simulate.counts("line", n_cells=200)
    )
    vel = method(tissue, **{f"{key}_key": "part"})
    table = verdict(vel)[f"by_{key}"]
    assert verdict(vel)["supported"]
    assert verdict(vel)["p_value"] == pytest.approx(stats.norm.sf(verdict(vel)["statistic"]))
    assert list(table) == ["supported", "statistic", "p_value"]
    assert table["supported"].to_dict() == {"resting": False, "lineage": True}
    share = believed(vel).groupby(vel.obs["part"], observed=True).mean()
    assert share["lineage"] > 0.9
    assert share["resting"] < 0.05


def test_labels_change_neither_the_verdict_nor_the_confidence(tree, result):
    vel = kv.kappa_velo(tree)
    assert verdict(vel)["p_value"] == pytest.approx(verdict(result)["p_value"], rel=1e-3)
    np.testing.assert_allclose(vel.obs["velocity_confidence"], result.obs["velocity_confidence"], atol=1e-5)
    assert not {"by_cluster", "by_batch"} & set(verdict(vel))


def test_a_cluster_of_a_few_cells_has_no_p_value(tree):
    tree.obs["group"] = np.select([np.arange(tree.n_obs) < 3, np.arange(tree.n_obs) < 50], ["few", None], "many")
    table = verdict(kv.kappa_velo(tree, cluster_key="group"))["by_cluster"]
    assert table["supported"].to_dict() == {"few": False, "many": True}
    assert table["p_value"].isna().tolist() == [True, False]


def test_reversed_velocities_lose_their_confidence(result):
    result.layers["velocity"] *= -1
    kv.tl.direction(result, cluster_key="clusters")
    assert verdict(result)["by_cluster"]["supported"].any()
    assert not believed(result).any()


def test_the_endocrine_end_of_the_pancreas_is_believed_and_found_alone(pancreas, pancreas_result):
    late = ~pancreas.obs["clusters"].isin(["Ductal", "Ngn3 low EP", "Ngn3 high EP"])
    assert believed(pancreas_result)[late].mean() >= 0.6
    assert verdict(kv.kappa_velo(pancreas[late]))["supported"]


def test_adult_neurons_are_not_supported(real_data):
    assert not verdict(kv.kappa_velo(kv.read(real_data / "data/cortex_adult.h5ad")))["supported"]


def test_genes_kept_for_matching_a_lineage_do_not_confirm_it():
    gradient, lineage = static_gradient(0, n_cells=600), [("stage 1", "stage 2"), ("stage 2", "stage 3")]
    free, guided = (
        kv.kappa_velo(gradient, preset="paper", cluster_key="clusters", lineage=given) for given in (None, lineage)
    )
    assert guided.n_vars < free.n_vars
    assert verdict(guided)["p_value"] == verdict(free)["p_value"]
