"""Simulate paths of a chain, and knock holes in them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.core.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import as_table
from pystanevt.markov.powers import by_draws

if TYPE_CHECKING:
    from pystanevt.markov.model import MarkovChain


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


def walk(
    matrices: np.ndarray, origins: np.ndarray, gaps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return states ``(draw, row)`` for rows in order, each ``gaps`` steps on from the last.

    A row begins a new path where ``origins`` ``(draw, row)`` holds a state, and not -1.
    """
    size, rows = matrices.shape[-1], len(gaps)
    distinct, which = np.unique(gaps, return_inverse=True)
    states = np.empty((len(matrices), rows), np.int8)
    for part, built in by_draws(matrices, distinct, rows * size):
        count = built.shape[1]
        uniform = rng.random((rows, count, 1))
        # Where each row would go from every state: then only look-ups depend on one another.
        moves = np.zeros((rows, count, size), np.int8)
        for limit in np.moveaxis(built.cumsum(axis=-1), -1, 0)[:-1]:
            moves += uniform >= limit[which]
        begun = origins[part].T[..., None]
        moves = np.where(begun >= 0, np.take_along_axis(moves, np.maximum(begun, 0), -1), moves)
        states[part] = _follow(moves).T
    return states


def _follow(moves: np.ndarray) -> np.ndarray:
    """Return the states ``(row, draw)`` that successive look-ups reach; the first is constant."""
    if len(moves) == 1:
        return moves[..., 0]
    # Solve every other row from the look-ups joined in pairs, so that no loop runs over time.
    even, odd = moves[0::2], moves[1::2]
    states = np.empty(moves.shape[:2], np.int8)
    states[1::2] = _follow(np.take_along_axis(odd, even[: len(odd)], -1))
    states[0] = even[0, :, 0]
    states[2::2] = np.take_along_axis(even[1:], states[1:-1:2, :, None], -1)[..., 0]
    return states


def simulate_sequences(
    model: "MarkovChain",
    matrix: np.ndarray,
    length: int,
    count: int,
    start: Any,
    rng: np.random.Generator,
) -> Sequences:
    """Return ``count`` series of ``length`` observations, one step apart."""
    rows = options.whole("length", length) * options.whole("count", count)
    check_size("The sequences", rows * len(matrix), "Ask for fewer or shorter ones.")
    if count > 1 and not model.series:
        raise InputError(
            'For several sequences the model needs a column for them, like series="id".'
        )
    steps = np.tile(np.arange(length), count)
    origins = np.full((1, rows), -1)
    origins[0, ::length] = rng.choice(len(matrix), count, p=model._distribution(start))
    states = walk(matrix[None], origins, np.minimum(steps, 1), rng)[0]
    columns: dict[str, Any] = {}
    if model.series:
        columns[model.series] = np.repeat(np.arange(1, count + 1), length)
    if model.time and isinstance(model.step, str):
        first = pd.Series(np.full(rows, np.datetime64("2000-01-01", "us")))
        columns[model.time] = Clock.suited_to(first[:1], model.step).later(first, steps)
    elif model.time:
        columns[model.time] = (steps + 1) * (model.step or 1)
    columns[model.state] = pd.Index(model.states)[states]
    return Sequences(pd.DataFrame(columns), model._labelled(matrix))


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
