"""Put the rows of a threshold model in order of time, and find those that are peaks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.rounding import resolution_of_excesses
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.records.clusters import DEFAULT_RUN, cluster_peaks, run_in_days
from pystanevt.extremes.records.record import Record, repeated_times_error
from pystanevt.extremes.records.season import Season
from pystanevt.extremes.records.series import holds_peaks, serial_dates_among
from pystanevt.formula.terms import Formula, covariates_of
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, has_column
from pystanevt.inputs.dates import looks_like_dates, serial_dates_hint
from pystanevt.inputs.tables import FrozenTable, thaw, years_of
from pystanevt.inputs.timeline import Calendar
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class PeakSettings:
    """How peaks and their observed time are found. `PointProcess` describes most settings.

    How often peaks come depends on the ``rate_formulas``, and in a point process on the threshold.
    """

    common: ExtremesSettings
    threshold: float | str
    time: str | None
    months: tuple[int, ...] | str | None
    decluster: bool | float | str | None
    years: float | None
    exposure: FrozenTable | None
    weekends: bool | None
    peaks: bool | None
    point_process: bool

    @property
    def threshold_column(self) -> str:
        """The name of the thresholds in the clean tables."""
        return self.threshold if isinstance(self.threshold, str) else "threshold"

    @property
    def date_column(self) -> str:
        """The name of the peaks' dates in the clean table, if the record has dates."""
        return self.time or "date"

    @property
    def rate_formulas(self) -> list[Formula]:
        """The formulas whose terms change how often peaks come."""
        formulas = self.common.formulas
        return [f for label, f in formulas.items() if self.point_process or label == "log_rate"]

    @property
    def rate_covariates(self) -> list[str]:
        """The covariates at whose values the observed time must be known."""
        return covariates_of(*self.rate_formulas)

    @property
    def stated_years(self) -> float:
        """The observed time that the user gave, or 0."""
        if self.exposure:
            return float(years_of(thaw(self.exposure), "exposure").sum())
        return self.years or 0.0

    def times_in(self, data: pd.DataFrame) -> pd.Series | None:
        """Return the model's time column, or else a table's only dates."""
        return column(data, self.time) if self.time else _only_dates(data)

    def between_steps(self, thresholds: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Move thresholds to where a rounded value begins to pass them."""
        sign, resolution = self.common.sign, self.common.resolution
        if not resolution or np.isnan(y).all():
            return thresholds
        origin = pd.Series(y[sign * y >= np.nanquantile(sign * y, 0.5)]).mode().iloc[0]
        step = sign * resolution
        return origin + (np.floor((thresholds - origin) / step + 1e-6) + 0.5) * step


@dataclass(frozen=True)
class SortedRows:
    """The user's rows in order of time, without those that lie outside the season."""

    settings: PeakSettings
    table: pd.DataFrame  # in the user's order, with a ``year`` if the formula needs one
    order: np.ndarray
    y: np.ndarray
    times: np.ndarray  # in days, or in the time column's own units
    step: float  # of the times, where there are no dates
    record: Record | None
    seasons: np.ndarray  # each row's place in the record's seasons

    @classmethod
    def read(cls, settings: PeakSettings, data: pd.DataFrame) -> Self:
        """Sort the rows by the model's time column, by a lone column of dates, or as they are."""
        response = column(data, settings.common.response)
        times = settings.times_in(data)
        if times is None or not looks_like_dates(times):
            if (
                settings.months
                or settings.weekends is not None
                or isinstance(settings.decluster, str)
            ):
                raise InputError(
                    "months, weekends, and a run length as a span need dates: name them with time=."
                    + ("" if times is None else serial_dates_hint(times))
                )
            if times is not None and (repeated := times.duplicated(False) & times.notna()).any():
                raise repeated_times_error(times, repeated.to_numpy(), settings.common.sign)
            calendar, _, timeline = Calendar.learn(data, settings.time, None, None, has_step=False)
            y, positions = (
                measurements(response, tail=settings.common.sign)[timeline.order],
                timeline.positions,
            )
            step, seasons = calendar.clock.step, np.zeros(len(y), int)
            return cls(settings, data, timeline.order, y, positions, step, None, seasons)
        season, tail = Season.read(settings.months), settings.common.sign
        record = Record.read(response, times, season, weekends=settings.weekends, tail=tail)
        seasons = record.season_of(np.arange(len(record.rows)))
        inside = np.flatnonzero(seasons >= 0)
        order, y, seasons = record.rows[inside], record.values[inside], seasons[inside]
        if "year" in settings.common.covariates and not has_column(data, "year"):
            years = np.full(len(data), np.nan)
            years[order] = record.seasons.index[seasons]
            data = data.assign(year=years)
        return cls(settings, data, order, y, record.days(inside), 1.0, record, seasons)

    def stated_thresholds(self) -> np.ndarray:
        """Return each sorted row's threshold, as it was given."""
        if isinstance(threshold := self.settings.threshold, str):
            return measurements(column(self.table, threshold))[self.order]
        return np.full(len(self.y), threshold)

    def thresholds(self) -> np.ndarray:
        """Return each sorted row's threshold. For rounded values it lies between two of them."""
        return self.settings.between_steps(self.stated_thresholds(), self.y)

    def with_rounding(self) -> Self:
        """Return the rows with any coarse rounding of their exceedances in their settings."""
        thresholds = self.stated_thresholds()
        passed = self.exceedances(thresholds)
        step = resolution_of_excesses(self.y[passed], np.abs(self.y - thresholds)[passed])
        common = replace(self.settings.common, resolution=step)
        return replace(self, settings=replace(self.settings, common=common))

    def exceedances(self, thresholds: np.ndarray) -> np.ndarray:
        """Mark the sorted rows that pass their thresholds."""
        return self.settings.common.sign * (self.y - thresholds) > 0

    def are_peaks(self) -> bool:
        """Say whether the rows are a list of peaks, and not a whole record."""
        if self.settings.peaks is not None:
            return self.settings.peaks
        # A list of peaks may hold values that equal its threshold.
        sign, known = self.settings.common.sign, ~np.isnan(self.y)
        if (sign * (self.y - self.stated_thresholds()) >= 0)[known].all():
            return True
        if self.record is None:
            time = self.settings.time
            raise InputError(
                "These rows have no dates, and not all of them pass the threshold, so they may be "
                "a whole record or peaks alone. Say which with peaks=False or peaks=True, or name "
                "a column of dates with time=."
                + (serial_dates_hint(column(self.table, time)) if time else self._serial_dates())
            )
        return self.record.lists_events

    def run(self, *, are_peaks: bool) -> float:
        """Return the run length, in the units of ``times``."""
        decluster = self.settings.decluster
        if self.record:
            if decluster is None:
                return self._run_of_table(run_in_days(True, self.record))
            return run_in_days(decluster, self.record)
        if decluster is not None and decluster is not True:
            return float(decluster) * self.step * 1.001
        if are_peaks:  # they may be years apart, however close their rows are
            return 0.0
        steps_in_day = (np.ptp(self.times) / self.step + 1) / self.settings.stated_years / 365
        if steps_in_day < 0.98:
            raise InputError(
                "These rows have no dates, and may be weeks or the days of a season, so it is "
                "unknown which exceedances are one event. Give the run length in rows, like "
                "decluster=3 for days, or decluster=False."
            )
        return 1.01 * DEFAULT_RUN * max(steps_in_day, 1) * self.step

    def peaks(self, passed: np.ndarray, run: float) -> np.ndarray:
        """Return the places of the peaks among the sorted rows, given the marked exceedances."""
        places, sign = np.flatnonzero(passed), self.settings.common.sign
        return places[cluster_peaks(sign * self.y[places], self.times[places], run)[0]]

    def _run_of_table(self, default: float) -> float:
        """Return the run length by which `peaks_over_threshold` picked the rows, if it did."""
        if "run_days" in self.table.attrs:
            return float(self.table.attrs["run_days"])
        # A merge or a file has lost it, but it was shorter than the gap between any two peaks.
        if holds_peaks(self.table):
            return min(default, 0.99 * np.diff(self.times).min(initial=np.inf))
        return default

    def _serial_dates(self) -> str:
        return serial_dates_among(
            self.table.drop(columns=self.settings.common.response, errors="ignore")
        )


def _only_dates(data: pd.DataFrame) -> pd.Series | None:
    """Return the index if it holds dates, or else the one column that does."""
    index = pd.Series(data.index.to_flat_index(), data.index, name=data.index.name or "index")
    if looks_like_dates(index.head(50)):
        return index
    dated = [v for _, v in data.items() if v.dtype.kind != "f" and looks_like_dates(v.head(50))]
    if len(dated) > 1:
        raise InputError(
            f"Both {dated[0].name!r} and {dated[1].name!r} hold dates. Choose one with time=."
        )
    return dated[0] if dated else None
