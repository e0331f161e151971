"""Reduce runs of exceedances to their peaks, and measure how much they cluster."""

from numbers import Real
from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.extremes.records.record import Record
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step, span_in_days

DEFAULT_RUN = 3  # days, or steps where there are no dates


def check_run(decluster: Any) -> bool | float | str:
    """Return ``decluster`` as True, False, a number of steps, or a span as text."""
    if isinstance(decluster, bool | np.bool_):
        return bool(decluster)
    if isinstance(decluster, Real):
        return options.number("decluster", decluster, 0)
    try:
        span_in_days(text := str(check_step(decluster)))
    except InputError:
        raise InputError(
            'decluster must be True, False, a number of steps or a span like "3 days", '
            f"not {decluster!r}."
        ) from None
    return text


def run_in_days(run: bool | float | str, record: Record, window: float | None = None) -> float:
    """Return the most days that can lie between two exceedances of one cluster."""
    if run is False:
        return 0.0
    # A list of peaks has no step of its own, so there a number counts days.
    step = min(record.step, 1) if record.lists_events else record.step
    # Two weeks running may be one event, but two months are not.
    default = max(DEFAULT_RUN, step if step < 15 else 0, window or 0)
    days = default if run is True else span_in_days(run) if isinstance(run, str) else run * step
    # A clock change, or a long month, must not split a cluster.
    return days + 0.1 * min(step, days, 31)


def cluster_peaks(
    values: np.ndarray, times: np.ndarray, run: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the place of each cluster's first largest value, and its size. ``times`` rise."""
    starts = np.flatnonzero(np.diff(times, prepend=-np.inf) > run)
    sizes = np.diff(starts, append=len(times))
    if not len(starts):
        return starts, sizes
    tops = np.flatnonzero(values == np.repeat(np.maximum.reduceat(values, starts), sizes))
    return tops[np.searchsorted(tops, starts)], sizes


def intervals_estimate(places: np.ndarray) -> float:
    """Return Ferro and Segers' extremal index, from the exceedances' places among the rows."""
    gaps = np.diff(places).astype(float)
    if not len(gaps):
        return np.nan
    first, second = (gaps, gaps**2) if gaps.max() <= 2 else (gaps - 1, (gaps - 1) * (gaps - 2))
    return min(1.0, float(2 * first.mean() ** 2 / second.mean()))
