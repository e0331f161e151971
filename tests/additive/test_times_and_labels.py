"""Times and labels as users hold them, when they also serve as covariates."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from studies.records import ar1_errors
from tests.oracles import drawn_texts


def fitted(formula, data, **options):
    return pse.GaussianAR1(formula, **options).fit(data, seed=1, method="importance")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_after_monthly_data_a_date_stands_for_its_month_whatever_its_company(rng):
    ends = pd.date_range("2000-01-31", periods=120, freq="ME")
    data = pd.DataFrame(
        {"t": ends, "y": 10 * np.sin(np.pi * ends.month / 6) + rng.normal(0, 0.3, 120)}
    )
    fit = fitted("y ~ s(t, bs='cc', period=1)", data, time="t")
    np.testing.assert_allclose(
        fit.predict({"t": ["2005-06-29", "2005-06-30"]})["median"], 0, atol=0.3
    )


@pytest.mark.parametrize("formula", ["y ~ s(t, bs='re')", "y ~ C(t) + g", "y ~ C(dose) + C(t)"])
def test_the_time_and_the_series_may_be_factors_too(formula, rng):
    days = pd.date_range("2020-01-01", periods=15).strftime("%Y-%m-%d")
    data = pd.DataFrame({"t": np.tile(days, 2), "g": np.repeat([True, False], 15)})
    data["dose"] = pd.Categorical(rng.choice(["5", "10", "20"], 30), ordered=True)
    data["y"] = (
        np.tile(rng.normal(0, 5, 15), 2)
        + ("dose" in formula) * data["dose"].astype(int)
        + rng.normal(0, 0.1, 30)
    )
    fit = fitted(formula, data, time="t", series="g", rho=0)
    assert_frame_equal(fit.predict(data), fit.predict())
    assert (
        max(
            fit.residuals()["residual"].abs().max(),
            (fit.predict()["median"] - data["y"]).abs().max(),
        )
        < 0.4
    )


def test_new_times_are_put_in_the_fits_zone(rng):
    hours = pd.date_range("2021-10-31", periods=200, freq="h", tz="America/New_York")
    data = pd.DataFrame({"t": hours, "y": ar1_errors(200, 0.9, rng)})
    fit, future = fitted("y ~ 1", data[:160], time="t"), data.loc[160:, ["t"]]
    across_the_change = fit.predict(future, kind="conditional")
    assert_frame_equal(
        fit.predict(future.assign(t=future["t"].dt.tz_convert("Asia/Tokyo")), kind="conditional"),
        across_the_change,
    )
    naive = future.assign(t=future["t"].dt.tz_localize(None))
    assert_frame_equal(fit.predict(naive[:3], kind="conditional"), across_the_change[:3], rtol=1e-3)
    with pytest.raises(pse.InputError, match="ambiguous"):
        fit.predict(naive.drop_duplicates(), kind="conditional")


def test_seconds_with_jitter_find_the_correlation_time(rng):
    data = pd.DataFrame(
        {"t": 3600 * np.arange(200) + rng.integers(-2, 3, 200), "y": ar1_errors(200, 0.6, rng)}
    )
    time = pse.GaussianAR1("y ~ 1", time="t").fit(data, seed=1).correlation_time().iloc[0]
    assert 3000 < time["lower"] < -3600 / np.log(0.6) < time["upper"]


def test_impute_fills_absent_rows_as_it_fills_missing_ones(rng):
    data = pd.DataFrame({"t": pd.date_range("2020", periods=60), "y": ar1_errors(60, 0.8, rng)})
    blank = data.assign(y=data["y"].mask(data.index.isin([7, 8, 30])))
    with_rows, without = (fitted("y ~ t", table, time="t") for table in (blank, blank.dropna()))
    assert list(without.impute().index) == list(data["t"][[7, 8, 30]])
    np.testing.assert_allclose(
        without.impute(), with_rows.predict(kind="conditional").loc[[7, 8, 30]], atol=1e-4
    )
    assert "3 steps have no observation" in repr(without)


def test_a_level_without_responses_has_missing_results(rng):
    data = pd.DataFrame(
        {"g": np.repeat(list("abc"), 20), "t": np.tile(pd.date_range("2020", periods=20), 3)}
    )
    fit = fitted(
        "y ~ g + t",
        data.assign(y=np.where(data["g"] == "a", np.nan, rng.normal(size=60))),
        series="g",
    )
    assert fit.predict(data)["median"].isna().tolist() == (data["g"] == "a").tolist()
    assert "g b" in drawn_texts(fit.plot_predictive(data))


def test_short_series_with_random_intercepts_raise_no_false_alarm(rng):
    data = pd.DataFrame({"g": np.repeat(np.arange(60), 4)})
    data["y"] = rng.normal(0, 2, 60).repeat(4) + np.concatenate(
        [ar1_errors(4, 0.3, rng) for _ in range(60)]
    )
    fit = fitted("y ~ s(g, bs='re')", data, series="g")
    assert fit.diagnostics.misfits == []


def test_compare_pairs_tied_responses_by_their_rows(rng):
    data = pd.DataFrame(
        {
            "t": np.repeat(np.arange(50), 4),
            "g": np.tile(list("abcd"), 50),
            "x": rng.normal(size=200),
        }
    )
    data = data.assign(
        y=(data["x"] + rng.normal(size=200)).round(), near_x=data["x"] + rng.normal(0, 0.05, 200)
    )
    fits = {
        "a": fitted("y ~ x", data, time="t", series="g"),
        "b": fitted("y ~ near_x", data, rho=0),
    }
    assert pse.compare(fits, criterion="waic")["se_diff"].max() < 2


def test_at_irregular_times_neither_the_step_nor_rounding_matters(rng):
    tenths = np.cumsum(rng.integers(15, 60, 50))
    data = pd.DataFrame({"t": tenths / 10, "y": ar1_errors(3000, 0.97, rng)[tenths]})
    fits = [fitted("y ~ t", data, time="t", step=step) for step in (None, 0.1, 100)]
    fits.append(fitted("y ~ t", data.round({"t": 0}), time="t"))
    first, *others = (fit.correlation_time(interval=0.5).to_numpy() for fit in fits)
    # Rounding changes the likelihood, which moves the upper quartile by 15%. The prior is below.
    for other, tolerance in zip(others, (0.01, 0.01, 0.2), strict=True):
        np.testing.assert_allclose(other, first, rtol=tolerance)
    for fit, table in ((fits[2], data), (fits[3], data.round({"t": 0}))):
        prior = fit.model.sample_prior(table, seed=1).correlation_time()["median"].item()
        assert np.exp(-np.diff(data["t"]).mean() / prior) == pytest.approx(0.75, abs=0.04)
