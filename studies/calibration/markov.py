"""The chain's default prior and step, and its checks of fit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

import pystanevt as pse
from pystanevt.backend.nuts import run_nuts
from pystanevt.inference.diagnostics import independent
from pystanevt.inference.sampling import Run
from pystanevt.markov.predictor.misfits import misfits
from studies.calibration import Rate
from studies.running import replicate

Case = tuple[pse.MarkovChain, pd.DataFrame]
Chances = Callable[[np.ndarray, np.ndarray, int], Any]

WEATHER = np.array([[0.7, 0.2, 0.1], [0.3, 0.5, 0.2], [0.1, 0.3, 0.6]])
ILLNESS = np.array([[0.85, 0.1, 0.05], [0.2, 0.65, 0.15], [0, 0, 1]])
# Five ordered states, each left for a neighbour once in 120 days.
RATES = (np.eye(5, k=1) + np.eye(5, k=-1) - np.diag([1, 2, 2, 2, 1])) / 120
PROGRESSION = np.array([[-0.2, 0.15, 0.05], [0.1, -0.4, 0.3], [0, 0, 0]])
_PANEL = pse.MarkovChain(range(3), series="id")
_COHORT = pse.MarkovChain(range(3), series="id", absorbing=[2])
_DRAWS = 250


def ladder(size: int) -> np.ndarray:
    """Return a chain that moves to each neighbouring state with the chance 0.1."""
    matrix = 0.1 * (np.eye(size, k=1) + np.eye(size, k=-1))
    return matrix + np.diag(1 - matrix.sum(axis=1))


def panel(chances: Chances, first: np.ndarray, length: int, rng: Any) -> pd.DataFrame:
    """Simulate series from ``chances(state before, state, time)``, a row for each series."""
    paths = [first, first]
    for time in range(length - 1):
        limits = np.cumsum(chances(paths[-2], paths[-1], time), axis=1)[:, :-1]
        paths.append((rng.random((len(first), 1)) >= limits).sum(axis=1))
    series, times = np.divmod(np.arange(len(first) * length), length)
    return pd.DataFrame({"id": series, "time": times, "state": np.ravel(paths[1:], order="F")})


def until_death(data: pd.DataFrame) -> pd.DataFrame:
    """End each series at its first row in state 2."""
    return data[data.groupby("id")["state"].shift() != 2]


def visits(rates: np.ndarray, first: np.ndarray, gaps: np.ndarray, rng: Any) -> pd.DataFrame:
    """Observe a chain in continuous time after the ``gaps`` ``(series, visit)``."""
    matrices, series = scipy.linalg.expm(rates * gaps[..., None, None]), np.arange(len(first))
    data = panel(lambda _, now, k: matrices[series, k, now], first, gaps.shape[1] + 1, rng)
    return data.assign(time=np.pad(gaps.cumsum(axis=1), [(0, 0), (1, 0)]).ravel())


def monthly_visits(rng: Any) -> pd.DataFrame:
    """Return 20 patients' six visits, 27 to 33 days apart."""
    return visits(RATES, rng.integers(5, size=20), rng.integers(27, 34, (20, 5)), rng)


def yearly_visits(rng: Any, patients: int = 100) -> pd.DataFrame:
    """Return visits that are mostly two years apart, and otherwise sooner."""
    shape = patients, 5
    gaps = np.where(rng.random(shape) < 0.4, 2, rng.uniform(0.2, 1.4, shape))
    return until_death(visits(PROGRESSION, np.zeros(patients, int), gaps, rng))


def _steady(matrix: np.ndarray, count: int, length: int, rng: Any) -> pd.DataFrame:
    return panel(lambda _, now, __: matrix[now], rng.integers(2, size=count), length, rng)


def _holed(data: pd.DataFrame, rng: Any) -> pd.DataFrame:
    return data[rng.random(len(data)) > 0.3]


def _long_record(rng: Any) -> Case:
    model = pse.MarkovChain(range(3), step="1 day")
    return model, _holed(model.sequences(WEATHER, 1500, seed=int(rng.integers(2**31))).data, rng)


def _staggered(rng: Any) -> Case:
    data = until_death(_holed(_steady(ILLNESS, 300, 12, rng), rng))
    return _COHORT, data.assign(time=data["time"] + data["id"] % 10)


def _many_states(rng: Any) -> Case:
    model = pse.MarkovChain(range(11), series="id")
    return model, model.sequences(ladder(11), 56, count=20, seed=int(rng.integers(2**31))).data


def _ageing(rng: Any) -> Case:
    def chances(_: np.ndarray, now: np.ndarray, time: int) -> np.ndarray:
        dying = 1 - np.exp(-0.005 * np.exp(0.35 * time) * np.array([[1], [2], [np.inf]]))
        return np.hstack([(1 - dying) * [[0.9, 0.1], [0.2, 0.8], [0, 0]], dying])[now]

    return _COHORT, until_death(panel(chances, np.zeros(200, int), 16, rng))


def _stayers(rng: Any) -> Case:
    matrices = np.array([[[0.425, 0.425, 0.15], [0.425, 0.425, 0.15], [0, 0, 1]], np.eye(3)])
    kinds = np.arange(200) % 2
    data = panel(lambda _, now, __: matrices[kinds, now], np.zeros(200, int), 16, rng)
    return _COHORT, until_death(data)


def _memory(rng: Any) -> Case:
    def chances(before: np.ndarray, now: np.ndarray, _: int) -> np.ndarray:
        return 0.7 * WEATHER[now] + 0.3 * np.eye(3)[before]

    return _PANEL, panel(chances, rng.integers(3, size=20), 50, rng)


def _seasons(rng: Any) -> Case:
    def chances(_: np.ndarray, now: np.ndarray, day: int) -> np.ndarray:
        wet = (0.3 + 0.15 * np.cos(2 * np.pi * day / 365)) + 0.3 * now
        return np.column_stack([1 - wet, wet])

    years = panel(chances, np.zeros(5, int), 365, rng)
    days = pd.date_range("2001", periods=len(years))
    return pse.MarkovChain(range(2)), years.assign(time=days)


TRUE_MODELS: dict[str, Callable[[Any], Case]] = {
    "one series of 60": lambda rng: (_PANEL, _steady(WEATHER, 1, 60, rng)),
    "1,500 days, 30% missed": _long_record,
    "3 series of 200": lambda rng: (_PANEL, _steady(WEATHER, 3, 200, rng)),
    "11 states, 20 series of 56": _many_states,
    "1,000 lives with death": lambda rng: (_COHORT, until_death(_steady(ILLNESS, 1000, 16, rng))),
    "300 lives with death, staggered entry and 30% missed": _staggered,
    "visits every 30 ± 3 days": lambda rng: (
        pse.MarkovChain(range(5), series="id"),
        monthly_visits(rng),
    ),
    "irregular visits with death, rounded": lambda rng: (
        pse.MarkovChain(range(3), series="id", absorbing=[2], round_times=True),
        yearly_visits(rng, 300),
    ),
}
WRONG_MODELS: dict[str, Callable[[Any], Case]] = {
    "200 lives whose hazard rises with age": _ageing,
    "200 lives, half of which never move": _stayers,
    "20 series of 50 that return to the state before": _memory,
    "five years of days with a wet season": _seasons,
}


def misfits_of(make: Callable[[Any], Case], seed: int) -> list[str]:
    """Return the misfits of one simulated data set. They need no draws."""
    model, data = make(np.random.default_rng(seed))
    return misfits(model.prepare(data))


def _alarm(name: str, seed: int) -> dict[str, bool]:
    return {"alarm": bool(misfits_of((TRUE_MODELS | WRONG_MODELS)[name], seed))}


def _covered(table: Any, truth: Any) -> float:
    return float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


def short_fit(model: pse.MarkovChain, data: pd.DataFrame, seed: int) -> Any:
    """Return one short chain. `fit` would run it again, for want of effective draws."""
    prepared, rng = model.prepare(data), np.random.default_rng(seed)
    problem = model.problem(prepared)
    if (draws := problem.exact((1, _DRAWS), rng)) is None:
        start = problem.start(1, rng)
        variables, _ = run_nuts(
            problem.program, problem.stan_data(), start, draws=_DRAWS, seed=seed, progress=False
        )
        draws = problem.draws(variables, rng)
    provenance = {"seed": seed, "prior_only": False}
    return model.assemble(prepared, Run("short", draws, {}, independent(_DRAWS), provenance))


def _ladder_coverage(size: int, seed: int) -> dict[str, float]:
    model, matrix = pse.MarkovChain(range(size), series="id"), ladder(size)
    fit = short_fit(model, model.sequences(matrix, 56, count=10, seed=seed).data, seed)
    found = {"stays": _covered(fit.sojourn(), 1 / (1 - matrix.diagonal()))}
    if size == 11:
        found["passage"] = _covered(fit.first_passage().loc[(0, 10)], 550)
    return found


def _daily_step(seed: int) -> dict[str, float]:
    data = monthly_visits(np.random.default_rng(seed))
    fit = short_fit(pse.MarkovChain(range(5), series="id"), data, seed)
    return {"sojourns": _covered(fit.sojourn(), -1 / RATES.diagonal())}


def _chosen_step(seed: int) -> dict[str, float]:
    data = yearly_visits(np.random.default_rng(seed))
    fit = short_fit(
        pse.MarkovChain(range(3), series="id", absorbing=[2], round_times=True), data, seed
    )
    rounded = fit.prepared.moves.gap.sum() * fit.prepared.clock.step
    life = np.linalg.solve(-PROGRESSION[:2, :2], np.ones(2))[0]
    return {
        "kept": abs(rounded / data.groupby("id")["time"].max().sum() - 1) < 0.01,
        "life": _covered(fit.absorption_time().loc[0], life),
    }


def rates() -> Iterator[Rate]:
    """Yield the coverage of the defaults, then the false alarms and the power of the checks."""
    seeds, covers = range(200), "95% intervals cover {}".format
    for size in (3, 11, 30, 100):
        found = replicate(partial(_ladder_coverage, size), seeds)
        case = f"Chain, {size} states, 550 moves"
        yield Rate(case, covers("the chances of staying"), found["stays"], least=0.9)
        if "passage" in found:
            yield Rate(case, covers("the passage from end to end"), found["passage"], least=0.9)
    found, case = replicate(_daily_step, seeds), "Chain, visits every 30 ± 3 days, daily step"
    yield Rate(case, covers("the sojourns"), found["sojourns"], least=0.9)
    found, case = replicate(_chosen_step, seeds), "Chain, irregular visits, chosen step"
    yield Rate(case, "follow-up is kept within 1%", found["kept"], least=1)
    yield Rate(case, covers("the time to death"), found["life"], least=0.9)
    for name in TRUE_MODELS:
        alarms = replicate(partial(_alarm, name), range(500))["alarm"]
        yield Rate(f"True chain, {name}", "false alarms", alarms, most=0.02)
    for name in WRONG_MODELS:
        alarms = replicate(partial(_alarm, name), seeds)["alarm"]
        yield Rate(f"Chain, {name}", "misfit found", alarms, least=0.8)
