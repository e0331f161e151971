"""The calls to ArviZ, which is slow to import and so is loaded on use.

Draws arrive as ``(chain, draw, parameter)``. Every option is passed, so that ArviZ's global
settings and its version change no number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def _array_stats() -> Any:
    from arviz_stats.base import array_stats

    return array_stats


def _each_varying(statistic: Callable[..., Any], values: np.ndarray, **options: Any) -> np.ndarray:
    """Apply a statistic to each parameter; a constant one gets NaN."""
    result = np.full(values.shape[-1], np.nan)
    varying = (values != values[:1, :1]).any(axis=(0, 1))
    if varying.any():
        with np.errstate(all="ignore"):
            result[varying] = statistic(np.moveaxis(values[..., varying], -1, 0), **options)
    return result


def ess_bulk(values: np.ndarray) -> np.ndarray:
    """Return the effective sample size for the centre of each distribution."""
    return _each_varying(_array_stats().ess, values, method="bulk")


def ess_tail(values: np.ndarray) -> np.ndarray:
    """Return the effective sample size for the 5% and 95% points."""
    return _each_varying(_array_stats().ess, values, method="tail", prob=(0.05, 0.95))


def mcse(values: np.ndarray) -> np.ndarray:
    """Return the Monte Carlo standard error of each mean."""
    # ArviZ takes draws that span less than 1e-15 for constant, so give it unit spread.
    spread = values.std(axis=(0, 1))
    standard = (values - values.mean(axis=(0, 1))) / np.where(spread > 0, spread, 1)
    return spread * _each_varying(_array_stats().mcse, standard, method="mean")


def r_hat(values: np.ndarray) -> np.ndarray:
    """Return the rank-normalised split R-hat. A single chain is compared with itself."""
    if len(values) == 1:
        half = values.shape[1] // 2
        values = values[0, : 2 * half].reshape(2, half, -1)
    return _each_varying(_array_stats().rhat, values, method="rank")


def density(values: np.ndarray, points: int = 256) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid over the draws of one parameter, and a kernel density on it."""
    centre, spread = values.mean(), values.std()
    grid, densities, _ = _array_stats().kde((values.ravel() - centre) / spread, grid_len=points)
    return centre + spread * grid, densities / spread


def autocorrelation(values: np.ndarray) -> np.ndarray:
    """Return each chain's autocorrelation at every lag, ``(chain, lag, parameter)``."""
    return np.moveaxis(_array_stats().autocorr(np.moveaxis(values, 1, -1), axis=-1), -1, 1)


def bfmi(energy: np.ndarray) -> np.ndarray:
    """Return each chain's Bayesian fraction of missing information."""
    return _array_stats().bfmi(energy, chain_axis=0, draw_axis=1)


def smoothed_weights(log_weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Return Pareto-smoothed log weights whose exponentials sum to one, and their k."""
    relative = np.maximum(log_weights - log_weights.max(), -700)
    if np.mean(relative > -1e-9) > 0.25:  # the largest weights are equal, so there is no tail
        return relative - np.log(np.exp(relative).sum()), -np.inf
    with np.errstate(all="ignore"):
        try:
            # ArviZ takes log likelihoods, which are minus the log weights of leaving one out.
            smoothed, k = _array_stats().psislw(-relative, r_eff=1.0, axis=-1)
        except ValueError:  # too few distinct draws to fit a tail to
            smoothed, k = relative - np.log(np.exp(relative).sum()), np.inf
    return smoothed, float(np.nan_to_num(k, nan=np.inf, posinf=np.inf))
