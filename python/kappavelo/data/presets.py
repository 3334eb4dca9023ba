"""What differs between our default and the published methods."""

from dataclasses import dataclass

from .checks import check_choice


@dataclass(frozen=True)
class Preset:
    n_top_genes: int
    n_pcs: int


_PRESETS = {"default": Preset(n_top_genes=2000, n_pcs=30), "paper": Preset(n_top_genes=5000, n_pcs=15)}


def settings(preset: str) -> Preset:
    check_choice("preset", preset, _PRESETS)
    return _PRESETS[preset]
