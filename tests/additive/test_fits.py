"""Hard cases, real data and bad input."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from studies.records import ar1_errors


def wave(size=300, rho=0.5, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.uniform(0, 6, size), "g": np.arange(size) * 6 // size})
    return table.assign(y=2 * table["x"] + noise * ar1_errors(size, rho, rng))


@pytest.mark.parametrize(
    ("formula", "rho", "noise", "offset"),
    [
        ("y ~ s(x)", 0.5, 1, 1e6),
        ("y ~ s(x)", 0.5, 1e-8, 0),
        ("y ~ s(x) + s(g, bs='re')", 0.5, 1e-8, 0),
        ("y ~ s(x) + s(g, bs='re')", 0.5, 1e-8, "groups"),
        ("y ~ x + s(g, bs='re')", 0.5, 1e-8, 1e6),
        ("y ~ s(x)", -0.9, 1, 0),
        ("y ~ s(x)", 0.99, 1, 0),
    ],
)
def test_hard_cases_converge_on_the_truth(formula, rho, noise, offset):
    data = wave(1000, rho, noise)
    data["y"] += np.sin(data["g"]) if offset == "groups" else offset
    fit = pse.GaussianAR1(formula).fit(data, seed=1)
    assert (fit.diagnostics.ok, fit.diagnostics.divergences) == (True, 0)
    ranks = fit.recovery({"rho": rho, "sigma_innovation": noise * np.sqrt(1 - rho**2)})["rank"]
    assert ranks.between(0.001, 0.999).all()
    assert fit.residuals()["residual"].std() == pytest.approx(noise, rel=0.4)


def test_the_nile_agrees_with_mgcv():
    # mgcv 1.8.41: gamm(flow ~ s(year, bs = "ps", k = 10), correlation = corAR1(), method = "REML")
    fit = pse.GaussianAR1("flow ~ s(year)", time="year").fit(pse.datasets.nile(), seed=1)
    assert fit.recovery({"rho": 0.30006, "sigma": 141.162})["rank"].between(0.3, 0.7).all()
    curve = fit.snapshot({"year": [1875, 1900, 1930, 1965]})
    np.testing.assert_allclose(curve["fitted"], [1118.31, 950.45, 841.51, 863.66], atol=10)
    # Its errors leave out the uncertainty of the smoothness and of rho.
    assert (curve["se"] / [47.84, 30.60, 30.52, 45.65]).between(1, 1.3).all()
    assert fit.edf().loc["total", "edf"] == pytest.approx(3.45, abs=1)
    assert fit.residual_checks()["ok"].all()


def test_rho_fixed_at_zero_is_least_squares():
    data = wave(rho=0)
    fit = pse.GaussianAR1("y ~ x", rho=0).fit(data, seed=1)
    (slope, intercept), covariance = np.polyfit(data["x"], data["y"], 1, cov=True)
    table = fit.summary(["beta[x]", "beta[Intercept]"])
    np.testing.assert_allclose(table["mean"], [slope, intercept], atol=0.006)
    np.testing.assert_allclose(table["sd"], np.sqrt(covariance.diagonal()), rtol=0.05)
    assert (fit.draws()["rho"] == 0).all()


def test_with_every_variance_fixed_the_draws_are_exact():
    fit = pse.GaussianAR1("y ~ 1", rho=0, prior={"sigma": pse.Fixed(3)}).fit(wave(), seed=1)
    assert fit.method == "exact"
    assert fit.summary().loc["beta[Intercept]", "sd"] == pytest.approx(3 / np.sqrt(300), rel=0.04)


def test_the_prior_is_the_same_by_either_route():
    model = pse.GaussianAR1("y ~ s(x)")
    exact, nuts = (model.sample_prior(wave(), seed=1, method=m).summary() for m in ("auto", "nuts"))
    spread = exact["q75"] - exact["q25"]
    assert ((exact["q50"] - nuts["q50"]).abs() < 0.12 * spread).all()


def test_correlated_terms_keep_their_effects():
    weeks = pse.datasets.co2().dropna()
    weeks["t"] = (weeks["date"] - pd.Timestamp("1970-01-01")).dt.days / 365.25 + 1970
    fit = pse.GaussianAR1("co2 ~ t + I(t**2)", rho=0).fit(weeks, seed=1)
    curvature = np.polyfit(weeks["t"] - 1980, weeks["co2"], 2)[0]
    assert fit.summary().loc["beta[I(t**2)]", "mean"] == pytest.approx(curvature, rel=0.01)


def test_units_and_origins_do_not_matter():
    nile, model = pse.datasets.nile(), pse.GaussianAR1("flow ~ s(year)", time="year")
    moved = nile.assign(flow=1e6 * nile["flow"] + 1e6, year=nile["year"] - 1800)
    usual, other = (model.fit(table, seed=1).predict() for table in (nile, moved))
    np.testing.assert_allclose((other - 1e6) / 1e6, usual, atol=8)


def test_months_are_equal_steps_however_they_are_stamped():
    months, y = pd.period_range("2000-01", periods=60, freq="M"), wave(60)["y"]
    model = pse.GaussianAR1("y ~ when", time="when")
    stamps = [months, months.start_time, months.end_time.normalize(), months.astype(str)]
    first, *others = (model.fit(pd.DataFrame({"when": when, "y": y}), seed=1) for when in stamps)
    for fit in others:
        assert_frame_equal(fit.draws(), first.draws())
    assert "a step is 1 month" in repr(first)
    assert list(first.correlation_time().index) == ["months"]


def test_hours_are_equal_steps_across_a_month_end_and_a_clock_change():
    hours = pd.date_range("2021-03-27", periods=200, freq="h", tz="Europe/Paris")
    data = pd.DataFrame({"when": hours, "y": np.arange(200) + 1e-3 * wave(200)["y"]})
    fit = pse.GaussianAR1("y ~ when", time="when").fit(data, seed=1)
    assert fit.summary().loc["sigma", "mean"] < 0.005
    one = fit.predict(data.iloc[[121]], kind="mean")["median"]
    assert one.item() == pytest.approx(121, abs=0.02)


def test_without_a_time_column_a_missing_response_is_a_gap():
    data = wave().assign(t=np.arange(300))
    data.loc[[5, 6, 100], "y"] = np.nan
    by_order, by_time = (pse.GaussianAR1("y ~ x", time=t).fit(data, seed=1) for t in (None, "t"))
    assert_frame_equal(by_order.draws(), by_time.draws())
    assert_frame_equal(by_order.predict(kind="conditional"), by_time.predict(kind="conditional"))


def test_a_smooth_by_group_brings_the_groups_means():
    data = wave(noise=0.1)
    data = data.assign(g=data["g"] % 2, y=data["y"] + (data["g"] % 2) * (10 + np.sin(data["x"])))
    fit = pse.GaussianAR1("y ~ s(x, by=g)").fit(data, seed=1)
    curves = fit.predict({"g": [0, 1], "x": [1.5, 4.5]}, kind="mean")["median"]
    np.testing.assert_allclose(curves, [3, 9, 13 + np.sin(1.5), 19 + np.sin(4.5)], atol=0.1)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ s(x, bs='cc')", {}, "needs its period"),
        ("y ~ s(x, bs='tp')", {}, "'ps', 'cc'"),
        ("y ~ s(x, kk=3)", {}, "Did you mean 'k'"),
        ("y ~ s(x, k=2)", {}, "k must be"),
        ("y ~ s(x, g)", {}, "one covariate"),
        ("y ~ s(x):g", {}, "by=g"),
        ("y ~ s(x) + s(x, k=5)", {}, "twice"),
        ("y ~ x + s(x)", {}, "collinear"),
        ("y ~ s(I(x > 3))", {}, "two values"),
        ("y ~ s(x, by=g, k=100)", {}, "limit is 500"),
        ("y ~ g + s(g, bs='re')", {}, "both as labels and as numbers"),
        ("y ~ x", {"rho": 1}, "rho must be"),
        ("y ~ x", {"step": 2}, "time column"),
        ("y ~ x", {"time": "g"}, "both at g 0"),
        ("y ~ x", {"time": "x", "rho": -0.5}, "whole steps"),
        ("y ~ x", {"prior": {"beta[x]": pse.Gamma(1, 1)}}, "Normal or a Fixed"),
        ("y ~ x", {"prior": {"sigm": pse.Gamma(1, 1)}}, "Did you mean 'sigma'"),
        ("exact ~ x", {}, "exactly"),
        ("flat ~ x", {}, "constant"),
    ],
)
def test_refusals_name_the_cause(formula, options, message, no_sampling):
    data = wave().eval("exact = 3 * x").assign(flat=1)
    with pytest.raises(pse.InputError, match=message):
        pse.GaussianAR1(formula, **options).fit(data)
