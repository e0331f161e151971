import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import pystanevt as pse
from studies.records import ar1_errors, curves_record

RHO, SIGMA = 0.8, 2.0


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(["a", "b"], 40), "t": np.tile(np.arange(40), 2)})
    table["x"] = rng.uniform(size=80)
    table["y"] = 3 * table["x"] + SIGMA * ar1_errors(80, RHO, rng)
    return table[~table["t"].isin([10, 11, 12, 30])]


@pytest.fixture(scope="module")
def known(data):
    """All but the intercept is fixed, and that nearly: predictions have a closed form."""
    prior = {
        "sigma": pse.Fixed(SIGMA),
        "beta[x]": pse.Fixed(3),
        "beta[centre]": pse.Normal(3 * data["x"].mean(), 1e-9),
    }
    return pse.GaussianAR1("y ~ x", time="t", series="id", rho=RHO, prior=prior).fit(
        data, seed=1, draws=5000
    )


@pytest.fixture(scope="module")
def fit(data):
    return pse.GaussianAR1("y ~ s(x, k=6)", time="t", series="id").fit(data, seed=1)


def dense(rows, given):
    """The mean and covariance of some rows, given others."""

    def covariance(a, b):
        apart = np.abs(a["t"].to_numpy()[:, None] - b["t"].to_numpy())
        return SIGMA**2 * RHO**apart * (a["id"].to_numpy()[:, None] == b["id"].to_numpy())

    gain = np.linalg.solve(covariance(given, given), covariance(given, rows)).T
    mean = 3 * rows["x"].to_numpy() + gain @ (given["y"] - 3 * given["x"]).to_numpy()
    return mean, covariance(rows, rows) - gain @ covariance(given, rows)


NEW = pd.DataFrame(
    {
        "id": list("babbaacbb"),
        "t": [12, 45, 10, -3, 40, 30, 2, 11.5, 41],
        "x": np.linspace(0.2, 0.8, 9),
    }
)


def test_conditional_predictions_match_a_dense_normal(known, data):
    mean, covariance = dense(NEW, data)
    found = known.predict(NEW, kind="conditional", interval=0.9)
    np.testing.assert_allclose(found["mean"], mean, atol=1e-6)
    np.testing.assert_allclose(
        found["upper"], stats.norm.ppf(0.95, mean, np.sqrt(covariance.diagonal())), atol=1e-4
    )


@pytest.mark.parametrize("kind", ["conditional", "replicate"])
def test_simulated_rows_have_the_dense_covariance_in_the_callers_order(known, data, kind):
    mean, covariance = dense(
        NEW, data if kind == "conditional" else data.assign(id=data["id"] + "?")
    )
    draws = known.simulate(NEW, kind=kind, seed=1).to_numpy()
    np.testing.assert_allclose(draws.mean(axis=0), mean, atol=0.05)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=0.13)


def test_only_conditional_reads_the_response_and_never_a_rows_own(known, data):
    later = pd.DataFrame({"id": "a", "t": [44, 45, 47], "x": 0.5, "y": [9.0, 8.0, np.nan]})
    blind = later.drop(columns="y")
    for kind in ("mean", "replicate"):
        assert_frame_equal(known.predict(later, kind=kind), known.predict(blind, kind=kind))
    expected = [*dense(later[:2], data)[0], *dense(later[2:], pd.concat([data, later[:2]]))[0]]
    np.testing.assert_allclose(
        known.predict(later, kind="conditional")["mean"], expected, atol=1e-6
    )
    np.testing.assert_allclose(
        known.simulate(later, kind="conditional", seed=1).mean("sample"), expected, atol=0.05
    )


def test_an_observed_row_is_known(fit, data):
    found = fit.predict(kind="conditional")
    np.testing.assert_allclose(found[["lower", "upper"]], data[["y", "y"]], atol=1e-9)
    np.testing.assert_allclose(fit.simulate(kind="conditional", draws=2)[1], data["y"], atol=1e-9)


def test_scores_say_their_kind_and_match_the_closed_form(known, data):
    import scoringrules

    test = pd.DataFrame({"id": list("aac"), "t": [41, 43, 1], "x": 0.5, "y": [2.0, -1.0, 0.5]})
    givens = {
        "conditional": [data] * 3,
        "one_step": [data, pd.concat([data, test[:1]]), data],
        "replicate": [data.assign(id=data["id"] + "?")] * 3,
    }
    for kind, given in givens.items():
        mean, variance = np.array(
            [
                [part.item() for part in dense(test[[i == k for i in range(3)]], g)]
                for k, g in enumerate(given)
            ]
        ).T
        scores = known.score(test, kind=kind)
        assert scores.columns.name == kind
        np.testing.assert_allclose(
            scores["lpd"], stats.norm.logpdf(test["y"], mean, np.sqrt(variance)), atol=1e-6
        )
        np.testing.assert_allclose(
            scores["crps"],
            scoringrules.crps_normal(test["y"].to_numpy(), mean, np.sqrt(variance)),
            rtol=1e-3,
        )


def test_the_pointwise_log_likelihood_is_each_rows_given_all_the_others(known, data):
    mean, covariance = dense(data, data.assign(id=data["id"] + "?"))
    pointwise = known.to_arviz()["log_likelihood"]["y"][0, 0]
    precision = np.linalg.inv(covariance)
    variance = 1 / np.diag(precision)
    expected = stats.norm.logpdf(variance * (precision @ (data["y"] - mean)), 0, np.sqrt(variance))
    np.testing.assert_allclose(np.sort(pointwise), np.sort(expected), rtol=1e-5)
    np.testing.assert_allclose(
        known.predictor.log_likelihood(np.arange(30, 40))[:, 0], pointwise[30:40]
    )


@pytest.mark.parametrize("size", [80, 3000])
def test_the_envelope_solves_the_mixtures_equation(size):
    """The longer record takes the shortcut for a well-known mean."""
    fit = pse.GaussianAR1("y ~ s(x0)").fit(curves_record(size, 1, np.random.default_rng(1)), seed=1)
    new, wanted = {"x0": [0.1, 0.5]}, [0.001, 0.3, 0.975]
    envelope = fit.predictive_quantiles(wanted, new).to_numpy()
    means, sigma = fit.simulate(new, kind="mean").to_numpy(), fit.draws()["sigma"].to_numpy()
    below = stats.norm.cdf(envelope, means[..., None], sigma[:, None, None]).mean(axis=0)
    np.testing.assert_allclose(stats.norm.ppf(below), stats.norm.ppf([wanted] * 2), atol=3e-3)


def test_an_envelope_never_holds_rows_by_draws(fit):
    new = pd.DataFrame({"x": np.linspace(0.1, 0.9, 5000)})
    tracemalloc.start()
    fit.predict(new, kind="mean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 4000 * 8 / 10


def test_the_mean_needs_only_the_formulas_columns(fit):
    curve = fit.predict({"x": [0.2, np.nan, 0.7]}, kind="mean")
    assert curve["median"].isna().tolist() == [False, True, False]
    assert np.isnan(fit.simulate({"x": [0.2, np.nan]}, kind="mean", draws=2)).sum() == 2


def test_draws_of_the_mean_are_curves_unless_pointwise_is_named(fit):
    close = {"x": [0.5, 0.501]}
    joint, pointwise = (
        fit.simulate(close, kind="mean", seed=1, mean_draws=way).to_numpy()
        for way in ("joint", "pointwise")
    )
    assert np.corrcoef(joint.T)[0, 1] > 0.999
    assert abs(np.corrcoef(pointwise.T)[0, 1]) < 0.06
    np.testing.assert_allclose(pointwise.std(axis=0), joint.std(axis=0), rtol=0.05)


def test_rho_can_be_overridden_and_held(fit):
    new = pd.DataFrame({"id": "a", "t": np.arange(4000), "x": 0.5})
    series = fit.simulate(new, draws=1, seed=1, rho=-0.5)[0].to_numpy()
    assert np.corrcoef(series[1:], series[:-1])[0, 1] == pytest.approx(-0.5, abs=0.04)
    held, free = (
        fit.simulate(new, draws=40, seed=1, hold=hold).std("row") for hold in (True, False)
    )
    assert float(held.mean()) == pytest.approx(fit.draws()["sigma"].median(), rel=0.03)
    assert held.std() < free.std() / 2


def test_a_negative_rho_swings_between_steps(known):
    new = pd.DataFrame({"id": "a", "t": [0, 0.5, 1.5, 3.5], "x": 0.5})
    links = np.corrcoef(known.simulate(new, rho=-0.5, seed=1).T).diagonal(1)
    np.testing.assert_allclose(links, [0, -0.5, 0.25], atol=0.03)


def test_a_saved_basis_does_not_depend_on_the_new_rows(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    alone = pse.load(tmp_path / "fit.nc").predict({"x": [0.3]})
    np.testing.assert_allclose(alone, fit.predict({"x": [0.3, 0.6, 0.9]})[:1], rtol=1e-5)


def test_beyond_its_range_a_smooth_says_so(fit):
    with pytest.warns(pse.ExtrapolationWarning, match=r"s\(x\).*bends as much") as caught:
        fit.simulate({"x": [1.5, 2.5, 3.5]}, kind="mean", draws=5)
    assert caught[0].filename == __file__


def test_a_new_group_gets_a_new_intercept():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.repeat(np.arange(20), 10)})
    data["y"] = rng.normal(0, 3, 20)[data["g"]] + rng.normal(0, 0.3, 200)
    fit = pse.GaussianAR1("y ~ s(g, bs='re')", series="g").fit(data, seed=1)
    new, spread = pd.DataFrame({"g": [0, 77, 77, 78]}), fit.draws()["smooth_sd[s(g)]"].mean()
    width = fit.predict(new, interval=0.683).eval("(upper - lower) / 2")
    np.testing.assert_allclose(width, [0.32, spread, spread, spread], rtol=0.15)
    links = np.corrcoef(fit.simulate(new, seed=1).T)
    assert links[1, 2] > 0.95 > 0.15 > links[1, 3]


def test_the_simulator_takes_the_marginal_sd():
    series = pse.simulate_ar1(200_000, 0.95, sd=100, seed=1)
    assert series.std() == pytest.approx(100, rel=0.02)
    assert np.corrcoef(series[3:], series[:-3])[0, 1] == pytest.approx(0.95**3, abs=0.01)
    assert np.std([pse.simulate_ar1(1, 0.99, seed=seed) for seed in range(400)]) == pytest.approx(
        1, abs=0.1
    )
