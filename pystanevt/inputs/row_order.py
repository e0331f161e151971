"""Without ``time``, the rows' order is the time. Refuse that where the table says otherwise."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import by_position, parse_numbers
from pystanevt.inputs.dates import CALENDAR_YEARS, dates, looks_like_dates
from pystanevt.inputs.timeline import Timeline

_YEAR = re.compile(r"((water|calendar)[_ .]?)?(year|yr)", re.IGNORECASE)
_TIME = re.compile(r"t|time|date|year|month|week|day|hour", re.IGNORECASE)
_LEAST_EVEN = 10  # fewer numbers may be evenly spaced by chance


def check_row_order(
    data: pd.DataFrame, timeline: Timeline, *, used: Collection[str] = (), otherwise: str = ""
) -> None:
    """Refuse rows that are plainly out of time order, for a model that was given no ``time``.

    One column of dates that rises within each series clears the table.

    Parameters
    ----------
    data : pandas.DataFrame
        The user's table.
    timeline : Timeline
        Its rows by series, from `Calendar.learn`.
    used : list of str
        The model's covariates, which are the likeliest to be its time.
    otherwise : str
        A last sentence of advice, with a space before it.
    """
    unsorted = []
    for values in _columns(data, used):
        if looks_like_dates(values):
            try:
                when = dates(values).instants
            except InputError:  # text that only resembles dates says nothing of the order
                continue
            changes = _changes(when, timeline)
            if (changes > 0).all():
                return
            # A date that never changes within a series, as of a birth, is not a time.
            if changes.any():
                unsorted.append(("dates", values.name))
        elif _counts_time(values, timeline, used=values.name in used):
            changes = _changes(parse_numbers(values)[0], timeline)
            if (changes < 0).any():  # months and days share their year, so ties say nothing
                unsorted.append(("times", values.name))
    if not unsorted:
        return
    what, name = unsorted[0]
    where, advice = repr(name), f"Pass time={name!r}"
    if name is None:
        where, advice = "the index", "Name it with data.rename_axis('date') and pass time='date'"
    raise InputError(
        f"Without time=, the rows' order is taken as the time, but the {what} in {where} do not "
        f"rise from row to row. {advice}, with series= if the table holds several series. If the "
        "rows are in order of time after all, number them in a column and pass that as time=."
        + otherwise
    )


def _columns(data: pd.DataFrame, used: Collection[str]) -> Iterator[pd.Series]:
    """Yield the columns and the levels of the index, with those that are used first."""
    table = by_position(data)
    for name in sorted(table.columns.unique(), key=lambda name: name not in used):
        yield table.loc[:, [name]].iloc[:, 0]
    if data.index.names == [None]:
        yield pd.Series(data.index)


def _changes(times: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Return the changes from each known time to the next in its series."""
    times = times[timeline.order]
    known = ~pd.isna(times)
    return np.diff(times[known])[np.diff(timeline.series[known]) == 0].astype(float)


def _counts_time(values: pd.Series, timeline: Timeline, *, used: bool) -> bool:
    """Say whether a column of numbers is plainly a time, by its name and its values."""
    name = str(values.name).strip()
    named_year, named_time = _YEAR.fullmatch(name), _TIME.fullmatch(name)
    if values.dtype.kind not in "iuf" or not (used or named_year or named_time):
        return False
    numbers = parse_numbers(values)[0]
    known = np.isfinite(numbers)
    distinct = np.unique(numbers[known])
    if len(distinct) < 2:
        return False
    years = CALENDAR_YEARS[0] <= distinct[0] and distinct[-1] <= CALENDAR_YEARS[1]
    if years and named_year:
        return True
    # A duration or an hour of the day may have such a name, but it is uneven or it repeats.
    gaps = np.diff(distinct)
    step = 1 if years and not named_time else np.median(gaps)
    even = len(distinct) >= _LEAST_EVEN and np.isclose(gaps, step).mean() > 0.8
    if not (even and (years or named_time)):
        return False
    places = pd.DataFrame({"series": timeline.series, "time": numbers[timeline.order]})
    return not places.dropna().duplicated().any()
