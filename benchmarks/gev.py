"""The GEV against a plain Stan program, pyextremes and extRemes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import pystanevt as pse
from benchmarks.measure import Row, ess_rate, fit_draws, least_ess
from benchmarks.peers import plain_stan_rate, run_r
from studies.records import trend_record

RATE = "ESS/CPU s"


def record(size: int, seed: int) -> pd.DataFrame:
    """Return a record with a trend; each seed has its own shape, from -0.2 to 0.2."""
    return trend_record(size, 0.1 * (seed % 5 - 2), np.random.default_rng([size, seed]))


def our_rate(formula: str, size: int, repeats: int) -> float:
    """Return the ESS per CPU second of the whole ``fit`` call."""
    records = [record(size, seed) for seed in range(repeats + 1)]
    pse.GEV(formula).fit(records[0], seed=0, progress=False)
    return ess_rate(
        lambda seed: pse.GEV(formula).fit(records[seed], seed=seed, progress=False),
        fit_draws,
        repeats,
    )


def plain_rate(size: int, repeats: int) -> float:
    """Return the ESS per CPU second of the plain program on the same records."""
    tables = [record(size, seed) for seed in range(repeats + 1)]
    standard = [((table - table.mean()) / table.std()).to_numpy().T for table in tables]
    data = [{"N": size, "t": t, "y": y} for t, y in standard]
    variables = ["location", "trend", "log_scale", "shape"]
    return plain_stan_rate("plain_gev", data.__getitem__, variables, repeats)


def _pyextremes_rate(size: int) -> float:
    from pyextremes.models import Emcee

    def run(seed: int) -> np.ndarray:
        maxima = record(size, seed)["y"].set_axis(pd.date_range("1900", periods=size))
        # Its defaults: 100 walkers of 500 steps. The first hundred are burn-in.
        return Emcee(maxima, "genextreme", n_walkers=100, n_samples=500).trace[:, 100:]

    return ess_rate(run, lambda draws: draws, 1)


def _extremes_rate(size: int) -> float:
    draws, seconds = run_r(
        "library(extRemes); d$t <- as.numeric(scale(d$year))",
        'fit <- fevd(y, d, location.fun = ~t, method = "Bayesian")',
        "fit$results[-(1:499), 1:4]",
        record(size, 1),
    )
    return least_ess(draws[None]) / seconds


def rows() -> Iterator[Row]:
    """Yield the comparisons. pyextremes has no trend, so it meets our stationary model."""
    for size, repeats in ((65, 10), (150, 10), (2000, 3)):
        case, ours = f"GEV with a trend, n = {size}", our_rate("y ~ year", size, repeats)
        yield Row(case, RATE, ours, "plain Stan", plain_rate(size, repeats), 2)
        yield Row(case, RATE, ours, "extRemes", _extremes_rate(size), 50)
        stationary = our_rate("y ~ 1", size, repeats)
        yield Row(f"GEV, n = {size}", RATE, stationary, "pyextremes", _pyextremes_rate(size), 50)
