"""Sphinx settings."""

import skdbn

project, release = "skdbn", skdbn.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "examples", "sg_execution_times.rst"]
default_role = "literal"

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,tuple"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
}

html_show_copyright = False
html_theme_options = {"page_width": "1100px"}


def setup(app):
    # What scikit-learn adds refers to its own manual, and is described there.
    def inherited_from_sklearn(app, what, name, member, skip, options):
        routing = name.startswith("set_") and name.endswith("_request")
        foreign = (getattr(member, "__module__", None) or "").startswith("sklearn")
        return True if routing or foreign else None

    app.connect("autodoc-skip-member", inherited_from_sklearn)
