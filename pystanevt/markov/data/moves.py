"""Moves between states, from clean sequences or pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.timeline import Calendar, Timeline
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.kernels.powers import possible
from pystanevt.stored import stored


@stored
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

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Any) -> "Moves":
        return Moves(*(values[chosen] for values in vars(self).values()))

    def complete(self) -> "Moves":
        """Return the moves that were seen, and whose states are both known."""
        return self[(self.origin >= 0) & (self.destination >= 0) & (self.count > 0)]

    def without(self, term: int) -> "Moves":
        """Return the moves without the one that has this place in `one_by_one`."""
        left = self.count.copy()
        left[np.searchsorted(self.count.cumsum(), term, "right")] -= 1
        return replace(self, count=left)[left > 0]

    def added_to(self, prior: np.ndarray) -> tuple[np.ndarray, "Moves"]:
        """Return the prior updated by the single steps, and the longer moves that remain."""
        single, concentration = self[self.gap == 1], prior.copy()
        concentration[single.origin, single.destination] += single.count
        return concentration, self[self.gap > 1]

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
        return replace(self[first], count=totals)[np.argsort(keys)]


def pair_moves(settings: ChainSettings, clock: Clock, pairs: pd.DataFrame) -> Moves:
    """Return a move for each clean pair; a missing state is -1."""
    gaps = settings.lengths(clock, pairs["gap"].to_numpy(), lambda k: f"row {pairs.index[k]}")
    origin, destination = (label_codes(pairs[name]).astype(np.int64) for name in ("from", "to"))
    counts = pairs["count"].to_numpy(np.int64)
    return Moves(origin, destination, gaps, counts, np.arange(len(pairs)))


def sequence_moves(
    settings: ChainSettings, calendar: Calendar, rows: pd.DataFrame, timeline: Timeline
) -> Moves:
    """Return the moves in clean sequences. A missing state lengthens a gap; series never join."""
    states = label_codes(rows[settings.state]).astype(np.int64)
    seen = timeline.keep(states >= 0)
    later = np.flatnonzero(~seen.starts)
    starts, ends = seen.order[later - 1], seen.order[later]
    gaps = settings.lengths(
        calendar.clock, seen.gaps[later], lambda k: calendar.place(rows, ends[k])
    )
    return Moves(states[starts], states[ends], gaps, np.ones(len(ends), np.int64), ends)


def refuse_impossible(settings: ChainSettings, moves: Moves, place: Callable[[int], str]) -> None:
    """Refuse a move that no path of allowed ones explains. ``place(row)`` says where it ends."""
    allowed = settings.concentration > 0
    wrong = moves[~possible(allowed, moves.origin, moves.destination, moves.gap)]
    if not len(wrong):
        return
    fewest = scipy.sparse.csgraph.shortest_path(allowed, unweighted=True)
    # A gap that was rounded to so many steps may be half a step shorter.
    shortest_gap = wrong.gap - settings.round_times / 2
    shorter = np.max(fewest[wrong.origin, wrong.destination] / shortest_gap)
    remedy = "Correct that row, or allow the move"
    if 1 < shorter < np.inf:
        remedy += f", or make step about {shorter:.2g} times shorter, so that it can pass through "
        remedy += "other states"
    origin, destination = settings.states[wrong.origin[0]], settings.states[wrong.destination[0]]
    raise InputError(
        f"The move from {origin!r} to {destination!r} "
        f"in {wrong.gap[0]} step(s), ending at {place(wrong.row[0])}, is impossible under the "
        f"forbidden moves. {remedy}."
    )
