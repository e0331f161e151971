"""Return levels, predictions, scores and plots, against SciPy on the same draws."""

import numpy as np
import pandas as pd
import pytest
import scoringrules
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import pystanevt as pse
from pystanevt.extremes.distributions.gev import Gev
from pystanevt.predictive import mixtures
from studies.records import trend_record
from tests.oracles import drawn_texts


def law(fit, year):
    draws = fit.draws()
    location = draws["location[Intercept]"] + draws.get("location[year]", 0) * year
    return stats.genextreme(-draws["shape"], location, draws["scale"])


def test_return_levels(trend_fit):
    table = trend_fit.return_level([2, 100, 1e4], at={"year": [1950, 2030]}, interval=0.8)
    assert list(table) == ["year", "period", "median", "lower", "upper", "predictive"]
    assert list(table["year"]) == [1950] * 3 + [2030] * 3
    for row in table.itertuples():
        expected = np.quantile(law(trend_fit, row.year).isf(1 / row.period), [0.5, 0.1, 0.9])
        np.testing.assert_allclose([row.median, row.lower, row.upper], expected)
        assert law(trend_fit, row.year).sf(row.predictive).mean() == pytest.approx(
            1 / row.period, rel=1e-5
        )


def test_periods_are_years_whatever_the_block(maxima):
    fit = pse.GEV("tmax ~ 1", blocks_per_year=12).fit(maxima[["tmax"]], seed=1)
    level = fit.return_level(20).iloc[0]
    assert level["median"] == pytest.approx(np.median(law(fit, 0).ppf(0.95 ** (1 / 12))))
    assert np.mean(law(fit, 0).cdf(level["predictive"]) ** 12) == pytest.approx(0.95)
    assert fit.return_period(level["median"])["median"].item() == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize("ask", ["return_level", "return_period"])
def test_a_trend_model_needs_its_covariates(trend_fit, ask):
    with pytest.raises(pse.InputError, match=r"depends on 'year'.*at=\{'year': 1990"):
        getattr(trend_fit, ask)(100)
    with pytest.raises(pse.InputError, match="Did you mean 'year'"):
        getattr(trend_fit, ask)(100, at={"yaer": 1990})


@pytest.mark.parametrize(
    "options", [{"periods": 1}, {"periods": []}, {"periods": 10, "interval": 95}]
)
def test_bad_periods_and_intervals_are_refused(trend_fit, options):
    with pytest.raises(pse.InputError, match=list(options)[-1]):
        trend_fit.return_level(**options, at={"year": 1990})


def test_periods_beyond_the_end_point_are_infinite_and_counted(trend_fit):
    row = trend_fit.return_period(122, at={"year": 1990}).iloc[0]
    chances = law(trend_fit, 1990).sf(122)
    assert 0.05 < row["infinite_share"] == np.mean(chances == 0) < 0.5
    assert row["upper"] == np.inf
    assert (row["median"], row["predictive"]) == pytest.approx(
        (1 / np.median(chances), 1 / chances.mean())
    )


def test_predictions_are_quantiles_of_the_mixture_and_of_the_simulations(trend_fit):
    row = trend_fit.predict({"year": 2020}, interval=0.9).iloc[0]
    assert list(row.index) == ["median", "lower", "upper"]
    np.testing.assert_allclose(
        [law(trend_fit, 2020).cdf(x).mean() for x in row], [0.5, 0.05, 0.95], atol=1e-6
    )
    simulated = trend_fit.simulate({"year": 2020}, draws=40_000, seed=1).to_numpy()
    np.testing.assert_allclose([np.mean(simulated < x) for x in row], [0.5, 0.05, 0.95], atol=0.008)


def test_90_percent_bands_cover_90_percent():
    record = trend_record(3000, 0.1, np.random.default_rng(5))
    fit, test = pse.GEV("y ~ year").fit(record.iloc[::3], seed=1, draws=400), record.iloc[1::3]
    band = fit.predict(test, interval=0.9)
    assert test["y"].between(band["lower"], band["upper"]).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("observed", [108, 115.5, 123])
def test_scores_match_their_definitions(trend_fit, observed):
    found = trend_fit.score(pd.DataFrame({"year": [1995], "tmax": [observed]})).iloc[0]
    mixture = law(trend_fit, 1995)
    below, above = np.linspace(95, observed, 300), np.linspace(observed, 150, 300)
    crps = integrate.simpson(mixture.cdf(below[:, None]).mean(axis=1) ** 2, x=below)
    crps += integrate.simpson(mixture.sf(above[:, None]).mean(axis=1) ** 2, x=above)
    assert found["lpd"] == pytest.approx(np.log(mixture.pdf(observed).mean()))
    assert found["crps"] == pytest.approx(crps, rel=0.01)


def test_pointwise_log_likelihood(maxima, trend_fit):
    found = trend_fit.to_arviz()["log_likelihood"]["tmax"].isel(row=5).to_numpy().ravel()
    gev, degrees = law(trend_fit, maxima["year"][5]), maxima["tmax"][5]
    np.testing.assert_allclose(found, np.log(gev.cdf(degrees + 0.5) - gev.cdf(degrees - 0.5)))


@pytest.mark.parametrize("shape", [-0.5, 0.0, 0.5])
def test_crps_of_one_gev_matches_scoringrules(shape):
    one = Gev(np.full((1, 1), 3.0), np.full((1, 1), 2.0), np.array([shape]))
    expected = scoringrules.crps_gev(4.5, shape, 3.0, 2.0)
    assert mixtures.crps(one, np.array([4.5])).item() == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 999), st.floats(1e-6, 1 - 1e-6), st.sampled_from([1, -1]), st.floats(0.01, 3))
def test_mixture_quantiles_invert_however_wild_the_draws(seed, probability, sign, spread):
    rng = np.random.default_rng(seed)
    location, log_scale = rng.normal(0, spread, (2, 1, 500))
    laws = Gev(location, np.exp(log_scale), rng.uniform(-0.9, min(spread, 1.9), 500), sign)
    x = mixtures.quantiles(laws, np.array([probability])).item()
    mixture = stats.genextreme(-laws.shape, sign * location, laws.scale)
    with np.errstate(over="ignore"):
        below = mixture.cdf(x) if sign > 0 else mixture.sf(-x)
    assert stats.logistic.ppf(below.mean()) == pytest.approx(
        stats.logistic.ppf(probability), abs=1e-3
    )


def test_residuals_stay_in_the_envelope_unless_the_model_is_wrong():
    record = trend_record(150, 0.35, np.random.default_rng(2))

    def outside(prior):
        table = pse.GEV("y ~ year", prior=prior).fit(record, seed=1).residual_quantiles()
        return 1 - table["residual"].between(table["lower"], table["upper"]).mean()

    assert outside({}) < 0.05 < outside({"shape": pse.Fixed(0)})


def test_tables_behind_the_plots(maxima, trend_fit):
    bands = trend_fit.predictive_bands(until=2020).query("interval == 0.9")
    assert (bands["year"].min(), bands["year"].max()) == (1948, 2020)
    expected = trend_fit.predict(bands, interval=0.9)
    np.testing.assert_allclose(bands[["median", "lower", "upper"]], expected)
    curve = trend_fit.predictive_densities({"year": 1990})
    np.testing.assert_allclose(
        curve["density"], law(trend_fit, 1990).pdf(curve[["value"]]).mean(axis=1)
    )
    moved = trend_fit.observed_levels(at={"year": 1990})
    detrended = maxima["tmax"] + trend_fit.draws()["location[year]"].median() * (
        1990 - maxima["year"]
    )
    np.testing.assert_allclose(moved["level"], np.sort(detrended), atol=0.5)


@pytest.mark.parametrize("formula", ["tmax ~ 1", "tmax ~ year"])
def test_plots_are_labelled_with_the_users_names(maxima, formula):
    fit, at = (
        pse.GEV(formula).fit(maxima, seed=1),
        {"year": [1950, 1990]} if "year" in formula else None,
    )
    for figure in (
        fit.plot_predictive(),
        fit.plot_predictive_densities(at),
        fit.plot_return_levels(at=at),
    ):
        assert "tmax" in drawn_texts(figure)
    assert "Residual" in drawn_texts(fit.plot_qq())
