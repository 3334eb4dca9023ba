"""Which sample, condition and cluster each cell of an experiment belongs to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..errors import InputError
from ..types import Array
from . import checks, slots
from .batches import numbered
from .lookup import usable_cells

_MOST_CONDITIONS, _MOST_CLUSTERS = 50, 200


@dataclass(frozen=True)
class Design:
    """Each cell's numbers; -1 for a cell without a condition or a cluster. The first condition is the reference.

    A sample that holds several conditions counts as one sample of each.
    """

    condition: Array
    conditions: list[str]
    sample: Array
    cluster: Array
    clusters: list[str]

    @classmethod
    def of(
        cls, adata: AnnData, condition_key: str, sample_key: str | None, cluster_key: str | None, reference: object
    ) -> Design:
        conditions = checks.cell_groups(adata, condition_key).rename_categories(str)
        names = list(conditions.categories)
        if not 2 <= len(names) <= _MOST_CONDITIONS:
            raise InputError(
                f"A comparison needs 2 to {_MOST_CONDITIONS} conditions, and {condition_key!r} has "
                f"{slots.listing(names)}."
            )
        if reference is not None:
            checks.check_choice("reference", str(reference), names)
            names.sort(key=lambda name: name != str(reference))
        condition = np.where(usable_cells(adata), conditions.reorder_categories(names).codes, -1).astype(np.intp)
        sample, cells = condition.copy(), condition >= 0
        if sample_key is not None:
            given = numbered(checks.cell_column(adata, sample_key)[cells], cells[cells], "sample")[0]
            sample[cells] = np.unique(given * len(names) + condition[cells], return_inverse=True)[1]
        if slots.UNSPLICED_SHARE in adata.obs:
            lacks = np.bincount(sample[cells], adata.obs[slots.UNSPLICED_SHARE][cells])[sample] == 0
            if (lacks & cells).any():
                named = adata.obs[sample_key or condition_key][lacks & cells].unique()
                raise InputError(f"There are no unspliced counts in {slots.listing(named)}. Remove those cells.")
        clusters = (
            pd.Categorical(["all"] * adata.n_obs) if cluster_key is None else checks.cell_groups(adata, cluster_key)
        )
        if len(clusters.categories) > _MOST_CLUSTERS:
            raise InputError(
                f"{cluster_key!r} has {len(clusters.categories):,} clusters; at most {_MOST_CLUSTERS} can be compared."
            )
        return cls(condition, names, sample, clusters.codes.astype(np.intp), list(map(str, clusters.categories)))
