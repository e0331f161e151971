"""Beyond the fitted range, a smooth's prior goes on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, stats

import pystanevt as pse
from studies.calibration import additive as study

pytestmark = pytest.mark.filterwarnings("ignore::pystanevt.ExtrapolationWarning")
NEW = pd.DataFrame({"t": [-25, 50, 101, 108, 140]})


@pytest.fixture(scope="module")
def data():
    t = np.arange(100)
    return pd.DataFrame({"t": t, "y": np.random.default_rng(0).normal(np.sin(t / 12), 0.2)})


@pytest.fixture(scope="module")
def fit(data):
    prior = {"sigma": pse.Fixed(0.2), "smooth_sd[s(t)]": pse.Fixed(1)}
    model = pse.GaussianAR1("y ~ s(t)", time="t", rho=0, prior=prior)
    return model.fit(data, seed=1, draws=2500)


def test_the_curve_is_that_of_a_basis_whose_knots_go_on(fit, data):
    [basis] = fit.prepared.mean.design.bases
    step = np.linalg.norm(np.diff(basis.transform, 2, axis=0)[3])
    knots = 99 / 7 * np.arange(-6, 15)
    x, new = (interpolate.BSpline.design_matrix(t["t"], knots, 3).toarray() for t in (data, NEW))
    differences = np.diff(np.eye(x.shape[1]), 2, axis=0) / step
    covariance = np.linalg.inv(x.T @ x / 0.2**2 + differences.T @ differences)
    mean = new @ covariance @ x.T @ data["y"] / 0.2**2
    expected = new @ covariance @ new.T
    sd = np.sqrt(np.diag(expected))
    curves = fit.simulate(NEW, kind="mean").to_numpy()
    np.testing.assert_allclose((curves.mean(axis=0) - mean) / sd, 0, atol=0.04)
    np.testing.assert_allclose((np.cov(curves.T) - expected) / sd / sd[:, None], 0, atol=0.05)
    np.testing.assert_allclose(fit.snapshot(NEW)["se"], sd, rtol=0.03)

    observation = stats.norm(mean, np.hypot(sd, 0.2))
    for kind in ("replicate", "conditional"):
        upper = fit.predict(NEW, kind=kind)["upper"].drop(1)
        np.testing.assert_allclose(
            observation.cdf(upper.reindex(NEW.index))[upper.index], 0.975, atol=0.006
        )
    lpd = fit.score(NEW.assign(y=mean))["lpd"]
    np.testing.assert_allclose(lpd, observation.logpdf(mean), atol=0.1)


def test_a_draw_is_one_curve_whatever_rows_are_asked_for(fit):
    together, alone = (fit.simulate(rows, kind="mean") for rows in (NEW, NEW.loc[[3]]))
    np.testing.assert_allclose(together[:, 3], alone[:, 0])


def test_forecasts_of_co2_cover():
    shares = pd.DataFrame(map(study.co2_forecast, range(1970, 1997, 3)))
    assert shares.mean(axis=None) > 0.85


def test_a_fit_of_format_1_still_goes_on_as_a_line():
    old = pse.load(Path(__file__).parent.parent / "fixtures" / "additive_panel_format1.nc")
    curves = old.simulate({"tmin": [30, 40, 50], "id": 1}, kind="mean").to_numpy()
    np.testing.assert_allclose(np.diff(curves, 2), 0, atol=1e-8)
