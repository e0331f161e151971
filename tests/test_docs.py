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
from tests.test_public_api import MODEL_HOOKS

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
    methods = [
        method
        for key, method in inspect.getmembers(item, inspect.isfunction)
        if key[0] != "_" and key not in MODEL_HOOKS
    ]
    for function in [item] if inspect.isfunction(item) else methods:
        text = inspect.getdoc(function)
        assert text, function
        abstract = getattr(function, "__isabstractmethod__", False)
        if not (abstract or (inspect.isclass(item) and issubclass(item, Prior))):
            arguments = list(inspect.signature(function).parameters)[function is not item :]
            entries = re.findall(r"^(\*{0,2}\w+(?:, \*{0,2}\w+)*)(?: : .*)?$", text, re.MULTILINE)
            assert set(arguments) <= set(re.findall(r"\w+", " ".join(entries))), function
