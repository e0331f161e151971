"""Risks over a span of years."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.extremes.predictor.regression import Regression
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_years, column
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.results.tables import interval_table, per_draw_table


def exceedance_risk(
    fit: ExtremesParts,
    level: Any,
    *,
    at: Any = None,
    years: float | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the chance that a level is passed at least once over a span of years.

    Parameters
    ----------
    level : float or list of float
        In the response's units.
    at : pandas.DataFrame or dict, optional
        The covariates of each year in the span, like ``{"year": range(2030, 2080)}``. If
        several vary, pass a DataFrame.
    years : float, optional
        The span's length, which its rows share equally. By default, a year for each row.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        As in `return_level`.

    Returns
    -------
    pandas.DataFrame
        ``level years median lower upper predictive``. The last is the mean over the
        posterior: the chance, all uncertainty allowed for.
    """
    levels = options.several("level", level)
    fit.predictor.check_levels(levels)
    yearly, lengths = _span(fit, at, years)
    risks = np.array([_risk(yearly, lengths, np.array(x)) for x in levels])
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, risks, pd.Index(levels, name="level"))
    asked = pd.DataFrame({"level": levels, "years": lengths.sum()})
    return asked.join(interval_table(risks, interval)).assign(predictive=risks.mean(axis=1))


def design_life_level(
    fit: ExtremesParts,
    risk: Any,
    *,
    at: Any = None,
    years: float | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the level that has a given chance of being passed during a design's life.

    Parameters
    ----------
    risk : float or list of float
        The chance of at least one exceedance, such as 0.05.
    at, years, interval
        As in `exceedance_risk`.
    per_draw : bool
        As in `return_level`.

    Returns
    -------
    pandas.DataFrame
        ``risk years median lower upper predictive``. The ``predictive`` level has that risk
        once the uncertainty of the parameters is allowed for, and is the one to design to.
    """
    risks = options.several("risk", risk, 1e-10, 1)
    yearly, lengths = _span(fit, at, years)
    by_draw, predictive = zip(*(_levels_at_risk(yearly, lengths, r) for r in risks), strict=True)
    floor = fit.prepared.settings.floor  # the search ends within its tolerance of it
    levels, design = (np.clip(found, floor, np.inf) for found in (by_draw, predictive))
    fit.predictor.check_levels(np.median(levels, axis=1))
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, levels, pd.Index(risks, name="risk"))
    asked = pd.DataFrame({"risk": risks, "years": lengths.sum()})
    return asked.join(interval_table(levels, interval)).assign(predictive=design)


def complete_at(fit: ExtremesParts, at: Any, name: str) -> tuple[pd.DataFrame, Regression]:
    """Return the rows of ``at``, none of which may lack a value, and their regression."""
    rows, blocks = fit.predictor.read_at(at, name)
    if rows.isna().any(axis=None):
        raise InputError(f"A covariate is missing in {name}. Fill it in.")
    return rows, blocks


def _span(fit: ExtremesParts, at: Any, years: float | None) -> tuple[Distribution, np.ndarray]:
    """Return the yearly distributions of the span's distinct rows, and how long each lasts."""
    table = None if at is None else as_years(at, "at")
    rows, blocks = complete_at(fit, at, "at")
    if years is None and table is None:
        raise InputError("Say how long the span is, like years=50.")
    if years is None and table is not None and _are_parts_of_years(fit, table, rows):
        raise InputError(
            f"The {len(rows):,} rows of at look like parts of years, and not like a year each. Say "
            "how long they last in all, like years=1."
        )
    first, which = distinct_rows(rows)
    check_size("The span", 10 * len(first) * blocks.size, "Give it fewer distinct rows.")
    each = 1.0 if years is None else options.number("years", years, 0) / len(rows)
    return fit.predictor.yearly(blocks.at(rows.iloc[first])), each * np.bincount(which)


def _are_parts_of_years(fit: ExtremesParts, table: pd.DataFrame, rows: pd.DataFrame) -> bool:
    dated = [name for name in rows.columns if looks_like_dates(column(table, name))]
    close = any(np.ptp(rows[name]) < 0.9 * (rows[name].nunique() - 1) for name in dated)
    seasonal = any(
        rows[name].nunique() > 1 for name in fit.predictor.seasonal.names if name in rows
    )
    return close or seasonal or len(rows) in (360, 365, 366)


def _risk(yearly: Distribution, lengths: np.ndarray, level: np.ndarray) -> np.ndarray:
    return -np.expm1(-lengths @ yearly.intensity(level))


def _levels_at_risk(
    yearly: Distribution, lengths: np.ndarray, risk: float
) -> tuple[np.ndarray, float]:
    """Return each draw's level, and the predictive one."""
    from scipy.optimize import elementwise

    def excess(level: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return _risk(yearly.take(samples), lengths, level) - risk

    def mean_excess(level: float) -> float:
        return _risk(yearly, lengths, np.array(level)).mean() - risk

    # The level lies between those that the mildest and the harshest year would give for the span.
    alone = yearly.value(-np.log(-np.log1p(-risk) / lengths.sum()))
    margin, samples = 1e-6 * yearly.scale.max(axis=0), np.arange(alone.shape[1])
    low, high = alone.min(axis=0) - margin, alone.max(axis=0) + margin
    found = elementwise.find_root(
        excess, (low, high), args=(samples,), tolerances={"fatol": 1e-7 * risk}
    )
    step = np.median(margin)
    predictive = scipy.optimize.brentq(mean_excess, low.min(), high.max(), xtol=step, maxiter=500)
    return found.x, predictive
