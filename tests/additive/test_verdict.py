"""The checks that run with each fit, and the advice that they give."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.additive.predictor import misfit
from pystanevt.additive.predictor.whitened import Whitened
from studies.calibration import additive as study


def fitted(model, data, seed=1):
    return model.fit(data, seed=seed, method="importance", draws=100)


def test_the_verdict_and_the_qq_plot_do_not_depend_on_the_seed(tmp_path):
    model, data = study.sigmoid(np.random.default_rng(0))
    first, second = fitted(model, data), model.fit(data, seed=2, draws=500)
    second.save(tmp_path / "fit.nc")
    for other in (second, pse.load(tmp_path / "fit.nc")):
        pd.testing.assert_frame_equal(first.residual_checks(), other.residual_checks())
    whitened = first.residuals()["whitened"]
    np.testing.assert_array_equal(second.residual_quantiles()["residual"], np.sort(whitened))
    kurtosis = first.residual_checks().at["tails", "statistic"]
    assert kurtosis == pytest.approx(stats.kurtosis(whitened, fisher=False))


def test_whitened_residuals_are_those_of_generalised_least_squares():
    t = np.array([0, 1, 2, 4, 5, 8, 9, 10, 11, 15])
    data = pd.DataFrame({"t": t, "y": np.random.default_rng(0).normal(50 + t, 2)})
    wide = {"beta[centre]": pse.Normal(0, 1e5), "beta[t]": pse.Normal(0, 1e5)}
    model = pse.GaussianAR1("y ~ t", time="t", rho=0.6, prior=wide | {"sigma": pse.Fixed(2)})
    whiten = np.linalg.inv(np.linalg.cholesky(4 * 0.6 ** np.abs(t - t[:, None])))
    x = whiten @ np.vander(t, 2)
    left = np.eye(10) - x @ np.linalg.pinv(x)
    expected = left @ whiten @ data["y"] / np.sqrt(np.diag(left))
    np.testing.assert_allclose(fitted(model, data).residuals()["whitened"], expected, atol=1e-5)


@pytest.mark.parametrize("values", [stats.t(5), stats.gamma(8)], ids=["heavy", "skewed"])
def test_the_tails_are_tested_as_scipy_does(values):
    z = values.rvs(200, random_state=1)
    p_values = stats.skewtest(z).pvalue, stats.kurtosistest(z, alternative="greater").pvalue
    found = misfit.tails(Whitened(z, np.empty((200, 0))))
    assert found.p_value == pytest.approx(2 * min(p_values))


def test_the_test_of_slow_variation_keeps_to_its_level():
    rng, series, nothing = np.random.default_rng(0), np.zeros(600), np.empty((600, 0))
    found = [
        misfit.slow_variation(Whitened(z, nothing), series, "").p_value
        for z in rng.normal(size=(1000, 600))
    ]
    assert 0.02 < np.mean(np.less(found, 0.05)) < 0.06


@pytest.mark.parametrize("name", study.TRUE)
def test_a_true_model_has_no_misfit(name):
    assert fitted(*study.TRUE[name](np.random.default_rng(0))).diagnostics.misfits == []


def test_a_random_walk_is_too_short_and_its_changes_give_the_drift():
    data = study.series(np.random.default_rng(0).normal(0.1, 1, 200).cumsum())
    assert "fit its changes" in fitted(study.TREND, data).diagnostics.notes[0]
    changes = fitted(pse.GaussianAR1("y ~ 1"), data.diff())
    assert changes.diagnostics.misfits == []
    assert changes.draws()["beta[Intercept]"].std() == pytest.approx(200**-0.5, rel=0.2)


def test_a_short_record_is_a_note_and_one_with_no_level_is_a_misfit():
    fit = fitted(*study.plain(np.random.default_rng(0), 100, 0.95))
    check = fit.residual_checks().loc["record length"]
    assert not check["ok"]
    assert (fit.diagnostics.misfits, fit.diagnostics.notes) == ([], [check["finding"]])
    drifting = study.series(np.random.default_rng(0).normal(0.5, 1, 200).cumsum())
    verdict = fitted(pse.GaussianAR1("y ~ 1"), drifting).diagnostics
    assert "no fixed level, and" in verdict.misfits[-1]
    assert verdict.notes == []


def test_a_slow_part_is_found_and_averaging_mends_the_trends_interval():
    model, data = study.slow_part(np.random.default_rng(0), 40_000, 0.35)
    fit = fitted(model, data)
    check = fit.residual_checks().loc["slow variation"]
    assert check["finding"] in fit.diagnostics.misfits
    stretch = int(re.search(r"average each (\d+) rows", check["finding"])[1])
    means = data.groupby(data.index // stretch).mean()[:-1]
    # The sd of a least-squares slope, from the spectrum of the errors at zero.
    truth = np.sqrt((1.7 / 0.3 + 0.35**2 * 1.995 / 0.005) * 12 / 40_000**3)
    assert fit.draws()["beta[t]"].std() < 0.45 * truth
    assert fitted(model, means).draws()["beta[t]"].std() == pytest.approx(truth, rel=0.3)


def test_differing_slopes_are_found_and_fitting_each_subject_mends_the_interval():
    model, data = study.subjects(np.random.default_rng(0), 24, 50, 2)
    fit = fitted(model, data)
    assert "pse.fit_many(..., by='subject')" in fit.diagnostics.misfits[0]
    each = pse.fit_many(
        study.TREND, data, by="subject", seed=1, workers=1, method="importance", draws=100
    )
    slopes = pd.DataFrame({"slope": [each[at].draws()["beta[t]"].mean() for at in range(24)]})
    second = fitted(pse.GaussianAR1("slope ~ b", rho=0), slopes.assign(b=slopes.index % 2))
    truth = np.sqrt((2**2 + 12 / 50 * 1.3 / 0.7) * 2 / 12) / 49
    assert fit.draws()["beta[t:b]"].std() < 0.55 * truth
    assert second.draws()["beta[b]"].std() == pytest.approx(truth, rel=0.3)


def test_series_with_slopes_of_their_own_pass():
    _, data = study.subjects(np.random.default_rng(0), 6, 50, 3)
    model = pse.GaussianAR1("y ~ t * C(subject)", time="t", series="subject")
    assert fitted(model, data).diagnostics.misfits == []


def test_a_held_rho_is_named_as_the_cause():
    _, data = study.plain(np.random.default_rng(0), 200, 0.7)
    fit = fitted(pse.GaussianAR1("y ~ t", time="t", rho=0), data)
    assert "Leave out rho=" in fit.diagnostics.misfits[0]
    assert fitted(study.TREND, data).diagnostics.misfits == []
