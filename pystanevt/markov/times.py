"""Turn the times that users ask for into the steps of a fit."""

from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step, span_in_days
from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.settings import MAX_GAP, ChainSettings, StateSettings

_POINTS_ON_A_CURVE = 51
_NEARLY_WHOLE = 0.01

_Data = StateData[StateSettings]


def span_in_steps(prepared: _Data, name: str, span: Any) -> float:
    """Return a span of the user's time as a number of steps, which need not be whole."""
    step = prepared.clock.as_step()
    if isinstance(span, int | float | np.number) and span == 0:
        return 0.0
    if not isinstance(step, str):
        if isinstance(span, str):
            raise InputError(f"The fit's times are numbers, so {name} must be one, not {span!r}.")
        return options.number(name, span, 0) / step
    if span is None or isinstance(span, int | float | np.number):
        raise InputError(
            f'The fit\'s times are dates, so {name} needs a unit, like "30 days" or "2 years".'
        )
    return span_in_days(str(check_step(span))) / span_in_days(step)


def gap_of(prepared: _Data, name: str, span: Any) -> float:
    """Return a span as a gap of the model: for a chain, a whole number of steps."""
    steps = span_in_steps(prepared, name, span)
    if not isinstance(prepared.settings, ChainSettings):
        return steps
    if abs(steps - round(steps)) > _NEARLY_WHOLE * steps and not prepared.settings.round_times:
        raise InputError(
            f"{name}={span!r} is {steps:.4g} steps of "
            f"{prepared.clock.describe(prepared.time_name)}, and a chain has no state between its "
            "steps. Give a whole number of them."
        )
    return options.whole(f"The number of steps in {name}", round(steps), 0, MAX_GAP)


def one_gap(prepared: _Data, steps: Any, time: Any) -> np.ndarray:
    """Return the gap that one of ``steps`` and ``time`` gives; by default, one step."""
    if np.ndim(steps) or np.ndim(time):
        raise InputError("Give one time here. occupancy() takes several.")
    return np.ones(1, int) if steps is None and time is None else _gaps(prepared, steps, time)


def several_gaps(prepared: _Data, steps: Any, time: Any) -> np.ndarray:
    """Return the gaps that are listed, in order, or those from zero up to a single one."""
    gaps = _gaps(prepared, steps, time)
    if np.ndim(steps) or np.ndim(time):
        return np.unique(gaps)
    if gaps.dtype.kind == "i":
        return np.arange(gaps[0] + 1)
    return np.unique(gaps[0] * np.arange(_POINTS_ON_A_CURVE) / (_POINTS_ON_A_CURVE - 1))


def _gaps(prepared: _Data, steps: Any, time: Any) -> np.ndarray:
    if (steps is None) == (time is None):
        raise InputError("Give either steps or time=, to say how far ahead.")
    given = time if steps is None else steps
    if not len(listed := list(given) if np.ndim(given) else [given]):
        raise InputError("The list of times is empty: give at least one.")
    if time is None and isinstance(prepared.settings, ChainSettings):
        return np.array([options.whole("steps", count, 0, MAX_GAP) for count in listed])
    return np.array([gap_of(prepared, "time", span) for span in listed])
