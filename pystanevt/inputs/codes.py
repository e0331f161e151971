"""Replace the missing-value codes that the user declares, and catch those that were left."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import cite, column, numbers, parse_numbers
from pystanevt.inputs.frames import DECLARED

Missing = float | Sequence[float] | Mapping[str, float | Sequence[float]] | None

_REPEATED_DIGITS = [
    float(digit * length + decimals)
    for digit, lengths in (("9", range(2, 10)), ("8", range(3, 7)), ("7", range(3, 7)))
    for length in lengths
    for decimals in ("", ".9", ".99", ".999", f".{digit}", f".{digit * 2}")
]
_SHORT_LIMITS = [limit / scale for limit in (32767, 32768, 65535) for scale in (1, 10, 100)]
_MAGNITUDES = np.unique([*_REPEATED_DIGITS, *_SHORT_LIMITS, 2147483647, 2147483648])
# 99 is too common a measurement to suspect; -99 is not.
_CODES = np.sort(np.concatenate([-_MAGNITUDES, _MAGNITUDES[_MAGNITUDES != 99]]))
_RANGES_FOR_A_CODE = 3
_RANGES_FOR_A_RARE_CODE = 10
_RANGES_FOR_ANY_VALUE = 1e6
_VALUES_IN_A_TAIL = 10


def declare(table: pd.DataFrame, missing: Missing) -> pd.DataFrame:
    """Return the table with NaN for the stated codes, and marked so that no others are sought."""
    if missing is None:
        return table
    names: list[Any] = [*table.columns, *filter(None, table.index.names)]
    stated = missing if isinstance(missing, Mapping) else dict.fromkeys(names, missing)
    table = table.copy(deep=False)
    for name, given in stated.items():
        codes = read_codes(given)
        series = column(table, name)
        if (
            series.dtype.kind not in "mM"
            and (found := match(parse_numbers(series)[0], codes)).any()
        ):
            table[name] = series.mask(found).array
    table.attrs = {**table.attrs, DECLARED: [*table.attrs.get(DECLARED, ()), *map(str, stated)]}
    return table


def read_codes(given: Any) -> np.ndarray:
    """Return the sorted codes of one column."""
    codes = list(given) if np.ndim(given) else [given]
    if any(isinstance(code, bool) or not isinstance(code, Real) for code in codes):
        raise InputError(
            "missing must list the codes for missing data, like [-9999] or {'flow': [-9999]}, or "
            f"be [] if there are none, not {given!r}."
        )
    return np.sort(np.array(codes, float))


def match(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Mark the values that equal one of some sorted codes but for rounding, as 9999 x 0.1 does."""
    if not len(codes):
        return np.zeros(np.shape(values), bool)
    nearest = codes[np.searchsorted((codes[1:] + codes[:-1]) / 2, values)]
    slack = 2e-7 * np.abs(nearest)
    # The cap keeps a round 10,000,000 apart from 9,999,999.
    return np.abs(values - nearest) <= np.where(slack < 1e3, np.minimum(slack, 4e-4), slack)


def measurements(series: pd.Series, known: Sequence[float] = (), *, tail: int = 0) -> np.ndarray:
    """Return a column as floats, refusing values that look like codes unless those are declared.

    ``known`` are the fitted values of the same quantity, if these are new rows. ``tail`` is the
    end that is modelled, where a code does most harm: 1 the upper, -1 the lower, and 0 both.
    """
    values = numbers(series)
    if str(series.name) in series.attrs.get(DECLARED, ()):
        return values
    some = np.concatenate([values[:: len(values) // 1000 + 1], known])
    some = np.sort(some[~np.isnan(some)])
    # Only the ends can be far out, so most columns pass without a search.
    if len(some) >= 3:
        ends = np.array(
            [np.fmin.reduce(values, initial=some[0]), np.fmax.reduce(values, initial=some[-1])]
        )
        low, high = some[len(some) // 4], some[-1 - len(some) // 4]
        far = np.maximum(low - ends, ends - high) > _RANGES_FOR_ANY_VALUE * (high - low)
        if not (far | match(ends, _CODES) | (np.abs(ends) > 1e19)).any():
            return values
    pool = np.concatenate([values[~np.isnan(values)], known])
    wrong = _far_codes(values, pool, tail, new=len(known) > 0) | _fill_values(values, pool)
    if wrong.any():
        codes = ", ".join(dict.fromkeys(f"{code:.10g}" for code in np.unique(values[wrong])))
        name = str(series.name)
        advice = (
            "replace it with NaN. If it is a real value, pass a DataFrame with "
            f"attrs[{DECLARED!r}] = [{name!r}]."
            if len(known)
            else f"replace it with NaN, or pass missing={{{name!r}: [{codes}]}}. If it is a real "
            f"measurement, pass missing={{{name!r}: []}}."
        )
        raise InputError(
            f"Column {series.name!r} has {cite(series, wrong)}, far from its other values. "
            f"That looks like a code for missing data: {advice}"
        )
    return values


def _far_codes(values: np.ndarray, pool: np.ndarray, tail: int, *, new: bool) -> np.ndarray:
    rest = np.unique(pool[~match(pool, _CODES)])
    if len(rest) < 2:
        return np.zeros(len(values), bool)
    low, high = rest[0], rest[-1]
    below = above = _RANGES_FOR_A_CODE * (high - low)
    # A code may lie near the whole range, and yet far beyond where the tail dies out.
    if len(rest) >= 2 * _VALUES_IN_A_TAIL:
        if tail >= 0:
            above = max(_RANGES_FOR_A_CODE * (high - rest[-_VALUES_IN_A_TAIL]), (high - low) / 2)
        if tail <= 0:
            below = max(_RANGES_FOR_A_CODE * (rest[_VALUES_IN_A_TAIL - 1] - low), (high - low) / 2)
    # Flows and rainfalls spread widely, but are never negative.
    far = (values > high + above) | (values < low - below) | ((values < 0) & (low >= 0))
    suspect = match(values, _CODES) & far
    if new:  # a question is often asked well beyond the data
        return suspect & ~((values > 0) & (values < min(1000, 10 * max(high, -low))))
    # A lone 888 is likelier to be a great flood than a code.
    rare = suspect & (values > 100) & (values < 900)
    if rare.sum() == 1:
        suspect[rare] = values[rare] > high + _RANGES_FOR_A_RARE_CODE * (high - low)
    return suspect


def _fill_values(values: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Find fills such as netCDF's 9.97e36: one or two values that dwarf the rest."""
    distinct = np.unique(pool)
    if len(distinct) < 5:
        return np.zeros(len(values), bool)
    low, high = distinct[1], distinct[-2]
    return np.maximum(low - values, values - high) > _RANGES_FOR_ANY_VALUE * (high - low)
