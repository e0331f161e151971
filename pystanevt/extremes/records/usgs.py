"""Read a file of yearly peak flows, as the U.S. Geological Survey serves it."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.inputs.options import listing

_NEEDED = ["site_no", "peak_dt", "peak_va", "peak_cd"]
_DATE = r"(\d{4})(?:-(\d\d)(?:-\d\d)?)?"
_OCTOBER = 10  # when the water year begins
_LESS_THAN, _HISTORIC, _GREATER_THAN = "4", "7", "8"
_LEFT_OUT = {"3": "caused by a dam's failure", "O": "measured only by chance"}
_ALTERED = {"5": "regulation or diversion", "6": "regulation or diversion", "C": "land use"}


def read_usgs_peaks(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read one site's tab-separated file of peak streamflow, as it was downloaded.

    A `GEV` follows the bounds and the history of the result, unless you give it your own.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    pandas.DataFrame
        A row for each peak: the water ``year``; the ``flow``; ``low`` or ``high`` in its place,
        where the peak is known only to be greater or less; whether it is ``historic``; and the
        file's ``codes``. The flow is missing if only the stage is known, or if the peak came from
        a dam's failure or was measured only by chance. ``attrs["history"]`` has the ``start``,
        ``end`` and ``threshold`` of the periods in which the file implies that nothing greater
        came, or None.

    Raises
    ------
    InputError
        If the file is of another kind, is cut short, or holds several sites.
    """
    raw = _rows(Path(path))
    dates = raw["peak_dt"].str.extract(f"^{_DATE}$").astype(float)
    flow = pd.to_numeric(raw["peak_va"], errors="coerce")
    if (wrong := dates[0].isna() | (flow.isna() & (raw["peak_va"] != ""))).any():
        row = raw[wrong].iloc[0]
        raise InputError(
            f"{path} has a peak of {row['peak_va']!r} on {row['peak_dt']!r}, which is not a flow "
            "and a date. Download it again, and do not save it from a spreadsheet."
        )
    codes = raw["peak_cd"]
    for code, cause in _LEFT_OUT.items():
        if (left_out := has_code(codes, code)).any():
            flow = flow.mask(left_out)
            say(f"left out the peaks of {listing(raw['peak_dt'][left_out], 5)}: {cause}")
    less, greater = has_code(codes, _LESS_THAN), has_code(codes, _GREATER_THAN)
    table = pd.DataFrame(
        {
            "year": (dates[0] + (dates[1] >= _OCTOBER)).astype(int),
            "flow": flow.mask(less | greater),
            "low": flow.where(greater),
            "high": flow.where(less),
            "historic": has_code(codes, _HISTORIC),
            "codes": codes,
        }
    )
    since = pd.to_numeric(raw.reindex(columns=["year_last_pk"])["year_last_pk"], errors="coerce")
    table.attrs["history"], table.attrs["history_from"] = _history(table, flow.mask(less), since)
    for note in alteration_notes(table):
        say(note)
    return table


def holds_usgs_peaks(table: pd.DataFrame) -> bool:
    """Say whether a table has the columns of `read_usgs_peaks`, which outlast its attrs."""
    return {"year", "flow", "low", "high", "historic", "codes"} <= set(table.columns)


def has_code(codes: pd.Series, code: str) -> pd.Series:
    """Say of each peak whether a code is among its own."""
    return (
        codes.astype("string")
        .str.contains(rf"(?:^|,)\s*{code}(?:,|\.0$|$)")
        .fillna(False)
        .astype(bool)
    )


def alteration_notes(table: pd.DataFrame) -> list[str]:
    """Return a note on the peaks that people have altered, which may not be like the others."""
    notes = []
    for cause in dict.fromkeys(_ALTERED.values()):
        marks = [has_code(table["codes"], code) for code in _ALTERED if _ALTERED[code] == cause]
        if len(years := table["year"][np.any(marks, axis=0)]):
            notes.append(
                f"{len(years)} peak(s), from {years.min()} to {years.max()}, are affected by "
                f"{cause}. Fit only the years whose conditions are those that you design for."
            )
    return notes


def _rows(path: Path) -> pd.DataFrame:
    text = path.read_text("utf-8-sig", errors="replace")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if not lines or not set(_NEEDED) <= set(lines[0].split("\t")):
        raise InputError(
            f"{path} is not a USGS file of peak streamflow, or ends before its table: it has no "
            f"tab-separated columns {listing(_NEEDED)}. Download the tab-separated file again."
        )
    # Rows may lack their last, empty fields, so only the missing line end shows a cut.
    if len(lines) < 3 or (not text.endswith("\n") and lines[-1].count("\t") < lines[0].count("\t")):
        raise InputError(
            f"{path} has no peaks, or is cut short in its last line. Download it again."
        )
    table = io.StringIO("\n".join([lines[0], *lines[2:]]))  # the second line gives the widths
    raw = pd.read_csv(table, sep="\t", dtype=str, keep_default_na=False, index_col=False).fillna("")
    if len(sites := raw["site_no"][raw["site_no"].str.isdigit()].unique()) > 1:
        raise InputError(f"{path} holds the sites {listing(sites, 5)}. Download a file for each.")
    return raw


def _history(
    table: pd.DataFrame, flow: pd.Series, since: pd.Series
) -> tuple[dict[str, list[float]] | None, list[int]]:
    """Return the periods without a row that have a threshold, and the years that imply them."""
    years, historic = table["year"], table["historic"] & flow.notna()
    first = int(np.nanmin([years.min(), since.min()]))
    limits = pd.Series(np.inf, pd.RangeIndex(first, years.max() + 1))
    highest = since.notna() & flow.notna()
    for last, year, level in zip(since[highest], years[highest], flow[highest], strict=True):
        limits.loc[int(last) + 1 : year] = limits.loc[int(last) + 1 : year].clip(upper=level)
    # Within one gap of the gauging, any flood as great as the least historic one was noted.
    gauged = np.sort(years[~table["historic"]])
    gaps = np.searchsorted(gauged, years)
    for gap in np.unique(gaps[historic]):
        own, peaks = (values[historic & (gaps == gap)] for values in (years, flow))
        start = gauged[gap - 1] if gap else own.min()
        end = gauged[gap] if gap < len(gauged) else own.max()
        limits.loc[start:end] = limits.loc[start:end].clip(upper=peaks.min())
    limits = limits[np.isfinite(limits) & ~limits.index.isin(years)]
    if not len(limits):
        return None, []
    runs = limits.groupby(((limits.index.diff() != 1) | (limits.diff() != 0)).cumsum())
    periods: dict[str, list[float]] = {
        "start": [int(run.index[0]) for _, run in runs],
        "end": [int(run.index[-1]) for _, run in runs],
        "threshold": runs.first().tolist(),
    }
    return periods, years[historic | highest].tolist()
