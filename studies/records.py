"""Simulated data with known answers, made with SciPy and not with the package."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import genextreme

import pystanevt as pse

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


def ar1_errors(size: int, rho: float, rng: np.random.Generator) -> np.ndarray:
    """Return a stationary AR(1) series with an sd of 1."""
    shocks = rng.standard_normal(size) * np.append(1, np.full(size - 1, np.sqrt(1 - rho**2)))
    return lfilter([1], [1, -rho], shocks)


def parabola_record(rng: np.random.Generator, *, x_is_time: bool = False) -> pd.DataFrame:
    """Return 100 rows: a ``mean`` of x^2 / 1000, and ``y`` with errors of sd 100 and rho 0.95."""
    x = np.linspace(0, 1000, 100) if x_is_time else rng.uniform(0, 1000, 100)
    mean = 0.001 * x**2
    return pd.DataFrame({"x": x, "mean": mean, "y": mean + 100 * ar1_errors(100, 0.95, rng)})


def curves_record(size: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return ``y``, a sum of waves in covariates ``x0``, ``x1``, ... with errors of rho 0.7."""
    x = rng.uniform(size=(size, count))
    y = np.sin(2 * np.pi * x + np.arange(count)).sum(axis=1) + ar1_errors(size, 0.7, rng)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def peaks_record(
    years: int, rate: float, shape: float, rise: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, float]:
    """Return the peaks ``y`` of a point process with a trend, and the threshold that they pass.

    The yearly maximum's location rises by ``rise`` to `LOCATION` in 2020. In the middle year
    ``rate`` peaks are expected.
    """
    threshold = float(genextreme.ppf(np.exp(-rate), -shape, LOCATION - rise / 2, SCALE))
    locations = LOCATION + np.linspace(-rise, 0, years)
    expected = -genextreme.logcdf(threshold, -shape, locations, SCALE)
    place = np.repeat(np.arange(years), rng.poisson(expected))
    beyond = expected[place] * rng.uniform(size=len(place))
    y = genextreme.ppf(np.exp(-beyond), -shape, locations[place], SCALE)
    return pd.DataFrame({"year": 2021 - years + place, "y": y}), threshold


def gauge_record(years: int, step: str, rng: np.random.Generator) -> pd.Series:
    """Return a gauge's correlated readings ``y`` up to the end of 2020."""
    times = pd.date_range(f"{2021 - years}", "2021", freq=step, inclusive="left", name="date")
    return pd.Series(np.exp(0.5 * ar1_errors(len(times), 0.7, rng)), times, name="y")


def problem_of(model: pse.Model, data: pd.DataFrame) -> Any:
    """Return what the samplers would be given for these data."""
    return model.problem(model.prepare(data))
