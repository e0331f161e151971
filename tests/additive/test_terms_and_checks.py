import numpy as np
import pandas as pd
import pytest
from scipy import signal

import pystanevt as pse
from studies.records import ar1_errors
from tests.oracles import drawn_texts


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"$x$": rng.uniform(0, 6, 2000), "site": np.repeat(["north", "south"], 1000)}
    )
    data["when"] = np.tile(pd.date_range("2020-01-01", periods=1000, freq="2h"), 2)
    data["hour"] = data["when"].dt.hour
    mean = np.sin(data["$x$"]) + np.cos(np.pi * data["hour"] / 12) + (data["site"] == "south")
    data["y"] = mean + 0.2 * ar1_errors(2000, 0.6, rng)
    formula = "y ~ site + s(`$x$`) + s(hour, bs='cc', period=24)"
    return pse.GaussianAR1(formula, time="when", series="site").fit(data, seed=1)


def test_terms_and_derivatives_recover_the_curves(fit):
    curve, slope = fit.terms("s($x$)"), fit.derivatives("s($x$)")
    np.testing.assert_allclose(
        curve["median"], np.sin(curve["x"]) - np.sin(fit.data["$x$"]).mean(), atol=0.05
    )
    np.testing.assert_allclose(slope["median"], np.cos(slope["x"]), atol=0.15)
    clear = np.abs(np.cos(slope["x"])) > 0.2
    assert ((slope["direction"] == "rising") == (np.cos(slope["x"]) > 0))[clear].all()
    assert fit.terms("site")["median"].diff().iloc[1] == pytest.approx(1, abs=0.06)


def test_a_cycle_joins_up(fit):
    ends = fit.simulate(
        {"site": "north", "$x$": 1, "hour": [0, 24, -24, 1e-4, 24 - 1e-4]}, kind="mean", draws=3
    )
    assert np.ptp(ends.to_numpy(), axis=1).max() < 1e-4


def test_a_simultaneous_band_holds_whole_curves(fit):
    new = {"site": "north", "hour": 3, "$x$": np.linspace(0.1, 5.9, 60)}
    curves = fit.simulate(new, kind="mean").to_numpy()
    bands = (fit.predict(new, kind="mean", simultaneous=flag) for flag in (True, False))
    whole, pointwise = (
        ((curves >= b["lower"].values) & (curves <= b["upper"].values)).all(axis=1).mean()
        for b in bands
    )
    assert whole == pytest.approx(0.95, abs=0.002)
    assert pointwise < 0.9
    assert (
        fit.terms(simultaneous=True).eval("upper - lower")
        > 0.97 * fit.terms().eval("upper - lower")
    ).all()


def test_the_correlation_time_is_in_the_users_units(fit):
    time = fit.correlation_time().loc["hours"]
    assert time["lower"] < -2 / np.log(0.6) < time["upper"] < 5


def test_a_right_model_passes_every_check(fit):
    assert fit.residual_checks()["ok"].all()
    assert fit.residuals()["whitened"].std() == pytest.approx(1, abs=0.02)
    table = fit.residual_autocorrelation(3).set_index(["residuals", "lag"])
    np.testing.assert_allclose(table.loc["raw", "median"], 0.6 ** np.arange(1, 4), atol=0.05)


FAULTS = {
    "autocorrelation": lambda d, rng: signal.lfilter([1], [1, -1.3, 0.6], rng.normal(size=600)),
    "tails": lambda d, rng: rng.standard_t(2.5, 600),
    "spread by fitted value": lambda d, rng: rng.normal(0, 0.2 + d["x"]),
    "spread by series": lambda d, rng: rng.normal(0, 1 + d["id"]),
    "record length": lambda d, rng: rng.normal(size=600).cumsum(),
    "basis of s(x)": lambda d, rng: np.sin(40 * d["x"]) + rng.normal(size=600),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_checks_say_which_assumption_fails(fault):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.uniform(size=600), "id": np.repeat([0, 1], 300)})
    data["y"] = 10 * data["x"] + FAULTS[fault](data, rng)
    fit = pse.GaussianAR1("y ~ s(x)", series="id").fit(data, seed=1)
    check = fit.residual_checks().loc[fault]
    assert not check["ok"]
    assert check["finding"] in repr(fit)


@pytest.mark.parametrize(
    ("plot", "text"),
    [
        (lambda fit: fit.plot_predictive(), "site south"),
        (lambda fit: fit.plot_snapshots(2), "simulated 2"),
        (lambda fit: fit.plot_terms(), r"s(\$x\$)"),
        (lambda fit: fit.plot_derivatives("s(hour)"), "Slope of y"),
        (lambda fit: fit.plot_residual_autocorrelation(), "whitened residuals"),
        (lambda fit: fit.plot_residual_spread("series"), "north"),
        (lambda fit: fit.plot_residual_spread(), "Fitted y"),
        (lambda fit: fit.plot_qq(), "Standard normal quantile"),
    ],
)
def test_plots_use_the_users_names(fit, plot, text):
    assert text in drawn_texts(plot(fit))
