"""Plots as the page embeds them."""

import base64
from collections.abc import Callable
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure


def png_of(draw: Callable[[Any], object], size: tuple[float, float], panels: tuple[int, int] = (1, 1)) -> str:
    figure, png = Figure(size, layout="constrained"), BytesIO()
    draw(figure.subplots(*panels))
    figure.savefig(png, format="png", dpi=150)
    return base64.b64encode(png.getvalue()).decode()
