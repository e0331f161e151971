"""Forecasts that need no model, for a model to beat. Each is learnt from the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from pystanevt.inputs.layout import Layout
from pystanevt.inputs.timeline import Timeline, neighbours
from pystanevt.predictive.forecasts import StateForecast

_LONGEST_LAG = 30


def baseline_scores(
    layout: Layout, train: np.ndarray, test: np.ndarray, *, stepwise: bool
) -> dict[str, pd.DataFrame]:
    """Score the rows ``test`` by a uniform, a historical and a persistence forecast.

    The last two are each series' own. Persistence starts from the last training row, or if
    ``stepwise`` from any row before.
    """
    observed = np.flatnonzero(~np.isnan(layout.y))
    times = np.arange(len(layout.y)) if layout.times is None else np.nan_to_num(layout.times)
    before = neighbours(layout.series, times, observed if stepwise else train, test)[0]
    followed = (before >= 0) & (layout.times is not None)

    # A lag counts the observations from the last known row to the forecast one.
    counted = observed if layout.blocks is None else np.append(train, test)
    ranks = np.zeros(len(times), int)
    ranks[counted[Timeline.of(layout.series[counted], times[counted]).order]] = range(len(counted))
    lags = np.clip(ranks[test] - ranks[before], 1, _LONGEST_LAG)[followed]
    timeline = Timeline.of(layout.series[train], times[train])
    past = _Past(layout.y[train][timeline.order], timeline.series, layout.series.max() + 1)

    y, series = pd.Series(layout.y[test], test), layout.series[test]
    last = layout.y[before[followed]]
    if count := layout.states:
        y, shares = y.astype(int), past.shares(count)[series]
        stays = {lag: past.chances_of_staying(lag, count) for lag in set(lags)}
        stay = np.array([stays[lag][own] for lag, own in zip(lags, series[followed], strict=True)])
        same = last[:, None] == np.arange(count)
        others = shares[followed] * ~same
        leaving = others * ((1 - stay) / others.sum(axis=1))[:, None]
        return {
            "uniform": StateForecast(y, np.full((len(y), count), 1 / count)).scores(),
            "historical": StateForecast(y, shares).scores(),
            "persistence": StateForecast(y[followed], leaving + same * stay[:, None]).scores(),
        }
    means, spreads = past.means_and_sds()
    sds = {lag: past.sds_of_change(lag) for lag in set(lags)}
    sd = np.array([sds[lag][own] for lag, own in zip(lags, series[followed], strict=True)])
    margin = np.ptp(past.y) / (len(past.y) - 1)
    return {
        "uniform": _uniform(y, past.y.min() - margin, past.y.max() + margin),
        "historical": _normal(y - means[series], spreads[series]),
        "persistence": _normal(y[followed] - last, sd),
    }


@dataclass(frozen=True)
class _Past:
    """Training values in order of series and time. Each method has an answer for each series.

    A series with few values leans on the others, and one with none takes their answer.
    """

    y: np.ndarray
    series: np.ndarray
    series_count: int

    def shares(self, states: int) -> np.ndarray:
        cells = self.series * states + self.y.astype(int)
        counts = np.bincount(cells, minlength=self.series_count * states).reshape(-1, states)
        return _smoothed(counts, counts.sum(axis=1, keepdims=True), states)

    def chances_of_staying(self, lag: int, states: int) -> np.ndarray:
        changes, series = self._changes(lag)
        return _smoothed(self._totals(series, changes == 0), self._totals(series), states)

    def means_and_sds(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = self._totals(self.series)
        means = self._totals(self.series, self.y) / np.maximum(sizes, 1)
        squares = self._totals(self.series, (self.y - means[self.series]) ** 2)
        known = (sizes > 0) & squares.any()
        within = squares.sum() / max(len(self.y) - np.count_nonzero(sizes), 1)
        sds = np.sqrt((squares + within) / np.maximum(sizes, 1))
        return np.where(known, means, self.y.mean()), np.where(known, sds, self.y.std(ddof=1))

    def sds_of_change(self, lag: int) -> np.ndarray:
        changes, series = self._changes(lag)
        pooled = np.mean(changes**2) if changes.any() else self.y.var()
        return np.sqrt((self._totals(series, changes**2) + pooled) / (self._totals(series) + 1))

    def _changes(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        within = self.series[lag:] == self.series[:-lag]
        return (self.y[lag:] - self.y[:-lag])[within], self.series[lag:][within]

    def _totals(self, series: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(series, values, self.series_count)


def _smoothed(counts: np.ndarray, totals: np.ndarray, states: int) -> np.ndarray:
    """Return each series' shares, with one more observation for each state, like the others'."""
    others = (counts.sum(axis=0) - counts + 1) / (totals.sum() - totals + states)
    return (counts + states * others) / (totals + states)


def _uniform(y: pd.Series, low: float, high: float) -> pd.DataFrame:
    nearest = y.clip(low, high)
    u = (nearest - low) / (high - low)
    lpd = np.where(nearest == y, -np.log(high - low), -np.inf)
    crps = (y - nearest).abs() + (high - low) * (u * u - u + 1 / 3)
    return pd.DataFrame({"lpd": lpd, "crps": crps})


def _normal(errors: pd.Series, sd: np.ndarray) -> pd.DataFrame:
    z = errors / sd
    log_density = -0.5 * (z * z + np.log(2 * np.pi))
    crps = z * scipy.special.erf(z / np.sqrt(2)) + 2 * np.exp(log_density) - 1 / np.sqrt(np.pi)
    return pd.DataFrame({"lpd": log_density - np.log(sd), "crps": sd * crps})
