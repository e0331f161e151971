"""Forecasts that need no model, for a model to beat. Each is learnt from the training rows."""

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

    Persistence starts from the last training row, or if ``stepwise`` from any row before.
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
    past, series = layout.y[train][timeline.order], timeline.series
    changes = {lag: (past[lag:] - past[:-lag])[series[lag:] == series[:-lag]] for lag in set(lags)}

    y, last = pd.Series(layout.y[test], test), layout.y[before[followed]]
    if count := layout.states:
        y = y.astype(int)
        shares = (np.bincount(past.astype(int), minlength=count) + 1) / (len(past) + count)
        stays = {lag: (np.sum(d == 0) + 1) / (len(d) + count) for lag, d in changes.items()}
        stay = np.array([stays[lag] for lag in lags])[:, None]
        persisting = np.where(last[:, None] == np.arange(count), stay, (1 - stay) / (count - 1))
        return {
            "uniform": StateForecast(y, np.full((len(y), count), 1 / count)).scores(),
            "historical": StateForecast(y, np.tile(shares, (len(y), 1))).scores(),
            "persistence": StateForecast(y[followed], persisting).scores(),
        }
    sds = {lag: np.sqrt(np.mean(d**2)) if d.any() else past.std() for lag, d in changes.items()}
    margin = np.ptp(past) / (len(past) - 1)
    return {
        "uniform": _uniform(y, past.min() - margin, past.max() + margin),
        "historical": _normal(y - past.mean(), past.std(ddof=1)),
        "persistence": _normal(y[followed] - last, np.array([sds[lag] for lag in lags])),
    }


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
