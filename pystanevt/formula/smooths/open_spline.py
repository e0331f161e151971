"""``s(x)``: a curve over the range of its covariate."""

from dataclasses import dataclass

import numpy as np

from pystanevt.formula.smooths.spline import Spline
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class OpenSpline(Spline):
    """A curve whose straight line is not penalised."""

    options = ("k", "by")
    has_line = True

    def knots_and_differences(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        knots = ends[0] + np.ptp(ends) * np.arange(-3, self.k + 1) / (self.k - 3)
        return knots, np.diff(np.eye(self.k), 2, axis=0)

    def __str__(self) -> str:
        return self._written("")
