"""The API reference, made from the docstrings by scripts/docs."""

import warnings

from kappavelo import __version__
from kappavelo.types import Array
from numpy.typing import ArrayLike

warnings.filterwarnings("ignore", module="sphinx_autodoc_typehints")

project, release = "kappavelo", __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_autodoc_typehints"]
html_theme, html_show_copyright, default_role = "furo", False, "literal"
autosummary_generate = True
napoleon_custom_sections = ["Writes", "Returns"]
typehints_defaults, always_use_bars_union, typehints_document_rtype = "braces", True, False
autodoc_mock_imports = ["rpy2"]
suppress_warnings = ["config.cache"]  # the function below cannot be cached


def typehints_formatter(annotation, config):
    """NumPy's own names for its types run to several lines."""
    if annotation is ArrayLike:
        return "`ArrayLike`"
    if annotation is Array:
        return "`ndarray`"
    return None
