"""Simulated trials with known answers, made jump by jump and not with the package."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

import pystanevt as pse

STATES = ["well", "ill", "dead"]
RATES = {("well", "ill"): 0.4, ("well", "dead"): 0.08, ("ill", "well"): 0.3, ("ill", "dead"): 0.3}
HAZARD_RATIOS = {
    "arm=drug": {
        ("well", "ill"): 0.6,
        ("well", "dead"): 1,
        ("ill", "well"): 1.5,
        ("ill", "dead"): 0.8,
    },
    "age": {
        ("well", "ill"): 1.02,
        ("well", "dead"): 1.05,
        ("ill", "well"): 0.99,
        ("ill", "dead"): 1.03,
    },
}
# The log odds of each move against staying, on placebo, and what the drug adds to them.
LOG_ODDS = np.array([[0, -1, -2], [-0.8, 0, -1], [-1.8, -0.7, 0]])
DRUG = np.array([[0, -0.5, -0.7], [0.5, 0, -0.4], [0.6, 0.3, 0]])


def illness_model(covariates: str | None = "~ arm", **more: Any) -> pse.MultiState:
    """Return the model of `illness_trial`."""
    settings = {"time": "years", "series": "id", "exact": ["dead"], "covariates": covariates}
    return pse.MultiState(STATES, list(RATES), **(settings | more))


def illness_trial(
    patients: int,
    rng: np.random.Generator,
    *,
    ages: bool = False,
    frailty: float = 0,
    ageing: float = 0,
) -> pd.DataFrame:
    """Return about seven irregular visits for each patient, and the exact times of the deaths.

    With ``ages``, the age at the last visit acts too. ``frailty`` is the sd of each patient's own
    log rate of falling ill and of recovering. ``ageing`` is the yearly rise of the log death rates.
    """
    rows = []
    for patient in range(patients):
        arm, first_age = ("control", "drug")[patient % 2], rng.normal(60, 10)
        state, own = STATES[int(rng.random() < 0.3)], np.exp(frailty * rng.normal())
        times = np.append(0, rng.uniform(0.2, 1.0, 7).cumsum())
        rows.append((patient, 0.0, state, arm, first_age))
        for last, visit in itertools.pairwise(times):
            rates = {
                move: rate
                * HAZARD_RATIOS["arm=drug"][move] ** (arm == "drug")
                * HAZARD_RATIOS["age"][move] ** (ages * (first_age + last - 60))
                * (np.exp(ageing * (last - 2)) if move[1] == "dead" else own)
                for move, rate in RATES.items()
            }
            state, now = _jump(state, rates, last, visit, rng)
            rows.append((patient, now, state, arm, first_age + now))
            if state == "dead":
                break
    return pd.DataFrame(rows, columns=["id", "years", "state", "arm", "age"])


def _jump(
    state: str, rates: dict[Any, float], now: float, until: float, rng: np.random.Generator
) -> tuple[str, float]:
    """Return the state at the next visit, or the time of death."""
    while state != "dead":
        waits = {
            to: rng.exponential(1 / rate) for (origin, to), rate in rates.items() if origin == state
        }
        if now + min(waits.values()) > until:
            return state, until
        state, now = min(waits, key=waits.__getitem__), now + min(waits.values())
    return state, now


def chain_trial(patients: int, rng: np.random.Generator, *, missed: float = 0.15) -> pd.DataFrame:
    """Return eight weekly scores of 0, 1 or 2 for each patient, some of them missing."""
    drug, states = np.arange(patients) % 2, [rng.integers(3, size=patients)]
    odds = np.exp(LOG_ODDS + drug[:, None, None] * DRUG)
    for _ in range(7):
        totals = odds[np.arange(patients), states[-1]].cumsum(axis=1)
        states.append(np.sum(totals < rng.random((patients, 1)) * totals[:, -1:], axis=1))
    ids, times = np.divmod(np.arange(8 * patients), 8)
    state = np.where((rng.random(len(ids)) < missed) & (times > 0), np.nan, np.ravel(states, "F"))
    arm = np.array(["control", "drug"])[drug[ids]]
    return pd.DataFrame({"id": ids, "time": times, "state": state, "arm": arm})


def diaries(rng: np.random.Generator, patients: int = 20, days: int = 56) -> pd.DataFrame:
    """Return daily scores from 0 to 10, which wander about each patient's own level."""
    rows = []
    for patient in range(patients):
        level, swing = rng.normal(4, 2), 0.0
        for day in range(1, days + 1):
            swing = 0.6 * swing + rng.normal(0, 0.8)
            rows.append(
                (patient, day, int(np.clip(round(level + swing + rng.normal(0, 0.5)), 0, 10)))
            )
    return pd.DataFrame(rows, columns=["patient", "time", "state"])
