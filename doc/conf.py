"""Sphinx settings. Nothing here reaches for the network."""

import skgauss

project = "skgauss"
copyright = "2027, the skgauss developers"
release = skgauss.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"
html_theme = "furo"
html_title = "skgauss"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
# The methods that skgauss writes, without the many that every scikit-learn estimator has.
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,CallbackSupportMixin",
    "exclude-members": "set_fit_request,set_score_request,set_predict_request,"
    "set_output,fit_transform,get_metadata_routing",
}
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"demo\.py",
    "ignore_repr_types": r"matplotlib\.(axes|legend|text)",
    "download_all_examples": False,
    "write_computation_times": False,
    "abort_on_example_error": True,
}
