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


def banded_matrix(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random transition matrix whose moves are mostly to near states."""
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    weights = np.exp(-(distance**2) / 2) * rng.gamma(4, size=(size, size))
    return weights / weights.sum(axis=1, keepdims=True)


def chain_record(matrix: np.ndarray, times: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Return the states of one chain at some whole times."""
    states = [int(rng.integers(len(matrix)))]
    for gap in np.diff(times):
        chances = np.linalg.matrix_power(matrix, gap)[states[-1]]
        states.append(rng.choice(len(matrix), p=chances / chances.sum()))
    return pd.DataFrame({"time": times, "state": states})
