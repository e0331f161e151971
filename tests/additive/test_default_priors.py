"""The defaults allow for errors that wander, and cost little where they do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.additive.error_priors import Kumaraswamy
from studies.calibration import additive as study


def fitted(model, data):
    return study.quick_fit(model, data, 200)


@pytest.mark.parametrize("walk", study.WALKS.values(), ids=["regular", "irregular"])
def test_the_slope_of_a_random_walk_is_as_uncertain_as_its_drift(walk, tmp_path):
    model, data = walk(np.random.default_rng(0))
    fit = fitted(model, data)
    assert fit.draws()["beta[t]"].std() == pytest.approx(np.ptp(data["t"]) ** -0.5, rel=0.35)
    fit.save(tmp_path / "fit.nc")
    assert pse.load(tmp_path / "fit.nc").prepared.priors == fit.prepared.priors


def test_a_negative_rho_is_found():
    fit = fitted(*study.plain(np.random.default_rng(0), 400, -0.7))
    assert fit.draws()["rho"].mean() == pytest.approx(-0.7, abs=0.08)


def test_the_checks_start_from_priors_that_have_a_fixed_level():
    model, data = study.plain(np.random.default_rng(0), 100, 0.95)
    prior = {"rho": pse.Uniform(-1, 1), "sigma": pse.StudentT(3, 0, data["y"].std(ddof=0))}
    steady = fitted(pse.GaussianAR1("y ~ t", time="t", prior=prior), data)
    found, expected = (fit.residual_checks()["statistic"] for fit in (fitted(model, data), steady))
    np.testing.assert_allclose(found, expected, rtol=0.1)


@pytest.mark.parametrize(("term", "width"), [("s(t)", 1), ("s(age)", 1), ("s(x)", 10), ("t", 10)])
def test_a_smooth_of_time_does_the_wandering_itself(term, width):
    rng = np.random.default_rng(0)
    data = study.series(rng.normal(size=40)).assign(age=-np.arange(40), x=rng.random(40))
    priors = pse.GaussianAR1(f"y ~ {term}", time="t").prepare(data).priors
    assert priors["sigma"].scale == pytest.approx(width * data["y"].std(ddof=0))
    assert priors["rho"] == (pse.Uniform(-1, 1) if width == 1 else pse.Beta(1, 0.5, -1, 1))


def test_the_prior_at_irregular_times_is_a_beta_across_the_typical_gap():
    prior, across = Kumaraswamy(3, 0.5), stats.beta(1, 0.5)
    rho = pd.Series(prior.draw(np.random.default_rng(0), 4000, 0, 1))
    assert (rho**3).median() == pytest.approx(0.75, abs=0.03)
    x = np.array([0.2, 0.6, 0.99])
    assert np.ptp(prior.log_kernel(x) - across.logpdf(x**3) - np.log(3 * x**2)) < 1e-9
