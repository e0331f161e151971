"""Metropolis, Gibbs and importance sampling."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.inference import importance
from pystanevt.inference.mode import NormalApproximation
from pystanevt.inference.random_walk import random_walk
from studies.records import trend_record
from tests import families


@pytest.mark.parametrize("formula", ["tmax ~ 1", "tmax ~ year"])
def test_the_three_samplers_agree_and_tune_themselves(maxima, formula):
    table = pse.GEV(formula).fit(maxima, seed=1).compare_samplers()
    mean, error, sd = (table[name].unstack() for name in ("mean", "mcse", "sd"))
    for method, rate in (("metropolis", 0.25), ("gibbs", 0.4)):
        assert (
            (mean[method] - mean["nuts"]).abs() < 3.5 * np.hypot(error[method], error["nuts"])
        ).all()
        np.testing.assert_allclose(sd[method], sd["nuts"], rtol=0.1)
        assert table.loc[("shape", method), "acceptance"] == pytest.approx(rate, abs=0.04)
    assert ((mean["mle"] - mean["nuts"]).abs() < sd["nuts"]).all()


@pytest.mark.parametrize("method", ["metropolis", "gibbs"])
def test_a_walk_explores_every_direction_from_a_poor_start(method):
    covariance = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 9]])
    precision = np.linalg.inv(covariance)
    points, rates = random_walk(
        method,
        lambda x: -0.5 * np.sum(x @ precision * x, axis=1),
        np.full((8, 3), 20.0),
        np.eye(3),
        warmup=1500,
        draws=1500,
        thin=4,
        rng=np.random.default_rng(0),
    )
    np.testing.assert_allclose(np.cov(points.reshape(-1, 3).T), covariance, rtol=0.15, atol=0.15)
    assert rates.shape == (8, 1 if method == "metropolis" else 3)


def test_burn_in_and_thinning_are_taken_and_recorded(maxima):
    model = pse.GEV("tmax ~ year")
    fit = model.fit(maxima, seed=1, method="metropolis", warmup=300, thin=6)
    assert (fit.method, fit.provenance["warmup"], fit.provenance["thin"], len(fit.draws())) == (
        "metropolis",
        300,
        6,
        4000,
    )
    with pytest.warns(pse.ConvergenceWarning):
        sticky = model.fit(maxima, seed=1, method="metropolis", thin=1)
    assert (
        sticky.autocorrelation().loc[(0, 1), "shape"] > fit.autocorrelation().loc[(0, 1), "shape"]
    )
    with pytest.raises(pse.InputError, match="thin is for"):
        model.fit(maxima, thin=2)


@pytest.mark.parametrize("name", ["gev", "point_process", "gpd", "additive"])
def test_importance_sampling_agrees_with_nuts(name, monkeypatch):
    case, nuts = families.case(name), families.fitted(name).summary()
    monkeypatch.setattr(
        "pystanevt.inference.sampling.run_nuts", lambda *_, **__: pytest.fail("Stan ran")
    )
    fit = case.model.fit(case.data, seed=1, method="importance")
    table = fit.summary()
    assert fit.method == "importance"
    assert ((table["mean"] - nuts["mean"]).abs() < 4 * np.hypot(table["mcse"], nuts["mcse"])).all()
    for point in ("q2.5", "q97.5"):
        assert ((table[point] - nuts[point]).abs() < 0.07 * (nuts["q97.5"] - nuts["q2.5"])).all()


def test_the_ess_is_that_of_the_weights(maxima):
    fit = pse.GEV("tmax ~ year").fit(maxima, seed=1, method="importance")
    repeats = fit.draws()["shape"].value_counts()
    assert (fit.summary()["ess_bulk"] == 4000**2 / (repeats**2).sum()).all()
    assert fit.diagnostics.min_ess < len(repeats) < 4000


def test_weights_with_a_heavy_tail_fail_the_check():
    def cauchy_like(x):
        return -0.6 * np.log1p(x**2).sum(axis=1)

    found = importance.importance_sample(
        cauchy_like, NormalApproximation(np.zeros(3), np.eye(3)), 4000, np.random.default_rng(0)
    )
    assert not found.ok


def test_a_failed_check_goes_to_nuts(monkeypatch):
    monkeypatch.setattr(importance, "MAX_K", -9)
    model, data = pse.GEV("y ~ year"), trend_record(40, 0.1, np.random.default_rng(0))
    fit = model.fit(data, seed=1, method="importance")
    assert (fit.method, fit.diagnostics.ok, "pareto_k" in fit.provenance) == ("nuts", True, True)
    assert_frame_equal(fit.draws(), model.fit(data, seed=1, method="importance").draws())
