"""Read a record, or a list of peaks, into the peaks and the exposure of a threshold model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.exceedances import PeakSettings, SortedRows
from pystanevt.extremes.data.exposure import (
    observed_years,
    refuse_unexposed_years,
    stated_exposure,
    summed,
)
from pystanevt.extremes.data.observations import (
    LEAST_EVENTS,
    SHARED,
    Events,
    Observations,
    Sample,
    UnpassedLevels,
)
from pystanevt.extremes.records.peaks import refuse_unnamed_season
from pystanevt.extremes.records.record import Record
from pystanevt.formula.covariates import complete_rows, left_out_notes, read_covariates
from pystanevt.inputs.tables import thaw
from pystanevt.stored import stored

LEAST_ROWS_A_YEAR = 11  # a table with fewer is a list of peaks


@stored
@dataclass(frozen=True)
class Peaks(Sample):
    """A row for each peak. ``run`` is the run length by which the ``exceedances`` were reduced."""

    settings: PeakSettings
    exceedances: int
    run: float

    @classmethod
    def of(
        cls,
        settings: PeakSettings,
        rows: pd.DataFrame,
        exposure: pd.DataFrame,
        units: np.ndarray,
        exceedances: int,
        run: float,
        notes: list[str],
    ) -> Self:
        """Return the sample of clean peaks, each in a unit, and a table of exposure by unit."""
        common, name = settings.common, settings.threshold_column
        y, sign = rows[common.response].to_numpy(), common.sign
        half = sign * common.resolution / 2
        near = sign * np.maximum(sign * (y - half), sign * rows[name].to_numpy())
        columns = exposure.index.to_numpy(), exposure[name].to_numpy(), exposure["years"].to_numpy()
        events, levels = Events(rows, units, near, y + half), UnpassedLevels(exposure, *columns)
        observations = Observations(events, levels, maxima=False)
        return cls(rows, observations, notes, settings, exceedances, run)

    @property
    def exposure(self) -> pd.DataFrame:
        """The observed ``years`` by unit, with their covariates and thresholds."""
        return self.observations.levels.frame

    @property
    def threshold(self) -> float | str:
        """The one threshold, or the name of their column if they differ."""
        name = self.settings.threshold_column
        levels = np.union1d(self.exposure[name], self.rows[name])
        return name if len(levels) > 1 else float(levels[0])

    @property
    def years(self) -> float:
        """The observed time."""
        return float(self.exposure["years"].sum())

    @property
    def extremal_index(self) -> float:
        """The peaks over the exceedances."""
        return len(self.rows) / self.exceedances

    def describe(self) -> str:
        counts = f"{len(self.rows):,} peaks in {self.years:.4g} years"
        if not self.settings.decluster:
            return f"{counts}, not declustered"
        clusters = f"{self.exceedances:,} exceedances (extremal index {self.extremal_index:.2f})"
        return f"{counts}, from {clusters}"


def read_peaks(settings: PeakSettings, data: pd.DataFrame) -> Peaks:
    """Return the peaks, with the years that were observed at each set of covariates."""
    rows, common = SortedRows.read(settings, data), settings.common
    frame = read_covariates(rows.table, common.formulas.values()).take(rows.order)
    frame[settings.threshold_column] = thresholds = rows.thresholds()
    frame[common.response] = rows.y
    usable, record = frame.notna().all(axis=1).to_numpy(), rows.record
    places, passed = rows.peaks(thresholds, usable)
    listed = passed > usable.sum() / 2 or bool(record and record.lists_events)
    listed |= usable.sum() < LEAST_ROWS_A_YEAR * settings.stated_years
    if not settings.stated_years:
        _refuse_unknown_length(settings, record, listed)
    if len(places) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(places)} peaks, from {passed} values, pass the threshold: too few to fit. "
            f"Choose a {'lower' if common.sign > 0 else 'higher'} one."
        )
    notes = left_out_notes(frame, common.response, usable.sum())
    peaks, units = frame.take(places), np.arange(len(places))
    if settings.exposure:
        table, own = thaw(settings.exposure), rows.table.take(rows.order[places])
        if record:
            refuse_unexposed_years(table, record.seasons.index[rows.seasons[places]])
        exposure, peaks = stated_exposure(settings, table, peaks, own)
    elif listed or not record:
        if listed and not settings.constant_rate:
            _refuse_varying_rate(settings)
        years = np.full(usable.sum(), settings.stated_years / usable.sum())
        exposure = summed(settings, frame[usable], np.full(usable.sum(), SHARED), years)
    else:
        years = observed_years(record, usable)
        seasons, by_row = np.unique(rows.seasons[usable], return_inverse=True)
        notes += _check_observed_time(settings, years.sum(), len(seasons))
        years *= (settings.years or years.sum()) / years.sum()
        exposure = summed(settings, frame[usable], by_row, years)
        units = np.searchsorted(seasons, rows.seasons[places])
    if settings.constant_rate:  # only the peaks' own levels of a factor can then be estimated
        peaks = complete_rows(peaks)
    notes += _rounding_notes(settings, peaks)
    return Peaks.of(settings, peaks, exposure, units, passed, rows.run, notes)


def _refuse_unknown_length(settings: PeakSettings, record: Record | None, listed: bool) -> None:
    if listed:
        raise InputError(
            "These look like peaks alone and not a whole record, so they do not tell how long was "
            "observed. Give years=, or exposure= if there are covariates. If this is a whole "
            "record, raise the threshold, or add its absent rows: as zeros if they were dry, and "
            "as NaN if they were not observed."
        )
    if record is None:
        raise InputError(
            "The record's length is unknown. Name a column of dates with time=, or give years=."
        )
    refuse_unnamed_season(record, settings.months)


def _refuse_varying_rate(settings: PeakSettings) -> None:
    if isinstance(settings.threshold, str):
        raise InputError(
            "With peaks alone, a threshold that varies needs exposure=: a table of thresholds "
            "and years."
        )
    if settings.common.covariates:
        raise InputError(
            "With peaks alone, covariates need exposure=: a table of their values and the years "
            'observed at each, like {"year": range(1927, 2020)}.'
        )


def _check_observed_time(settings: PeakSettings, observed: float, seasons: int) -> list[str]:
    """Return a note if much of the record is missing, or refuse if its time cannot be placed."""
    if settings.years and observed < 0.9 * settings.years and settings.rate_covariates:
        raise InputError(
            f"The rows cover {observed:.3g} of the {settings.years:g} years, and covariates need "
            "to know when the rest was. Add the absent rows, as zeros if they were dry, name the "
            "season with months=, or give exposure=."
        )
    if settings.years or observed >= 0.9 * seasons:
        return []
    return [
        f"Only {observed / seasons:.0%} of these years was observed, and only that counts. If the "
        "missing values were below the threshold, fill them in."
    ]


def _rounding_notes(settings: PeakSettings, peaks: pd.DataFrame) -> list[str]:
    y = peaks[settings.common.response].to_numpy()
    step = np.diff(np.unique(y)).min(initial=np.inf)
    coarse = step >= 0.1 * np.abs(y - peaks[settings.threshold_column]).mean()
    if settings.common.resolution or not coarse or len(np.unique(y)) >= len(y) / 2:
        return []
    return [
        f"The peaks are rounded to {step:g}, which is coarse beside their excesses. Allow for it "
        f"with resolution={step:g}."
    ]
