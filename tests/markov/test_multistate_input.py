"""What a model in continuous time makes of its data, and what it says of them."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from studies.trials import RATES, STATES, illness_model, illness_trial

DATA = illness_trial(80, np.random.default_rng(2), ages=True)
QUICK = {"seed": 1, "method": "importance", "draws": 500}


def log_likelihood(model, data):
    return model.mle(data).log_likelihood


def test_units_and_dates_do_not_matter():
    model = illness_model("~ age", effects="ordered")
    base = model.fit(DATA, **QUICK)
    dated = DATA.assign(years=pd.Timestamp("2001") + pd.to_timedelta(DATA["years"] * 365.25, "D"))
    for data, year, unit in [
        (DATA.assign(years=DATA["years"] * 365.25, age=DATA["age"] / 10 + 1e4), 365.25, 10),
        (dated, "365.25 days", 1),
    ]:
        fit, at = model.fit(data, **QUICK), {"age": data["age"].mean()}
        np.testing.assert_allclose(
            fit.hazard_ratios() ** (1 / unit), base.hazard_ratios(), rtol=0.005
        )
        expected = base.transition_matrix(time=1, at={"age": DATA["age"].mean()})
        np.testing.assert_allclose(fit.transition_matrix(time=year, at=at), expected, atol=0.005)
    with pytest.raises(pse.InputError, match="needs a unit"):
        fit.transition_matrix(time=5, at=at)
    with pytest.raises(pse.InputError, match='like per="1 year"'):
        fit.rewards([1, 1, 0], "5 years", start="well", at=at)
    years = fit.rewards([1, 1, 0], "5 years", start="well", discount=0.1, per="1 year", at=at)
    expected = base.rewards([1, 1, 0], 5, start="well", discount=0.1, at=at)
    np.testing.assert_allclose(years["mean"], expected["mean"], rtol=0.01)


def test_rows_that_say_nothing_change_nothing():
    model = illness_model(censored={"alive": ["well", "ill"]})
    firsts, deaths = DATA.query("years == 0").head(9), DATA.query("state == 'dead'")
    extra = [
        deaths.assign(years=deaths["years"] + 1),
        firsts.assign(years=-1, state="alive"),
        firsts.assign(years=1e-4, state=None, arm=None),
    ]
    padded = pd.concat([DATA, *extra])
    assert log_likelihood(model, padded) == pytest.approx(log_likelihood(model, DATA))
    assert "Left out 9 interval(s)" in repr(model.fit(padded, **QUICK))


def test_an_interval_without_its_covariate_is_left_out():
    holed = DATA.assign(arm=DATA["arm"].mask(DATA["years"] == 0))
    later = DATA[DATA["years"] > 0]
    assert log_likelihood(illness_model(), holed) == pytest.approx(
        log_likelihood(illness_model(), later)
    )


def test_impossible_rows_are_named_and_the_advice_mends_them():
    death = DATA.query("state == 'dead'").head(1)
    risen = pd.concat([DATA, death.assign(years=50, state="ill")])
    with pytest.raises(pse.InputError, match=f"id {death['id'].item()}, years 50.*no move leaves"):
        illness_model().fit(risen)
    onward = [move for move in RATES if move != ("ill", "well")]
    with pytest.raises(pse.InputError, match=r"from 'ill' to 'well'.*add the move"):
        pse.MultiState(STATES, onward, time="years", series="id").fit(DATA)
    with pytest.raises(pse.InputError, match="'ill' follows itself"):
        illness_model(exact=["ill", "dead"]).fit(DATA)
    assert illness_model().fit(DATA, **QUICK).diagnostics.ok


def test_a_chain_points_to_this_model():
    chain = pse.MarkovChain(STATES, time="years", series="id")
    with pytest.raises(pse.InputError, match=r"use pse\.MultiState, which needs no step"):
        chain.fit(DATA)
    with pytest.raises(pse.InputError, match=r"pse\.MultiState with censored="):
        chain.fit(DATA.replace("ill", "alive"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"effects": {"arms": "ordered"}}, "Did you mean 'arm'"),
        ({"effects": {"arm": [("dead", "ill")]}}, "no move with an effect"),
        ({"effects": {"arm": [[("well", "ill")], [("well", "ill")]]}}, "twice"),
        ({"effects": "ordered", "covariates": None}, "does nothing"),
        ({"censored": {"ill": ["well", "ill"]}}, "is a state"),
        ({"censored": {9: ["ill", "dead"]}}, "has its own row"),
        ({"censored": [9]}, "must map each label"),
        ({"exact": ["died"]}, "Did you mean 'dead'"),
        ({"covariates": "~ state"}, "already depends"),
        ({"time": None}, "needs the column"),
        ({"prior": {"rate[well,well]": pse.Gamma(1, 1)}}, "Did you mean"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(pse.InputError, match=message):
        illness_model(**settings).fit(DATA)


def test_an_answer_needs_its_covariates():
    fit = illness_model().fit(DATA, **QUICK)
    with pytest.raises(pse.InputError, match=r"like at=\{'arm': 'control'\}"):
        fit.sojourn()
    with pytest.raises(pse.InputError, match="has not seen"):
        fit.sojourn(at={"arm": "other"})
    with pytest.raises(pse.InputError, match="no covariates"):
        illness_model(None).fit(DATA, **QUICK).sojourn(at={"arm": "drug"})


def test_an_effect_that_the_data_cannot_bound_stays_finite_and_is_named():
    # One patient is rare, and is seen once more before anything can happen.
    rare = DATA.head(1).assign(id=-1, state="well")
    data = pd.concat([DATA.assign(rare=0), rare.assign(rare=1), rare.assign(rare=1, years=0.01)])
    fit = illness_model("~ rare").fit(data, **QUICK)
    assert fit.hazard_ratios()["upper"].max() < 100
    assert "'beta[rare:ill,dead]'" in repr(fit.diagnostics)
    assert "mostly the prior" not in repr(illness_model().fit(DATA, **QUICK))


def test_a_fixed_effect_is_no_effect():
    names = [f"beta[arm=drug:{a},{b}]" for a, b in RATES]
    model = illness_model(prior=dict.fromkeys(names, pse.Fixed(0)))
    assert log_likelihood(model, DATA) == pytest.approx(log_likelihood(illness_model(None), DATA))


def test_rates_too_fast_for_the_visits_are_a_problem_that_a_prior_settles():
    model, rates = pse.MultiState([0, 1], [(0, 1), (1, 0)]), {(0, 1): 30, (1, 0): 10}
    data = model.visits(rates, range(300), seed=2)
    with pytest.warns(pse.ConvergenceWarning, match="too far apart to put an upper limit"):
        model.fit(data, **QUICK)
    informed = pse.MultiState([0, 1], list(rates), prior={"rate[1,0]": pse.Gamma(400, 40)})
    found = informed.fit(data, **QUICK).rates().loc[0, 1]
    assert found["lower"] < 30 < found["upper"]


def test_a_log_of_changes_is_a_misfit_until_it_is_declared():
    declared = illness_model(None, exact=STATES)
    log = declared.visits(RATES, [0, 6], count=300, start="well", seed=1)
    with pytest.warns() as caught:
        illness_model(None).fit(log, **QUICK)
    assert "as in a log of changes" in " ".join(str(warning.message) for warning in caught)
    fit = declared.fit(log, **QUICK)
    assert not fit.diagnostics.misfits
    np.testing.assert_allclose(fit.rates()["median"], list(RATES.values()), rtol=0.25)


def test_a_rising_hazard_is_a_misfit_that_the_advice_mends():
    data = illness_trial(500, np.random.default_rng(1), ageing=0.5)
    assert "change with time" in illness_model().fit(data, **QUICK).diagnostics.misfits[0]
    deaths = [("well", "dead"), ("ill", "dead")]
    fit = illness_model("~ arm + years", effects={"years": deaths}).fit(data, **QUICK)
    assert not fit.diagnostics.misfits
    ratio = fit.hazard_ratios().loc["years", "ill", "dead"]
    assert ratio["lower"] < np.exp(0.5) < ratio["upper"]


def test_a_covariate_that_is_given_once_is_refused_and_the_advice_mends_it():
    once = DATA.assign(arm=DATA["arm"].where(DATA["years"] == 0))
    with pytest.raises(pse.InputError, match=r"data.groupby\('id'\)\['arm'\].ffill"):
        illness_model().fit(once)
    once["arm"] = once.groupby("id")["arm"].ffill()
    assert log_likelihood(illness_model(), once) == log_likelihood(illness_model(), DATA)


def test_a_death_on_the_day_of_a_visit_keeps_both_rows():
    deaths = DATA.query("state == 'dead'").head(3)
    with pytest.raises(pse.InputError, match="keep both, and move the one that came first back"):
        illness_model().fit(pd.concat([DATA, deaths.assign(state="ill")]))
    moved = pd.concat([DATA, deaths.assign(state="ill", years=deaths["years"] - 0.001)])
    assert illness_model().fit(moved, **QUICK).counts()["dead"].sum() == np.sum(
        DATA["state"] == "dead"
    )
