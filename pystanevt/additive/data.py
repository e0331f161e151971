"""The prepared data of an additive model: its rows in order, its design and its priors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.additive.error_priors import default_priors, rho_parameter
from pystanevt.errors import InputError
from pystanevt.formula.covariates import complete_rows, left_out_notes, read_covariates
from pystanevt.formula.design import Design
from pystanevt.formula.periods import check_periods
from pystanevt.formula.terms import Formula
from pystanevt.inference.linear import LinearPredictor
from pystanevt.inference.parameters import (
    Parameter,
    ParameterTable,
    check_prior_names,
    sd_parameter,
)
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, has_column, labels
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.row_order import check_row_order
from pystanevt.inputs.timeline import Calendar, Timeline
from pystanevt.priors import Fixed, Prior
from pystanevt.stored import stored

# The widths of the default priors, in sds of the response.
COEFFICIENT_SD, SMOOTH_WIDTH = 2.5, 2.5
_LEAST_ROWS = 5


@stored
@dataclass(frozen=True)
class Record:
    """The complete rows in order of series and time. The timeline says where each came from."""

    calendar: Calendar
    timeline: Timeline
    frame: pd.DataFrame  # the covariates and the response
    steps: np.ndarray  # since the row before; infinite where a series starts

    @classmethod
    def of(cls, calendar: Calendar, timeline: Timeline, frame: pd.DataFrame) -> Self:
        """Return the record of clean covariates and responses, which are in the user's order."""
        timeline = timeline.keep(frame.notna().all(axis=1).to_numpy())
        if len(timeline.order) < _LEAST_ROWS:
            raise InputError(
                f"Only {len(timeline.order)} of {len(frame)} rows have all of {list(frame)}: "
                f"too few to fit. At least {_LEAST_ROWS} are needed."
            )
        rows = complete_rows(frame.take(timeline.order))
        return cls(calendar, timeline, rows, calendar.steps(timeline))

    @property
    def gaps(self) -> np.ndarray:
        """The steps between neighbours in a series."""
        return self.steps[np.isfinite(self.steps)]


@stored
@dataclass(frozen=True)
class AdditiveData:
    """``rows`` are all the clean rows, and ``table`` holds rho, sigma and the smooths' sds.

    With ``scored_one_step``, the criteria predict each row from those before it only.
    """

    rows: pd.DataFrame
    record: Record
    mean: LinearPredictor
    table: ParameterTable
    stated: dict[str, Prior]
    priors: dict[str, Prior]
    scored_one_step: bool = False

    @classmethod
    def read(
        cls,
        data: pd.DataFrame,
        formula: Formula,
        time: str | None,
        series: str | None,
        step: Any,
        stated: dict[str, Prior],
    ) -> Self:
        """Check the user's table, and prepare it."""
        y = measurements(column(data, formula.response))
        independent = stated.get("rho") == Fixed(0)
        try:
            calendar, placed, timeline = Calendar.learn(data, time, series, step)
        except InputError as error:
            if not (independent and time and column(data, time).duplicated().any()):
                raise
            raise InputError(
                f"{error} With rho=0 the fit needs no times, so you can also leave out time=."
            ) from None
        if not time and not independent:
            otherwise = " If the errors are independent, pass rho=0."
            check_row_order(data, timeline, used=formula.covariates, otherwise=otherwise)
        check_periods(data, [formula])
        rows = read_covariates(on_calendar(data, calendar, formula.covariates), [formula])
        rows[formula.response] = y
        record = Record.of(calendar, timeline, rows)
        for name, values in placed.items():
            rows[name] = values.array
        if np.ptp(y := record.frame[formula.response].to_numpy()) == 0:
            raise InputError(
                f"{formula.response!r} is constant, always {y[0]:g}: nothing can be fitted."
            )
        # A smooth of time takes up the wandering. Errors that competed with it would flatten it.
        wandering = not (independent or _has_smooth_of_time(formula, record))
        defaults = default_priors(record.gaps, y.std(), wandering=wandering)
        design = Design.learn(formula, record.frame).continued()
        return cls.build(rows, record, design, stated, defaults)

    @classmethod
    def build(
        cls,
        rows: pd.DataFrame,
        record: Record,
        design: Design,
        stated: dict[str, Prior],
        defaults: dict[str, Prior],
    ) -> Self:
        """Standardise the record, and resolve the priors. ``defaults`` has rho's and sigma's."""
        y = record.frame[design.formula.response].to_numpy()
        origin, unit = y.mean(), y.std()
        mean = LinearPredictor.build(
            "beta",
            design,
            record.frame,
            stated,
            origin=origin,
            unit=unit,
            default_sd=COEFFICIENT_SD,
        )
        if len(y) <= len(design.names) + 2:
            raise InputError(
                f"{len(y)} rows are too few for {len(design.names) + 1} coefficients. "
                "Use fewer terms."
            )
        smooths = (f"smooth_sd[{basis.name}]" for basis in design.bases)
        errors = defaults | stated
        blocks = {
            "rho": [rho_parameter(errors["rho"], record.gaps)],
            "log_sigma": [Parameter("sigma", errors["sigma"], np.log(unit), on_exp=True)],
            "log_smooth_sd": [sd_parameter(name, stated, unit, SMOOTH_WIDTH) for name in smooths],
        }
        table = ParameterTable(blocks)
        priors = mean.priors(stated) | {p.name: p.prior for p in table.parameters}
        check_prior_names(stated, list(priors), final=True)
        return cls(rows, record, mean, table, stated, priors)

    @property
    def formula(self) -> Formula:
        """The response and the terms."""
        return self.mean.design.formula

    @property
    def y(self) -> np.ndarray:
        """The response of the record's rows."""
        return self.record.frame[self.formula.response].to_numpy()

    @property
    def notes(self) -> list[str]:
        """What was left out."""
        return left_out_notes(self.rows, self.formula.response, len(self.y))

    @property
    def scaled(self) -> list[str]:
        return [name for name in self.priors if name != "rho"]

    @property
    def series(self) -> str | None:
        return self.record.calendar.series

    def describe(self) -> list[str]:
        calendar, gaps = self.record.calendar, self.record.gaps
        series = f" in {len(self.y) - len(gaps):,} series" if self.series else ""
        step = calendar.clock.describe(calendar.time) if calendar.time else "one row"
        missed = int(gaps.sum() - len(gaps)) if (gaps == gaps.round()).all() else 0
        holes = f", and {missed:,} steps have no observation" if missed else ""
        return [f"{len(self.y):,} rows{series}; a step is {step}{holes}"]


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
    table = pd.DataFrame(clean | others, index=data.index, copy=False)
    table.attrs.update(data.attrs)
    return table


def _has_smooth_of_time(formula: Formula, record: Record) -> bool:
    """Say whether an open smooth's covariate only rises, or only falls, within each series."""
    follows = np.isfinite(record.steps[1:])
    for smooth in formula.smooths:
        if smooth.has_line:
            changes = np.diff(smooth.variables[0].evaluate(record.frame))[follows]
            if changes.any() and ((changes >= 0).all() or (changes <= 0).all()):
                return True
    return False
