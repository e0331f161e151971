"""The additive model: the coverage of its forecasts, and the errors of its verdict."""

import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pystanevt as pse
from studies.calibration import Rate
from studies.records import ar1_errors
from studies.running import replicate

Case = tuple[pse.GaussianAR1, pd.DataFrame]
Maker = Callable[[np.random.Generator], Case]

TREND = pse.GaussianAR1("y ~ t", time="t")
CURVE = pse.GaussianAR1("y ~ s(t)", time="t")
CO2 = pse.GaussianAR1("co2 ~ s(date, k=20) + s(date, bs='cc', period=1)", time="date")
DATA_SETS = 200


def series(y: np.ndarray) -> pd.DataFrame:
    """Return values at the times 0, 1, 2 and so on."""
    return pd.DataFrame({"t": np.arange(len(y)), "y": y})


def plain(rng: np.random.Generator, rows: int, rho: float) -> Case:
    """Return AR(1) errors about a level line."""
    return TREND, series(ar1_errors(rows, rho, rng))


def random_walk(rng: np.random.Generator) -> Case:
    """Return errors that have no fixed level."""
    return TREND, series(rng.normal(size=100).cumsum())


def irregular_walk(rng: np.random.Generator) -> Case:
    """Return a random walk that is seen at one time in twenty."""
    t = np.sort(rng.choice(2000, 100, replace=False))
    return TREND, pd.DataFrame({"t": t, "y": rng.normal(size=2000).cumsum()[t]})


def sigmoid(rng: np.random.Generator) -> Case:
    """Return a short record that rises once."""
    curve = 2 / (1 + np.exp(-(np.arange(50) - 30) / 3.3))
    return CURVE, series(curve + 0.25 * ar1_errors(50, 0.5, rng))


def irregular(rng: np.random.Generator) -> Case:
    """Return a wave that is seen at one time in twenty."""
    t = np.sort(rng.choice(3000, 150, replace=False))
    return CURVE, pd.DataFrame({"t": t, "y": np.sin(t / 500) + ar1_errors(3000, 0.95, rng)[t]})


def subjects(rng: np.random.Generator, count: int, visits: int, slope_sd: float) -> Case:
    """Two groups of subjects, who differ in level and perhaps in their change over the record."""
    t, subject = np.tile(np.arange(visits), count), np.repeat(np.arange(count), visits)
    change = slope_sd * rng.normal(size=count)[subject] * (t / (visits - 1) - 0.5)
    errors = np.concatenate([ar1_errors(visits, 0.3, rng) for _ in range(count)])
    y = rng.normal(size=count)[subject] + change + errors
    model = pse.GaussianAR1("y ~ t * b + s(subject, bs='re')", time="t", series="subject")
    return model, pd.DataFrame({"t": t, "subject": subject, "b": subject % 2, "y": y})


def slow_part(rng: np.random.Generator, rows: int, sd: float) -> Case:
    """Return errors that are the sum of a quick and a slow AR(1) process."""
    return TREND, series(ar1_errors(rows, 0.7, rng) + sd * ar1_errors(rows, 0.995, rng))


def noisy(rng: np.random.Generator, rows: int) -> Case:
    """Return AR(1) errors under measurement noise of twice their sd."""
    return TREND, series(0.5 * ar1_errors(rows, 0.9, rng) + rng.normal(size=rows))


TRUE: dict[str, Maker] = {
    "A line, 30 rows, rho 0.3": partial(plain, rows=30, rho=0.3),
    "A line, 100 rows, rho 0": partial(plain, rows=100, rho=0),
    "A line, 100 rows, rho 0.5": partial(plain, rows=100, rho=0.5),
    "A line, 100 rows, rho 0.8": partial(plain, rows=100, rho=0.8),
    "A line, 100 rows, rho 0.95": partial(plain, rows=100, rho=0.95),
    "A line, 100 rows, rho 0.99": partial(plain, rows=100, rho=0.99),
    "A line, 1,000 rows, rho 0.95": partial(plain, rows=1000, rho=0.95),
    "A line, 4,000 rows, rho 0.7": partial(plain, rows=4000, rho=0.7),
    "A smooth, 50 rows, rho 0.5": sigmoid,
    "A smooth, 150 rows at irregular times": irregular,
    "30 subjects, 50 visits": partial(subjects, count=30, visits=50, slope_sd=0),
    "30 subjects, 3 visits": partial(subjects, count=30, visits=3, slope_sd=0),
}
CLEAR: dict[str, Maker] = {
    "A slow part of sd 0.35, 4,000 rows": partial(slow_part, rows=4000, sd=0.35),
    "Measurement noise, 1,200 rows": partial(noisy, rows=1200),
    "30 subjects whose slopes differ": partial(subjects, count=30, visits=50, slope_sd=1),
}
WALKS: dict[str, Maker] = {
    "A random walk, 100 rows": random_walk,
    "A random walk, 100 rows at irregular times": irregular_walk,
}
# Each has a slope of zero.
LEVEL = {name: make for name, make in TRUE.items() if name.startswith("A line, 100 rows")} | WALKS
UNCLEAR: dict[str, Maker] = {
    "A slow part of sd 0.23, 3,650 rows": partial(slow_part, rows=3650, sd=0.23),
    "Measurement noise, 120 rows": partial(noisy, rows=120),
}


def quick_fit(model: pse.GaussianAR1, data: pd.DataFrame, draws: int) -> Any:
    """Fit without the warning of a misfit, which the study counts."""
    with warnings.catch_warnings(action="ignore", category=pse.MisfitWarning):
        return model.fit(data, seed=1, method="importance", draws=draws, progress=False)


def verdict(case: tuple[str, int]) -> dict[str, Any]:
    """Say whether a fit has a misfit. The draws play no part in that, so they are few."""
    name, seed = case
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    fit = quick_fit(*(TRUE | CLEAR | UNCLEAR)[name](rng), 100)
    return {"flagged": bool(fit.diagnostics.misfits)}


def slope(case: tuple[str, int]) -> dict[str, Any]:
    """Say whether a fit has a misfit, and whether the slope's interval covers."""
    name, seed = case
    fit = quick_fit(*LEVEL[name](np.random.default_rng([seed, zlib.crc32(name.encode())])), 250)
    lower, upper = fit.draws()["beta[t]"].quantile([0.025, 0.975])
    return {"flagged": bool(fit.diagnostics.misfits), "covered": lower < 0 < upper}


def covered(model: pse.GaussianAR1, past: pd.DataFrame, future: pd.DataFrame) -> pd.Series:
    """Mark the future rows that lie in the 95% forecast."""
    fit = quick_fit(model, past, 150)
    with warnings.catch_warnings(action="ignore", category=pse.ExtrapolationWarning):
        band = fit.predict(future.drop(columns=model.response), kind="conditional")
    return future[model.response].between(band["lower"], band["upper"])


def wandering_forecast(seed: int) -> dict[str, Any]:
    """Forecast a trend whose slope is a random walk, as that of CO2 nearly is."""
    rng = np.random.default_rng(seed)
    data = series(0.01 * rng.normal(size=300).cumsum().cumsum() + 0.3 * ar1_errors(300, 0.5, rng))
    model = pse.GaussianAR1("y ~ s(t, k=20)", time="t")
    return {"covered": covered(model, data[:240], data[252:]).mean()}


def co2_forecast(year: int) -> dict[str, Any]:
    """Forecast the manual's CO2 model from the start of a year."""
    weeks = pse.datasets.co2().dropna(subset="co2")
    ahead = weeks["date"].dt.year - year + 1
    inside = covered(CO2, weeks[ahead < 1], weeks[ahead.between(2, 5)])
    return {f"year {number}": share for number, share in inside.groupby(ahead).mean().items()}


def rates() -> Iterator[Rate]:
    """Yield the rows of the table."""
    shares = replicate(wandering_forecast, range(DATA_SETS))["covered"]
    yield Rate("A trend whose slope wanders", "95% forecasts cover", shares, least=0.85)
    for ahead, shares in replicate(co2_forecast, range(1970, 1997)).items():
        yield Rate(f"CO2 from 27 origins, {ahead}", "95% forecasts cover", shares, least=0.85)

    def verdicts(name: str) -> pd.DataFrame:
        return replicate(verdict, [(name, seed) for seed in range(DATA_SETS)])

    slopes = {name: replicate(slope, [(name, seed) for seed in range(DATA_SETS)]) for name in LEVEL}
    alarms = {name: (slopes[name] if name in LEVEL else verdicts(name))["flagged"] for name in TRUE}
    for name, outcomes in alarms.items():
        yield Rate(name, "false alarms", outcomes, most=0.02)
    yield Rate("All those true models", "false alarms", pd.concat(alarms), most=0.02)
    for name, found in slopes.items():
        least = 0 if name in WALKS else 0.9
        yield Rate(name, "95% intervals cover the slope", found["covered"], least=least)
        if name in WALKS:
            either = found["covered"] | found["flagged"]
            yield Rate(name, "they cover it, or there is a misfit", either, least=0.85)
    for name in CLEAR:
        yield Rate(name, "misfits found", verdicts(name)["flagged"], least=0.8)
    for name in UNCLEAR:
        yield Rate(name, "misfits found", verdicts(name)["flagged"])
