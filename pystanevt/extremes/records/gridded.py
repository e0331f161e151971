"""Block maxima of every cell of an xarray object."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.extremes.records.record import Record
from pystanevt.inputs.codes import measurements


def gridded_maxima(
    array: Any, months: Any, least: float, sign: int, days: Any, statistic: str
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
    record = Record.of(pd.Series(0.0, array.indexes[time]), months)
    record.windows(days, statistic)  # refuses bad options now, and not when a chunk is computed
    filled = (record.seasons["stop"] > record.seasons["start"]).to_numpy()
    starts, in_season = record.seasons["start"].to_numpy()[filled], record.spans > 0

    def of_cell(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            numbers = measurements(pd.Series(series, name=name))
        except InputError as error:
            raise InputError(f"In one cell: {error} Use array.where(...) to mask it.") from None
        values, observed = record.windows(days, statistic, numbers[record.rows])
        tops, coverage = np.full(len(filled), np.nan), record.coverage(observed)
        tops[filled] = sign * np.fmax.reduceat(np.where(in_season, sign * values, np.nan), starts)
        return np.where(coverage >= least, tops, np.nan), coverage

    if array.chunks:
        array = array.chunk(dict.fromkeys(array.dims, "auto") | {time: -1})
    tops, coverage = xr.apply_ufunc(
        of_cell,
        array.drop_vars([key for key, values in array.coords.items() if time in values.dims]),
        input_core_dims=[[time]],
        output_core_dims=[["year"], ["year"]],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float, float],
        dask_gufunc_kwargs={"output_sizes": {"year": len(filled)}},
        keep_attrs=True,
    )
    if not array.chunks and (count := int((tops.isnull() & (coverage > 0)).sum())):
        say(
            f"left out {count:,} block(s) with under {least:.0%} observed: see the coordinate "
            "coverage"
        )
    coverage.attrs = {}
    return tops.rename(name).assign_coords(year=record.seasons.index.to_numpy(), coverage=coverage)
