"""The penalised columns of a smooth, whose coefficients share one normal prior.

Curves are cubic P-splines (Eilers and Marx), turned so that the penalty on second differences
becomes the identity, and scaled so that the prior's sd is the typical size of the wiggles.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from pystanevt.errors import InputError
from pystanevt.formula.terms import Smooth

_VALUES_TO_LEARN_FROM = 20_000


@dataclass(frozen=True)
class Basis:
    """The columns of one smooth, for one ``level`` of its ``by`` factor if it has one.

    ``transform`` holds each column's B-spline coefficients; for random intercepts, the identity.
    """

    smooth: Smooth
    level: tuple[int, str] | None
    knots: np.ndarray
    transform: np.ndarray
    centre: float = 0.0

    @classmethod
    def learn(cls, smooth: Smooth, frame: pd.DataFrame, level: tuple[int, str] | None) -> Self:
        """Fix the knots and the transform by the complete, clean rows that are to be fitted."""
        empty = np.empty(0)
        if smooth.kind == "re":
            return cls(smooth, None, empty, np.eye(len(frame[smooth.x.name].cat.categories)))
        draft = cls(smooth, level, empty, empty)
        x = np.sort(smooth.x.evaluate(frame)[draft.rows(frame)])
        if np.count_nonzero(np.diff(x)) < 2:
            raise InputError(
                f"The covariate of {draft.name} is constant or has two values only: too few for "
                "a smooth. Use a plain term."
            )
        k, ends = smooth.k, x[[0, -1]]
        x = np.append(x[:: len(x) // _VALUES_TO_LEARN_FROM + 1][:-1], ends[1])
        if smooth.period:
            knots = ends[0] + smooth.period * np.arange(-3, k + 4) / k
            differences = np.diff(np.eye(k)[np.arange(k + 2) % k], 2, axis=0)
        else:
            knots = ends[0] + np.ptp(ends) * np.arange(-3, k + 1) / (k - 3)
            differences = np.diff(np.eye(k), 2, axis=0)
        sizes, axes = np.linalg.eigh(differences.T @ differences)
        free = 1 if smooth.period else 2
        transform = (axes[:, free:] / np.sqrt(sizes[free:]))[np.arange(len(knots) - 4) % k]

        # The intercept and an open curve's line are not penalised, so the wiggles leave them out.
        values = cls(smooth, level, knots, transform)._spline(x)
        lines = [np.vander((at - x.mean()) / np.ptp(ends), free) for at in (x, knots[2:-2])]
        overlap = np.linalg.lstsq(lines[0], values)[0]
        size = np.linalg.norm(values - lines[0] @ overlap) / np.sqrt(len(x))
        if size < 1e-8:
            raise InputError(f"{draft.name} is constant in these rows. Check its period.")
        return cls(smooth, level, knots, (transform - lines[1] @ overlap) / size, x.mean())

    def state(self) -> dict[str, Any]:
        """Return what a saved fit holds, to rebuild this as ``Basis(smooth, **state)``."""
        return {name: getattr(self, name) for name in ("level", "knots", "transform", "centre")}

    @property
    def name(self) -> str:
        """Such as ``s(hour)`` or ``s(hour):site=north``."""
        by = self.smooth.by
        return self.smooth.name + (f":{by.name}={self.level[1]}" if by and self.level else "")

    @property
    def size(self) -> int:
        """The number of penalised columns."""
        return self.transform.shape[1]

    @property
    def has_line(self) -> bool:
        """Whether a straight line, which is not penalised, goes with these columns."""
        return self.smooth.kind == "ps"

    def rows(self, frame: pd.DataFrame) -> Any:
        """Select the rows that these columns apply to."""
        by = self.smooth.by
        return frame[by.name].array.codes == self.level[0] if by and self.level else slice(None)

    def line(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the column of the straight line."""
        line, rows = np.zeros(len(frame)), self.rows(frame)
        line[rows] = self.smooth.x.evaluate(frame)[rows] - self.centre
        return line

    def fill(self, frame: pd.DataFrame, columns: np.ndarray) -> None:
        """Write the penalised columns into zeros. A group that was not fitted has none."""
        if self.smooth.kind == "re":
            columns[:] = frame[self.smooth.x.name].array.codes[:, None] == np.arange(self.size)
            return
        rows = self.rows(frame)
        x = self.smooth.x.evaluate(frame)[rows]
        inside = np.clip(x, *self.knots[[3, -4]]) if self.has_line else x
        values = self._spline(inside)
        if (beyond := x != inside).any():
            values[beyond] += (x - inside)[beyond, None] * self._spline(inside[beyond], nu=1)
        columns[rows] = values

    def extrapolates(self, frame: pd.DataFrame) -> bool:
        """Say whether an open curve is asked for beyond the range that it was fitted on."""
        if not self.has_line:
            return False
        low, high = self.knots[[3, -4]]
        x = self.smooth.x.evaluate(frame)[self.rows(frame)]
        return bool((np.abs(x - np.clip(x, low, high)) > 1e-6 * (high - low)).any())

    @cached_property
    def _spline(self) -> Any:
        beyond = "periodic" if self.smooth.period else True
        return scipy.interpolate.BSpline(self.knots, self.transform, 3, extrapolate=beyond)
