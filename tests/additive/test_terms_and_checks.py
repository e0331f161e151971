from functools import partial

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


def test_a_simultaneous_band_holds_the_pointwise_one_when_the_posterior_is_skewed(fit):
    skewed = pse.results.parts.with_draws(fit, lambda values: values[:1])
    name = next(name for name in skewed.run.draws.parameters if "south" in name)
    draws = np.random.default_rng(0).exponential(size=skewed.run.draws.shape)
    skewed.run.draws.parameters[name] = draws
    skewed = fit.model.assemble(fit.prepared, skewed.run)
    new = {"site": "south", "hour": 3, "$x$": 1}
    for band in (partial(skewed.terms, "site"), partial(skewed.predict, new, kind="mean")):
        whole, pointwise = band(simultaneous=True), band()
        assert (whole["lower"] <= pointwise["lower"]).all()
        assert (whole["upper"] >= pointwise["upper"]).all()


@pytest.mark.parametrize("term", ["s(log(Q))", "s(log(Q), by=g)"])
def test_a_smooth_of_an_expression_is_tabulated_along_it(term):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"Q": np.exp(rng.normal(1, 1.5, 400)), "g": np.tile(["a", "b"], 200)})
    data["y"] = rng.normal(-0.3 * np.log(data["Q"]), 0.02)
    fit = pse.GaussianAR1(f"y ~ {term}", rho=0).fit(data, seed=1, method="importance", draws=200)
    slope, curve = fit.derivatives("s(log(Q))"), fit.terms("s(log(Q))").head(200)
    assert set(slope["covariate"]) == {"log(Q)"}
    np.testing.assert_allclose(slope["median"], -0.3, atol=0.02)
    np.testing.assert_allclose(np.diff(curve["x"], 2), 0, atol=1e-9)
    assert np.polyfit(curve["x"], curve["median"], 1)[0] == pytest.approx(-0.3, abs=0.01)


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
    "slope of x by id": lambda d, rng: rng.normal(3 * d["id"] * (d["x"] - 0.5)),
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


@pytest.mark.parametrize(
    ("period", "freq", "unit", "length"), [("1 day", "h", "hours", 24), ("7 days", "7h", "days", 7)]
)
def test_a_short_cycle_on_dates_is_in_hours_or_days(period, freq, unit, length):
    when = pd.date_range("2021-03-01 05:00", periods=200, freq=freq)
    angle = (when - pd.Timestamp("2021-03-01")) / pd.Timedelta(period) * 2 * np.pi
    data = pd.DataFrame({"t": when, "y": np.random.default_rng(0).normal(np.sin(angle), 0.05)})
    model = pse.GaussianAR1(f"y ~ s(t, bs='cc', period='{period}')", rho=0)
    fit = model.fit(data, seed=1, method="importance", draws=100)
    curve, slope, speed = fit.terms(), fit.derivatives(), 2 * np.pi / length
    assert set(curve["covariate"]) == {f"{unit} from 2021-03-01 00:00"}
    np.testing.assert_allclose(curve["x"], np.linspace(0, length, 200), atol=1e-6)
    np.testing.assert_allclose(curve["median"], np.sin(speed * curve["x"]), atol=0.07)
    np.testing.assert_allclose(slope["median"] / speed, np.cos(speed * slope["x"]), atol=0.15)
