"""The largest or smallest values of each year or season."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.extremes.records.clusters import check_run, run_in_days
from pystanevt.extremes.records.gridded import gridded_maxima
from pystanevt.extremes.records.part_blocks import PartBlocks, block_tops
from pystanevt.extremes.records.peaks import refuse_unnamed_season
from pystanevt.extremes.records.record import Record
from pystanevt.extremes.records.series import add_meaning, as_series, event_table
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.inputs.columns import as_table, column
from pystanevt.inputs.frames import name_of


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
    part_blocks: str | None = None,
    member: str | None = None,
    weekends: bool | None = None,
    missing: Missing = None,
) -> Any:
    """Return the maximum of each calendar year, or of each year's season.

    Blocks that were not observed well enough are left out. They are named on standard error,
    and listed with their coverage in the result's ``attrs["left_out"]``. `audit` has the detail.

    Parameters
    ----------
    series : pandas.Series, table or xarray.DataArray
        Values indexed by dates or times, in any order; a table of only those two; or an array
        with a dimension of dates.
    months : list of int or "water year", optional
        Every month of the season in its order, such as ``(12, 1, 2)``. A season that crosses New
        Year belongs to the year in which it ends. A water year runs from October.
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
    part_blocks : {"drop", "keep"}, optional
        By default, blocks under ``min_coverage`` are left out, but the call is refused if one of
        them holds the most extreme value. ``"drop"`` leaves them out even then. ``"keep"`` keeps
        them, and adds the column ``share``: the observed share of the season in which extremes
        fall, which the models allow for. Only a block whose share is 0 is then left out.
    member : str, optional
        The column or index level that tells the runs of an ensemble apart. The result has it too.
    weekends : bool, optional
        A record of weekdays needs it. False says that nothing can happen at weekends and on
        holidays, so they count as observed. True says that they went unobserved.
    missing : float or list, optional
        The codes that stand for missing data, like ``[-9999]``; ``[]`` says that there are none.
        Without it, a value that looks like a code is refused.

    Returns
    -------
    pandas.DataFrame or xarray.DataArray
        Columns ``year``, the series' name, ``time`` and ``coverage``; with ``largest``, ``rank``.
        An array gets the dimension ``year`` and the coordinate ``coverage``, and is missing where
        a block was left out. If it is chunked, so is the result. ``attrs["extreme"]`` tells a model
        whether these are maxima or minima.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8)).head(2)
       year   tmax       time  coverage
    0  1948  115.0 1948-07-15       1.0
    1  1949  113.0 1949-07-14       1.0
    """
    parts = PartBlocks.read(part_blocks, min_coverage)
    sign = -1 if options.flag("minima", minima) else 1
    if hasattr(series, "dims"):
        if largest != 1:
            raise InputError(
                "largest is for a Series. Take the cells of an array one by one, like "
                "array.sel(lat=10, lon=20).to_series()."
            )
        if member is not None:
            raise InputError("An array keeps its other dimensions, so leave out member.")
        return gridded_maxima(series, months, parts, sign, days, statistic, weekends, missing)
    count, run = options.whole("largest", largest, 1, 1000), check_run(decluster)
    tables = []
    blocks: list[tuple[Any, bool, float, float]] = []
    for label, given in _members(series, member):
        one = as_series(given, missing)
        record = Record.of(one, months, weekends=weekends, tail=sign)
        values, observed = record.windows(days, statistic)
        parts.refuse_list_of_events(record)
        if parts.rule == "keep":
            refuse_unnamed_season(record, months)
        signed, apart = sign * values, run_in_days(run, record, days)
        kept, coverage, shares = parts.choose(record, signed, observed)
        keys = [(label, year) if member else year for year in record.seasons.index.tolist()]
        tops = block_tops(record, signed)
        blocks += zip(keys, kept, coverage.tolist(), tops, strict=True)
        slices = map(slice, record.seasons["start"][kept], record.seasons["stop"][kept])
        found = [_largest(signed[rows], record, rows, count, apart) for rows in slices]
        if not any(found):
            raise no_block_error(record, parts.least, coverage)
        places = np.concatenate(found).astype(int)
        more: dict[str, Any] = {"coverage": coverage[record.season_of(places)]}
        if parts.rule == "keep":
            more["share"] = shares[record.season_of(places)]
        if count > 1:
            more["rank"] = [rank for block in found for rank in range(1, len(block) + 1)]
        if member:
            more[member] = label
        tables.append(event_table(one, record, places, values, **more))
    names, wanted, _, extremes = zip(*blocks, strict=True)
    parts.refuse_lost_record(np.array(extremes), np.array(wanted), names, sign)
    table = pd.concat(tables, ignore_index=True) if member else tables[0]
    left_out = {key: share for key, whole, share, _ in blocks if not whole}
    table.attrs = {"left_out": left_out}
    add_meaning(table, one, sign, days)
    if left_out:
        listed = ", ".join(f"{year} ({share:.0%})" for year, share in left_out.items())
        why = f"under {parts.least:.0%}" if parts.rule != "keep" else "none of the extremes' season"
        say(f"left out {len(left_out)} block(s) with {why} observed: {listed}")
    return table


def _members(data: Any, member: str | None) -> list[tuple[Any, Any]]:
    """Return each member's label and its own rows."""
    if member is None:
        return [(None, data)]
    options.check_columns(member=member)
    if member in ("year", "time", "coverage", "share", "rank"):
        raise InputError(f"The result has its own column {member!r}. Rename the members' one.")
    table = as_table(data, "series")
    if (labels := column(table, member)).isna().any():
        raise InputError(f"Some rows have no {member!r}. Fill it in, or drop them.")
    rest = (
        table[name_of(data)]
        if isinstance(data, pd.Series)
        else table.drop(columns=member, errors="ignore")
    )
    return [(label, rows) for label, rows in rest.groupby(labels.to_numpy())]


def no_block_error(record: Record, least: float, coverage: np.ndarray) -> InputError:
    """Return the error for a record without one usable block."""
    blank = np.isnan(record.values)
    dry = ""
    if blank.any() and record.values[~blank].min() > 0:
        dry = " If blanks stand for dry days, they are not gaps: fill them with .fillna(0)."
    return InputError(
        f"No block ({record.season}) has {least:.0%} of its time observed; the best has "
        f"{coverage.max(initial=0):.0%}. The record has values in months {record.months_seen}. "
        "If those are its season, name it with months=. If it has gaps, pass "
        'part_blocks="keep", and each block counts for the share that was observed.' + dry
    )


def _largest(
    values: np.ndarray, record: Record, rows: slice, count: int, apart: float
) -> list[int]:
    """Take the largest value, rule out its neighbours, and so on."""
    values = np.where(np.isnan(values), -np.inf, values)
    places: list[int] = []
    while len(places) < count and values[best := int(values.argmax())] > -np.inf:
        places.append(rows.start + best)
        if count > 1:
            times = record.instants[rows]
            values[np.abs(times - times[best]) / np.timedelta64(1, "D") <= apart] = -np.inf
    return places
