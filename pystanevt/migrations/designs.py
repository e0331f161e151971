"""The designs that format 1 kept in its ``state``."""

from typing import Any

from pystanevt.formula.design import Design
from pystanevt.formula.smooths.base import Basis
from pystanevt.formula.smooths.random_intercepts import GroupBasis, RandomIntercepts
from pystanevt.formula.smooths.spline import SplineBasis
from pystanevt.formula.terms import Formula


def design_of(formula: Formula, state: dict[str, Any]) -> Design:
    """Return the design with its stored levels, means and bases."""
    bases: list[Basis] = []
    for place, kept in state.get("bases", ()):
        smooth: Any = formula.smooths[place]
        if isinstance(smooth, RandomIntercepts):
            bases.append(GroupBasis(smooth, None, len(kept["transform"])))
        else:
            bases.append(SplineBasis(smooth, **kept))
    return Design(formula, state["levels"], state["means"], tuple(bases))
