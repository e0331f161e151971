"""The checks of fit that run with every chain."""

import re

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from studies.calibration import markov as study

AGEING, STAYERS, MEMORY, SEASONS = study.WRONG_MODELS.values()


@pytest.mark.parametrize("name", study.TRUE_MODELS)
def test_true_models_raise_no_alarm(name):
    assert not any(study.misfits_of(study.TRUE_MODELS[name], seed) for seed in range(10))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (AGEING, "change with time"),
        (STAYERS, "series differ"),
        (MEMORY, "more than the present"),
        (SEASONS, "change with the season"),
    ],
)
def test_the_cause_comes_first_whatever_the_seed(make, cause):
    model, data = make(np.random.default_rng(0))
    with pytest.warns(pse.MisfitWarning, match=cause):
        first, second = (model.fit(data, seed=seed, draws=50) for seed in (1, 2))
    assert cause in first.diagnostics.misfits[0]
    assert first.diagnostics.misfits == second.diagnostics.misfits
    assert "passed" not in repr(first)


def test_the_counts_are_those_of_the_table_and_the_advice_mends_the_fit():
    model, rng = pse.MarkovChain(range(2), series="id"), np.random.default_rng(0)
    matrices = np.array([[[0.9, 0.1], [0.5, 0.5]], [[0.6, 0.4], [0.5, 0.5]]])
    data = study.panel(lambda _, now, t: matrices[t // 20, now], np.zeros(100, int), 31, rng)
    [misfit] = model.fit(data, seed=1, draws=50).diagnostics.misfits
    observed, expected = re.search(r"last third.* are (\d+) .* about (\d+)", misfit).groups()
    left = data[data.groupby("id")["state"].shift() == 0]
    late = left.query("time > 20")["state"] == int("to 1" in misfit)
    share = np.mean(left["state"] == int("to 1" in misfit))
    assert (int(observed), int(expected)) == (late.sum(), round(len(late) * share))

    early, later = (model.fit(data.query(rows), seed=1) for rows in ("time <= 20", "time >= 20"))
    assert early.diagnostics.misfits == later.diagnostics.misfits == []
    assert later.difference(early).loc[(0, 1), "mean"] == pytest.approx(0.3, abs=0.05)


def test_pairs_of_successive_states_mend_a_memory():
    _, data = MEMORY(np.random.default_rng(0))
    data["state"] += 3 * data.groupby("id")["state"].shift()
    assert pse.MarkovChain(range(9), series="id").fit(data, draws=50).diagnostics.misfits == []


def test_one_of_a_few_series_is_named():
    model = pse.MarkovChain(range(2), series="site")
    stays = {"Ayr": 0.8, "Bath": 0.8, "Cork": 0.4}
    parts = [
        model.sequences([[p, 1 - p], [1 - p, p]], 200, seed=seed).data.assign(site=site)
        for seed, (site, p) in enumerate(stays.items())
    ]
    assert "for site Cork" in model.fit(pd.concat(parts), draws=50).diagnostics.misfits[0]


def test_age_is_found_when_series_begin_at_different_times():
    model, data = AGEING(np.random.default_rng(0))
    fit = model.fit(data.assign(time=data["time"] + data["id"]), draws=50)
    assert "since the series began" in fit.diagnostics.misfits[0]


def test_a_long_record_is_checked_to_its_end():
    rng = np.random.default_rng(0)
    states = rng.random(200_000) < np.repeat([0.5, 0.6], [150_000, 50_000])
    fit = pse.MarkovChain(range(2), time=None).fit(pd.DataFrame({"state": 1 * states}), draws=50)
    assert "last third" in fit.diagnostics.misfits[0]
