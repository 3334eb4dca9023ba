"""How far the arrows depend on which genes were measured."""

import numpy as np
from anndata import AnnData

from ..core.base.vectors import dots, unit
from ..data import checks, slots
from ..data.blocks import take_cells
from ..data.cache import CellCache
from ..pipelines import eco_velo, kappa_velo
from ..runtime.progress import quietly
from ..types import Array

_MOST_CELLS = 5000
_REPEATED = ("preset", "batch_key", "n_pcs", "n_candidates", "n_partners", "smooth")


def split_half_cosines(vel: AnnData, embedding: Array) -> tuple[Array, Array]:
    """A sample of cells, and the cosine between their arrows from two new runs, each on a random half of the genes.

    The runs share no counts and no neighbours, and take no lineage or root. NaN where either gives no arrow.
    """
    own, batches = slots.parameters(vel), CellCache(vel).batches
    share = _MOST_CELLS / sum(map(len, batches))
    cells = np.concatenate([batch[: max(round(share * len(batch)), checks.MIN_CELLS)] for batch in batches])
    options = {name: own[name] for name in _REPEATED if name in own}
    method = eco_velo if own["method"] == "eco-velo" else kappa_velo
    if method is eco_velo:
        options["smooth"] = own["smooth_arrows"]
    counts = [take_cells(layer, cells) for layer in checks.count_layers(vel)]
    obs = vel.obs.iloc[cells][list(filter(None, [own.get("batch_key")]))]

    def arrows(genes: Array) -> Array:
        layers = {name: layer[:, genes] for name, layer in zip(checks.COUNT_LAYERS, counts, strict=True)}
        half = AnnData(obs=obs, var=vel.var.iloc[genes][[]], layers=layers, obsm={"X_shown": embedding[cells]})
        with quietly():
            return unit(method(half, **options).obsm[slots.arrows_key("shown")])

    return cells, dots(*map(arrows, np.array_split(np.random.default_rng(0).permutation(vel.n_vars), 2)))
