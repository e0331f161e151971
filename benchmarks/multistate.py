"""The model in continuous time against a plain Stan program and R's msm, on msm's cav data."""

import logging
import re
import tempfile
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cmdstanpy import CmdStanModel

import pystanevt as pse
from benchmarks.measure import Row, ess_rate, fit_draws, least_ess, timed
from benchmarks.peers import HERE, run_r
from pystanevt.backend.programs import Program
from studies.trials import RATES, illness_model

MOVES = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
COLUMNS = ["PTNUM", "years", "state", "sex", "age"]
# With ages, msm overflows unless its objective is scaled.
CASES = {
    "no covariate": ([], "", 100),
    "sex": (["sex"], ", covariates = ~ sex", 100),
    "sex and age": (
        ["sex", "age"],
        ", covariates = ~ sex + age, control = list(fnscale = 200, maxit = 2000)",
        20,
    ),
}
_MSM = "library(msm); Q <- rbind(c(0, .25, 0, .25), c(.166, 0, .166, .166), c(0, .25, 0, .25), 0)"
_PLAIN_DRAWS = 150


def _plain_rate(fit: Any, cav: pd.DataFrame, names: list[str]) -> float:
    """Return the ESS per CPU second of the plain program's sampling alone.

    Its own warm-up would take hours. It is given the posterior's centre and variances instead, and
    is not charged for tuning its step.
    """
    ends, priors, draws = cav.groupby("PTNUM").shift(-1).dropna(), fit.prepared.priors, fit.draws()
    starts = cav.loc[ends.index]
    data = {"K": 4, "M": 7, "from": [a for a, _ in MOVES], "to": [b for _, b in MOVES]}
    data |= {
        "N": len(ends),
        "C": len(names),
        "X": (starts[names] - starts[names].mean()).to_numpy(),
    }
    data |= {"origin": starts["state"].astype(int), "destination": ends["state"].astype(int)}
    data |= {"gap": ends["years"] - starts["years"]}
    data |= {"prior_rate": [priors[name].rate for name in draws.columns[:7]]}
    data |= {"prior_sd": [priors[f"beta[{name}:1,2]"].sd for name in names]}
    rates, slopes = draws.iloc[:, :7], draws.iloc[:, 7:].to_numpy().reshape(len(draws), -1, 7)
    centre = {"rate": rates.median().to_numpy(), "beta": np.median(slopes, axis=0)}
    logging.getLogger("cmdstanpy").disabled = True
    model = CmdStanModel(exe_file=Program.read(HERE / "plain_multistate.stan").executable())
    with tempfile.TemporaryDirectory() as folder:
        run = model.sample(
            data,
            chains=1,
            seed=1,
            inits={name: values for name, values in centre.items() if values.size},
            inv_metric=np.append(np.log(rates).var(), slopes.var(axis=0).T),
            iter_warmup=30,
            iter_sampling=_PLAIN_DRAWS,
            adapt_init_phase=0,
            adapt_metric_window=0,
            adapt_step_size=30,
            show_progress=False,
            output_dir=folder,
        )
        text = next(Path(folder).glob("*.csv")).read_text()
        seconds = float(re.findall(r"([\d.]+) seconds \(Sampling\)", text)[0])
        return least_ess(run.draws().swapaxes(0, 1)[..., 7:]) / seconds


def _cav(case: str, cav: pd.DataFrame) -> Iterator[Row]:
    names, arguments, target = CASES[case]
    covariates = f"~ {' + '.join(names)}" if names else None
    model = pse.MultiState(
        range(1, 5), MOVES, time="years", series="PTNUM", exact=[4], covariates=covariates
    )

    def fit(seed: int, method: str) -> Any:
        with warnings.catch_warnings(action="ignore", category=pse.MisfitWarning):
            found = model.fit(cav, seed=seed, method=method, progress=False)
        assert (found.method, found.diagnostics.ok) == (method, True)
        return found

    quick, call = (
        fit(0, "importance"),
        "msm(state ~ years, subject = PTNUM, data = cav, qmatrix = Q, deathexact = 4",
    )
    runs = [
        run_r(_MSM, f"m <- {call}{arguments})", "m$minus2loglik", cav, "r-msm") for _ in range(3)
    ]
    # Sex has no identified effect on the move from 2 to 4, so msm may stop short of the maximum.
    assert -0.1 < -2 * model.mle(cav).log_likelihood - runs[0][0].item() < 0.01
    ours = np.median([timed(lambda seed=seed: fit(seed, "importance"))[1] for seed in range(1, 6)])
    theirs = np.median([seconds for _, seconds in runs])
    yield Row(f"cav, {case}: the whole posterior", "CPU s", ours, "msm's point estimate", theirs, 2)
    ours = ess_rate(lambda seed: fit(seed, "nuts"), fit_draws, 1)
    yield Row(
        f"cav, {case}: NUTS",
        "ESS/CPU s",
        ours,
        "plain Stan",
        _plain_rate(quick, cav, names),
        target,
    )


def _panel(intervals: int) -> pd.DataFrame:
    """Return visits at which every patient has their own gaps and age."""
    rng = np.random.default_rng(intervals)
    data = illness_model(None).visits(
        RATES, np.arange(9) / 2, count=intervals // 6, start="well", seed=1
    )
    pace, age = rng.uniform([0.7, 40], [1.3, 80], (data["id"].max() + 1, 2))[data["id"]].T
    return data.assign(years=data["years"] * pace, age=age + data["years"], arm=data["id"] % 2)


def _growth() -> Iterator[Row]:
    """Compare each size's cost for an interval with that of the smallest."""
    model, first = illness_model("~ arm + age"), None
    for size in (10_000, 100_000, 1_000_000):
        data = _panel(size)
        with warnings.catch_warnings(action="ignore", category=pse.MisfitWarning):
            fit, seconds = timed(lambda data=data: model.fit(data, seed=1, progress=False))
            tracemalloc.start()
            model.fit(data, seed=1, progress=False)
            costs = np.array([seconds, tracemalloc.get_traced_memory()[1] / 1e6])
            tracemalloc.stop()
        count = len(fit.prepared.moves)
        case = f"Arm and age, {count:,} intervals"
        for place, unit in enumerate(("CPU s", "MB")):
            if first is None:
                yield Row(case, unit, costs[place])
            else:
                yield Row(case, unit, costs[place], "growth in proportion", first[place] * count, 1)
        first = costs / count if first is None else first


def rows() -> Iterator[Row]:
    """Yield the comparisons."""
    table = run_r(
        "library(msm)", "", f"cav[c({str(COLUMNS)[1:-1]})]", pd.DataFrame({"x": [0]}), "r-msm"
    )[0]
    cav = pd.DataFrame(table, columns=COLUMNS)
    for case in CASES:
        yield from _cav(case, cav)
    yield from _growth()
