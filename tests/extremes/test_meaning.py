"""The meaning of rows is stated, carried by our own tables, or asked for. Each way out is taken."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import minimize
from scipy.stats import genextreme, genpareto

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from pystanevt.extremes.data.rounding import rounding_step

QUICK = {"seed": 1, "method": "importance"}
DAYS = pd.date_range("1970", "2019-12-31", name="date")
RNG = np.random.default_rng(0)
RAIN = pd.Series(RNG.gamma(0.6, 14, len(DAYS)) * (RNG.random(len(DAYS)) < 0.3), DAYS, name="y")
PEAKS = pse.peaks_over_threshold(RAIN, 40)


def level(model, data, period=100, **where):
    return model.fit(data, **QUICK).return_level(period, **where)["median"].item()


def rate(fit):
    return fit.draws()["rate"].mean()


def test_our_minima_are_fitted_as_minima():
    lows = pse.block_maxima(-RAIN, minima=True)
    mirrored = -level(pse.GEV("y ~ 1"), pse.block_maxima(RAIN))
    assert level(pse.GEV("y ~ 1"), lows) == pytest.approx(mirrored)
    merged = lows.merge(pd.DataFrame({"year": range(1970, 2020), "soi": 0.0}))
    assert (merged.attrs, level(pse.GEV("y ~ 1"), merged)) == ({}, pytest.approx(mirrored))
    logs = merged.assign(turned=-np.log(-merged["y"]))
    with pytest.raises(pse.InputError, match=r"minima of 'y'.*minima=True"):
        pse.GEV("turned ~ 1").fit(logs)
    assert -np.exp(-level(pse.GEV("turned ~ 1", minima=True), logs)) == pytest.approx(mirrored, 0.1)
    assert "as minima" in repr(pse.GEV("y ~ 1").fit(lows, **QUICK))
    assert level(pse.GEV("y ~ 1", minima=False), lows) > lows["y"].median()
    troughs = pse.peaks_over_threshold(-RAIN, -40, minima=True)
    assert level(pse.GPD("y ~ 1"), troughs) == pytest.approx(-level(pse.GPD("y ~ 1"), PEAKS), 0.01)


@pytest.mark.parametrize("model", [pse.GPD, pse.PointProcess])
def test_our_peaks_carry_their_threshold_and_their_years(model):
    whole = level(model("y ~ 1", threshold=40), RAIN.to_frame())
    assert level(model("y ~ 1"), PEAKS) == pytest.approx(whole, rel=0.01)
    with pytest.raises(pse.InputError, match="Give years="):
        model("y ~ 1").fit(PEAKS.query("year < 1990"))


def test_a_threshold_under_that_of_the_peaks_is_refused():
    plain = pd.DataFrame({"y": PEAKS["y"].to_numpy()})
    for table, message in ((PEAKS, "picked at 40"), (plain, "No peak lies between")):
        with pytest.raises(pse.InputError, match=message):
            pse.GPD("y ~ 1", threshold=30, years=50).fit(table)
    mended = level(pse.GPD("y ~ 1", threshold=40, years=50), plain)
    assert mended == pytest.approx(level(pse.GPD("y ~ 1"), PEAKS), rel=0.01)


@pytest.mark.parametrize(
    ("formula", "held"),
    [
        ("y ~ 1", lambda table: table.astype({"date": str})),
        ("y ~ 1", lambda table: table.assign(date=table["date"].dt.strftime("%d/%m/%Y"))),
        ("y ~ 1", lambda table: pd.DataFrame({"Year": DAYS.year, "y": table["y"]})),
        ("y ~ 1", lambda table: table.set_index("date").to_period("D")),
        ("y ~ 1", lambda table: table.head(365)),
        ("y ~ date", lambda table: table),
        ("y ~ day", lambda table: table.assign(day=DAYS.day_of_year)),
    ],
)
def test_days_are_never_taken_for_years(formula, held, no_sampling):
    with pytest.raises(pse.InputError, match=r"365 rows in each year.*call block_maxima"):
        pse.GEV(formula).fit(held(RAIN.reset_index()))


def test_the_members_of_an_ensemble_share_one_distribution():
    runs = pd.MultiIndex.from_product([range(40), range(80)], names=["run", "year"]).to_frame()
    runs = runs.reset_index(drop=True).assign(gmst=lambda table: table["year"] / 79)
    runs["y"] = genextreme.rvs(0.2, 30 + 1.8 * runs["gmst"], 1.5, random_state=0)
    with pytest.raises(pse.InputError, match=r"ensemble.*member="):
        pse.GEV("y ~ gmst").fit(runs)
    found = level(pse.GEV("y ~ gmst", member="run"), runs, 10, at={"gmst": 1})
    assert found == pytest.approx(genextreme.ppf(0.9, 0.2, 31.8, 1.5), abs=0.15)
    two = pd.concat([runs, runs.assign(y=runs["y"] - 0.5)]).query("run < 3")
    fit = pse.GEV("y ~ 1", member="run", block="year").fit(two, **QUICK)
    assert "480 values in 240 blocks" in repr(fit)


@pytest.mark.parametrize("name", ["n_years", "Years", "start_year"])
def test_an_unknown_column_of_history_is_refused(name):
    with pytest.raises(pse.InputError, match=f"{name}.*choices are: 'threshold', 'years'"):
        pse.GEV("y ~ 1", history=pd.DataFrame({name: [694, 33], "threshold": [9, 5]}))


def test_years_that_the_dates_contradict_are_refused():
    for table in (RAIN.to_frame(), PEAKS):
        with pytest.raises(pse.InputError, match="years is 5, but the dates show"):
            pse.GPD("y ~ 1", threshold=40, years=5).fit(table)
        fit = pse.GPD("y ~ 1", threshold=40, exposure={"years": 5}).fit(table, **QUICK)
        assert rate(fit) == pytest.approx(len(PEAKS) / 5, rel=0.02)


def test_blank_days_are_dry_or_unobserved_as_the_user_says():
    blank, model = RAIN.mask(RAIN == 0).to_frame(), pse.GPD("y ~ 1", threshold=40)
    with pytest.raises(pse.InputError, match=r"fillna\(0\).*years=(\d+\.?\d*)") as refusal:
        model.fit(blank)
    assert rate(model.fit(blank.fillna(0), **QUICK)) == pytest.approx(len(PEAKS) / 50, rel=0.02)
    years = float(str(refusal.value).rpartition("=")[2].rstrip("."))
    assert years == pytest.approx(50 * (RAIN > 0).mean(), rel=0.01)
    fit = pse.GPD("y ~ 1", threshold=40, years=years).fit(blank, **QUICK)
    assert rate(fit) == pytest.approx(len(PEAKS) / years, rel=0.02)


@pytest.mark.parametrize("years", [39.9, 40.1, 2])
def test_undated_peaks_are_never_declustered_unasked(years):
    table = pd.DataFrame({"y": 10 + genpareto.rvs(0.1, size=1000, random_state=0)})
    assert len(pse.GPD("y ~ 1", threshold=10, years=years).prepare(table).rows) == 1000
    with pytest.raises(pse.InputError, match="peaks=False or peaks=True"):
        pse.GPD("y ~ 1", threshold=11, years=years).fit(table)
    higher = pse.GPD("y ~ 1", threshold=11, years=years, peaks=True).prepare(table)
    assert len(higher.rows) == (table["y"] > 11).sum()


def test_an_undated_record_is_declustered_only_where_its_days_are_plain():
    days, settings = RAIN.reset_index(drop=True).to_frame(), {"threshold": 40, "peaks": False}
    assert len(pse.GPD("y ~ 1", years=50, **settings).prepare(days).rows) == len(PEAKS)
    with pytest.raises(pse.InputError, match="decluster=3"):
        pse.GPD("y ~ 1", years=200, **settings).fit(days)
    assert len(pse.GPD("y ~ 1", years=200, decluster=3, **settings).prepare(days).rows) == len(
        PEAKS
    )


def test_a_record_of_weekdays_gives_the_counted_rate():
    weekdays = RAIN[DAYS.day_of_week < 5].to_frame()
    with pytest.raises(pse.InputError, match="weekends=False"):
        pse.GPD("y ~ 1", threshold=30).fit(weekdays)
    fit = pse.GPD("y ~ 1", threshold=30, weekends=False, decluster=False).fit(weekdays, **QUICK)
    assert rate(fit) == pytest.approx((weekdays["y"] > 30).sum() / 50, rel=0.01)


def test_part_blocks_have_the_likelihood_of_their_share():
    shares = np.resize([1, 1, 0.3, 0.7], 80)
    y = genextreme.ppf(RNG.random(80) ** (1 / shares), -0.1, 30, 2)
    table = pd.DataFrame({"y": y, "seen": shares})
    found = pse.GEV("y ~ 1", share="seen").mle(table).estimates["estimate"]
    best = found[["shape", "location[Intercept]", "scale"]].to_numpy() * [-1, 1, 1]

    def height(point):
        return np.sum(genextreme.logpdf(y, *point) + (shares - 1) * genextreme.logcdf(y, *point))

    assert all(height(best) > height(best + step) for step in 0.002 * np.r_[np.eye(3), -np.eye(3)])
    holed = RAIN.mask((DAYS.year == 1990) & (DAYS.month > 6))
    kept = pse.block_maxima(holed, part_blocks="keep")
    stated = pse.GEV("y ~ 1", share="share").mle(kept[["y", "share"]])
    assert_frame_equal(pse.GEV("y ~ 1").mle(kept).estimates, stated.estimates)


def test_rounded_part_blocks_have_their_exact_likelihood():
    shares = np.resize([1, 1, 0.3, 0.7], 80)
    y = genextreme.ppf(np.random.default_rng(1).random(80) ** (1 / shares), 0.15, 30, 2).round()
    model, table = pse.GEV("y ~ 1", share="seen"), pd.DataFrame({"y": y, "seen": shares})
    found, fit = model.mle(table).estimates, model.fit(table, seed=1)

    def loss(point):
        below, above = (genextreme.cdf(y + half, -point[2], *point[:2]) for half in (-0.5, 0.5))
        return -np.log(above**shares - below**shares).sum()

    exact = minimize(loss, [30, 2, -0.1], method="Nelder-Mead").x
    found = found.drop("log_scale[Intercept]")
    assert ((found["estimate"] - exact).abs() < 0.005 * found["se"]).all()
    points = fit.draws(list(found.index)).to_numpy()
    assert (np.abs(np.median(points, axis=0) - exact) < 0.5 * found["se"]).all()
    pointwise = fit.to_arviz()["log_likelihood"]["y"][0, 0]
    assert float(pointwise.sum()) == pytest.approx(-loss(points[0]))
    problem = model.problem(fit.prepared)
    free = problem.mode.centre + problem.mode.root.T
    in_stan = [
        log_density(problem.program.executable(), problem.stan_data(), {"free": x})[0] for x in free
    ]
    np.testing.assert_allclose(in_stan, problem.log_posterior(free))


def test_floods_that_are_known_by_their_bounds_are_not_left_out():
    floods = pd.concat([pse.block_maxima(RAIN), pd.DataFrame({"low": [150], "high": [170]})])
    with pytest.raises(pse.InputError, match=r"bounds=\("):
        pse.GEV("y ~ 1").fit(floods)
    assert len(pse.GEV("y ~ 1", bounds=("low", "high")).prepare(floods).rows) == 51


def test_coarse_rounding_is_found_and_applied(maxima):
    daily, summer = pse.datasets.phoenix(), {"threshold": 110, "months": (7, 8)}
    for kind, data, more in ((pse.GEV, maxima, {}), (pse.GPD, daily, summer)):
        found, stated, exact = (
            kind("tmax ~ 1", resolution=step, **more).mle(data).estimates for step in (None, 1, 0)
        )
        assert_frame_equal(found, stated)
        assert not np.allclose(found, exact, rtol=0.005)
    assert "rounded to 1" in repr(pse.GEV("tmax ~ 1").fit(maxima, **QUICK))
    fine = pse.GEV("y ~ 1").prepare(pse.block_maxima(RAIN.round()))
    assert fine.settings.resolution == 0


def test_the_step_of_converted_degrees_is_found():
    fahrenheit = RNG.normal(100, 3, 200).round()
    assert rounding_step(((fahrenheit - 32) / 1.8).round(1)) == pytest.approx(1 / 1.8, abs=0.02)
    assert rounding_step(RNG.normal(size=200)) == rounding_step(np.array([1.0, 2, 3, 4])) == 0


def test_a_cycle_on_dates_needs_its_unit():
    def model(period):
        return pse.PointProcess(f"y ~ s(date, bs='cc', period={period}, k=4)", threshold=30)

    with pytest.raises(pse.InputError, match=r"period='365\.25 days'"):
        model(365.25).fit(RAIN.reset_index())
    assert model("'1 year'").prepare(RAIN.reset_index()).linear["location"].design.bases
