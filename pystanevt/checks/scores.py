"""Means of scores, with honest standard errors."""

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import column, has_column, labels


def summarise_rows(scores: pd.DataFrame, rows: pd.DataFrame, series: str | None) -> pd.DataFrame:
    """Summarise the scores of rows that are indexed from 0, clustered by any ``series``."""
    scores = scores.dropna()
    if series is None or not has_column(rows, series):
        return summarise(scores, None)
    return summarise(scores, labels(column(rows, series)).codes[scores.index])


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
