"""The time spent in each state up to a horizon, and what it costs or is worth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov.data.settings import StateSettings, place_of
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.tables import at_each_setting, summary_table
from pystanevt.markov.times import gap_of, span_in_steps


def time_in_state(
    fit: StateParts,
    horizon: Any,
    *,
    start: Any,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the expected time in each state, from now until a horizon.

    A chain's step counts for the state in which it begins.

    Parameters
    ----------
    horizon : float or str
        In the time column's units; for dates, as text such as ``"5 years"``.
    start : state, dict or pandas.Series
        The state now, or a weight for each state.
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``mean median lower upper unit``.
    """
    settings, span = fit.prepared.settings, gap_of(fit.prepared, "horizon", horizon)
    first = settings.probabilities(start)
    found = at_each_setting(
        fit, at, lambda kernel: first @ kernel.time_spent(span, 0), settings.index
    )
    return summary_table(fit, *found, interval, per_draw, in_time=True)


def rewards(
    fit: StateParts,
    values: Any,
    horizon: Any,
    *,
    start: Any,
    discount: float = 0,
    per: Any = None,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the expected total of a cost or a utility that accrues in each state.

    Parameters
    ----------
    values : dict, pandas.Series, list or pandas.DataFrame
        What each state costs or yields in one unit of time. Every state needs a value. For several
        rewards, give a table with a row for each state, or a dict of such dicts.
    horizon, start
        As in `time_in_state`.
    discount : float
        A reward at the time t counts for exp(-discount * t). For 3.5% compounded once in each
        unit of time, give ``numpy.log(1.035)``.
    per : float or str, optional
        The unit of time of ``values`` and ``discount``. By default it is that of the time column;
        for dates you must give it, like ``"1 year"``.
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By reward: ``mean median lower upper``.
    """
    prepared, table = fit.prepared, _by_state(values, fit.prepared.settings)
    if per is None and prepared.clock.kind != "number":
        raise InputError(
            "The fit's times are dates, so say what span the values and the discount are for, "
            'like per="1 year".'
        )
    unit = 1 if per is None else per
    steps_in_unit = options.number("per", span_in_steps(prepared, "per", unit), 0)
    rate = options.number("discount", discount, -1e-300, 1) / steps_in_unit
    span, first = gap_of(prepared, "horizon", horizon), prepared.settings.probabilities(start)
    amounts = table.to_numpy() / steps_in_unit / prepared.duration[0]
    found = at_each_setting(
        fit, at, lambda kernel: first @ kernel.time_spent(span, rate) @ amounts, table.columns
    )
    return summary_table(fit, *found, interval, per_draw)


def _by_state(values: Any, settings: StateSettings) -> pd.DataFrame:
    """Return a column for each reward, with the states in order."""
    several = isinstance(values, Mapping) and all(
        np.ndim(v) or isinstance(v, Mapping) for v in values.values()
    )
    columns = (
        dict(values.items()) if several or isinstance(values, pd.DataFrame) else {"total": values}
    )
    table = {}
    for name, given in columns.items():
        if not hasattr(given, "items") and np.shape(given) == (len(settings.states),):
            given = dict(zip(settings.states, given, strict=True))
        items = given.items() if hasattr(given, "items") else ()
        found = {place_of(state, settings.states): value for state, value in items}
        if lacking := [state for at, state in enumerate(settings.states) if at not in found]:
            raise InputError(
                f"values must give a number for every state, but lacks {options.listing(lacking)}. "
                "Give 0 for a state that costs or yields nothing."
            )
        table[name] = [options.number("Each of values", found[at]) for at in sorted(found)]
    if not table:
        raise InputError("values is empty: give a number for every state.")
    return pd.DataFrame(table).rename_axis(columns="reward")
