"""Turn the tables of other libraries into pandas', keeping what our own functions noted on them."""

from typing import Any

import pandas as pd

from pystanevt.errors import InputError

# The attribute that lists the columns whose missing-value codes the user has stated.
DECLARED = "codes_declared"


def to_pandas(data: Any, name: str) -> pd.DataFrame:
    """Return a table, a Series or one cell of a grid as a pandas DataFrame."""
    if isinstance(data, pd.Series):
        data = data.to_frame(name_of(data))
    elif hasattr(data, "dims"):
        data = _one_cell(data, name)
    elif not isinstance(data, pd.DataFrame):
        data = _through_narwhals(data, name)
    sparse = [label for label, kind in data.dtypes.items() if isinstance(kind, pd.SparseDtype)]
    if sparse:
        data = data.copy(deep=False)
        for label in sparse:
            data[label] = data[label].sparse.to_dense()
    return data


def name_of(series: Any) -> str:
    """Return the name of a Series' column in the tables that are made from it."""
    return "value" if series.name is None else str(series.name)


def table_attrs(dataset: Any) -> dict[str, Any]:
    """Return what `block_maxima` noted on a Dataset's variables, as a table holds it."""
    attrs: dict[str, Any] = {}
    for name, values in dataset.data_vars.items():
        if "extreme" in values.attrs:
            attrs.setdefault("extreme", {})[name] = values.attrs["extreme"]
            attrs |= {"days": values.attrs["days"]} if "days" in values.attrs else {}
        if DECLARED in values.attrs:
            attrs.setdefault(DECLARED, []).append(name)
    return attrs


def _one_cell(array: Any, name: str) -> pd.DataFrame:
    dataset = array if hasattr(array, "data_vars") else array.to_dataset(name=name_of(array))
    dataset = dataset.squeeze()
    if len(dataset.dims) != 1:
        raise InputError(
            f"{name} must lie along one dimension, but has {tuple(dataset.dims)}. Choose a cell "
            "with .sel(), or fit every cell with pse.fit_many. If the cells belong in one fit, "
            "pass .to_dataframe()."
        )
    table = dataset.to_dataframe()
    table.attrs.update(table_attrs(dataset).items())
    return table


def _through_narwhals(data: Any, name: str) -> pd.DataFrame:
    import narwhals as nw

    table = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        table = table.to_frame()
    if not isinstance(table, nw.DataFrame | nw.LazyFrame):
        raise InputError(
            f"{name} must be a pandas DataFrame, a polars or Arrow table, a Series or one cell of "
            f"a grid, not a {type(data).__name__}. Make one with pd.DataFrame() or pd.read_csv()."
        )
    return table.lazy().collect().to_pandas()
