import numpy as np
import pytest
from scipy.stats import genextreme

import pystanevt as pse

LIFE = {"year": range(1991, 2021)}


def law(fit, year):
    p = fit.draws()
    return genextreme(
        -p["shape"], p["location[Intercept]"] + p["location[year]"] * year, p["scale"]
    )


def test_design_life_risks_match_brute_force(trend_fit):
    rng = np.random.default_rng(0)
    highest = np.max(
        [law(trend_fit, year).rvs((50, 4000), random_state=rng) for year in LIFE["year"]], axis=0
    )
    risk = trend_fit.exceedance_risk(121, at=LIFE).iloc[0]
    assert (risk["years"], risk["predictive"]) == (
        30,
        pytest.approx(np.mean(highest > 121), abs=0.004),
    )
    level = trend_fit.design_life_level(0.1, at=LIFE).iloc[0]
    assert np.mean(highest > level["predictive"]) == pytest.approx(0.1, abs=0.003)
    by_draw = 1 - np.prod(
        [law(trend_fit, year).cdf(level["median"]) for year in LIFE["year"]], axis=0
    )
    assert np.median(by_draw) == pytest.approx(0.1, rel=0.01)


@pytest.mark.parametrize("minima", [False, True])
def test_without_a_trend_a_design_life_is_a_return_period(maxima, minima):
    fit = pse.GEV("tmax ~ 1", minima=minima, blocks_per_year=2).fit(maxima[["tmax"]], seed=1)
    columns = ["median", "lower", "upper"]
    np.testing.assert_allclose(
        fit.design_life_level(1 - 0.99**50, years=50)[columns], fit.return_level(100)[columns]
    )
    with pytest.raises(pse.InputError, match="years=50"):
        fit.exceedance_risk(118)


def test_attribution_keeps_infinite_ratios(trend_fit):
    table = trend_fit.attribution(119, factual={"year": 1990}, counterfactual={"year": 1948})
    now, then = law(trend_fit, 1990).sf(119), law(trend_fit, 1948).sf(119)
    ratio = table.loc["probability_ratio"]
    assert ratio["infinite_share"] == np.mean((then == 0) & (now > 0)) > 0.1
    assert (ratio["upper"], ratio["undefined_share"]) == (np.inf, np.mean((then == 0) & (now == 0)))
    with np.errstate(all="ignore"):
        assert ratio["median"] == pytest.approx(np.nanmedian(now / then))
    assert table.loc["intensity_change", "median"] == pytest.approx(
        42 * trend_fit.draws()["location[year]"].median()
    )


def test_with_a_fixed_dispersion_intensity_changes_by_one_factor():
    fit = pse.GEV("flow ~ year", fixed_dispersion=True).fit(pse.datasets.salt_river(), seed=1)
    table = fit.attribution(period=50, factual={"year": 1999}, counterfactual={"year": 1924})
    growth = np.exp(75 * fit.draws()["log_scale[year]"])
    assert table.loc["intensity_change_percent", "median"] == pytest.approx(
        100 * (growth.median() - 1)
    )
    np.testing.assert_allclose(table.loc["factual_period"][:3], 50)


def test_sensitivity_equals_the_refits():
    peaks = pse.datasets.salt_river()
    table = pse.GEV("flow ~ 1").fit(peaks, seed=1).sensitivity(100)
    refits = {
        "Gumbel": pse.GEV("flow ~ 1", prior={"shape": pse.Fixed(0)}).fit(
            peaks, seed=1, method="importance"
        ),
        "without the record event": pse.GEV("flow ~ 1").fit(
            peaks.drop(peaks["flow"].idxmax()), seed=1, method="importance"
        ),
    }
    for case, fit in refits.items():
        assert table.loc[case, "predictive"] == fit.return_level(100)["predictive"].item()
    assert table.loc["as fitted", "change"] == 0 > table.loc["Gumbel", "change"]


def test_history_tames_the_tail_and_places_the_record():
    peaks = pse.datasets.salt_river()
    model = pse.GEV("flow ~ 1", history={"years": 125, "threshold": peaks["flow"].max()})
    plain, informed = pse.GEV("flow ~ 1").fit(peaks, seed=1), model.fit(peaks, seed=1)
    assert (
        informed.return_level(100)["upper"].item() < 0.7 * plain.return_level(100)["upper"].item()
    )
    assert informed.observed_levels()["period"].max() == pytest.approx(200 / 0.56, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"history": {"threshold": 1e5}}, "a level and a time"),
        ({"history": {"years": range(1900, 1924), "threshold": 1e5}}, "is a count"),
        ({"history": {"years": 20, "threshold": 1e5}}, "add 'year'"),
        ({"history": {"year": range(1900, 1930), "threshold": 1e5}}, "in history and in the data"),
        ({"bounds": ("flow2", "year")}, "lower bound is above"),
        ({"largest": 3}, "names the blocks"),
        ({"block": "decade"}, "varies within"),
        ({"fixed_dispersion": True, "scale": "~ year"}, "Leave scale"),
    ],
)
def test_refusals(settings, message, no_sampling):
    peaks = pse.datasets.salt_river().eval("flow2 = flow").eval("decade = year // 10")
    with pytest.raises(pse.InputError, match=message):
        pse.GEV("flow ~ year", **settings).fit(peaks)
