"""What a lineage or a root does to the flow."""

import kappavelo as kv
import numpy as np
import pytest
from mixtures import at_once, static_gradient
from scipy.stats import spearmanr

STAGES = [(f"stage {stage}", f"stage {stage + 1}") for stage in range(1, 5)]
BACKWARDS = [pair[::-1] for pair in STAGES]


def guides(vel):
    return vel.uns["kappavelo"]["direction"]["guides"]


@pytest.mark.parametrize(
    ("guide", "against"),
    [
        ({"lineage": STAGES}, False),
        ({"lineage": BACKWARDS}, True),
        ({"root": "stage 1"}, False),
        ({"root": "stage 5"}, True),
    ],
)
def test_guides_are_followed_and_contradictions_named(guide, against, caplog):
    simulation = kv.simulate.counts("line", n_cells=800)
    vel, sign = kv.kappa_velo(simulation, cluster_key="clusters", **guide), -1 if against else 1
    assert sign * spearmanr(vel.obs["velocity_pseudotime"], vel.obs["true_time"])[0] > 0.9
    assert np.mean(sign * kv.metrics.cosine(vel, simulation) > 0) > 0.95
    assert (guides(vel)["contradicted"] == against).all()
    assert ("contradict" in caplog.text) == against
    assert (vel.obs["velocity_confidence"].median() < 0.2) == against


@pytest.mark.parametrize("end", ["idxmin", "idxmax"])
def test_one_root_cell_orders_a_gradient_that_the_counts_cannot(end):
    gradient = static_gradient(0, n_cells=800)
    root = getattr(gradient.obs["true_time"], end)()
    cells = kv.kappa_velo(gradient, root=root).obs
    assert spearmanr(cells["velocity_pseudotime"], (cells["true_time"] - cells["true_time"][root]).abs())[0] > 0.9
    assert cells["velocity_confidence"].max() < 0.5


@pytest.mark.parametrize("rank", [0, 10, 40])
def test_an_early_cell_as_root_is_not_contradicted(tree, rank):
    root = tree.obs["true_time"].sort_values().index[rank]
    assert guides(kv.kappa_velo(tree, root=root))["agreement"].item() > 0.5


def test_a_true_root_leaves_the_cycle_of_differentiating_cells():
    tissue = at_once(kv.simulate.counts("line"), kv.simulate.counts("cycle", n_genes=300, depth=3000, random_state=1))
    vel = kv.kappa_velo(tissue, cluster_key="clusters", root="stage 1")
    assert not guides(vel)["contradicted"].any()
    assert kv.metrics.cosine(vel, tissue).mean() > kv.metrics.cosine(kv.kappa_velo(tissue), tissue).mean() - 0.05


def test_a_lineage_overrules_a_cycle():
    simulation = kv.simulate.counts("cycle", n_cells=800)
    vel = kv.kappa_velo(simulation, cluster_key="clusters", lineage=[*BACKWARDS, ("stage 1", "stage 5")])
    assert guides(vel)["contradicted"].all()
    assert np.mean(kv.metrics.cosine(vel, simulation) < 0) > 0.9


@pytest.mark.parametrize(("root", "sign"), [("Ductal", 1), ("Ngn3 high EP", -1)])
def test_a_root_holds_beside_a_cycle_and_a_gap(gap_cells, root, sign):
    vel = kv.kappa_velo(gap_cells, cluster_key="clusters", root=root)
    assert sign * kv.metrics.cbdir(vel, [("Ngn3 low EP", "Ngn3 high EP")], cluster_key="clusters").item() > 0.3


def test_the_true_lineage_is_not_contradicted_across_a_gap(gap_cells):
    lineage = [("Ngn3 low EP", "Ngn3 high EP"), ("Ngn3 high EP", "Pre-endocrine"), ("Pre-endocrine", "Beta")]
    assert not guides(kv.kappa_velo(gap_cells, cluster_key="clusters", lineage=lineage))["contradicted"].any()
