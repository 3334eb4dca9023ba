"""Simulated data with known velocities."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .core.simulation import count_simulation, paper_simulation
from .core.simulation.count_simulation import DURATION, FORK_TIME, Shape
from .data import checks, slots
from .data.blocks import working
from .types import Array, Matrix

__all__ = ["counts", "paper_kappa", "paper_projection", "paper_veloviz"]

TRUE_VELOCITY = "true_velocity"


def _annotated(
    n_cells: int, n_genes: int, obs: Mapping[str, ArrayLike], var: Mapping[str, ArrayLike], layers: Mapping[str, Matrix]
) -> AnnData:
    cells, genes = (
        pd.Index([f"{kind}{number}" for number in range(n)]) for kind, n in (("cell", n_cells), ("gene", n_genes))
    )
    return AnnData(obs=pd.DataFrame(obs, cells), var=pd.DataFrame(var, genes), layers=layers, shape=(n_cells, n_genes))


def _cluster_names(shape: Shape, time: Array, branch: Array) -> Array:
    letters = np.array(list("ABCD"))[branch]
    if shape == "resting":
        return np.asarray(np.char.add("type ", letters))
    stage = np.char.add("stage ", (1 + 5 * time // DURATION).astype(int).astype(str))
    return np.asarray(np.where((time >= FORK_TIME) & (shape == "tree"), np.char.add(stage, letters), stage))


def counts(
    shape: Shape = "tree",
    *,
    n_cells: int = 2000,
    n_genes: int = 600,
    depth: float = 6000,
    rate: float = 1.0,
    dispersion: float = 0.1,
    backward_fraction: float = 0.0,
    batches: Sequence[tuple[float, float]] | None = None,
    truth: bool = True,
    random_state: int = 0,
) -> AnnData:
    """Raw counts of moving cells. Genes differ in their rates and capture, and a third of them do not change.

    Parameters
    ----------
    shape
        `"line"`, `"tree"` (one fork), `"cycle"`, `"burst"` (one-way genes, some with a late burst of transcription)
        or `"resting"` (four cell types with no direction).
    n_cells
        How many cells.
    n_genes
        How many genes.
    depth
        The mean spliced counts of a cell.
    rate
        Multiplies all splicing and degradation rates. At 1, the process lasts about seven mRNA lifetimes.
    dispersion
        Of the negative binomial noise.
    backward_fraction
        The share of cells that run backwards.
    batches
        For each batch, its (depth, unspliced capture) relative to the above.
    truth
        Keep the dense `layers["true_velocity"]`, in spliced counts per unit of `obs["true_time"]`.
    random_state
        The seed of the random numbers.

    Returns
    -------
    An AnnData with the layers `spliced` and `unspliced`; `clusters`, `true_time`, `branch`, `backward` and `batch` in
    `obs`; and `true_beta`, `true_gamma` and `dynamic` in `var`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts("cycle", n_cells=400, n_genes=150)
    >>> sorted(adata.layers)
    ['spliced', 'true_velocity', 'unspliced']
    """
    checks.check_choice("shape", shape, get_args(Shape.__value__))
    for name, value in (("n_cells", n_cells), ("n_genes", n_genes)):
        checks.check_number(name, value, 1, whole=True)
    for name, number in (("depth", depth), ("rate", rate), ("dispersion", dispersion)):
        checks.check_number(name, number, 1e-9)
    checks.check_number("backward_fraction", backward_fraction, 0, 1)
    factors = np.array([(1, 1)] if batches is None else batches, float)
    batch = np.arange(n_cells) % len(factors)
    with working("Simulating", None):
        made = count_simulation.simulate_counts(
            shape,
            n_cells=n_cells,
            n_genes=n_genes,
            depth=depth,
            rate=rate,
            dispersion=dispersion,
            backward_fraction=backward_fraction,
            cell_depth=factors[batch, 0],
            cell_capture=factors[batch, 1],
            keep_velocity=truth,
            seed=random_state,
        )
    obs = {
        "clusters": pd.Categorical(_cluster_names(shape, made.time, made.branch)),
        "true_time": made.time,
        "branch": made.branch,
        "backward": made.backward,
        "batch": pd.Categorical((batch + 1).astype(str)),
    }
    var = {"true_beta": made.genes.beta, "true_gamma": made.genes.gamma, "dynamic": made.genes.height.any(axis=(0, 1))}
    layers = {slots.SPLICED: made.spliced, slots.UNSPLICED: made.unspliced} | (
        {TRUE_VELOCITY: made.velocity} if truth else {}
    )
    return _annotated(n_cells, n_genes, obs, var, layers)


def _from_kinetics(made: paper_simulation.SimulatedKinetics) -> AnnData:
    values = {
        slots.SPLICED: made.s,
        slots.UNSPLICED: made.u,
        slots.MS: made.s,
        slots.MU: made.u,
        TRUE_VELOCITY: made.velocity,
    }
    var = {f"true_{name}": getattr(made, name) for name in ("alpha", "beta", "gamma", "kappa")}
    layers = {name: layer.astype(np.float32) for name, layer in values.items()}
    return _annotated(len(made.time), len(made.kappa), {"true_time": made.time}, var, layers)


def paper_kappa(*, n_cells: int = 5000, n_genes: int = 100, random_state: int = 0) -> AnnData:
    """The κ-velo paper's Fig 3: genes on time scales from 0.1 to 15.

    Parameters
    ----------
    n_cells
        How many cells.
    n_genes
        How many genes.
    random_state
        The seed of the random numbers.

    Returns
    -------
    An AnnData with unsmoothed `Ms` and `Mu` to fit, `true_velocity`, and the true rates in `var`. `true_beta` is κβ.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.simulate.paper_kappa(n_cells=500, n_genes=20).shape
    (500, 20)
    """
    return _from_kinetics(paper_simulation.simulate_kappa(n_cells, n_genes, random_state))


def paper_projection(*, n_cells: int = 3000, n_genes: int = 25, random_state: int = 0) -> AnnData:
    """The κ-velo paper's Fig 2: slow, scattered cells that grow fast and alike.

    Parameters
    ----------
    n_cells
        How many cells.
    n_genes
        How many genes.
    random_state
        The seed of the random numbers.

    Returns
    -------
    An AnnData with `Ms`, `Mu`, and the true velocities as `velocity`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_projection(n_cells=500)
    >>> kv.tl.embed(adata, "pca")
    """
    adata = _from_kinetics(paper_simulation.simulate_projection(n_cells, n_genes, random_state))
    adata.layers[slots.VELOCITY] = adata.layers[TRUE_VELOCITY].copy()
    return adata


def paper_veloviz(
    shape: Literal["cycle", "tree"] = "cycle", *, gap: bool = False, resting: bool = False, random_state: int = 0
) -> AnnData:
    """The VeloViz paper's simulations.

    Parameters
    ----------
    shape
        The trajectory.
    gap
        Remove a stretch of it.
    resting
        Add a population at rest.
    random_state
        The seed of the random numbers.

    Returns
    -------
    An AnnData with `Ms` and `velocity`. `obsm["truth"]` is each cell's place without noise.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_veloviz("cycle", gap=True)
    >>> kv.tl.veloviz(adata, k=30)
    """
    checks.check_choice("shape", shape, ("cycle", "tree"))
    made = paper_simulation.simulate_states(shape, gap, resting, random_state)
    layers = {
        slots.MS: made.current.astype(np.float32),
        slots.VELOCITY: (made.future - made.current).astype(np.float32),
    }
    adata = _annotated(len(made.time), made.current.shape[1], {"true_time": made.time}, {}, layers)
    adata.obsm["truth"] = made.truth
    slots.note_parameters(adata, veloviz_step=1.0)
    return adata
