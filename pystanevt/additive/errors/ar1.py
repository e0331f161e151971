"""Errors that follow an AR(1) process, at any gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.chunks import check_size
from pystanevt.inputs import options


@dataclass(frozen=True)
class AR1(ErrorProcess):
    """Errors d steps apart have the correlation rho^d."""

    rho: np.ndarray

    def correlation(self, steps: np.ndarray) -> np.ndarray:
        """Return rho^steps. Between whole steps, a negative rho swings as a cosine does."""
        which, distinct = pd.factorize(np.abs(steps))
        swing = np.cos(np.pi * (np.nan_to_num(distinct, posinf=0) % 2))[:, None]
        return (np.abs(self.rho) ** distinct[:, None] * np.where(self.rho < 0, swing, 1))[which]

    def paths(self, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        r = self.correlation(steps).T.ravel()
        shocks = np.sqrt(1 - r**2) * rng.standard_normal(len(r))
        # e[i] - r[i] e[i - 1] = shock[i] is a banded system. Each path's first r is 0.
        band = np.ones((2, len(r)), order="F")
        band[1, :-1] = -r[1:]
        solved = scipy.linalg.lapack.dtbtrs(
            band, shocks[:, None], uplo="L", diag="U", overwrite_b=1
        )
        return self.sd * solved[0].reshape(-1, len(steps)).T

    def conditional(self, offsets: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        before, *later = map(self.correlation, offsets)
        if not later:
            return [before], self.sd**2 * (1 - before**2)
        [after] = later
        left_by_before, left_by_after = 1 - before**2, 1 - after**2
        joint = 1 - (before * after) ** 2
        weights = [before * left_by_after / joint, after * left_by_before / joint]
        return weights, self.sd**2 * (left_by_before * left_by_after / joint)

    def correlation_time(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -1 / np.log(np.abs(self.rho))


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
    sd, rho = options.number("sd", sd, 0), options.number("rho", rho, -1, 1)
    process = AR1(np.array([sd]), np.array([rho]))
    return process.paths(np.append(np.inf, np.ones(length - 1)), options.generator(seed))[:, 0]
