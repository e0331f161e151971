"""Observations beside their predictive distributions: their scores, and their places in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from pystanevt.predictive.mixtures import Components, Parts, crps, log_mean_exp, tabulate


class Forecast(Protocol):
    """Both tables have the index of the observations, and NaN for one that has no prediction."""

    def scores(self) -> pd.DataFrame:
        """Return ``lpd``, and a second proper score for which lower is better."""

    def cumulative(self) -> pd.DataFrame:
        """Return the predictive probability ``below`` each observation, and ``through`` it."""


@dataclass(frozen=True)
class NumberForecast:
    """Measurements, perhaps rounded to a ``resolution``, and a source of their distributions."""

    observed: pd.Series
    parts: Callable[[], Parts[Components]]
    resolution: float = 0.0
    floor: float | None = None  # a least value, which has a probability of its own

    def scores(self) -> pd.DataFrame:
        def compute(components: Components, y: np.ndarray) -> list[np.ndarray]:
            return [log_mean_exp(components.log_pdf(y[:, None])), crps(components, y)]

        return self._table(compute, ["lpd", "crps"])

    def cumulative(self) -> pd.DataFrame:
        def compute(components: Components, y: np.ndarray) -> list[np.ndarray]:
            offsets = (-self.resolution / 2, self.resolution / 2) if self.resolution else (0,)
            found = [components.cdf_and_pdf(y[:, None] + d)[0].mean(axis=1) for d in offsets]
            return [np.where(y == self.floor, 0, found[0]), found[-1]]

        return self._table(compute, ["below", "through"])

    def _table(
        self, compute: Callable[[Components, np.ndarray], list[np.ndarray]], columns: list[str]
    ) -> pd.DataFrame:
        y = self.observed.to_numpy()
        found = tabulate(self.parts(), (len(y), 2), lambda c, at: np.transpose(compute(c, y[at])))
        return pd.DataFrame(found, self.observed.index, columns)[~np.isnan(y)]


@dataclass(frozen=True)
class StateForecast:
    """The codes of observed states, and the probabilities ``(row, state)`` forecast for them."""

    observed: pd.Series
    probabilities: np.ndarray

    def scores(self) -> pd.DataFrame:
        count = self.probabilities.shape[1]
        reached = np.arange(count) >= self.observed.to_numpy()[:, None]
        errors = self.probabilities.cumsum(axis=1) - reached
        lpd = np.log(np.maximum(self._at_observed(self.probabilities), 1e-300))
        rps = (errors**2).sum(axis=1) / (count - 1)
        return pd.DataFrame({"lpd": lpd, "rps": rps}, self.observed.index)

    def cumulative(self) -> pd.DataFrame:
        through = self._at_observed(self.probabilities.cumsum(axis=1))
        below = through - self._at_observed(self.probabilities)
        return pd.DataFrame({"below": below, "through": through}, self.observed.index)

    def _at_observed(self, table: np.ndarray) -> np.ndarray:
        return table[np.arange(len(table)), self.observed.to_numpy()]
