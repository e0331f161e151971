"""Block maxima of every cell of an xarray object."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.extremes.records.part_blocks import PartBlocks
from pystanevt.extremes.records.peaks import refuse_unnamed_season
from pystanevt.extremes.records.record import Record
from pystanevt.inputs.codes import Missing, declare, measurements
from pystanevt.inputs.frames import DECLARED


def gridded_maxima(
    array: Any,
    months: Any,
    parts: PartBlocks,
    sign: int,
    days: Any,
    statistic: str,
    weekends: bool | None,
    missing: Missing,
) -> Any:
    """Return the array with ``year`` in place of its time. A chunked one stays lazy."""
    import xarray as xr

    if not isinstance(array, xr.DataArray):
        raise InputError('Choose one variable of the Dataset, like data["tasmax"].')
    dated = [
        name
        for name, index in array.indexes.items()
        if name in array.dims and isinstance(index, pd.DatetimeIndex | xr.CFTimeIndex)
    ]
    if len(dated) != 1 or "year" in array.dims:
        raise InputError(
            f"The array needs one dimension of dates, and none called year. It has {array.dims}."
        )
    time, name = dated[0], array.name or "value"
    times = array.indexes[time]
    record = Record.of(pd.Series(0.0, times), months, weekends=weekends)
    # Bad options are refused now, and not when a chunk is computed.
    record.windows(days, statistic)
    declare(pd.DataFrame({name: [0.0]}), missing)
    if parts.rule == "keep":
        refuse_unnamed_season(record, months)
    filled = (record.seasons["stop"] > record.seasons["start"]).to_numpy()
    starts, in_season = record.seasons["start"].to_numpy()[filled], record.spans > 0
    years, others = record.seasons.index.tolist(), [dim for dim in array.dims if dim != time]

    def of_cell(cell: np.ndarray, *place: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        try:
            series = pd.Series(cell, times, name=name)
            if missing is not None:
                series = declare(series.to_frame(), missing)[name]
            numbers = measurements(series, tail=sign)
            values, observed = record.windows(days, statistic, numbers[record.rows])
            tops, signed = np.full(len(filled), np.nan), sign * values
            tops[filled] = np.fmax.reduceat(np.where(in_season, signed, np.nan), starts)
            kept, coverage, shares = parts.choose(record, signed, observed)
            parts.refuse_lost_record(tops, kept, years, sign)
        except InputError as error:
            where = ", ".join(map("{}={}".format, others, place))
            raise InputError(f"In the cell {where}: {error}" if where else str(error)) from None
        return np.where(kept, sign * tops, np.nan), coverage, shares

    if array.chunks:
        array = array.chunk(dict.fromkeys(array.dims, "auto") | {time: -1})
    tops, coverage, shares = xr.apply_ufunc(
        of_cell,
        array.drop_vars([key for key, values in array.coords.items() if time in values.dims]),
        *(xr.Variable(dim, array.get_index(dim).map(str).to_numpy(str)) for dim in others),
        input_core_dims=[[time], *([] for _ in others)],
        output_core_dims=[["year"]] * 3,
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float] * 3,
        dask_gufunc_kwargs={"output_sizes": {"year": len(filled)}},
        keep_attrs=True,
    )
    if not array.chunks and (count := int((tops.isnull() & (coverage > 0)).sum())):
        say(f"left out {count:,} block(s) with too little observed: see the coordinate coverage")
    coverage.attrs, shares.attrs = {}, {}
    tops = tops.rename(name).assign_coords(year=years, coverage=coverage)
    tops = tops.assign_attrs(extreme="maximum" if sign > 0 else "minimum")
    if days is not None:
        tops.attrs["days"] = float(days)
    if missing is not None:
        tops.attrs[DECLARED] = str(name)
    if parts.rule == "keep":
        tops = tops.assign_coords(share=shares)
    return tops
