"""The flow between clusters, and the genes that go with a fate."""

from itertools import pairwise

import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_result
from kappavelo.core.fates.course import Course
from kappavelo.core.simulation.count_simulation import FORK_TIME
from matplotlib.text import Annotation
from mixtures import static_gradient


def supported(edges):
    return {(edge.parent, edge.child) for edge in edges.itertuples() if edge.supported}


def test_a_trees_edges_are_its_own(result):
    known = {("stage 1", "stage 2")}
    for branch in "AB":
        stages = ["stage 2", *(f"stage {number}{branch}" for number in (3, 4, 5))]
        known |= set(pairwise(stages))
    assert supported(kv.tl.cluster_flow(result)) == known


def test_a_cycles_edges_go_round():
    vel = kv.kappa_velo(kv.simulate.counts("cycle", n_cells=700, n_genes=240))
    known = {(f"stage {number}", f"stage {number % 5 + 1}") for number in range(1, 6)}
    assert supported(kv.tl.cluster_flow(vel, "clusters")) == known


def test_a_static_gradient_has_no_edge_even_with_a_root():
    fits = [
        kv.kappa_velo(static_gradient(seed, n_cells=500, n_genes=200), cluster_key="clusters", root="stage 1")
        for seed in range(10)
    ]
    edges = pd.concat(map(kv.tl.cluster_flow, fits))
    assert not edges["supported"].any()
    assert np.mean(edges["p_value"] < 0.05) <= 0.1


def test_numbers_missing_labels_and_a_single_cluster_will_do(result):
    result.obs["number"] = (result.obs["true_time"] // 4).where(lambda number: number < 2).astype("Int64")
    assert supported(kv.tl.cluster_flow(result, "number")) == {("0", "1")}
    assert kv.tl.cluster_flow(result, "batch").empty
    assert not kv.pl.cluster_flow(result, "batch").findobj(Annotation)


def test_clusters_too_small_to_judge_are_left_out(result):
    result.obs["barcode"] = pd.Categorical(result.obs_names)
    ax = kv.pl.cluster_flow(result, "barcode")
    ax.figure.draw_without_rendering()
    assert [len(dots.get_offsets()) for dots in ax.collections] == [result.n_obs, 0]


def test_without_clusters_the_message_lists_the_columns(tree):
    with pytest.raises(kv.InputError, match="'clusters'"):
        kv.tl.cluster_flow(kv.kappa_velo(tree))


def test_an_arrow_is_drawn_from_each_parent_towards_its_child(result, _result):
    arrows = kv.pl.cluster_flow(result).findobj(Annotation)
    kv.pl.fates(result)
    kv.pl.heatmap(result, fate="stage 5A")
    assert_same_result(result, _result)
    assert len(arrows) == len(supported(kv.tl.cluster_flow(result)))
    assert all(arrow.xy[0] > arrow.xyann[0] for arrow in arrows)


def test_a_lead_is_the_time_from_a_genes_rise_to_commitment():
    time = np.linspace(0, 1, 4000)
    course = Course.of(time, np.where(time < 0.6, 0.3, 1))
    velocity = np.column_stack([course.time > 0.2, course.time > 0.9, -course.time]).astype(float)
    np.testing.assert_allclose(course.leads(velocity), [0.4, -0.3, np.nan], atol=0.03)
    assert np.isnan(Course.of(time, np.ones(4000)).leads(velocity)).all()


def test_a_drivers_score_is_its_correlation_with_progress(result):
    kv.tl.fates(result)
    progress = result.obsm["fate_probabilities"]["stage 5A"] * result.obs["velocity_pseudotime"]
    expected = np.sqrt(result.to_df("Ms")).corrwith(progress).sort_values(ascending=False)
    assert_same(kv.tl.drivers(result, "stage 5A")["score"], expected, 1e-3)
    with pytest.raises(kv.InputError, match="stage 5B"):
        kv.tl.drivers(result, "stage 5C")


def test_drivers_are_higher_in_their_branch_and_lead_as_they_truly_do(tree, result):
    best = kv.tl.drivers(result, "stage 5A")[:30]
    late = tree[tree.obs["true_time"] > 1.5 * FORK_TIME, best.index[:10]]
    assert (late.to_df("spliced").groupby(late.obs["branch"]).mean().idxmax() == 0).all()
    own = tree[tree.obs["branch"] == 0, best.index]
    truth = own.to_df("true_velocity").groupby(own.obs["true_time"].round()).mean()
    assert best["lead"].corr((truth >= truth.max() / 2).idxmax(), method="spearman") < -0.7


def test_the_heatmap_shows_a_fates_drivers_along_its_own_lineage(result):
    ax, best = kv.pl.heatmap(result, fate="stage 5A"), kv.tl.drivers(result, "stage 5A")[:40]
    genes = [label.get_text() for label in ax.get_yticklabels()]
    assert set(genes) == set(best.index)
    assert (ax.collections[0].get_offsets()[:, 0] < ax.get_xticks()[0]).tolist() == best["early"][genes].tolist()
    rival = kv.tl.drivers(result, "stage 5B").index[0]
    at_end = [
        kv.pl.heatmap(result, [rival], fate=fate).images[0].get_array()[0, -10:] for fate in ("stage 5A", "stage 5B")
    ]
    assert at_end[0].mean() < at_end[1].mean()


def test_the_pancreas_has_its_known_edges_and_markers(pancreas_result):
    markers = {"Alpha": {"Gcg", "Arx"}, "Beta": {"Ins1", "Ins2"}, "Delta": {"Hhex", "Sst"}, "Epsilon": {"Ghrl"}}
    known = {("Ngn3 low EP", "Ngn3 high EP"), ("Ngn3 high EP", "Pre-endocrine")}
    known |= {("Pre-endocrine", fate) for fate in markers}
    kv.tl.fates(vel := pancreas_result.copy())
    edges = supported(kv.tl.cluster_flow(vel))
    assert len(edges & known) >= 5
    assert edges <= known | {("Ductal", "Ngn3 low EP")}
    assert all(genes <= set(kv.tl.drivers(vel, fate).index[:20]) for fate, genes in markers.items())
