"""Small tables that are part of a model, held so that they cannot be changed."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import as_years, by_position, numbers

FrozenTable = tuple[tuple[str, tuple[Any, ...]], ...]


def freeze(table: Any, name: str) -> FrozenTable | None:
    """Return a DataFrame, or a dict whose values are crossed, as nested tuples."""
    if table is None or (isinstance(table, tuple) and all(isinstance(c, tuple) for c in table)):
        return table
    rows = by_position(as_years(table, name)).astype(object)
    plain = rows.map(lambda cell: cell.item() if isinstance(cell, np.generic) else cell).astype(
        object
    )
    return tuple(
        (str(label), tuple(None if pd.isna(v) else v for v in values))
        for label, values in plain.items()
    )


def thaw(table: FrozenTable) -> pd.DataFrame:
    """Return the DataFrame again."""
    return pd.DataFrame({name: list(values) for name, values in table})


def calendar_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns that list calendar years, one after another."""
    numeric = table.select_dtypes("number")
    return [
        str(name)
        for name, values in numeric.items()
        if len(values) > 2 and (values.diff() == 1).mean() > 0.5 and values.min() > 100
    ]


def years_of(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return the years that each row stands for: its column ``years``, or else one."""
    if table.isna().any(axis=None):
        raise InputError(f"In {name}, nothing may be missing.")
    years = numbers(table["years"]) if "years" in table else np.ones(len(table))
    listed = calendar_columns(table)
    if "years" in listed or (listed and years.max() > 1) or years.min() < 0 or not years.any():
        raise InputError(
            f'In {name}, "years" is a count of the years that a row stands for. List calendar '
            'years under "year": each is then one year.'
        )
    return years
