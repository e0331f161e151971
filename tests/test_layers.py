"""Imports run one way, fits are made of parts, and the types catch mistakes."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pystanevt as pse

LAYERS = [
    {"_version", "errors", "console", "stored", "datasets", "plots"},
    {"inputs", "chunks"},
    {"priors", "formula", "backend", "predictive"},
    {"inference", "protocols"},
    {"model"},
    {"results"},
    {"checks"},
    {"fit"},
    {"extremes", "markov", "additive"},
    {"many", "migrations"},
    {"loading"},
]
FAMILY_ORDER = {"data": 0, "problem": 1, "predictor": 1, "fit": 2, "models": 3}
PACKAGE = Path(pse.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported_names(source):
    """Every import, wherever it stands: in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def import_graph(sources):
    def module_of(name):
        return name if name in sources else name.rpartition(".")[0]

    return {
        module: set(map(module_of, imported_names(source))) & sources.keys()
        for module, source in sources.items()
    }


SOURCES = {module: path.read_text("utf-8") for module, path in MODULES.items()}
GRAPH = import_graph(SOURCES)


def test_no_module_imports_itself_through_others():
    assert set(graphlib.TopologicalSorter(GRAPH).static_order()) == set(MODULES)


def test_a_cycle_under_type_checking_would_be_found():
    hidden = "\nif TYPE_CHECKING:\n    from pystanevt.markov.models.chain import MarkovChain\n"
    sources = SOURCES | {"pystanevt.markov.fit": SOURCES["pystanevt.markov.fit"] + hidden}
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(sources)).prepare()


def test_a_layer_imports_only_lower_ones():
    level = {name: place for place, names in enumerate(LAYERS) for name in names}
    for module in MODULES.keys() - {"pystanevt"}:
        own = module.split(".")[1]
        used = {other.split(".")[1] for other in GRAPH[module]} - {own}
        # A folder that is not listed is a new family.
        assert all(level[name] < level.get(own, level["markov"]) for name in used), (module, used)


@pytest.mark.parametrize("family", ["extremes", "markov", "additive"])
def test_each_family_has_the_same_five_parts_which_import_one_way(family):
    def part(module):
        return module.split(".")[2] if module.startswith(f"pystanevt.{family}.") else None

    assert FAMILY_ORDER.keys() <= set(map(part, MODULES))
    for module in (module for module in MODULES if part(module) in FAMILY_ORDER):
        used = set(map(part, GRAPH[module])) & FAMILY_ORDER.keys() - {part(module)}
        assert all(FAMILY_ORDER[name] < FAMILY_ORDER[part(module)] for name in used), module


def test_records_know_nothing_of_models():
    for module in (module for module in MODULES if ".records." in module):
        others = {other for other in GRAPH[module] if ".extremes." in other}
        assert all(".records." in other for other in others), module


def test_one_module_calls_each_heavy_library():
    users = {"arviz_stats": set(), "cmdstanpy": set(), "rattler": set()}
    for module, source in SOURCES.items():
        for library in {name.split(".")[0] for name in imported_names(source)} & users.keys():
            users[library].add(module.rpartition(".")[2])
    # nuts names CmdStanPy's result only as a type.
    assert users == {
        "arviz_stats": {"arviz_bridge"},
        "cmdstanpy": {"cmdstan", "nuts"},
        "rattler": {"installer"},
    }


@pytest.mark.parametrize("fit", [pse.ExtremesFit, pse.ThresholdFit, pse.MarkovFit, pse.AdditiveFit])
def test_a_fit_has_at_most_three_base_classes_of_ours(fit):
    assert sum(base.__module__.startswith("pystanevt") for base in inspect.getmro(fit)[1:]) <= 3


MISSPELT = """
import pystanevt as pse
from pystanevt.markov.predictor.base import StateParts

table = pse.datasets.nile()
gev, gpd = pse.GEV("flow ~ 1").fit(table), pse.GPD("flow ~ 1", threshold=1).fit(table)
chain, additive = pse.MarkovChain([1, 2]).fit(table), pse.GaussianAR1("flow ~ 1").fit(table)
gev.model.minima, gpd.model.threshold, gpd.prepared.sample.exposure, chain.prepared.moves.gap
gev.return_level(100).head(), additive.model.rho, additive.prepared.record.steps
gev.model.minimum  # wrong
gpd.model.blocks_per_year  # wrong
chain.model.stats  # wrong
additive.model.rh  # wrong
gev.prepared.sample.exposure  # wrong
chain.prepared.moves.gaps  # wrong
additive.prepared.recrd  # wrong
gev.return_level(100).haed()  # wrong
gev.return_level(100, intervall=0.9)  # wrong


def inside_the_package(fit: StateParts) -> None:
    fit.model.no_such_attribute  # wrong
    fit.prepared.rows.to_nmupy()  # wrong
    fit.predictor.kernal  # wrong
"""


def test_mypy_rejects_misspelt_attributes(tmp_path):
    (tmp_path / "misspelt.py").write_text(MISSPELT)
    command = [sys.executable, "-m", "mypy", tmp_path / "misspelt.py"]
    said = subprocess.run(command, capture_output=True, text=True, cwd=PACKAGE.parent).stdout
    wrong = {at for at, line in enumerate(MISSPELT.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"misspelt\.py:(\d+): error", said))) == wrong, said
