"""Check that each cycle's period is in the units of its covariate."""

from collections.abc import Iterable

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.smooths.cyclic_spline import CyclicSpline
from pystanevt.formula.terms import Formula
from pystanevt.inputs.columns import column
from pystanevt.inputs.dates import looks_like_dates, refuse_packed_dates, serial_dates_hint


def check_periods(data: pd.DataFrame, formulas: Iterable[Formula]) -> None:
    """Refuse a bare period on the user's dates, unless it is 1, and one with a unit on numbers."""
    for smooth in (smooth for formula in formulas for smooth in formula.smooths):
        if not isinstance(smooth, CyclicSpline):
            continue
        [x], size = smooth.variables, f"{smooth.period:g}"
        plain = x.name in x.columns.values()
        dated = plain and looks_like_dates(column(data, x.name))
        if dated and not smooth.span and smooth.period != 1:
            usual = {12: "months", 24: "hours", 52: "weeks"}.get(int(smooth.period), "days")
            raise InputError(
                f"{x.name!r} holds dates, so period={size} could mean {size} years or {size} "
                f"{usual}. Give the unit: period='{size} years' or period='{size} {usual}'."
            )
        if smooth.span and not dated:
            hint = ""
            if plain:
                refuse_packed_dates(column(data, x.name))
                hint = serial_dates_hint(column(data, x.name))
            raise InputError(
                f"period={smooth.span!r} needs a column of dates, and {x.name!r} is not one. "
                "Give the period as a number in that covariate's own units, like period=24." + hint
            )
