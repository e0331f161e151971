"""Clean pairs, from a table of pairs or from a K x K table of counts."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import cite, column, has_column, label_text, numbers
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.prior import square_table

_NAMES_OF_COUNTS = {"n", "size", "count", "counts", "freq", "frequency", "weight", "weights"}
_NAMES_OF_GAPS = {
    "gap",
    "gaps",
    "dt",
    "lag",
    "elapsed",
    "steps",
    "days",
    "weeks",
    "months",
    "years",
}


def read_pairs(settings: ChainSettings, data: pd.DataFrame) -> pd.DataFrame:
    """Return clean columns ``from to gap count``. All but the first may be absent."""
    reached = column(data, "to") if has_column(data, "to") else pd.Series(np.nan, data.index)
    clean: dict[str, Any] = {"from": settings.read_states(column(data, "from"))}
    clean["to"] = settings.read_states(reached)
    if isinstance(settings.step, str):
        raise InputError("Pairs give their gaps as numbers, so step must be a number or left out.")
    clean["gap"] = clean["count"] = np.ones(len(data))
    if has_column(data, "gap"):
        clean["gap"] = numbers(column(data, "gap"))
        if (wrong := ~(clean["gap"] > 0)).any():
            where = cite(column(data, "gap"), wrong)
            raise InputError(f"Column 'gap' must hold positive numbers, but has {where}.")
    else:
        _refuse_unread_gaps(settings, data)
    if settings.count is not False and has_column(data, name := settings.count or "count"):
        clean["count"] = _counts(column(data, name))
    return pd.DataFrame(clean, index=data.index)


def refuse_unread_counts(settings: ChainSettings, data: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """Refuse pairs that would each count once, beside a column that may hold their counts."""
    if settings.count:
        column(data, settings.count)
    if settings.count is not None or has_column(data, "count"):
        return
    read = {settings.time, settings.series, *pairs.columns} - {"count"}
    unused = [str(name) for name in data.select_dtypes("number") if name not in read]
    suspects = [str(name) for name in data if name not in read and _plain(name) in _NAMES_OF_COUNTS]
    if unused and not suspects and not pairs.duplicated().any():
        suspects = unused
    if suspects:
        raise InputError(
            f"Each pair would count once, and the column {suspects[0]!r} would be ignored. If it "
            f"holds the number of such moves, give the model count={suspects[0]!r}. If each row "
            "is one move, give it count=False."
        )


def pairs_of_counts(settings: ChainSettings, table: pd.DataFrame) -> pd.DataFrame:
    """Return a K x K table of counts as a table of pairs."""
    # A cross-tabulation lacks the row of a state that was never left.
    table, texts = table.rename(index=label_text, columns=label_text), settings.texts
    if table.index.is_unique and set(table.index) <= set(texts):
        table = table.reindex(index=texts, columns=texts, fill_value=0)
    counts = square_table("A table of counts", table, settings.states).ravel()
    pairs = {"from": np.repeat(texts, len(texts)), "to": texts * len(texts)}
    return pd.DataFrame(pairs).assign(gap=settings.step or 1, count=counts)


def _refuse_unread_gaps(settings: ChainSettings, data: pd.DataFrame) -> None:
    for name in data:
        if _plain(name) in _NAMES_OF_GAPS and name not in (settings.time, settings.series):
            raise InputError(
                f"Each pair would have a gap of 1, and the column {name!r} would be ignored. If it "
                f"holds the time between the two states, use data.rename(columns={{{name!r}: "
                "'gap'}). If every gap is 1, use data.assign(gap=1)."
            )


def _plain(name: Any) -> str:
    return str(name).strip().lower()


def _counts(given: pd.Series) -> np.ndarray:
    counts = numbers(given)
    if (wrong := ~(counts >= 0)).any():
        raise InputError(
            f"Column {given.name!r} must hold whole numbers, none negative, but has "
            f"{cite(given, wrong)}."
        )
    if (wrong := counts != counts.round()).any():
        raise InputError(
            f"Counts must be whole numbers, but there is {cite(given, wrong)}. Weights or shares "
            "do not say how many moves were seen, which sets the width of every interval. If the "
            "weights w stand for n moves in all, give (w * n / w.to_numpy().sum()).round()."
        )
    return counts
