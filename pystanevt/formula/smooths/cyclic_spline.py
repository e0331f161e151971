"""``s(x, bs="cc", period=24)``: a curve that repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pystanevt.errors import InputError
from pystanevt.formula.factors import Factor
from pystanevt.formula.smooths.spline import Spline
from pystanevt.inputs.options import number
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class CyclicSpline(Spline):
    """A curve whose B-splines and whose penalty both wrap round."""

    period: float = 1.0

    options = ("k", "by", "period")

    @classmethod
    def read(cls, name: str, variables: Sequence[Factor], settings: Mapping[str, Any]) -> Self:
        smooth = super().read(name, variables, settings)
        if "period" not in settings:
            raise InputError("A cyclic smooth needs its period, like period=24.")
        return replace(smooth, period=number("period", settings["period"], 0))

    def knots_and_differences(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots = ends[0] + self.period * np.arange(-3, self.k + 4) / self.k
        return knots, np.diff(np.eye(self.k)[np.arange(self.k + 2) % self.k], 2, axis=0)

    def __str__(self) -> str:
        return self._written(f'bs="cc", period={self.period:g}, ')
