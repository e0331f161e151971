"""A dated series, cut into yearly seasons, with the share of each season that was observed."""

import calendar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite
from pystanevt.inputs.dates import DAY, dates, looks_like_dates

_REGULAR_SHARE = 0.9


@dataclass(frozen=True)
class Season:
    """Consecutive months. A season belongs to the year in which it ends."""

    first: int
    length: int

    @classmethod
    def read(cls, months: Any) -> "Season":
        """Return the season of these months; None is the calendar year."""
        if months is None:
            return cls(1, 12)
        listed = [options.whole("A month", month, 1, 12) for month in np.ravel(months).tolist()]
        firsts = [month for month in listed if (month - 2) % 12 + 1 not in listed] or listed[:1]
        if len(firsts) != 1 or len(set(listed)) < len(listed):
            raise InputError(
                f"months must list each month of one unbroken season once, like (6, 7, 8) "
                f"or (12, 1, 2), not {months!r}."
            )
        return cls(firsts[0], len(listed))

    def __str__(self) -> str:
        last = (self.first + self.length - 2) % 12 + 1
        return f"{calendar.month_name[self.first]} to {calendar.month_name[last]}"

    def limits(self, years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return when each year's season begins, and when it is over."""
        begins = (years - 1970) * 12 + self.first - 1 - 12 * (self.first + self.length > 13)
        start = begins.astype("datetime64[M]")
        return start.astype("datetime64[us]"), (start + self.length).astype("datetime64[us]")


@dataclass(frozen=True)
class Record:
    """Observations in order of time. ``rows`` are their places in the user's series."""

    values: np.ndarray
    clock: np.ndarray
    instants: np.ndarray
    rows: np.ndarray
    monthly: bool
    season: Season

    @classmethod
    def read(cls, values: pd.Series, times: pd.Series, season: Season) -> "Record":
        """Check and sort a series; rows without a value keep their place, as NaN."""
        if not looks_like_dates(times):
            raise InputError(
                f"The times must be dates, but they are like {times.iloc[0]!r}. For a Series, "
                'make the dates its index: table.set_index("date")["value"].'
            )
        numbers, when = measurements(values), dates(times)
        undated = np.isnat(when.instants)
        if (undated & ~np.isnan(numbers)).any():
            where = cite(values.reset_index(drop=True), undated & ~np.isnan(numbers))
            raise InputError(f"Some values have no date: {where}. Date them or drop them.")
        rows = np.flatnonzero(~undated)
        ticks = when.instants.view(np.int64)
        if undated.any() or not (ticks[1:] > ticks[:-1]).all():
            rows = rows[np.argsort(ticks[rows], kind="stable")]
            if (repeated := np.diff(ticks[rows]) == 0).any():
                twins = np.union1d(rows[1:][repeated], rows[:-1][repeated])
                where = cite(times.astype(str), np.isin(np.arange(len(times)), twins))
                raise InputError(
                    f"Two rows have the same time: {where}. Drop the repeats, combine them with "
                    "groupby(...).max(), or take one station at a time."
                )
            numbers, when = numbers[rows], type(when)(when.clock[rows], when.instants[rows])
        if len(numbers) < 2 or np.isnan(numbers).all():
            raise InputError(f"{values.name!r} is empty or too short: it needs dated values.")
        return cls(numbers, when.clock, when.instants, rows, when.months() is not None, season)

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """Each season that the record touches, by year: rows ``start:stop``, and ``coverage``."""
        first, last = self.clock[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
        years = np.arange(first, last + 2)
        begins, ends = self.season.limits(years)
        touched = (ends > self.clock[0]) & (begins <= self.clock[-1])
        years, begins, ends = years[touched], begins[touched], ends[touched]
        start, stop = np.searchsorted(self.clock, begins), np.searchsorted(self.clock, ends)
        days = [
            self._days_observed(slice(*rows), end)
            for *rows, end in zip(start, stop, ends, strict=True)
        ]
        coverage = np.minimum(np.array(days) / ((ends - begins) / DAY), 1).round(9)
        columns = {"start": start, "stop": stop, "coverage": coverage}
        return pd.DataFrame(columns, index=pd.Index(years, name="year"))

    @cached_property
    def gaps(self) -> np.ndarray:
        """The days from each row to the next."""
        return np.diff(self.instants.view(np.int64)) / DAY.astype(np.int64)

    @cached_property
    def step(self) -> float:
        """The usual number of days between rows."""
        return float(np.median(self.gaps[:: len(self.gaps) // 20_000 + 1]))

    def _days_observed(self, rows: slice, end: np.datetime64) -> float:
        """Let each value stand for the time until the next, but never for a break in the record."""
        clock, known = self.clock[rows], ~np.isnan(self.values[rows])
        if not known.any():
            return 0.0
        if self.monthly:
            months = clock[known].astype("datetime64[M]")
            length = max(1, round(self.step / 30.44))
            return float(np.sum((months + length).astype(clock.dtype) - months) / DAY)
        gaps = self.gaps[rows][: len(clock) - 1]
        # A gauge's step may change over the years, so each season is judged by its own.
        step = min(float(np.median(gaps)) if len(gaps) else np.inf, max(self.step, 1))
        multiples = gaps[:: len(gaps) // 500 + 1] / step
        regular = (
            np.mean(np.abs(multiples - multiples.round()) < 0.1) >= _REGULAR_SHARE
            if len(gaps)
            else True
        )
        reach = step if regular else min(5 * step, max(step, 7))
        # The last value also stands for the part of a step that came before the first.
        spans = np.append(gaps, (end - clock[-1]) / DAY + step)
        return float(np.minimum(spans, reach) @ known)
