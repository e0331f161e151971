"""Read the dated series that the record functions take, and write the tables that they give."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.records.record import Record
from pystanevt.inputs.codes import Missing, declare
from pystanevt.inputs.columns import as_table, column, without_empty_rows
from pystanevt.inputs.dates import looks_like_dates, serial_dates_hint
from pystanevt.inputs.frames import DECLARED, name_of
from pystanevt.inputs.options import listing


def as_series(data: Any, missing: Missing = None) -> pd.Series:
    """Return values indexed by their times, from a Series or from a table of dates and values."""
    if not isinstance(data, pd.Series):
        data = _only_values(data)
    elif missing is None and data.index.nlevels == 1:
        return data
    series = declare(as_table(data, "series"), missing).iloc[:, 0]
    if series.index.nlevels == 1:
        return series
    levels = [pd.Series(series.index.get_level_values(at)) for at in range(series.index.nlevels)]
    dated = [at for at, level in enumerate(levels) if looks_like_dates(level)]
    if len(dated) != 1:
        raise InputError(
            f"One level of the series' index must hold dates. Its levels are "
            f"{listing(series.index.names)}. Index it by the dates alone."
        )
    times = levels.pop(dated[0])
    for labels in levels:
        if labels.nunique() > 1:
            raise InputError(
                f"The series holds a record for each {labels.name!r}. Take one at a time, like "
                f"series.xs({labels.tolist()[0]!r}, level={labels.name!r}). If they are runs of "
                f"one ensemble, pass member={labels.name!r} to block_maxima."
            )
    return series.set_axis(pd.Index(times))


def event_table(
    series: pd.Series, record: Record, places: np.ndarray, values: np.ndarray, **more: Any
) -> pd.DataFrame:
    """Return the ``year``, the value and the ``time`` of some of a record's rows, and ``more``."""
    if (name := name_of(series)) in ("year", "time", *more):
        raise InputError(f"The result has its own column {name!r}. Rename the series.")
    dated = isinstance(series.index, pd.DatetimeIndex)
    times = series.index[record.rows[places]] if dated else record.clock[places]
    years = record.seasons.index[record.season_of(places)]
    return pd.DataFrame({"year": years, name: values[places], "time": times} | more)


def add_meaning(table: pd.DataFrame, series: pd.Series, sign: int, days: float | None) -> None:
    """Tell a model what a table of this series' extremes holds."""
    name = name_of(series)
    if sign < 0:  # unlike attrs, a column outlasts a merge with covariates, or a file
        table[f"{name}_extreme"] = "minimum"
    attrs: dict[Hashable, Any] = {"extreme": {name: "maximum" if sign > 0 else "minimum"}}
    if days is not None:
        attrs["days"] = float(days)
    if name in series.attrs.get(DECLARED, ()):
        attrs[DECLARED] = [name]
    table.attrs.update(attrs)


def duration_notes(table: pd.DataFrame, name: str) -> list[str]:
    """Say over how long a column's values were summed or averaged, if the table tells."""
    if name not in table.attrs.get("extreme", {}) or not (days := table.attrs.get("days")):
        return []
    span = f"{days:.4g}-day" if days >= 1 else f"{24 * days:.4g}-hour"
    return [f"The values of {name!r} are {span} sums or means, and so are the levels."]


def holds_peaks(table: pd.DataFrame) -> bool:
    """Say whether a table has the columns of `peaks_over_threshold`, which outlast its attrs."""
    return {"year", "time", "exceedances"} <= set(table.columns)


def serial_dates_among(table: pd.DataFrame) -> str:
    """Return the line that converts a spreadsheet's dates, if an ordered column may hold them."""
    columns = [values.dropna() for _, values in table.items()]
    columns.append(pd.Series(table.index.to_flat_index(), name=table.index.name or "index"))
    ordered = (c for c in columns if c.is_monotonic_increasing or c.is_monotonic_decreasing)
    return next(filter(None, (serial_dates_hint(c) for c in ordered if c.nunique() > 1)), "")


def holds_minima(table: pd.DataFrame, name: str) -> bool:
    """Say whether a column is marked as minima. Refuse one that may be made from those that are."""
    marks = dict(table.attrs.get("extreme", {}))
    for label, values in table.items():
        if str(label).endswith("_extreme") and values.astype(str).eq("minimum").any():
            marks[str(label).removesuffix("_extreme")] = "minimum"
    if name not in marks and (others := [key for key in marks if marks[key] == "minimum"]):
        raise InputError(
            f"The table holds minima of {others[0]!r}, and does not say what {name!r} holds. Give "
            "minima=True if its low values are the extremes, as for their logs, or minima=False."
        )
    return marks.get(name) == "minimum"


def _without_file_faults(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the empty column that a trailing separator makes, and refuse a file that was misread."""
    unnamed = table.columns.astype(str).str.fullmatch(r"Unnamed: [1-9]\d*")
    if (empty := unnamed & table.isna().all().to_numpy()).any():
        table, unnamed = table.loc[:, ~empty], unnamed[~empty]
    if unnamed.any() and table.loc[:, unnamed].dtypes.iloc[0].kind == "O":
        raise InputError(
            f"The table's columns are {listing(table.columns)}, and one without a name holds text. "
            "If the file has lines above its header, skip them with pd.read_csv(..., skiprows=)."
        )
    if table.shape[1] == 1 and table.dtypes.iloc[0].kind == "O":
        label = str(table.columns[0])
        if separator := next((sign for sign in ";\t|" if sign in label), None):
            raise InputError(
                f"The table has only the column {label!r}. The file seems to have been read with "
                f"the wrong separator. Read it with pd.read_csv(..., sep={separator!r})."
            )
    return table


def _only_values(data: Any) -> pd.Series:
    table = as_table(data, "series")
    if hasattr(data, "dims") and not hasattr(data, "data_vars"):
        return table[name_of(data)]
    table = _without_file_faults(table)
    dated = [name for name, values in table.items() if looks_like_dates(values)]
    if len(dated) == 1 and table.shape[1] == 2:
        return without_empty_rows(table, str(dated[0])).set_index(dated[0]).iloc[:, 0]
    if not dated and table.shape[1] == 1 and not isinstance(table.index, pd.RangeIndex):
        return column(table, table.columns[0])
    raise InputError(
        "series must be a pandas Series indexed by dates, or a table of only the dates and the "
        f'values, like table[["date", "flow"]]. Its columns are {listing(table.columns)}.'
        + ("" if dated else serial_dates_among(table))
    )
