"""Cut a long table, or an xarray object, into one table for each series."""

import itertools
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.models.base import ExtremesModel
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing, declare
from pystanevt.inputs.columns import column, without_empty_rows
from pystanevt.inputs.frames import table_attrs
from pystanevt.many.coding import with_shared_references
from pystanevt.model import AnyModel, read_table

_NUMBERS_AT_ONCE = 4_000_000


class Source(Protocol):
    """Series that have ``labels``, and are known by their places among them."""

    labels: pd.Index

    def tables(self) -> Iterator[tuple[int, pd.DataFrame | None]]:
        """Yield each series' place and rows; None where it is masked."""

    def table(self, place: int) -> pd.DataFrame:
        """Return one series' rows."""

    def attribute(self, name: str) -> np.ndarray:
        """Return a value for each series, such as its longitude."""

    def present(self, table: pd.DataFrame, keys: list[str]) -> Any:
        """Return results in the form that the data had. ``keys`` tell a series' rows apart."""


def source_of(data: Any, by: Any, model: AnyModel, missing: Missing) -> Source:
    """Return the series in a table, a DataArray or a Dataset."""
    names = [by] if isinstance(by, str) else list(by) if np.ndim(by) == 1 else []
    if not names or len(set(names)) < len(names):
        raise InputError(
            'by must name what tells the series apart, like "station" or ["lat", "lon"].'
        )
    if "parameter" in names:
        raise InputError("The results have their own 'parameter'. Rename that one.")
    if not hasattr(data, "dims"):
        table = read_table(model, data)
        if isinstance(model, ExtremesModel):  # a row of no series is no gap among its extremes
            table = without_empty_rows(table, names[0])
        return LongTable(table, names, model, missing)
    if model.response is None:
        raise InputError("A chain takes a DataFrame. Convert the array with .to_dataframe().")
    return Grid(data, names, model.response, missing)


class LongTable:
    """A table in which some columns name each row's series."""

    def __init__(self, data: pd.DataFrame, by: list[str], model: AnyModel, codes: Missing) -> None:
        keys = pd.DataFrame({name: column(data, name).array for name in by})
        if (missing := keys.isna().any(axis=1).to_numpy()).any():
            raise InputError(
                f"Rows {options.listing(data.index[missing], 5)} have no {' or '.join(by)}. Fill "
                "it in, or drop them."
            )
        groups = keys.groupby(by, observed=True)
        series = groups.ngroup().to_numpy()
        self.data = with_shared_references(model, declare(data.copy(), codes), series)
        self.labels, self.order = groups.size().index, np.argsort(series, kind="stable")
        self.ends = np.append(0, groups.size().cumsum())

    def tables(self) -> Iterator[tuple[int, pd.DataFrame | None]]:
        return ((place, self.table(place)) for place in range(len(self.labels)))

    def table(self, place: int) -> pd.DataFrame:
        return self.data.take(self.order[self.ends[place] : self.ends[place + 1]])

    def attribute(self, name: str) -> np.ndarray:
        return column(self.data, name).to_numpy()[self.order[self.ends[:-1]]]

    def present(self, table: pd.DataFrame, keys: list[str]) -> Any:
        return table.set_index(keys, append=True) if keys == ["parameter"] else table


class Grid:
    """An array with a series along one dimension for each cell of the others."""

    def __init__(self, data: Any, by: list[str], response: str, missing: Missing) -> None:
        self.data = data = data if hasattr(data, "data_vars") else data.to_dataset(name=response)
        if response not in data:
            raise options.unknown("variable", response, data.data_vars)
        for name in set(by) - set(data[response].dims):
            raise options.unknown("dimension", name, data[response].dims)
        if len(others := [name for name in data[response].dims if name not in by]) != 1:
            raise InputError(
                f"by must name every dimension but that of time, and these are left: {others}."
            )
        self.by, self.along, self.response = by, others[0], response
        self.attrs, self.missing = table_attrs(data), missing
        axes = [data.get_index(name) for name in by]
        if any(axis.nlevels > 1 for axis in axes) or not data[response].size:
            raise InputError("The array is empty, or has a stacked dimension. Unstack it.")
        if not all(axis.is_unique for axis in axes):
            raise InputError(
                f"The coordinates of {options.listing(by)} have repeats. Make them differ."
            )
        self.labels = (
            pd.MultiIndex.from_product(axes, names=by) if len(by) > 1 else axes[0].rename(by[0])
        )
        self.shape = tuple(map(len, axes))
        self.names = [
            name
            for name, values in data.variables.items()
            if set(values.dims) <= {*by, self.along}
            and (self.along in values.dims or name in data.data_vars)
        ]

    def tables(self) -> Iterator[tuple[int, pd.DataFrame | None]]:
        room = max(1, _NUMBERS_AT_ONCE // (self.data.sizes[self.along] * len(self.names)))
        steps: list[int] = []
        for size in reversed(self.shape):
            steps.insert(0, min(size, room))
            room = max(1, room // size)
        for corner in itertools.product(
            *(range(0, size, step) for size, step in zip(self.shape, steps, strict=True))
        ):
            slab = self._load(
                [slice(start, start + step) for start, step in zip(corner, steps, strict=True)]
            )
            for cell in np.ndindex(slab[self.response].shape[:-1]):
                place = int(np.ravel_multi_index(np.add(corner, cell), self.shape))
                table = None
                if not pd.isna(slab[self.response][cell]).all():
                    table = self._table({name: values[cell] for name, values in slab.items()})
                    # Codes may be all that a cell holds.
                    table = table if table[self.response].notna().any() else None
                yield place, table

    def table(self, place: int) -> pd.DataFrame:
        slab = self._load([slice(at, at + 1) for at in np.unravel_index(place, self.shape)])
        return self._table({name: values.ravel() for name, values in slab.items()})

    def attribute(self, name: str) -> np.ndarray:
        sizes = dict(zip(self.by, self.shape, strict=True))
        known = [
            key for key, values in self.data.variables.items() if set(values.dims) <= set(self.by)
        ]
        return (
            self.data[options.choice("coordinate", name, {*known, *self.by})]
            .variable.set_dims(sizes)
            .to_numpy()
            .ravel()
        )

    def present(self, table: pd.DataFrame, keys: list[str]) -> Any:
        result = (table.set_index(keys, append=True) if keys else table).to_xarray()
        result = result.reindex(
            {name: self.data.get_index(name) for name in self.by}
            | {key: table[key].unique() for key in keys}
        )
        return result.assign_coords(
            {
                name: values.variable
                for name, values in self.data.coords.items()
                if set(values.dims) <= set(self.by)
                and name not in result.variables.keys() - set(self.by)
            }
        )

    def _table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        table = pd.DataFrame(columns)
        table.attrs.update(self.attrs.items())
        return declare(table, self.missing)

    def _load(self, slices: list[slice]) -> dict[str, np.ndarray]:
        """Return each column of some cells, as ``(*cell, time)``."""
        part = self.data[self.names].isel(dict(zip(self.by, slices, strict=True))).compute()
        sizes = {name: part.sizes[name] for name in (*self.by, self.along)}
        return {name: part[name].variable.set_dims(sizes).to_numpy() for name in self.names}
