"""Which genes a result keeps, and how it ranks them."""

import kappavelo as kv
import numpy as np
import pytest
from helpers import cosines, dense
from scipy import sparse


def without_unspliced(counts, genes):
    counts.layers["unspliced"] = counts.layers["unspliced"] @ sparse.diags(~counts.var_names.isin(genes), dtype=int)
    return counts


def test_a_gene_without_unspliced_counts_follows_the_flow_and_has_no_say(tree, result):
    genes = result.var["lag_q_value"].nsmallest(8).index
    vel = kv.kappa_velo(without_unspliced(tree, genes))
    assert not vel.var["flow_genes"][genes].any()
    assert vel.var.loc[genes, ["alpha", "beta", "gamma", "lag_q_value"]].isna().all(axis=None)
    assert cosines(vel[:, genes].layers["velocity"].T, tree[:, genes].layers["true_velocity"].T).min() > 0.8


def test_the_genes_that_people_look_for_are_kept(pancreas_result):
    mean = pancreas_result.to_df("velocity").groupby(pancreas_result.obs["clusters"], observed=True).mean()
    assert mean.loc["Ngn3 low EP", "Neurog3"] > 0 > mean.loc["Pre-endocrine", "Neurog3"]
    assert mean.loc["Ngn3 high EP", "Fev"] > 0
    assert mean["Ins1"].idxmax() == "Beta"


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
def test_included_genes_are_kept_whatever_the_filters_say(tree, method, preset):
    tree.layers["spliced"] = tree.layers["spliced"] @ sparse.diags(tree.var_names != "gene0", dtype=int)
    options = {"preset": preset, "n_top_genes": 100}
    plain = method(without_unspliced(tree, ["gene0"]), **options)
    wanted = ["gene0", *tree.var_names.difference(plain.var_names)[-3:]]
    vel = method(tree, include_genes=wanted, **options)
    assert set(wanted) <= set(vel.var_names) - set(vel.uns["kappavelo"]["left_out"].index)
    assert np.isfinite(vel.layers["velocity"]).all()
    assert not dense(vel[:, "gene0"].layers["velocity"]).any()
    assert kv.pl.phase(vel, wanted[-1]).get_title() == wanted[-1]


def test_an_unknown_gene_cannot_be_included(tree):
    with pytest.raises(kv.InputError, match="nonesuch"):
        kv.kappa_velo(tree, include_genes=["nonesuch"])


def test_no_ranked_gene_falls_and_the_first_truly_rise(tree, result):
    ranked = result.uns["kappavelo"]["ranked_genes"].groupby("cluster").head(20).copy()
    truth = tree.to_df("true_velocity").groupby(tree.obs["clusters"], observed=True).mean()
    ranked["truth"] = [truth.loc[row.cluster, row.gene] for row in ranked.itertuples()]
    assert (ranked["mean_velocity"] > 0).all()
    assert (ranked["truth"] > -1e-9).all()
    assert np.mean(ranked.groupby("cluster").head(10)["truth"] > 0) > 0.95


def test_markers_lead_the_rankings_of_the_pancreas(pancreas_result):
    ranked = pancreas_result.uns["kappavelo"]["ranked_genes"].groupby("cluster")["gene"]
    assert "Gcg" in ranked.get_group("Alpha")[:5].tolist()
    assert not ranked.get_group("Ductal")[:20].str.match("Rp[ls][0-9]").any()
