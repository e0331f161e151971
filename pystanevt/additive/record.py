"""The rows of an additive model: clean, complete, and in order of series and time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import complete_rows, read_covariates
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, has_column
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
        frame = read_covariates(with_clean_times(data, calendar), [model._formula])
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


def with_clean_times(data: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """Put the time column on the fit's clock, so that it is always the same as a covariate."""
    if calendar.clock.kind != "utc" or not has_column(data, str(calendar.time)):
        return data
    times = column(data, str(calendar.time))
    return data.assign(**{str(times.name): calendar.clock.clean(times)})


def steps_of(clock: Clock, timeline: Timeline) -> np.ndarray:
    """Return each sorted row's steps since the one before; infinite where a series starts."""
    return np.where(timeline.starts, np.inf, clock.in_steps(timeline.gaps)[0])
