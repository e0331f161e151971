"""Data with timed entries alone, in which a series may have only a first and a last row."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from studies.records import problem_of
from studies.trials import RATES, STATES, illness_model, illness_trial

QUICK = {"seed": 1, "method": "importance", "draws": 500}


def survival_model(covariates=None):
    return pse.MultiState([0, 1], [(0, 1)], series="id", exact=[1], covariates=covariates)


def two_rows_each(lives, rng):
    ends, ids = np.minimum(lives, rng.uniform(5, 10, len(lives))), np.arange(len(lives))
    last = pd.DataFrame({"id": ids, "time": ends, "state": 1 * (lives == ends)})
    return pd.concat([last.assign(time=0.0, state=0), last], ignore_index=True)


def test_a_falling_hazard_is_a_misfit_and_periods_then_give_the_right_survival():
    rng = np.random.default_rng(1)
    spent = rng.exponential(size=2000)  # a hazard of 0.2 in the first year, and 0.02 after
    data = two_rows_each(np.where(spent < 0.2, spent / 0.2, 1 + (spent - 0.2) / 0.02), rng)
    [misfit] = survival_model().fit(data, **QUICK).diagnostics.misfits
    assert "a row with a missing state at the times where the rates change" in misfit
    split = pd.concat([data, data.query("time > 1").assign(time=1.0, state=None)])
    fit = survival_model("~ late").fit(split.assign(late=split["time"] >= 1), **QUICK)
    assert not fit.diagnostics.misfits
    early, late = (fit.rates(at={"late": flag}, per_draw=True)[0, 1] for flag in (False, True))
    expected = np.exp(-np.outer(early, [0.5, 1, 1]) - np.outer(late, [0, 4, 11]))
    np.testing.assert_allclose(fit.survival([0.5, 5, 12], per_draw=True), expected, rtol=1e-6)


def test_a_constant_hazard_is_no_misfit_and_has_no_visit_to_score(tmp_path):
    rng = np.random.default_rng(1)
    data = two_rows_each(rng.exponential(5, 500), rng)
    fit = survival_model().fit(data, **QUICK)
    assert "Checks passed" in repr(fit)
    for ask in (lambda: fit.score(data), fit.pit):
        with pytest.raises(pse.InputError, match=r"Use loo\(\)"):
            ask()
    with pytest.raises(pse.InputError, match="nothing to check"):
        fit.predictive_check()
    fit.report(tmp_path / "report.html")
    assert "Observed against expected" in (tmp_path / "report.html").read_text()


def test_a_timed_entry_into_a_state_that_can_be_left_is_not_scored():
    rates = {(0, 1): 0.5, (1, 0): 0.5, (1, 2): 0.3, (2, 3): 0.4}
    model = pse.MultiState(range(4), list(rates), series="id", exact=[2])
    data = model.visits(rates, range(6), count=200, start=0, seed=1)
    fit = model.fit(data, **QUICK)
    scores = fit.score(data)
    assert (data["time"][scores.index] % 1 == 0).all()
    assert scores["lpd"].min() > -5
    assert fit.predictive_check()["ok"].all()


def test_expected_prevalence_follows_a_cohort_whose_covariates_change():
    data = illness_trial(1500, np.random.default_rng(1), ages=True, ageing=0.3)
    fit = illness_model(
        "~ age + years", effects={"years": [move for move in RATES if "dead" in move]}
    ).fit(data, **QUICK)
    table = fit.prevalence([1, 2, 3, 4])
    assert list(table.loc[1.0].index) == STATES
    np.testing.assert_allclose(table["expected"], table["observed"], atol=0.03)


def test_a_summary_that_is_too_coarse_at_the_draws_is_refined():
    problem = problem_of(illness_model(), illness_trial(300, np.random.default_rng(1)))
    white = np.random.default_rng(1).normal(size=(1, 50, 8))
    draws = problem.draws(
        problem.variables(problem.mode.centre + white @ problem.mode.root.T), None
    )
    assert not problem.refine(draws)
    vars(problem)["_settled"] = problem.summarise(1), problem.mode
    assert problem.refine(draws)
    values = draws.latent["values"][0]
    assert np.std(problem.sampled_likelihood(values) - problem.exact_likelihood(values)) < 0.1
