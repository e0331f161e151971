"""Means of scores, with honest standard errors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import (
    as_table,
    by_position,
    column,
    has_column,
    labels,
    without_empty_rows,
)
from pystanevt.model import AnyModel


def held_out_rows(model: AnyModel, test: Any) -> pd.DataFrame:
    """Return the table ``test``, without the wholly empty rows that a fit would drop."""
    return without_empty_rows(as_table(test, "test"), getattr(model, "time", None))


def require_scored(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of results for held-out rows, unless no row has any."""
    if table.isna().any(axis=1).all():
        raise InputError(
            "No row of test has both an observation and a prediction. Pass rows that have the "
            "response and all that the model predicts it from."
        )
    return table


def summarise_rows(
    score: Callable[[pd.DataFrame], pd.DataFrame], rows: pd.DataFrame, series: str | None
) -> pd.DataFrame:
    """Score the rows and summarise the scores, clustered by any ``series``."""
    scores = score(rows).dropna()  # under the user's labels, which a refusal cites
    if series is None or not has_column(rows, series):
        return summarise(scores, None)
    if not rows.index.is_unique:  # such labels cannot say which series a score is of
        return summarise_rows(score, by_position(rows), series)
    places = rows.index.get_indexer(scores.index)
    return summarise(scores, labels(column(rows, series)).codes[places])


def summarise(scores: pd.DataFrame, clusters: np.ndarray | None) -> pd.DataFrame:
    """Return each column's mean, sd, standard error and count."""
    with np.errstate(invalid="ignore"):  # a score of -inf has no spread
        errors = [standard_error(scores[name].to_numpy(), clusters) for name in scores]
        table = pd.DataFrame({"mean": scores.mean(), "sd": scores.std(), "se": errors})
    return table.assign(n=len(scores)).rename_axis("score")


def standard_error(values: np.ndarray, clusters: np.ndarray | None) -> float:
    """Return the standard error of a mean, allowing for any dependence within clusters."""
    if len(values) < 2:
        return np.nan
    totals = values - values.mean()
    if clusters is not None and (codes := pd.factorize(clusters)[0]).max() > 0:
        totals = np.bincount(codes, totals)
    return float(np.sqrt(len(totals) / (len(totals) - 1) * (totals @ totals)) / len(values))
