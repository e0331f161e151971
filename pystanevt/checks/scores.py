"""Means of scores, with honest standard errors."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.core.results import Results
from pystanevt.inputs.columns import as_table, by_position, column, has_column, labels


class ScoreSummaries(Results):
    """The part of a fit that sums up held-out scores."""

    def score_summary(self, test: pd.DataFrame, **options: Any) -> pd.DataFrame:
        """Return the mean of each score of held-out rows, with its standard error.

        Parameters
        ----------
        test : pandas.DataFrame
            As in `score`.
        **options
            Passed to `score`.

        Returns
        -------
        pandas.DataFrame
            By score: ``mean sd se n``. With several series, ``se`` is clustered by series.
        """
        rows, series = by_position(as_table(test, "test")), self._series_column()
        scores = self.score(rows, **options).dropna()
        named = series is not None and has_column(rows, series)
        return summarise(
            scores, labels(column(rows, str(series))).codes[scores.index] if named else None
        )

    def _forecast_scores(self, test: pd.DataFrame) -> pd.DataFrame:
        """Score rows from the fitted ones alone, and never from each other."""
        return self.score(test)

    def _rows_like_the_scored(self) -> pd.Index:
        """Return the labels of the fitted rows that are of the kind that `score` scores."""
        return self._data.index[self._data[self._observed()[0]].notna()]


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


def categorical_scores(chances: np.ndarray, observed: np.ndarray) -> dict[str, np.ndarray]:
    """Return the lpd and the ranked probability score of forecasts ``(row, state)``."""
    size = chances.shape[1]
    errors = chances.cumsum(axis=1) - (np.arange(size) >= observed[:, None])
    lpd = np.log(np.maximum(chances[np.arange(len(observed)), observed], 1e-300))
    return {"lpd": lpd, "rps": (errors**2).sum(axis=1) / (size - 1)}
