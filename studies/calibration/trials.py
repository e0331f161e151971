"""The Markov regressions under their defaults, on simulated trials of 50 to 1,000 patients."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pystanevt as pse
from studies.calibration import Rate
from studies.running import replicate
from studies.trials import DRUG, HAZARD_RATIOS, chain_trial, diaries, illness_model, illness_trial

SETS = 200
Rng = np.random.Generator
CHAIN = pse.MarkovChain(range(3), series="id", covariates="~ arm")


def _size(rng: Rng) -> int:
    return round(50 * 20 ** rng.random())


def _fitted(model: Any, data: pd.DataFrame, seed: int, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return model.fit(data, seed=seed, progress=False, **options)


def _outcomes(fit: Any, ratios: pd.DataFrame, truth: list[float]) -> dict[str, float]:
    covered = (ratios["lower"] <= truth) & (truth <= ratios["upper"])
    checks = fit.diagnostics
    return {"clean": checks.ok, "covered": covered.mean(), "alarm": bool(checks.misfits)}


def in_continuous_time(seed: int) -> dict[str, float]:
    """Fit one trial. Every fourth has ages too, and every third has censored visits."""
    rng, ages = np.random.default_rng(seed), seed % 4 == 0
    data = illness_trial(_size(rng), rng, ages=ages)
    if seed % 3 == 0:
        hidden = (data["state"] != "dead") & (data["years"] > 0) & (rng.random(len(data)) < 0.1)
        data["state"] = data["state"].mask(hidden, "alive")
    model = illness_model("~ arm + age" if ages else "~ arm", censored={"alive": ["well", "ill"]})
    fit = _fitted(model, data, seed)
    ratios = fit.hazard_ratios(interval=0.9)
    return _outcomes(fit, ratios, [HAZARD_RATIOS[term][a, b] for term, a, b in ratios.index])


def in_steps(seed: int) -> dict[str, float]:
    """Fit one trial with missed weeks."""
    rng = np.random.default_rng(seed)
    fit = _fitted(CHAIN, chain_trial(_size(rng), rng), seed)
    ratios = fit.odds_ratios(interval=0.9)
    return _outcomes(fit, ratios, [np.exp(DRUG[a, b]) for _, a, b in ratios.index])


WRONG: dict[str, Callable[[Rng], tuple[Any, pd.DataFrame]]] = {
    "death rates that rise 65% a year": lambda r: (
        illness_model(),
        illness_trial(500, r, ageing=0.5),
    ),
    "patients whose rates differ 4-fold": lambda r: (
        illness_model(),
        illness_trial(500, r, frailty=1.4),
    ),
    "opposite effects tied together": lambda r: (
        illness_model(effects={"arm": [("well", "ill"), ("ill", "well")]}),
        illness_trial(1000, r),
    ),
}


def _alarm(name: str, seed: int) -> dict[str, bool]:
    fit = _fitted(*WRONG[name](np.random.default_rng(seed)), seed, method="importance", draws=100)
    return {"alarm": bool(fit.diagnostics.misfits)}


def gain_on_diaries(seed: int) -> dict[str, float]:
    """Forecast a week of each patient's diary, beside that patient's own histogram."""
    model = pse.MarkovChain(
        range(11), series="patient", covariates="~ s(patient, bs='re')", effects="ordered"
    )
    data, settings = diaries(np.random.default_rng(seed)), {"seed": 1, "progress": False}
    found = pse.cross_validate(model, data, scheme="forward", horizon=7, folds=4, **settings)
    table = found.summary(by_horizon=False).loc[["model", "historical"], ["lpd", "rps"]]
    print(table, flush=True)
    gain = table.loc["model"] - table.loc["historical"]
    return {"wins": gain["lpd"] > 0 and gain["rps"] < 0}


def rates() -> Iterator[Rate]:
    """Yield the share of clean fits, the coverage, the false alarms and the power."""
    for case, one in {
        "Multi-state trial": in_continuous_time,
        "Chain with an arm": in_steps,
    }.items():
        found = replicate(one, range(SETS))
        yield Rate(case, "fits are clean", found["clean"], least=0.99)
        yield Rate(case, "90% intervals cover the ratios", found["covered"], least=0.85, most=0.95)
        yield Rate(case, "false alarms", found["alarm"], most=0.02)
    for name in WRONG:
        found = replicate(partial(_alarm, name), range(SETS))
        yield Rate(f"Multi-state trial, {name}", "misfit found", found["alarm"], least=0.8)
    wins = replicate(gain_on_diaries, [1, 2])["wins"]
    yield Rate("Diaries, with patient effects", "beat each patient's histogram", wins, least=1)
