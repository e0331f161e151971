"""The model of docs/architecture.md lies outside the package, and gets all that is shared."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from examples.waiting.waiting import WaitingTimes

WAITS = pd.DataFrame({"days": np.random.default_rng(0).exponential(4, 40)})
MODEL = WaitingTimes("days", pse.Gamma(2, 3))
# The posterior is a gamma distribution, and the predictive one is Lomax's.
SHAPE, RATE = 2 + len(WAITS), 3 + WAITS["days"].sum()


@pytest.fixture(scope="module")
def fit():
    return MODEL.fit(WAITS, seed=1)


def test_the_posterior_and_the_predictions_are_the_closed_forms(fit):
    assert (fit.method, fit.diagnostics.ok) == ("nuts", True)
    found = fit.summary().loc["rate", ["q2.5", "q50", "q97.5"]]
    np.testing.assert_allclose(found, stats.gamma.ppf([0.025, 0.5, 0.975], SHAPE) / RATE, rtol=0.03)
    predictive = stats.lomax(SHAPE, scale=RATE)
    np.testing.assert_allclose(fit.predict().iloc[0], predictive.ppf([0.5, 0.025, 0.975]), 0.02)
    np.testing.assert_allclose(fit.score(WAITS)["lpd"], predictive.logpdf(WAITS["days"]), 0.02)
    np.testing.assert_allclose(fit.pit(), predictive.cdf(WAITS["days"]), atol=0.01)
    assert float(fit.simulate(seed=1).mean()) == pytest.approx(predictive.mean(), rel=0.02)


def test_loo_and_the_prior_are_the_closed_forms(fit):
    left_out = stats.lomax.logpdf(WAITS["days"], SHAPE - 1, scale=RATE - WAITS["days"])
    assert fit.loo().elpd == pytest.approx(left_out.sum(), abs=0.2)
    assert fit.prior_posterior().loc[("rate", "prior"), "mean"] == pytest.approx(2 / 3, rel=0.05)


def test_it_is_saved_compared_and_reported(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = pse.load(tmp_path / "fit.nc")
    assert loaded.model == MODEL
    assert loaded.predict().equals(fit.predict())
    hasty = WaitingTimes("days", pse.Gamma(400, 400)).fit(WAITS, seed=1)
    assert list(pse.compare({"hasty": hasty, "weak": loaded}).index) == ["weak", "hasty"]
    loaded.report(tmp_path / "report.html")
    assert "days ~ Exponential(rate)" in (tmp_path / "report.html").read_text("utf-8")
