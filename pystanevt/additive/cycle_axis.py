"""The axis of a short cycle on dates, which could not be read in years."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.formula.design import Effect
from pystanevt.formula.smooths.cyclic_spline import CyclicSpline
from pystanevt.inputs.dates import DAYS_IN_YEAR

# In days. Dates that mark months count in equal months, so longer cycles stay in years.
_LONGEST_IN_HOURS, _LONGEST_IN_DAYS = 2.001, 27.999


@dataclass(frozen=True)
class CycleAxis:
    """Hours or days from the midnight at which the record begins, which is ``origin`` in years."""

    origin: float
    per_year: float
    unit: str
    label: str

    @classmethod
    def of(cls, effect: Effect, frame: pd.DataFrame) -> Self | None:
        """Return the axis of a term, or None if it is not a short cycle on dates."""
        smooth = effect.basis.smooth if effect.basis else None
        if not (isinstance(smooth, CyclicSpline) and smooth.span):
            return None
        if (days := smooth.period * DAYS_IN_YEAR) > _LONGEST_IN_DAYS:
            return None
        unit, per_day = ("hours", 24) if days < _LONGEST_IN_HOURS else ("days", 1)
        # Rounding must not put a midnight into the day before.
        first = int(np.floor((frame[smooth.variables[0].name].min() - 1970) * DAYS_IN_YEAR + 1e-6))
        label = f"{unit} from {np.datetime64(first, 'D')} 00:00"
        return cls(1970 + first / DAYS_IN_YEAR, per_day * DAYS_IN_YEAR, unit, label)
