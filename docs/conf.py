"""Sphinx settings."""

from importlib.metadata import version as installed_version

project = "boundwise"
author = "The boundwise developers"
copyright = f"2027, {author}"
release = installed_version("boundwise")

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
]
myst_heading_anchors = 3
html_theme_options = {"page_width": "1100px"}

autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
numpydoc_use_plots = False

plot_formats = [("png", 100)]
plot_html_show_formats = False
plot_html_show_source_link = False
