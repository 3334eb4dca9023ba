"""Sampling times, as a guide and as a clock."""

import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st
from kappavelo.data.times import Times
from mixtures import static_gradient


def days(counts):
    return counts.obs["true_time"] // 4 * 4 + 2


def timed(counts, times):
    counts.obs["day"] = times
    return kv.kappa_velo(counts, time_key="day")


def guides(vel):
    return vel.uns["kappavelo"]["direction"]["guides"]


def test_numbers_put_rates_and_velocities_on_their_clock(tree):
    vel, hours = timed(tree, days(tree)), timed(tree, 24 * days(tree))
    assert list(guides(vel).index) == ["time 2 -> 6", "time 6 -> 10", "time 10 -> 14", "time 14 -> 18"]
    assert not guides(vel)["contradicted"].any()
    assert (vel.var["gamma"] / vel.var["true_gamma"])[vel.var["dynamic"]].median() == pytest.approx(1, abs=0.25)
    assert (vel.obs["velocity_time"] - vel.obs["true_time"]).abs().mean() < 1
    assert_same(24 * hours.layers["velocity"], vel.layers["velocity"], 1e-4)
    assert_same(24 * hours.var["alpha"], vel.var["alpha"], 1e-4)


def test_a_new_fit_takes_the_clock_away(tree):
    kv.tl.fit_flow(vel := timed(tree, days(tree)))
    assert "velocity_time" not in vel.obs
    assert "clock" not in vel.uns["kappavelo"]
    assert "time_key" not in vel.uns["kappavelo"]["parameters"]


def test_times_overrule_the_counts_and_say_so(tree, caplog):
    order = ["E", "D", "C", "B", "A"]
    vel = timed(tree, pd.Categorical(np.array(order[::-1])[(days(tree) // 4).astype(int)], order, ordered=True))
    assert kv.metrics.cosine(vel, tree).mean() < -0.7
    assert guides(vel)["contradicted"].all()
    assert "contradict what was given for 'time E -> D'" in caplog.text
    assert "clock" not in vel.uns["kappavelo"]


@pytest.mark.parametrize("sign", [1, -1])
def test_times_lead_cells_without_a_lag_but_earn_no_belief(sign):
    still = static_gradient(0, n_cells=700, n_genes=240)
    vel = timed(still, sign * days(still))
    assert sign * vel.obs["velocity_pseudotime"].corr(vel.obs["true_time"]) > 0.9
    assert not vel.uns["kappavelo"]["direction"]["supported"]
    assert "velocity_time" not in vel.obs


def test_times_that_say_nothing_change_nothing(tree, result, caplog):
    vel = timed(tree, np.random.default_rng(0).integers(4, size=tree.n_obs))
    assert_same(vel.layers["velocity"], result.layers["velocity"], 1e-3)
    assert "guided nothing" in caplog.text
    assert "give no clock" in caplog.text


def test_a_branch_that_ends_early_is_not_led_back(tree):
    tree = tree[(tree.obs["branch"] == 0) | (tree.obs["true_time"] < 13)].copy()
    cosine = kv.metrics.cosine(timed(tree, tree.obs["true_time"] // 6.7), tree)
    assert cosine[(tree.obs["branch"] == 1) & (tree.obs["true_time"] > 10)].mean() > 0.7


def test_a_cycle_survives_the_place_where_its_times_meet():
    cycle = kv.simulate.counts("cycle", n_cells=700, n_genes=240)
    vel = timed(cycle, cycle.obs["true_time"])
    assert kv.metrics.cosine(vel, cycle).mean() > 0.85
    assert not guides(vel)["contradicted"].any()


@given(st.lists(st.integers(-30, 300) | st.none(), min_size=2, max_size=40), st.booleans())
def test_stages_follow_the_numbers_even_as_text(values, as_text):
    counts, numbers = kv.simulate.counts(n_cells=len(values) + 2, n_genes=3), np.array([*values, 9, 10], float)
    counts.obs["day"] = [None if np.isnan(one) else str(one) for one in numbers] if as_text else numbers
    times = Times.of(counts, "day")
    np.testing.assert_array_equal(times.values, numbers)
    assert np.array_equal(times.stage < 0, np.isnan(numbers))
    assert (np.diff(times.stage[np.argsort(numbers)][: np.isfinite(numbers).sum()]) >= 0).all()
    assert len(set(times.names)) == times.stage.max() + 1


@pytest.mark.parametrize(
    ("times", "message"), [(["day2", "day10"], "have no order"), ([3, 3], "two finite"), ([1, np.inf], "two finite")]
)
def test_times_without_an_order_are_refused(tree, times, message):
    with pytest.raises(kv.InputError, match=message):
        timed(tree, times * (tree.n_obs // 2))
