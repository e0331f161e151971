"""Simulated data with known answers, made with SciPy and not with the package."""

import numpy as np
import pandas as pd
from scipy.stats import genextreme

LOCATION, SCALE, RISE = 30.0, 2.0, 3.0


def trend_record(size: int, shape: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return yearly maxima ``y`` up to 2020, whose location has risen by `RISE` to `LOCATION`."""
    location = LOCATION + np.linspace(-RISE, 0, size)
    y = genextreme.rvs(-shape, location, SCALE, random_state=rng)
    return pd.DataFrame({"year": np.arange(2021 - size, 2021), "y": y})
