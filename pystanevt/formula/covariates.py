"""Read the columns that formulas name into a clean table of floats and labels."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.terms import Formula, covariates_of
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import (
    cite,
    column,
    is_span,
    label_codes,
    labels,
    parse_numbers,
    refuse_empty,
    units_hint,
)
from pystanevt.inputs.dates import (
    CALENDAR_YEARS,
    DAYS_IN_YEAR,
    dates,
    looks_like_dates,
    refuse_packed_dates,
    serial_dates_hint,
)
from pystanevt.inputs.frames import DECLARED
from pystanevt.inputs.options import listing

_YEARS_AROUND = 200  # serial dates are suspected if they fall so near the fitted years
_LEAST_PACKED_DATES = 5  # fewer numbers may look like dates by chance


def read_covariates(data: pd.DataFrame, formulas: Iterable[Formula]) -> pd.DataFrame:
    """Return the covariates, each as floats or as labels. Dates become years."""
    formulas = list(formulas)
    clean: dict[str, Any] = {}
    for name in covariates_of(*formulas):
        series = column(data, name)
        refuse_empty(series, "Fill it in, or drop it from the formula.")
        if holds_labels(series, formulas):
            clean[name] = labels(series)
            continue
        clean[name] = _quantities(series)
        if any(factor.column == name for formula in formulas for factor in formula.factors):
            _refuse_packed_dates(series, clean[name])
    return pd.DataFrame(clean, index=data.index, copy=False)


def holds_labels(series: pd.Series, formulas: Iterable[Formula]) -> bool:
    """Say whether the formulas take a column as labels, and not as numbers."""
    factors = (factor for formula in formulas for factor in formula.factors)
    uses = [factor for factor in factors if series.name in factor.columns.values()]
    declared = [factor.as_labels for factor in uses]
    if all(declared) or (all(factor.column for factor in uses) and _holds_words(series)):
        return True
    if any(declared):
        raise InputError(f"{series.name!r} is used both as labels and as numbers: copy the column.")
    return False


def read_like(
    new: pd.DataFrame,
    fitted: pd.DataFrame,
    names: Iterable[str],
    *,
    random_groups: Collection[str] = (),
) -> pd.DataFrame:
    """Return the named columns of ``new``, read as those of the ``fitted`` rows were.

    Only the ``random_groups`` may have new levels, which come after the fitted ones.
    """
    clean: dict[str, Any] = {}
    for name in names:
        series, known = column(new, name), fitted[name]
        if isinstance(known.dtype, pd.CategoricalDtype):
            found = labels(series)
            levels = known.cat.categories
            if name in random_groups:
                levels = levels.append(found.categories.difference(levels))
            clean[name] = found.set_categories(levels)
            if (unseen := pd.isna(clean[name]) & ~pd.isna(found)).any():
                raise InputError(
                    f"Column {name!r} has {cite(series, unseen)}, a level that the fit has not "
                    f"seen. Its levels are: {listing(known.cat.categories)}."
                )
        else:
            clean[name] = _quantities(series, known)
    return pd.DataFrame(clean, index=new.index, copy=False)


def complete_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that lack nothing, with only the levels that they use."""
    whole = frame.notna().all(axis=1).to_numpy()
    kept = frame.copy(deep=False) if whole.all() else frame[whole].copy()
    for name in kept.select_dtypes("category"):
        kept[name] = kept[name].cat.remove_unused_categories()
    return kept


def distinct_rows(frame: pd.DataFrame, *more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of each set of rows that are equal, in ``more`` too, and each row's set."""
    groups = np.zeros(len(frame), np.int64)
    keys: list[Any] = [*(series for _, series in frame.items()), *more]
    for values in keys:
        codes, distinct = pd.factorize(values)
        groups = pd.factorize(groups * (len(distinct) + 1) + codes + 1)[0]
    # Sets are numbered as they first appear.
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1)), groups


def in_value_order(frame: pd.DataFrame) -> np.ndarray:
    """Return the places of clean rows in an order that depends only on their values."""
    keys = [
        values.to_numpy() if values.dtype.kind == "f" else label_codes(values)
        for _, values in frame.items()
    ]
    return np.lexsort(keys) if keys else np.arange(len(frame))


def _holds_words(series: pd.Series) -> bool:
    """Tell a factor from a column of numbers with some bad entries, which must be refused."""
    if series.dtype.kind in "biuf" or looks_like_dates(series) or is_span(series):
        return False
    values, foreign = parse_numbers(series)
    words = pd.Series(pd.unique(series[foreign]), dtype=object).astype(str)
    numerals = words.str.fullmatch(r"\s*[-+\u2212<>]?\s*\d[\d.,\s']*").sum()
    numerals += len(np.unique(values[~np.isnan(values)]))
    if numerals and numerals < len(words):
        return True
    if numerals and len(words):
        raise InputError(
            f"Column {series.name!r} mixes numbers with text: {cite(series, foreign)}."
            f"{units_hint(foreign)} Correct any wrong values or set them to NaN; if its values are "
            f"labels, write C({_as_written(series.name)})."
        )
    return not numerals and bool(len(words))


def _quantities(series: pd.Series, fitted: pd.Series | None = None) -> np.ndarray:
    first, last = CALENDAR_YEARS
    fitted_years = fitted is not None and first <= fitted.min() <= fitted.max() <= last
    if not looks_like_dates(series):
        if fitted_years:  # or 20100101 would be taken for a year
            refuse_packed_dates(series)
        values = measurements(series, () if fitted is None else (fitted.min(), fitted.max()))
        if fitted is not None and fitted_years:
            _refuse_serial_dates(series, values, fitted)
        return values
    if fitted is None:
        return dates(series).years()
    when, months = dates(series), 12 * fitted.dropna().to_numpy()[:1000]
    years = when.years(monthly=bool(np.abs(months - months.round()).max() < 1e-9))
    # Dates are fitted as years, so those are the only numbers that a date can stand for.
    usual = when.calendar == "standard" and not ((years < first) | (years > last)).any()
    if usual and not fitted_years:
        raise InputError(
            f"{series.name!r} was fitted as numbers, from {fitted.min():g} to {fitted.max():g}, "
            "and here it holds dates. Give numbers on the same scale, or convert the column to "
            "dates and fit again."
        )
    return years


def _refuse_serial_dates(series: pd.Series, values: np.ndarray, fitted: pd.Series) -> None:
    """Refuse numbers that are far too large for years, and are likely dates if they count days."""
    years = 1900 + values / DAYS_IN_YEAR
    near = (years > fitted.min() - _YEARS_AROUND) & (years < fitted.max() + _YEARS_AROUND)
    serial, name = near & (values > 2 * CALENDAR_YEARS[1]), str(series.name)
    if serial.any() and name not in series.attrs.get(DECLARED, ()):
        raise InputError(
            f"{name!r} was fitted from {fitted.min():g} to {fitted.max():g}, as dates or years "
            f"are, and here it has {cite(series, serial)}."
            + serial_dates_hint(pd.Series(values, series.index, name=name)[serial])
            + f" If they are real values, pass a DataFrame with attrs[{DECLARED!r}] = [{name!r}]."
        )


def _refuse_packed_dates(series: pd.Series, values: np.ndarray) -> None:
    large = np.nanmax(values, initial=0) > 1e5  # which years never are
    if large and len(pd.unique(values)) >= _LEAST_PACKED_DATES:
        term = f"I(1 * {_as_written(series.name)})"
        refuse_packed_dates(series, f" If they are plain numbers, write {term}.")


def _as_written(name: object) -> str:
    """Return a column's name as a formula needs it."""
    return str(name) if str(name).isidentifier() else f"`{name}`"


def typical_values(frame: pd.DataFrame) -> dict[str, Any]:
    """Return each clean column's mean, or its first level."""
    return {
        str(name): values.mean() if values.dtype.kind == "f" else values.cat.categories[0]
        for name, values in frame.items()
    }


def left_out_notes(frame: pd.DataFrame, response: str, kept: int) -> list[str]:
    """Say how many of the clean rows lack the response, and how many a covariate."""
    unobserved = int(frame[response].isna().sum())
    counts = {repr(response): unobserved, "a covariate": len(frame) - kept - unobserved}
    return [f"Left out {n} row(s) where {what} is missing." for what, n in counts.items() if n]
