"""Find the step to which values were rounded, where it is coarse enough to matter."""

import numpy as np

# Finer rounding than this share of the scale changes no answer.
_COARSE = 0.1
_IQR_IN_SCALES = 1.57  # of a Gumbel distribution


def rounding_step(values: np.ndarray) -> float:
    """Return the step of the grid on which the values lie, or 0 if they lie on none."""
    distinct = np.unique(values[np.isfinite(values)])
    # Without ties, a few values may be evenly spaced by chance.
    if len(distinct) < 3 or len(distinct) > 0.9 * np.isfinite(values).sum():
        return 0.0
    gaps = np.diff(distinct)
    # Whole degrees Fahrenheit, given in tenths of Celsius, are 0.5 or 0.6 apart.
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    steps = gaps[gaps < 4.5 * step] / step
    regular = len(steps) >= len(gaps) / 3 and (np.abs(steps - steps.round()) < 0.25).all()
    return float(f"{step:.6g}") if regular else 0.0


def resolution_of_maxima(values: np.ndarray) -> float:
    """Return the step of block extremes if it is a tenth or more of their scale, or else 0."""
    step = rounding_step(values)
    if not step:
        return 0.0
    low, high = np.nanquantile(values, [0.25, 0.75])
    return step if step >= _COARSE * (high - low) / _IQR_IN_SCALES else 0.0


def resolution_of_excesses(values: np.ndarray, excesses: np.ndarray) -> float:
    """Return the step of values over a threshold if it is a tenth or more of their mean excess."""
    step = rounding_step(values)
    return step if step and step >= _COARSE * excesses.mean() else 0.0
