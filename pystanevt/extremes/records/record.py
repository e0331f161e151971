"""A dated series, cut into yearly seasons, with the share of each season that was observed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.records.season import Season, in_seasonal_order
from pystanevt.extremes.records.weekdays import LONGEST_CLOSURE, closed_days, day_of_week
from pystanevt.inputs import options
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite
from pystanevt.inputs.dates import (
    DAY,
    MONTH,
    dates,
    days_in_months,
    looks_like_dates,
    refuse_packed_dates,
    serial_dates_hint,
)
from pystanevt.inputs.frames import name_of

_REGULAR_SHARE = 0.9


def repeated_times_error(times: pd.Series, repeated: np.ndarray, tail: int) -> InputError:
    """Return the error for a record in which the marked rows share their times."""
    return InputError(
        f"Two rows have the same time: {cite(times.astype(str), repeated)}. Drop the repeats, "
        f"combine them with groupby(...).{'min' if tail < 0 else 'max'}(), or take one station at "
        "a time."
    )


@dataclass(frozen=True)
class Record:
    """Observations in order of time. ``rows`` are their places in the user's series.

    ``weekends`` says whether events can happen on the days that a weekday record skips. It is None
    for any other record.
    """

    values: np.ndarray
    clock: np.ndarray
    instants: np.ndarray
    rows: np.ndarray
    monthly: bool
    season: Season
    calendar: str = "standard"
    weekends: bool | None = None

    @classmethod
    def of(
        cls, series: Any, months: Any, *, weekends: bool | None = None, tail: int = 0
    ) -> "Record":
        """Check and sort a Series that is indexed by dates."""
        if not isinstance(series, pd.Series) or not len(series):
            raise InputError(
                "series must be a pandas Series indexed by dates, and not empty: "
                'table.set_index("date")["value"].'
            )
        times = pd.Series(series.index, name=series.index.name or "index", copy=False)
        return cls.read(
            series.rename(name_of(series)), times, Season.read(months), weekends=weekends, tail=tail
        )

    @classmethod
    def read(
        cls,
        values: pd.Series,
        times: pd.Series,
        season: Season,
        *,
        weekends: bool | None = None,
        tail: int = 0,
    ) -> "Record":
        """Check and sort a series; rows without a value keep their place, as NaN.

        ``tail`` is the end that will be modelled, as `measurements` takes it.
        """
        if not looks_like_dates(times):
            refuse_packed_dates(times, " Then make them the series' index.")
            first = times.head(1).tolist()[0]
            raise InputError(
                f"The times must be dates, but they are like {first!r}. For a Series, "
                'make the dates its index: table.set_index("date")["value"].'
                + serial_dates_hint(times)
            )
        numbers, when = measurements(values, tail=tail), dates(times)
        rows, ticks = np.arange(len(numbers)), when.instants.view(np.int64)
        # A missing date is the least number, so it can only come first among rising ones.
        if np.isnat(when.instants[0]) or not (ticks[1:] > ticks[:-1]).all():
            undated = np.isnat(when.instants)
            if (undated & ~np.isnan(numbers)).any():
                where = cite(values.reset_index(drop=True), undated & ~np.isnan(numbers))
                raise InputError(f"Some values have no date: {where}. Date them or drop them.")
            rows = rows[~undated][np.argsort(ticks[~undated], kind="stable")]
            if (repeated := np.diff(ticks[rows]) == 0).any():
                twins = np.union1d(rows[1:][repeated], rows[:-1][repeated])
                raise repeated_times_error(times, np.isin(np.arange(len(times)), twins), tail)
            numbers = numbers[rows]
            when = replace(when, clock=when.clock[rows], instants=when.instants[rows])
        # Daily readings keep to the local clock, whose days are equal across a clock change.
        if when.zone is not None and len(rows) > 1 and np.diff(when.clock).min() >= DAY:
            when = replace(when, instants=when.clock)
        if len(numbers) < 2 or np.isnan(numbers).all():
            raise InputError(f"{values.name!r} is empty or too short: it needs dated values.")
        closed = closed_days(when.clock, numbers, weekends)
        columns = [numbers, when.clock, when.instants, rows]
        if closed and not weekends:  # a blank weekend is then no gap
            wanted = ~(np.isnan(numbers) & np.isin(day_of_week(when.clock), closed))
            columns = [each[wanted] for each in columns]
        numbers, clock, instants, rows = columns
        monthly, stated = when.months() is not None, bool(weekends) if closed else None
        return cls(numbers, clock, instants, rows, monthly, season, when.calendar, stated)

    @cached_property
    def seasons(self) -> pd.DataFrame:
        """Each season that the record touches, by year: its rows ``start:stop``, and its times."""
        first, last = self.clock[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
        years = np.arange(first, last + 2)
        begins, ends = self.season.limits(years)
        start, stop = np.searchsorted(self.clock, begins), np.searchsorted(self.clock, ends)
        months = begins.astype("datetime64[M]")[:, None] + np.arange(self.season.length) * MONTH
        # Monthly rows stand for real months, whatever their calendar.
        days = days_in_months(months, "standard" if self.monthly else self.calendar)
        columns = {
            "start": start,
            "stop": stop,
            "begins": begins,
            "ends": ends,
            "days": days.sum(axis=1).astype(float),
        }
        touched = (ends > self.clock[0]) & (begins <= self.clock[-1])
        return pd.DataFrame(columns, index=pd.Index(years, name="year"))[touched]

    @cached_property
    def spans(self) -> np.ndarray:
        """The days that each row stands for, with a value or not; 0 outside the season."""
        spans = np.zeros(len(self.clock))
        limits = (self.seasons[name].to_numpy() for name in ("start", "stop", "begins", "ends"))
        for start, stop, begin, end in zip(*limits, strict=True):
            if stop > start:
                spans[start:stop] = self._spans(slice(start, stop), begin, end)
        return spans

    def coverage(self, observed: np.ndarray) -> np.ndarray:
        """Return the share of each season that the ``observed`` rows stand for."""
        starts, lengths, all_rows = self._totals
        unobserved = np.flatnonzero(~observed)
        # Rows outside the seasons stand for no time, so it does not matter where they are counted.
        seasons = np.maximum(np.searchsorted(starts, unobserved, side="right") - 1, 0)
        days = all_rows - np.bincount(
            seasons, self.spans[unobserved] if len(unobserved) else None, len(starts)
        )
        return np.clip(days / lengths, 0, 1).round(9)

    def days(self, places: np.ndarray) -> np.ndarray:
        """Return the days from the first row to some others."""
        return (self.instants[places] - self.instants[0]) / DAY

    def season_of(self, places: np.ndarray) -> np.ndarray:
        """Return the place in `seasons` of some rows; -1 for those outside them all."""
        found = np.searchsorted(self.seasons["start"].to_numpy(), places, side="right") - 1
        return np.where(places < np.append(self.seasons["stop"].to_numpy(), 0)[found], found, -1)

    @property
    def months_seen(self) -> tuple[int, ...]:
        """The months that hold a fair share of the values, in the order of their season."""
        some = slice(None, None, len(self.clock) // 5000 | 1)
        months = (
            self.clock[some][~np.isnan(self.values[some])].astype("datetime64[M]").astype(int) % 12
        )
        counts = np.bincount(months, minlength=12)
        return in_seasonal_order((np.flatnonzero(counts > 0.1 * counts.max()) + 1).tolist())

    @cached_property
    def lists_events(self) -> bool:
        """Whether the rows come and go like a list of peaks, and not like a gauge's readings."""
        if self._even:
            return False
        # Rain that is listed only when it falls has many short breaks, where a gauge has a few long
        # ones.
        explained = self._closures(self.gaps) & (self.weekends is not None)
        short = (self.gaps < 28) & (self.spans[:-1] > 0) & ~explained
        broken = self.spans[:-1][short].sum() < 0.7 * self.gaps[short].sum()
        breaks = (self.gaps > 1.5 * max(self.step, 1)) & ~explained
        return bool(broken or self.step > 32 or breaks.mean() > 0.25)

    def windows(
        self, days: Any, statistic: str, values: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum or mean of the days up to each row, and which rows count as observed.

        A window has no value if it has a hole, reaches out of its season, or is not made of whole
        readings, as an hour is not in the years when a gauge was read daily.
        Other ``values`` at the same times may stand in for the record's own.
        """
        values = self.values if values is None else values
        known = ~np.isnan(values)
        options.choice("statistic", statistic, ("sum", "mean"))
        if days is None:
            if statistic != "sum":
                raise InputError('statistic="mean" needs the length of the means, like days=1.')
            return values, known
        length = options.number("days", days, 0, 367)
        if self.weekends is False:
            raise InputError(
                "With weekends=False, days= may mean calendar days or working days. Leave it out, "
                "and take the sums first: series.rolling(3).sum() for three working days, or "
                'series.rolling("3D").sum() for three calendar days.'
            )
        regular = np.mean(np.abs(self.gaps - self.step) < 0.1 * self.step) > 0.5
        if (
            self.monthly
            or length < 0.99 * self.step
            or (regular and abs(length / self.step - round(length / self.step)) > 0.05)
        ):
            raise InputError(
                f"days={length:g} must be a whole number of the record's steps, of "
                f"{self.step:.4g} days."
            )
        time, slack = self.days(np.arange(len(values))), self.spans / 2 if regular else length / 10
        first = np.searchsorted(time, time + self.spans - length - (slack if regular else 1e-6))

        def totals(terms: np.ndarray) -> np.ndarray:
            running = np.append(0, np.cumsum(np.where(known, terms, 0), dtype=np.longdouble))
            return (running[1:] - running[first]).astype(float)

        covered = totals(self.spans)
        error = 0.2 * np.minimum(self.spans, length) if regular else slack
        whole = known & (np.abs(covered - length) <= error)
        found = (
            totals(values)
            if statistic == "sum"
            else totals(values * self.spans) / np.maximum(covered, 1e-9)
        )
        # The first days of a season can end no window, but were observed all the same.
        begins = np.append(self.seasons["begins"].to_numpy(), self.clock[0])[
            self.season_of(np.arange(len(time)))
        ]
        return np.where(whole, found, np.nan), whole | (
            known & ((self.clock - begins) / DAY < length) & (self.spans < 1.5 * length)
        )

    @cached_property
    def gaps(self) -> np.ndarray:
        """The days from each row to the next; if all are equal, one number spread over them."""
        ticks = np.diff(self.instants.view(np.int64))
        if ticks.min() == ticks.max():
            return np.broadcast_to(ticks[0] / DAY.astype(np.int64), len(ticks))
        return ticks / DAY.astype(np.int64)

    @cached_property
    def step(self) -> float:
        """The usual number of days between rows."""
        return float(np.median(self.gaps[:: len(self.gaps) // 20_000 + 1]))

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each season's first row, its days, and the days that all its rows stand for."""
        start, stop, days = (self.seasons[name].to_numpy() for name in ("start", "stop", "days"))
        if self._even:
            return start, days, (stop - start) * self.step
        return start, days, np.array([self.spans[rows].sum() for rows in map(slice, start, stop)])

    @cached_property
    def _even(self) -> bool:
        """Whether the rows are a day or less apart, without a break: the usual, quick case."""
        return not self.monthly and self.step <= 1 and not self.gaps.strides[0]

    def _spans(self, rows: slice, begin: np.datetime64, end: np.datetime64) -> np.ndarray:
        """Let each value stand for the time until the next, but never for a break in the record."""
        clock = self.clock[rows]
        if self.monthly:
            months = clock.astype("datetime64[M]")
            return (
                (months + np.timedelta64(max(1, round(self.step / 30.44)), "M")).astype(clock.dtype)
                - months
            ) / DAY
        gaps = self.gaps[rows][: len(clock) - 1]
        # A gauge's step may change over the years, so each season is judged by its own.
        step = reach = min(gaps.min(initial=np.inf), max(self.step, 1))
        if gaps.max(initial=0) > step:
            step = min(float(np.median(gaps)), max(self.step, 1))
            multiples = gaps[:: len(gaps) // 500 + 1] / step
            regular = np.mean(np.abs(multiples - multiples.round()) < 0.1) >= _REGULAR_SHARE
            reach = step if regular else min(5 * step, max(step, 7))
        # A reading that comes a little late, as a tide's does, leaves no break.
        unbroken = gaps < 1.5 * step
        if self.weekends is False:
            unbroken |= self._closures(gaps)
        longest = LONGEST_CLOSURE if self.weekends is False else gaps[unbroken].max(initial=0)
        # The last value also stands for the part of a step that came before the first.
        before, after = (clock[0] - begin) / DAY, (end - clock[-1]) / DAY
        reaches_ends = longest > step and before < longest and after <= longest
        last = before + after if reaches_ends else min(after + step, reach)
        return np.append(np.where(unbroken, gaps, np.minimum(gaps, reach)), last)

    @staticmethod
    def _closures(gaps: np.ndarray) -> np.ndarray:
        """Mark the gaps that are as long as a weekend or a holiday."""
        return (gaps > 1) & (gaps <= LONGEST_CLOSURE + 0.1)
