"""The years of a table of maxima, and the guard against rows that are not one to a block."""

import re

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs.columns import cite, parse_numbers
from pystanevt.inputs.dates import dates, looks_like_dates, packed_layout

_YEAR = re.compile(r"((water|hydro|calendar)[ _.]?)?(year|yr)|wy", re.IGNORECASE)
# Rows to a block. A water year's maximum may share a calendar year with another, and in a short
# record most of them may.
_CROWDED, _CROWDED_IF_LONG, _LONG_YEARS = 3, 1.8, 10
_LEAST_REPEATS = 3  # two rounded maxima in one calendar year may be equal by chance
_LEAST_YEARS = 3  # that show how many blocks a year has
_DAILY = 50  # rows to a year


def are_calendar_years(values: np.ndarray) -> bool:
    """Say whether numbers can be years of the calendar, and not a count from some other start."""
    return bool(((values >= 1000) & (values <= 2600)).all())


def _columns(data: pd.DataFrame) -> list[pd.Series]:
    """Return the columns, and the levels of the index that do not just count the rows."""
    levels = (data.index.get_level_values(level) for level in range(data.index.nlevels))
    columns = [values for _, values in data.items()]
    return columns + [pd.Series(level) for level in levels if not isinstance(level, pd.RangeIndex)]


def time_columns(data: pd.DataFrame) -> tuple[pd.Series | None, list[pd.Series]]:
    """Return a column or an index level that is called the year, and those that hold dates."""
    columns = _columns(data)
    dated = [values for values in columns if looks_like_dates(values.head(50))]
    named = (c for c in columns if _YEAR.fullmatch(str(c.name).strip()))
    return next((c for c in named if not any(c is other for other in dated)), None), dated


def calendar_years(year: pd.Series | None, dated: list[pd.Series], rows: int) -> np.ndarray:
    """Return each row's year, from the result of `time_columns`; NaN where it is not known."""
    if year is not None:
        return parse_numbers(year)[0]
    for values in dated:
        try:
            return pd.DatetimeIndex(dates(values).clock).year.to_numpy(float, na_value=np.nan)
        except InputError:  # the model does not use this column, and needs only its years
            found = values.astype(str).str.extract(r"(\d{4})")[0]
            return found.to_numpy(float, na_value=np.nan)
    return np.full(rows, np.nan)


def rough_years(data: pd.DataFrame) -> np.ndarray:
    """Return a label for each row's year, from dates that `dates` would refuse; else NaN.

    Those are numbers such as 20221231, and text with years of two digits. The labels show which
    rows share a year, but not its century.
    """
    for values in _columns(data):
        if values.dtype.kind in "iuf" and packed_layout(values):
            numbers = parse_numbers(values)[0]
            return numbers // 10 ** (np.floor(np.log10(numbers)) - 3)
        if values.dtype.kind == "O" and looks_like_dates(values.head(50)):
            ends = values.astype(str).str.extract(r"^\s*(\d\d?)[-/. ]\w+[-/. ](\d\d)\b")
            if ends[1].notna().any():
                # The year comes last, unless the first number cannot be a day.
                year = ends[0] if ends[0].astype(float).max() > 31 else ends[1]
                return year.to_numpy(float, na_value=np.nan)
    return np.full(len(data), np.nan)


def refuse_repeated_rows(data: pd.DataFrame, response: pd.Series, years: np.ndarray) -> None:
    """Refuse yearly maxima that are listed twice, as when two downloads overlap."""
    suspects = (
        pd.DataFrame({"year": years, "value": response.array}).dropna().duplicated(keep=False)
    )
    repeated = np.zeros(len(data), bool)
    if len(places := suspects.index[suspects].to_numpy()):
        rows = data.iloc[places].astype(str)
        named = [rows.index.get_level_values(i) for i, name in enumerate(rows.index.names) if name]
        repeated[places] = pd.DataFrame(np.column_stack([rows, years[places], *named])).duplicated()
    if repeated.sum() >= _LEAST_REPEATS:
        where = cite(response, repeated)
        raise InputError(
            f"Some rows repeat earlier ones, year and all: {where}. Each would count as another "
            "year. Drop them with data.drop_duplicates(). If they come from different sites or "
            "runs, add a column that tells them apart, and name it with member=."
        )


def refuse_longer_or_shorter_blocks(
    years: np.ndarray, blocks: np.ndarray, members: np.ndarray, blocks_per_year: float
) -> None:
    """Refuse a ``blocks_per_year`` that the years of the rows contradict.

    ``blocks`` and ``members`` hold a code for each row. Rows without a value count too.
    """
    table = pd.DataFrame({"year": np.floor(years), "member": members, "block": blocks}).dropna()
    count = table["year"].nunique()
    if blocks_per_year == 1 or count < _LEAST_YEARS:
        return
    most = table.groupby(["year", "member"])["block"].nunique().max()
    if blocks_per_year >= 2 * most:
        advice = "Leave it out for yearly blocks, such as those of block_maxima."
        if most > 1:
            advice = f"If these blocks are all that can hold a year's extreme, make it {most}."
        raise InputError(
            f"blocks_per_year is {blocks_per_year:g}, but no year has more than {most} of these "
            f"blocks, so every return period would be wrong. {advice} If the other blocks were "
            "not observed, add their rows, with NaN for the values."
        )
    if most == 1 and count > 1.5 * blocks_per_year * (np.ptp(table["year"]) + 1) + 1:
        raise InputError(
            f"blocks_per_year is {blocks_per_year:g}, but these blocks lie in {count} of "
            f"{np.ptp(table['year']) + 1:.0f} years, so every return period would be wrong. Leave "
            "it out for yearly blocks, such as those of block_maxima."
        )


def refuse_crowded_years(
    years: np.ndarray, keys: pd.DataFrame, blocks_per_year: float, *, own_dates: bool, ranked: bool
) -> None:
    """Refuse daily values, the r largest or an ensemble, which would pass for so many years.

    Rows that differ in their ``keys``, as those of several sites do, may share a year. With
    ``own_dates`` no two rows have the same date, and ``ranked`` rows have a column of ranks.
    """
    known = ~np.isnan(years)
    count = len(np.unique(years[known]))
    if count in (0, known.sum()) or (count == 1 and not (own_dates and known.sum() >= _DAILY)):
        return
    in_a_year, blocks = known.sum() / count, max(blocks_per_year, 1)
    crowding = known.sum() / len(distinct_rows(keys[known], years[known])[0])
    if own_dates and in_a_year >= _DAILY * blocks:
        crowding = in_a_year
    most = _CROWDED_IF_LONG if count >= _LONG_YEARS else _CROWDED
    if crowding >= (1.5 if ranked else most) * blocks:
        raise InputError(
            f"There are about {crowding:.0f} rows in each year, but each row is taken for a block. "
            "For a raw record, such as daily values, call block_maxima first. For the members of "
            "an ensemble, or sites that share one distribution, name with member= the one column "
            "that tells them all apart, joining several if need be. "
            'For the r largest values of each year, give block="year". For the maxima of months or '
            "seasons, give blocks_per_year."
        )
