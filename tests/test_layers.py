"""Imports run one way."""

import ast
from pathlib import Path

import pystanevt

LAYERS = [
    {"_version", "errors", "console", "datasets", "plots"},
    {"inputs"},
    {"priors", "formula", "backend"},
    {"core"},
    {"checks"},
    {"fit"},
    {"extremes", "markov", "additive", "many"},
]
PACKAGE = Path(pystanevt.__file__).parent


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_a_layer_imports_only_lower_ones():
    level = {name: place for place, names in enumerate(LAYERS) for name in names}
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        used = {parts[1] for parts in imports(path) if parts[0] == "pystanevt"} - {own}
        assert all(level[name] < level[own] for name in used), (path, used)


def test_one_module_knows_each_heavy_library():
    for library, module in {
        "arviz_stats": "arviz_bridge",
        "cmdstanpy": "cmdstan",
        "rattler": "installer",
    }.items():
        users = {
            path.stem
            for path in PACKAGE.rglob("*.py")
            for parts in imports(path)
            if parts[0] == library
        }
        assert users == {module}
