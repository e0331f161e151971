"""Read block maxima, the r largest values, bounds and history."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.floor import find_floor
from pystanevt.extremes.data.observations import (
    LEAST_EVENTS,
    MAX_ROWS,
    Events,
    Observations,
    Sample,
    UnpassedLevels,
)
from pystanevt.extremes.data.rounding import resolution_of_maxima
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.data.years import (
    calendar_years,
    refuse_crowded_years,
    refuse_longer_or_shorter_blocks,
    refuse_repeated_rows,
    rough_years,
    time_columns,
)
from pystanevt.extremes.records.series import duration_notes, holds_peaks
from pystanevt.formula.covariates import (
    complete_rows,
    distinct_rows,
    left_out_notes,
    read_covariates,
    read_like,
)
from pystanevt.formula.periods import check_periods
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite, column, has_column, labels, numbers, parse_numbers
from pystanevt.inputs.options import listing
from pystanevt.inputs.tables import FrozenTable, calendar_columns, thaw, years_of
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class MaximaSettings:
    """What the rows of a table of maxima mean. `GEV` describes each setting."""

    common: ExtremesSettings
    block: str | None
    largest: int | None
    bounds: tuple[str, str] | None
    history: FrozenTable | None
    member: str | None = None
    share: str | None = None

    def blocks(self, rows: pd.DataFrame) -> np.ndarray:
        """Return a number for each clean row's block. Each member has blocks of its own."""
        keys = [name for name in (self.block, self.member) if name]
        return rows.reset_index(drop=True).groupby(keys, observed=True).ngroup().to_numpy()

    def ranks(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each clean row's rank in its block, from 1 for the most extreme."""
        values = self.common.sign * rows[self.common.response]
        return values.groupby(self.blocks(rows)).rank("first", ascending=False).to_numpy()


@stored
@dataclass(frozen=True)
class Maxima(Sample):
    """A row for each block, or several for its largest values."""

    settings: MaximaSettings
    years: np.ndarray  # of the rows; NaN where the table does not tell

    def describe(self) -> str:
        kind = "maxima" if self.settings.common.sign > 0 else "minima"
        if self.settings.block:
            count = self.settings.blocks(self.rows).max() + 1
            return f"{len(self.rows):,} values in {count:,} blocks, as {kind}"
        return f"{len(self.rows):,} blocks, as {kind}"

    def time_observed(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        # Blocks of a year or more have no season, though sites or members may share their year.
        short = self.settings.common.blocks_per_year > 1
        time = np.full(len(self.rows), 1 / self.settings.common.blocks_per_year)
        return self.rows, time, np.where(short, self.years, np.nan)


def read_maxima(settings: MaximaSettings, data: pd.DataFrame, *, find_rounding: bool) -> Maxima:
    """Return the complete rows, with settings that say what was found in them.

    A row with a bound needs no response.
    """
    if len(data) > MAX_ROWS:
        raise InputError(
            f"There are {len(data):,} rows, and the limit is {MAX_ROWS:,}. A GEV takes one row "
            "for each block: for a daily or hourly record, call block_maxima first."
        )
    common, block = settings.common, settings.block
    response = measurements(column(data, common.response), tail=common.sign)
    check_periods(data, common.formulas.values())
    frame = read_covariates(data, common.formulas.values())
    for name in (block, settings.member):
        if name and name not in frame:
            frame[name] = labels(column(data, name))
    if settings.share:
        frame[settings.share] = _shares(data, settings.share)
    bounds = {name: measurements(column(data, name)) for name in settings.bounds or ()}
    if settings.bounds:
        low, high = bounds.values()
        if (low > high).any():
            where = cite(column(data, settings.bounds[0]), low > high)
            raise InputError(f"The lower bound is above the upper: {where}.")
        # For now, any bound stands in for the response, so that its row counts as complete.
        response = np.where(np.isnan(low) & np.isnan(high), response, np.fmin(low, high))
    else:
        _refuse_unread_bounds(data, np.isnan(response), common.covariates)
    frame[common.response] = response
    rows = complete_rows(frame)
    if len(rows) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(rows)} of {len(frame)} rows have all of {list(frame)}: too few to fit. "
            f"At least {LEAST_EVENTS} are needed."
        )
    notes = left_out_notes(frame, common.response, len(rows))
    notes += duration_notes(data, common.response)
    complete, years = frame.notna().all(axis=1).to_numpy(), _years(settings, data, frame)
    if settings.history:
        _refuse_years_twice(thaw(settings.history), data[~np.isnan(response)])
    for name, values in bounds.items():
        rows[name] = values[complete]
    if bounds:
        rows[common.response] = rows[common.response].mask(rows[list(bounds)].notna().any(axis=1))
    years = years[complete]
    if settings.largest:
        kept = settings.ranks(rows) <= settings.largest
        rows, years = rows[kept], years[kept]
    if find_rounding and not block:
        step = resolution_of_maxima(rows[common.response].to_numpy())
        settings = replace(settings, common=replace(common, resolution=step))
    settings = replace(settings, common=_with_floor(settings, rows))
    return Maxima(rows, maxima_observations(settings, rows), notes, settings, years)


def _with_floor(settings: MaximaSettings, rows: pd.DataFrame) -> ExtremesSettings:
    common, y = settings.common, rows[settings.common.response].to_numpy()
    floor = common.floor
    if common.may_have_floor:
        lows = rows[settings.bounds[0]].to_numpy() if settings.bounds else np.empty(0)
        floor = find_floor(y, lows, common.resolution)
    if floor is None:
        return common
    if (y < floor).any():
        where = cite(rows[common.response], y < floor)
        raise InputError(f"The floor is {floor:g}, but {common.response!r} has {where}.")
    if (reached := bool((y == floor).any())) and (settings.block or settings.share):
        raise InputError(
            f"Some values are {floor:g}, and a floor needs one value for each whole block. Fit "
            'only those, as block_maxima(series, part_blocks="drop") gives them, without block= '
            f"or share=. Or, if values can lie under {floor:g}, give floor=False."
        )
    return replace(common, floor=floor, floor_reached=reached, may_have_floor=False)


def _shares(data: pd.DataFrame, name: str) -> np.ndarray:
    shares = numbers(column(data, name))
    if (wrong := (shares <= 0) | (shares > 1)).any():
        where = cite(column(data, name), wrong)
        raise InputError(f"A share of a block is above 0 and at most 1, but {name!r} has {where}.")
    return shares


def _years(settings: MaximaSettings, data: pd.DataFrame, frame: pd.DataFrame) -> np.ndarray:
    """Return each row's year, having checked that the rows can be one to a block."""
    common, (year, dated) = settings.common, time_columns(data)
    years = calendar_years(year, dated, len(data))
    blocks = pd.factorize(frame[settings.block])[0] if settings.block else np.arange(len(data))
    members = pd.factorize(frame[settings.member])[0] if settings.member else np.zeros(len(data))
    refuse_longer_or_shorter_blocks(years, blocks, members, common.blocks_per_year)
    if not settings.block:
        times = {values.name for values in dated}
        keys = [
            name for name in [*common.covariates, settings.member] if name and name not in times
        ]
        if holds_peaks(data):
            _refuse_peaks(frame[keys], years, common.blocks_per_year)
        # A response such as 201,012 may look like a date.
        labelled = years
        if np.isnan(years).all():
            labelled = rough_years(data.drop(columns=common.response, errors="ignore"))
        refuse_crowded_years(
            np.where(frame[common.response].notna(), labelled, np.nan),
            frame[keys],
            common.blocks_per_year,
            own_dates=any(values.is_unique for values in dated),
            ranked=has_column(data, "rank"),
        )
        if common.blocks_per_year <= 1:
            refuse_repeated_rows(data, frame[common.response], years)
    return years


def _refuse_peaks(keys: pd.DataFrame, years: np.ndarray, blocks_per_year: float) -> None:
    """Refuse a table from `peaks_over_threshold`: its rows are too few to look crowded."""
    if blocks_per_year <= 1 and len(distinct_rows(keys, years)[0]) < len(years):
        raise InputError(
            "These rows are peaks over a threshold, and some years have several, but a GEV takes "
            "each row for a year's extreme. Fit them with GPD or PointProcess, or give the GEV "
            "the result of block_maxima."
        )


def maxima_observations(settings: MaximaSettings, rows: pd.DataFrame) -> Observations:
    """Return what clean rows and the history tell."""
    common, block = settings.common, settings.block
    y = rows[common.response].to_numpy()
    low, high = y - common.resolution / 2, y + common.resolution / 2
    if settings.bounds:
        low = np.where(np.isnan(y), np.nan_to_num(rows[settings.bounds[0]], nan=-np.inf), low)
        high = np.where(np.isnan(y), np.nan_to_num(rows[settings.bounds[1]], nan=np.inf), high)
    if common.floor is not None:  # a value on the floor stands for any that would lie under it
        low = np.where(low <= common.floor, -np.inf, low)
    near, far = (low, high) if common.sign > 0 else (high, low)
    units = settings.blocks(rows) if block else np.arange(len(rows))
    shares = rows[settings.share].to_numpy() if settings.share else np.ones(len(rows))
    events = Events(rows, units, near, far, shares)
    if block:  # nothing else passed the least of a block's values
        _check_constant_within(rows, units, block, common.covariates)
        order = np.lexsort([common.sign * y, units])
        unpassed = order[np.diff(units[order], prepend=-1) > 0]
    elif len(unpassed := np.flatnonzero(np.isinf(near))):  # these rows have only a far bound
        events = events.take(np.isfinite(near))
        if len(events) < LEAST_EVENTS:
            raise InputError(
                f"Fewer than {LEAST_EVENTS} values are known to pass any level: too few to fit."
            )
    one_block_each = np.ones(len(unpassed))
    levels = UnpassedLevels(rows.iloc[unpassed], units[unpassed], far[unpassed], one_block_each)
    # An exact extreme of a part block is an event, which nothing else passed in that part.
    if as_events := bool(settings.share and not common.resolution):
        levels = UnpassedLevels(rows, units, y, shares)
    if settings.history:
        levels = _with_history(common, thaw(settings.history), rows, levels, units.max() + 1)
    return Observations(events, levels, maxima=not (block or as_events))


def historical_years(table: pd.DataFrame, covariates: list[str]) -> np.ndarray:
    """Check a history, and return the years that each of its rows stands for."""
    known = dict.fromkeys(["threshold", "years", "year", *covariates])
    if strange := [name for name in table.columns if name not in known]:
        raise InputError(
            f"history has a column {strange[0]!r}, which would be ignored. The choices are: "
            f"{listing(known)}. For a period, years is the number of its years that have no row."
        )
    if "threshold" not in table or list(table) == ["threshold"]:
        raise InputError(
            'history needs a level and a time, like {"years": 76, "threshold": 190_000}.'
        )
    if not (years := years_of(table, "history")).all() or years.sum() > MAX_ROWS:
        raise InputError(
            f"In history, years must be positive, and {MAX_ROWS:,} at most in all. Drop any "
            "period whose years all have a row."
        )
    return years


def _with_history(
    common: ExtremesSettings,
    history: pd.DataFrame,
    rows: pd.DataFrame,
    levels: UnpassedLevels,
    first_unit: int,
) -> UnpassedLevels:
    """Add the historical years, each as a unit of its own."""
    covariates, years = common.covariates, years_of(history, "history")
    if missing := [name for name in covariates if name not in history]:
        raise InputError(f"history needs the covariates of its years: add {listing(missing)}.")
    pieces = np.ceil(years).astype(int)
    each = np.repeat(np.arange(len(history)), pieces)
    return UnpassedLevels(
        pd.concat([levels.frame[covariates], read_like(history, rows, covariates).iloc[each]]),
        np.append(levels.unit, first_unit + np.arange(len(each))),
        np.append(levels.level, numbers(history["threshold"])[each]),
        np.append(levels.blocks, (common.blocks_per_year * years / pieces)[each]),
    )


def _refuse_unread_bounds(data: pd.DataFrame, no_value: np.ndarray, covariates: list[str]) -> None:
    """Refuse to leave out floods that are known by their bounds: they are often the largest."""
    for name, values in data.items() if no_value.any() else ():
        bound = str(name).lower() in ("low", "high", "lower", "upper") and name not in covariates
        if bound and (given := no_value & values.notna().to_numpy()).any():
            raise InputError(
                f"Rows without a value have {name!r}: {cite(values, given)}. If that is a bound, "
                'name the columns, like bounds=("low", "high"). If not, drop those rows.'
            )


def _refuse_years_twice(history: pd.DataFrame, observed: pd.DataFrame) -> None:
    names = set(calendar_columns(history))
    if "year" in history and "years" not in history:
        names.add("year")
    for name in filter(lambda name: has_column(observed, name), names):
        if len(twice := np.intersect1d(history[name], parse_numbers(column(observed, name))[0])):
            raise InputError(
                f"The years {listing(twice.astype(int), 5)} are in history and in the data. "
                "Leave them out of history: it lists only years without a row."
            )


def _check_constant_within(
    rows: pd.DataFrame, units: np.ndarray, block: str, covariates: list[str]
) -> None:
    for name in covariates:
        if rows[name].groupby(units).nunique().max() > 1:
            raise InputError(
                f"{name!r} varies within a {block}, but the r largest values of a block share one "
                "distribution. Give each block one value of it."
            )
