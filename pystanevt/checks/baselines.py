"""Forecasts that need no model, for a model to beat. Each is learnt from the training rows."""

import numpy as np
import pandas as pd
import scipy

from pystanevt.checks.scores import categorical_scores
from pystanevt.core.layout import Layout
from pystanevt.inputs.timeline import Timeline, neighbours

_LONGEST_LAG = 30


def baseline_scores(
    layout: Layout, train: np.ndarray, test: np.ndarray, *, stepwise: bool
) -> dict[str, pd.DataFrame]:
    """Score the rows ``test`` by a uniform, a historical and a persistence forecast.

    Persistence starts from the last training row, or if ``stepwise`` from any row before.
    """
    times = (
        np.arange(len(layout.y), dtype=float)
        if layout.times is None
        else np.nan_to_num(layout.times)
    )
    known = np.flatnonzero(~np.isnan(layout.y)) if stepwise else train
    before = neighbours(layout.series, times, known, test)[0]
    followed = (before >= 0) & (layout.times is not None)
    timeline = Timeline.of(layout.series[train], times[train])
    past, y = layout.y[train][timeline.order], layout.y[test]
    observed = (
        np.flatnonzero(~np.isnan(layout.y)) if layout.blocks is None else np.append(train, test)
    )
    ranks = np.zeros(len(times), int)
    ranks[observed[Timeline.of(layout.series[observed], times[observed]).order]] = np.arange(
        len(observed)
    )
    lags = np.clip(ranks[test] - ranks[before], 1, _LONGEST_LAG)[followed]
    # For each lag, the changes within training series over so many observations.
    changes = {
        lag: (past[lag:] - past[:-lag])[timeline.series[lag:] == timeline.series[:-lag]]
        for lag in np.unique(lags)
    }
    last, size = layout.y[before[followed]], layout.states
    if size:
        codes, shares = (
            y.astype(int),
            (np.bincount(past.astype(int), minlength=size) + 1) / (len(past) + size),
        )
        stays = {
            lag: (np.sum(moves == 0) + 1) / (len(moves) + size) for lag, moves in changes.items()
        }
        stay = np.array([stays[lag] for lag in lags])[:, None]
        found = {
            "uniform": categorical_scores(np.full((len(y), size), 1 / size), codes),
            "historical": categorical_scores(np.tile(shares, (len(y), 1)), codes),
            "persistence": categorical_scores(
                np.where(last[:, None] == np.arange(size), stay, (1 - stay) / (size - 1)),
                codes[followed],
            ),
        }
    else:
        sizes = {
            lag: np.sqrt(np.mean(moves**2)) if moves.any() else past.std()
            for lag, moves in changes.items()
        }
        margin = np.ptp(past) / (len(past) - 1)
        found = {
            "uniform": _uniform(y, past.min() - margin, past.max() + margin),
            "historical": _normal(y - past.mean(), past.std(ddof=1)),
            "persistence": _normal(y[followed] - last, np.array([sizes[lag] for lag in lags])),
        }
    return {
        name: pd.DataFrame(scores, test[followed] if name == "persistence" else test)
        for name, scores in found.items()
    }


def _uniform(y: np.ndarray, low: float, high: float) -> dict[str, np.ndarray]:
    nearest = np.clip(y, low, high)
    u = (nearest - low) / (high - low)
    lpd = np.where(nearest == y, -np.log(high - low), -np.inf)
    return {"lpd": lpd, "crps": np.abs(y - nearest) + (high - low) * (u * u - u + 1 / 3)}


def _normal(errors: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    z = errors / sd
    log_height = -0.5 * (z * z + np.log(2 * np.pi))
    crps = z * scipy.special.erf(z / np.sqrt(2)) + 2 * np.exp(log_height) - 1 / np.sqrt(np.pi)
    return {"lpd": log_height - np.log(sd), "crps": sd * crps}
