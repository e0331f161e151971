"""Risks over a span of years, and the change between two climates."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.extremes.distributions.base import Distribution, variate_of_period
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.extremes.return_levels import period_of
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_years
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
    levels = np.array(by_draw)
    fit.predictor.check_levels(np.median(levels, axis=1))
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, levels, pd.Index(risks, name="risk"))
    asked = pd.DataFrame({"risk": risks, "years": lengths.sum()})
    return asked.join(interval_table(levels, interval)).assign(predictive=predictive)


def attribution(
    fit: ExtremesParts,
    level: float | None = None,
    *,
    factual: Any,
    counterfactual: Any,
    period: float | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Say how much more likely and more intense an event is in one climate than in another.

    Parameters
    ----------
    level : float, optional
        The event, in the response's units.
    factual, counterfactual : dict or pandas.DataFrame
        The covariates of each climate, like ``{"warming": 1.2}`` and ``{"warming": 0}``.
    period : float, optional
        In place of ``level``: the event of this return period in the factual climate.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        As in `return_level`. An undefined ratio is NaN.

    Returns
    -------
    pandas.DataFrame
        ``median lower upper infinite_share undefined_share`` for the ``probability_ratio``,
        the ``intensity_change`` of an equally rare event (also in percent, with a fixed
        dispersion), and both return periods. A ratio is infinite in a draw whose counterfactual
        climate cannot give the event, and such draws are kept. It is undefined, and left out,
        where neither climate can.
    """
    if (level is None) == (period is None):
        raise InputError("Describe the event by its level or by its period, and not by both.")
    if not fit.predictor.blocks.covariates:
        raise InputError("This model has no covariates, so its climate cannot change.")
    now, then = _climate(fit, factual, "factual"), _climate(fit, counterfactual, "counterfactual")
    if level is None:
        event = now.value(variate_of_period(options.number("period", period, 1)))
    else:
        fit.predictor.check_levels(event := np.array([options.number("level", level)]))
    chance_now, chance_then = now.exceedance(event), then.exceedance(event)
    rarity = np.clip(now.variate(event), -30, 30)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        found = {"probability_ratio": np.abs(chance_now / chance_then)}
        found["intensity_change"] = now.value(rarity) - then.value(rarity)
    if fit.prepared.settings.fixed_dispersion:
        found["intensity_change_percent"] = 100 * (now.scale / then.scale - 1)
    found["factual_period"] = period_of(chance_now)
    found["counterfactual_period"] = period_of(chance_then)
    values, names = np.vstack(list(found.values())), pd.Index(list(found), name="quantity")
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, values, names)
    defined = (row if np.isnan(row).all() else row[~np.isnan(row)] for row in values)
    table = pd.concat([interval_table(row[None], interval) for row in defined]).set_axis(names)
    return table.assign(
        infinite_share=np.isinf(values).mean(axis=1), undefined_share=np.isnan(values).mean(axis=1)
    )


def _complete_rows(fit: ExtremesParts, at: Any, name: str) -> pd.DataFrame:
    rows = fit.predictor.read_at(at, name)
    if rows.isna().any(axis=None):
        raise InputError(f"A covariate is missing in {name}. Fill it in.")
    return rows


def _climate(fit: ExtremesParts, at: Any, name: str) -> Distribution:
    if len(rows := _complete_rows(fit, at, name)) > 1:
        raise InputError(f"{name} is one climate: give a single value for each covariate.")
    return fit.predictor.yearly(fit.predictor.blocks.at(rows))


def _span(fit: ExtremesParts, at: Any, years: float | None) -> tuple[Distribution, np.ndarray]:
    """Return the yearly distributions of the span's distinct rows, and how long each lasts."""
    blocks = fit.predictor.blocks
    if at is None and years is None and not blocks.covariates:
        raise InputError("Say how long the span is, like years=50.")
    if at is not None:
        as_years(at, "at")
    rows = _complete_rows(fit, at, "at")
    first, which = distinct_rows(rows)
    check_size("The span", 10 * len(first) * blocks.size, "Give it fewer distinct rows.")
    each = 1.0 if years is None else options.number("years", years, 0) / len(rows)
    return fit.predictor.yearly(blocks.at(rows.iloc[first])), each * np.bincount(which)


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
