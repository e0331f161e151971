"""Whitened residuals, with the part of them that fitting the curve took away."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Whitened:
    """Residuals whose covariance is I - U U' if the model is right, where U is ``absorbed``.

    U U' is the hat matrix. U has no columns in a record so long that it can be neglected.
    """

    values: np.ndarray
    absorbed: np.ndarray

    @cached_property
    def freedom(self) -> np.ndarray:
        """Each row's share of the residual degrees of freedom: one less its leverage."""
        return np.maximum(1 - np.einsum("ij,ij->i", self.absorbed, self.absorbed), 1e-8)

    @cached_property
    def variance(self) -> float:
        """The variance of the whitened errors, which is near 1."""
        return float(self.values @ self.values / self.freedom.sum())

    @cached_property
    def standardised(self) -> np.ndarray:
        """The residuals, each with a variance of 1."""
        return self.values / np.sqrt(self.freedom)


def autocorrelations(
    values: np.ndarray, series: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlation ``(lag, ...)`` of rows so far apart in a series, and the pairs."""
    products, pairs = _lagged_products(values, series, lags)
    return products[1:] / products[0], pairs[1:]


def error_autocorrelations(
    residuals: np.ndarray, absorbed: np.ndarray, series: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return `autocorrelations` of the errors, by adding back what the fitted curve absorbed."""
    products, pairs = _lagged_products(np.column_stack([residuals, absorbed]), series, lags)
    return products[1:].sum(axis=1) / products[0].sum(), pairs[1:]


def _lagged_products(
    values: np.ndarray, series: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray]:
    centred = values - values.mean(axis=0)
    products, pairs = [], []
    for lag in range(lags + 1):
        earlier = slice(len(series) - lag)
        same = series[lag:] == series[earlier]
        later = centred[lag:] if same.all() else (centred[lag:].T * same).T
        products.append(np.einsum("i...,i...->...", later, centred[earlier]))
        pairs.append(np.count_nonzero(same))
    return np.array(products), np.array(pairs)
