"""Rough coefficients, from which the search for a mode starts."""

import numpy as np

from pystanevt.core.laplace import Ellipse
from pystanevt.extremes.density import Density
from pystanevt.extremes.distribution import l_moment_estimates

_SMALL_SD = np.log(0.3)


def first_guess(density: Density, slopes: int) -> Ellipse:
    """Return theta, and a rough sd for each coefficient. ``slopes`` columns are not penalised."""
    theta, scale_at, count = (
        np.zeros(len(density.coordinates)),
        density.scale_at,
        density.exact.stop,
    )
    if not len(density.y):
        return Ellipse(theta, np.eye(len(theta)))
    y, x = density.y[:count], density.x_location[:count, :slopes]
    levels, level_columns = density.y[count:], density.x_location[count:, :slopes]
    if density.maxima:
        theta[:slopes] = _tamed_regression(x, y)
        location, scale, theta[-1] = l_moment_estimates(y - x @ theta[:slopes])
        theta[0] += location
    elif density.rate_years:
        theta[0], scale = np.log(count / density.rate_years), y.mean()
    else:
        # Exponential excesses over the unpassed levels, at the rate that was seen.
        root = np.sqrt(density.blocks)
        theta[:slopes] = np.linalg.lstsq(level_columns * root[:, None], levels * root)[0]
        scale = max(np.mean(y - x @ theta[:slopes]), y.std() / 4)
        theta[0] += scale * np.log(count / density.blocks.sum())
    scale = scale if scale > 0 else 1.0
    theta[scale_at], theta[density.wiggle_sd] = np.log(scale), _SMALL_SD
    spread = np.where(np.arange(len(theta)) < scale_at, scale, 1.0) / np.sqrt(count)
    spread[density.wiggle] = spread[density.wiggle_sd] = 1
    return Ellipse(theta, np.diag(spread))


def _tamed_regression(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit the slopes with a record event cut back, since it would drag them about."""
    solver = np.linalg.pinv(x)
    weights = solver @ y
    for _ in range(3):
        residuals = y - x @ weights
        weights += solver @ np.clip(
            residuals, *np.sort(residuals)[[len(y) // 20, -1 - len(y) // 10]]
        )
    return weights
