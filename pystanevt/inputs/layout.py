"""How a model's rows lie in time and in series, so that they can be cut into folds."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.timeline import Calendar

_ROW_ORDER = "row order"


@dataclass(frozen=True)
class Layout:
    """Rows, indexed from 0, with each one's value, series and time in steps.

    Rows of one ``block`` stay together. A chain's values are places among its ``states``.
    ``settings`` are the model's arguments that must be held as they are for the whole table.
    """

    data: pd.DataFrame
    y: np.ndarray
    series: np.ndarray
    times: np.ndarray | None
    blocks: np.ndarray | None = None  # None where neighbours in time depend on each other
    states: int = 0
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_series(
        cls, data: pd.DataFrame, y: np.ndarray, time: str | None, series: str | None, step: Any
    ) -> Self:
        """Lay out the rows of a model that has its own ``time``, ``series`` and ``step``."""
        calendar, frame, _ = Calendar.learn(data, time, series, step)
        positions, settings = calendar.positions(frame), dict[str, Any]()
        if time is None:  # rows must keep their places when others are held out
            data, settings = data.assign(**{_ROW_ORDER: positions}), {"time": _ROW_ORDER, "step": 1}
        elif step is None:  # a fold's own gaps might suggest another step
            settings = {"step": calendar.clock.as_step()}
        times = positions / calendar.clock.step
        return cls(data, y, calendar.codes(frame), times, settings=settings)


def check_own_time(given: str | None, own: str | None) -> None:
    """Refuse a column of times that is given to cross-validation in place of the model's own."""
    if given not in (None, own):
        raise InputError(
            "This model has its own time. Leave time= out here, and give it to the model."
        )
