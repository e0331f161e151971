"""The intervals between successive rows, over each of which the covariates hold still."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.timeline import Calendar, places_within
from pystanevt.markov.data.moves import Moves, pair_moves
from pystanevt.markov.data.settings import MAX_GAP, ChainSettings, StateSettings
from pystanevt.stored import stored

UNKNOWN = -1


@stored
@dataclass(frozen=True)
class Intervals:
    """Intervals in order of series and time.

    One whose ``origin`` is a state begins a *run*. One whose origin is `UNKNOWN` goes on from the
    interval before it, which ended in a set of states or without a label.
    """

    origin: np.ndarray
    label: np.ndarray  # what was seen at the end, or UNKNOWN
    entry: np.ndarray  # whether that state was entered just then
    gap: np.ndarray  # in steps
    begins: np.ndarray  # the time of the start, in steps
    pattern: np.ndarray  # its row in a table of covariates
    weight: np.ndarray
    start: np.ndarray  # the place of the last row at or before its start
    row: np.ndarray  # the place of the first row at or after its end

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def end_to_end(cls, parts: Sequence[Self]) -> Self:
        """Return several sets of intervals as one."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @cached_property
    def run(self) -> np.ndarray:
        """The number of each interval's run."""
        return np.cumsum(self.origin != UNKNOWN) - 1

    @cached_property
    def levels(self) -> list[np.ndarray]:
        """The places of the first interval of every run, then of the second, and so on."""
        return by_depth(self.origin != UNKNOWN)

    @cached_property
    def distinct_starts(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the runs' first intervals, those that differ in more than what was seen at the end."""
        first = self[self.levels[0]]
        places, back = distinct_rows(pd.DataFrame({"gap": first.gap}), first.origin, first.pattern)
        return self.levels[0][places], back

    @property
    def alone(self) -> np.ndarray:
        """Whether each interval is a whole run."""
        return (self.origin != UNKNOWN) & np.roll(self.origin != UNKNOWN, -1)

    def leading_to(self, wanted: np.ndarray) -> np.ndarray:
        """Say of each interval whether it is marked, or comes before a marked one in its run."""
        last = np.full(len(self), -1)
        last[self.run[wanted]] = np.flatnonzero(wanted)
        return np.arange(len(self)) <= last[self.run]

    def around(self, places: np.ndarray) -> np.ndarray:
        """Return the places of all the intervals in the runs of some."""
        runs = np.unique(self.run[places])
        starts, stops = (np.searchsorted(self.run, runs, side) for side in ("left", "right"))
        return starts.repeat(stops - starts) + places_within(stops - starts)

    def compacted(self) -> tuple[Self, np.ndarray]:
        """Return the intervals with their patterns numbered from 0, and the old numbers."""
        used, pattern = np.unique(self.pattern, return_inverse=True)
        return replace(self, pattern=pattern), used

    def joined(self) -> Self:
        """Return the intervals, joining those that only a row without a state divides."""
        divided = (self.label[:-1] == UNKNOWN) & (self.origin[1:] == UNKNOWN)
        divided &= self.pattern[1:] == self.pattern[:-1]
        first, last = (np.flatnonzero(~np.insert(divided, at, False)) for at in (0, len(divided)))
        gap = np.add.reduceat(self.gap, first)
        ends = self[last]
        return replace(self[first], label=ends.label, entry=ends.entry, gap=gap, row=ends.row)

    def moves(self) -> Moves:
        """Return the move from each label to the next."""
        ends = np.flatnonzero(self.label != UNKNOWN)
        first = np.append(0, ends[:-1] + 1)
        origin = np.where(self.origin[first] == UNKNOWN, self.label[first - 1], self.origin[first])
        gap, count = np.add.reduceat(self.gap, first), self.weight[ends].astype(np.int64)
        return Moves(origin, self.label[ends], gap, count, self.row[ends])


def by_depth(begins: np.ndarray) -> list[np.ndarray]:
    """Return the places that begin a stretch, then those that come second in one, and so on."""
    places = np.arange(len(begins))
    depth = places - np.maximum.accumulate(places * begins)
    return np.split(np.argsort(depth, kind="stable"), np.bincount(depth).cumsum()[:-1])


def between_rows(
    settings: StateSettings, calendar: Calendar, rows: pd.DataFrame, covariates: list[str]
) -> tuple[Intervals, pd.DataFrame]:
    """Return the intervals of clean rows, and the covariates that hold over each.

    An interval is left out if it lacks a covariate, or if no known state leads up to it.
    """
    if isinstance(settings, ChainSettings) and settings.holds_pairs(rows):
        moves, starts = pair_moves(settings, calendar.clock, rows), rows[covariates]
        zeros, ends = np.zeros(len(moves)), (moves.origin, moves.destination)
        found = Intervals(
            *ends, zeros > 0, moves.gap, zeros, moves.row, moves.count, moves.row, moves.row
        )
        usable = (moves.origin != UNKNOWN) & starts.notna().all(axis=1).to_numpy()
        return _numbered(found[usable], starts)
    timeline = calendar.arrange(rows)
    labels = label_codes(rows[settings.state]).astype(np.int64)[timeline.order]
    starts = rows[covariates].take(timeline.order)
    if starts.isna().any(axis=None):  # a missed visit that is blank changes nothing
        held = starts.groupby(timeline.series, observed=True).ffill()
        starts = starts.where(np.tile(labels[:, None] != UNKNOWN, len(covariates)), held)
    known = (labels != UNKNOWN) & (labels < len(settings.states))
    places = np.arange(len(labels))
    lacking = ~starts.notna().all(axis=1).to_numpy() | (timeline.starts & ~known)
    last_known, last_lacking, last_seen = (
        np.maximum.accumulate(np.where(marked, places, -1))
        for marked in (known, lacking, labels != UNKNOWN)
    )
    first = np.flatnonzero(~timeline.starts[1:] & (last_known > last_lacking)[:-1])
    row, label = timeline.order[first + 1], labels[first + 1]
    timed = np.append(settings.timed, np.zeros(len(settings.possible), bool))
    found = Intervals(
        origin=np.where(known[first], labels[first], UNKNOWN),
        label=label,
        entry=timed[label] & (label != labels[last_seen[first]]),
        gap=settings.lengths(
            calendar.clock, timeline.gaps[first + 1], lambda k: calendar.place(rows, row[k])
        ),
        begins=timeline.positions[first] / calendar.clock.step,
        pattern=first,
        weight=np.ones(len(first)),
        start=timeline.order[first],
        row=row,
    )
    found, starts = _numbered(found, starts)
    if isinstance(settings, ChainSettings) and settings.time in covariates:
        return _step_by_step(found, starts, calendar)
    return found, starts


def _numbered(intervals: Intervals, table: pd.DataFrame) -> tuple[Intervals, pd.DataFrame]:
    starts = table.take(intervals.pattern).reset_index(drop=True)
    return replace(intervals, pattern=np.arange(len(intervals))), starts


def _step_by_step(
    intervals: Intervals, starts: pd.DataFrame, calendar: Calendar
) -> tuple[Intervals, pd.DataFrame]:
    """Cut the gaps into single steps, since the time is known even where there is no row."""
    gaps, time = intervals.gap, str(calendar.time)
    if (gaps - 1).sum() > MAX_GAP:
        raise InputError(
            f"With {time!r} among the covariates, every step needs a matrix of its own. The gaps "
            f"hide {(gaps - 1).sum():,} steps, and the limit is {MAX_GAP:,}. Use a longer step, or "
            "pse.MultiState."
        )
    cut, starts = _numbered(intervals[np.arange(len(gaps)).repeat(gaps)], starts)
    offsets = places_within(gaps)
    starts[time] = calendar.clock.later(starts[time], offsets)
    origin = np.where(offsets > 0, UNKNOWN, cut.origin)
    label = np.where(offsets < cut.gap - 1, UNKNOWN, cut.label)
    ones, begins = np.ones_like(cut.gap), cut.begins + offsets
    return replace(cut, origin=origin, label=label, gap=ones, begins=begins), starts
