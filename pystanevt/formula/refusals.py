"""Refuse terms that the rows cannot tell apart, naming the cause and the way out."""

import itertools
from collections.abc import Mapping

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.terms import Formula

_FEWEST_ROWS_FOR_A_CURVE = 3


def check_terms(formula: Formula, levels: Mapping[str, list[str]], frame: pd.DataFrame) -> None:
    """Check a formula against the complete, clean rows and the levels of their factors."""
    for name, found in levels.items():
        if len(found) < 2:
            raise InputError(
                f"{name!r} is constant, always {found[0]!r}. Drop it from the formula."
            )
    shared = {smooth.name for smooth in formula.smooths if smooth.has_line and not smooth.by}
    for smooth in formula.smooths:
        if not smooth.by:
            continue
        x, by = smooth.variables[0].name, smooth.by.name
        if smooth.has_line and smooth.name in shared:
            raise InputError(
                f"s({x}, by={by}) gives each level of {by!r} a whole curve, so a shared s({x}) "
                f"cannot be told from them. Drop s({x}); or, for one shared curve and a slope for "
                f"each level, write s({x}) + C({by}) + {x}:C({by})."
            )
        numeric = pd.to_numeric(pd.Series(levels[by]), errors="coerce").notna().all()
        if numeric and len(frame) < _FEWEST_ROWS_FOR_A_CURVE * len(levels[by]):
            raise InputError(
                f"by= takes a column of groups, and {by!r} holds {len(levels[by]):,} different "
                f"numbers. For an effect of {by} that changes steadily with {x}, write "
                f"s({x}) + {by} + {x}:{by}."
            )
    for term in formula.terms:
        if len(term) > 1 and all(factor.name in levels for factor in term):
            _check_cells([factor.name for factor in term], levels, frame)


def _check_cells(names: list[str], levels: Mapping[str, list[str]], frame: pd.DataFrame) -> None:
    present = set(frame[names].drop_duplicates().itertuples(index=False, name=None))
    for cell in itertools.product(*(levels[name] for name in names)):
        if cell not in present:
            where = " and ".join(map("{}={}".format, names, cell))
            raise InputError(
                f"No row has {where}, so {':'.join(names)} cannot be fitted. Use one factor for "
                f"the combinations that occur: data['cell'] = data.groupby({names}).ngroup(), "
                "and C(cell) in place of these factors."
            )
