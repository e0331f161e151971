"""Covariates that vary within the year, the GPD's rate, and events beyond an end point."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import genextreme

import pystanevt as pse
from studies.calibration.extremes import seasonal_rain, warming_summers

QUICK = {"seed": 1, "method": "importance", "draws": 250}
FEW = QUICK | {"draws": 150}
DAYS = seasonal_rain(np.random.default_rng(1))[1].rename_axis("date").head(10_000)
WAVES, RAIN = "sin(2*pi*date) + cos(2*pi*date)", {"threshold": 12, "decluster": False}


@pytest.fixture
def report(monkeypatch):
    """Give what a report says of its levels, and their medians, without the slow parts."""
    for name in ("plot_return_levels", "plot_predictive", "plot_qq"):
        monkeypatch.setattr(pse.ThresholdFit, name, lambda *_, **__: None)
    monkeypatch.setattr(
        pse.ThresholdFit, "sensitivity", lambda *_, **__: pd.DataFrame({"period": []})
    )
    level = pse.ThresholdFit.return_level
    monkeypatch.setattr(pse.ThresholdFit, "return_level", lambda fit, _, at: level(fit, 100, at=at))

    def read(fit):
        _, [(_, (meaning, levels, _)), *_] = fit._findings(None)
        return meaning, levels.set_index("period")["median"]

    return read


@pytest.fixture(scope="module")
def seasonal():
    model, data, truth = seasonal_rain(np.random.default_rng(1))
    return model.fit(data, **QUICK), truth


def test_a_season_that_is_left_out_is_integrated_over(seasonal):
    fit, truth = seasonal
    found = fit.return_level(100).iloc[0]
    assert found["lower"] < truth < found["upper"] < 1.3 * truth
    by_day = fit.design_life_level(0.01, at={"day": range(1, 366)}, years=1).iloc[0]
    ends = ["median", "lower", "upper", "predictive"]
    np.testing.assert_allclose(found[ends], by_day[ends], rtol=0.003)
    assert fit.return_period(found["median"])["median"].item() == pytest.approx(100, rel=0.01)
    assert fit.return_level(100, at={"day": 365})["median"].item() < truth / 2


def test_the_report_gives_the_level_of_the_whole_year(seasonal, monkeypatch):
    monkeypatch.setattr(pse.ThresholdFit, "plot_return_levels", lambda *_, **__: None)
    monkeypatch.setattr("pystanevt.extremes.refits.SHAPE_PRIORS", {})
    _, [(_, (meaning, levels, _)), *_] = seasonal[0]._findings(None)
    assert "all seasons, with 'day' as observed" in meaning
    assert levels.set_index("period")["median"][100] == pytest.approx(seasonal[1], rel=0.1)


def test_a_cycle_on_the_date_is_a_season_too(seasonal):
    for cycle in (WAVES, "s(date, bs='cc', period='1 year', k=5)"):
        fit = pse.GPD(f"y ~ {cycle}", rate=f"~ {WAVES}", **RAIN).fit(DAYS, **QUICK)
        assert fit.return_level(100)["median"].item() == pytest.approx(seasonal[1], rel=0.15)


@pytest.mark.parametrize(
    ("months", "start", "days"), [(None, "1975", 365), ((11, 12, 1, 2, 3, 4), "1974-11", 181)]
)
def test_a_named_year_stands_for_a_date_with_a_trend_and_a_season(months, start, days, report):
    data = DAYS.assign(y=DAYS["y"] * np.linspace(1, 3, len(DAYS)))
    fit = pse.GPD(f"y ~ date + {WAVES}", months=months, **RAIN).fit(data, **FEW)
    for at in (None, {"year": 1975.5}):
        with pytest.raises(pse.InputError, match=r"trend and its season.*at=\{'year': 1987\}"):
            fit.return_level(100, at=at)
    by_day = {"date": pd.date_range(start, periods=days)}
    expected = fit.design_life_level(0.01, at=by_day, years=1)["median"].item()
    found = fit.return_level(100, at={"year": 1975})["median"].item()
    assert found == pytest.approx(expected, rel=0.005)
    meaning, levels = report(fit)
    assert "all seasons" in meaning
    assert fit.return_period(levels[100], at={"year": 1987})["median"].item() == pytest.approx(
        100, rel=0.01
    )
    with pytest.warns(pse.ExtrapolationWarning, match="1 January"):
        fit.return_level(100, at={"date": 1975})


@pytest.mark.parametrize(
    ("formula", "rate"), [("cos(2*pi*day/365)", "~ 1"), ("year + cos(2*pi*date)", None)]
)
def test_the_report_never_holds_a_season_fixed(formula, rate, seasonal, report):
    meaning, levels = report(pse.GPD(f"y ~ {formula}", rate=rate, **RAIN).fit(DAYS, **FEW))
    assert "all seasons" in meaning
    assert levels[100] == pytest.approx(seasonal[1], rel=0.2)


def test_a_year_stands_for_the_date_of_monthly_maxima(monkeypatch):
    months = pd.date_range("1981", "2020-12", freq="MS")
    location = 20 + 0.1 * (months.year - 1981) - 5 * np.cos(2 * np.pi * (months.month - 1) / 12)
    data = pd.DataFrame({"date": months, "y": genextreme.rvs(0.1, location, 2, random_state=0)})
    fit = pse.GEV(f"y ~ date + {WAVES}", blocks_per_year=12).fit(data, **FEW)
    with pytest.raises(pse.InputError, match=r"at=\{'year': 2020\}"):
        fit.return_level(100)
    found = fit.return_level(100, at={"year": 1990})["median"].item()
    by_month = fit.design_life_level(0.01, at={"date": months[months.year == 1990]}, years=1)
    assert found == pytest.approx(by_month["median"].item(), rel=0.001)
    for name in ("plot_return_levels", "plot_predictive", "plot_qq"):
        monkeypatch.setattr(pse.ExtremesFit, name, lambda *_, **__: None)
    monkeypatch.setattr("pystanevt.extremes.refits.SHAPE_PRIORS", {})
    _, [(_, (meaning, levels, _)), *_] = fit._findings(None)
    assert ("all seasons" in meaning, set(levels["year"])) == (True, {2020})


def test_a_rate_and_a_scale_may_have_different_seasons(report):
    rng, turn = np.random.default_rng(0), 2 * np.pi * DAYS["day"] / 365.25
    wind, heat = np.cos(turn).round(1), np.cos(turn - 1).round(1)
    chances, scales = 0.05 * np.exp(1.5 * wind), 5 * np.exp(0.5 * heat)
    y = (rng.random(len(DAYS)) < chances) * (12 + rng.exponential(scales))
    data = pd.DataFrame({"wind": wind, "heat": heat, "y": y})
    fit = pse.GPD("y ~ heat", rate="~ wind", **RAIN).fit(data, **FEW)
    meaning, levels = report(fit)
    assert "all seasons, with 'wind', 'heat' as observed" in meaning
    by_day = fit.design_life_level(0.01, at=data.head(365), years=1)
    assert levels[100] == pytest.approx(by_day["median"].item(), rel=0.02)


def test_a_wave_of_many_years_is_no_season():
    fit = pse.GPD("y ~ cos(2*pi*date/18.6)", **RAIN).fit(DAYS, **FEW)
    with pytest.raises(pse.InputError, match="depends on 'date'"):
        fit.return_level(100)
    draws = fit.return_level([10, 100], at={"date": ["1970-07-01", "1980-07-01"]}, per_draw=True)
    expected = fit.return_level(10, at={"date": "1980-07-01"})["median"].item()
    assert draws["1980-07-01", 10].median() == pytest.approx(expected)


def test_dated_rows_are_predicted_for_the_year_of_their_season():
    model = pse.GPD("y ~ year", months="water year", **RAIN)
    fit, new = model.fit(DAYS, **FEW), pd.DataFrame({"when": ["1980-09-30", "1980-10-01"]})
    pd.testing.assert_frame_equal(fit.predict(new), fit.predict({"year": [1980, 1981]}))
    assert fit.simulate(new, seed=1).equals(fit.simulate({"year": [1980, 1981]}, seed=1))
    counted = model.fit(DAYS.assign(year=DAYS.index.year - 1960), **FEW)
    with pytest.raises(pse.InputError, match="no column 'year'"):
        counted.predict(new)


def test_peaks_are_drawn_at_their_dates():
    fit = pse.GPD("y ~ 1", threshold=30).fit(DAYS[::-1].reset_index(), **FEW)
    assert list(fit.data["date"]) == list(pse.peaks_over_threshold(DAYS["y"], 30)["time"])
    assert fit.plot_predictive().data["x"].between(1960, 1988).all()


def test_rows_of_days_are_never_taken_for_years(seasonal, maxima):
    with pytest.raises(pse.InputError, match="years=1"):
        seasonal[0].design_life_level(0.01, at={"day": range(1, 360, 30)})
    dated = pse.GEV("tmax ~ time").fit(maxima, **QUICK)
    months = {"time": pd.date_range("1990", periods=24, freq="MS")}
    with pytest.raises(pse.InputError, match="24 rows of at look like parts of years"):
        dated.exceedance_risk(118, at=months)
    by_month, by_year = (
        dated.exceedance_risk(118, **span)["median"].item()
        for span in ({"at": months, "years": 2}, {"at": {"time": ["1990-07-01", "1991-07-01"]}})
    )
    assert by_month == pytest.approx(by_year, rel=0.01)


def test_the_maxima_of_months_make_up_a_year():
    table = pd.MultiIndex.from_product([range(1961, 2021), range(12)], names=["year", "month"])
    table = table.to_frame(index=False).assign(summer=lambda t: t["month"].between(5, 7) * 1.0)
    table["y"] = genextreme.rvs(0.1, 20 + 10 * table["summer"], 2, random_state=0)
    fit = pse.GEV("y ~ summer", blocks_per_year=12).fit(table, **QUICK)
    start, _, rise, _, scale, shape = fit.draws().to_numpy().T
    level = fit.return_level(50, per_draw=True)[50]
    winter, summer = (genextreme.cdf(level, -shape, start + rise * on, scale) for on in (0, 1))
    np.testing.assert_allclose(winter**9 * summer**3, 0.98)


def test_a_gpds_rate_follows_its_formula():
    data, settings = (
        warming_summers(np.random.default_rng(1)),
        {"threshold": 32, "decluster": False},
    )
    model = pse.GPD("y ~ gmst", months=(6, 7, 8), **settings)
    change = model.fit(data, **QUICK).attribution(
        35, factual={"gmst": 1.2}, counterfactual={"gmst": 0}
    )
    assert change.loc["intensity_change", "lower"] < 2.4 < change.loc["intensity_change", "upper"]
    # A Poisson regression's estimates match the total count, and its total over the covariate.
    years = data.assign(count=data["y"] > 32).groupby("gmst")["count"].sum()
    start, slope = model.mle(data).estimates["estimate"][["log_rate[Intercept]", "log_rate[gmst]"]]
    errors = years - np.exp(start + slope * years.index.to_numpy())
    assert [errors.sum(), errors @ years.index] == pytest.approx([0, 0], abs=0.01)
    peaks = data.query("y > 32")
    with pytest.raises(pse.InputError, match=r'exposure=.*rate="~ 1"'):
        pse.GPD("y ~ gmst", years=100, **settings).fit(peaks)
    stated = pse.GPD("y ~ gmst", exposure={"gmst": years.index}, **settings).mle(peaks)
    np.testing.assert_allclose(stated.estimates, model.mle(data).estimates, rtol=1e-3)
    constant = pse.GPD("y ~ gmst", years=100, rate="~ 1", **settings).mle(peaks)
    assert constant.estimates.loc["rate", "estimate"] == pytest.approx(len(peaks) / 100)


def test_the_bound_of_a_ratio_is_stable_where_the_event_is_seldom_possible():
    gmst = np.linspace(0, 1.2, 71)
    data = pd.DataFrame(
        {"gmst": gmst, "y": genextreme.rvs(0.4, 30 + 2 * gmst, 1.5, random_state=3)}
    )
    event = {"level": data["y"].max() + 5, "factual": {"gmst": 1.2}, "counterfactual": {"gmst": 0}}
    model, bounds = pse.GEV("y ~ gmst"), []
    for seed in range(4):
        table = model.fit(data, seed=seed, method="importance").attribution(**event)
        assert table["undefined_share"].iloc[0] > 0.9
        assert "given that the event is possible" in repr(table)
        bounds.append(table["lower"].iloc[0])
    assert max(bounds) < 1.2 * min(bounds)
    many = model.fit(data, seed=1, method="importance", draws=100_000)
    ratios = many.attribution(**event, per_draw=True)["probability_ratio"].dropna()
    assert np.mean(bounds) == pytest.approx(ratios.quantile(0.025, "nearest"), rel=0.25)


def test_a_span_shares_its_years_among_its_rows(trend_fit):
    at, draws = {"year": [1960, 1990]}, trend_fit.draws()
    risks = trend_fit.exceedance_risk(118, at=at, years=10, per_draw=True)[118]
    location = draws["location[Intercept]"] + 1960 * draws["location[year]"]
    later = location + 30 * draws["location[year]"]
    first, second = (
        genextreme.cdf(118, -draws["shape"], m, draws["scale"]) for m in (location, later)
    )
    np.testing.assert_allclose(risks, 1 - (first * second) ** 5, atol=1e-10)


def test_short_blocks_count_in_history_in_priors_and_in_plotting_positions():
    table = pd.DataFrame({"y": genextreme.rvs(0, 30, 2, size=120, random_state=0)})
    monthly = pse.GEV("y ~ 1", blocks_per_year=12, history={"years": 5, "threshold": 38})
    yearly = pse.GEV("y ~ 1", history={"years": 60, "threshold": 38})
    np.testing.assert_allclose(monthly.mle(table).estimates, yearly.mle(table).estimates, 1e-5)
    fit = pse.GEV("y ~ 1", blocks_per_year=12).fit(table, **QUICK)
    assert fit.observed_levels()["period"].max() == pytest.approx(10 / 0.56 + 0.5, rel=0.01)
    expert = pse.QuantilePrior([pse.Gamma(400, 10), pse.Gamma(50, 10), pse.Gamma(50, 10)])
    prior = pse.GEV("y ~ 1", blocks_per_year=12, prior={"quantiles": expert})
    found = prior.sample_prior(table, seed=1).return_level(10)["median"].item()
    assert found == pytest.approx(40, rel=0.01)


@pytest.mark.parametrize("name", ["period", "level", "median", "value", "interval"])
def test_no_covariate_collides_with_a_column_of_ours(name, maxima):
    fit, at = pse.GEV(f"tmax ~ {name}").fit(maxima.assign(**{name: maxima["year"]}), **QUICK), 1990
    tables = [
        fit.return_level([10, 100], at={name: at}),
        fit.observed_levels(at={name: at}),
        fit.predictive_densities({name: at}),
    ]
    assert all((table.iloc[:, 0] == at).all() and table.columns.is_unique for table in tables)
    assert fit.plot_return_levels(at={name: at}).data["panel"].unique().tolist() == [
        f"{name} = {at}"
    ]
    assert fit.plot_predictive().data["x"].between(1948, 1990).all()
