"""Simulated data with known velocities."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .core.simulation import paper_simulation
from .core.simulation.count_simulation import (
    DURATION,
    FORK_TIME,
    Batches,
    Cells,
    Shape,
    SimulatedCounts,
    draw_genes,
    simulate_counts,
)
from .core.simulation.experiment import draw_samples
from .data import checks, slots
from .data.blocks import working
from .types import Array, Matrix

__all__ = ["counts", "experiment", "paper_kappa", "paper_projection", "paper_veloviz"]

TRUE_VELOCITY = "true_velocity"
_DEPTH, _DISPERSION = 6000, 0.1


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
    depth: float = _DEPTH,
    rate: float = 1.0,
    dispersion: float = _DISPERSION,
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
    rng = np.random.default_rng(random_state)
    genes = draw_genes(shape, n_genes, rate, rng)
    cells = Cells.spread_evenly(n_cells, genes, backward_fraction, rng)
    runs = Batches(batch, factors[:, 0], factors[:, 1], np.ones((2, len(factors), 1)))
    with working("Simulating", None):
        made = simulate_counts(
            shape, genes, cells, runs, depth=depth, dispersion=dispersion, keep_velocity=truth, rng=rng
        )
    return _from_counts(shape, made, {"backward": cells.pace < 0, "batch": pd.Categorical((batch + 1).astype(str))})


def experiment(
    *,
    n_samples: int = 3,
    n_cells: int = 600,
    n_genes: int = 600,
    speed: float = 1.0,
    fate_share: float = 0.5,
    gene_spread: float = 0.1,
    random_state: int = 0,
) -> AnnData:
    """Replicates of a tree in two conditions, `"control"` and `"treated"`.

    The samples differ in depth, in unspliced capture, in the capture of each gene, and in their shares of early cells
    and of each branch. With the defaults, the conditions do not differ.

    Parameters
    ----------
    n_samples
        How many samples each condition has.
    n_cells
        How many cells each sample has.
    n_genes
        How many genes.
    speed
        Of the treated cells on branch B: 0.5 slows them, and 0 arrests them.
    fate_share
        The share of treated cells that take branch B. In the control it is half.
    gene_spread
        The standard deviation of the log of a sample's capture of a gene, and again of that of its unspliced counts.
    random_state
        The seed of the random numbers.

    Returns
    -------
    An AnnData as from `counts`, with `sample` and `condition` in `obs`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.simulate.experiment(n_cells=100, n_genes=150).obs["sample"].nunique()
    6
    """
    for name, value in (("n_samples", n_samples), ("n_cells", n_cells), ("n_genes", n_genes)):
        checks.check_number(name, value, 1, whole=True)
    for name, number, low in (("speed", speed, -1), ("fate_share", fate_share, 0), ("gene_spread", gene_spread, 0)):
        checks.check_number(name, number, low, 1)
    rng = np.random.default_rng(random_state)
    genes = draw_genes("tree", n_genes, 1, rng)
    cells, samples = draw_samples(genes, n_samples, n_cells, speed, fate_share, gene_spread, rng)
    with working("Simulating", None):
        made = simulate_counts(
            "tree", genes, cells, samples, depth=_DEPTH, dispersion=_DISPERSION, keep_velocity=True, rng=rng
        )
    condition = pd.Categorical.from_codes(samples.number // n_samples, ["control", "treated"])
    sample = [f"{name} {number % n_samples + 1}" for name, number in zip(condition, samples.number, strict=True)]
    return _from_counts("tree", made, {"sample": pd.Categorical(sample), "condition": condition})


def _from_counts(shape: Shape, made: SimulatedCounts, obs: Mapping[str, ArrayLike]) -> AnnData:
    time, branch, genes = made.cells.time, made.cells.branch, made.genes
    known = {"clusters": pd.Categorical(_cluster_names(shape, time, branch)), "true_time": time, "branch": branch}
    var = {"true_beta": genes.beta, "true_gamma": genes.gamma, "dynamic": genes.height.any(axis=(0, 1))}
    layers = {slots.SPLICED: made.spliced, slots.UNSPLICED: made.unspliced} | (
        {} if made.velocity is None else {TRUE_VELOCITY: made.velocity}
    )
    return _annotated(len(time), len(genes.beta), {**known, **obs}, var, layers)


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
