"""Find columns in a user's table, and read them as numbers or as labels."""

import itertools
import math
import unicodedata
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.frames import to_pandas
from pystanevt.inputs.options import listing, unknown

_MOST_CROSSED = 10_000_000
_MISSING_TEXT = {"", "na", "n/a", "nan", "null", "none", "<na>", "#n/a"}


def as_table(data: Any, name: str = "data") -> pd.DataFrame:
    """Return any table that has rows as a pandas DataFrame, with its ``attrs``."""
    if not len(table := to_pandas(data, name)):
        raise InputError(f"{name} is empty: it has no rows.")
    return table


def without_empty_rows(data: pd.DataFrame, key: str | None) -> pd.DataFrame:
    """Drop a spreadsheet's wholly empty rows, if the column ``key`` places the others."""
    if key is None or not has_column(data, key) or not (empty := _blank(column(data, key))).any():
        return data
    for _, values in data.items():
        empty = empty & _blank(values)
    return data if empty.all() else data[~empty]


def refuse_empty(series: pd.Series, advice: str) -> None:
    """Refuse a column that has no value in any row."""
    if _blank(series.head(50)).all() and _blank(series).all():  # the first few clear most columns
        raise InputError(f"Column {series.name!r} is empty: every value is missing. {advice}")


def _blank(series: pd.Series) -> np.ndarray:
    if series.dtype.kind in "biufmM":
        return series.isna().to_numpy()
    codes, distinct = pd.factorize(series)
    return np.array([isinstance(v, str) and not v.strip() for v in distinct.tolist()] + [True])[
        codes
    ]


def as_rows(rows: Any, name: str) -> pd.DataFrame:
    """Return a DataFrame as it is, and a dict as every combination of its values."""
    if isinstance(rows, Mapping):
        values = [list(item) if np.ndim(item) else [item] for item in rows.values()]
        if (count := math.prod(map(len, values))) > _MOST_CROSSED:
            raise InputError(
                f"The values of {name} are crossed, which gives {count:,} rows, and the limit is "
                f"{_MOST_CROSSED:,}. For values that go together, pass a DataFrame."
            )
        rows = pd.DataFrame(list(itertools.product(*values)), columns=list(rows))
    return as_table(rows, name)


def as_years(rows: Any, name: str) -> pd.DataFrame:
    """Return rows that each stand for a stretch of time, which crossing would multiply."""
    if isinstance(rows, Mapping) and sum(np.size(item) > 1 for item in rows.values()) > 1:
        raise InputError(
            f"{name} has several lists, which may be meant as columns or to be crossed. Pass a "
            "DataFrame."
        )
    return as_rows(rows, name)


def has_column(data: pd.DataFrame, name: str) -> bool:
    """Say whether a column or an index level has this name. Refuse one with stray spaces."""
    names = [label for label in [*data.columns, *data.index.names] if label is not None]
    if any(_same_name(name, label) for label in names):
        return True
    # To call it absent would let an answer go on without it.
    if any(_same_name(name, str(label).strip()) for label in names):
        raise unknown("column", name, names)
    return False


def column(data: pd.DataFrame, name: str) -> pd.Series:
    """Return the column, or failing that the index level, of this name."""
    places = [place for place, label in enumerate(data.columns) if _same_name(name, label)]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named {name!r}. Rename or drop all but one.")
    if places:
        return data.iloc[:, places[0]].rename(name)
    for place, label in enumerate(data.index.names):
        if _same_name(name, label):
            level = pd.Series(data.index.get_level_values(place), index=data.index, name=name)
            level.attrs = data.attrs  # as a column has them
            return level
    raise unknown("column", name, data.columns)


def by_position(data: pd.DataFrame) -> pd.DataFrame:
    """Return the table indexed from 0, with its named index levels as columns."""
    named = [name for name in data.index.names if name is not None and name not in data.columns]
    return (data.reset_index(named) if named else data).reset_index(drop=True)


def _same_name(name: str, label: Any) -> bool:
    # An accent is one character or two, depending on the system that wrote it.
    ours, theirs = (unicodedata.normalize("NFC", str(text)) for text in (name, label))
    return label is not None and ours == theirs


def cite(series: pd.Series, where: np.ndarray) -> str:
    """Name some rows and their values, for a message."""
    chosen = series[np.asarray(where)]
    rows = "row" if len(chosen) == 1 else "rows"
    return f"{listing(pd.unique(chosen), 5)} in {rows} {listing(chosen.index, 5)}"


def units_hint(wrong: np.ndarray) -> str:
    """Name a header of two rows as a likely cause, if only the first value cannot be read."""
    if len(wrong) < 2 or not wrong[0] or wrong[1:].any():
        return ""
    return (
        " If that row is a second line of the header, such as the units, skip it with "
        "pd.read_csv(..., skiprows=[1])."
    )


def is_dated(series: pd.Series) -> bool:
    """Say whether the values are dates, times or periods rather than text or numbers."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return is_dated(series.cat.categories.to_series())
    kind = pd.api.types.infer_dtype(series, skipna=True)
    return series.dtype.kind == "M" or kind in ("datetime", "datetime64", "date", "period")


def is_span(series: pd.Series) -> bool:
    """Say whether the values are lengths of time."""
    return series.dtype.kind == "m" or pd.api.types.infer_dtype(series) == "timedelta"


def parse_numbers(series: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return the values as floats, NaN where missing, and which of them are not numbers."""
    if series.dtype.kind in "biuf":
        if isinstance(series.dtype, pd.SparseDtype):
            series = pd.Series(np.asarray(series))
        values = series.to_numpy(dtype=float, na_value=np.nan)
        narrow = series.dtype.kind == "f" and getattr(series.dtype, "itemsize", 8) == 4
        return _as_typed(values) if narrow else values, np.zeros(len(values), bool)
    codes, distinct = pd.factorize(series)
    text = pd.Series([str(int(v) if isinstance(v, bool) else v).strip() for v in distinct] + [""])
    readable = pd.to_numeric(text, errors="coerce").notna().to_numpy()
    # Python's float() rounds correctly, where pandas' own parser may miss the last digit.
    values = np.array([float(t) if ok else np.nan for t, ok in zip(text, readable, strict=True)])
    foreign = ~readable & ~text.str.lower().isin(_MISSING_TEXT).to_numpy()
    return values[codes], foreign[codes]


def _as_typed(values: np.ndarray) -> np.ndarray:
    """Undo the error of float32, so that 30.1 does not lie above a threshold of 30.1."""
    with np.errstate(all="ignore"):
        power = 10.0 ** np.maximum(6 - np.floor(np.log10(np.abs(values))), 0)
        rounded = np.round(values * power) / power
    return np.where(rounded.astype(np.float32) == values.astype(np.float32), rounded, values)


def numbers(series: pd.Series) -> np.ndarray:
    """Return a column as floats, NaN where missing; refuse text and infinities."""
    if is_span(series):
        raise InputError(
            f"Column {series.name!r} holds spans of time. Turn them into numbers in a unit of "
            f'your choice, like data[{series.name!r}] = data[{series.name!r}] / pd.Timedelta("1h").'
        )
    values, foreign = parse_numbers(series)
    if foreign.any():
        raise InputError(
            f"Column {series.name!r} must hold numbers, but has {cite(series, foreign)}."
            f"{units_hint(foreign)} Correct any wrong values or set them to NaN. For decimal "
            "commas or thousands separators, read the file with pandas' decimal= or thousands=."
        )
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"Column {series.name!r} has infinite values: {cite(series, infinite)}. "
            "Correct them or set them to NaN."
        )
    return values


def label_codes(series: pd.Series) -> np.ndarray:
    """Return each row's place among the labels of a clean column; -1 where it is missing."""
    return cast("pd.Categorical[Any]", series.array).codes


def label_text(value: Any) -> str:
    """Return the text of a label, the same for 1, 1.0 and "1"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def labels(series: pd.Series) -> pd.Categorical:
    """Return a column as text labels, in the user's order if they set one, else sorted."""
    if series.dtype.kind in "iu":  # the usual case in a long panel, and much quicker
        codes, distinct = pd.factorize(series, sort=True)
        return pd.Categorical.from_codes(
            codes, pd.Index(list(map(str, distinct.tolist())), dtype=object)
        )
    codes, distinct = pd.factorize(series)
    texts = [label_text(value) for value in distinct]
    present = set(texts) - {""}
    order = sorted(present)
    if isinstance(series.dtype, pd.CategoricalDtype) and (
        series.cat.ordered or not series.cat.categories.astype(str).is_monotonic_increasing
    ):
        order = [t for t in dict.fromkeys(map(label_text, series.cat.categories)) if t in present]
    elif (values := pd.to_numeric(pd.Series(order, dtype=object), errors="coerce")).notna().all():
        order = [order[place] for place in np.argsort(values.to_numpy(), kind="stable")]
    categories = pd.Index(order, dtype=object)
    return pd.Categorical.from_codes(
        np.append(categories.get_indexer(pd.Index(texts, dtype=object)), -1)[codes],
        categories,
        ordered=bool(getattr(series.dtype, "ordered", False)),
    )
