import kappavelo as kv
import numpy as np
import pytest
from helpers import dense
from kappavelo.data import memory


def with_one(value):
    def change(counts):
        counts[3, 3] = value
        return counts

    return change


@pytest.mark.parametrize("method", [kv.kappa_velo, kv.eco_velo])
@pytest.mark.parametrize(
    ("layer", "change", "message"),
    [
        ("spliced", with_one(-1), "negative.*raw counts"),
        ("unspliced", with_one(np.nan), "NaN.*raw counts"),
        ("unspliced", with_one(np.inf), "infinite"),
        ("spliced", np.log1p, "log-transformed.*raw counts"),
        ("spliced", lambda counts: np.log2(1 + 1e4 * counts / counts.sum(axis=1, keepdims=True)), "log-transformed"),
        ("spliced", lambda counts: np.log2(1 + counts), "log-transformed"),
        ("unspliced", lambda counts: np.log2(1 + counts // 4).astype(np.float32), "log-transformed"),
        ("unspliced", lambda counts: np.log10(1 + counts), "log-transformed"),
        ("unspliced", np.zeros_like, "'unspliced' counts are all zero.*introns"),
    ],
)
def test_bad_counts_are_named(tree, method, layer, change, message):
    tree.layers[layer] = change(dense(tree.layers[layer]).astype(float))
    with pytest.raises(kv.InputError, match=message):
        method(tree)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lineage": [("stage 1", "Stem")], "cluster_key": "clusters"}, "Unknown cluster 'Stem'.*'stage 1'"),
        ({"lineage": [("stage 1", "stage 2")]}, "needs cluster_key"),
        ({"lineage": ["stage 1", "stage 2"], "cluster_key": "clusters"}, "pairs"),
        ({"cluster_key": "leiden"}, "no 'leiden'.*'clusters'"),
        ({"batch_key": "true_time"}, "too many to name each cell's batch"),
        ({"batch_key": ["clusters", "branch"]}, "one name of obs, not a list"),
        ({"root": ["cell1", "nobody"]}, "Unknown root cells: 'nobody'"),
        ({"use_rep": "X_harmony"}, "no 'X_harmony'.*'X_umap'"),
        ({"preset": "fast"}, "'default', 'paper'"),
        ({"n_threads": 0}, "threads"),
        ({"n_neighbors": 2.5}, "whole number"),
        ({"exclude_genes": ["Top2a"]}, "Unknown genes"),
        ({"min_counts": 1e9}, "too few counts: 240"),
        ({"preset": "paper", "min_likelihood": 100}, r"Only 0 genes.*low likelihood: \d+"),
    ],
)
def test_bad_options_are_named(tree, options, message):
    with pytest.raises(kv.InputError, match=message):
        kv.kappa_velo(tree, **options)


def test_a_missing_layer_is_named(tree):
    del tree.layers["unspliced"]
    with pytest.raises(kv.InputError, match=r"no 'unspliced' counts.*attach"):
        kv.kappa_velo(tree)


@pytest.mark.parametrize("n_cells", [0, 1, 29])
def test_too_few_cells(tree, n_cells):
    with pytest.raises(kv.InputError, match="at least 30"):
        kv.kappa_velo(tree[:n_cells])


def test_a_path_is_no_data():
    with pytest.raises(kv.InputError, match=r"kv\.read"):
        kv.kappa_velo("sample.loom")


def test_counts_too_shallow_for_any_answer(real_data):
    with pytest.raises(kv.InputError, match="too shallow"):
        kv.kappa_velo(kv.read(real_data / "data/organoid_shallow.h5ad"))


def test_a_job_that_cannot_fit_is_refused_with_the_way_out(tree, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1000)
    with pytest.raises(kv.InputError, match=r"needs about .* GB.*zarr"):
        kv.kappa_velo(tree)


@pytest.mark.parametrize(
    ("own", "limits"),
    [
        ("0::/", {"memory.max": 10**9}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 10**9, "slurm/job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/job/step", {"memory/job/memory.limit_in_bytes": 10**9, "memory.max": 1}),
    ],
)
def test_the_limit_of_a_container_or_batch_job_counts(own, limits, tmp_path, monkeypatch):
    for name, text in (limits | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert list(memory._cgroup_limits()) == [10**9]
    assert memory.available_bytes() < 10**9


@pytest.mark.parametrize("step", [kv.pp.smooth, kv.tl.fit_kinetics, kv.tl.fit_kappa, kv.tl.project, kv.tl.veloviz])
def test_a_step_out_of_order_names_the_one_before(tree, step):
    with pytest.raises(kv.InputError, match="first"):
        step(tree)
