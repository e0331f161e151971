"""Tell zeros that are a floor, as in dry years, from zeros that are ordinary values."""

import numpy as np

from pystanevt.errors import InputError
from pystanevt.extremes.data.rounding import resolution_of_maxima


def find_floor(values: np.ndarray, lower_bounds: np.ndarray, resolution: float) -> float | None:
    """Return 0 if the values cannot go below it and some reach it; otherwise None."""
    if (values < 0).any() or (lower_bounds < 0).any():
        return None
    if (lower_bounds == 0).any():  # as flood records write a low flood: between 0 and some level
        return 0.0
    zeros, others = int(np.sum(values == 0)), values[values > 0]
    if not zeros or not len(others):
        return None
    # One zero that is far from the rest is more likely a mistake. The checks of fit will name it.
    if zeros == 1 and others.min() > 2 * (np.median(others) - others.min()):
        return None
    step = resolution or resolution_of_maxima(others)
    beside = int(np.sum(others < 1.5 * step))
    # Rounding explains about as many zeros as there are values one step above.
    if beside and zeros <= beside + 1:
        return None
    if beside and zeros <= 2 * beside + 2:
        raise InputError(
            f"{zeros} values are 0, and {beside} are {step:g}. If no value can be negative, as for "
            "rain or flow, give floor=0. If 0 is a value like any other, as for temperature, give "
            "floor=False."
        )
    return 0.0
