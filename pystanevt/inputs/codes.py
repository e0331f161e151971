"""Catch missing-value codes, such as -9999, that were left among measurements."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import cite, numbers

_REPEATED_DIGITS = [
    float(digit * length + decimals)
    for digit, lengths in (("9", range(2, 10)), ("8", range(3, 7)), ("7", range(3, 7)))
    for length in lengths
    for decimals in ("", ".9", ".99", ".999")
]
_INTEGER_LIMITS = [32767, 32768, 65535, 2147483647, 2147483648]
_MAGNITUDES = np.array(_REPEATED_DIGITS + _INTEGER_LIMITS)
# 99 is too common a measurement to suspect; -99 is not.
_CODES = np.concatenate([-_MAGNITUDES, _MAGNITUDES[_MAGNITUDES != 99]])
_RANGES_FOR_A_CODE = 3
_RANGES_FOR_ANY_VALUE = 1e6


def measurements(series: pd.Series, known: Sequence[float] = ()) -> np.ndarray:
    """Return a column as floats, refusing values that can only be codes.

    ``known`` are sound values of the same quantity, for judging a short column.
    """
    values = numbers(series)
    some = np.concatenate([values[:: len(values) // 1000 + 1], known])
    some = np.sort(some[~np.isnan(some)])
    # Only the ends can be far out, so most columns pass without a search.
    if len(some) >= 3:
        ends = np.array(
            [np.fmin.reduce(values, initial=some[0]), np.fmax.reduce(values, initial=some[-1])]
        )
        low, high = some[len(some) // 4], some[-1 - len(some) // 4]
        far = np.maximum(low - ends, ends - high) > _RANGES_FOR_ANY_VALUE * (high - low)
        if not (far | (ends[:, None] == _CODES).any(axis=1) | (np.abs(ends) > 1e19)).any():
            return values
    pool = np.concatenate([values[~np.isnan(values)], known])
    wrong = _far_codes(values, pool) | _fill_values(values, pool)
    if wrong.any():
        raise InputError(
            f"Column {series.name!r} has {cite(series, wrong)}, far from its other values. "
            "That looks like a code for missing data: replace it with NaN. "
            "If it is a real measurement, change its last digit or the column's unit."
        )
    return values


def _far_codes(values: np.ndarray, pool: np.ndarray) -> np.ndarray:
    rest = pool[~np.isin(pool, _CODES)]
    if len(rest) < 2 or (low := rest.min()) == (high := rest.max()):
        return np.zeros(len(values), bool)
    far = np.maximum(low - values, values - high) > _RANGES_FOR_A_CODE * (high - low)
    # Flows and rainfalls spread widely, but are never negative.
    return np.isin(values, _CODES) & (far | ((values < 0) & (low >= 0)))


def _fill_values(values: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Find fills such as netCDF's 9.97e36: one or two values that dwarf the rest."""
    distinct = np.unique(pool)
    if len(distinct) < 5:
        return np.zeros(len(values), bool)
    low, high = distinct[1], distinct[-2]
    return np.maximum(low - values, values - high) > _RANGES_FOR_ANY_VALUE * (high - low)
