"""Plotting positions that allow for covariates, historical years and thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.chunks import chunks
from pystanevt.extremes.data.observations import Observations
from pystanevt.extremes.predictor.regression import Regression

_DRAWS_FOR_A_MEDIAN = 500
_GRINGORTEN = 0.44


@dataclass(frozen=True)
class Positions:
    """The events, least extreme first, and how many are expected ``beyond`` each in a block."""

    values: pd.Series
    variates: np.ndarray
    beyond: np.ndarray
    at_risk: np.ndarray  # the blocks in which an event so extreme would have been seen

    @classmethod
    def of(cls, observations: Observations, regression: Regression) -> Self:
        """Estimate the intensity as Nelson and Aalen did, going down from the largest event."""
        events, levels = observations.events, observations.levels
        few = regression.thinned(_DRAWS_FOR_A_MEDIAN)

        def median_variates(frame: pd.DataFrame, x: np.ndarray) -> np.ndarray:
            found = few.apply(frame, 1, lambda d, at: np.median(d.variate(x[at, None]), 1)[:, None])
            return found[:, 0]

        variates = median_variates(events.frame, events.values)
        order = np.argsort(variates if few.covariates else few.sign * events.values, kind="stable")
        variates, at_risk = variates[order], observations.maxima * np.arange(1.0, len(order) + 1)
        if len(levels):
            parts = (levels.take(part) for part in chunks(len(levels), few.size, 500_000))
            with np.errstate(divide="ignore"):
                unpassed = -np.log(np.hstack([np.median(few.intensity(p), axis=1) for p in parts]))
            below = np.searchsorted(np.sort(unpassed), variates + 1e-9)
            at_risk += np.append(0, levels.blocks[np.argsort(unpassed)].cumsum())[below]
        at_risk = np.maximum(at_risk, 1)
        beyond = np.cumsum(1 / at_risk[::-1])[::-1] - _GRINGORTEN / at_risk
        values = pd.Series(events.values[order], events.frame.index[order])
        return cls(values, variates, beyond, at_risk)
