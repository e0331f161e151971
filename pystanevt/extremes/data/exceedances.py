"""Put the rows of a threshold model in order of time, and find those that are peaks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.records.clusters import DEFAULT_RUN, cluster_peaks, run_in_days
from pystanevt.extremes.records.record import Record
from pystanevt.extremes.records.season import Season
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column, has_column
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.tables import FrozenTable, thaw, years_of
from pystanevt.inputs.timeline import Calendar
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class PeakSettings:
    """How peaks and their observed time are found. `PointProcess` describes most settings.

    With a ``constant_rate``, neither covariates nor the threshold change how often peaks come.
    """

    common: ExtremesSettings
    threshold: float | str
    time: str | None
    months: tuple[int, ...] | str | None
    decluster: bool | float | str
    years: float | None
    exposure: FrozenTable | None
    constant_rate: bool

    @property
    def threshold_column(self) -> str:
        """The name of the thresholds in the clean tables."""
        return self.threshold if isinstance(self.threshold, str) else "threshold"

    @property
    def rate_covariates(self) -> list[str]:
        """The covariates at whose values the observed time must be known."""
        return [] if self.constant_rate else self.common.covariates

    @property
    def stated_years(self) -> float:
        """The observed time that the user gave, or 0."""
        if self.exposure:
            return float(years_of(thaw(self.exposure), "exposure").sum())
        return self.years or 0.0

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
    run: float
    record: Record | None
    seasons: np.ndarray  # each row's place in the record's seasons

    @classmethod
    def read(cls, settings: PeakSettings, data: pd.DataFrame) -> Self:
        """Sort the rows by the model's time column, by a lone column of dates, or as they are."""
        response = column(data, settings.common.response)
        times = column(data, settings.time) if settings.time else _only_dates(data)
        if times is None or not looks_like_dates(times):
            if settings.months is not None or isinstance(settings.decluster, str):
                raise InputError(
                    "months, and a run length as a span, need dates: name them with time=."
                )
            calendar, _, timeline = Calendar.learn(data, settings.time, None, None)
            y, positions = measurements(response)[timeline.order], timeline.positions
            run = _undated_run(settings, positions, calendar.clock.step)
            seasons = np.zeros(len(y), int)
            return cls(settings, data, timeline.order, y, positions, run, None, seasons)
        record = Record.read(response, times, Season.read(settings.months))
        seasons = record.season_of(np.arange(len(record.rows)))
        inside = np.flatnonzero(seasons >= 0)
        order, y, seasons = record.rows[inside], record.values[inside], seasons[inside]
        if "year" in settings.common.covariates and not has_column(data, "year"):
            years = np.full(len(data), np.nan)
            years[order] = record.seasons.index[seasons]
            data = data.assign(year=years)
        run = run_in_days(settings.decluster, record)
        return cls(settings, data, order, y, record.days(inside), run, record, seasons)

    def thresholds(self) -> np.ndarray:
        """Return each sorted row's threshold. For rounded values it lies between two of them."""
        if isinstance(threshold := self.settings.threshold, str):
            levels = measurements(column(self.table, threshold))[self.order]
        else:
            levels = np.full(len(self.y), threshold)
        return self.settings.between_steps(levels, self.y)

    def peaks(self, thresholds: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the places of the peaks among the sorted rows, and the number of exceedances."""
        sign = self.settings.common.sign
        passed = np.flatnonzero(usable & (sign * (self.y - thresholds) > 0))
        # Undated peaks may be years apart, however close their rows are.
        untimed = self.record is None and self.settings.time is None
        run = 0 if untimed and len(passed) > usable.sum() / 2 else self.run
        return passed[cluster_peaks(sign * self.y[passed], self.times[passed], run)[0]], len(passed)


def _undated_run(settings: PeakSettings, times: np.ndarray, step: float) -> float:
    """Return the run length in the units of ``times``. The stated years tell what a day is."""
    if settings.decluster is not True:
        return float(settings.decluster) * step * 1.001
    years = settings.stated_years or np.inf
    three_days = DEFAULT_RUN * (np.ptp(times) + step) / years / 365
    # With few rows a year they are peaks or months; with more, perhaps the days of a season.
    return 1.01 * (three_days if len(times) < 25 * years else max(three_days, DEFAULT_RUN * step))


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
