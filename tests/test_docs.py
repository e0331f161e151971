"""Every example in the README, the docs and the docstrings runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import pystanevt
from pystanevt.priors import Prior

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.walk_packages(pystanevt.__path__, "pystanevt.")
]


@pytest.mark.filterwarnings("ignore::plotnine.exceptions.PlotnineWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), names)
    assert names["pse"] is pystanevt


def test_docstrings():
    results = [doctest.testmod(module) for module in MODULES]
    assert (
        sum(result.failed for result in results) == 0 < sum(result.attempted for result in results)
    )


@pytest.mark.parametrize("name", [name for name in pystanevt.__all__ if name[0] != "_"])
def test_public_names_document_their_parameters(name):
    item = getattr(pystanevt, name)
    members = [
        member for key, member in inspect.getmembers(item, inspect.isfunction) if key[0] != "_"
    ]
    for function in [item] if inspect.isfunction(item) else members:
        text = inspect.getdoc(getattr(item, function.__name__, function))
        assert text, function
        abstract = getattr(function, "__isabstractmethod__", False)
        if not (abstract or (inspect.isclass(item) and issubclass(item, Prior))):
            assert all(
                key in text for key in inspect.signature(function).parameters if key != "self"
            ), function
