"""The API reference, made from the docstrings by scripts/docs."""

import warnings

from kappavelo import __version__

warnings.filterwarnings("ignore", module="sphinx_autodoc_typehints")

project, release = "kappavelo", __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_autodoc_typehints"]
html_theme, html_show_copyright, default_role = "furo", False, "literal"
autosummary_generate = True
napoleon_custom_sections = ["Writes", "Returns"]
typehints_defaults, always_use_bars_union, typehints_document_rtype = "braces", True, False
