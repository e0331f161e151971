"""The ``years`` for which a threshold was watched, by unit, covariates and level."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.exceedances import PeakSettings
from pystanevt.extremes.data.observations import SHARED
from pystanevt.extremes.records.record import Record
from pystanevt.formula.covariates import distinct_rows, read_covariates, read_like
from pystanevt.inputs.columns import cite, column, label_codes, numbers
from pystanevt.inputs.dates import days_in_months
from pystanevt.inputs.options import listing
from pystanevt.inputs.tables import calendar_columns, years_of

_MOST_EXACT_ROWS = 5000
_CELLS = 500
_LEAST_BIAS, _LEAST_Z = 0.1, 3


def observed_years(record: Record, usable: np.ndarray) -> np.ndarray:
    """Return the share of its season for which each usable row in the seasons stands."""
    seasons = record.season_of(np.arange(len(record.rows)))
    days, seasons = record.spans[seasons >= 0][usable], seasons[seasons >= 0][usable]
    years = days / record.seasons["days"].to_numpy()[seasons]
    return years / np.maximum(np.bincount(seasons, years), 1)[seasons]


def weighted_by_month(
    months: np.ndarray, years: np.ndarray, peaks: np.ndarray
) -> np.ndarray | None:
    """Return the rows' ``years``, weighted by how often peaks come in their ``months``.

    A gauge that is shut in dry summers misses few peaks, so its winters are worth whole years.
    ``peaks`` holds the month of each peak. The result is None unless the rate is clearly biased.
    """
    observed = np.bincount(months, years, 12)
    seen = observed > 0
    lengths = days_in_months(np.arange(12), "noleap") * seen
    lengths = lengths / lengths.sum()
    rates = np.bincount(peaks, minlength=12) / np.where(seen, observed, 1)
    balanced, plain = lengths @ rates, len(peaks) / observed.sum()
    # The variance of their difference, if peaks came at one rate all year.
    variance = plain * (np.sum(lengths[seen] ** 2 / observed[seen]) - 1 / observed.sum())
    if abs(balanced - plain) <= max(_LEAST_BIAS * plain, _LEAST_Z * np.sqrt(abs(variance))):
        return None
    # A month without a peak keeps a little time, since every row needs some.
    return years * np.maximum(rates[months] / balanced, 1e-6)


def rate_varies_within_years(settings: PeakSettings, rows: pd.DataFrame, years: np.ndarray) -> bool:
    """Say whether the threshold or a term of the rate may already stand for the season."""
    for x, period in _quantities(settings, rows):
        within = x - pd.Series(x).groupby(years).transform("mean").to_numpy()
        if np.ptp(x) and (within.var() > 0.1 * x.var() or (period and within.any())):
            return True
    return False


def refuse_unexposed_years(exposure: pd.DataFrame, years: pd.Index) -> None:
    """Refuse peaks in calendar years that the user's table of exposure does not reach."""
    if "year" not in calendar_columns(exposure):
        return
    # A water year may differ by one from the calendar's.
    first, last = exposure["year"].min() - 1, exposure["year"].max() + 1
    if len(outside := years[(years < first) | (years > last)].unique()):
        raise InputError(f"Some peaks lie where exposure has no years: {listing(outside, 5)}.")


def stated_exposure(
    settings: PeakSettings, table: pd.DataFrame, peaks: pd.DataFrame, own: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the user's table of exposure, and the peaks with their ``own`` rows read like it."""
    name, years = settings.threshold_column, years_of(table, "exposure")
    frame = read_covariates(table, settings.rate_formulas)
    if isinstance(settings.threshold, str) and settings.point_process:
        y = peaks[settings.common.response].to_numpy()
        frame[name] = settings.between_steps(numbers(column(table, name)), y)
    else:
        frame[name] = peaks[name].iloc[0]
    for name in settings.rate_covariates:
        peaks[name] = read_like(own, frame, [name])[name].array
        if frame[name].dtype.kind == "f":
            values = np.unique(frame[name][years > 0])
            slack = np.diff(values).max(initial=0) * 0.999
            outside = ~peaks[name].between(values[0] - slack, values[-1] + slack).to_numpy()
            if outside.any():
                raise InputError(
                    f"Some peaks lie where exposure has no years: {name} is "
                    f"{cite(peaks[name], outside)}."
                )
    return summed(settings, frame, np.full(len(frame), SHARED), years), peaks


def summed(
    settings: PeakSettings, frame: pd.DataFrame, units: np.ndarray, years: np.ndarray
) -> pd.DataFrame:
    """Sum the years of each unit's equal rows. If many differ, near ones count as equal."""
    rows = frame[list(dict.fromkeys([*settings.rate_covariates, settings.threshold_column]))]
    first, groups = distinct_rows(rows, units)
    if len(first) > _MOST_EXACT_ROWS:
        first, groups = distinct_rows(pd.DataFrame({"unit": units}), *_cells(settings, rows))
        # The middle row stands for its cell, so that errors cancel.
        sizes = np.bincount(groups)
        first = np.argsort(groups, kind="stable")[np.cumsum(sizes) - sizes + sizes // 2]
    table = rows.iloc[first].assign(years=np.bincount(groups, years))
    return table.set_axis(pd.Index(units[first], name="unit"))


def _cells(settings: PeakSettings, rows: pd.DataFrame) -> list[Any]:
    """Cut the threshold and each of the formulas' numbers into narrow cells."""
    cells, quantities = [], []
    for values, period in _quantities(settings, rows):
        if values.dtype.kind == "i":  # the codes of labels
            cells.append(values)
        else:
            quantities.append(values % period if period else values)
    return cells + [np.round((x - x.min()) / (np.ptp(x) or 1) * _CELLS) for x in quantities]


def _quantities(settings: PeakSettings, rows: pd.DataFrame) -> list[tuple[np.ndarray, Any]]:
    """Return the threshold and the values of the rate's terms, each with its period or None."""
    found: list[tuple[np.ndarray, Any]] = [(rows[settings.threshold_column].to_numpy(float), None)]
    for formula in settings.rate_formulas:
        factors = [(factor, None) for term in formula.terms for factor in term]
        for factor, period in factors + [(f, s.period) for s in formula.smooths for f in s.factors]:
            if factor.column and rows[factor.column].dtype == "category":
                found.append((label_codes(rows[factor.column]), None))
            else:
                found.append((np.asarray(factor.evaluate(rows), float), period))
    return found
