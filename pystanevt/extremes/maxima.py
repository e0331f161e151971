"""Read block maxima, the r largest, bounds and history into evidence."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.evidence import Events, Evidence, Limits, Reading
from pystanevt.extremes.posterior import MAX_ROWS
from pystanevt.formula.covariates import complete_rows, left_out_notes, read_covariates, read_like
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import cite, column, labels, numbers
from pystanevt.inputs.options import listing, unknown
from pystanevt.inputs.tables import thaw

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
    if (
        not model.block
        and {"year", "rank", "coverage"} <= set(data.columns)
        and data["rank"].nunique() > 1
    ):
        raise InputError('These are the r largest values of each year. Fit them with block="year".')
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
    for name, values in bounds.items():
        rows[name] = values[frame.notna().all(axis=1).to_numpy()]
    if bounds:
        rows[model._response] = rows[model._response].mask(rows[list(bounds)].notna().any(axis=1))
    if model.block and model.largest:
        ranks = (
            (model._sign * rows[model._response])
            .groupby(rows[model.block].to_numpy())
            .rank("first", ascending=False)
        )
        rows = rows[(ranks <= model.largest).to_numpy()]
    return Reading(rows, notes=notes)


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
    for name in set(table) - {"threshold", "years", "year", *model._covariates}:
        raise unknown("column of history called", name, ["threshold", "years", *model._covariates])
    if "threshold" not in table or list(table) == ["threshold"]:
        raise InputError(
            'history needs a level and a time, like {"years": 76, "threshold": 190_000}.'
        )
    years = numbers(table["years"]) if "years" in table else np.ones(len(table))
    if not ((years > 0).all() and years.sum() <= MAX_ROWS) or table.isna().any(axis=None):
        raise InputError(
            f"In history, nothing may be missing, and years must be positive counts, {MAX_ROWS:,} "
            "at most."
        )
    if len(years) > 2 and (np.diff(years) == 1).all():
        raise InputError('In history, "years" is a count. List calendar years under "year".')
    return years


def _with_history(model: "GEV", rows: pd.DataFrame, limits: Limits, first_unit: int) -> Limits:
    """Add the historical years, each as a unit of its own."""
    table, years = thaw(model.history), historical_years(model)
    if missing := [name for name in model._covariates if name not in table]:
        raise InputError(f"history needs the covariates of its years: add {listing(missing)}.")
    frame = read_like(table, rows, model._covariates)
    if (
        "year" in frame
        and "years" not in table
        and (twice := np.intersect1d(frame["year"], rows["year"])).size
    ):
        raise InputError(
            f"The years {listing(map('{:g}'.format, twice), 5)} are in history and in the data. "
            "Leave them out of history: it lists only years without a row."
        )
    pieces = np.ceil(years).astype(int)
    each = np.repeat(np.arange(len(table)), pieces)
    return Limits(
        pd.concat([limits.frame[model._covariates], frame.iloc[each]]),
        np.append(limits.unit, first_unit + np.arange(len(each))),
        np.append(limits.level, numbers(table["threshold"])[each]),
        np.append(limits.blocks, (model.blocks_per_year * years / pieces)[each]),
    )


def _check_constant_within(model: "GEV", rows: pd.DataFrame, units: np.ndarray) -> None:
    for name in model._covariates:
        if rows[name].groupby(units).nunique().max() > 1:
            raise InputError(
                f"{name!r} varies within a {model.block}, but the r largest values of a block "
                "share one distribution. Give each block one value of it."
            )
