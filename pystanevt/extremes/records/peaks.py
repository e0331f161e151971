"""Peaks over a threshold, and an account of what a record lacks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.records.clusters import (
    check_run,
    cluster_peaks,
    intervals_estimate,
    run_in_days,
)
from pystanevt.extremes.records.part_blocks import least_coverage
from pystanevt.extremes.records.record import Record
from pystanevt.extremes.records.series import add_meaning, as_series, event_table
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.inputs.columns import numbers
from pystanevt.inputs.dates import DAY, MONTH, days_in_months

Months = Sequence[int] | str | None


def peaks_over_threshold(
    series: Any,
    threshold: Any,
    *,
    months: Months = None,
    decluster: bool | float | str = True,
    minima: bool = False,
    days: float | None = None,
    statistic: str = "sum",
    weekends: bool | None = None,
    missing: Missing = None,
) -> pd.DataFrame:
    """Return the peak of each cluster of values above a threshold.

    `PointProcess` and `GPD` do this themselves when they are given the whole record.

    Parameters
    ----------
    series : pandas.Series or table
        Values indexed by dates or times, in any order; or a table of only those two.
    threshold : float or pandas.Series
        One level, or one for each row of ``series``. A value equal to it does not pass it.
    months, days, statistic, weekends, missing
        As in `block_maxima`.
    decluster : bool, float or str
        The run length: exceedances that are no further apart belong to one cluster. Give it in
        steps of the record, or as a span such as ``"36h"``. True is three days, and False keeps
        every exceedance.
    minima : bool
        Take the troughs below the threshold instead.

    Returns
    -------
    pandas.DataFrame
        Columns ``year``, the series' name, ``time``, and the cluster's number of ``exceedances``.
        ``attrs["years"]`` is the observed time, for a model's ``years``. A series that is itself a
        list of events does not tell it, and has none. ``attrs`` also holds the direction as
        ``extreme``, the ``threshold`` if it is one number, any ``days``, and the run length as
        ``run_days``. A model leaves these peaks as they are, unless you give it ``decluster``.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix().set_index("date")
    >>> peaks_over_threshold(daily["tmax"], 114.5, months=(7, 8)).attrs["years"]
    43.0
    """
    series, sign = as_series(series, missing), -1 if options.flag("minima", minima) else 1
    record = Record.of(series, months, weekends=weekends, tail=sign)
    values, observed = record.windows(days, statistic)
    run = run_in_days(check_run(decluster), record, days)
    passed = exceedances(record, values, _levels(threshold, series, record), sign)
    peaks, sizes = cluster_peaks(sign * values[passed], record.days(passed), run)
    table = event_table(series, record, passed[peaks], values, exceedances=sizes)
    refuse_unnamed_season(record, months)
    add_meaning(table, series, sign, days)
    table.attrs["run_days"] = float(run)
    if not np.ndim(threshold):
        table.attrs["threshold"] = float(threshold)
    if not record.lists_events:
        table.attrs |= {"years": float(record.coverage(observed).sum()), "peaks": len(table)}
    return table


def extremal_index(
    series: Any,
    threshold: Any,
    *,
    months: Months = None,
    decluster: bool | float | str = True,
    minima: bool = False,
    weekends: bool | None = None,
    missing: Missing = None,
) -> pd.Series:
    """Estimate how much extremes cluster: 1 is not at all, and 0.25 is about four at a time.

    Parameters
    ----------
    series, threshold, months, decluster, minima, weekends, missing
        As in `peaks_over_threshold`.

    Returns
    -------
    pandas.Series
        ``runs``, the clusters over the exceedances, and ``intervals``, the estimate of Ferro and
        Segers, which needs no run length. If they differ much, try another run length.
    """
    series, sign = as_series(series, missing), -1 if options.flag("minima", minima) else 1
    record = Record.of(series, months, weekends=weekends, tail=sign)
    passed = exceedances(record, record.values, _levels(threshold, series, record), sign)
    if len(passed) < 2:
        way = "Lower" if sign > 0 else "Raise"
        raise InputError(f"Fewer than two values pass the threshold. {way} it.")
    peaks, _ = cluster_peaks(
        sign * record.values[passed], record.days(passed), run_in_days(check_run(decluster), record)
    )
    places = np.cumsum((record.spans > 0) & ~np.isnan(record.values))[passed]
    return pd.Series(
        {"runs": len(peaks) / len(passed), "intervals": intervals_estimate(places)},
        name="extremal index",
    )


def audit(
    series: Any,
    *,
    months: Months = None,
    min_coverage: float = 0.9,
    weekends: bool | None = None,
    missing: Missing = None,
) -> pd.DataFrame:
    """List a record's gaps, its part years, and the years that `block_maxima` leaves out.

    Parameters
    ----------
    series, months, min_coverage, weekends, missing
        As in `block_maxima`.

    Returns
    -------
    pandas.DataFrame
        ``year kind start end days coverage``, in order of time; empty if nothing is missing.
        ``kind`` is ``"left out"`` or ``"part year"``, followed by each ``"gap"`` of that year.
        ``days`` is the missing time.
    """
    record = Record.of(as_series(series, missing), months, weekends=weekends)
    least = least_coverage(min_coverage)
    known, rows = ~np.isnan(record.values), []
    seasons: Iterable[Any] = record.seasons.itertuples()
    for season, coverage in zip(seasons, record.coverage(known), strict=True):
        if coverage == 1:
            continue
        kind = "left out" if coverage < least or not coverage else "part year"
        rows.append(
            (season.Index, kind, season.begins, season.ends, season.days * (1 - coverage), coverage)
        )
        seen = season.start + np.flatnonzero(known[season.start : season.stop])
        times = (
            record.clock[seen]
            .astype("datetime64[M]" if record.monthly else record.clock.dtype)
            .astype(record.clock.dtype)
        )
        starts = np.append(season.begins.to_numpy(), times + record.spans[seen] * DAY)
        ends = np.append(times, season.ends.to_numpy())
        lengths = (ends - starts) / DAY
        if record.calendar != "standard" and not record.monthly:  # it may lack some real days
            lengths[1:-1] = np.diff(record.days(seen)) - record.spans[seen[:-1]]
            last = ends[-1].astype("datetime64[M]") - MONTH
            lengths[-1] -= max(
                days_in_months(last, "standard") - days_in_months(last, record.calendar), 0
            )
        gaps = np.flatnonzero(lengths > 0.75 * min(record.step, 1))
        rows += [(season.Index, "gap", starts[at], ends[at], lengths[at], np.nan) for at in gaps]
    return pd.DataFrame(rows, columns=["year", "kind", "start", "end", "days", "coverage"]).round(
        {"days": 4}
    )


def exceedances(record: Record, values: np.ndarray, threshold: Any, sign: int) -> np.ndarray:
    """Return the places of the values that pass the threshold within the season."""
    passed = np.flatnonzero(values > threshold if sign > 0 else values < threshold)
    return passed[record.season_of(passed) >= 0]


def refuse_unnamed_season(record: Record, months: Months) -> None:
    """Refuse to take summers for whole years: their exposure would be a fraction of the truth."""
    if months is None and not record.lists_events and len(seen := record.months_seen) < 12:
        raise InputError(
            f"The record has values only in months {seen}. Name its season with months={seen}, so "
            "that each season counts as a year."
        )


def _levels(threshold: Any, series: pd.Series, record: Record) -> Any:
    if not np.ndim(threshold):
        return options.number("threshold", threshold)
    aligned = not isinstance(threshold, pd.Series) or threshold.index.equals(series.index)
    if len(threshold) != len(series) or not aligned:
        raise InputError("threshold must be a number, or have the same rows as the series.")
    return numbers(pd.Series(threshold, name="threshold"))[record.rows]
