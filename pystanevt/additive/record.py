"""The rows of an additive model: clean, complete, and in order of series and time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import complete_rows, read_covariates
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, has_column, labels
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.timeline import Calendar, Timeline

if TYPE_CHECKING:
    from pystanevt.additive.model import GaussianAR1

_LEAST_ROWS = 5


@dataclass(frozen=True)
class Record:
    """The complete rows in order: their covariates and response, and where each came from."""

    calendar: Calendar
    frame: pd.DataFrame
    y: np.ndarray
    timeline: Timeline
    steps: np.ndarray  # since the row before; infinite where a series starts

    @classmethod
    def read(
        cls, model: "GaussianAR1", data: pd.DataFrame, clock: Clock | None = None
    ) -> tuple[Self, pd.DataFrame]:
        """Return the record, and all the rows as a clean table, which gives it again."""
        response = measurements(column(data, model._response))
        if clock is None:
            calendar, placed, timeline = Calendar.learn(data, model.time, model.series, model.step)
        else:
            calendar = Calendar(model.time, model.series, clock)
            timeline = calendar.arrange(placed := calendar.read(data))
        frame = read_covariates(
            on_calendar(data, calendar, model._formula.covariates), [model._formula]
        )
        frame[model._response] = response
        timeline = timeline.keep(frame.notna().all(axis=1).to_numpy())
        if len(timeline.order) < _LEAST_ROWS:
            raise InputError(
                f"Only {len(timeline.order)} of {len(frame)} rows have all of {list(frame)}: "
                f"too few to fit. At least {_LEAST_ROWS} are needed."
            )
        rows = complete_rows(frame.take(timeline.order))
        record = cls(
            calendar,
            rows,
            rows[model._response].to_numpy(),
            timeline,
            steps_of(calendar.clock, timeline),
        )
        for name, values in placed.items():
            frame[name] = values.array
        return record, frame


def on_calendar(data: pd.DataFrame, calendar: Calendar, covariates: list[str]) -> pd.DataFrame:
    """Clean a time or a series that is a covariate too, so that it always reads the same."""
    clean: dict[str, Any] = {}
    if calendar.series in covariates and has_column(data, str(calendar.series)):
        clean[str(calendar.series)] = labels(column(data, str(calendar.series)))
    if calendar.time in covariates and has_column(data, str(calendar.time)):
        times = column(data, str(calendar.time))
        # Dates count in years, so a number is welcome in their place.
        if calendar.clock.kind == "number" or looks_like_dates(times):
            clean[str(calendar.time)] = calendar.clock.clean(times)
    others = {name: column(data, name).array for name in covariates if name not in clean}
    return pd.DataFrame(clean | others, index=data.index, copy=False)


def steps_of(clock: Clock, timeline: Timeline) -> np.ndarray:
    """Return each sorted row's steps since the one before; infinite where a series starts."""
    return np.where(timeline.starts, np.inf, clock.in_steps(timeline.gaps)[0])
