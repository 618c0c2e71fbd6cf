"""Sphinx settings. The build needs no network, but a browser fetches MathJax for the formulas."""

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
html_static_path = ["_static"]
html_css_files = ["wide.css"]
# They would curl the quotes of string options, and the wrong way in default="auto".
smartquotes = False

autodoc_typehints = "none"
autodoc_member_order = "groupwise"
# The methods that skgauss writes, without the many that every scikit-learn estimator has.
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,CallbackSupportMixin,ClassNamePrefixFeaturesOutMixin",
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
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "abort_on_example_error": True,
}


def link_from_plot(app, env, node, text):
    """Let the docstrings in skgauss.plot name what is in skgauss, without the prefix."""
    if node.get("py:module") != "skgauss.plot":
        return None
    node["py:module"] = "skgauss"
    return env.get_domain("py").resolve_xref(
        env, node["refdoc"], app.builder, node["reftype"], node["reftarget"], node, text
    )


def setup(app):
    app.connect("missing-reference", link_from_plot)
