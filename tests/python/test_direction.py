"""The shared flow, against known truth."""

from functools import cache

import anndata
import kappavelo as kv
import numpy as np
import pytest
from helpers import SEEDS, verdict
from kappavelo.data.cache import CellCache
from mixtures import at_once, side_by_side, static_gradient
from scipy.stats import spearmanr


@cache
def scores_of(shape, seed):
    """Each cell's columns, with its cosine to the truth and its true speed; and the verdict."""
    vel = kv.kappa_velo(simulation := kv.simulate.counts(shape, random_state=seed))
    speed = np.linalg.norm(simulation.layers["true_velocity"], axis=1)
    return vel.obs.assign(cosine=kv.metrics.cosine(vel, simulation), true_speed=speed), verdict(vel)


@pytest.mark.parametrize(("shape", "least"), [("line", 0.9), ("tree", 0.88), ("cycle", 0.93), ("burst", 0.84)])
def test_velocities_follow_the_truth(shape, least):
    scores = []
    for seed in SEEDS:
        cells, direction = scores_of(shape, seed)
        scores.append(cells["cosine"].mean(skipna=False))
        assert direction["supported"]
        assert cells["velocity_confidence"].median() > 0.5
    assert np.mean(scores) >= least


def test_pseudotime_and_length_follow_the_truth_on_a_tree():
    with_speed = []
    for seed in range(20):  # the correlation differs much from tree to tree
        cells, _ = scores_of("tree", seed)
        assert spearmanr(cells["velocity_pseudotime"], cells["true_time"])[0] >= 0.95
        with_speed.append(spearmanr(cells["velocity_length"], cells["true_speed"])[0])
    assert np.mean(with_speed) >= 0.8


def test_pseudotime_goes_once_round_a_cycle():
    cells = kv.kappa_velo(kv.simulate.counts("cycle", n_cells=1000, random_state=7)).obs
    true, found = (cells[name].rank(pct=True) for name in ("true_time", "velocity_pseudotime"))
    assert abs(np.mean(np.exp(2j * np.pi * (true - found)))) > 0.9


def test_disconnected_populations_each_get_their_own_direction():
    parts = [kv.simulate.counts(shape, n_cells=900, random_state=seed) for seed, shape in enumerate(("line", "cycle"))]
    both = anndata.concat(parts, index_unique="-")
    assert kv.metrics.cosine(kv.kappa_velo(both), both).reshape(2, -1).mean(axis=1).min() > 0.7


def test_cells_that_run_backwards_are_told_apart():
    turned, margins = [], []
    for seed in SEEDS:
        vel = kv.kappa_velo(simulation := kv.simulate.counts("line", backward_fraction=0.15, random_state=seed))
        right, pace, backward = kv.metrics.cosine(vel, simulation) > 0, vel.obs["velocity_pace"], vel.obs["backward"]
        assert right[~backward].mean() > 0.98
        turned.append(right[backward].mean())
        margins.append(pace[~backward].quantile(0.01) - pace[backward].max())
    assert np.mean(turned) > 0.75
    assert np.mean(margins) > 0


@pytest.mark.parametrize("seed", range(3))
def test_cells_cycle_and_differentiate_at_once(seed):
    parts = [kv.simulate.counts(shape, random_state=2 * seed + i) for i, shape in enumerate(("line", "cycle"))]
    tissue = at_once(*parts)
    vel = kv.kappa_velo(tissue)
    for genes in ("-0", "-1"):
        own = [data[:, data.var_names.str.endswith(genes)] for data in (vel, tissue)]
        assert kv.metrics.cosine(*own).mean() > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_cells_move_across_a_larger_static_axis(seed):
    tissue = at_once(kv.simulate.counts("line", n_genes=300, depth=3000, random_state=seed), static_gradient(seed + 10))
    assert kv.metrics.cosine(kv.kappa_velo(tissue), tissue).mean() > 0.7


def test_swapping_the_layers_turns_a_cycle_round():
    simulation = kv.simulate.counts("cycle", n_cells=800)
    simulation.layers.update(spliced=simulation.layers["unspliced"], unspliced=simulation.layers["spliced"])
    assert kv.metrics.cosine(kv.kappa_velo(simulation), simulation).mean() < -0.4


def test_two_batches_are_nearly_as_accurate_as_one():
    one, two = (kv.simulate.counts("tree", batches=batches) for batches in (None, [(1, 1), (0.4, 2)]))
    alone = kv.metrics.cosine(kv.kappa_velo(one), one).mean()
    assert kv.metrics.cosine(kv.kappa_velo(two, batch_key="batch"), two).mean() > alone - 0.01


def test_a_sample_of_cells_serves_large_data():
    simulation = kv.simulate.counts("tree", n_cells=12_000, n_genes=300, depth=3000)
    assert kv.metrics.cosine(kv.kappa_velo(simulation), simulation).mean() > 0.85


def test_the_sample_keeps_a_small_lineage_whole(monkeypatch):
    monkeypatch.setattr("kappavelo.data.cache._FEWEST_SAMPLED", 1000)
    sizes = {"n_genes": 300, "depth": 3000}
    tissue = side_by_side(
        large=kv.simulate.counts("tree", n_cells=8000, **sizes),
        small=kv.simulate.counts("line", n_cells=120, random_state=1, **sizes),
    )
    assert np.mean(kv.metrics.cosine(kv.kappa_velo(tissue), tissue)[tissue.obs["part"] == "small"] < 0) <= 0.05


def test_transitions_weigh_each_link_by_its_cosine(result):
    space, linked = CellCache(result).space, result.obsp["distances"].toarray() > 0
    offsets = space.points[None] - space.points[:, None]
    cosine = np.einsum("ijk,ik->ij", offsets, space.velocity) / np.linalg.norm(space.velocity, axis=1)[:, None]
    expected = (linked | linked.T) * np.exp(2 * cosine / (np.linalg.norm(offsets, axis=2) + 1e-30))
    found = result.obsp["velocity_transitions"].toarray()
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


def test_transitions_lead_forwards(result):
    transitions, time = result.obsp["velocity_transitions"], result.obs["true_time"].to_numpy()
    np.testing.assert_allclose(transitions.sum(axis=1), 1, rtol=1e-5)
    assert np.mean(transitions @ time > time) > 0.9


def test_ranked_genes_rise_fastest_in_their_cluster(tree, result):
    for cluster, gene in kv.tl.rank_genes(result, "clusters", n_genes=1)[["cluster", "gene"]].to_numpy():
        true, inside = tree[:, gene].layers["true_velocity"], (tree.obs["clusters"] == cluster).to_numpy()
        assert true[inside].mean() > true[~inside].mean()


def test_every_transition_of_the_pancreas_points_forwards(pancreas_result):
    lineage = [("Ngn3 low EP", "Ngn3 high EP"), ("Ngn3 high EP", "Pre-endocrine")]
    lineage += [("Pre-endocrine", fate) for fate in ("Alpha", "Beta", "Delta", "Epsilon")]
    scores = kv.metrics.cbdir(pancreas_result, lineage, cluster_key="clusters")
    assert scores.min() > 0
    assert scores.mean() > 0.5
    assert verdict(pancreas_result)["supported"]


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
@pytest.mark.parametrize(
    ("name", "pair"), [("dentate_100", ("Neuroblast", "Granule immature")), ("brain_e18", ("Progenitor", "Neuron"))]
)
def test_small_real_lineages_run_forwards(real_data, method, name, pair):
    counts = kv.read(real_data / f"data/{name}.h5ad")
    counts.obsm["X_umap"] = anndata.read_h5ad(real_data / f"reference/{name}.frame.h5ad").obsm["X_umap"]
    assert kv.metrics.cbdir(method(counts), [pair], cluster_key="clusters").item() > 0.5


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_cells_leave_the_cycle_before_a_gap(gap_cells, method):
    assert kv.metrics.cbdir(method(gap_cells), [("Ngn3 low EP", "Ngn3 high EP")], cluster_key="clusters").item() > 0.5
