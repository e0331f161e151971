"""Find the days of the week on which a record is not kept, such as a market's weekends."""

import calendar

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inputs import options

LONGEST_CLOSURE = 5  # days from one reading to the next, as from the Thursday before Easter
_LEAST_DAYS = 40


def day_of_week(clock: np.ndarray) -> np.ndarray:
    """Return 0 for a Monday, and so on."""
    return (clock.astype("datetime64[D]").view(np.int64) + 3) % 7


def closed_days(clock: np.ndarray, values: np.ndarray, weekends: bool | None) -> list[int]:
    """Return the one or two days of the week that a daily record skips, once they are explained."""
    # Most records show all seven days in a sample, which spares a pass over a long one.
    some = slice(None, None, len(clock) // 2000 + 1)
    closed: list[int] = []
    if skipped := _skipped(clock[some][~np.isnan(values[some])]):
        days = np.unique(clock[~np.isnan(values)].astype("datetime64[D]"))
        daily = len(days) >= _LEAST_DAYS and np.median(np.diff(days).view(np.int64)) == 1
        skipped = _skipped(days)
        closed = skipped if daily and len(skipped) <= 2 else []
    if weekends is None and closed:
        names = " or ".join(f"{calendar.day_name[day]}s" for day in closed)
        raise InputError(
            f"The record has no values on {names}. Can extremes happen at weekends? If they "
            "cannot, as when a market is shut, pass weekends=False, and weekends and holidays "
            "count as observed. If they can, but nobody looked, pass weekends=True."
        )
    if weekends is not None and not options.flag("weekends", weekends) and not skipped:
        raise InputError(
            "weekends=False says that nothing happens at weekends, but the record has values on "
            "all seven days of the week. Leave it out."
        )
    return closed


def _skipped(clock: np.ndarray) -> list[int]:
    counts = np.bincount(day_of_week(clock), minlength=7)
    return np.flatnonzero(counts < 0.05 * counts.max()).tolist()
