"""Lazy layers, alone and on a real cluster of worker processes."""

import os
import subprocess
import sys
from contextlib import nullcontext

import kappavelo as kv
import numpy as np
import pytest
from helpers import assert_same, assert_same_result
from kappavelo.cli import main
from kappavelo.data.cache import CellCache
from kappavelo.data.lookup import column
from kappavelo.data.provenance import State

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    counts = kv.simulate.counts("tree", n_cells=9000, n_genes=300, depth=1000, truth=False)
    counts.obsm["X_umap"] = counts.obs[["true_time", "branch"]].to_numpy(float)
    kv.write(counts, path := tmp_path_factory.mktemp("dask") / "counts.zarr")
    return path


@pytest.fixture(scope="module")
def in_memory(store):
    return kv.kappa_velo(kv.read(store))


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as workers:
        yield workers


def assert_saved_alike(path, expected):
    found = kv.read(path)
    assert_same_result(found, expected, 1e-4, ("layers", "obs"))
    # Other blocks round differently, which can swap the last neighbour of a cell's arrow.
    assert_same(found.obsm, expected.obsm, 1e-2)


def test_fates_of_lazy_layers_match_those_in_memory(store, in_memory):
    both = in_memory.copy(), kv.kappa_velo(kv.read(store, lazy=True), lazy=True)
    for vel in both:
        kv.tl.fates(vel, "clusters")
    assert_same(*(vel.obsm["fate_probabilities"] for vel in both), 1e-2)
    assert_same(*(kv.tl.drivers(vel, "stage 5A")["score"].sort_index() for vel in both), 1e-3)
    assert_same(*(kv.tl.cluster_flow(vel, "clusters") for vel in both), 1e-2)


@pytest.mark.parametrize("lazy_input", [False, True])
def test_lazy_layers_match_those_in_memory(store, in_memory, lazy_input, tmp_path):
    vel = kv.kappa_velo(kv.read(store, lazy=lazy_input), lazy=True)
    assert hasattr(vel.layers["velocity"], "dask")
    kv.write(vel, tmp_path / "vel.zarr")
    assert_saved_alike(tmp_path / "vel.zarr", in_memory)
    for result in (vel, kv.read(tmp_path / "vel.zarr"), kv.read(tmp_path / "vel.zarr", lazy=True)):
        assert CellCache(result).state("velocity_umap") is State.CURRENT
        result.layers["velocity"] = -result.layers["velocity"]
        assert CellCache(result).state("velocity_umap") is State.OUTDATED


def test_lazy_batches_match_those_in_memory_and_do_not_follow_the_input(cluster):
    counts = kv.simulate.counts("line", n_cells=600, n_genes=151, truth=False)
    counts.obs["sample"] = ["a", "b", "c"] * 200
    expected, alone = (kv.kappa_velo(counts, batch_key="sample", lazy=lazy) for lazy in (False, True))
    with distributed.Client(cluster):
        assert_same(kv.kappa_velo(counts, batch_key="sample", lazy=True).layers, expected.layers, 1e-4)
    counts.layers["spliced"].data *= 2
    assert_same(alone.layers, expected.layers, 1e-4)
    for name in ("spliced", "Ms", "Mu", "velocity"):
        genes = [0, 1, alone.n_vars // 2, alone.n_vars // 2 + 1, int(expected.X.sum(axis=0).argmax()), alone.n_vars - 1]
        found = np.column_stack([column(alone.layers[name], gene) for gene in genes])
        assert_same(found, expected.layers[name][:, genes], 1e-4)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_the_steps_after_a_lazy_fit_match_those_in_memory(cluster, on_cluster):
    counts = kv.simulate.experiment(n_cells=150, n_genes=200)
    counts.obs["day"] = counts.obs["true_time"] // 5

    def findings(lazy):
        vel = kv.kappa_velo(counts, cluster_key="clusters", batch_key="sample", time_key="day", lazy=lazy)
        kv.tl.fates(vel)
        kv.tl.veloviz(vel)
        fates = vel.obsm["fate_probabilities"]
        return {
            "fates": fates,
            "drivers": kv.tl.drivers(vel, fates.columns[0])["score"].sort_index(),
            "flow": kv.tl.cluster_flow(vel)["flow"],
            "comparison": kv.tl.compare(vel, "condition", "sample").genes["effect"].sort_index(),
            "veloviz": vel.obsp["veloviz_graph"].sum(axis=1).mean(),
            "course": kv.pl.heatmap(vel).images[0].get_array().mean(axis=0),
        }

    with distributed.Client(cluster) if on_cluster else nullcontext():
        found = findings(True)
    assert_same(found, findings(False), 1e-2)


def test_a_result_read_lazily_still_works(result, tmp_path):
    kv.write(result, tmp_path / "vel.zarr")
    lazy = kv.read(tmp_path / "vel.zarr", lazy=True)
    for vel in (lazy, result):
        kv.tl.veloviz(vel)
    assert_same(lazy.obsp["veloviz_graph"], result.obsp["veloviz_graph"])
    kv.report(lazy, tmp_path / "page.html")
    kv.write(lazy, tmp_path / "vel.h5ad")
    assert_same(kv.read(tmp_path / "vel.h5ad").layers, result.layers)


def test_genes_are_fitted_in_blocks_on_a_cluster(store, cluster):
    expected = kv.kappa_velo(kv.read(store), preset="paper")
    with distributed.Client(cluster):
        found = kv.kappa_velo(kv.read(store, lazy=True), preset="paper")
        assert_same(found.layers, expected.layers, 1e-3)


def test_the_command_line_survives_a_killed_worker(store, in_memory, cluster, tmp_path):
    command = ["run", store, "-o", tmp_path / "vel.zarr", "--scheduler", cluster.scheduler_address, "-v"]
    with (
        distributed.Client(cluster) as client,
        subprocess.Popen([sys.executable, "-m", "kappavelo", *command], stderr=subprocess.PIPE, text=True) as process,
    ):
        next(line for line in process.stderr if line.startswith("Finding the direction"))
        held = client.has_what()
        busiest = max(held, key=lambda worker: len(held[worker]))
        assert held[busiest]
        os.kill(client.run(os.getpid)[busiest], 9)
        log = process.stderr.read()
        client.wait_for_workers(len(held))
    assert process.returncode == 0, log
    assert_saved_alike(tmp_path / "vel.zarr", in_memory)


def test_relative_paths_and_an_h5ad_work_on_a_cluster(store, in_memory, cluster, monkeypatch):
    with distributed.Client(cluster):
        monkeypatch.chdir(store.parent)
        counts = kv.read(store.name, lazy=True)
        vel = kv.kappa_velo(counts)
        for name in ("vel.h5ad", "vel.zarr"):
            kv.write(vel, name)
            assert_saved_alike(name, in_memory)


def test_a_worker_that_sees_another_folder_stops_the_run_before_the_work(store, cluster, tmp_path, monkeypatch, capsys):
    def hide(*folders):
        from pathlib import Path

        Path.rglob = lambda path, pattern: [] if any(map(path.is_relative_to, folders)) else path.glob(f"**/{pattern}")

    monkeypatch.delattr("kappavelo.pipelines.run")
    command = ["run", str(store), "-o", str(tmp_path / "vel.zarr"), "--scheduler", cluster.scheduler_address]
    for folder in (tmp_path, store):
        with distributed.Client(cluster) as client:
            client.run(hide, folder, workers=list(client.nthreads())[:1])
            status = main(command)
            client.run(hide)
        assert status == 1
        assert f"do not see the files that this process sees in {folder}" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
