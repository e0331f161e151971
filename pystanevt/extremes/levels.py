"""Return levels and return periods, always in years."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.core import mixtures
from pystanevt.errors import ExtrapolationWarning
from pystanevt.extremes.distribution import Gev
from pystanevt.extremes.results import ExtremesResults
from pystanevt.inputs import options

if TYPE_CHECKING:
    from plotnine import ggplot

_LONGEST_PERIOD = 1e10


class ReturnLevels(ExtremesResults):
    """The part of an extreme-value fit that speaks of the yearly extreme."""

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
            credible = np.stack([mixtures.draw_quantiles(year.quantile(p), ends) for p in below], 1)
            found = np.dstack([credible, mixtures.quantiles(year, below)])
            return found.reshape(len(found), -1)

        table = self._crossed(
            at, "period", years, ["median", "lower", "upper", "predictive"], levels
        )
        self._check_levels(table["median"].to_numpy())
        return table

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

        self._check_levels(levels)
        names = ["median", "lower", "upper", "predictive", "infinite_share"]
        return self._crossed(at, "level", levels, names, periods)

    def observed_levels(self, *, at: Any = None) -> pd.DataFrame:
        """Return the observations as they would have been at chosen covariates, with periods.

        These are the points of `plot_return_levels`. Their periods are plotting positions that
        allow for historical years and for thresholds; the largest has Gringorten's.

        Parameters
        ----------
        at : pandas.DataFrame or dict, optional
            As in `return_level`.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``period level``.
        """
        rows, (values, variates, beyond, _) = self._at(at), self._positions
        if self._laws.covariates:
            # A few hundred draws settle a median well enough to plot.
            laws = [self._laws.at(rows.iloc[[row]]) for row in range(len(rows))]
            few = slice(None, None, max(1, self._size // 400))
            levels = np.concatenate(
                [np.median(g.take(few).value(variates[:, None]), axis=1) for g in laws]
            )
        else:
            levels = np.tile(values.to_numpy(), len(rows))
        periods = -1 / np.expm1(-beyond * self.model.blocks_per_year)
        table = rows.loc[rows.index.repeat(len(values))].reset_index(drop=True)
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
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Some levels fall short", ExtrapolationWarning)
            curve = self.return_level(periods, at=at, interval=interval)
        curve = curve[self._within_reach(curve["median"].to_numpy())]
        points = self.observed_levels(at=at).query("period >= 1.02")
        response = self.model._response
        return plots.extremes.return_levels(
            curve, points, self._laws.covariates, response, interval
        )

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
