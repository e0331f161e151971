"""Read block maxima, the r largest values, bounds and history."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import (
    LEAST_EVENTS,
    MAX_ROWS,
    Events,
    Observations,
    Sample,
    UnpassedLevels,
)
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.formula.covariates import (
    complete_rows,
    distinct_rows,
    left_out_notes,
    read_covariates,
    read_like,
)
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite, column, has_column, labels, numbers, parse_numbers
from pystanevt.inputs.options import check_known, listing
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

    def ranks(self, rows: pd.DataFrame) -> np.ndarray:
        """Return each clean row's rank in its block, from 1 for the most extreme."""
        values = self.common.sign * rows[self.common.response]
        return values.groupby(rows[self.block].to_numpy()).rank("first", ascending=False).to_numpy()


@stored
@dataclass(frozen=True)
class Maxima(Sample):
    """A row for each block, or several for its largest values."""

    settings: MaximaSettings

    def describe(self) -> str:
        if block := self.settings.block:
            return f"{len(self.rows):,} values in {self.rows[block].nunique():,} blocks"
        return super().describe()


def read_maxima(settings: MaximaSettings, data: pd.DataFrame) -> Maxima:
    """Return the complete rows. A row with a bound needs no response."""
    if len(data) > MAX_ROWS:
        raise InputError(
            f"There are {len(data):,} rows, and the limit is {MAX_ROWS:,}. A GEV takes one row "
            "for each block: for a daily or hourly record, call block_maxima first."
        )
    common, block = settings.common, settings.block
    response = measurements(column(data, common.response))
    frame = read_covariates(data, common.formulas.values())
    if block and block not in frame:
        frame[block] = labels(column(data, block))
    bounds = {name: measurements(column(data, name)) for name in settings.bounds or ()}
    if settings.bounds:
        low, high = bounds.values()
        if (low > high).any():
            where = cite(column(data, settings.bounds[0]), low > high)
            raise InputError(f"The lower bound is above the upper: {where}.")
        # For now, any bound stands in for the response, so that its row counts as complete.
        response = np.where(np.isnan(low) & np.isnan(high), response, np.fmin(low, high))
    frame[common.response] = response
    rows = complete_rows(frame)
    if len(rows) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(rows)} of {len(frame)} rows have all of {list(frame)}: too few to fit. "
            f"At least {LEAST_EVENTS} are needed."
        )
    notes = left_out_notes(frame, common.response, len(rows))
    if not block:
        _refuse_crowded_years(common, data, frame)
    if settings.history:
        _refuse_years_twice(thaw(settings.history), data[~np.isnan(response)])
    for name, values in bounds.items():
        rows[name] = values[frame.notna().all(axis=1).to_numpy()]
    if bounds:
        rows[common.response] = rows[common.response].mask(rows[list(bounds)].notna().any(axis=1))
    if settings.largest:
        rows = rows[settings.ranks(rows) <= settings.largest]
    return Maxima(rows, maxima_observations(settings, rows), notes, settings)


def maxima_observations(settings: MaximaSettings, rows: pd.DataFrame) -> Observations:
    """Return what clean rows and the history tell."""
    common, block = settings.common, settings.block
    y = rows[common.response].to_numpy()
    low, high = y - common.resolution / 2, y + common.resolution / 2
    if settings.bounds:
        low = np.where(np.isnan(y), np.nan_to_num(rows[settings.bounds[0]], nan=-np.inf), low)
        high = np.where(np.isnan(y), np.nan_to_num(rows[settings.bounds[1]], nan=np.inf), high)
    near, far = (low, high) if common.sign > 0 else (high, low)
    units = pd.factorize(rows[block], sort=True)[0] if block else np.arange(len(rows))
    events = Events(rows, units, near, far)
    if block:  # nothing else passed the least of a block's values
        _check_constant_within(rows, block, common.covariates)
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
    if settings.history:
        levels = _with_history(common, thaw(settings.history), rows, levels, units.max() + 1)
    return Observations(events, levels, maxima=not block)


def historical_years(table: pd.DataFrame, covariates: list[str]) -> np.ndarray:
    """Check a history, and return the years that each of its rows stands for."""
    others = [name for name in table.columns if "year" not in name.lower()]
    check_known("column of history called", others, ["threshold", "years", *covariates])
    if "threshold" not in table or list(table) == ["threshold"]:
        raise InputError(
            'history needs a level and a time, like {"years": 76, "threshold": 190_000}.'
        )
    if not (years := years_of(table, "history")).all() or years.sum() > MAX_ROWS:
        raise InputError(f"In history, years must be positive, and {MAX_ROWS:,} at most in all.")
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


def _refuse_crowded_years(
    common: ExtremesSettings, data: pd.DataFrame, frame: pd.DataFrame
) -> None:
    """Refuse daily values, or the r largest, that would be taken for so many years' maxima."""
    dated = [data.iloc[:, at] for at, dtype in enumerate(data.dtypes) if dtype.kind == "M"]
    if has_column(data, "year"):
        years = column(data, "year").to_numpy()
    elif data.index.dtype.kind == "M" or dated:
        dates = data.index if data.index.dtype.kind == "M" else dated[0]
        years = pd.DatetimeIndex(dates).year.to_numpy()
    else:
        return
    if len(pd.unique(years)) in (1, len(years)):
        return
    ranked = {"rank", "coverage"} <= set(data.columns)
    # Rows that a covariate tells apart, such as those of several sites, may share a year.
    known = frame[common.response].notna().to_numpy() & pd.notna(years)
    blocks, _ = distinct_rows(frame.loc[known, common.covariates], years[known])
    crowding = known.sum() / max(len(blocks), 1)
    if ranked or crowding >= 3 * max(common.blocks_per_year, 1):
        raise InputError(
            f"There are about {crowding:.0f} rows in each year, but each row is taken for a block. "
            'If they are the r largest, fit with block="year"; if they are shorter blocks, give '
            "blocks_per_year; if they are a raw record, call block_maxima. To pool sites as one, "
            "drop or rename the years and dates."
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


def _check_constant_within(rows: pd.DataFrame, block: str, covariates: list[str]) -> None:
    for name in covariates:
        if rows[name].groupby(rows[block].to_numpy()).nunique().max() > 1:
            raise InputError(
                f"{name!r} varies within a {block}, but the r largest values of a block share one "
                "distribution. Give each block one value of it."
            )
