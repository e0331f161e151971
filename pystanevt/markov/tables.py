"""Summarise a quantity of the transition kernel, at each setting of the covariates."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.inputs import options
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.predictor.base import StateParts
from pystanevt.results.tables import INTERVAL, per_draw_table


def at_each_setting(
    fit: StateParts, at: Any, compute: Callable[[Kernel], np.ndarray], index: pd.Index
) -> tuple[np.ndarray, pd.Index]:
    """Return a quantity's draws ``(draw, row)``, and the rows' labels."""
    settings, kernels = fit.predictor.kernels(at)
    values = np.hstack([compute(kernel).reshape(fit.run.draws.size, -1) for kernel in kernels])
    return values, under(settings, index)


def under(settings: pd.DataFrame, index: pd.Index) -> pd.Index:
    """Return the labels of a table that is repeated for each setting, if there are several."""
    if len(settings) == 1:
        return index
    renamed = settings.rename(columns={name: f"{name}_at" for name in index.names})
    return pd.MultiIndex.from_frame(renamed.merge(index.to_frame(index=False), how="cross"))


def summary_table(
    fit: StateParts,
    values: np.ndarray,
    index: pd.Index,
    interval: float,
    per_draw: bool,
    *,
    mean: bool = True,
    in_time: bool = False,
) -> pd.DataFrame:
    """Summarise draws ``(draw, row)``. Times get their unit, and no mean, as it may not exist."""
    probabilities = options.interval_probabilities(interval)
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, values.T, index)
    # A quantile is one of the draws, so that infinite times need no arithmetic.
    places = (probabilities * (len(values) - 1)).round().astype(int)
    table = pd.DataFrame(np.sort(values.T, axis=1)[:, places], index, INTERVAL)
    if mean:
        table.insert(0, "mean", values.mean(axis=0))
    return table.assign(unit=fit.prepared.duration[1]) if in_time else table
