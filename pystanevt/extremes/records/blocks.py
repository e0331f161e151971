"""The largest or smallest values of each year or season."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.extremes.records.clusters import check_run, run_in_days
from pystanevt.extremes.records.gridded import gridded_maxima
from pystanevt.extremes.records.record import Record, event_table
from pystanevt.inputs import options


def block_maxima(
    series: Any,
    *,
    months: Sequence[int] | str | None = None,
    min_coverage: float = 0.9,
    minima: bool = False,
    days: float | None = None,
    statistic: str = "sum",
    largest: int = 1,
    decluster: bool | float | str = True,
) -> Any:
    """Return the maximum of each calendar year, or of each year's season.

    Blocks that were not observed well enough are left out. They are named on standard error,
    and listed with their coverage in the result's ``attrs["left_out"]``. `audit` has the detail.

    Parameters
    ----------
    series : pandas.Series or xarray.DataArray
        Values indexed by dates or times, in any order; or an array with a dimension of them.
    months : list of int or "water year", optional
        Every month of the season, such as ``(12, 1, 2)``. A season that crosses New Year
        belongs to the year in which it ends. A water year runs from October.
    min_coverage : float
        The share of a block that must have been observed.
    minima : bool
        Take the smallest value instead.
    days : float, optional
        First take the ``statistic`` of every run of so many days, such as 3 or 0.25.
        Each is dated by its last row.
    statistic : {"sum", "mean"}
        Of those days.
    largest : int
        Take so many events from each block, for ``GEV(..., block="year")``.
    decluster : bool, float or str
        How far apart those events must be, as in `peaks_over_threshold`.

    Returns
    -------
    pandas.DataFrame or xarray.DataArray
        Columns ``year``, the series' name, ``time`` and ``coverage``; with ``largest``, ``rank``.
        An array gets the dimension ``year`` and the coordinate ``coverage``, and is missing where
        a block was left out. If it is chunked, so is the result.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8)).head(2)
       year   tmax       time  coverage
    0  1948  115.0 1948-07-15       1.0
    1  1949  113.0 1949-07-14       1.0
    """
    least, sign = least_coverage(min_coverage), -1 if options.flag("minima", minima) else 1
    if hasattr(series, "dims"):
        if largest != 1:
            raise InputError("largest is for a Series. Take the cells of an array one by one.")
        return gridded_maxima(series, months, least, sign, days, statistic)
    record, run = Record.of(series, months), check_run(decluster)
    values, observed = record.windows(days, statistic)
    coverage = record.coverage(observed)
    whole = (coverage >= least) & (coverage > 0)
    count, apart = options.whole("largest", largest, 1, 1000), run_in_days(run, record, days)
    blocks = map(slice, record.seasons["start"][whole], record.seasons["stop"][whole])
    found = [_largest(sign * values[rows], record, rows, count, apart) for rows in blocks]
    if not any(found):
        raise no_block_error(record, least, coverage)
    places = np.concatenate(found).astype(int)
    ranks = (
        {"rank": [rank for block in found for rank in range(1, len(block) + 1)]}
        if count > 1
        else {}
    )
    table = event_table(
        series, record, places, values, coverage=coverage[record.season_of(places)], **ranks
    )
    years = record.seasons.index[~whole].tolist()
    table.attrs["left_out"] = left_out = dict(zip(years, coverage[~whole].tolist(), strict=True))
    if left_out:
        shares = ", ".join(f"{year} ({share:.0%})" for year, share in left_out.items())
        say(f"left out {len(left_out)} block(s) with under {least:.0%} observed: {shares}")
    return table


def least_coverage(min_coverage: Any) -> float:
    """Return the checked ``min_coverage``."""
    return options.number("min_coverage", min_coverage, -1e-9, 1 + 1e-9)


def no_block_error(record: Record, least: float, coverage: np.ndarray) -> InputError:
    """Return the error for a record without one usable block."""
    return InputError(
        f"No block ({record.season}) has {least:.0%} of its time observed; the best has "
        f"{coverage.max(initial=0):.0%}. The record has values in months {record.months_seen}. "
        "Name its season with months=, or lower min_coverage."
    )


def _largest(
    values: np.ndarray, record: Record, rows: slice, count: int, apart: float
) -> list[int]:
    """Take the largest value, rule out its neighbours, and so on."""
    values[np.isnan(values)] = -np.inf
    places: list[int] = []
    while len(places) < count and values[best := int(values.argmax())] > -np.inf:
        places.append(rows.start + best)
        if count > 1:
            times = record.instants[rows]
            values[np.abs(times - times[best]) / np.timedelta64(1, "D") <= apart] = -np.inf
    return places
