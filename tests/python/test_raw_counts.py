"""Counts as pipelines leave them: unfiltered, in parts, in small types, or in each other's place."""

import anndata
import kappavelo as kv
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, assert_same_result, cosines, dense, verdict
from scipy import sparse

KINDS = ("spliced", "unspliced")


def with_droplets(cells, n, depth):
    rng = np.random.default_rng(0)
    size = rng.lognormal(np.log(depth), 0.5, (n, 1)) / cells.layers["spliced"].sum()
    layers = {kind: sparse.csr_matrix(rng.poisson(size * dense(cells.layers[kind]).sum(axis=0))) for kind in KINDS}
    empty = anndata.AnnData(obs=pd.DataFrame(index=[f"empty{i}" for i in range(n)]), var=cells.var[[]], layers=layers)
    return anndata.concat([cells, empty], join="outer")


def thin(adata, cells, share):
    for kind in KINDS:
        kept = np.where(cells, share, 1)[:, None]
        adata.layers[kind] = np.random.default_rng(0).binomial(dense(adata.layers[kind]).astype(int), kept)


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
@pytest.mark.parametrize(("n", "depth"), [(300, 50), (4000, 50), (4000, 200), (4000, 1)])
def test_empty_droplets_take_no_part(tree, method, n, depth, caplog):
    vel, alone = method(with_droplets(tree, n, depth), cluster_key="clusters"), method(tree, cluster_key="clusters")
    has_arrow = vel.obs["velocity_defined"].to_numpy()
    assert has_arrow[:700].all()
    assert has_arrow[700:].mean() < 0.01
    assert f"{vel.obs['velocity_left_out'].eq('empty droplet').sum():,} of {vel.n_obs:,} barcodes" in caplog.text
    assert not dense(vel.layers["velocity"])[~has_arrow].any()
    assert np.median(cosines(vel.obsm["velocity_umap"][:700], alone.obsm["velocity_umap"])) > 0.99
    assert verdict(vel)["supported"]


def test_a_result_of_mostly_droplets_is_small_and_goes_everywhere(tree, tmp_path):
    raw = with_droplets(tree, 4000, 50)
    del raw.obsm["X_umap"]
    vel = kv.kappa_velo(raw, cluster_key="clusters", root="stage 1")
    assert vel.layers["velocity"].nnz < 710 * vel.n_vars
    assert_same(vel.layers["spliced"], raw[:, vel.var_names].layers["spliced"])
    kv.write(vel, tmp_path / "vel.h5ad")
    vel = kv.read(tmp_path / "vel.h5ad")
    kv.tl.fates(vel)
    assert list(vel.obsm["fate_probabilities"]) == ["stage 5A", "stage 5B"]
    kv.report(vel, tmp_path / "page.html")
    assert "Of those: empty droplet" in (tmp_path / "page.html").read_text("utf-8")
    kv.add_results(tree, vel)
    assert np.isfinite(tree.obsm["velocity_umap"]).all()


@pytest.mark.parametrize("shallow", ["a third", "most", "one type"])
def test_shallow_cells_stay(tree, shallow):
    lot = np.random.default_rng(1).random(700)
    thin(
        tree, {"a third": lot < 0.33, "most": lot < 0.85, "one type": tree.obs["clusters"] == "stage 1"}[shallow], 0.05
    )
    assert kv.kappa_velo(tree).obs["velocity_defined"].all()


def test_real_cells_stay_and_keep_their_verdict_among_droplets(pancreas):
    cells = pancreas[::4].copy()
    thin(cells, np.arange(cells.n_obs) % 4 == 0, 0.15)
    vel = kv.kappa_velo(with_droplets(cells, 5000, 30))
    assert vel.obs["velocity_defined"][: cells.n_obs].mean() > 0.99
    assert vel.obs["velocity_defined"][cells.n_obs :].mean() < 0.01
    assert verdict(vel)["supported"]


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
@pytest.mark.parametrize("batch_key", ["batch", None])
def test_a_batch_without_unspliced_counts_gets_no_arrows_and_the_reason(tree, method, batch_key):
    tree.obs["batch"] = np.array(["a", "b", "lacking"])[np.arange(700) % 3]
    lacking = (tree.obs["batch"] == "lacking").to_numpy()
    tree.layers["unspliced"] = dense(tree.layers["unspliced"]) * ~lacking[:, None]
    vel = method(tree, batch_key=batch_key)
    assert (vel.obs["velocity_defined"] == ~lacking).all()
    assert set(vel.obs["velocity_left_out"][lacking]) == {"no unspliced counts"}
    assert verdict(vel)["supported"]


def test_a_small_batch_beside_a_large_one_gets_arrows(tree, result):
    tree.obs["batch"] = np.where(np.arange(700) % 23 == 1, "small", "large")
    arrows, small = kv.kappa_velo(tree, batch_key="batch").obsm["velocity_umap"], tree.obs["batch"] == "small"
    assert np.median(cosines(arrows, result.obsm["velocity_umap"])[small]) > 0.95


def with_intronless_genes(tree):
    tree.layers["unspliced"] = dense(tree.layers["unspliced"]) * (np.arange(tree.n_vars) >= 10)
    return tree


def swapped(tree):
    tree.layers["spliced"], tree.layers["unspliced"] = tree.layers["unspliced"], tree.layers["spliced"]
    return tree


def test_layers_that_are_plainly_swapped_support_no_direction(tree, caplog, tmp_path):
    vel = kv.kappa_velo(swapped(with_intronless_genes(tree)))
    assert not verdict(vel)["supported"]
    assert not vel.obs["velocity_confidence"].any()
    assert "layers look swapped" in caplog.text
    kv.report(vel, tmp_path / "page.html")
    assert "layers look swapped" in (tmp_path / "page.html").read_text("utf-8").split("<img")[0]


def test_nuclei_are_told_from_a_swap_where_the_counts_allow(tree, caplog, tmp_path):
    tree.layers["unspliced"] = tree.layers["unspliced"] * 10
    kv.report(kv.kappa_velo(tree), tmp_path / "page.html")
    for text in (caplog.text, (tmp_path / "page.html").read_text("utf-8")):
        assert "Either the layers are swapped" in text
        assert "nuclei" in text
    caplog.clear()
    assert verdict(kv.kappa_velo(with_intronless_genes(tree)))["supported"]
    assert "typical of single nuclei" in caplog.text
    assert "swapped" not in caplog.text


def test_ambiguous_reads_counted_as_unspliced_are_no_swap(tree, tmp_path):
    intronless, spliced = np.arange(tree.n_vars) < 10, dense(with_intronless_genes(tree).layers["spliced"])
    tree.layers["spliced"], tree.layers["ambiguous"] = spliced * ~intronless, spliced * intronless
    kv.write(tree, path := tmp_path / "kb.h5ad")
    for counts in (kv.read([path], ambiguous="unspliced"), kv.attach(tree, path, ambiguous="unspliced")):
        assert verdict(kv.kappa_velo(counts))["supported"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("dtype", "count"), [(np.uint8, 200), (np.int16, 30_000), (bool, 1)])
def test_parts_are_added_without_overflow(form, dtype, count, tmp_path):
    layers = dict.fromkeys((*KINDS, "ambiguous", "spanning"), form(np.full((2, 3), count, dtype)))
    anndata.AnnData(shape=(2, 3), layers=layers).write_h5ad(tmp_path / "small.h5ad")
    found = kv.read(tmp_path / "small.h5ad")
    assert_same(found.layers, dict.fromkeys(KINDS, np.full((2, 3), 2.0 * count)))


@pytest.mark.parametrize("filtering", [False, True])
def test_the_single_steps_add_the_parts_as_the_pipeline_does(tree, filtering):
    parted = tree.copy()
    for kind, part in (("spliced", "ambiguous"), ("unspliced", "spanning")):
        parted.layers[part] = np.random.default_rng(0).binomial(dense(tree.layers[kind]).astype(int), 0.4)
        parted.layers[kind] = dense(tree.layers[kind]) - parted.layers[part]
    assert_same(kv.kappa_velo(parted).layers, kv.kappa_velo(tree).layers)
    for adata in (tree, parted):
        kv.pp.select_genes(adata)
        if filtering:
            kv.pp.filter_genes(adata)
        for step in (kv.pp.normalize, kv.pp.pca, kv.pp.neighbors, kv.pp.smooth, kv.tl.fit_flow):
            step(adata)
    assert_same(parted.layers["velocity"], tree.layers["velocity"])


def test_spliced_counts_may_be_the_main_matrix_but_a_total_may_not(tree, result):
    tree.X = tree.layers.pop("spliced")
    assert_same_result(kv.kappa_velo(tree, cluster_key="clusters"), result)
    for other in (tree.X + tree.layers["unspliced"], tree.X * 0.37):
        tree.X = other
        with pytest.raises(kv.InputError, match="normalised or includes the unspliced"):
            kv.kappa_velo(tree)


def test_the_order_of_cells_changes_nothing_when_their_totals_tie():
    counts = kv.simulate.counts("tree", n_cells=8000, n_genes=100, depth=150, truth=False)
    counts.obsm["X_umap"] = counts.obs[["true_time", "branch"]].to_numpy(float)
    forward, backward = kv.kappa_velo(counts), kv.kappa_velo(counts[::-1])[::-1]
    assert_same(backward.layers, forward.layers, 1e-4)


@pytest.mark.parametrize("label", [None, "Negative"])
@pytest.mark.parametrize("n", [400, 2000])
def test_droplets_that_demultiplexing_has_set_apart_are_found(tree, label, n):
    raw = with_droplets(tree, n, 50)
    raw.obs["donor"] = [*np.resize(["a", "b"], 700), *[label] * n]
    vel = kv.kappa_velo(raw, batch_key="donor")
    assert vel.obs["velocity_defined"][:700].all()
    assert vel.obs["velocity_defined"][700:].mean() < 0.01
    assert list(verdict(vel)["by_batch"].index[:2]) == ["a", "b"]


def test_veloviz_places_the_cells_and_no_droplets(tree, result):
    vel = kv.kappa_velo(with_droplets(tree, 2000, 50))
    for adata in (vel, result):
        kv.tl.veloviz(adata)
    assert (np.isfinite(vel.obsm["X_veloviz"][:, 0]) == vel.obs["velocity_defined"]).all()
    assert vel.obsp["veloviz_graph"].nnz == pytest.approx(result.obsp["veloviz_graph"].nnz, rel=0.05)
    assert kv.pl.graph(vel).collections
