"""Do what each refusal of an option, a prior or a check says, and get an answer."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal
from scipy import stats

import pystanevt as pse
from pystanevt.model import Model
from pystanevt.results.encoding import Arrays, decode, encode

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"t": range(60), "y": RNG.gumbel(30, 2, 60), "id": np.arange(60) // 30})
DATA["state"] = RNG.choice(["a", "b"], 60)
QUICK = {"seed": 1, "method": "importance", "draws": 200}
CHAIN = pse.MarkovChain(["a", "b"], time="t")


@pytest.fixture(scope="module")
def fit():
    return pse.GEV("y ~ 1").fit(DATA, **QUICK)


@pytest.mark.parametrize(
    ("wrong", "advice", "right", "tested"),
    [
        ({"horizon": 3}, 'scheme="forward"', {"scheme": "forward"}, [3, 3]),
        ({"initial": 0.8}, 'scheme="forward"', {"scheme": "forward"}, [1, 1]),
        ({"scheme": "forward", "horizon": 35}, "lower initial", {"initial": 0.4}, [35, 35]),
        ({"scheme": "forward", "time": "id"}, "Leave time= out", {"time": None}, [1, 1]),
        (
            {"scheme": "series"},
            "series=",
            {"model": pse.MarkovChain(["a", "b"], time="t", series="id")},
            [30, 30],
        ),
        (
            {"model": pse.GEV("y ~ 1"), "scheme": "forward"} | QUICK,
            "name it with time=",
            {"time": "t"},
            [1, 1],
        ),
    ],
)
def test_cross_validation_is_asked_again(wrong, advice, right, tested):
    settings = {"model": CHAIN, "data": DATA, "folds": 2, "seed": 1, "draws": 200} | wrong
    with pytest.raises(pse.InputError, match=advice):
        pse.cross_validate(**settings)
    assert list(pse.cross_validate(**settings | right).folds["test"]) == tested


def test_a_prior_is_restated():
    for wrong in (lambda: {"shape": 0.1}, lambda: {"shape": pse.Uniform(0.1, 0.1)}):
        with pytest.raises(pse.InputError, match=r"use (pse\.)?Fixed"):
            pse.GEV("y ~ t", prior=wrong())
    with pytest.raises(pse.InputError, match=r"put the prior on 'location\[centre\]'"):
        pse.GEV("y ~ t", prior={"location[Intercept]": pse.Fixed(30)})
    prior = {"shape": pse.Fixed(0.1), "location[centre]": pse.Fixed(30)}
    found = pse.GEV("y ~ t", prior=prior).mle(DATA).estimates["estimate"]
    assert found["shape"] == 0.1
    assert found["location[Intercept]"] + 29.5 * found["location[t]"] == pytest.approx(30)


def test_the_examples_of_arguments_work(fit):
    for call, example in [
        (lambda: fit.recovery([0.1]), '{"shape": 0.1}'),
        (lambda: fit.predictive_check([np.max]), '{"largest": numpy.max}'),
        (lambda: pse.compare([fit, fit]), '{"trend": fit, "constant": other}'),
        (lambda: pse.cross_validate(fit, DATA), r"Pass its \.model"),
    ]:
        with pytest.raises(pse.InputError, match=example):
            call()
    assert fit.recovery({"shape": 0.1}).loc["shape", "truth"] == 0.1
    check = fit.predictive_check({"largest": np.max}, draws=20, seed=1)
    assert check.loc["largest", "observed"] == DATA["y"].max()
    ranked = pse.compare({"trend": fit, "constant": fit}, criterion="waic")
    assert list(ranked["elpd_diff"]) == [0, 0]
    assert len(pse.cross_validate(fit.model, DATA, folds=2, **QUICK).folds) == 2


def test_fits_are_compared_on_the_same_rows(fit):
    data = DATA.assign(x=DATA["t"].where(DATA["t"] != 3))
    trend = pse.GEV("y ~ x").fit(data, **QUICK)
    with pytest.raises(pse.InputError, match="Use the same rows"):
        pse.compare({"trend": trend, "constant": fit}, criterion="waic")
    constant = fit.model.fit(data.dropna(), **QUICK)
    ranked = pse.compare({"trend": trend, "constant": constant}, criterion="waic")
    assert ranked.loc["constant", "elpd"] == constant.waic().elpd


def test_a_chain_s_tables_get_the_draws_that_they_ask_for():
    short = CHAIN.fit(DATA, seed=1, chains=1, draws=500)
    with pytest.raises(pse.InputError, match="chains=4"):
        short.gelman_rubin()
    with pytest.raises(pse.InputError, match="needs 600 draws"):
        short.raftery_lewis()
    longer = CHAIN.fit(DATA, seed=1, chains=4, draws=600)
    np.testing.assert_allclose(longer.gelman_rubin().dropna(), 1, atol=0.05)
    assert set(longer.raftery_lewis()["minimum"]) == {600}


@pytest.mark.parametrize(
    ("index", "advice", "mend"),
    [
        (pd.Index([Decimal(1), Decimal(2)]), r"astype\(str\)", lambda index: index.astype(str)),
        (
            pd.date_range("2020", periods=2, tz="UTC").tz_convert(tz.tzstr("EST5EDT")),
            r'tz_convert\("Europe/Paris"\)',
            lambda index: index.tz_convert("Europe/Paris"),
        ),
    ],
    ids=["labels", "zone"],
)
def test_labels_are_made_fit_to_save(index, advice, mend):
    table, arrays = pd.DataFrame({"y": [1.0, 2.0]}, index), Arrays()
    with pytest.raises(pse.InputError, match=advice):
        encode(table, Arrays())
    table.index = mend(table.index)
    assert_frame_equal(decode(encode(table, arrays), arrays.joined()), table, check_freq=False)


def test_the_examples_of_formulas_and_priors_work():
    for wrong, example in [
        ({"formula": "year"}, '"flow ~ year"'),
        ({"formula": "flow ~ year", "scale": "flow ~ year"}, '"~ year"'),
        ({"formula": "flow ~ year", "prior": 0.5}, r'{"shape": pse\.Normal\('),
    ]:
        with pytest.raises(pse.InputError, match=example):
            pse.GEV(**wrong)
    model = pse.GEV("flow ~ year", scale="~ year", prior={"shape": pse.Normal(0, 0.2)})
    found = model.mle(DATA.rename(columns={"y": "flow", "t": "year"})).estimates
    slopes = found.loc[["location[year]", "log_scale[year]"]]
    assert (slopes["estimate"].abs() < 3 * slopes["se"]).all()


def test_priors_that_make_the_data_impossible_are_loosened():
    fixed = {
        "location[Intercept]": pse.Fixed(0),
        "scale": pse.Uniform(1, 2),
        "shape": pse.Fixed(-0.5),
    }
    with pytest.raises(pse.SamplingError, match="loosen those priors"):
        pse.GEV("y ~ 1", prior=fixed).fit(DATA, **QUICK)
    found = pse.GEV("y ~ 1", prior={"scale": pse.Uniform(1, 5)}).fit(DATA, **QUICK).draws()
    assert found["location[Intercept]"].mean() == pytest.approx(30, abs=1)


def test_a_long_gap_is_filled_at_the_rows_that_are_wanted():
    data = DATA.assign(t=DATA["t"] + 20_000_000 * DATA["id"])
    fit = pse.GaussianAR1("y ~ 1", time="t", rho=0).fit(data, **QUICK)
    with pytest.raises(pse.InputError, match="Pass the rows that you want"):
        fit.impute()
    filled = fit.predict({"t": [30, 31]}, kind="conditional")
    np.testing.assert_allclose(filled["mean"], DATA["y"].mean(), atol=0.2)


def test_fewer_draws_are_asked_for(fit):
    with pytest.raises(pse.InputError, match=r"Ask for fewer draws\."):
        fit.model.fit(DATA, **QUICK | {"draws": 10**7, "chains": 16})
    assert_frame_equal(fit.model.fit(DATA, **QUICK).draws(), fit.draws())
    with pytest.raises(pse.InputError, match="Ask for fewer draws or rows"):
        fit.simulate(draws=10**7)
    assert fit.simulate(draws=50, seed=1).mean() == pytest.approx(DATA["y"].mean(), abs=0.3)


def test_a_model_without_folds_has_loo(fit, monkeypatch):
    monkeypatch.setattr(pse.GEV, "layout", Model.layout)
    with pytest.raises(pse.InputError, match=r"cannot be cross-validated\. Use fit\.loo\(\)"):
        pse.cross_validate(fit.model, DATA)
    assert fit.loo().elpd == pytest.approx(fit.waic().elpd, abs=0.5)


def test_a_longer_horizon_reaches_rows_that_can_be_scored():
    data = DATA.assign(x=DATA["t"].where(~DATA["t"].isin([30, 59])))
    model = pse.GaussianAR1("y ~ x", time="t")
    settings = {"scheme": "forward", "folds": 2, "initial": 0.5} | QUICK
    with pytest.raises(pse.InputError, match=r"No held-out row could be scored.*longer horizon"):
        pse.cross_validate(model, data, **settings)
    scores = pse.cross_validate(model, data, horizon=2, **settings).scores
    assert set(scores["row"]) == {31, 58}


def test_a_smooth_is_fitted_or_made_plain():
    with pytest.raises(pse.InputError, match=r"no maximum-likelihood estimate.*plain terms"):
        pse.GEV("y ~ s(t, k=4)").mle(DATA)
    slope = pse.GEV("y ~ t").mle(DATA).estimates.loc["location[t]"]
    assert abs(slope["estimate"]) < 3 * slope["se"]


def test_a_problem_without_a_likelihood_says_to_fit():
    model = pse.GaussianAR1("y ~ 1", rho=0)
    with pytest.raises(pse.InputError, match=r"no maximum-likelihood estimate\. Use fit\(\)"):
        model.problem(model.prepare(DATA)).likelihood()
    level = model.fit(DATA, **QUICK).draws()["beta[Intercept]"].mean()
    assert level == pytest.approx(DATA["y"].mean(), abs=0.1)


def test_a_likelihood_without_a_maximum_gets_a_fixed_shape():
    data = pd.DataFrame({"y": [1.0, 5.0, 7.5, 8.9, 9.5, 9.8, 9.9, 9.95, 9.98, 10.0]})
    with pytest.raises(pse.SamplingError, match=r"no maximum inside the bounds.*fix the shape"):
        pse.GEV("y ~ 1").mle(data)
    found = pse.GEV("y ~ 1", prior={"shape": pse.Fixed(0)}).mle(data).estimates["estimate"]
    expected = stats.gumbel_r.fit(data["y"])
    np.testing.assert_allclose(found[["location[Intercept]", "scale"]], expected, rtol=1e-3)


def test_a_prior_of_one_s_own_is_replaced_before_saving(tmp_path):
    class Mine(pse.Normal):
        pass

    mine, ours = (
        pse.GEV("y ~ 1", prior={"shape": kind(0, 0.2)}).fit(DATA, **QUICK)
        for kind in (Mine, pse.Normal)
    )
    with pytest.raises(pse.InputError, match="Use pystanevt's own priors"):
        mine.save(tmp_path / "fit.nc")
    ours.save(tmp_path / "fit.nc")
    assert_frame_equal(pse.load(tmp_path / "fit.nc").draws(), mine.draws())


def test_nuts_is_run_for_its_own_statistics(fit):
    with pytest.raises(pse.InputError, match='Fit with method="nuts"'):
        fit.tree_depths()
    assert len(fit.model.fit(DATA, seed=1, method="nuts", draws=500).tree_depths())


def test_narrower_priors_give_data_that_can_be_fitted(monkeypatch):
    monkeypatch.setattr("pystanevt.checks.simulation._LEAST_TRIES", 30)

    def calibrate(sd):
        prior = {"beta[centre]": pse.Normal(0, sd), "beta[t]": pse.Normal(0, sd)}
        model = pse.GaussianAR1("y ~ t", rho=0, prior=prior | {"sigma": pse.Fixed(1)})
        return pse.simulation_calibration(model, DATA[:10], simulations=10, seed=1, draws=100)

    with pytest.raises(pse.InputError, match="State narrower priors"):
        calibrate(1e16)
    assert calibrate(1).ranks.mean(axis=None) == pytest.approx(0.5, abs=0.2)
