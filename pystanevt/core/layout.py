"""How a model's rows lie in time and in series, so that they can be cut into folds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.timeline import Calendar

_ROW_ORDER = "row order"


@dataclass(frozen=True)
class Layout:
    """A model and its rows, indexed from 0, with each row's value, series and time in steps.

    Rows of one ``block`` stay together. A chain's values are places among its ``states``.
    """

    model: Any
    data: pd.DataFrame
    y: np.ndarray
    series: np.ndarray
    times: np.ndarray | None
    blocks: np.ndarray | None = None  # None where neighbours in time depend on each other
    states: int = 0

    @classmethod
    def of_series(
        cls, model: Any, data: pd.DataFrame, time: str | None, y: np.ndarray, states: int = 0
    ) -> Self:
        """Lay out the rows of a model that has its own ``time``, ``series`` and ``step``."""
        if time not in (None, model.time):
            raise InputError(
                "This model has its own time. Leave time= out here, and give it to the model."
            )
        calendar, frame, _ = Calendar.learn(data, model.time, model.series, model.step)
        positions = calendar.positions(frame)
        if model.time is None:  # rows must keep their places when others are held out
            model, data = (
                replace(model, time=_ROW_ORDER, step=1),
                data.assign(**{_ROW_ORDER: positions}),
            )
        elif model.step is None:  # a fold's own gaps might suggest another
            model = replace(model, step=calendar.clock.as_step())
        return cls(
            model, data, y, calendar.codes(frame), positions / calendar.clock.step, states=states
        )
