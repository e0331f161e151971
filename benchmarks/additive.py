"""The additive model against a Stan program in the manner of brms, and against mgcv."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import pystanevt as pse
from benchmarks.measure import Row, ess_rate, fit_draws, run_python, timed
from benchmarks.peers import plain_stan_rate, run_r
from studies.records import curves_record, parabola_record, problem_of

_PEAK_MEMORY = """
import numpy as np, pystanevt as pse
from benchmarks.measure import peak_gigabytes
from studies.records import curves_record
data = curves_record(1_000_000, 3, np.random.default_rng(1))
pse.GaussianAR1("y ~ s(x0) + s(x1) + s(x2)").fit(data, seed=1, progress=False).predict(data)
print(peak_gigabytes())
"""


def _formula(count: int, k: int, options: str = "") -> str:
    return "y ~ " + " + ".join(f"s(x{place}, k={k}{options})" for place in range(count))


def _against_plain_stan(
    case: str, formula: str, data: pd.DataFrame, target: float, repeats: int
) -> Row:
    model = pse.GaussianAR1(formula)
    model.fit(data, seed=0, progress=False)
    ours = ess_rate(
        lambda seed: model.fit(data, seed=seed, progress=False), fit_draws, max(repeats, 3)
    )
    mean = problem_of(model, data).prepared.mean
    linear, penalised = np.hsplit(mean.columns(data), [len(mean.parameters)])
    sizes = [basis.size for basis in mean.design.bases]
    stan = {"N": len(data), "K": linear.shape[1], "J": len(sizes), "Q": sum(sizes)}
    stan |= {"y": (data["y"].to_numpy() - mean.origin) / mean.unit, "X": linear, "Z": penalised}
    stan["smooth"] = np.repeat(np.arange(len(sizes)), sizes) + 1
    # On long records one chain takes minutes. The rate is the same for one as for four.
    chains = 4 if len(data) < 1000 else 1
    plain = plain_stan_rate(
        "plain_additive", lambda seed: stan, ["b", "sds", "sigma", "ar"], repeats, chains
    )
    return Row(case, "ESS/CPU s", ours, "brms-style Stan", plain, target)


def _our_seconds(data: pd.DataFrame, count: int, k: int, method: str = "auto") -> float:
    return timed(
        lambda: pse.GaussianAR1(_formula(count, k)).fit(data, seed=1, method=method, progress=False)
    )[1]


def _against_mgcv(size: int, count: int, k: int, target: float = np.nan) -> Iterator[Row]:
    data = curves_record(size, count, np.random.default_rng(1))
    call = f"""bam({_formula(count, k, ', bs="ps"')}, data = d, discrete = TRUE"""
    recipe = f"m <- {call}); r <- acf(resid(m), 1, plot = FALSE)$acf[2]; m <- {call}, rho = r)"
    peer = run_r("library(mgcv)", recipe, "r", data)[1]
    case = f"Additive, n = {size:,}, {1 + count * (k - 1)} coefficients"
    yield Row(case, "CPU s", _our_seconds(data, count, k), "mgcv's bam, twice", peer, target)
    if count * k > 100:
        yield Row(
            "The same, by importance sampling",
            "CPU s",
            _our_seconds(data, count, k, "importance"),
            "mgcv's bam, twice",
            peer,
        )


def rows() -> Iterator[Row]:
    """Yield the comparisons. mgcv gives point estimates, where we give 4,000 draws."""
    rng = np.random.default_rng(1)
    yield _against_plain_stan(
        "Additive, n = 100, rho = 0.95", "y ~ s(x)", parabola_record(rng), 10, 5
    )
    yield _against_plain_stan(
        "Additive, n = 10,000, 28 coefficients",
        _formula(3, 10),
        curves_record(10_000, 3, rng),
        300,
        1,
    )
    yield from _against_mgcv(1_000_000, 3, 10, 2)
    yield from _against_mgcv(10_000, 5, 31)
    yield from _against_mgcv(1_000_000, 5, 31)
    for size in (100_000, 4_000_000):
        yield Row(
            f"Additive, n = {size:,}, 28 coefficients",
            "CPU s",
            _our_seconds(curves_record(size, 3, rng), 3, 10),
        )
    yield Row(
        "Additive, a million rows: fit and envelope",
        "GB",
        float(run_python(_PEAK_MEMORY)),
        "limit",
        1.5,
        1,
    )
