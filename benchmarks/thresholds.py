"""Extraction against pyextremes, and the point process against extRemes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import pystanevt as pse
from benchmarks.measure import Row, best_seconds, ess_rate, fit_draws, least_ess, timed
from benchmarks.peers import run_r
from pystanevt.inference.sampling import Settings, sample
from studies.records import gauge_record, problem_of


def _extraction(hourly: pd.Series) -> Iterator[Row]:
    from pyextremes import get_extremes

    level = hourly.quantile(0.999)
    cases = {
        "blocks": (lambda: pse.block_maxima(hourly), lambda: get_extremes(hourly, "BM")),
        "peaks": (
            lambda: pse.peaks_over_threshold(hourly, level, decluster="24h"),
            lambda: get_extremes(hourly, "POT", threshold=level, r="24h"),
        ),
    }
    for name, (ours, theirs) in cases.items():
        yield Row(
            f"100 years of hours, {name}",
            "s",
            best_seconds(ours),
            "pyextremes",
            best_seconds(theirs),
            2,
        )


def _point_process(daily: pd.Series) -> Row:
    table, level = daily.reset_index(), daily.quantile(0.99)
    model = pse.PointProcess("y ~ 1", threshold=level, decluster=False)
    model.fit(table, seed=0, progress=False)
    ours = ess_rate(lambda seed: model.fit(table, seed=seed, progress=False), fit_draws, 5)
    work = f'fit <- fevd(y, d, threshold = {level}, type = "PP", method = "Bayesian")'
    draws, seconds = run_r("library(extRemes)", work, "fit$results[-(1:499), 1:3]", table)
    return Row(
        "Point process, 50 years of days",
        "ESS/CPU s",
        ours,
        "extRemes",
        least_ess(draws[None]) / seconds,
        50,
    )


def _hourly_against_daily(hourly: pd.Series) -> Iterator[Row]:
    """Time the sampling alone, then the whole call, on the same peaks."""
    level = hourly.quantile(0.9995)
    peaks = pse.peaks_over_threshold(hourly, level, decluster="4 days")
    hourly = hourly.where(hourly.index.isin(peaks["time"]), hourly.clip(upper=level))
    model, sampling, whole = pse.PointProcess("y ~ year", threshold=level, decluster=False), [], []
    for series in (hourly, hourly.resample("D").max()):
        problem, table = problem_of(model, series.to_frame()), series.to_frame()
        settings = Settings(1, 4, 1000, "nuts", False, {})
        sampling.append(min(timed(lambda p=problem, s=settings: sample(p, s))[1] for _ in range(7)))
        whole.append(
            min(timed(lambda t=table: model.fit(t, seed=1, progress=False))[1] for _ in range(3))
        )
    # The program gets the same data either way, so the two differ by the clock's noise alone.
    yield Row(
        "Point process with a trend, hourly: sampling",
        "CPU s",
        sampling[0],
        "daily",
        sampling[1],
        0.95,
    )
    yield Row("The same, with the reading of the rows", "CPU s", whole[0], "daily", whole[1])


def rows() -> Iterator[Row]:
    """Yield the comparisons."""
    rng = np.random.default_rng(1)
    hourly = gauge_record(100, "h", rng)
    yield from _extraction(hourly)
    yield _point_process(gauge_record(50, "D", rng))
    yield from _hourly_against_daily(hourly)
