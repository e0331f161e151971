"""What a Markov model's fit says of new rows: forecasts, missed states and paths."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows
from pystanevt.markov.predictor.base import StateParts
from pystanevt.results.tables import labelled_samples

if TYPE_CHECKING:
    import xarray as xr


def predict(fit: StateParts, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
    """Return each state's probability, given the series' previous observation.

    That observation may be a fitted row or an earlier row of ``new``. To forecast several
    steps ahead, leave the states out of ``new``. Each row's covariates hold until the next row.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        Series and times, or pairs' ``from`` and ``gap``. By default, the fitted rows.
    interval : float
        Cannot be changed: the probabilities already allow for all uncertainty.

    Returns
    -------
    pandas.DataFrame
        A column for each state, with the index of ``new``; missing where nothing came before.
    """
    if options.number("interval", interval, 0, 1) != 0.95:
        raise InputError(
            "A chain predicts probabilities, which have no interval. Leave interval= out, or use "
            "transitions(steps, interval=...) for the intervals of the matrix."
        )
    rows = _rows(fit, new)
    return pd.DataFrame(fit.predictor.chances(rows), rows.index, fit.prepared.settings.index)


def impute(fit: StateParts, new: Any = None) -> pd.DataFrame:
    """Return each state's probability at missed times, given the observations on both sides.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        Series and times. By default, every fitted row without a known state, and every step
        of a chain that has no row.

    Returns
    -------
    pandas.DataFrame
        A column for each state, with the index of ``new``, or else by series and time.
        After a series' last observation this is a forecast; before its first, it is missing.
    """
    if fit.prepared.of_pairs:
        raise InputError("Only a fit of sequences has missed observations; this one is of pairs.")
    settings = fit.prepared.settings
    rows = fit.prepared.missed() if new is None and settings.time else _rows(fit, new)
    table = pd.DataFrame(fit.predictor.imputed(rows), rows.index, settings.index)
    if new is not None:
        return table
    if not settings.time:
        return table[rows[settings.state].isna().to_numpy()]
    return table.set_axis(
        rows.set_index([name for name in (settings.series, settings.time) if name]).index
    )


def simulate(
    fit: StateParts,
    new: Any = None,
    *,
    draws: int | None = None,
    seed: int | None = None,
    start: Any = None,
) -> "xr.DataArray":
    """Return simulated paths through the rows' times, one for each of some draws.

    A path runs on from the series' last observation before the rows; failing that, from its
    first row's own state. The rows' other states are not read.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        As in `predict`.
    draws : int, optional
        The number of samples. By default, one for each posterior draw.
    seed : int, optional
        The same seed gives the same paths.
    start : state, dict or pandas.Series, optional
        The first state of a path that has neither, or a weight for each. By default all
        are equally likely.

    Returns
    -------
    xarray.DataArray
        States ``(sample, row)``, labelled with the index of ``new``.
    """
    settings, rows, rng = fit.prepared.settings, _rows(fit, new), options.generator(seed)
    samples = fit.run.draws.choose(draws, len(rows), rng)
    codes = fit.predictor.paths(rows, samples, settings.probabilities(start), rng)
    return labelled_samples(settings.index.to_numpy()[codes], rows.index, settings.state)


def _rows(fit: StateParts, new: Any) -> pd.DataFrame:
    if new is None:
        return fit.prepared.rows
    return fit.prepared.read_new(as_rows(new, "new"))
