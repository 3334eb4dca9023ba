"""Our principal components and exact neighbours beside those of scikit-learn and faiss."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import faiss
import kappavelo as kv
import numpy as np
from common import header, real, row, simulated, timed
from kappavelo.core.base.neighbors import nearest
from kappavelo.core.base.pca import fit_pca
from kappavelo.runtime.threads import in_threads, spans, using_threads
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

N_COMPONENTS = N_NEIGHBORS = 30
Routine = Callable[[np.ndarray, int], np.ndarray]


def our_pca(sample: np.ndarray, n_threads: int) -> np.ndarray:
    with using_threads(n_threads):
        return fit_pca(sample, N_COMPONENTS).loadings


def sklearn_pca(sample: np.ndarray, n_threads: int) -> np.ndarray:
    with threadpool_limits(n_threads):
        return PCA(N_COMPONENTS, svd_solver="randomized", iterated_power=3, random_state=0).fit(sample).components_.T


def sklearn_svd(sample: np.ndarray, n_threads: int) -> np.ndarray:
    """Started on the cells' side, as ours is."""
    with threadpool_limits(n_threads):
        centred = (sample - sample.mean(axis=0)).T
        return randomized_svd(centred, N_COMPONENTS, n_iter=3, transpose=False, random_state=0)[0]


def our_neighbors(points: np.ndarray, n_threads: int) -> np.ndarray:
    with using_threads(n_threads):
        return nearest(points, points, N_NEIGHBORS).index


def sklearn_neighbors(points: np.ndarray, n_threads: int) -> np.ndarray:
    with threadpool_limits(n_threads):
        return NearestNeighbors(n_neighbors=N_NEIGHBORS, algorithm="brute").fit(points).kneighbors(points)[1]


def faiss_neighbors(points: np.ndarray, n_threads: int) -> np.ndarray:
    with threadpool_limits(n_threads):
        return faiss.knn(points, points, N_NEIGHBORS)[1]


def faiss_in_our_pool(points: np.ndarray, n_threads: int) -> np.ndarray:
    """Without OpenMP's threads, which do not survive a fork."""

    def search(rows: slice) -> np.ndarray:
        faiss.omp_set_num_threads(1)
        return faiss.knn(points[rows], points, N_NEIGHBORS)[1]

    with using_threads(n_threads):
        return np.concatenate(in_threads(search, spans(len(points), 1024)))


def import_seconds(module: str) -> float:
    """On top of what a run has loaded anyway."""
    code = f"import time, kappavelo.pipelines; t = time.time(); import {module}; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def compare(title: str, inputs: list[np.ndarray], routines: dict[str, tuple[Routine, str]]) -> None:
    header(title, *(f"{len(values):,} cells" for values in inputs), "Import", "Same bits on 1 and 2 threads")
    for name, (routine, module) in routines.items():
        seconds = [min(timed(partial(routine, values, 2))[0] for _ in range(5)) for values in inputs]
        same = all(np.array_equal(routine(values, 1), routine(values, 2)) for values in inputs)
        row(name, *(f"{time:.3f}" for time in seconds), f"{import_seconds(module):.2f}", "yes" if same else "no")


results = [kv.kappa_velo(counts) for counts in (real("pancreas"), kv.read(simulated(10_000, depth=1100)))]
compare(
    "Components, seconds",
    [np.sqrt(vel.layers["spliced"][:10_000].toarray()) for vel in results],
    {
        "Ours": (our_pca, "kappavelo"),
        "scikit-learn's PCA": (sklearn_pca, "sklearn.decomposition"),
        "scikit-learn's randomized_svd": (sklearn_svd, "sklearn.utils.extmath"),
    },
)
compare(
    "Exact neighbours, seconds",
    [vel.obsm["kappavelo_pcs"] for vel in results],
    {
        "Ours": (our_neighbors, "kappavelo"),
        "scikit-learn": (sklearn_neighbors, "sklearn.neighbors"),
        "faiss": (faiss_neighbors, "faiss"),
        "faiss in our thread pool": (faiss_in_our_pool, "faiss"),
    },
)
