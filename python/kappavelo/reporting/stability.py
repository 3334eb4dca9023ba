"""How far the arrows depend on which genes were measured."""

import numpy as np
from anndata import AnnData

from ..core.base.counts import as_counts
from ..core.base.vectors import dots, unit
from ..data import slots
from ..data.blocks import take_cells
from ..data.cache import CellCache
from ..data.counts import COUNT_LAYERS, count_layers
from ..errors import InputError
from ..methods import method_named
from ..pipelines import run
from ..runtime.progress import quietly
from ..types import Array

_MOST_CELLS = 5000
_REPEATED = ("batch_key", "n_pcs", "smooth")


def split_half_cosines(vel: AnnData, embedding: Array) -> tuple[Array, Array]:
    """A sample of cells, and the cosine between their arrows from two new runs, each on a random half of the genes.

    The runs share no counts and no neighbours, and take no lineage, root or times. NaN where either gives no arrow.
    """
    own, cache = slots.parameters(vel), CellCache.of(vel)
    if cache.method is None:
        raise InputError("The velocities have changed since the run.")
    if cache.method == slots.JOINED:
        raise InputError("The velocities were joined from earlier fits.")
    method, cells = method_named(cache.method, own["preset"]), cache.shuffled[:_MOST_CELLS]
    options = {name: own[name] for name in (*_REPEATED, *method.options) if name in own and name != "time_key"}
    counts = [take_cells(layer, cells) for layer in count_layers(vel)]
    obs = vel.obs.iloc[cells].filter(items=[own.get("batch_key", "")])
    if not obs.shape[1]:
        options.pop("batch_key", None)

    def arrows(genes: Array) -> Array:
        layers = {name: as_counts(layer[:, genes]) for name, layer in zip(COUNT_LAYERS, counts, strict=True)}
        half = AnnData(obs=obs, var=vel.var.iloc[genes][[]], layers=layers, obsm={"X_shown": embedding[cells]})
        with quietly():
            return unit(run(half, method, with_x=False, **options).obsm[slots.arrows_key("shown")])

    return cells, dots(*map(arrows, np.array_split(np.random.default_rng(0).permutation(vel.n_vars), 2)))
