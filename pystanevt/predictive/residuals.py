"""Ordered residuals against the values that their distribution expects."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from pystanevt.inputs import options

_MOST_POINTS = 2000


@dataclass(frozen=True)
class Residuals:
    """Residuals, and the standard distribution that they should have.

    Where some values could not have been seen, as under a threshold, the residuals rise, and
    ``at_risk`` is the number of blocks in which each would have been.
    """

    values: pd.Series
    reference: Literal["normal", "Gumbel"]
    at_risk: np.ndarray | None = None

    def ordered(self, interval: float) -> pd.DataFrame:
        """Return ``expected residual lower upper``. Of a long record, the middle is thinned."""
        count, ends = len(self.values), options.interval_probabilities(interval)[:, None]
        ranks = np.arange(count)
        if count > _MOST_POINTS:
            spread = scipy.special.expit(np.linspace(-1, 1, _MOST_POINTS) * np.log(count))
            ranks = np.unique((spread * count).astype(int))
        if self.at_risk is None:
            ordered = self.values.iloc[np.argsort(self.values.to_numpy(), kind="stable")[ranks]]
            # The k-th of n ordered uniform values is Beta(k, n + 1 - k).
            log_below = np.log(scipy.special.betaincinv(ranks + 1, count - ranks, ends))
        else:
            ordered = self.values.iloc[ranks]
            # The intensity at an event is a sum of exponential steps, so it is nearly a gamma.
            mean, variance = (np.cumsum(self.at_risk[::-1] ** -p)[::-1][ranks] for p in (1.0, 2.0))
            log_below = -scipy.special.gammainccinv(mean**2 / variance, ends) * variance / mean
        normal = self.reference == "normal"
        expected, low, high = scipy.special.ndtri_exp(log_below) if normal else -np.log(-log_below)
        columns = {"expected": expected, "residual": ordered.array, "lower": low, "upper": high}
        return pd.DataFrame(columns, index=ordered.index)
