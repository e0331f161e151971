"""What the curves share: they are cubic P-splines (Eilers and Marx).

The B-splines are rotated so that the penalty on second differences becomes the identity, and
scaled so that the prior's sd is the typical size of the curve's departure from a line.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from pystanevt.errors import InputError
from pystanevt.formula.factors import Factor
from pystanevt.formula.smooths.base import Basis, Smooth
from pystanevt.inputs import options
from pystanevt.stored import stored

_DEFAULT_K, _MAX_K = 10, 400
_VALUES_TO_LEARN_FROM = 20_000
_MOST_KNOTS_BEYOND = 1000


@dataclass(frozen=True)
class Spline(Smooth):
    """A curve that is made of ``k`` B-splines."""

    k: int = _DEFAULT_K

    @classmethod
    def read(cls, name: str, variables: Sequence[Factor], settings: Mapping[str, Any]) -> Self:
        [x] = variables
        if x.as_labels:
            raise InputError('A curve needs numbers. For groups, write s(g, bs="re").')
        k = options.whole("k", settings.get("k", _DEFAULT_K), 4, _MAX_K)
        by = settings["by"].labelled() if "by" in settings else None
        # Inside I(), a column of words is refused, and not read as a factor.
        return cls(name, (replace(x, source=f"I({x.source})"),), by, k=k)

    @abstractmethod
    def knots_and_differences(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the knots for this range, and the matrix of the penalised differences."""

    def column_count(self, levels: Mapping[str, list[str]]) -> int:
        return (self.k - 1) * (len(levels[self.by.name]) if self.by else 1)

    def bases(self, frame: pd.DataFrame) -> list[Basis]:
        if not self.by:
            return [self.basis(frame, None)]
        return [self.basis(frame, level) for level in enumerate(frame[self.by.name].cat.categories)]

    def basis(self, frame: pd.DataFrame, level: tuple[int, str] | None) -> "SplineBasis":
        """Fix the knots and the rotation for the rows of one level of ``by``."""
        draft = SplineBasis(self, level, np.empty(0), np.empty(0), 0.0)
        x = np.sort(draft.values(frame))
        if np.count_nonzero(np.diff(x)) < 2:
            raise InputError(
                f"The covariate of {draft.name} is constant or has two values only: too few for "
                "a smooth. Use a plain term."
            )
        ends = x[[0, -1]]
        x = np.append(x[:: len(x) // _VALUES_TO_LEARN_FROM + 1][:-1], ends[1])
        knots, differences = self.knots_and_differences(ends)
        penalties, axes = np.linalg.eigh(differences.T @ differences)
        unpenalised = 1 + self.has_line
        transform = axes[:, unpenalised:] / np.sqrt(penalties[unpenalised:])
        transform = transform[np.arange(len(knots) - 4) % self.k]

        # The intercept and the straight line have columns of their own, so take them out of these.
        columns = replace(draft, knots=knots, transform=transform).spline(x)
        at_rows = np.vander((x - x.mean()) / np.ptp(ends), unpenalised)
        at_knots = np.vander((knots[2:-2] - x.mean()) / np.ptp(ends), unpenalised)
        overlap = np.linalg.lstsq(at_rows, columns)[0]
        size = np.linalg.norm(columns - at_rows @ overlap) / np.sqrt(len(x))
        if size < 1e-8:
            raise InputError(f"{draft.name} is constant in these rows. Check its period.")
        return SplineBasis(self, level, knots, (transform - at_knots @ overlap) / size, x.mean())

    def _written(self, settings: str) -> str:
        by = f", by={self.by.name}" if self.by else ""
        return f"s({self.variables[0].name}, {settings}k={self.k}{by})"


@stored
@dataclass(frozen=True)
class SplineBasis(Basis):
    """The columns of a curve. ``transform`` holds each column's B-spline coefficients.

    Beyond its range an open curve is a straight line. If it ``continues``, the random walk of its
    coefficients goes on over further knots instead: `fill` has its mean, and `beyond` its steps.
    """

    smooth: Spline
    knots: np.ndarray
    transform: np.ndarray
    centre: float
    continues: bool = False

    @property
    def size(self) -> int:
        return self.transform.shape[1]

    @cached_property
    def spline(self) -> Any:
        """The columns as a function of the covariate."""
        beyond = "periodic" if self.smooth.period else True
        return scipy.interpolate.BSpline(self.knots, self.transform, 3, extrapolate=beyond)

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the covariate in the rows that these columns apply to."""
        return self.smooth.variables[0].evaluate(frame)[self.rows(frame)]

    def line(self, frame: pd.DataFrame) -> np.ndarray:
        line = np.zeros(len(frame))
        if self.smooth.has_line:
            line[self.rows(frame)] = self.values(frame) - self.centre
        return line

    def fill(self, frame: pd.DataFrame, columns: np.ndarray) -> None:
        x = self.values(frame)
        inside = self._within_range(x)
        values = self.spline(inside)
        if (beyond := x != inside).any():
            past, end = (x - inside)[beyond, None], inside[beyond]
            values[beyond] += past * self.spline(end, nu=1)
            if self.continues:  # the curvature at the end dies away over one more interval
                v = np.abs(past) / self._spacing
                bend = (3 * v - 1 + np.maximum(1 - v, 0) ** 3) / 6
                values[beyond] += bend * self._spacing**2 * self.spline(end, nu=2)
        columns[self.rows(frame)] = values

    def extrapolates(self, frame: pd.DataFrame) -> bool:
        x, span = self.values(frame), self.knots[-4] - self.knots[3]
        return bool((np.abs(x - self._within_range(x)) > 1e-6 * span).any())

    def continued(self) -> Self:
        return replace(self, continues=not self.smooth.period)

    def beyond(self, frame: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        if not self.continues:
            return []
        x, places = self.values(frame), np.arange(len(frame))[self.rows(frame)]
        # The sd of a second difference of the B-splines' coefficients, if the smooth's sd is 1.
        step = np.linalg.norm(np.diff(self.transform[:3], 2, axis=0))
        ends = (self.knots[3] - x) / self._spacing, (x - self.knots[-4]) / self._spacing
        return [(places[past > 0], step * _ramps(past[past > 0])) for past in ends]

    def finer(self, frame: pd.DataFrame, rows: int) -> Basis:
        k = self.smooth.k
        return replace(self.smooth, k=k + max(1, min(2 * k, rows // 4))).basis(frame, self.level)

    @property
    def larger(self) -> str:
        return f"k={2 * self.smooth.k}"

    @property
    def _spacing(self) -> float:
        return self.knots[4] - self.knots[3]

    def _within_range(self, x: np.ndarray) -> np.ndarray:
        return x if self.smooth.period else np.clip(x, self.knots[3], self.knots[-4])


def _ramps(past: np.ndarray) -> np.ndarray:
    """Return what a second difference of 1 at each further knot adds, so many intervals out."""
    count = int(min(np.ceil(past.max(initial=0)), _MOST_KNOTS_BEYOND))
    v = np.maximum(past[:, None] - np.arange(count), 0)
    return np.maximum(v - 1, 0) + np.maximum(1 - np.abs(v - 1), 0) ** 3 / 6
