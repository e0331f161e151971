"""Read block maxima, the r largest, bounds and history into evidence."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.evidence import Events, Evidence, Limits, Reading
from pystanevt.extremes.posterior import MAX_ROWS
from pystanevt.formula.covariates import (
    complete_rows,
    distinct_rows,
    left_out_notes,
    read_covariates,
    read_like,
)
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite, column, has_column, labels, numbers, parse_numbers
from pystanevt.inputs.options import listing, unknown
from pystanevt.inputs.tables import calendar_columns, thaw, years_of

if TYPE_CHECKING:
    from pystanevt.extremes.gev import GEV

LEAST_EVENTS = 5


def read(model: "GEV", data: pd.DataFrame) -> Reading:
    """Return the complete rows. A row with a bound needs no response."""
    if len(data) > MAX_ROWS:
        raise InputError(
            f"There are {len(data):,} rows, and the limit is {MAX_ROWS:,}. A GEV takes one row "
            "for each block: for a daily or hourly record, call block_maxima first."
        )
    response = measurements(column(data, model._response))
    frame = read_covariates(data, model._formulas)
    if model.block and model.block not in frame:
        frame[model.block] = labels(column(data, model.block))
    bounds = {name: measurements(column(data, name)) for name in model.bounds or ()}
    if bounds:
        low, high = bounds.values()
        if (low > high).any():
            raise InputError(
                "The lower bound is above the upper: "
                f"{cite(column(data, next(iter(bounds))), low > high)}."
            )
        # For now, any bound stands in for the response, so that its row counts as complete.
        response = np.where(np.isnan(low) & np.isnan(high), response, np.fmin(low, high))
    frame[model._response] = response
    rows = complete_rows(frame)
    if len(rows) < LEAST_EVENTS:
        raise InputError(
            f"Only {len(rows)} of {len(frame)} rows have all of {list(frame)}: too few to fit. "
            f"At least {LEAST_EVENTS} are needed."
        )
    notes = left_out_notes(frame, model._response, len(rows))
    if not model.block:
        _refuse_crowded_years(model, data, frame)
    if model.history:
        _refuse_years_twice(thaw(model.history), data[~np.isnan(response)])
    for name, values in bounds.items():
        rows[name] = values[frame.notna().all(axis=1).to_numpy()]
    if bounds:
        rows[model._response] = rows[model._response].mask(rows[list(bounds)].notna().any(axis=1))
    if model.block and model.largest:
        rows = rows[ranks_in_blocks(model, rows) <= model.largest]
    return Reading(rows, notes=notes)


def ranks_in_blocks(model: "GEV", rows: pd.DataFrame) -> np.ndarray:
    """Return each clean row's rank in its block, from 1 for the most extreme."""
    by_block = (model._sign * rows[model._response]).groupby(rows[model.block].to_numpy())
    return by_block.rank("first", ascending=False).to_numpy()


def evidence(model: "GEV", rows: pd.DataFrame) -> Evidence:
    """Return the evidence in clean rows and in the model's history."""
    y, half = rows[model._response].to_numpy(), (model.resolution or 0) / 2
    low, high = y - half, y + half
    if model.bounds:
        low = np.where(np.isnan(y), np.nan_to_num(rows[model.bounds[0]], nan=-np.inf), low)
        high = np.where(np.isnan(y), np.nan_to_num(rows[model.bounds[1]], nan=np.inf), high)
    near, far = (high, low) if model.minima else (low, high)
    units = pd.factorize(rows[model.block], sort=True)[0] if model.block else np.arange(len(rows))
    events, limits = Events(rows, units, near, far), Limits.none(rows)
    if model.block:
        _check_constant_within(model, rows, units)
        order = np.lexsort([model._sign * y, units])
        least = order[np.diff(units[order], prepend=-1) > 0]
        limits = Limits(rows.iloc[least], units[least], y[least], np.ones(len(least)))
    elif (unpassed := np.isinf(near)).any():
        limits = Limits(rows[unpassed], units[unpassed], far[unpassed], np.ones(unpassed.sum()))
        if len(events := events.take(~unpassed)) < LEAST_EVENTS:
            raise InputError(
                f"Fewer than {LEAST_EVENTS} values are known to pass any level: too few to fit."
            )
    if model.history:
        limits = _with_history(model, rows, limits, first_unit=units.max() + 1)
    return Evidence(events, limits, maxima=not model.block)


def historical_years(model: "GEV") -> np.ndarray:
    """Check the model's history, and return the years that each of its rows stands for."""
    table = thaw(model.history)
    for name in {name for name in table if "year" not in name.lower()} - {
        "threshold",
        *model._covariates,
    }:
        raise unknown("column of history called", name, ["threshold", "years", *model._covariates])
    if "threshold" not in table or list(table) == ["threshold"]:
        raise InputError(
            'history needs a level and a time, like {"years": 76, "threshold": 190_000}.'
        )
    if not (years := years_of(table, "history")).all() or years.sum() > MAX_ROWS:
        raise InputError(f"In history, years must be positive, and {MAX_ROWS:,} at most in all.")
    return years


def _with_history(model: "GEV", rows: pd.DataFrame, limits: Limits, first_unit: int) -> Limits:
    """Add the historical years, each as a unit of its own."""
    table, years = thaw(model.history), historical_years(model)
    if missing := [name for name in model._covariates if name not in table]:
        raise InputError(f"history needs the covariates of its years: add {listing(missing)}.")
    frame = read_like(table, rows, model._covariates)
    pieces = np.ceil(years).astype(int)
    each = np.repeat(np.arange(len(table)), pieces)
    return Limits(
        pd.concat([limits.frame[model._covariates], frame.iloc[each]]),
        np.append(limits.unit, first_unit + np.arange(len(each))),
        np.append(limits.level, numbers(table["threshold"])[each]),
        np.append(limits.blocks, (model.blocks_per_year * years / pieces)[each]),
    )


def _refuse_crowded_years(model: "GEV", data: pd.DataFrame, frame: pd.DataFrame) -> None:
    """Refuse daily values, or the r largest, that would be taken for so many years' maxima."""
    dated = [
        values
        for values in (
            data.index,
            *(data.iloc[:, at] for at in np.flatnonzero([t.kind == "M" for t in data.dtypes])),
        )
        if values.dtype.kind == "M"
    ]
    if has_column(data, "year"):
        years = column(data, "year").to_numpy()
    elif dated:
        years = pd.DatetimeIndex(dated[0]).year.to_numpy()
    else:
        return
    if len(pd.unique(years)) in (1, len(years)):
        return
    ranked = {"rank", "coverage"} <= set(data.columns)
    # Rows that a covariate tells apart, such as those of several sites, may share a year.
    keys = (
        frame[model._covariates].set_axis(range(len(model._covariates)), axis=1).assign(year=years)
    )
    keys = keys[frame[model._response].notna().to_numpy() & pd.notna(years)]
    crowding = len(keys) / max(len(distinct_rows(keys)[0]), 1)
    if ranked or crowding >= 3 * max(model.blocks_per_year, 1):
        raise InputError(
            f"There are about {crowding:.0f} rows in each year, but each row is taken for a block. "
            'If they are the r largest, fit with block="year"; if they are shorter blocks, give '
            "blocks_per_year; if they are a raw record, call block_maxima. To pool sites as one, "
            "drop or rename the years and dates."
        )


def _refuse_years_twice(history: pd.DataFrame, observed: pd.DataFrame) -> None:
    for name in {
        *calendar_columns(history),
        *({"year"} & set(history) if "years" not in history else ()),
    }:
        if (
            has_column(observed, name)
            and (
                twice := np.intersect1d(history[name], parse_numbers(column(observed, name))[0])
            ).size
        ):
            raise InputError(
                f"The years {listing(twice.astype(int), 5)} are in history and in the data. "
                "Leave them out of history: it lists only years without a row."
            )


def _check_constant_within(model: "GEV", rows: pd.DataFrame, units: np.ndarray) -> None:
    for name in model._covariates:
        if rows[name].groupby(units).nunique().max() > 1:
            raise InputError(
                f"{name!r} varies within a {model.block}, but the r largest values of a block "
                "share one distribution. Give each block one value of it."
            )
