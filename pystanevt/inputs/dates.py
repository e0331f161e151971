"""Read dates in the forms that users hold them."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import cite, is_dated, parse_numbers, units_hint
from pystanevt.inputs.zones import zone_name

DAY = np.timedelta64(86_400_000_000, "us")
MONTH = np.timedelta64(1, "M")
DAYS_IN_YEAR = 365.2425
CALENDAR_YEARS = (1000, 2600)  # the numbers that may be years
_UNIT = "datetime64[us]"
_OFFSET = r"(?<=\d)\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY_NUMBER = r"\d\d?(?:st|nd|rd|th)?"
# With the month in words and the year in full, no order is ambiguous.
_SPELT = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY_NUMBER}[-/. ]*)?{_MONTH_NAME}"
    rf"[-/, ]*(?:{_DAY_NUMBER},? +)?\d{{4}}\b"
    rf"|\d{{4}}[-/ ]{_MONTH_NAME}(?![a-z])"
)
_QUARTER = r"(?:(\d{4})[- ]?Q([1-4])|Q([1-4])[-/ ]?(\d{4}))$"
_LIKE_A_DATE = re.compile(
    r"\s*(?:\d{4}-\d\d\b|\d{1,4}([-/.])\w{1,3}\1\d{1,4}"
    rf"|\d\d? {_MONTH_NAME} \d\d\b|{_SPELT}|{_QUARTER})",
    re.IGNORECASE,
)
_PACKED_LAYOUTS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M"}
_MONTH_LENGTHS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])


@dataclass(frozen=True)
class Dates:
    """Times as the local ``clock`` showed them, and as ``instants``: a clock change parts them."""

    clock: np.ndarray
    instants: np.ndarray
    zone: str | None = None  # empty if the times have offsets, but their zone has no name
    calendar: str = "standard"  # or a climate model's, as cftime names it

    def months(self) -> np.ndarray | None:
        """Return month numbers if the dates mark whole months, as month ends do; else None."""
        # Look at a few first: most records are finer than monthly, and may be long.
        if not (_mark_months(self.clock[:50]) and _mark_months(self.clock)):
            return None
        months = self.clock.astype("datetime64[M]")
        return np.where(np.isnat(months), np.nan, months.astype(np.int64))

    def calendar_months(self) -> np.ndarray:
        """Return the months since 1970 with a fraction, all months being equally long."""
        month = self.clock.astype("datetime64[M]")
        length = (month + MONTH).astype(_UNIT) - month.astype(_UNIT)
        return month.astype(np.int64) + (self.clock - month) / length

    def years(self, monthly: bool | None = None) -> np.ndarray:
        """Return the dates as years with a fraction.

        If the dates mark months, each stands for its month, and months are equally long.
        Otherwise days are. ``monthly`` holds new dates to the rule that fitted ones followed.
        """
        if self.months() is not None if monthly is None else monthly:
            return 1970 + np.floor(self.calendar_months()) / 12
        return 1970 + (self.clock - np.datetime64(0, "us")) / DAY / DAYS_IN_YEAR


def _mark_months(clock: np.ndarray) -> bool:
    distinct = np.unique(clock[~np.isnat(clock)])
    month = distinct.astype("datetime64[M]")
    if len(np.unique(month)) < len(distinct):
        return False
    day = (distinct - month) // DAY
    ends = (distinct + DAY).astype("datetime64[M]") != month
    # Climate files stamp each month at its middle, on the 15th or the 16th.
    return bool(((day == day.max(initial=0)) | ends).all() or np.isin(day, (13, 14, 15)).all())


def looks_like_dates(series: pd.Series) -> bool:
    """Say whether a column holds dates, as such or as text."""
    if series.dtype.kind in "biufM":
        return series.dtype.kind == "M"
    first = series.dropna().head(20).astype(str)
    return is_dated(series) or any(map(_LIKE_A_DATE.match, first))


def packed_layout(series: pd.Series) -> str | None:
    """Return the layout of dates that are written as numbers, such as 202212; else None."""
    for part in (series.head(50), series):  # the first few clear nearly every column
        values = parse_numbers(part)[0]
        values = np.unique(values[~np.isnan(values)])
        if not len(values) or not np.isfinite(values).all() or (values % 1).any():
            return None
        digits = len(f"{values[0]:.0f}")
        unit = 10.0 ** (digits - 4)
        if digits not in _PACKED_LAYOUTS or values[0] < 1500 * unit or values[-1] > 2500 * unit:
            return None
        layout, text = _PACKED_LAYOUTS[digits], values.astype(np.int64).astype(str)
        if pd.to_datetime(text, format=layout, errors="coerce").isna().any():
            return None
    return layout


def refuse_packed_dates(series: pd.Series, otherwise: str = "") -> None:
    """Refuse numbers such as 202212, which is one month before 202301 and not 89 steps.

    ``otherwise`` tells the user how to say that they are plain numbers.
    """
    if not (layout := packed_layout(series)):
        return
    name, first = repr(series.name), int(np.nanmin(parse_numbers(series)[0]))
    raise InputError(
        f"{name} holds dates written as numbers, such as {first}, whose differences are not "
        f"lengths of time. Convert them with data[{name}] = pd.to_datetime(data[{name}]"
        f'.astype("Int64").astype("string"), format="{layout}").'
        f"{_index_hint(series)}{otherwise}"
    )


def serial_dates_hint(series: pd.Series) -> str:
    """Return the line that converts a spreadsheet's serial dates, if these may be such."""
    if series.dtype.kind not in "iuf":
        return ""
    values = parse_numbers(series)[0]
    # Such numbers count rows, or calendar years.
    if (values < 1).any() or not (values > CALENDAR_YEARS[1]).any():
        return ""
    name = repr(series.name)
    # A fraction of a day is seldom exact, so the times are rounded.
    return (
        f" If the numbers are Excel's serial dates, convert them with data[{name}] = "
        f'pd.to_datetime(data[{name}], unit="D", origin="1899-12-30").dt.round("s").'
        + _index_hint(series)
    )


def _index_hint(series: pd.Series) -> str:
    """Say how to make a line that converts a column work on a level of the index."""
    if series.name not in series.index.names:
        return ""
    return " If they are in the index, first run data = data.reset_index()."


def days_in_months(months: np.ndarray, calendar: str) -> np.ndarray:
    """Return the lengths of some months in a calendar."""
    years, month = np.divmod(months.astype(np.int64), 12)
    leap = {"noleap": False, "all_leap": True, "julian": (years + 1970) % 4 == 0}
    if calendar in leap:
        return _MONTH_LENGTHS[month] + ((month == 1) & leap[calendar])
    if calendar == "360_day":
        return np.full(months.shape, 30)
    return ((months + MONTH).astype(_UNIT) - months) / DAY


def dates(series: pd.Series) -> Dates:
    """Return a column of datetimes, periods or text as dates, NaT where missing."""
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        try:
            clock, instants = series.dt.tz_localize(None), series.dt.tz_convert(None)
        except AttributeError:  # pandas cannot even print the dates of dateutil's tzstr or tzrange
            raise InputError(
                f"The dates in {series.name!r} have the time zone {series.dt.tz}, which pandas "
                'cannot work with. Give them a named one, like .dt.tz_convert("America/New_York") '
                "for a column, or the same without .dt for an index."
            ) from None
        return Dates(clock.to_numpy(_UNIT), instants.to_numpy(_UNIT), zone_name(series.dt.tz))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "M":
        return Dates(times := series.to_numpy(_UNIT), times)

    if len(series) and hasattr(series.iloc[0], "calendar"):
        return _model_dates(series.to_numpy())

    codes, distinct = pd.factorize(series)
    items = [item.start_time if isinstance(item, pd.Period) else item for item in distinct.tolist()]
    text = pd.Series([*map(str, items), ""]).str.strip()
    instants = _parse(text, series.name)
    if (unread := (instants.isna() & (text != "")).to_numpy()).any():
        raise InputError(
            f"Column {series.name!r} must hold dates, but has {cite(series, unread[codes])}."
            f"{units_hint(unread[codes])} All dates must have one layout, with a year of four "
            "digits. Correct these, or convert the column with "
            "pandas.to_datetime(..., format=...)."
        )
    zoned = text.str.contains(":", regex=False) & text.str.contains(_OFFSET)
    local = text.mask(zoned, text[zoned].str.replace(_OFFSET, "", regex=True))
    clock = _parse(local, series.name) if zoned.any() else instants
    return Dates(
        clock.to_numpy(_UNIT)[codes], instants.to_numpy(_UNIT)[codes], "" if zoned.any() else None
    )


def _model_dates(times: np.ndarray) -> Dates:
    """Read the dates of a climate model's calendar. Its instants keep its own days' lengths."""
    parts = np.array(
        [(12 * (t.year - 1970) + t.month - 1, t.day - 1, t.daysinmonth) for t in times]
    )
    month, clock_time = (
        parts[:, 0].astype("datetime64[M]"),
        np.array([3600 * t.hour + 60 * t.minute + t.second for t in times]),
    )
    # A February of 30 days is pressed into a real one.
    pressed = np.minimum(((month + MONTH).astype(_UNIT) - month) / DAY / parts[:, 2], 1)
    clock = month + (parts[:, 1] + clock_time / 86400) * pressed * DAY
    instants = clock[0] + (times - times[0]).astype("timedelta64[us]")
    return Dates(clock, instants, calendar=times[0].calendar)


def _parse(text: pd.Series, name: object) -> pd.Series:
    """Read ISO dates, or else the one other layout that suits every value."""

    def read(layout: str, text: pd.Series = text) -> pd.Series:
        found = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
        return found.dt.tz_convert(None).dt.as_unit("us")

    iso, first = read("ISO8601"), next(filter(None, text), "")
    if iso.notna().any():
        return iso
    if re.match(_QUARTER, first, re.IGNORECASE):
        parts = text.str.extract(f"^{_QUARTER}", flags=re.IGNORECASE).fillna("")
        month = (parts[1] + parts[2]).map({"1": "-01", "2": "-04", "3": "-07", "4": "-10"})
        return read("%Y-%m", parts[0] + parts[3] + month.fillna(""))
    with warnings.catch_warnings(action="ignore"):
        guess = pd.tseries.api.guess_datetime_format
        layouts = {guess(first, dayfirst=dayfirst) for dayfirst in (True, False)}
    readings = sorted(map(read, filter(None, layouts)), key=lambda found: found.isna().sum()) or [
        iso
    ]
    best, other = readings[0], readings[-1]
    if best.isna().sum() == other.isna().sum() and not best.equals(other):
        raise InputError(
            f"The dates in {name!r}, such as {text[best != other].iloc[0]!r}, are ambiguous: "
            "the day or the month may come first. Convert them with "
            "pandas.to_datetime(..., dayfirst=True) or dayfirst=False."
        )
    # One layout cannot serve both "May" and "June", or both "1st" and "2nd".
    unread = text[best.isna()]
    return best.fillna(read("mixed", unread[unread.str.match(_SPELT, case=False)]))
