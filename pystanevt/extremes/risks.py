"""Risks over a span of years, and the change between two climates."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.core import mixtures
from pystanevt.core.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.extremes.distribution import Gev, variate_of_period
from pystanevt.extremes.levels import ReturnLevels
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_years

_SUMMARY = ["median", "lower", "upper"]


class Risks(ReturnLevels):
    """The part of an extreme-value fit that speaks of several years at once."""

    def exceedance_risk(
        self, level: Any, *, at: Any = None, years: float | None = None, interval: float = 0.95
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

        Returns
        -------
        pandas.DataFrame
            ``level years median lower upper predictive``. The last is the mean over the
            posterior: the chance, all uncertainty allowed for.
        """
        levels, ends = options.several("level", level), options.interval_probabilities(interval)
        self._check_levels(levels)
        laws, lengths = self._span(at, years)
        risks = np.array([-np.expm1(-lengths @ laws.intensity(np.array(x))) for x in levels])
        table = pd.DataFrame(mixtures.draw_quantiles(risks, ends), columns=_SUMMARY)
        return (
            pd.DataFrame({"level": levels, "years": lengths.sum()})
            .join(table)
            .assign(predictive=risks.mean(axis=1))
        )

    def design_life_level(
        self, risk: Any, *, at: Any = None, years: float | None = None, interval: float = 0.95
    ) -> pd.DataFrame:
        """Return the level that has a given chance of being passed during a design's life.

        Parameters
        ----------
        risk : float or list of float
            The chance of at least one exceedance, such as 0.05.
        at, years, interval
            As in `exceedance_risk`.

        Returns
        -------
        pandas.DataFrame
            ``risk years median lower upper predictive``. The ``predictive`` level has that risk
            once the uncertainty of the parameters is allowed for, and is the one to design to.
        """
        risks, ends = (
            options.several("risk", risk, 1e-10, 1),
            options.interval_probabilities(interval),
        )
        laws, lengths = self._span(at, years)
        rows = []
        for chance in risks:
            levels, predictive = _levels_at_risk(laws, lengths, chance)
            rows.append([chance, lengths.sum(), *mixtures.draw_quantiles(levels, ends), predictive])
        table = pd.DataFrame(rows, columns=["risk", "years", *_SUMMARY, "predictive"])
        self._check_levels(table["median"].to_numpy())
        return table

    def attribution(
        self,
        level: float | None = None,
        *,
        factual: Any,
        counterfactual: Any,
        period: float | None = None,
        interval: float = 0.95,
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
        if not self._laws.covariates:
            raise InputError("This model has no covariates, so its climate cannot change.")
        now, then = (
            self._climate(factual, "factual"),
            self._climate(counterfactual, "counterfactual"),
        )
        if level is None:
            event = now.value(variate_of_period(options.number("period", period, 1)))
        else:
            self._check_levels(event := np.array([options.number("level", level)]))
        chances, rarity = (
            (now.exceedance(event), then.exceedance(event)),
            np.clip(now.variate(event), -30, 30),
        )
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            found = {
                "probability_ratio": np.abs(chances[0] / chances[1]),
                "intensity_change": now.value(rarity) - then.value(rarity),
                "intensity_change_percent": 100 * (now.scale / then.scale - 1),
                "factual_period": 1 / np.abs(chances[0]),
                "counterfactual_period": 1 / np.abs(chances[1]),
            }
        if not self.model.fixed_dispersion:
            del found["intensity_change_percent"]
        ends, rows = options.interval_probabilities(interval), []
        for draws in found.values():
            defined = draws[~np.isnan(draws)]
            summary = mixtures.draw_quantiles(defined, ends) if len(defined) else [np.nan] * 3
            rows.append([*summary, np.isinf(draws).mean(), np.isnan(draws).mean()])
        return pd.DataFrame(
            rows,
            pd.Index(list(found), name="quantity"),
            [*_SUMMARY, "infinite_share", "undefined_share"],
        )

    def _complete_rows(self, at: Any, name: str) -> pd.DataFrame:
        rows = self._at(at, name)
        if rows.isna().any(axis=None):
            raise InputError(f"A covariate is missing in {name}. Fill it in.")
        return rows

    def _climate(self, at: Any, name: str) -> Gev:
        if len(rows := self._complete_rows(at, name)) > 1:
            raise InputError(f"{name} is one climate: give a single value for each covariate.")
        return self._yearly(self._laws.at(rows))

    def _span(self, at: Any, years: float | None) -> tuple[Gev, np.ndarray]:
        """Return the yearly laws of the span's distinct rows, and the years that each lasts."""
        if at is None and years is None and not self._laws.covariates:
            raise InputError("Say how long the span is, like years=50.")
        if at is not None:
            as_years(at, "at")
        rows = self._complete_rows(at, "at")
        first, which = distinct_rows(rows)
        check_size("The span", 10 * len(first) * self._size, "Give it fewer distinct rows.")
        each = 1.0 if years is None else options.number("years", years, 0) / len(rows)
        return self._yearly(self._laws.at(rows.iloc[first])), each * np.bincount(which)


def _levels_at_risk(laws: Gev, lengths: np.ndarray, risk: float) -> tuple[np.ndarray, float]:
    """Return each draw's level, and the predictive one."""
    from scipy.optimize import elementwise

    def shortfall(level: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return -np.expm1(-lengths @ laws.take(samples).intensity(level)) - risk

    # The level lies between those that the mildest and the harshest year would give for the span.
    alone = laws.value(-np.log(-np.log1p(-risk) / lengths.sum()))
    margin, samples = 1e-6 * laws.scale.max(axis=0), np.arange(alone.shape[1])
    bracket = alone.min(axis=0) - margin, alone.max(axis=0) + margin
    levels = elementwise.find_root(
        shortfall, bracket, args=(samples,), tolerances={"fatol": 1e-7 * risk}
    ).x
    low, high = bracket[0].min(), bracket[1].max()
    return levels, scipy.optimize.brentq(
        lambda level: shortfall(np.array(level), samples).mean(),
        low,
        high,
        xtol=np.median(margin),
        maxiter=500,
    )
