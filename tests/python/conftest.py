import os
from pathlib import Path

import kappavelo as kv
import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from matplotlib import pyplot

matplotlib.use("agg")
settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if "KAPPAVELO_TEST_DATA" not in os.environ:
        pytest.skip("KAPPAVELO_TEST_DATA is not set")
    return Path(os.environ["KAPPAVELO_TEST_DATA"])


@pytest.fixture(scope="session")
def pancreas(real_data):
    return kv.read(real_data / "data/pancreas.h5ad")


@pytest.fixture(scope="session")
def pancreas_result(pancreas):
    return kv.kappa_velo(pancreas, cluster_key="clusters")


@pytest.fixture(scope="session")
def gap_cells(real_data):
    """A fifth of the pancreas, with the middle of its lineage cut out."""
    names = (real_data / "reference/pancreas_739_gap_cells.txt").read_text().split()
    return kv.read(real_data / "data/pancreas_739.h5ad")[names].copy()


@pytest.fixture(scope="session")
def _tree():
    tree = kv.simulate.counts("tree", n_cells=700, n_genes=240, depth=4000)
    side = (tree.obs["branch"] - 0.5) * tree.obs["true_time"]
    tree.obsm["X_umap"] = tree.obs[["true_time"]].assign(side=side).to_numpy()
    return tree


@pytest.fixture
def tree(_tree):
    return _tree.copy()


@pytest.fixture(scope="session")
def _result(_tree):
    return kv.kappa_velo(_tree, cluster_key="clusters")


@pytest.fixture
def result(_result):
    return _result.copy()


@pytest.fixture(scope="session")
def resting():
    return kv.kappa_velo(kv.simulate.counts("resting", n_cells=500, n_genes=200), cluster_key="clusters")


@pytest.fixture(scope="session")
def robjects():
    # Starting R sets LD_LIBRARY_PATH, which can mislead the Pythons that other tests start.
    libraries = os.environ.get("LD_LIBRARY_PATH", "")
    started = pytest.importorskip("rpy2.robjects")
    os.environ["LD_LIBRARY_PATH"] = libraries
    return started


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")
