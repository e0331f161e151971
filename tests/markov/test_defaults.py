"""The default prior and the chosen step do not decide the answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import pystanevt as pse
from studies.calibration import markov as study


@pytest.mark.parametrize("size", [11, 30])
def test_intervals_cover_with_many_states(size):
    model, matrix, covered = pse.MarkovChain(range(size), series="id"), study.ladder(size), []
    truth = 1 / (1 - matrix.diagonal())
    for seed in range(10):
        data = model.sequences(matrix, 56, count=10, seed=seed).data
        table = model.fit(data, seed=seed, draws=100).sojourn()
        covered.append((table["lower"] < truth) & (truth < table["upper"]))
    assert np.mean(covered) > 0.9


@pytest.mark.parametrize(
    ("prior", "added"), [(None, [0.5, 0.25, 0.25]), (1, [1, 1, 1]), (0.5, [0.5, 0.5, 0.5])]
)
def test_the_prior_adds_its_concentrations(prior, added):
    counts = pd.DataFrame([[4, 2, 0], [1, 1, 1], [1, 1, 5]])
    found = pse.MarkovChain(range(3), prior=prior).fit(counts, seed=1).transition_matrix()
    np.testing.assert_allclose(found.loc[0], (counts.loc[0] + added) / (6 + sum(added)))


def test_the_step_does_not_change_the_chance_of_staying_a_month():
    data, stays = study.monthly_visits(np.random.default_rng(1)), []
    for step in (1, 7.5, 30):
        model = pse.MarkovChain(range(5), series="id", step=step, round_times=True)
        fit = study.short_fit(model, data, 1)
        stays.append(np.diag(fit.transition_matrix(fit.steps_in(30))))
    assert (np.max(stays, axis=0) / np.min(stays, axis=0) < 1.15).all()
    assert np.mean(stays) == pytest.approx(linalg.expm(30 * study.RATES).trace() / 5, abs=0.08)


def test_rounding_as_advised_keeps_the_follow_up_and_the_time_to_death():
    data = study.yearly_visits(np.random.default_rng(1), 600)
    arguments = {"states": range(3), "series": "id", "absorbing": [2]}
    with pytest.raises(pse.InputError, match="round_times=True and no step="):
        pse.MarkovChain(**arguments).fit(data)
    fit = study.short_fit(pse.MarkovChain(**arguments, round_times=True), data, 1)
    counts = fit.counts().groupby("gap").sum().sum(axis=1)
    follow_up = counts @ counts.index * fit.prepared.clock.step
    assert follow_up == pytest.approx(data.groupby("id")["time"].max().sum(), rel=0.01)
    life = np.linalg.inv(-study.PROGRESSION[:2, :2]).sum(axis=1)
    np.testing.assert_allclose(fit.absorption_time()["median"], life, rtol=0.12)
    assert fit.diagnostics.misfits == []
    assert fit.model.layout(data, None).settings["step"] == fit.prepared.clock.step

    coarse = study.short_fit(pse.MarkovChain(**arguments, round_times=True, step=2), data, 1)
    assert "Leave step= out" in coarse.diagnostics.misfits[0]


def test_pairs_are_rounded_to_a_short_step_too():
    pairs = pd.DataFrame({"from": [0, 1, 1], "to": [1, 1, 0], "gap": [0.26, 0.5, 0.74]})
    prepared = pse.MarkovChain(range(2), round_times=True).prepare(pairs)
    assert prepared.moves.gap.tolist() == [1, 2, 3]
    assert prepared.clock.duration(prepared.time_name) == (0.25, "units of gap")


def test_a_fit_of_format_1_keeps_its_uniform_prior():
    fit = pse.load(Path(__file__).parents[1] / "fixtures" / "markov_format1.nc")
    assert np.unique(fit.prepared.settings.concentration).tolist() == [1]
    assert fit.model.prior == 1
