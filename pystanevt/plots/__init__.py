"""Figures. Each function draws a table that it is given, and computes nothing.

plotnine is slow to import, so the modules load on first use, as in ``plots.draws.trace``.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pystanevt.plots import additive as additive
    from pystanevt.plots import chains as chains
    from pystanevt.plots import checks as checks
    from pystanevt.plots import draws as draws
    from pystanevt.plots import extremes as extremes
    from pystanevt.plots import many as many
    from pystanevt.plots import markov as markov
    from pystanevt.plots import predictive as predictive
    from pystanevt.plots import style as style


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
