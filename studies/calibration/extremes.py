"""The extreme-value models under their defaults, on data made with SciPy."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

import pystanevt as pse
from studies.calibration import Rate
from studies.records import peaks_record, trend_record
from studies.running import replicate

SETS = 200
Rng = np.random.Generator
Case = tuple[Any, pd.DataFrame]
BOUNDS = ("low", "high")


def fitted(model: Any, data: pd.DataFrame) -> Any:
    """Fit quickly and quietly."""
    with warnings.catch_warnings(action="ignore"):
        return model.fit(data, seed=1, method="importance", draws=500, progress=False)


def covers(table: pd.DataFrame, truth: float) -> bool:
    """Say whether the first row's interval holds the truth."""
    return bool(table["lower"].iloc[0] <= truth <= table["upper"].iloc[0])


def with_dry_years(wet: Any, rng: Rng) -> bool:
    """Make a fifth of 60 years dry, and say whether the 100-year level is covered."""
    y = wet.rvs(60, random_state=rng) * (rng.random(60) > 0.2)
    fit = fitted(pse.GEV("y ~ 1"), pd.DataFrame({"y": y}))
    return covers(fit.return_level(100), wet.isf(0.01 / 0.8))


def low_flows(rng: Rng) -> bool:
    """Cover the 10-year low flow of a river that runs dry about one year in sixteen."""
    lowest = stats.weibull_min(2, -3.5, 14)
    y = lowest.rvs(60, random_state=rng).clip(0)
    fit = fitted(pse.GEV("y ~ 1", minima=True), pd.DataFrame({"y": y}))
    return covers(fit.return_level(10), lowest.ppf(0.1))


def rounded_peaks(rng: Rng) -> bool:
    """Cover the 100-year level from whole degrees whose excesses have a scale near 1."""
    days = pd.date_range("1970", "2019-12-31")
    y = (30 + stats.genpareto.rvs(-0.1, scale=1.5, size=len(days), random_state=rng)).round()
    fit = fitted(pse.GPD("y ~ 1", threshold=34, decluster=False), pd.DataFrame({"y": y}, days))
    truth = 30 + stats.genpareto.isf(-np.log(0.99) / 365.25, -0.1, scale=1.5)
    return covers(fit.return_level(100), truth)


def warming_summers(rng: Rng) -> pd.DataFrame:
    """Return a century of summer days that shift by 2 degrees for each of 1.2 of warming."""
    days = pd.date_range("1921", "2020-12-31")
    days = days[days.month.isin((6, 7, 8))]
    warming = 1.2 * (days.year.to_numpy() - 1921) / 99
    return pd.DataFrame({"gmst": warming, "y": rng.normal(25 + 2 * warming, 3)}, days)


def gpd_attribution(rng: Rng) -> bool:
    """Cover the change in intensity, 2.4 degrees, with a GPD."""
    data = warming_summers(rng)
    model = pse.GPD("y ~ gmst", threshold=data["y"].quantile(0.97), months=(6, 7, 8))
    found = fitted(model, data).attribution(35, factual={"gmst": 1.2}, counterfactual={"gmst": 0})
    return covers(found.loc[["intensity_change"]], 2.4)


def seasonal_rain(rng: Rng) -> tuple[Any, pd.DataFrame, float]:
    """Return a seasonal model, 60 years of days, and their true 100-year level."""
    days = pd.date_range("1960", "2019-12-31")
    day = days.day_of_year.to_numpy()
    scales = 6 * np.exp(-0.7 * np.cos(2 * np.pi * day / 365.25))
    y = (rng.random(len(day)) < 0.3) * rng.exponential(scales)
    truth = optimize.brentq(lambda x: np.prod(1 - 0.3 * np.exp(-x / scales[:365])) - 0.99, 20, 200)
    waves = "y ~ sin(2*pi*day/365.25) + cos(2*pi*day/365.25)"
    model = pse.PointProcess(waves, fixed_dispersion=True, threshold=12, decluster=False)
    return model, pd.DataFrame({"day": day, "y": y}, days), truth


def seasonal_level(rng: Rng) -> bool:
    """Cover the whole year's 100-year level."""
    model, data, truth = seasonal_rain(rng)
    return covers(fitted(model, data).return_level(100), truth)


def maxima(rng: Rng, size: int = 60) -> pd.DataFrame:
    """Return yearly maxima without a trend, of a shape between -0.3 and 0.4."""
    y = stats.genextreme.rvs(rng.uniform(-0.4, 0.3), 1000, 200, size, random_state=rng)
    return pd.DataFrame({"year": 2021 - size + np.arange(size), "y": y})


def censored(rng: Rng) -> Case:
    """Censor the values under the location."""
    data = maxima(rng, 80)
    high = np.where(data["y"] < 1000, 1000, np.nan)
    return pse.GEV("y ~ 1", bounds=BOUNDS), data.assign(low=np.nan, high=high)


def paleofloods(rng: Rng) -> Case:
    """Add 2,000 years whose few largest floods are known within 5%."""
    y = stats.genextreme.rvs(-0.1, 1000, 300, 2080, random_state=rng)
    old = y[80:][y[80:] > 3200]
    data = pd.concat([pd.DataFrame({"y": y[:80]}), pd.DataFrame({"low": old * 0.95})])
    history = {"years": 2000 - len(old), "threshold": 3200}
    data = data.assign(high=data["low"] / 0.95 * 1.05)
    return pse.GEV("y ~ 1", bounds=BOUNDS, history=history), data


def peaks(rng: Rng, kind: Any, formula: str) -> Case:
    """Return a dated record with about five peaks a year."""
    rise = 2.0 * ("year" in formula)
    events, level = peaks_record(50, 5, rng.uniform(-0.2, 0.3), rise, rng)
    record = pd.Series(0.0, pd.date_range("1971", "2020-12-31"), name="y")
    for year, values in events.groupby("year")["y"]:
        days = pd.to_timedelta(rng.choice(365, len(values), replace=False), "D")
        record[pd.Timestamp(year, 1, 1) + days] = values.to_numpy()
    return kind(formula, threshold=level, decluster=False), record.to_frame()


def spoilt(rng: Rng, shape: float, change: Callable[[float], float]) -> Case:
    """Return 60 maxima, one of which is a mistake."""
    y = stats.genextreme.rvs(
        -shape, *((35, 1.5) if shape < 0 else (2500, 800)), 60, random_state=rng
    )
    y[0] = change(y[0])
    return pse.GEV("y ~ 1"), pd.DataFrame({"y": y})


def two_kinds(rng: Rng) -> Case:
    """Return 80 floods, of which a third come from storms that are far larger."""
    y = np.where(rng.random(80) < 1 / 3, rng.gumbel(3000, 300, 80), rng.gumbel(1000, 200, 80))
    return pse.GEV("y ~ 1"), pd.DataFrame({"y": y})


def seasonal_location(rng: Rng) -> Case:
    """Return 27 years of rain whose scale is seasonal, and a model whose scale is not."""
    formula = "y ~ date + s(date, bs='cc', period='1 year', k=5)"
    days = seasonal_rain(rng)[1].rename_axis("date").head(10_000)
    return pse.PointProcess(formula, threshold=12, decluster=False), days


def widening(rng: Rng) -> Case:
    """Return 150 maxima whose scale grows fourfold, and a model of their location alone."""
    y = stats.genextreme.rvs(0.1, 1000, np.geomspace(50, 200, 150), random_state=rng)
    return pse.GEV("y ~ year"), pd.DataFrame({"year": np.arange(1871, 2021), "y": y})


COVERAGE: dict[str, Callable[[Rng], bool]] = {
    "Dry years, exponential rain": partial(with_dry_years, stats.expon(0, 8)),
    "Dry years, wet ones far from zero": partial(with_dry_years, stats.gumbel_r(100, 15)),
    "Low flows that reach zero": low_flows,
    "Peaks in whole degrees": rounded_peaks,
    "A GPD's change in intensity": gpd_attribution,
    "A seasonal model's yearly level": seasonal_level,
}
TRUE: dict[str, Callable[[Rng], Case]] = {
    "GEV, 25 to 300 years": lambda r: (pse.GEV("y ~ 1"), maxima(r, r.choice([25, 60, 300]))),
    "GEV with a trend": lambda r: (pse.GEV("y ~ year"), trend_record(60, r.uniform(-0.3, 0.4), r)),
    "GEV, rounded to half its scale": lambda r: (pse.GEV("y ~ 1"), maxima(r).round({"y": -2})),
    "GEV, low values censored": censored,
    "GEV with paleofloods": paleofloods,
    "Point process with a trend": lambda r: peaks(r, pse.PointProcess, "y ~ year"),
    "GPD": lambda r: peaks(r, pse.GPD, "y ~ 1"),
    "Point process with seasons": lambda r: seasonal_rain(r)[:2],
}
REPLICATED = {"GEV, low values censored: predictive_check": censored}
REPLICATED["GEV with paleofloods: predictive_check"] = paleofloods
FALSE: dict[str, Callable[[Rng], Case]] = {
    "One 0 among maxima near 35": lambda r: spoilt(r, -0.2, lambda y: 0),
    "One flow times 1,000": lambda r: spoilt(r, 0.1, lambda y: 1000 * y),
    "Floods of two kinds": two_kinds,
    "A rise of 1.5 scales in 150 years, left out": lambda r: (
        pse.GEV("y ~ 1"),
        trend_record(150, 0, r),
    ),
    "A seasonal scale, left out": seasonal_location,
    "A scale that grows fourfold in 150 years, left out": widening,
}


def one(task: tuple[str, int]) -> dict[str, Any]:
    """Return the outcome of one case on one data set."""
    name, rng = task[0], np.random.default_rng(task[1])
    if name in COVERAGE:
        return {"outcome": COVERAGE[name](rng)}
    if name in REPLICATED:
        return {"outcome": not fitted(*REPLICATED[name](rng)).predictive_check()["ok"].all()}
    return {"outcome": bool(fitted(*(TRUE | FALSE)[name](rng)).diagnostics.misfits)}


def rates() -> Iterator[Rate]:
    """Yield the coverages, the false alarms and the power."""
    kinds = [
        (COVERAGE, "95% interval covers", {"least": 0.9}),
        (TRUE | REPLICATED, "false alarms", {"most": 0.02}),
        (FALSE, "misfit found", {"least": 0.8}),
    ]
    for cases, measure, limits in kinds:
        for name in cases:
            outcomes = replicate(one, [(name, seed) for seed in range(SETS)])["outcome"]
            yield Rate(name, measure, outcomes, **limits)
