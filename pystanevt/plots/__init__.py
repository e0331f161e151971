"""Figures. Each function draws a table that it is given, and computes nothing.

plotnine is slow to import, so the modules load on first use, as in ``plots.draws.trace``.
"""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
