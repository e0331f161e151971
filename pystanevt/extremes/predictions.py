"""The predictive distribution of extremes, at any covariate values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.predictor.base import ExtremesParts
from pystanevt.extremes.predictor.regression import Regression
from pystanevt.formula.covariates import typical_values
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows
from pystanevt.inputs.dates import dates
from pystanevt.predictive import mixtures
from pystanevt.results.tables import INTERVAL, beside, labelled_samples

if TYPE_CHECKING:
    import xarray as xr
    from plotnine import ggplot

_POINTS_IN_BAND, _POINTS_IN_DENSITY = 40, 150


def predict(fit: ExtremesParts, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
    """Return the predictive distribution of each row's block extreme; for peaks, the year's.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        The covariates. By default, the fitted rows.
    interval : float
        The probability between ``lower`` and ``upper``.

    Returns
    -------
    pandas.DataFrame
        ``median lower upper``, with the index of ``new``. There is a ``mean`` only where
        one exists: when the prior keeps the shape under 1.
    """
    blocks, rows = fit.predictor.blocks, _rows(fit, new)
    found = _quantiles(blocks, rows, options.interval_probabilities(interval))
    table = pd.DataFrame(found, rows.index, INTERVAL)
    if blocks.distribution.has_mean(fit.prepared.priors["shape"]):
        table["mean"] = blocks.apply_distinct(rows, 1, lambda d: d.mean().mean(1)[:, None])[:, 0]
    return table


def predictive_quantiles(fit: ExtremesParts, probabilities: Any, new: Any = None) -> pd.DataFrame:
    """Return any quantiles of the predictive distribution.

    Parameters
    ----------
    probabilities : float or list of float
        Each between 0 and 1.
    new : pandas.DataFrame or dict, optional
        As in `predict`.

    Returns
    -------
    pandas.DataFrame
        A column for each probability, with the index of ``new``.
    """
    wanted, rows = options.several("probabilities", probabilities, 0, 1), _rows(fit, new)
    return pd.DataFrame(_quantiles(fit.predictor.blocks, rows, wanted), rows.index, wanted)


def simulate(
    fit: ExtremesParts, new: Any = None, *, draws: int | None = None, seed: int | None = None
) -> "xr.DataArray":
    """Return predictive draws. Within one sample, all rows share one posterior draw.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        As in `predict`.
    draws : int, optional
        The number of samples. By default, one for each posterior draw.
    seed : int, optional
        The same seed gives the same values.

    Returns
    -------
    xarray.DataArray
        Dimensions ``(sample, row)``, labelled with the index of ``new``.
    """
    rows, rng = _rows(fit, new), options.generator(seed)
    samples = fit.run.draws.choose(draws, len(rows), rng)

    def draw(block: Distribution, places: np.ndarray) -> np.ndarray:
        return block.take(samples).value(rng.gumbel(size=(len(places), len(samples))))

    values = fit.predictor.blocks.apply(rows, len(samples), draw)
    return labelled_samples(values.T, rows.index, fit.prepared.settings.response)


def predictive_bands(
    fit: ExtremesParts,
    *,
    along: str | None = None,
    until: float | None = None,
    at: Any = None,
    intervals: Sequence[float] = (0.5, 0.9),
) -> pd.DataFrame:
    """Return predictive intervals along one covariate: the table behind `plot_predictive`.

    They are for a block's extreme, or in a threshold model for one peak.

    Parameters
    ----------
    along : str, optional
        The covariate. By default the first numeric one; with none, the peaks' dates in years, or
        else the row's place.
    until : float, optional
        Carry the bands on to this value, such as a year to come.
    at : dict, optional
        A value for each other covariate. By default, its mean or its first level.
    intervals : list of float
        The probability inside each band.

    Returns
    -------
    pandas.DataFrame
        The covariates, and ``interval median lower upper``.
    """
    widths, events = options.several("intervals", intervals, 0, 1), fit.predictor.events
    x = axis(fit, fit.prepared.rows, along)
    ends = [x.min(), x.max()] + ([] if until is None else [options.number("until", until)])
    held = typical_values(fit.prepared.rows[events.covariates])
    if at is not None:
        if len(given := as_rows(at, "at")) > 1:
            raise InputError("Here, at takes a single value for each covariate.")
        options.check_known("covariate", given, held)
        held |= {str(name): value for name, value in given.iloc[0].items()}
    grid = as_rows(held | {x.name: np.linspace(min(ends), max(ends), _POINTS_IN_BAND)}, "at")
    wanted = np.array([0.5, *(0.5 - widths / 2), *(0.5 + widths / 2)])
    found = _quantiles(events, fit.predictor.read(grid, events.covariates), wanted)
    median, (lower, upper) = found[:, 0], np.split(found.T[1:], 2)
    bands = [
        beside(
            grid, pd.DataFrame({"interval": width, "median": median, "lower": low, "upper": high})
        )
        for width, low, high in zip(widths, lower, upper, strict=True)
    ]
    return pd.concat(bands, ignore_index=True)


def plot_predictive(
    fit: ExtremesParts,
    *,
    along: str | None = None,
    until: float | None = None,
    at: Any = None,
    intervals: Sequence[float] = (0.5, 0.9),
) -> "ggplot":
    """Plot the data with predictive bands, which may run into the future.

    Parameters
    ----------
    along, until, at, intervals
        As in `predictive_bands`.

    Returns
    -------
    plotnine.ggplot
    """
    bands = predictive_bands(fit, along=along, until=until, at=at, intervals=intervals)
    rows, response = fit.predictor.scored_rows(None), fit.prepared.settings.response
    x = axis(fit, rows, along)
    held = [name for name in fit.predictor.events.covariates if name != x.name]
    own = {
        name: f"{name}_at" if name in ("interval", *INTERVAL) else name for name in [x.name, *held]
    }
    values = bands[[own[name] for name in held]]
    caption = f"Bands are for {plots.style.describe_rows(values, held)[0]}." if held else ""
    bands = bands.sort_values("interval", ascending=False, kind="stable")
    curves = bands[INTERVAL].assign(
        x=bands[own[x.name]], band=bands["interval"].map("{:.0%}".format)
    )
    points = pd.DataFrame({"x": x.array, "y": rows[response].array})
    return plots.predictive.bands(
        curves, points, str(x.name), response, "Predictive interval", caption
    )


def predictive_densities(fit: ExtremesParts, at: Any = None) -> pd.DataFrame:
    """Return the predictive density for chosen covariates, such as a few years.

    Parameters
    ----------
    at : pandas.DataFrame or dict, optional
        The covariates; needed if the model has any.

    Returns
    -------
    pandas.DataFrame
        The covariates, and ``value density``: the table behind `plot_predictive_densities`.
    """
    rows, blocks = fit.predictor.read_at(at)
    ends = _quantiles(blocks, rows, np.array([0.001, 0.995] if blocks.sign > 0 else [0.005, 0.999]))
    grid = np.linspace(np.nanmin(ends), np.nanmax(ends), _POINTS_IN_DENSITY)
    table = rows.loc[rows.index.repeat(len(grid))].reset_index(drop=True)
    values = np.tile(grid, len(rows))

    def mean_density(block: Distribution, places: np.ndarray) -> np.ndarray:
        return block.cdf_and_pdf(values[places, None])[1].mean(axis=1, keepdims=True)

    found = blocks.apply(table, 1, mean_density)
    return beside(table, pd.DataFrame({"value": values, "density": found[:, 0]}))


def plot_predictive_densities(fit: ExtremesParts, at: Any = None) -> "ggplot":
    """Plot the predictive density for chosen covariates, such as a few years.

    Parameters
    ----------
    at : pandas.DataFrame or dict, optional
        As in `predictive_densities`.

    Returns
    -------
    plotnine.ggplot
    """
    table, covariates = predictive_densities(fit, at), fit.predictor.covariates_in(at)
    return plots.extremes.densities(table, covariates, fit.prepared.settings.response)


def axis(fit: ExtremesParts, rows: pd.DataFrame, along: str | None = None) -> pd.Series:
    """Return a numeric covariate of some fitted rows, by default the first; or their times."""
    numeric = [name for name in fit.predictor.blocks.covariates if rows[name].dtype.kind == "f"]
    if along is None and not numeric:
        if dated := list(rows.select_dtypes("datetime")):
            return pd.Series(dates(rows[dated[0]]).years(), rows.index, name=dated[0])
        return pd.Series(np.arange(1.0, len(rows) + 1), rows.index, name="row")
    return rows[options.choice("numeric covariate", along or numeric[0], numeric)]


def _rows(fit: ExtremesParts, new: Any) -> pd.DataFrame:
    if new is None:
        return fit.prepared.rows
    table, sample = as_rows(new, "new"), fit.prepared.sample
    if isinstance(sample, Peaks):
        table = sample.with_years(table)
    return fit.predictor.read(table, fit.predictor.blocks.covariates)


def _quantiles(regression: Regression, rows: pd.DataFrame, wanted: np.ndarray) -> np.ndarray:
    return regression.apply_distinct(rows, len(wanted), lambda d: mixtures.quantiles(d, wanted))
