"""Turn what flood records say into bounds and historical years: periods, and low floods."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.years import calendar_years, time_columns
from pystanevt.extremes.records.low_outliers import LEAST_FLOODS, low_flood_threshold
from pystanevt.extremes.records.usgs import holds_usgs_peaks
from pystanevt.inputs import options
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, numbers
from pystanevt.inputs.tables import FrozenTable, freeze

_PERIOD = ["start", "end", "threshold"]
_LONGEST_PERIOD = 100_000
_OWN_BOUNDS = ("lower bound", "upper bound")


def frozen_history(history: Any) -> FrozenTable | None:
    """Return a model's ``history``. The lists of periods go together, and are not crossed."""
    if isinstance(history, dict) and "start" in history and np.ndim(history["start"]):
        if len({len(values) for values in history.values() if np.ndim(values)}) > 1:
            raise InputError("In history, start, end and threshold must have one entry a period.")
        history = pd.DataFrame(history)
    return freeze(history, "history")


def has_periods(history: pd.DataFrame) -> bool:
    """Say whether a history lists periods, as agencies do, and not years."""
    return "start" in history or "end" in history


def years_in_periods(history: pd.DataFrame) -> pd.DataFrame:
    """Check some periods, and return a row for each ``year`` in them, with its ``threshold``."""
    if set(history.columns) != set(_PERIOD) or history.isna().any(axis=None):
        raise InputError(
            "A history of periods needs start, end and threshold, with nothing missing and no "
            f"other column. It has {options.listing(history.columns)}."
        )
    start, end, threshold = (numbers(history[name]) for name in _PERIOD)
    lengths = end - start + 1
    if (np.append(start, end) % 1).any() or lengths.min() < 1 or lengths.sum() > _LONGEST_PERIOD:
        raise InputError(
            "In history, start and end are whole years, both included. No period may end before it "
            f"starts, and all together may have {_LONGEST_PERIOD:,} years at most."
        )
    years = np.concatenate(
        [np.arange(first, last + 1) for first, last in zip(start, end, strict=True)]
    )
    table = pd.DataFrame(
        {"year": years.astype(int), "threshold": threshold.repeat(lengths.astype(int))}
    )
    if len(twice := table["year"][table["year"].duplicated()]):
        raise InputError(
            f"The periods of history overlap in {options.listing(twice, 5)}. Give each year one "
            "threshold."
        )
    return table


def years_without_a_row(
    history: pd.DataFrame, data: pd.DataFrame, names: list[str], covariates: list[str]
) -> FrozenTable | None:
    """Return the years of some periods in which none of the columns ``names`` has a value."""
    years = calendar_years(*time_columns(data), len(data))
    observed = np.any([column(data, name).notna() for name in names], axis=0)
    if np.isnan(years[observed]).any():
        raise InputError(
            "With a history of periods, every flood needs its year, in a column called year, so "
            "that no year is counted twice."
        )
    table = years_in_periods(history)
    table = table[~table["year"].isin(np.floor(years[observed]))]
    if "year" not in covariates:
        table = table.groupby("threshold").size().rename("years").reset_index()
    return freeze(table, "history") if len(table) else None


def carried_history(data: pd.DataFrame) -> FrozenTable | None:
    """Return the periods of a table from `read_usgs_peaks`, if it still has what implied them."""
    implying = data.attrs.get("history_from")
    if implying is None and (column(data, "historic").astype(str).str.lower() == "true").any():
        raise InputError(
            "This table has historic peaks, but has lost the periods that they stand for. Give the "
            'model history=peaks.attrs["history"], from the table that read_usgs_peaks returned.'
        )
    if len(dropped := np.setdiff1d(implying or [], numbers(column(data, "year")))):
        if len(dropped) == len(implying or []):
            return None
        raise InputError(
            f"The table's history follows in part from the peaks of {options.listing(dropped, 5)}, "
            "which have been dropped. Give the model the periods that still hold, with history=."
        )
    return frozen_history(data.attrs.get("history"))


def carried_bounds(data: pd.DataFrame, response: str) -> tuple[str, str] | None:
    """Return the columns of bounds of a table from `read_usgs_peaks`, if it has any bound."""
    if (
        holds_usgs_peaks(data)
        and response == "flow"
        and data[["low", "high"]].notna().any(axis=None)
    ):
        return "low", "high"
    return None


def with_low_floods_censored(
    data: pd.DataFrame, response: str, bounds: tuple[str, str] | None, below: float | str
) -> tuple[pd.DataFrame, tuple[str, str] | None, list[str]]:
    """Return the table with bounds for the floods under a level, their columns, and a note."""
    flows = measurements(column(data, response))
    low, high = (
        (measurements(column(data, name)) for name in bounds) if bounds else (np.nan * flows,) * 2
    )
    exact = ~np.isnan(flows) & np.isnan(low) & np.isnan(high)
    level, source = below, ""
    if isinstance(level, str):
        gauged = exact & ~(data["historic"].to_numpy(bool) if holds_usgs_peaks(data) else np.False_)
        if gauged.sum() < LEAST_FLOODS or flows[gauged].min() < 0 or not flows[gauged].any():
            raise InputError(
                f"The multiple Grubbs-Beck test needs {LEAST_FLOODS} or more floods with exact "
                "values, none of them negative. Give censor_below a level in its place."
            )
        if (found := low_flood_threshold(flows[gauged])) is None:
            return data, bounds, ["The multiple Grubbs-Beck test found no low flood to censor."]
        level, source = found, ", which the multiple Grubbs-Beck test chose"
    if not (censored := (exact & (flows < level)) | (high <= level)).any():
        return data, bounds, [f"No value is under {level:,.10g}, so none is censored."]
    # A lower bound of zero keeps the floor that the zeros show.
    dry = np.nanmin(np.append(flows, low)) == 0
    low, high = np.where(censored, 0 if dry else np.nan, low), np.where(censored, level, high)
    bounds = bounds or _OWN_BOUNDS
    note = f"{censored.sum()} low value(s) are known only to lie under {level:,.10g}{source}."
    return data.assign(**dict(zip(bounds, (low, high), strict=True))), bounds, [note]
