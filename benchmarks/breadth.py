"""Every public table, figure and function, on a small input, a large one and ten times that.

A fit's methods are found by inspection, so a new one cannot go untimed. Each is timed on a fresh
copy of the fit, which has cached nothing. ``python -m benchmarks.breadth`` prints them all.
"""

import copy
import inspect
import io
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotnine

import pystanevt as pse
from benchmarks.measure import Row, timed
from studies.records import banded_matrix, curves_record, gauge_record, trend_record

REFITS = {"compare_samplers", "sensitivity", "loo", "report"}
_LEVEL, _NOW, _THEN = 36.0, {"year": 2020}, {"year": 2000}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "periods": {"periods": [10, 100]},
    "level": {"level": _LEVEL},
    "risk": {"risk": 0.1},
    "probabilities": {"probabilities": [0.1, 0.9]},
    "factual": {"factual": _NOW, "counterfactual": _THEN},
    "length": {"length": 1000},
    "state": {"state": 0},
    "span": {"span": 10},
}


def _gev(size: int, rng: np.random.Generator) -> tuple[pse.Model, pd.DataFrame]:
    return pse.GEV("y ~ year"), trend_record(size, 0.07, rng)


def _peaks(size: int, rng: np.random.Generator) -> tuple[pse.Model, pd.DataFrame]:
    days = gauge_record(30, "D", rng) if size < 20_000 else gauge_record(size // 8766, "h", rng)
    return pse.PointProcess("y ~ year", threshold=30 + days.quantile(0.98)), (
        30 + days
    ).reset_index()


def _chain(size: int, rng: np.random.Generator) -> tuple[pse.Model, pd.DataFrame]:
    model, matrix = pse.MarkovChain(range(6), series="id", absorbing=[5]), banded_matrix(6, rng)
    matrix[:, 5] *= 0.1
    matrix[5] = np.eye(6)[5]
    whole = model.sequences(
        matrix / matrix.sum(axis=1, keepdims=True), 40, count=size // 40, start=0, seed=1
    )
    return model, pse.make_missing(whole.data, "state", 0.15, seed=1)


def _additive(size: int, rng: np.random.Generator) -> tuple[pse.Model, pd.DataFrame]:
    table = curves_record(size, 2, rng).assign(t=np.arange(size))
    return pse.GaussianAR1("y ~ s(x0) + s(x1)", time="t"), table


FAMILIES = {
    "GEV": (_gev, (70, 900, 9000)),
    "point process": (_peaks, (11_000, 88_000, 880_000)),
    "chain": (_chain, (240, 20_000, 200_000)),
    "additive": (_additive, (130, 4000, 40_000)),
}


def _calls(fit: Any, data: pd.DataFrame, folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each public method's name, with arguments that suit it."""
    known = _ARGUMENTS | {
        "test": {"test": data.tail(max(len(data) // 10, 20))},
        "truth": {"truth": fit.draws().iloc[0]},
        "path": {"path": folder / "out"},
        "other": {"other": fit, "quantity": "transitions"},
        "start": {"steps": 20, "start": 0},
    }
    for name, method in inspect.getmembers(type(fit), inspect.isfunction):
        parameters = inspect.signature(method).parameters
        needed = {key for key, p in parameters.items() if p.default is p.empty}
        arguments = {
            key: value for part in known.keys() & needed for key, value in known[part].items()
        }
        arguments |= {"level": _LEVEL} if name == "attribution" else {}
        arguments |= {"draws": 200} if name == "simulate" else {}
        if (
            "at" in parameters
            and isinstance(fit, pse.ExtremesFit)
            and name not in ("predictive_bands", "plot_predictive")
        ):
            arguments["at"] = _NOW
        if name[0] != "_":
            yield name, arguments


def _seconds(work: Callable[[], Any]) -> float:
    """Return the wall time, a figure's drawing included; NaN if the call is refused."""

    def drawn() -> None:
        if isinstance(result := work(), plotnine.ggplot):
            result.save(io.BytesIO(), verbose=False)

    try:
        return timed(drawn, time.perf_counter)[1]
    except pse.InputError:
        return np.nan


def _of_family(make: Callable[..., Any], size: int) -> dict[str, float]:
    model, data = make(size, np.random.default_rng(size))
    fit = model.fit(data, seed=1, progress=False)
    found = {"fit": _seconds(lambda: model.fit(data, seed=1, progress=False))}
    found["sample_prior"] = _seconds(lambda: model.sample_prior(data, seed=1))
    found["repr"] = _seconds(lambda: repr(copy.copy(fit)))
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in _calls(fit, data, Path(folder)):
            call = lambda n=name, a=arguments: getattr(copy.copy(fit), n)(**a)  # noqa: E731
            found[name] = min(
                _seconds(call) for _ in range(2 if len(data) < 12_000 and size < 500 else 1)
            )
        fit.save(Path(folder) / "fit.nc")
        found["load"] = _seconds(lambda: pse.load(Path(folder) / "fit.nc"))
    return found


def _of_functions(years: int) -> dict[str, float]:
    series = gauge_record(years, "h" if years > 9 else "D", np.random.default_rng(years))
    level, table = series.quantile(0.99), series.to_frame()
    calls = {
        "block_maxima": lambda: pse.block_maxima(series),
        "block_maxima of sums": lambda: pse.block_maxima(series, days=3, largest=3),
        "peaks_over_threshold": lambda: pse.peaks_over_threshold(series, level),
        "extremal_index": lambda: pse.extremal_index(series, level),
        "audit": lambda: pse.audit(series.drop(series.index[5::1000])),
        "scan_thresholds": lambda: pse.scan_thresholds(series, seed=1),
        "cross_validate": lambda: pse.cross_validate(
            pse.GPD("y ~ 1", threshold=level), table, folds=3, seed=1, progress=False
        ),
        "make_missing": lambda: pse.make_missing(table, "y", 0.1, seed=1),
        "simulate_ar1": lambda: pse.simulate_ar1(len(series), 0.5, seed=1),
    }
    return {name: _seconds(call) for name, call in calls.items()}


def timings(names: list[str]) -> pd.DataFrame:
    """Return seconds by ``(family, call)``, for the ``small``, ``large`` and ``tenfold`` inputs."""
    tables, sizes = {}, ["small", "large", "tenfold"]
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            make, counts = FAMILIES.get(name, (None, (9, 15, 150)))
            columns = [
                _of_family(make, count) if make else _of_functions(count) for count in counts
            ]
            tables[name] = pd.DataFrame(dict(zip(sizes, columns, strict=True)))
    return pd.concat(tables, names=["family", "call"])


def rows() -> Iterator[Row]:
    """Yield each family's slowest table and figure, and its worst growth."""
    table = timings([*FAMILIES, "functions"])
    for family, calls in table.groupby("family", sort=False):
        calls = calls.droplevel("family")
        if family in FAMILIES:
            small, figures = calls["small"], calls.index.str.startswith("plot_")
            slowest = small[~figures].drop([*REFITS, "fit"], errors="ignore").idxmax()
            yield Row(
                f"Small {family}: slowest table, {slowest}",
                "s",
                small[slowest],
                "its fit",
                small["fit"],
                1,
            )
            yield Row(
                f"Small {family}: slowest figure, {small[figures].idxmax()}",
                "s",
                small[figures].max(),
            )
        # Under a tenth of a second, the clock and the cache decide more than the work does.
        growth = calls["tenfold"] / calls["large"].clip(lower=0.1)
        worst = calls.loc[growth.idxmax()]
        yield Row(
            f"Tenfold {family}: most growth, {worst.name}",
            "s",
            worst["tenfold"],
            "10 x the large",
            10 * max(worst["large"], 0.1),
            0.7,
        )
    model, data = _gev(150, np.random.default_rng(1))
    fit, seconds = min(
        (timed(lambda: model.fit(data, seed=1), time.perf_counter) for _ in range(3)),
        key=lambda pair: pair[1],
    )
    with tempfile.TemporaryDirectory() as folder:
        report = _seconds(lambda: fit.report(Path(folder) / "report.html"))
    yield Row("Report of 150 maxima", "s", report, "its fit", seconds, 1 / 20)


if __name__ == "__main__":
    print(timings(sys.argv[1:] or [*FAMILIES, "functions"]).to_string(float_format="{:.3f}".format))
