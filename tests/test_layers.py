"""Imports run one way, and reach nothing private in other libraries."""

import ast
import pkgutil
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import skgauss

LAYERS = [
    "_support",
    "_kernels",
    "_algebra",
    "_tables",
    "_em",
    "_reduction",
    "_factors",
    "_imputation",
    "_estimators",
    "plot",
]
ROOT = Path(skgauss.__file__).parent


def imports():
    """For each module, the full names that it imports."""
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        module = ".".join(path.relative_to(ROOT.parent).with_suffix("").parts)
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name(
                    "." * node.level + (node.module or ""), module.rpartition(".")[0]
                )
                names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
        yield module, names


def test_imports_run_down_the_layers_without_cycles():
    graph = dict(imports())
    assert set(graph) <= set(TopologicalSorter(graph).static_order())
    for module, names in graph.items():
        layer = LAYERS.index(module.split(".")[1])
        for package, *parts in (name.split(".") for name in names):
            if package == "skgauss":
                assert LAYERS.index(parts[0]) <= layer, (module, parts)
            else:
                assert not any(part.startswith("_") for part in parts), (module, package, parts)


def test_only_plot_imports_matplotlib_and_nothing_imports_statsmodels():
    for module, names in imports():
        packages = {name.split(".")[0] for name in names}
        assert "statsmodels" not in packages, module
        assert "matplotlib" not in packages or module.startswith("skgauss.plot."), module


def test_each_formula_in_the_manual_points_at_code_that_exists():
    page = (Path(__file__).parents[1] / "doc" / "mathematics.rst").read_text(encoding="utf-8")
    names = re.findall(r"``(_\w+(?:\.\w+)+)``", page)
    assert names
    for name in names:
        assert callable(pkgutil.resolve_name(f"skgauss.{name}")), name
