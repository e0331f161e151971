"""Return levels and return periods, always in years."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.chunks import check_size
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, column
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.predictive import mixtures
from pystanevt.results.tables import INTERVAL, beside, per_draw_table

if TYPE_CHECKING:
    from plotnine import ggplot

_LONGEST_PERIOD = 1e10


def return_level(
    fit: ExtremesParts,
    periods: Any = None,
    *,
    aep: Any = None,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the level that a year's extreme passes with a chance of 1 / period.

    Parameters
    ----------
    periods : float or list of float
        In years, each above 1.
    aep : float or list of float
        Annual exceedance probabilities, in place of ``periods``: 0.01 is the 100-year level. The
        result then has a column ``aep`` in place of ``period``.
    at : pandas.DataFrame or dict, optional
        The covariates; needed if the model has any. One that varies within the year may be left
        out, and the level is then that of the whole year, with all its seasons. If a date
        gives both a trend and a season, give ``year`` for that date.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        Return the draws and not their summary: a row for each ``(chain, draw)``, and a column
        for each row of the summary.

    Returns
    -------
    pandas.DataFrame
        The covariates, and ``period median lower upper predictive``. The ``predictive``
        level allows for the uncertainty of the parameters, and is the one to design to.
    """
    if (periods is None) == (aep is None):
        raise InputError("Give either periods or aep, like return_level(100) or aep=0.01.")
    if aep is None:
        asked = pd.Series(options.several("periods", periods, 1, _LONGEST_PERIOD), name="period")
    else:
        asked = pd.Series(options.several("aep", aep, 1 / _LONGEST_PERIOD, 1), name="aep")
    chances = 1 / asked.to_numpy() if aep is None else asked.to_numpy()
    ends = options.interval_probabilities(interval)
    below = 1 - chances if fit.predictor.blocks.sign > 0 else chances

    def levels(year: Distribution) -> np.ndarray:
        return np.stack([year.quantile(probability) for probability in below], axis=1)

    def summary(year: Distribution) -> np.ndarray:
        credible = mixtures.draw_quantiles(levels(year), ends)
        return np.dstack([credible, mixtures.quantiles(year, below)])

    if options.flag("per_draw", per_draw):
        table = _by_draw(fit, at, asked, levels)
        fit.predictor.check_levels(table.median().to_numpy())
        return table
    table = _summarised(fit, at, asked, summary, ["predictive"])
    fit.predictor.check_levels(table["median"].to_numpy())
    return table


def return_period(
    fit: ExtremesParts,
    level: Any,
    *,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return 1 / the chance that a year's extreme passes a level.

    Parameters
    ----------
    level : float or list of float
        In the response's units.
    at, interval
        As in `return_level`.
    per_draw : bool
        As in `return_level`.

    Returns
    -------
    pandas.DataFrame
        The covariates, and ``level median lower upper predictive infinite_share``, in years.
        A draw whose end point falls short of the level gives an infinite period. Such
        draws are kept, and ``infinite_share`` is their share.
    """
    levels, ends = options.several("level", level), options.interval_probabilities(interval)

    def chances(year: Distribution) -> np.ndarray:
        return year.exceedance(levels[:, None, None]).swapaxes(0, 1)

    def summary(year: Distribution) -> np.ndarray:
        found = chances(year)
        summaries = np.array([*np.quantile(found, 1 - ends, axis=-1), found.mean(axis=-1)])
        return np.dstack([*period_of(summaries), np.mean(found == 0, axis=-1)])

    fit.predictor.check_levels(levels)
    asked = pd.Series(levels, name="level")
    if options.flag("per_draw", per_draw):
        return _by_draw(fit, at, asked, lambda year: period_of(chances(year)))
    return _summarised(fit, at, asked, summary, ["predictive", "infinite_share"])


def observed_levels(fit: ExtremesParts, *, at: Any = None) -> pd.DataFrame:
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
    (rows, blocks), positions = fit.predictor.read_at(at), fit.predictor.positions
    if fit.predictor.blocks.covariates:
        # That is enough to plot a median, and a sum over seasons is dear.
        few = blocks.thinned(400 if blocks is fit.predictor.blocks else 20)
        moved = (few.at(rows.iloc[[row]]).value(positions.variates[:, None]) for row in rows.index)
        levels = np.concatenate([np.median(values, axis=1) for values in moved])
    else:
        levels = np.tile(positions.values.to_numpy(), len(rows))
    periods = -1 / np.expm1(-positions.beyond * fit.prepared.settings.blocks_per_year)
    return beside(rows, pd.DataFrame({"period": np.tile(periods, len(rows)), "level": levels}))


def plot_return_levels(
    fit: ExtremesParts, *, at: Any = None, longest: float = 1000, interval: float = 0.95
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
        curve = return_level(fit, periods, at=at, interval=interval)
    curve = curve[fit.predictor.within_reach(curve["median"].to_numpy())]
    points = observed_levels(fit, at=at).query("period >= 1.02")
    covariates = fit.predictor.covariates_in(at)
    response = fit.prepared.settings.response
    moved = " moved to these covariates" if covariates else ""
    if set(fit.predictor.blocks.covariates) - set(covariates):
        moved = " rescaled from their season to the whole year"
    return plots.extremes.return_levels(curve, points, covariates, response, interval, moved)


def period_of(chance: np.ndarray) -> np.ndarray:
    """Return the return period of a yearly chance; infinite for a chance of 0."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(chance)


def _summarised(
    fit: ExtremesParts,
    at: Any,
    asked: pd.Series,
    compute: Callable[[Distribution], np.ndarray],
    more: list[str],
) -> pd.DataFrame:
    columns = [*INTERVAL, *more]
    labels, found = _crossed(fit, at, asked, compute, len(columns))
    return beside(labels, pd.DataFrame(found, columns=columns))


def _by_draw(
    fit: ExtremesParts, at: Any, asked: pd.Series, compute: Callable[[Distribution], np.ndarray]
) -> pd.DataFrame:
    labels, found = _crossed(fit, at, asked, compute, fit.run.draws.size)
    # A column is looked up by its label, so dates are shown as they were given.
    for name in fit.predictor.covariates_in(at):
        given = column(as_rows(at, "at"), name)
        if name != asked.name and name in labels and looks_like_dates(given):
            labels[name] = given.repeat(len(asked)).array
    return per_draw_table(fit, found, labels)


def _crossed(
    fit: ExtremesParts,
    at: Any,
    asked: pd.Series,
    compute: Callable[[Distribution], np.ndarray],
    width: int,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Cross the rows of ``at`` with the values ``asked``, and give ``width`` numbers for each.

    ``compute`` takes the yearly distributions, and returns ``(row, asked, width)``.
    """
    predictor, (rows, blocks) = fit.predictor, fit.predictor.read_at(at)
    check_size("The answer", len(rows) * len(asked) * width, "Ask for fewer rows.")
    found = blocks.apply_distinct(
        rows,
        len(asked) * width,
        lambda block: compute(predictor.yearly(block)).reshape(-1, len(asked) * width),
    )
    labels = beside(rows, pd.DataFrame({asked.name: np.tile(asked, len(rows))}))
    return labels, found.reshape(-1, width)
