"""The AR(1) process: its correlations, its paths, and its law between two known values."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from pystanevt.core.chunks import check_size
from pystanevt.inputs import options


@dataclass(frozen=True)
class Gaussian:
    """Normal distributions ``(row, sample)``."""

    mean: np.ndarray
    scale: np.ndarray

    def take(self, samples: Any) -> Self:
        """Return the distributions of some draws only."""
        return type(self)(self.mean[:, samples], self.scale[:, samples])

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density."""
        return -0.5 * ((x - self.mean) / self.scale) ** 2 - np.log(np.sqrt(2 * np.pi) * self.scale)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distribution function and the density."""
        z = (x - self.mean) / self.scale
        return scipy.special.ndtr(z), np.exp(-0.5 * z * z) / (np.sqrt(2 * np.pi) * self.scale)

    def quantile(self, probability: Any) -> np.ndarray:
        """Return the value below which ``probability`` lies."""
        return self.mean + self.scale * scipy.special.ndtri(probability)


def correlation(rho: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return rho^steps, ``(row, sample)``. Infinitely many steps give 0.

    Between whole steps, a negative rho swings as a cosine does.
    """
    distinct, which = np.unique(steps, return_inverse=True)
    swing = np.cos(np.pi * (np.nan_to_num(distinct, posinf=0) % 2))[:, None]
    return (np.abs(rho) ** distinct[:, None] * np.where(rho < 0, swing, 1))[which]


def between(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From an error's correlations with its neighbours, return their weights and its variance."""
    unexplained_before, unexplained_after = 1 - before**2, 1 - after**2
    joint = 1 - (before * after) ** 2
    return (
        before * unexplained_after / joint,
        after * unexplained_before / joint,
        unexplained_before * unexplained_after / joint,
    )


def paths(correlations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return errors of unit variance ``(row, sample)``, each so correlated with the row before."""
    links = correlations.T.ravel()
    shocks = np.sqrt(1 - links**2) * rng.standard_normal(len(links))
    # e[i] - r[i] e[i - 1] = shock[i] is a banded system. Each path's first r is 0.
    band = np.ones((2, len(links)), order="F")
    band[1, :-1] = -links[1:]
    solved = scipy.linalg.lapack.dtbtrs(band, shocks[:, None], uplo="L", diag="U", overwrite_b=1)[0]
    return solved.reshape(correlations.shape[::-1]).T


def simulate_ar1(
    length: int, rho: float, sd: float = 1.0, *, seed: int | None = None
) -> np.ndarray:
    """Return a stationary AR(1) series with a mean of zero.

    Parameters
    ----------
    length : int
        The number of values.
    rho : float
        The correlation of neighbours, between -1 and 1.
    sd : float
        The sd of the values themselves. The innovations have ``sd * sqrt(1 - rho**2)``.
    seed : int, optional
        The same seed gives the same series.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> round(float(simulate_ar1(100_000, 0.9, sd=5, seed=1).std()))
    5
    """
    check_size("The series", options.whole("length", length), "Ask for a shorter one.")
    links = np.full((length, 1), options.number("rho", rho, -1, 1))
    links[0] = 0
    return options.number("sd", sd, 0) * paths(links, options.generator(seed))[:, 0]
