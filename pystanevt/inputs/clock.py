"""Turn a column of times, numbers or dates, into positions and steps."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import numbers
from pystanevt.inputs.dates import (
    DAY,
    DAYS_IN_YEAR,
    MONTH,
    Dates,
    dates,
    looks_like_dates,
    refuse_packed_dates,
    serial_dates_hint,
)
from pystanevt.inputs.zones import find_zone
from pystanevt.stored import stored

_MONTHS_IN = {"m": 1, "q": 3, "y": 12}
_CALENDAR_STEP = re.compile(r"(\d*)\s*(M[SE]?|Q[SE]?|Y[SE]?|months?|quarters?|years?)")
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_TOLERANCE = 0.01


def check_step(step: Any) -> float | str | None:
    """Return a model's ``step`` as a number, or as text such as ``"7 days"`` or ``"1 month"``."""
    if step is None or isinstance(step, Real):
        return None if step is None else options.number("step", step, 0)
    text = str(pd.Timedelta(step)) if isinstance(step, timedelta | np.timedelta64) else str(step)
    _dated_step(text)
    return text


def span_in_days(text: str) -> float:
    """Return the usual length of a span such as ``"36h"`` or ``"1 month"``."""
    in_months, size = _dated_step(text)
    return size * DAYS_IN_YEAR / 12 if in_months else size / _SECONDS_IN["days"]


def _dated_step(text: str) -> tuple[bool, float]:
    """Return whether a step is of the calendar, and its months if so, else its seconds."""
    if found := _CALENDAR_STEP.fullmatch(text.strip()):
        months, size = True, float(int(found[1] or 1) * _MONTHS_IN[found[2][0].lower()])
    else:
        spelt = re.sub(r"weeks?", "W", text if text[:1].isdigit() else f"1{text}")
        span = pd.to_timedelta(spelt, errors="coerce") if re.search("[a-zA-Z]", text) else pd.NaT
        months, size = False, span.total_seconds()
    if not size > 0:
        raise InputError(
            'step must be a positive number or a span such as "1 day", "6h" '
            f'or "1 month", not {text!r}.'
        )
    return months, size


@stored
@dataclass(frozen=True)
class Clock:
    """How a fit measures time, and the length of its step in that measure.

    ``kind`` is ``"number"``; ``"month"``, for dates that mark whole months; ``"calendar"``, for
    other dates counted in months; or, counted in seconds, ``"local"`` or ``"utc"``.
    """

    kind: str
    step: float = 1.0
    zone: str | None = None  # as `Dates` has it

    @classmethod
    def suited_to(
        cls, times: pd.Series, step: float | str | None, *, has_step: bool = True
    ) -> Self:
        """Choose the measure. Without ``step``, `with_step_of` must set one afterwards.

        ``has_step`` says whether the model takes a ``step``, so that a refusal may offer it.
        """
        if not looks_like_dates(times):
            if step is None:
                from_zero = f"count from zero: data[{times.name!r}] -= data[{times.name!r}].min()"
                advice = "give the model step=" if has_step else from_zero
                refuse_packed_dates(times, f" If they are plain numbers, {advice}.")
            if isinstance(step, str):
                refuse_packed_dates(times)
                numbers(times)  # text or spans of time have a refusal of their own
                raise InputError(
                    f"{times.name!r} holds numbers, so step must be a number, not {step!r}."
                    + serial_dates_hint(times)
                )
            return cls("number", step or 1.0)
        if isinstance(step, float):
            raise InputError(
                f'{times.name!r} holds dates, so step needs a unit, like "{step:g} days".'
            )
        when = dates(times)
        in_months, size = _dated_step(step) if step else (None, 1.0)
        if in_months is not False and when.months() is not None:
            return cls("month", size, when.zone)
        return cls("calendar" if in_months else _steadier_clock(when), size, when.zone)

    def with_step_of(self, gaps: np.ndarray) -> Self:
        """Return the clock with the step that these gaps imply."""
        if not len(gaps):
            return self
        if self.kind in ("number", "month") and (gaps == gaps.round()).all() and gaps.max() < 2**62:
            return replace(self, step=float(np.gcd.reduce(pd.unique(gaps).astype(np.int64))))
        ordered = np.sort(gaps[:: len(gaps) // 100_000 + 1])
        ends = np.searchsorted(ordered, ordered * (1 + _TOLERANCE), side="right")
        first = np.argmax(ends - np.arange(len(ordered)))
        common = ordered[first : ends[first]]
        return replace(self, step=float(common[0] + np.mean(common - common[0])))

    def clean(self, times: pd.Series) -> Any:
        """Return the times as floats or as datetimes."""
        if (self.kind == "number") == looks_like_dates(times):
            fitted = "numbers" if self.kind == "number" else "dates"
            if fitted == "dates":
                refuse_packed_dates(times)
            raise InputError(
                f"The fit's times are {fitted}, so {times.name!r} must hold {fitted} too."
                + serial_dates_hint(times)
            )
        if self.kind == "number":
            return numbers(times)
        when, own = dates(times), find_zone(self.zone or "")
        if self.kind == "utc":
            zone = "UTC" if when.zone is not None else own
            placed = pd.DatetimeIndex(when.instants).tz_localize(
                zone, ambiguous="NaT", nonexistent="NaT"
            )
            if zone is None or (placed.isna() != np.isnat(when.instants)).any():
                raise InputError(
                    f"The fit's times have a zone, and {times.name!r} is ambiguous without one. "
                    "Use .dt.tz_localize()."
                )
            return placed.tz_convert("UTC").array
        if when.zone is not None and own:
            return (
                pd.DatetimeIndex(when.instants, tz="UTC")
                .tz_convert(own)
                .tz_localize(None)
                .to_numpy()
            )
        return when.clock

    def as_step(self) -> float | str:
        """Return the step as a model takes it."""
        if self.kind == "number":
            return self.step
        return (
            f"{self.step:.0f} months" if self.kind in ("month", "calendar") else f"{self.step:.6f}s"
        )

    def positions(self, clean: pd.Series) -> np.ndarray:
        """Return clean times as numbers, in this clock's measure."""
        if self.kind == "number":
            return clean.to_numpy()
        when = dates(clean)
        if self.kind == "month":
            return when.clock.astype("datetime64[M]").astype(float)
        if self.kind == "calendar":
            return when.calendar_months()
        return when.instants.view(np.int64) / 1e6

    def later(self, clean: pd.Series, steps: np.ndarray) -> pd.Series:
        """Return the times that come so many steps after clean ones."""
        if self.kind == "number":
            return clean + steps * self.step
        if self.kind in ("local", "utc"):
            return clean + (steps * self.step * 1e6).round().astype("timedelta64[us]")
        month = clean.to_numpy().astype("datetime64[M]")
        target = month + (steps * self.step).round().astype(int) * MONTH
        last_day = (target + MONTH).astype("datetime64[D]") - DAY
        moved = np.minimum(target + (clean.to_numpy() - month), last_day)
        return pd.Series(np.where(clean.dt.is_month_end, last_day, moved), clean.index)

    def in_steps(self, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return gaps in steps, and which are whole. Those within 1% of a step are made so."""
        steps = gaps / self.step
        nearest = steps.round()
        whole = (np.abs(steps - nearest) <= _TOLERANCE + 1e-5 * steps) & (nearest > 0)
        return np.where(whole, nearest, steps), whole

    def duration(self, time_name: str | None) -> tuple[float, str]:
        """Return the length of a step in a unit that a user would choose, and that unit."""
        if self.kind == "number":
            return self.step, f"units of {time_name}" if time_name else "steps"
        if self.kind in ("month", "calendar"):
            return (self.step / 12, "years") if self.step % 12 == 0 else (self.step, "months")
        unit = next((name for name, size in _SECONDS_IN.items() if self.step >= size), "seconds")
        return self.step / _SECONDS_IN[unit], unit

    def describe(self, time_name: str | None) -> str:
        """Return the step in words."""
        size, unit = self.duration(time_name)
        singular = re.sub(r"s\b", "", unit, count=1)
        return f"{size:.6g} {singular if size == 1 else unit}"


def _steadier_clock(when: Dates) -> str:
    """Daily readings keep to the local clock across a clock change, and hourly ones to UTC."""
    if when.zone is None:
        return "local"
    local, utc = (np.unique(times[~np.isnat(times)]) for times in (when.clock, when.instants))
    kinds_of_gap = [len(np.unique(np.diff(times))) for times in (local, utc)]
    if kinds_of_gap[0] == kinds_of_gap[1] and len(utc) > 1 and np.median(np.diff(utc) / DAY) < 0.9:
        return "utc"  # no clock change has been seen yet, but forecasts may cross one
    return "local" if len(local) == len(utc) and kinds_of_gap[0] <= kinds_of_gap[1] else "utc"
