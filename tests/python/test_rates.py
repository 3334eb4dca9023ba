"""Each gene's rates and its own evidence, against known truth."""

import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import dense
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.core.rates.lag import q_values
from kappavelo.core.rates.splicing import _best_pulses, fit_splicing
from mixtures import in_ambient_rna, losing_cytoplasm, static_gradient
from scipy import sparse, stats

RATES = ["alpha", "beta", "gamma"]


@pytest.fixture(scope="module")
def trees():
    return [kv.kappa_velo(kv.simulate.counts("tree", truth=False, random_state=seed)).var for seed in range(6)]


def against_truth(genes, rate):
    """The correlation of the logs, and the share of 90% intervals that hold the truth. The unit of time is free."""
    known = genes[genes["dynamic"]].dropna(subset=rate)
    found, truth = np.log(known[rate]), np.log(known[f"true_{rate}"])
    misses = found - truth - np.median(found - truth)
    return found.corr(truth), np.mean(np.abs(misses) < 1.645 * known[f"{rate}_se"])


@pytest.mark.parametrize(("rate", "least"), [("gamma", 0.85), ("beta", 0.6)])
def test_rates_follow_the_truth_and_their_intervals_hold_it(trees, rate, least):
    correlation, coverage = np.mean([against_truth(genes, rate) for genes in trees], axis=0)
    assert correlation > least
    assert 0.85 < coverage < 0.95


def test_no_rate_sits_on_a_bound_and_each_has_its_error(trees):
    for rate in RATES:
        values = trees[0][rate].dropna()
        assert len(values) > 50
        assert values.round(6).value_counts().max() < 0.01 * len(values) + 1
        assert (trees[0][f"{rate}_se"] > 0).equals(trees[0][rate] > 0)


@pytest.mark.parametrize(("name", "least"), [("pancreas", 0.5), ("pancreas_739", 0.42)])
def test_decay_rates_follow_measured_half_lives(real_data, name, least):
    gamma = kv.kappa_velo(kv.read(real_data / f"data/{name}.h5ad")).var["gamma"]
    half_life = pd.read_csv(real_data / "reference/half_lives_mouse.csv", index_col=0)["half_life_score"]
    assert gamma.corr(-half_life, method="spearman") > least


def test_without_a_direction_there_are_no_rates(resting):
    assert resting.var[[*RATES, "kappa", "gamma_se"]].isna().all(axis=None)


def test_genes_that_lead_are_found_and_few_others(trees):
    genes = pd.concat(trees)
    found = genes["lag_q_value"] < 0.05
    assert found[genes["dynamic"]].mean() > 0.7
    assert np.mean(~genes["dynamic"][found]) < 0.05


@pytest.mark.parametrize("artefact", [lambda counts, seed: counts, in_ambient_rna, losing_cytoplasm])
def test_no_gene_leads_in_a_tissue_at_rest(artefact):
    for seed in range(3):
        counts = artefact(static_gradient(seed, n_cells=800, n_genes=300), seed)
        assert not (kv.kappa_velo(counts).var["lag_q_value"] < 0.05).any()


def test_a_gene_with_shuffled_unspliced_counts_loses_its_evidence(tree, result):
    best = result.var["lag_q_value"].nsmallest(10)
    unspliced, columns = dense(tree.layers["unspliced"]), tree.var_names.get_indexer(best.index)
    unspliced[:, columns] = np.random.default_rng(0).permuted(unspliced[:, columns], axis=0)
    tree.layers["unspliced"] = sparse.csr_matrix(unspliced)
    assert best.max() < 0.001
    assert kv.kappa_velo(tree).var["lag_q_value"][best.index].min() > 0.05


@given(st.lists(st.floats(-1, 8), min_size=1, max_size=40))
def test_q_values_are_scipys(z):
    expected = stats.false_discovery_control(stats.norm.sf(z))
    np.testing.assert_allclose(q_values(np.array(z), 0), expected, rtol=1e-9)


@given(st.integers(0, 1000))
def test_the_best_pulse_is_that_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    responses, course = rng.normal(size=(30, 8)), rng.normal(size=(30, 5))
    pulses = [responses[:, on] - responses[:, off] for on in range(8) for off in range(on)]
    expected = np.max([(pulse @ course) ** 2 / (pulse @ pulse) for pulse in pulses], axis=0)
    found = _best_pulses((responses.T @ course).astype(np.float32), responses.T @ responses)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_splicing_is_timed_only_where_the_counts_show_it_settle():
    rng = np.random.default_rng(0)
    time, rates = rng.uniform(0, 10, 5000), np.array([1, 2, 1e4, 0])
    found = fit_splicing(time, rng.poisson(5 - 40 * np.expm1(-rates * np.maximum(time[:, None] - 3, 0))).astype(float))
    np.testing.assert_allclose(np.exp(found.log_rate), [1, 2, np.nan, np.nan], rtol=0.2)
