"""Return levels and return periods, always in years."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.core import mixtures
from pystanevt.errors import InputError
from pystanevt.extremes.distribution import Gev
from pystanevt.extremes.laws import Laws
from pystanevt.fit import Fit
from pystanevt.formula.covariates import read_like
from pystanevt.formula.design import Design
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows

if TYPE_CHECKING:
    from plotnine import ggplot

_LONGEST_PERIOD = 1e10


class ReturnLevels(Fit):
    """The part of an extreme-value fit that speaks of the yearly extreme."""

    _residuals: pd.Series  # of the fitted rows, on the standard Gumbel scale

    def return_level(self, periods: Any, *, at: Any = None, interval: float = 0.95) -> pd.DataFrame:
        """Return the level that a year's extreme passes with a chance of 1 / period.

        Parameters
        ----------
        periods : float or list of float
            In years, each above 1.
        at : pandas.DataFrame or dict, optional
            The covariates; needed if the model has any.
        interval : float
            The posterior probability between ``lower`` and ``upper``.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``period median lower upper predictive``. The ``predictive``
            level allows for the uncertainty of the parameters, and is the one to design to.
        """
        years = options.several("periods", periods, 1, _LONGEST_PERIOD)
        ends = options.interval_probabilities(interval)
        below = 1 - 1 / years if self._laws.sign > 0 else 1 / years

        def levels(block: Gev) -> np.ndarray:
            year = self._yearly(block)
            credible = np.stack([np.quantile(year.quantile(p), ends, axis=-1).T for p in below], 1)
            found = np.dstack([credible, mixtures.quantiles(year, below)])
            return found.reshape(len(found), -1)

        return self._crossed(
            at, "period", years, ["median", "lower", "upper", "predictive"], levels
        )

    def return_period(self, level: Any, *, at: Any = None, interval: float = 0.95) -> pd.DataFrame:
        """Return 1 / the chance that a year's extreme passes a level.

        Parameters
        ----------
        level : float or list of float
            In the response's units.
        at, interval
            As in `return_level`.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``level median lower upper predictive infinite_share``, in years.
            A draw whose end point falls short of the level gives an infinite period. Such
            draws are kept, and ``infinite_share`` is their share.
        """
        levels, ends = options.several("level", level), options.interval_probabilities(interval)

        def periods(block: Gev) -> np.ndarray:
            chances = self._yearly(block).exceedance(levels[:, None, None]).swapaxes(0, 1)
            summaries = [*np.quantile(chances, 1 - ends, axis=-1), chances.mean(axis=-1)]
            with np.errstate(divide="ignore", over="ignore"):
                found = np.dstack([*(1 / np.abs(summaries)), np.mean(chances == 0, axis=-1)])
            return found.reshape(len(found), -1)

        names = ["median", "lower", "upper", "predictive", "infinite_share"]
        return self._crossed(at, "level", levels, names, periods)

    def observed_levels(self, *, at: Any = None) -> pd.DataFrame:
        """Return the observations as they would have been at chosen covariates, with periods.

        These are the points of `plot_return_levels`. Periods are Gringorten's plotting positions.

        Parameters
        ----------
        at : pandas.DataFrame or dict, optional
            As in `return_level`.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``period level``.
        """
        rows, count = self._at(at), len(self._residuals)
        if self._laws.covariates:
            residuals = np.sort(self._residuals.to_numpy())[:, None]
            # A few hundred draws settle a median well enough to plot.
            laws = [self._laws.at(rows.iloc[[row]]) for row in range(len(rows))]
            few = slice(None, None, max(1, self._size // 400))
            levels = np.concatenate([np.median(g.take(few).value(residuals), axis=1) for g in laws])
        else:
            sign = self._laws.sign
            levels = np.tile(sign * np.sort(sign * self._observed()[1]), len(rows))
        within = (np.arange(1, count + 1) - 0.44) / (count + 0.12)
        periods = 1 / (1 - within**self.model.blocks_per_year)
        table = rows.loc[rows.index.repeat(count)].reset_index(drop=True)
        return table.assign(period=np.tile(periods, len(rows)), level=levels)

    def plot_return_levels(
        self, *, at: Any = None, longest: float = 1000, interval: float = 0.95
    ) -> "ggplot":
        """Plot the curve of `return_level`, with the points of `observed_levels`.

        Parameters
        ----------
        at, interval
            As in `return_level`. Each row of ``at`` gets a panel.
        longest : float
            The longest period, in years.

        Returns
        -------
        plotnine.ggplot
        """
        periods = 1 + np.geomspace(0.02, options.number("longest", longest, 2) - 1, 40)
        curve = self.return_level(periods, at=at, interval=interval)
        points = self.observed_levels(at=at).query("period >= 1.02")
        response = self.model._response
        return plots.extremes.return_levels(
            curve, points, self._laws.covariates, response, interval
        )

    @cached_property
    def _laws(self) -> Laws:
        location, scale = self.model._formulas
        designs = {
            "location": Design.restore(location, self._state["location"]),
            "log_scale": Design.restore(scale, self._state["scale"]),
        }
        draws = {name: self._flat(name) for name in self._run.draws.parameters}
        return Laws(designs, draws, self.model._sign)

    def _yearly(self, block: Gev) -> Gev:
        return block.over(self.model.blocks_per_year)

    def _at(self, at: Any) -> pd.DataFrame:
        """Return the rows at which a level is asked for, numbered from 0."""
        covariates = self._laws.covariates
        if at is None and covariates:
            example = {name: self._data[name].tolist()[-1] for name in covariates}
            raise InputError(
                f"In this model the answer depends on {options.listing(covariates)}. "
                f"Say where you want it, like at={example}."
            )
        rows = pd.DataFrame(index=[0]) if at is None else as_rows(at, "at")
        if isinstance(at, dict):
            for name in set(at) - set(covariates) if covariates else ():
                raise options.unknown("covariate", name, covariates)
        return read_like(rows, self._data, covariates).reset_index(drop=True)

    def _crossed(
        self, at: Any, name: str, values: np.ndarray, columns: list[str], compute: Any
    ) -> pd.DataFrame:
        """Tabulate ``compute`` for each row of ``at`` and each of ``values``."""
        rows = self._at(at)
        found = self._laws.apply_distinct(rows, len(values) * len(columns), compute)
        answers = pd.DataFrame(found.reshape(-1, len(columns)), columns=columns)
        answers.insert(0, name, np.tile(values, len(rows)))
        # A covariate may share a name with one of our columns; neither may hide the other.
        rows = rows.rename(columns={clash: f"{clash}_at" for clash in answers})
        return rows.loc[rows.index.repeat(len(values))].reset_index(drop=True).join(answers)
