"""Ordered residuals against the values that their law expects."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from pystanevt.inputs import options

_MOST_POINTS = 2000


def ordered_residuals(
    residuals: pd.Series, quantile: Callable[[np.ndarray], np.ndarray], interval: float
) -> pd.DataFrame:
    """Return ``expected residual lower upper``. Of a long record, the middle is thinned."""
    count, ranks = len(residuals), np.arange(len(residuals))
    if count > _MOST_POINTS:
        spread = scipy.special.expit(np.linspace(-1, 1, _MOST_POINTS) * np.log(count))
        ranks = np.unique((spread * count).astype(int))
    ordered = residuals.iloc[np.argsort(residuals.to_numpy(), kind="stable")[ranks]]
    # The k-th of n ordered uniform values is Beta(k, n + 1 - k).
    ends = options.interval_probabilities(interval)
    expected, lower, upper = quantile(
        scipy.special.betaincinv(ranks + 1, count - ranks, ends[:, None])
    )
    columns = {"expected": expected, "residual": ordered.to_numpy(), "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index=ordered.index)
