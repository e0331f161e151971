"""Put the rows of one or many series in order of time, and find their neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, label_codes, labels, units_hint
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.options import listing
from pystanevt.stored import stored

_MOST_STEPS = 10_000_000


@stored
@dataclass(frozen=True)
class Calendar:
    """The columns that place a row, and the clock that reads them.

    Without ``time`` the rows' order is the time; without ``series`` there is one series.
    """

    time: str | None
    series: str | None
    clock: Clock

    @classmethod
    def learn(
        cls,
        data: pd.DataFrame,
        time: str | None,
        series: str | None,
        step: Any,
        *,
        has_step: bool = True,
    ) -> tuple[Self, pd.DataFrame, "Timeline"]:
        """Return the calendar of these rows, their clean columns and their order."""
        clock = Clock("number")
        if time:
            clock = Clock.suited_to(column(data, time), step, has_step=has_step)
        draft = cls(time, series, clock)
        draft.refuse_time_codes(data)
        frame = draft.read(data)
        timeline = draft.arrange(frame)
        if step is None:
            clock = clock.with_step_of(timeline.gaps[~timeline.starts])
        return cls(time, series, clock), frame, timeline

    def read(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the clean columns of series and time. Every row needs both."""
        clean: dict[str, Any] = {}
        if self.series:
            clean[self.series] = labels(column(data, self.series))
        if self.time:
            clean[self.time] = self.clock.clean(column(data, self.time))
        for name, values in clean.items():
            if (missing := pd.isna(values)).any():
                raise InputError(
                    f"Column {name!r} is missing in rows {listing(data.index[missing], 5)}, "
                    "so they cannot be placed. Fill it in, or drop those rows."
                    + units_hint(missing)
                )
        return pd.DataFrame(clean, index=data.index, copy=False)

    def refuse_time_codes(self, data: pd.DataFrame, fitted: pd.DataFrame | None = None) -> None:
        """Refuse a time such as -9999. For new rows, pass the ``fitted`` ones too."""
        if self.time and self.clock.kind == "number":
            times = column(data, self.time)
            if not looks_like_dates(times):  # those have a refusal of their own
                known = () if fitted is None else (fitted[self.time].min(), fitted[self.time].max())
                measurements(times, known)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a number for each clean row's series."""
        if self.series:
            return label_codes(frame[self.series]).astype(np.int64)
        return np.zeros(len(frame), np.int64)

    def positions(self, frame: pd.DataFrame) -> np.ndarray:
        """Return each clean row's time as a number."""
        if self.time:
            return self.clock.positions(frame[self.time])
        return pd.Series(np.ones(len(frame))).groupby(self.codes(frame)).cumsum().to_numpy()

    def arrange(self, frame: pd.DataFrame) -> "Timeline":
        """Return the order of clean rows, refusing two at one time in one series."""
        timeline = Timeline.of(self.codes(frame), self.positions(frame))
        if len(repeats := np.flatnonzero((timeline.gaps == 0) & ~timeline.starts)):
            twins = timeline.order[[repeats[0] - 1, repeats[0]]]
            raise InputError(
                f"Rows {listing(frame.index[twins])} are both at {self.place(frame, twins[0])} "
                f"({len(repeats)} such repeats in all). Drop or combine the repeats, or, if they "
                "belong to different series, name the column that tells them apart with series=."
            )
        return timeline

    def steps(self, timeline: "Timeline") -> np.ndarray:
        """Return each sorted row's steps since the one before; infinite where a series starts."""
        return np.where(timeline.starts, np.inf, self.clock.in_steps(timeline.gaps)[0])

    def place(self, frame: pd.DataFrame, row: Any) -> str:
        """Name a row's series and time, for a message."""
        names = [name for name in (self.series, self.time) if name]
        values = (frame[name].iloc[row] for name in names)
        texts = (f"{value:.10g}" if isinstance(value, float) else value for value in values)
        return ", ".join(map("{} {}".format, names, texts)) or f"row {frame.index[row]}"

    def with_absent_steps(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the clean rows in order, each repeated for the steps after it that have no row.

        The repeats have their own times, and are marked in the second result.
        """
        timeline = self.arrange(frame)
        steps = np.where(timeline.starts, 1, self.steps(timeline).round())
        until_next = np.maximum(np.roll(steps, -1), 1).astype(np.int64)
        if until_next.sum() > _MOST_STEPS:
            raise InputError(
                f"The series span {until_next.sum():,} steps, and the limit is {_MOST_STEPS:,}. "
                "Pass the rows that you want."
            )
        rows = frame.take(timeline.order.repeat(until_next)).reset_index(drop=True)
        offsets = places_within(until_next)
        if self.time:
            rows[self.time] = self.clock.later(rows[self.time], offsets)
        return rows, offsets > 0

    def joined(self, fitted: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the series and positions of fitted rows, then new ones, on common terms.

        Without a time column, new rows follow on from the fitted ones of their series.
        """
        columns = {}
        if self.series:
            parts = [fitted[self.series].array, new[self.series].array]
            columns[self.series] = pd.api.types.union_categoricals(parts, ignore_order=True)
        both = pd.DataFrame(columns, index=pd.RangeIndex(len(fitted) + len(new)))
        if self.time:
            return self.codes(both), np.concatenate([self.positions(fitted), self.positions(new)])
        return self.codes(both), self.positions(both)


@stored
@dataclass(frozen=True)
class Timeline:
    """Rows in ``order`` of series and time, with the ``series`` and ``positions`` so sorted."""

    order: np.ndarray
    series: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, series: np.ndarray, positions: np.ndarray) -> Self:
        """Sort rows by series and position."""
        key = sort_key(series, positions)
        if (key[1:] >= key[:-1]).all():
            return cls(np.arange(len(key)), series, positions)
        order = np.argsort(key)
        return cls(order, series[order], positions[order])

    def keep(self, wanted: np.ndarray) -> Self:
        """Return the timeline of the rows marked in ``wanted``, which is in the rows' own order."""
        if wanted.all():
            return self
        kept = wanted[self.order]
        return type(self)(self.order[kept], self.series[kept], self.positions[kept])

    @cached_property
    def starts(self) -> np.ndarray:
        """Whether each sorted row is the first of its series."""
        return np.diff(self.series, prepend=-1) != 0

    @cached_property
    def gaps(self) -> np.ndarray:
        """The time since the sorted row before; it means nothing where a series starts."""
        return np.diff(self.positions, prepend=self.positions[:1])


def places_within(lengths: np.ndarray) -> np.ndarray:
    """Return each item's place in its own stretch, for stretches of these lengths end to end."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def sort_key(series: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return one number for each row that sorts by series, then by position."""
    if not series.any():
        return positions
    ticks = positions - positions.min()
    if ticks.max() > 2**31 or (ticks != ticks.round()).any():
        ticks = np.unique(positions, return_inverse=True)[1]
    return (series << 32) + ticks.astype(np.int64)


def neighbours(
    series: np.ndarray, positions: np.ndarray, known: np.ndarray, asked: np.ndarray, skip: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the rows ``asked``, find the ``known`` rows of their series before, at and after them.

    Rows are given and returned as places; -1 stands for none. ``skip`` passes over so many of the
    nearest on each side.
    """
    key = sort_key(series, positions)
    ordered = known[np.argsort(key[known], kind="stable")]
    left, right = (np.searchsorted(key[ordered], key[asked], side) for side in ("left", "right"))
    padded = np.append(ordered, np.full(skip + 1, -1))
    same = np.where(right > left, padded[right - 1], -1)
    found = padded[left - 1 - skip], same, padded[right + skip]
    before, at, after = (np.where(series[rows] == series[asked], rows, -1) for rows in found)
    return before, at, after
