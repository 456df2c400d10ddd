"""Sphinx's settings for the manual. `scripts/docs` builds it."""

from docutils import nodes

project = "napari-mrs"
copyright = "The napari-mrs developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
myst_heading_anchors = 3

default_role = "py:obj"  # `name` in a docstring links to that name.
autodoc_typehints = "none"  # The docstrings say in words what the long unions of types mean.
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "undoc-members": True}
napoleon_use_param = False  # It would split "inside, outside" into two entries with one text.
templates_path = ["templates"]


def caption_pictures(_, doctree):
    """Print each picture's description beneath it, where a browser would hide it."""
    for image in list(doctree.findall(nodes.image)):
        if isinstance(image.parent, nodes.paragraph) and len(image.parent) == 1:
            paragraph = image.parent
            figure = nodes.figure("", image, nodes.caption("", image["alt"]))
            paragraph.replace_self(figure)
            doctree.set_id(figure)


def setup(app):
    app.connect("doctree-read", caption_pictures, priority=100)
