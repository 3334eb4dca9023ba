"""What differs between our default and the published methods."""

from dataclasses import dataclass

from .checks import check_choice


@dataclass(frozen=True)
class Preset:
    n_top_genes: int
    n_pcs: int
    # `min_counts` applies to a gene's largest count, not to its total.
    limits_largest_count: bool
    # Variable genes with too few unspliced counts stay, and move with the flow.
    keeps_followers: bool
    # Cells are scaled and placed by the velocity genes alone.
    filters_genes_first: bool
    # Components of the counts at unit variance, not of their square roots.
    scales_genes: bool
    # eco-velo compares raw log counts, and only mutual neighbours will do.
    matches_raw_counts: bool
    smooths_eco_arrows: bool


_PRESETS = {
    "default": Preset(
        n_top_genes=2000,
        n_pcs=30,
        limits_largest_count=False,
        keeps_followers=True,
        filters_genes_first=False,
        scales_genes=False,
        matches_raw_counts=False,
        smooths_eco_arrows=True,
    ),
    "paper": Preset(
        n_top_genes=5000,
        n_pcs=15,
        limits_largest_count=True,
        keeps_followers=False,
        filters_genes_first=True,
        scales_genes=True,
        matches_raw_counts=True,
        smooths_eco_arrows=False,
    ),
}


def preset_named(name: str) -> Preset:
    check_choice("preset", name, _PRESETS)
    return _PRESETS[name]
