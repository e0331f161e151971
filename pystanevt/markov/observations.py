"""Read sequences, pairs or a table of counts into moves between states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.core.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import cite, column, has_column, label_text, numbers, parse_numbers
from pystanevt.inputs.options import listing, unknown
from pystanevt.inputs.timeline import Calendar, Timeline
from pystanevt.markov.powers import possible
from pystanevt.markov.prior import square_table

if TYPE_CHECKING:
    from pystanevt.markov.model import MarkovChain

MAX_GAP = 1_000_000


@dataclass(frozen=True)
class Moves:
    """Pairs of states, as places in the list of states, ``gap`` steps apart and ``count`` times.

    ``row`` is where each move ends, in the table that it came from.
    """

    origin: np.ndarray
    destination: np.ndarray
    gap: np.ndarray
    count: np.ndarray
    row: np.ndarray

    def __getitem__(self, chosen: Any) -> "Moves":
        return Moves(*(values[chosen] for values in vars(self).values()))

    def one_by_one(self) -> "Moves":
        """Return each move as often as it is counted."""
        check_size("The transitions, one by one,", 10 * int(self.count.sum()), "Use fewer of them.")
        repeated = self[np.repeat(np.arange(len(self.row)), self.count)]
        return replace(repeated, count=np.ones_like(repeated.count))

    def tally(self, size: int) -> "Moves":
        """Return each distinct move once, in order of gap, with its total count and first row."""
        codes, keys = pd.factorize((self.gap * size + self.origin) * size + self.destination)
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        totals = np.bincount(codes, self.count, len(keys)).astype(np.int64)
        found = Moves(
            self.origin[first], self.destination[first], self.gap[first], totals, self.row[first]
        )
        return found[np.argsort(keys)]


def holds_pairs(model: "MarkovChain", data: pd.DataFrame) -> bool:
    """Say whether a table lists pairs (from, to, gap) and not sequences."""
    return has_column(data, "from") and not has_column(data, model.state)


def read_states(series: pd.Series, states: Sequence[Any]) -> pd.Categorical:
    """Return a column as states, missing where it is empty; refuse any other value."""
    texts = pd.Index([label_text(state) for state in states], dtype=object)
    codes, distinct = pd.factorize(series)
    found = pd.Series(np.asarray(distinct, dtype=object))
    places = texts.get_indexer([label_text(value) for value in found])
    # "2.0" in a text file is the state 2.
    values, foreign = parse_numbers(found)
    places = np.where(
        places < 0, texts.get_indexer([label_text(value) for value in values]), places
    )
    if (strange := (places < 0) & (foreign | ~np.isnan(values))).any():
        raise InputError(
            f"Column {series.name!r} has "
            f"{cite(series, np.append(strange, False)[codes])}, which is "
            f"not among the states: {listing(states)}. Add it to them, or set "
            "it to NaN if it is missing."
        )
    return pd.Categorical.from_codes(np.append(places, -1)[codes], texts)


def whole_steps(model: "MarkovChain", clock: Clock, gaps: np.ndarray, place: Any) -> np.ndarray:
    """Return gaps as whole numbers of steps. ``place(k)`` says where the k-th gap ends."""
    steps, whole = clock.in_steps(gaps)
    step = clock.describe(model.time)
    if not (whole.all() or model.round_times):
        first = int(np.argmin(whole))
        raise InputError(
            f"With a step of {step}, the gap before {place(first)} is "
            f"{steps[first]:.4g} steps, and "
            f"{np.sum(~whole)} gaps in all are not whole. Give a smaller "
            "step= that every time falls "
            "on, or pass round_times=True to round each gap to the nearest step."
        )
    if steps.max(initial=0) > MAX_GAP:
        raise InputError(
            f"The gap before {place(int(steps.argmax()))} is {steps.max():,.0f} steps of {step}, "
            f"and the limit is {MAX_GAP:,}. Check that time, or use a longer step."
        )
    return np.maximum(steps.round(), 1).astype(np.int64)


def read_pairs(model: "MarkovChain", data: pd.DataFrame) -> pd.DataFrame:
    """Return clean columns ``from to gap count``. All but the first may be absent."""
    absent = pd.Series(np.nan, index=data.index)
    clean: dict[str, Any] = {
        "from": read_states(column(data, "from"), model.states),
        "to": read_states(column(data, "to") if has_column(data, "to") else absent, model.states),
    }
    if isinstance(model.step, str):
        raise InputError("Pairs give their gaps as numbers, so step must be a number or left out.")
    for name, demand in (("gap", "positive numbers"), ("count", "whole numbers, none negative")):
        clean[name] = values = (
            numbers(column(data, name)) if has_column(data, name) else np.ones(len(data))
        )
        wrong = ~(values > 0) if name == "gap" else ~(values >= 0) | (values != values.round())
        if wrong.any():
            raise InputError(
                f"Column {name!r} must hold {demand}, but has {cite(data[name], wrong)}."
            )
    return pd.DataFrame(clean, index=data.index)


def pair_moves(model: "MarkovChain", clock: Clock, pairs: pd.DataFrame) -> Moves:
    """Return a move for each clean pair; a missing state is -1."""
    gaps = whole_steps(model, clock, pairs["gap"].to_numpy(), lambda k: f"row {pairs.index[k]}")
    origin, destination = (pairs[name].array.codes.astype(np.int64) for name in ("from", "to"))
    return Moves(
        origin, destination, gaps, pairs["count"].to_numpy(np.int64), np.arange(len(pairs))
    )


def fitted_moves(
    model: "MarkovChain", calendar: Calendar, frame: pd.DataFrame, timeline: Timeline | None = None
) -> Moves:
    """Return the moves in a clean table. A missing state lengthens a gap; series never join."""
    if holds_pairs(model, frame):
        moves = pair_moves(model, calendar.clock, frame)
        return moves[(moves.origin >= 0) & (moves.destination >= 0) & (moves.count > 0)]
    states = frame[model.state].array.codes.astype(np.int64)
    seen = (timeline or calendar.arrange(frame)).keep(states >= 0)
    ends = np.flatnonzero(~seen.starts)
    rows = seen.order[ends]
    gaps = whole_steps(
        model, calendar.clock, seen.gaps[ends], lambda k: calendar.place(frame, rows[k])
    )
    return Moves(
        states[seen.order[ends - 1]], states[rows], gaps, np.ones(len(rows), np.int64), rows
    )


def read_fitted(model: "MarkovChain", data: pd.DataFrame) -> tuple[Calendar, pd.DataFrame, Moves]:
    """Return the calendar, the clean table and its moves, whichever form the data have."""
    texts = [label_text(state) for state in model.states]
    if not has_column(data, model.state) and {label_text(name) for name in data} <= set(texts):
        data = _pairs_of_counts(model, data, texts)
    if holds_pairs(model, data):
        column(data, "to")
        frame = read_pairs(model, data)
        calendar = Calendar(None, None, Clock("number", float(model.step or 1)))
        return calendar, frame, fitted_moves(model, calendar, frame)
    if not has_column(data, model.state):
        raise InputError(
            f"{unknown('column', model.state, data.columns)} Name it with state=, or give pairs in "
            "the columns from, to and gap, or a table of counts whose labels are the states."
        )
    states = read_states(column(data, model.state), model.states)
    calendar, frame, timeline = Calendar.learn(data, model.time, model.series, model.step)
    frame[model.state] = states
    return calendar, frame, fitted_moves(model, calendar, frame, timeline)


def _pairs_of_counts(model: "MarkovChain", table: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    # A cross-tabulation lacks the row of a state that was never left.
    table = table.rename(index=label_text, columns=label_text)
    if table.index.is_unique and set(table.index) <= set(texts):
        table = table.reindex(index=texts, columns=texts, fill_value=0)
    counts = square_table("A table of counts", table, model.states).ravel()
    pairs = {"from": np.repeat(texts, len(texts)), "to": texts * len(texts)}
    return pd.DataFrame(pairs | {"gap": model.step or 1, "count": counts})


def refuse_impossible(model: "MarkovChain", moves: Moves, place: Any) -> None:
    """Refuse a move that no path of allowed ones explains. ``place(row)`` says where it ends."""
    allowed = model._concentration > 0
    if not (fine := possible(allowed, moves.origin, moves.destination, moves.gap)).all():
        first = int(np.argmin(fine))
        origin, destination = (
            model.states[end[first]] for end in (moves.origin, moves.destination)
        )
        fewest = scipy.sparse.csgraph.shortest_path(allowed, unweighted=True)[
            moves.origin, moves.destination
        ]
        # A gap that was rounded to so many steps may be half a step shorter.
        shorter = np.max((fewest / (moves.gap - model.round_times / 2))[~fine])
        remedy = (
            f"make step about {shorter:.2g} times shorter, so that it can pass through other states"
        )
        raise InputError(
            f"The move from {origin!r} to {destination!r} in {moves.gap[first]} step(s), ending at "
            f"{place(moves.row[first])}, is impossible under the forbidden "
            "moves. Correct that row, "
            f"or allow the move{f', or {remedy}' if 1 < shorter < np.inf else ''}."
        )
