"""``s(x, bs="cc", period=24)``: a curve that repeats."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pystanevt.errors import InputError
from pystanevt.formula.factors import Factor
from pystanevt.formula.smooths.spline import Spline
from pystanevt.inputs.clock import span_in_days
from pystanevt.inputs.dates import DAYS_IN_YEAR
from pystanevt.inputs.options import number
from pystanevt.stored import stored

_SPAN = re.compile(r"(\d+\.?\d*)?\s*([a-zA-Z]+)")


@stored
@dataclass(frozen=True)
class CyclicSpline(Spline):
    """A curve whose B-splines and whose penalty both wrap round.

    ``span`` is a period that was written with a unit. ``period`` is then in years, as dates are.
    """

    period: float = 1.0
    span: str | None = None

    options = ("k", "by", "period")

    @classmethod
    def read(cls, name: str, variables: Sequence[Factor], settings: Mapping[str, Any]) -> Self:
        smooth = super().read(name, variables, settings)
        if "period" not in settings:
            raise InputError("A cyclic smooth needs its period, like period=24.")
        if isinstance(span := settings["period"], str):
            return replace(smooth, period=_in_years(span), span=span)
        return replace(smooth, period=number("period", settings["period"], 0))

    @property
    def written_period(self) -> str:
        return repr(self.span) if self.span else super().written_period

    def knots_and_differences(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots = ends[0] + self.period * np.arange(-3, self.k + 4) / self.k
        return knots, np.diff(np.eye(self.k)[np.arange(self.k + 2) % self.k], 2, axis=0)

    def __str__(self) -> str:
        return self._written(f'bs="cc", period={self.written_period}, ')


def _in_years(span: str) -> float:
    found = _SPAN.fullmatch(span.strip())
    try:
        if found and (count := float(found[1] or 1)) > 0:
            return count * span_in_days(f"1 {found[2]}") / DAYS_IN_YEAR
    except InputError:
        pass
    raise InputError(
        f"period must be a number, or a span such as '1 day' or '1 year', not {span!r}."
    )
