"""Read a record, or a list of peaks, into the peaks and the exposure of a threshold model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.exceedances import PeakSettings, SortedRows
from pystanevt.extremes.data.exposure import (
    observed_years,
    rate_varies_within_years,
    refuse_unexposed_years,
    stated_exposure,
    summed,
    weighted_by_month,
)
from pystanevt.extremes.data.observations import (
    LEAST_EVENTS,
    SHARED,
    Events,
    Observations,
    Sample,
    UnpassedLevels,
)
from pystanevt.extremes.data.years import are_calendar_years
from pystanevt.extremes.records.peaks import refuse_unnamed_season
from pystanevt.extremes.records.record import Record
from pystanevt.extremes.records.season import Season
from pystanevt.extremes.records.series import duration_notes
from pystanevt.formula.covariates import complete_rows, left_out_notes, read_covariates
from pystanevt.formula.periods import check_periods
from pystanevt.inputs.columns import has_column, parse_numbers
from pystanevt.inputs.dates import dates, looks_like_dates
from pystanevt.inputs.options import listing
from pystanevt.inputs.tables import thaw
from pystanevt.stored import stored

# The least of n peaks lies this many mean gaps above its threshold less than once in a million.
_MOST_MEAN_GAPS = 14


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
        events = Events(rows, units, near, y + half, np.ones(len(y)))
        levels = UnpassedLevels(exposure, *columns)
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

    def with_years(self, new: pd.DataFrame) -> pd.DataFrame:
        """Give dated rows the ``year`` of their season, if the formula needs it."""
        if "year" not in self.settings.common.covariates or has_column(new, "year"):
            return new
        # The fitted table may have had a year of its own, which dates cannot stand for.
        fitted, time = parse_numbers(self.rows["year"])[0], self.settings.time
        if not are_calendar_years(fitted) or (fitted % 1).any():
            return new
        times = None if time and not has_column(new, time) else self.settings.times_in(new)
        if times is None or not looks_like_dates(times):
            return new
        clock, season = pd.DatetimeIndex(dates(times).clock), Season.read(self.settings.months)
        return new.assign(year=season.year_of(clock.year.to_numpy(), clock.month.to_numpy()))

    def time_observed(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        table, units = self.exposure, self.observations.levels.unit
        stated = table["year"].to_numpy(float) if "year" in table else np.nan
        return table, table["years"].to_numpy(), np.where(units == SHARED, stated, units)

    def describe(self) -> str:
        side, level = "above" if self.settings.common.sign > 0 else "below", self.threshold
        level = level if isinstance(level, str) else f"{level:g}"
        counts = f"{len(self.rows):,} peaks {side} {level} in {self.years:.4g} years"
        if not self.run:
            return f"{counts}, not declustered"
        clusters = f"{self.exceedances:,} exceedances (extremal index {self.extremal_index:.2f})"
        return f"{counts}, from {clusters}"


def read_peaks(settings: PeakSettings, data: pd.DataFrame, *, find_rounding: bool) -> Peaks:
    """Return the peaks, with the years that were observed at each set of covariates."""
    rows = SortedRows.read(settings, data)
    rows = rows.with_rounding() if find_rounding else rows
    settings, common, record = rows.settings, rows.settings.common, rows.record
    check_periods(rows.table, common.formulas.values())
    frame = read_covariates(rows.table, common.formulas.values()).take(rows.order)
    frame[settings.threshold_column] = thresholds = rows.thresholds()
    frame[common.response] = rows.y
    usable, listed = frame.notna().all(axis=1).to_numpy(), rows.are_peaks()
    for name in frame.select_dtypes("category"):  # such as the months outside the season
        seen = frame[name][usable].cat.remove_unused_categories().cat.categories
        frame[name] = frame[name].cat.set_categories(seen)
    if not settings.stated_years:
        _refuse_unknown_length(settings, record, listed)
    exceeding, run = usable & rows.exceedances(thresholds), rows.run(are_peaks=listed)
    places, passed = rows.peaks(exceeding, run), int(exceeding.sum())
    if len(places) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(places)} peaks, from {passed} values, pass the threshold: too few to fit. "
            f"Choose a {'lower' if common.sign > 0 else 'higher'} one."
        )
    notes = left_out_notes(frame, common.response, usable.sum()) + duration_notes(
        data, common.response
    )
    peaks, units = frame.take(places), np.arange(len(places))
    if listed:
        _refuse_missing_small_peaks(settings, rows.y, usable)
    if settings.exposure:
        table, own = thaw(settings.exposure), rows.table.take(rows.order[places])
        if record:
            refuse_unexposed_years(table, record.seasons.index[rows.seasons[places]])
        exposure, peaks = stated_exposure(settings, table, peaks, own)
    elif listed or not record:
        if listed:
            _refuse_varying_rate(settings)
        if record:  # a year that has a peak was observed, most of the time, for half of it or more
            _refuse_too_few_years(settings, len(np.unique(rows.seasons[usable])) / 2)
        years = np.full(usable.sum(), settings.stated_years / usable.sum())
        exposure = summed(settings, frame[usable], np.full(usable.sum(), SHARED), years)
    else:
        years = observed_years(record, usable)
        seasons, by_row = np.unique(rows.seasons[usable], return_inverse=True)
        if not settings.years:
            _refuse_blank_dry_days(rows.y, years.sum(), len(seasons))
        notes += _check_observed_time(settings, years.sum(), len(seasons))
        if not settings.years:
            years, said = _allow_for_seasonal_gaps(rows, record, frame, usable, places, years)
            notes += said
        years *= (settings.years or years.sum()) / years.sum()
        exposure = summed(settings, frame[usable], by_row, years)
        units = np.searchsorted(seasons, rows.seasons[places])
    if not (settings.point_process or settings.rate_covariates):
        # Only the peaks' own levels of a factor can then be estimated.
        peaks = complete_rows(peaks)
    elif not settings.point_process:
        _refuse_levels_without_peaks(settings, peaks)
    if record and (name := settings.date_column) not in peaks:
        peaks[name] = pd.Series(record.clock, record.rows).loc[rows.order[places]].to_numpy()
    return Peaks.of(settings, peaks, exposure, units, passed, run, notes)


def _allow_for_seasonal_gaps(
    rows: SortedRows,
    record: Record,
    frame: pd.DataFrame,
    usable: np.ndarray,
    places: np.ndarray,
    years: np.ndarray,
) -> tuple[np.ndarray, list[str]]:
    """Return the usable rows' years and any note, for gaps that favour some months."""
    months = record.clock[record.season_of(np.arange(len(record.rows))) >= 0]
    months = months.astype("datetime64[M]").astype(int) % 12
    weighted = weighted_by_month(months[usable], years, months[places])
    if weighted is None:
        return years, []
    gaps = f"The gaps fall in months with {'few' if weighted.sum() > years.sum() else 'many'} peaks"
    if rate_varies_within_years(rows.settings, frame[usable], rows.seasons[usable]):
        return years, [
            f"{gaps}. That biases the levels, unless the model's terms follow the season and "
            "three or more years are complete."
        ]
    return weighted, [
        f"{gaps}, so the {years.sum():.3g} years that were observed count as {weighted.sum():.3g}."
    ]


def _refuse_unknown_length(settings: PeakSettings, record: Record | None, listed: bool) -> None:
    if listed:
        raise InputError(
            "These look like peaks alone and not a whole record, so they do not tell how long was "
            "observed. Give years=, or exposure= if there are covariates. If this is a whole "
            "record, add its absent rows, as zeros if they were dry, or give peaks=False if they "
            "were not observed."
        )
    if record is None:
        raise InputError(
            "The record's length is unknown. Name a column of dates with time=, or give years=."
        )
    refuse_unnamed_season(record, settings.months)


def _refuse_varying_rate(settings: PeakSettings) -> None:
    if isinstance(settings.threshold, str) and settings.point_process:
        raise InputError(
            "With peaks alone, a threshold that varies needs exposure=: a table of thresholds "
            "and years."
        )
    if settings.rate_covariates:
        constant = ' If they do not change how often peaks come, give rate="~ 1".'
        raise InputError(
            "With peaks alone, covariates need exposure=: a table of their values and the years "
            'observed at each, like {"year": range(1927, 2020)}.'
            + ("" if settings.point_process else constant)
        )


def _refuse_levels_without_peaks(settings: PeakSettings, peaks: pd.DataFrame) -> None:
    """Refuse a factor's level that tells a GPD nothing of the size of its peaks."""
    pooled = {name for each in settings.common.formulas.values() for name in each.random_groups}
    for name, values in peaks.select_dtypes("category").items():
        counts = values.value_counts(sort=False)
        if name not in pooled and len(empty := counts.index[counts == 0]):
            raise InputError(
                f"No peak passes the threshold where {name!r} is {listing(empty, 5)}, so a GPD "
                "cannot be fitted there. Join that level to another, or choose a threshold that "
                "every level passes."
            )


def _refuse_missing_small_peaks(settings: PeakSettings, y: np.ndarray, usable: np.ndarray) -> None:
    """Refuse a threshold so far short of the least peak that the smaller ones must be left out."""
    sign, values = settings.common.sign, np.unique(y[usable])
    if isinstance(settings.threshold, str) or len(values) < 2:
        return
    least = values[0] if sign > 0 else values[-1]
    scale = np.abs(y[usable] - least).mean()
    gap = sign * (least - settings.threshold) - np.diff(values).min()
    if gap > max(_MOST_MEAN_GAPS / usable.sum(), 0.1) * scale:
        raise InputError(
            f"No peak lies between the threshold, {settings.threshold:g}, and {least:g}, so the "
            "table cannot hold all that passed it. Give the threshold at which the peaks were "
            "picked, or a rarer one."
        )


def _refuse_too_few_years(settings: PeakSettings, least: float) -> None:
    if settings.years and settings.years < 0.9 * least:
        raise InputError(
            f"years is {settings.years:g}, but the dates show about {least:.3g} years or more. "
            "Correct it, or for a whole record leave it out. If it is right, give it as "
            f'exposure={{"years": {settings.years:g}}}.'
        )


def _refuse_blank_dry_days(y: np.ndarray, observed: float, seasons: int) -> None:
    """Refuse a record like rain without its zeros: many short gaps, and values down to nothing."""
    known = ~np.isnan(y)
    breaks = np.count_nonzero(known[:-1] & ~known[1:])
    near_zero = 0 < y[known].min() < 0.2 * np.median(y[known])
    if near_zero and breaks > 5 * seasons and observed < 0.9 * seasons:
        raise InputError(
            f"{1 - observed / seasons:.0%} of the record is blank, in many short gaps, and no "
            "value is zero. If the blanks were dry, fill them with .fillna(0). If they were not "
            f"observed, confirm the observed time with years={observed:.4g}."
        )


def _check_observed_time(settings: PeakSettings, observed: float, seasons: int) -> list[str]:
    """Return a note if much of the record is missing, or refuse if its time cannot be placed."""
    _refuse_too_few_years(settings, observed)
    if settings.years and observed < 0.9 * settings.years and settings.rate_covariates:
        raise InputError(
            f"The rows cover {observed:.3g} of the {settings.years:g} years, and covariates need "
            "to know when the rest was. Add the absent rows, as zeros if they were dry, name the "
            "season with months=, or give exposure=."
        )
    if settings.years or observed >= 0.9 * seasons:
        return []
    return [f"Only {observed / seasons:.0%} of these years was observed, and only that counts."]
