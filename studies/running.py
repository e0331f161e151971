"""Spread replicates over the cores, and report a study's verdict."""

import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import pandas as pd

import pystanevt as pse


def replicate(work: Callable[[Any], dict[str, Any]], cases: Iterable[Any]) -> pd.DataFrame:
    """Return a row for each case. Failed checks are the studies' to count, so they do not warn."""
    with ProcessPoolExecutor(initializer=_silence) as pool:
        return pd.DataFrame(pool.map(work, cases, chunksize=1))


def _silence() -> None:
    warnings.simplefilter("ignore", pse.ConvergenceWarning)


def converged(fit: pse.Fit, least_ess: float = 0) -> bool:
    """Say whether a fit has no divergence, R-hat under 1.01 and enough effective draws."""
    checks = fit.diagnostics
    return checks.divergences == 0 and not checks.max_r_hat >= 1.01 and checks.min_ess > least_ess


def conclude(passed: bool) -> None:
    """Print the verdict, and exit with it."""
    print("passed" if passed else "FAILED")
    sys.exit(not passed)
