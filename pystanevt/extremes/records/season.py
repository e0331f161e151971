"""The months of each year that make a block."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inputs import options


def in_seasonal_order(months: Iterable[int]) -> tuple[int, ...]:
    """Return months from the first after their longest break, as (12, 1, 2) is."""
    listed = sorted(months)
    first = int(np.argmax(np.diff(listed, prepend=listed[-1] - 12)))
    return (*listed[first:], *listed[:first])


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
        if isinstance(months, str):
            options.choice("named season", months, ["water year"])
            return cls(10, 12)
        listed = [options.whole("A month", month, 1, 12) for month in np.ravel(months).tolist()]
        firsts = [month for month in listed if (month - 2) % 12 + 1 not in listed] or listed[:1]
        if len(firsts) != 1 or len(set(listed)) < len(listed):
            raise InputError(
                f"months must list each month of one unbroken season once, like (6, 7, 8) "
                f"or (12, 1, 2), not {months!r}."
            )
        ordered = tuple((firsts[0] + place - 1) % 12 + 1 for place in range(len(listed)))
        if tuple(listed) != ordered:
            raise InputError(
                f"months must list every month of the season in its order, not {months!r}. For "
                f"{cls(firsts[0], len(listed))}, write months={ordered}. For all the months from "
                f"{min(listed)} to {max(listed)}, write range({min(listed)}, {max(listed) + 1})."
            )
        return cls(firsts[0], len(listed))

    def __str__(self) -> str:
        last = (self.first + self.length - 2) % 12 + 1
        return f"{calendar.month_name[self.first]} to {calendar.month_name[last]}"

    def year_of(self, years: np.ndarray, months: np.ndarray) -> np.ndarray:
        """Return the year to whose season each month of a calendar year belongs."""
        return years + ((self.first + self.length > 13) & (months >= self.first))

    def limits(self, years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return when each year's season begins, and when it is over."""
        begins = (years - 1970) * 12 + self.first - 1 - 12 * (self.first + self.length > 13)
        start = begins.astype("datetime64[M]")
        return start.astype("datetime64[us]"), (start + np.timedelta64(self.length, "M")).astype(
            "datetime64[us]"
        )
