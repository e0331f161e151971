"""Read a record, or a list of peaks, into the peaks and the exposure of a threshold model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.clusters import DEFAULT_RUN, cluster_peaks, run_in_days
from pystanevt.extremes.evidence import SHARED, Reading
from pystanevt.extremes.maxima import LEAST_EVENTS
from pystanevt.extremes.peaks import refuse_unnamed_season
from pystanevt.extremes.record import Record
from pystanevt.extremes.season import Season
from pystanevt.formula.covariates import distinct_rows, left_out_notes, read_covariates, read_like
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite, column, has_column, numbers
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.options import listing
from pystanevt.inputs.tables import calendar_columns, thaw, years_of
from pystanevt.inputs.timeline import Calendar

if TYPE_CHECKING:
    from pystanevt.extremes.thresholds import ThresholdModel

_MOST_EXACT_ROWS = 5000
_CELLS = 500
LEAST_ROWS_A_YEAR = 11  # a table with fewer is a list of peaks


@dataclass(frozen=True)
class Rows:
    """The user's rows in order of time, without those that lie outside the season."""

    table: pd.DataFrame  # in the user's order, with a ``year`` if the formula needs one
    order: np.ndarray
    y: np.ndarray
    times: np.ndarray  # in days, or in the time column's own units
    run: float
    record: Record | None
    seasons: np.ndarray  # each row's place in the record's seasons

    @classmethod
    def read(cls, model: "ThresholdModel", data: pd.DataFrame) -> Self:
        """Sort the rows by the model's time column, by a lone column of dates, or as they are."""
        response, times = column(data, model._response), _time_column(model, data)
        if times is None or not looks_like_dates(times):
            if model.months is not None or isinstance(model.decluster, str):
                raise InputError(
                    "months, and a run length as a span, need dates: name them with time=."
                )
            calendar, _, timeline = Calendar.learn(data, model.time, None, None)
            y = measurements(response)[timeline.order]
            return cls(
                data,
                timeline.order,
                y,
                timeline.positions,
                _undated_run(model, timeline.positions, calendar.clock.step),
                None,
                np.zeros(len(y), int),
            )
        record = Record.read(response, times, Season.read(model.months))
        seasons = record.season_of(np.arange(len(record.rows)))
        inside = np.flatnonzero(seasons >= 0)
        if "year" in model._covariates and not has_column(data, "year"):
            years = np.full(len(data), np.nan)
            years[record.rows[inside]] = record.seasons.index[seasons[inside]]
            data = data.assign(year=years)
        run = run_in_days(model.decluster, record)
        return cls(
            data,
            record.rows[inside],
            record.values[inside],
            record.days(inside),
            run,
            record,
            seasons[inside],
        )

    def peaks(
        self, model: "ThresholdModel", levels: np.ndarray, usable: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Return the places of the peaks among the sorted rows, and the number of exceedances."""
        passed = np.flatnonzero(usable & (model._sign * (self.y - levels) > 0))
        # Undated peaks may be years apart, however close their rows are.
        listed = self.record is None and model.time is None and len(passed) > usable.sum() / 2
        peaks, _ = cluster_peaks(
            model._sign * self.y[passed], self.times[passed], 0 if listed else self.run
        )
        return passed[peaks], len(passed)

    def levels(self, model: "ThresholdModel") -> np.ndarray:
        """Return each sorted row's threshold. For rounded values it lies between two of them."""
        if isinstance(model.threshold, str):
            levels = measurements(column(self.table, model.threshold))[self.order]
        else:
            levels = np.full(len(self.y), model.threshold)
        return between_steps(model, levels, self.y)


def _undated_run(model: "ThresholdModel", times: np.ndarray, step: float) -> float:
    """Return the run length in the units of ``times``. The stated years tell what a day is."""
    if model.decluster is not True:
        return float(model.decluster) * step * 1.001
    years = model._stated_years or np.inf
    three_days = DEFAULT_RUN * (np.ptp(times) + step) / years / 365
    # With few rows a year they are peaks or months; with more, perhaps the days of a season.
    return 1.01 * (three_days if len(times) < 25 * years else max(three_days, DEFAULT_RUN * step))


def between_steps(model: "ThresholdModel", levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Move thresholds to where a rounded value begins to pass them."""
    if not model.resolution or np.isnan(y).all():
        return levels
    large = y[model._sign * y >= np.nanquantile(model._sign * y, 0.5)]
    origin, step = pd.Series(large).mode().iloc[0], model._sign * model.resolution
    return origin + (np.floor((levels - origin) / step + 1e-6) + 0.5) * step


def read(model: "ThresholdModel", data: pd.DataFrame) -> Reading:
    """Return the peaks, and keep a table of the years observed at each set of covariates."""
    rows, level = Rows.read(model, data), model._level
    frame = read_covariates(rows.table, model._formulas).take(rows.order)
    frame[level], frame[model._response] = rows.levels(model), rows.y
    usable = frame.notna().all(axis=1).to_numpy()
    peaks, passed = rows.peaks(model, frame[level].to_numpy(), usable)
    record = rows.record
    listed = passed > usable.sum() / 2 or bool(record and record.lists_events)
    listed |= usable.sum() < LEAST_ROWS_A_YEAR * model._stated_years
    if model.years is None and model.exposure is None:
        _refuse_unknown_length(model, record, listed)
    if len(peaks) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(peaks)} peaks, from {passed} values, pass the threshold: too few to fit. "
            f"Choose a {'higher' if model.minima else 'lower'} one."
        )
    notes, units = left_out_notes(frame, model._response, usable.sum()), np.arange(len(peaks))
    if (
        listed
        and model.exposure is None
        and isinstance(model.threshold, str)
        and not model._excesses
    ):
        raise InputError(
            "With peaks alone, a threshold that varies needs exposure=: a table of thresholds "
            "and years."
        )
    kept = frame.take(peaks)
    if model.exposure is not None:
        if record:
            _refuse_unexposed_years(thaw(model.exposure), record.seasons.index[rows.seasons[peaks]])
        exposure, kept = _stated_exposure(model, kept, rows.table.take(rows.order[peaks]))
    elif listed or not record:
        if listed and model._covariates and not model._excesses:
            raise InputError(
                "With peaks alone, covariates need exposure=: a table of their values and the "
                "years "
                'observed at each, like {"year": range(1927, 2020)}.'
            )
        shares = np.full(len(frame), SHARED), usable * model.years / usable.sum()
        exposure = _collapsed(model, frame[usable], *(part[usable] for part in shares))
    else:
        seasons = rows.seasons[usable]
        years = record.spans[record.season_of(np.arange(len(record.rows))) >= 0][usable]
        years /= record.seasons["days"].to_numpy()[seasons]
        years /= np.maximum(np.bincount(seasons, years), 1)[seasons]
        observed = np.unique(seasons)
        if years.sum() < 0.9 * len(observed) and not model.years:
            notes.append(
                f"Only {years.sum() / len(observed):.0%} of these years was observed, and only "
                "that counts. If the missing values were below the threshold, fill them in."
            )
        if years.sum() < 0.9 * (model.years or 0) and model._covariates and not model._excesses:
            raise InputError(
                f"The rows cover {years.sum():.3g} of the {model.years:g} years, and covariates "
                "need to know when the rest was. Add the absent rows, as zeros if they were dry, "
                "name the season with months=, or give exposure=."
            )
        years *= (model.years or years.sum()) / years.sum()
        exposure = _collapsed(model, frame[usable], np.searchsorted(observed, seasons), years)
        units = np.searchsorted(observed, rows.seasons[peaks])
    if model._excesses:
        kept = kept.apply(
            lambda values: (
                values.cat.remove_unused_categories() if values.dtype == "category" else values
            )
        )
    notes += _rounding_notes(model, kept)
    return Reading(
        kept, {"exposure": exposure, "units": units, "exceedances": passed, "run": rows.run}, notes
    )


def _time_column(model: "ThresholdModel", data: pd.DataFrame) -> pd.Series | None:
    if model.time:
        return column(data, model.time)
    index = pd.Series(data.index.to_flat_index(), data.index, name=data.index.name or "index")
    dated = [
        values
        for _, values in data.items()
        if values.dtype.kind != "f" and looks_like_dates(values.head(50))
    ]
    dated = [index] if looks_like_dates(index.head(50)) else dated
    if len(dated) > 1:
        raise InputError(
            f"Both {dated[0].name!r} and {dated[1].name!r} hold dates. Choose one with time=."
        )
    return dated[0] if dated else None


def _refuse_unknown_length(model: "ThresholdModel", record: Record | None, listed: bool) -> None:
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
    refuse_unnamed_season(record, model.months)


def _refuse_unexposed_years(exposure: pd.DataFrame, years: pd.Index) -> None:
    # A water year may differ by one from the calendar's.
    if "year" in calendar_columns(exposure) and len(
        outside := years[
            (years < exposure["year"].min() - 1) | (years > exposure["year"].max() + 1)
        ]
    ):
        raise InputError(
            f"Some peaks lie where exposure has no years: {listing(outside.unique(), 5)}."
        )


def _stated_exposure(
    model: "ThresholdModel", peaks: pd.DataFrame, own: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the user's table of exposure, and the peaks read on its terms."""
    table, level = thaw(model.exposure), model._level
    years = years_of(table, "exposure")
    frame = (
        pd.DataFrame(index=table.index)
        if model._excesses
        else read_covariates(table, model._formulas)
    )
    stated = isinstance(model.threshold, str) and not model._excesses
    frame[level] = (
        between_steps(model, numbers(column(table, level)), peaks[model._response].to_numpy())
        if stated
        else peaks[level].iloc[0]
    )
    for name in [] if model._excesses else model._covariates:
        peaks[name] = read_like(own, frame, [name])[name].array
        if frame[name].dtype.kind == "f":
            values = np.unique(frame[name][years > 0])
            slack = np.diff(values).max(initial=0) * 0.999
            if (outside := ~peaks[name].between(values[0] - slack, values[-1] + slack)).any():
                raise InputError(
                    f"Some peaks lie where exposure has no years: {name} is "
                    f"{cite(peaks[name], outside)}."
                )
    return _collapsed(model, frame, np.full(len(frame), SHARED), years), peaks


def _collapsed(
    model: "ThresholdModel", frame: pd.DataFrame, units: np.ndarray, years: np.ndarray
) -> pd.DataFrame:
    """Sum the years of each unit's equal rows. If many differ, near ones count as equal."""
    rows = frame[
        list(dict.fromkeys([*([] if model._excesses else model._covariates), model._level]))
    ]
    keys = rows.set_axis(range(rows.shape[1]), axis=1).assign(unit=units)
    first, groups = distinct_rows(keys)
    if len(first) > _MOST_EXACT_ROWS:
        first, groups = distinct_rows(pd.DataFrame(dict(enumerate([units, *_cells(model, rows)]))))
        # The middle row stands for its cell, so that errors cancel.
        sizes = np.bincount(groups)
        first = np.argsort(groups, kind="stable")[np.cumsum(sizes) - sizes + sizes // 2]
    table = rows.iloc[first].assign(years=np.bincount(groups, years))
    return table.set_axis(pd.Index(units[first], name="unit"))


def _cells(model: "ThresholdModel", rows: pd.DataFrame) -> list[Any]:
    """Cut the threshold and each of the formulas' numbers into narrow cells."""
    formulas = () if model._excesses else model._formulas
    cycles = {id(s.x): s.period for formula in formulas for s in formula.smooths if s.period}
    cells, quantities = [], [rows[model._level].to_numpy()]
    for factor in (factor for formula in formulas for factor in formula.factors):
        if factor.column and rows[factor.column].dtype == "category":
            cells.append(rows[factor.column].array.codes)
        else:
            values = factor.evaluate(rows)
            quantities.append(values % cycles[id(factor)] if id(factor) in cycles else values)
    return cells + [np.round((x - x.min()) / (np.ptp(x) or 1) * _CELLS) for x in quantities]


def _rounding_notes(model: "ThresholdModel", peaks: pd.DataFrame) -> list[str]:
    y = peaks[model._response].to_numpy()
    step = np.diff(np.unique(y)).min(initial=np.inf)
    tied = len(np.unique(y)) < len(y) / 2
    if model.resolution or not tied or step < 0.1 * np.abs(y - peaks[model._level]).mean():
        return []
    return [
        f"The peaks are rounded to {step:g}, which is coarse beside their excesses. Allow for it "
        f"with resolution={step:g}."
    ]
