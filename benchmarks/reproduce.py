"""Redraws the two papers' figures into output/figures, and prints the numbers behind their claims."""

import logging

import reproduce_kappa_velo as kappa_velo
import reproduce_veloviz as veloviz
import scvelo
from common import header

logging.getLogger("kappavelo").setLevel(logging.ERROR)
scvelo.settings.verbosity = 0
header("κ-velo paper", "Measure", "Result")
for redraw in (
    kappa_velo.projection,
    kappa_velo.time_scales,
    kappa_velo.pancreas,
    kappa_velo.authors_arrows,
    kappa_velo.eco_velo,
    kappa_velo.normalisation,
):
    redraw()
header("VeloViz paper", "Measure", *veloviz.EMBEDDINGS)
for redraw in (veloviz.simulations, veloviz.pancreas, veloviz.merfish):
    redraw()
