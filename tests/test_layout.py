"""Imports point against the flow of the data, and form no cycle."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

import sdlk

FLOW = [
    "_typing",
    "_docstrings",
    "_utils",
    "_data",
    "_stored",
    "_ops",
    "_legacy",
    "_encoding",
    "_shift",
    "_kernel",
    "_ensemble",
]
FLOW += ["_subspace", "_correction", "_diagnostics", "_predictors", "deep", "_compose"]
FLOW += ["metrics", "datasets", "plot"]
# This only gathers the public names.
FRONTS = {"sdlk"}


def imports():
    root = Path(sdlk.__file__).parent
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    graph = {module: set() for module in paths.keys() - FRONTS}
    for module, used in graph.items():
        package = module if paths[module].stem == "__init__" else module.rpartition(".")[0]
        for node in ast.walk(ast.parse(paths[module].read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                used.update({alias.name for alias in node.names} & paths.keys())
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = (f"{base}.{alias.name}" for alias in node.names)
                used.update({name if name in paths else base for name in names} & paths.keys())
    return graph


def test_no_import_cycle():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_no_import_against_the_flow():
    def layer(module):
        return FLOW.index(module.split(".")[1])

    edges = [(module, other) for module, used in imports().items() for other in used]
    assert len(edges) > 100
    assert [(module, other) for module, other in edges if layer(other) > layer(module)] == []


def test_old_formats_need_nothing_but_the_operators():
    used = {
        other.split(".")[1]
        for module, others in imports().items()
        for other in others
        if module.startswith("sdlk._legacy")
    }
    assert used == {"_legacy", "_ops", "_typing"}
