"""A comparison of conditions, for `tl.compare`, its plots and the report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.comparison.statistics import FEWEST_SAMPLES, q_values
from ..data import slots, verdicts
from ..data.cache import CellCache, working_on
from ..data.counts import count_layers
from ..data.design import Design
from ..data.lookup import count_scale, given_clusters, state_and_velocity
from ..runtime.progress import quietly
from ._conditions import COLUMNS, Pair
from ._flow import fit_flow
from .current import judged, stand_in
from .lineages import with_fates

SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Comparison:
    """The tables `clusters` and `genes`, the condition that is the `reference`, and a `note` on what is missing."""

    clusters: pd.DataFrame
    genes: pd.DataFrame
    reference: str
    note: str = ""

    def __repr__(self) -> str:
        counts = (
            f"{name}: {np.sum(table['q_value'] < SIGNIFICANT)} of {table['q_value'].count()} tests at q < {SIGNIFICANT}"
            for name, table in (("clusters", self.clusters), ("genes", self.genes))
        )
        return f"Comparison with {self.reference!r}. {'; '.join(counts)}. {self.note}".strip()


def _note(adata: AnnData, design: Design, pairs: list[Pair], has_samples: bool) -> str:
    cells, sentences = design.condition >= 0, []
    n_samples = pd.Series(design.sample[cells]).groupby(design.condition[cells]).nunique()
    if single := [design.conditions[number] for number in n_samples.index[n_samples < FEWEST_SAMPLES]]:
        sentences.append(
            f"There is only one sample of {slots.listing(single)}, so that gives effects and no p-values: the cells of "
            "a sample are no replicates, and nothing shows how much samples differ by themselves."
            + ("" if has_samples else " If there are more, name the column that holds them.")
        )
    lacking = np.any([~pair.in_both & pair.n_cells.any(axis=0) for pair in pairs], axis=0)
    if lacking.any():
        sentences.append(
            f"Left out, as a condition has too few cells: {slots.listing(np.array(design.clusters)[lacking])}."
        )
    if caution := verdicts.caution(adata):
        sentences.append(f"{caution} So only genes are compared.")
    return " ".join(sentences)


def compared(
    adata: AnnData, condition_key: str, sample_key: str | None, cluster_key: str | None, reference: object = None
) -> Comparison:
    cluster_key = given_clusters(adata) if cluster_key is None else cluster_key
    design = Design.of(adata, condition_key, sample_key, cluster_key, reference)
    for require in (state_and_velocity, count_layers, count_scale):
        require(adata)
    fated = flow = with_fates(judged(adata))
    if CellCache.of(fated).method != slots.KAPPA_VELO or slots.ERRORS[slots.GAMMA] not in fated.var:
        # Speeds are read from the counts along the shared flow, whichever method drew the arrows.
        with quietly():
            fit_flow(flow := stand_in(fated))
    with working_on(flow, "Comparing conditions", None) as cache:
        pairs = {name: Pair.of(cache, design, number) for number, name in enumerate(design.conditions) if number}
        clusters = {name: pd.DataFrame(pair.cluster_rows(fated), columns=COLUMNS) for name, pair in pairs.items()}
        genes = {
            name: pd.DataFrame(np.transpose(pair.movements.kinetics(pair.is_other)), adata.var_names, COLUMNS[3:5])
            for name, pair in pairs.items()
        }
    tables = []
    for parts in (clusters, genes):
        table = pd.concat([part.assign(condition=name) for name, part in parts.items()])
        table.insert(list(table).index("p_value") + 1, "q_value", q_values(table["p_value"].to_numpy()))
        labels = [name for name in ("cluster", "measure", "fate", "condition") if name in table]
        tables.append(
            table.astype({name: pd.CategoricalDtype(table[name].dropna().unique().astype(str)) for name in labels})
        )
    by_gene = tables[1].rename_axis("gene").assign(size=lambda table: -table["effect"].abs())
    return Comparison(
        tables[0].reset_index(drop=True),
        by_gene.sort_values(["p_value", "size"], kind="stable").drop(columns="size"),
        design.conditions[0],
        _note(cache.adata, design, list(pairs.values()), sample_key is not None),
    )
