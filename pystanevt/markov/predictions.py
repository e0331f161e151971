"""What a chain's fit says of new rows: forecasts, missed states and paths."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.predictor.chain import ChainParts
from pystanevt.results.tables import labelled_samples

if TYPE_CHECKING:
    import xarray as xr


def predict(fit: ChainParts, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
    """Return each state's probability, given the series' previous observation.

    That observation may be a fitted row or an earlier row of ``new``. To forecast several
    steps ahead, leave the states out of ``new``.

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
    found = fit.predictor.probabilities(fit.predictor.history.moves(rows))
    return pd.DataFrame(found, rows.index, fit.prepared.settings.index)


def impute(fit: ChainParts, new: Any = None) -> pd.DataFrame:
    """Return each state's probability at missed times, given the observations on both sides.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        Series and times. By default, every fitted row without a state, and every step
        that has no row.

    Returns
    -------
    pandas.DataFrame
        A column for each state, with the index of ``new``, or else by series and time.
        After a series' last observation this is a forecast; before its first, it is missing.
    """
    if fit.prepared.of_pairs:
        raise InputError("Only a fit of sequences has missed observations; this one is of pairs.")
    history, settings = fit.predictor.history, fit.prepared.settings
    rows = history.missed() if new is None and settings.time else _rows(fit, new)
    before, after = history.moves(rows), history.moves(rows, ahead=True)
    observed = (after.destination >= 0) & (after.gap == 0)
    result = fit.predictor.probabilities(before)
    result[observed] = np.eye(len(settings.states))[after.destination[observed]]
    between = (before.origin >= 0) & (after.gap > 0)
    result[between] = _bridges(fit.predictor.kernel, before[between], after[between])
    table = pd.DataFrame(result, rows.index, settings.index)
    if new is not None:
        return table
    if not settings.time:
        return table[~observed]
    return table.set_axis(rows.set_index([name for name in rows if name != settings.state]).index)


def simulate(
    fit: ChainParts,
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
    settings, calendar = fit.prepared.settings, fit.prepared.calendar
    rows, rng = _rows(fit, new), options.generator(seed)
    samples, moves = fit.run.draws.choose(draws, len(rows), rng), fit.predictor.history.moves(rows)
    order, begins = np.arange(len(rows)), np.ones(len(rows), bool)
    gaps, first = moves.gap, moves.origin
    if not settings.holds_pairs(rows):
        timeline = calendar.arrange(rows)
        order, begins = timeline.order, timeline.starts
        gaps, later = moves.gap[order], np.flatnonzero(~begins)
        gaps[later] = settings.whole_steps(
            calendar.clock, timeline.gaps[later], lambda k: calendar.place(rows, order[later[k]])
        )
        first = np.where(moves.origin >= 0, moves.origin, moves.destination)[order]
    origins = np.tile(np.where(begins, first, -1).astype(np.int8), (len(samples), 1))
    unknown, chances = begins & (first < 0), settings.probabilities(start)
    origins[:, unknown] = rng.choice(len(chances), (len(samples), unknown.sum()), p=chances)
    codes = fit.predictor.kernel.take(samples).walk(origins, gaps, rng)[:, np.argsort(order)]
    return labelled_samples(settings.index.to_numpy()[codes], rows.index, settings.state)


def _rows(fit: ChainParts, new: Any) -> pd.DataFrame:
    return fit.prepared.rows if new is None else fit.predictor.history.read(as_rows(new, "new"))


def _bridges(kernel: Kernel, before: Moves, after: Moves) -> np.ndarray:
    """Return the distribution of the state between two observations, averaged over the draws."""
    cases = np.column_stack([before.origin, before.gap, after.destination, after.gap])
    cases, back = np.unique(cases, axis=0, return_inverse=True)
    gaps, which = np.unique(cases[:, [1, 3]], return_inverse=True)
    total = np.zeros((len(cases), len(kernel.allowed)))
    for _, built in kernel.over(gaps, 3 * total.size):
        joint = built[which[:, 0], :, cases[:, 0]] * built[which[:, 1], :, :, cases[:, 2]]
        total += (joint / np.maximum(joint.sum(axis=-1, keepdims=True), 1e-320)).sum(axis=1)
    with np.errstate(invalid="ignore"):  # no path joins the two
        return (total / total.sum(axis=1, keepdims=True))[back.ravel()]
