"""Sphinx's settings."""

import sdlk

project = "sdlk"
author = "The sdlk developers"
copyright = "2026, the sdlk developers"
release = sdlk.__version__

extensions = ["sphinx.ext.autodoc", "sphinx.ext.doctest", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build"]
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
html_theme_options = {
    "page_width": "1100px",
    "description": "Domain adaptation with learned kernels",
}
sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "capture_repr": (),
}
