"""κ-velo as published."""

import anndata
import kappavelo as kv
import numpy as np
import pytest
from helpers import SEEDS, cosines, dense
from kappavelo.core.kappa.gene_fit import Curves, outline
from kappavelo.data.genes import read_curves
from scipy.spatial import cKDTree


@pytest.fixture(scope="module")
def fitted():
    simulation = kv.simulate.paper_kappa()
    kv.tl.fit_kinetics(simulation)
    return simulation


@pytest.mark.parametrize(
    ("options", "least"), [({}, 0.98), ({"time": "true_time"}, 0.93), ({"source": "spliced"}, 0.85)]
)
def test_time_scales_are_recovered(fitted, options, least):
    simulation = fitted.copy()
    kv.tl.fit_kappa(simulation, **options)
    rates = simulation.var[["beta", "true_beta"]].dropna()
    assert len(rates) >= 90
    assert rates.corr().iloc[0, 1] >= least


def test_curves_fit_as_well_as_those_of_the_authors(real_data):
    reference = anndata.read_h5ad(real_data / "reference/paper_code_fits.h5ad")
    fit = {
        name: reference.var[f"fit_{name}"].to_numpy(float) for name in ("alpha", "beta", "gamma", "scaling", "U_switch")
    }
    theirs = Curves(
        fit["alpha"] / fit["beta"], fit["gamma"] / fit["beta"], fit["scaling"], fit["U_switch"] / fit["scaling"]
    )
    kv.tl.fit_kinetics(reference)
    cells = np.stack([dense(reference.layers[name]) for name in ("Mu", "Ms")], axis=2)

    def distance(curves, gene):
        points, unit = cells[:, gene], cells[:, gene].std(axis=0)
        return np.mean(cKDTree(outline(curves[gene]).reshape(-1, 2) / unit).query(points / unit)[0] ** 2) ** 0.5

    ours = read_curves(reference)
    ratios = np.array(
        [distance(ours, gene) / distance(theirs, gene) for gene in np.flatnonzero(np.isfinite(theirs.alpha))]
    )
    assert np.mean(ratios <= 1.05) >= 0.95


def test_a_gene_that_fails_stays_with_its_reason():
    simulation = kv.simulate.paper_kappa(n_cells=300, n_genes=5)
    simulation.layers["Mu"][:, 1] = 0
    kv.tl.fit_kinetics(simulation)
    kv.tl.fit_kappa(simulation)
    kv.tl.velocity(simulation)
    assert simulation.var.iloc[1][["alpha", "kappa", "likelihood"]].isna().all()
    assert simulation.var["left_out_because"].iloc[1] == "unspliced counts do not vary"
    assert not simulation.layers["velocity"][:, 1].any()


def test_velocity_is_the_splicing_balance(tree):
    vel = kv.kappa_velo(tree, preset="paper")
    beta, scale, gamma = vel.var[["beta", "u_scale", "gamma"]].to_numpy().T
    balance = beta * scale * vel.layers["Mu"] - gamma * vel.layers["Ms"]
    np.testing.assert_allclose(vel.layers["velocity"], balance, atol=1e-4 * np.abs(balance).max())
    assert (vel.var["kappa"] == vel.var["beta"]).all()


def test_the_lineage_filter_keeps_genes_whose_phases_fit():
    order, gains = [(f"stage {stage}", f"stage {stage + 1}") for stage in range(1, 5)], []
    for seed in SEEDS:
        simulation = kv.simulate.counts("line", random_state=seed)
        both = [kv.kappa_velo(simulation, preset="paper", lineage=one, cluster_key="clusters") for one in (None, order)]
        assert "phases disagree with the lineage" in set(both[1].uns["kappavelo"]["left_out"]["reason"])
        free, filtered = (
            cosines(vel.layers["velocity"], simulation[:, vel.var_names].layers["true_velocity"]).mean() for vel in both
        )
        gains.append(filtered - free)
    assert np.mean(gains) > 0


def test_without_smoothing_both_layers_share_one_size_factor(tree):
    vel = kv.kappa_velo(tree, smooth=False)
    for counts, scaled in (("spliced", "Ms"), ("unspliced", "Mu")):
        expected = dense(vel.layers[counts]) / vel.obs[["velocity_size_factor"]].to_numpy()
        np.testing.assert_allclose(vel.layers[scaled], expected, rtol=1e-5)
