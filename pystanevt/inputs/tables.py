"""Small tables that are part of a model, held so that they cannot be changed."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import as_rows, by_position

FrozenTable = tuple[tuple[str, tuple[Any, ...]], ...]


def freeze(table: Any, name: str) -> FrozenTable | None:
    """Return a DataFrame, or a dict whose values are crossed, as nested tuples."""
    if table is None or (isinstance(table, tuple) and all(isinstance(c, tuple) for c in table)):
        return table
    rows = by_position(as_rows(table, name)).astype(object)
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
