"""Simulate sequences from a matrix or from rates, and make some of their values missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import as_table
from pystanevt.markov.data.multistate import MultiStateSettings
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.data.settings import ChainSettings, StateSettings
from pystanevt.markov.kernels.dynamics import Rates
from pystanevt.markov.kernels.jumps import visits_and_entries
from pystanevt.markov.kernels.steps import StepKernel
from pystanevt.markov.predictor.base import StatePredictor
from pystanevt.model import AnyModel
from pystanevt.results.parts import FitParts


@dataclass(frozen=True, eq=False)
class Sequences:
    """Simulated sequences.

    Attributes
    ----------
    data : pandas.DataFrame
        A row for each series and time, under the model's column names.
    matrix : pandas.DataFrame
        The transition matrix that made them.
    """

    data: pd.DataFrame
    matrix: pd.DataFrame


def simulate_sequences(
    settings: ChainSettings,
    matrix: np.ndarray,
    length: int,
    count: int,
    start: Any,
    rng: np.random.Generator,
) -> Sequences:
    """Return ``count`` series of ``length`` observations, one step apart."""
    rows = options.whole("length", length) * options.whole("count", count)
    check_size("The sequences", rows * len(matrix), "Ask for fewer or shorter ones.")
    _check_series(settings, count)
    steps = np.tile(np.arange(length), count)
    origins = np.full((1, rows), -1)
    origins[0, ::length] = rng.choice(len(matrix), count, p=settings.probabilities(start))
    states = StepKernel(matrix[None], 1.0, matrix > 0).walk(origins, np.minimum(steps, 1), rng)[0]
    columns: dict[str, Any] = {}
    if settings.series:
        columns[settings.series] = np.repeat(np.arange(1, count + 1), length)
    if settings.time and isinstance(settings.step, str):
        first = pd.Series(np.full(rows, np.datetime64("2000-01-01", "us")))
        columns[settings.time] = Clock.suited_to(first[:1], settings.step).later(first, steps)
    elif settings.time:
        columns[settings.time] = (steps + 1) * (settings.step or 1)
    columns[settings.state] = settings.index[states]
    return Sequences(pd.DataFrame(columns), settings.labelled(matrix))


def simulate_visits(
    settings: MultiStateSettings,
    rates: np.ndarray,
    times: np.ndarray,
    count: int,
    start: Any,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the rows of ``count`` series that are seen at ``times``, under each move's rate."""
    gaps = np.tile(np.diff(times), options.whole("count", count))
    check_size("The visits", len(gaps) * len(rates), "Ask for fewer series or times.")
    _check_series(settings, count)
    first = rng.choice(len(settings.states), count, p=settings.probabilities(start))
    origins = np.full(len(gaps), -1)
    origins[:: len(times) - 1] = first
    dynamics = Rates.of(settings)
    seen = visits_and_entries(dynamics, np.tile(rates[:, None], len(gaps)), origins, gaps, rng)
    series, before = np.divmod(seen["interval"].to_numpy(), len(times) - 1)
    when = np.where(seen["visit"], times[before + 1], times[before] + seen["elapsed"])
    series, when = np.append(np.arange(count), series), np.append(np.full(count, times[0]), when)
    columns = {settings.series: series + 1} if settings.series else {}
    columns |= {
        str(settings.time): when,
        settings.state: settings.index.to_numpy()[np.append(first, seen["state"])],
    }
    return pd.DataFrame(columns).take(np.lexsort([when, series])).reset_index(drop=True)


def _check_series(settings: StateSettings, count: int) -> None:
    if count > 1 and not settings.series:
        raise InputError(
            'For several sequences the model needs a column for them, like series="id".'
        )


def sequences(
    fit: FitParts[AnyModel, ChainData, StatePredictor],
    length: int,
    *,
    count: int = 1,
    start: Any = None,
    at: Any = None,
    draw: int | None = None,
    seed: int | None = None,
) -> Sequences:
    """Simulate sequences from one draw of the matrix, as for a test of recovery.

    Parameters
    ----------
    length, count, start, seed
        As in `MarkovChain.sequences`.
    at : dict, optional
        The covariates, which are the same in every row.
    draw : int, optional
        The draw's place in `draws`. By default, one at random.

    Returns
    -------
    Sequences
        ``.data``, and the ``.matrix`` that was used.
    """
    rng, (given, (kernel, *others)) = options.generator(seed), fit.predictor.kernels(at)
    if others:
        raise InputError("at must be one setting of the covariates. Simulate each by itself.")
    matrices = kernel.matrices
    last = len(matrices) - 1
    chosen = rng.integers(last + 1) if draw is None else options.whole("draw", draw, 0, last)
    matrix = matrices[chosen].copy()
    made = simulate_sequences(fit.prepared.settings, matrix, length, count, start, rng)
    covariates = {name: given[name].iloc[0] for name in given.columns.difference(made.data.columns)}
    return Sequences(made.data.assign(**covariates), made.matrix)


def make_missing(
    data: pd.DataFrame,
    column: str,
    share: float,
    *,
    run_length: float | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Return a copy of a table with some of one column's values missing.

    Parameters
    ----------
    data : pandas.DataFrame
        The table, in order of time.
    column : str
        The column that loses values.
    share : float
        The share of the rows that lose theirs.
    run_length : float, optional
        The mean length of a run of missing rows. By default rows are chosen at random.
    seed : int, optional
        The same seed chooses the same rows.

    Returns
    -------
    pandas.DataFrame
    """
    if column not in as_table(data):
        raise options.unknown("column", column, data.columns)
    rng, rows = options.generator(seed), len(data)
    lost = round(options.number("share", share, -1e-9, 1) * rows)
    if run_length is None or lost == 0:
        places = rng.choice(rows, lost, replace=False)
    else:
        runs = max(1, round(lost / options.number("run_length", run_length, 1 - 1e-9)))
        runs = min(runs, rows - lost + 1)
        # Cut the missing rows into runs, and put each in its own slot among the kept rows.
        cuts = np.sort(rng.choice(lost - 1, runs - 1, replace=False)) + 1
        slots = np.sort(rng.choice(rows - lost + 1, runs, replace=False))
        places = np.arange(lost) + slots[np.searchsorted(cuts, np.arange(lost), side="right")]
    result = data.copy()
    result[column] = data[column].mask(np.isin(np.arange(rows), places))
    return result
