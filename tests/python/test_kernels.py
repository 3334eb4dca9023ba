"""Fast routines against naive ones, and the maths against known truth."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.core import eco
from kappavelo.core.base import counts, kinetics, neighbors
from kappavelo.core.base.graph import Graph
from kappavelo.core.base.pca import fit_pca
from kappavelo.core.base.pooling import PackedCounts, Weights
from kappavelo.core.base.selection import smallest
from kappavelo.core.base.sparse_rows import times
from kappavelo.core.embedding import nystrom
from kappavelo.core.kappa.gene_fit import Curves, Portrait, outline
from kappavelo.data.blocks import keep_columns
from kappavelo.runtime.threads import in_threads, using_threads
from scipy import sparse
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from scipy.stats import entropy

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
rates = st.floats(0.1, 5)


def random_counts(rng, shape=(80, 30)):
    return rng.poisson(rng.gamma(0.7, 3, shape[1]) * rng.uniform(0.3, 2, (shape[0], 1))).astype(np.float32)


@given(rates, rates, st.none() | rates, st.floats(0.1, 4))
def test_closed_form_solves_the_splicing_equations(alpha, beta, gamma, time):
    gamma = gamma or beta

    def change(_, state):
        return alpha - beta * state[0], beta * state[0] - gamma * state[1]

    solved = solve_ivp(change, (0, time), (0.5, 2.0), rtol=1e-9, atol=1e-10).y[:, -1]
    np.testing.assert_allclose(kinetics.advance(0.5, 2.0, alpha, beta, gamma, time), solved, rtol=1e-6)


@given(rates, st.just(1.0) | rates, rates, st.floats(0.3, 4))
def test_the_curve_is_a_pulse_with_time_taken_out(alpha, gamma, u_scale, duration):
    u, s = kinetics.pulse(alpha, 1, gamma, duration, np.r_[np.linspace(0, 9, 9000), np.linspace(9, 200, 9000)])
    curve = Curves(*map(np.array, (alpha, gamma, u_scale, alpha * -np.expm1(-duration) / u_scale)))
    size = np.array([u.max() / u_scale, s.max()])
    apart = cdist(outline(curve, 30).reshape(-1, 2) / size, np.column_stack([u / u_scale, s]) / size)
    assert apart.min(axis=1).max() < 0.01


@given(seeds)
def test_cells_are_projected_to_the_nearest_point_of_their_phase(rng):
    u, s = rng.uniform(0, 4, (2, 50))
    portrait = Portrait.of(u, s, np.log([3, 1, rng.uniform(0.3, 3), 2]))
    steps = np.linspace(0, portrait.vertices.shape[1] - 1, 6000)
    fine = [
        np.column_stack([np.interp(steps, np.arange(len(side)), axis) for axis in side.T]) for side in portrait.vertices
    ]
    rising, falling = (cdist(np.column_stack([u, s]), side).min(axis=1) for side in fine)
    np.testing.assert_allclose(portrait.distance, np.where(u > s, rising, falling), atol=2e-3)


@given(seeds)
def test_residual_variance_matches_the_dense_residuals(rng):
    values = random_counts(rng)
    values = values[:, values.any(axis=0)]
    expected = np.outer(values.sum(axis=1), values.sum(axis=0)) / values.sum()
    naive = ((values - expected) / np.sqrt(expected + expected**2 / 100)).clip(-(80**0.5), 80**0.5).var(axis=0)
    sums = counts.totals(sparse.csr_matrix(values))
    residuals = counts.PearsonResiduals.of(sums)
    corrections = [residuals.correction(values[rows], sums.per_cell[rows]) for rows in (slice(33), slice(33, None))]
    np.testing.assert_allclose(residuals.variance(corrections, sums.per_cell), naive, rtol=2e-3)


@given(seeds, st.integers(1, 40), st.booleans())
def test_nearest_matches_sorting_all_distances(rng, k, ties):
    queries, reference = (rng.integers(0, 3, (n, 4)) if ties else rng.normal(50, 1, (n, 4)) for n in (300, 1500))
    found, apart = neighbors.nearest(queries, reference, k), cdist(queries, reference)
    np.testing.assert_allclose(found.distance, np.sort(apart)[:, :k], atol=3e-3)
    np.testing.assert_allclose(np.take_along_axis(apart, found.index, 1), found.distance, atol=3e-3)
    assert (np.diff(np.sort(found.index)) > 0).all()


def test_the_approximate_index_finds_nearly_all_neighbours():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(31_000, 30)) / np.arange(1, 31)
    found = neighbors.nearest(points, points, 30).index[:200]
    exact = np.argsort(cdist(points[:200], points))[:, :30]
    assert np.mean([np.isin(*rows).mean() for rows in zip(found, exact, strict=True)]) > 0.95


def test_an_index_whose_centres_are_indexed_too_finds_nearly_all_neighbours(monkeypatch):
    monkeypatch.setattr(neighbors, "_LONGEST_LISTS", 20)
    monkeypatch.setattr(neighbors, "_FEWEST_INDEXED", 300)
    points = np.random.default_rng(0).normal(size=(12_000, 3))
    found, exact = neighbors.nearest_cells(points, 10).index[:200], np.argsort(cdist(points[:200], points))[:, :10]
    assert np.mean(found == exact) > 0.99


def test_each_cell_comes_first_among_its_twins_and_stays_in_its_batch():
    points, batch = np.repeat(np.arange(10.0), 8)[:, None], np.arange(80) % 2
    found = neighbors.nearest_cells(points, 3, cohort=batch).index
    assert (found[:, 0] == np.arange(80)).all()
    assert (found[:, 1:] != found[:, :1]).all()
    assert (batch[found] == batch[:, None]).all()


def awkward_counts(rng, n_genes):
    """Small, large and fractional."""
    return random_counts(rng, (80, n_genes)) * rng.choice(np.float32([1, 1, 1, 16, 0.25, 2**31]), (80, n_genes))


@given(seeds, st.integers(1, 70))
def test_packed_counts_come_back_as_they_were(rng, n_genes):
    values, cells = awkward_counts(rng, n_genes), rng.integers(0, 80, 30)
    rows = PackedCounts.of(values).rows(cells)
    np.testing.assert_array_equal(rows.toarray(), values[cells])
    assert rows.nnz == np.count_nonzero(values[cells])


@given(seeds, st.sampled_from([np.float32, np.float64, np.uint8]), st.booleans())
def test_kept_columns_are_a_copy_even_of_entries_that_are_stored_twice(rng, dtype, is_sorted):
    values, genes = random_counts(rng, (1100, 12)).clip(0, 200).astype(dtype), rng.random(12) < rng.choice([0.5, 1])
    layer = sparse.csr_matrix(values)
    if not is_sorted:
        layer = sparse.csr_matrix((layer.data.repeat(2), layer.indices.repeat(2), 2 * layer.indptr), layer.shape)
    before, kept = layer.data.copy(), keep_columns(layer, genes)
    np.testing.assert_array_equal(kept.toarray(), values[:, genes] * (1.0 if is_sorted else 2.0))
    np.testing.assert_array_equal(layer.data, before)
    assert not np.shares_memory(kept.data, layer.data)
    assert not np.shares_memory(kept.indices, layer.indices)


@given(seeds, st.integers(1, 45))
def test_a_sparse_product_matches_the_dense_one(rng, width):
    values, table = random_counts(rng), rng.normal(size=(30, width))
    np.testing.assert_allclose(times(sparse.csr_matrix(values), table), values @ table, atol=1e-9)


@given(seeds, st.integers(1, 300))
def test_the_smallest_scores_match_a_stable_sort(rng, k):
    scores = (rng.integers(-40, 40, (9, 1300)) * rng.choice([1e-20, 1, 1e20], (9, 1300))).astype(np.float32)
    scores[0] = -np.sort(-scores[0])
    found, index = smallest(9, np.zeros(1300, np.float32), k, lambda columns: scores[:, columns].copy())
    np.testing.assert_array_equal(index, np.argsort(scores, kind="stable")[:, :k])
    np.testing.assert_array_equal(found, np.sort(scores)[:, :k])


@given(seeds)
def test_links_both_ways_take_the_larger_weight(rng):
    found, (there, back) = neighbors.nearest_cells(rng.random((300, 2)), 6), rng.random((2, 300, 6), np.float32)
    expected = np.maximum(found.graph(there).toarray(), found.graph(back).toarray().T)
    np.testing.assert_array_equal(found.both_ways(there, back).toarray(), expected)


@given(seeds)
def test_the_projection_kernel_has_the_perplexity_asked_for(rng):
    gaps = neighbors.nearest_cells(rng.normal(size=(200, rng.integers(1, 30))), 91).distance[:, 1:] ** 2
    gaps -= gaps[:, :1]
    np.testing.assert_allclose(np.exp(entropy(np.exp(-gaps * nystrom._precision(gaps)), axis=1)), 30, rtol=0.01)


def test_an_error_in_any_thread_is_raised_and_ends_the_work():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.005)
        return 1 / (item - 3)

    with using_threads(3):
        assert in_threads(work, [4, 5, 7]) == [1, 0.5, 0.25]
        with pytest.raises(ZeroDivisionError):
            in_threads(work, range(500))
    assert len(started) < 500


@given(seeds, st.integers(1, 70), st.integers(1, 8))
def test_pooling_is_a_mean_of_scaled_rows(rng, n_genes, k):
    values, scale, members = (
        awkward_counts(rng, n_genes),
        rng.uniform(0.5, 2, 80).astype(np.float32),
        rng.integers(0, 80, (20, k)),
    )
    batch = rng.integers(0, 3, 80)
    for gain in np.float32([np.ones((3, n_genes)), rng.uniform(0.5, 2, (3, n_genes))]):
        pooled = PackedCounts.of(sparse.csr_matrix(values)).pool(Weights(scale, batch, gain), members)
        np.testing.assert_allclose(pooled, (values * scale[:, None] * gain[batch])[members].mean(axis=1), rtol=1e-5)


@given(seeds, st.integers(1, 150))
def test_pooling_has_the_same_bits_in_any_order_of_genes(rng, n_genes):
    values, order, members = awkward_counts(rng, n_genes), rng.permutation(n_genes), rng.integers(0, 80, (20, 7))
    weights = Weights(rng.random(80, np.float32), np.zeros(80, np.intp), np.ones((1, n_genes), np.float32))
    pooled, shuffled = (PackedCounts.of(table).pool(weights, members) for table in (values, values[:, order]))
    np.testing.assert_array_equal(shuffled, pooled[:, order])


@given(seeds)
def test_components_match_a_full_svd(rng):
    sample = (rng.normal(size=(200, 60)) * 0.7 ** np.arange(60) @ rng.normal(size=(60, 60)) + 5).astype(np.float32)
    left, values, _ = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(np.abs(fit_pca(sample, 4).place(sample)), np.abs(left * values)[:, :4], atol=2e-2)


@given(seeds)
def test_a_gradient_gives_back_its_potential(rng):
    points = rng.random((150, 2))
    graph, height = Graph.of(points, neighbors.nearest_cells(points, 12)), np.sin(3 * points).sum(axis=1)
    np.testing.assert_allclose(
        graph.potential(graph.differences(height)), height - graph.component_mean(height), atol=1e-3
    )


@given(seeds)
def test_edge_values_match_plain_products(rng):
    points, field = rng.normal(size=(2, 80, 37))
    graph = Graph.of(points, neighbors.nearest_cells(points, 7))
    steps = points[graph.head] - points[graph.tail]
    np.testing.assert_allclose(graph.edge_lengths, np.linalg.norm(steps, axis=1), rtol=1e-5)
    expected = np.sum(steps * (field[graph.head] + field[graph.tail]), axis=1) / 2
    np.testing.assert_allclose(graph.along_edges(field), expected, atol=1e-4)


def test_a_potential_is_found_on_a_long_chain():
    points = np.arange(9000.0)[:, None]
    chain, height = Graph.of(points, neighbors.nearest_cells(points, 3)), np.sin(points[:, 0] / 20)
    height += points[:, 0] / 3000
    system = sparse.diags(chain.degree * (1 + 1e-7)) - chain.weights
    exact = spsolve(system.tocsc(), -np.bincount(chain.tail, chain.weights.data * chain.differences(height)))
    np.testing.assert_allclose(
        chain.potential(chain.differences(height)), exact - chain.component_mean(exact), atol=1e-3
    )


@given(seeds)
def test_partners_are_the_first_mutual_neighbours(rng):
    current, future = rng.normal(size=(2, 60, 3))
    apart, graph = cdist(future, current), eco.partners(current, future, 8, 3, published=True)
    for cell in range(60):
        mutual = [other for other in np.argsort(apart[cell])[:8] if cell in np.argsort(apart[:, other])[:8]]
        assert set(graph[cell].indices) == set([other for other in mutual if other != cell][:3])
    assert np.asarray(eco.partners(current, future, 8, 3, published=False).sum(axis=1)) == pytest.approx(1)
