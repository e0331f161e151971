"""The quick checks of fit name what is wrong, and their advice mends it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from studies.calibration import extremes as study
from studies.records import trend_record

QUICK = {"seed": 1, "method": "importance"}


def misfits(model, data, **settings):
    return model.fit(data, **QUICK | settings).diagnostics.misfits


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("name", study.TRUE)
def test_true_models_have_no_misfit(name):
    assert [misfits(*study.TRUE[name](rng(seed))) for seed in range(4)] == [[]] * 4


@pytest.mark.parametrize("name", ["One 0 among maxima near 35", "One flow times 1,000"])
def test_a_far_value_is_named_with_the_answer_without_it(name):
    model, data = study.FALSE[name](rng())
    with pytest.warns(pse.MisfitWarning, match="in row 0, too far") as heard:
        fit = model.fit(data, **QUICK)
    said = float(re.search(r"about ([\d,.]+)\. ", str(heard[0].message))[1].replace(",", ""))
    mended = model.fit(data.mask(data.index.to_series() == 0), **QUICK)
    assert said == pytest.approx(mended.return_level(100)["median"].item(), rel=0.03)
    assert mended.diagnostics.misfits == []
    assert misfits(model, data, seed=2, draws=300) == fit.diagnostics.misfits


def test_two_far_values_do_not_hide_each_other():
    data = study.maxima(rng())
    data.loc[[3, 7], "y"] *= 1000
    assert "in rows" in misfits(pse.GEV("y ~ 1"), data)[0]


def test_a_repeated_largest_value_is_a_cap():
    data = study.maxima(rng())
    limit = data["y"].nlargest(5).iloc[-1]
    capped = data.assign(y=data["y"].clip(upper=limit))
    assert (
        "is repeated"
        in pse.GEV("y ~ 1", prior={"shape": pse.Normal(0, 0.1)})
        .fit(capped, **QUICK)
        .diagnostics.misfits[0]
    )
    bounded = capped.assign(low=np.where(capped["y"] == limit, limit, np.nan), high=np.nan)
    assert misfits(pse.GEV("y ~ 1", bounds=study.BOUNDS), bounded) == []


def test_a_trend_that_is_left_out():
    data = trend_record(150, 0, rng())
    assert "rise over the years" in misfits(pse.GEV("y ~ 1"), data)[0]
    assert "fall over" in misfits(pse.GEV("y ~ 1", minima=True), data.assign(y=-data["y"]))[0]
    assert misfits(pse.GEV("y ~ year"), data) == []


def test_a_seasonal_scale_that_is_left_out():
    model, (_, days, truth) = study.seasonal_location(rng())[0], study.seasonal_rain(rng(1))
    data = days.rename_axis("date")
    model = replace(model, formula="y ~ sin(2*pi*date) + cos(2*pi*date)")
    said = " ".join(misfits(model, data, draws=150))
    assert "changes with the cycle of 'date'" in said
    assert re.search('for rain and flows, give fixed_dispersion=True.*scale="~ sin', said)
    mended = replace(model, fixed_dispersion=True).fit(data, **QUICK, draws=150)
    level = mended.return_level(100).iloc[0]
    assert mended.diagnostics.misfits == []
    assert level["lower"] < truth < level["upper"]


@pytest.mark.parametrize("formula", ["y ~ year", "y ~ 1"])
def test_a_scale_that_grows_over_the_years(formula):
    data = study.widening(rng())[1]
    assert 'scale="~ year"' in misfits(pse.GEV(formula), data, draws=250)[-1]
    mended = pse.GEV(formula, scale="~ year").fit(data, **QUICK, draws=250)
    level = mended.return_level(100, at={"year": 2020}).iloc[0]
    assert mended.diagnostics.misfits == []
    assert level["lower"] < stats.genextreme.isf(0.01, 0.1, 1000, 200) < level["upper"]


def test_floods_of_two_kinds():
    model, data = study.two_kinds(rng())
    assert "do not follow" in misfits(model, data)[0]
    assert misfits(pse.GEV("y ~ storm"), data.assign(storm=1.0 * (data["y"] > 2300))) == []


def test_peaks_whose_number_varies_too_much():
    data = study.warming_summers(rng()).eval("y = y + 2 * gmst")
    settings = {"threshold": 34, "months": (6, 7, 8), "decluster": False}
    assert any("number of peaks" in text for text in misfits(pse.GPD("y ~ 1", **settings), data))
    assert misfits(pse.PointProcess("y ~ gmst", **settings), data) == []


def test_positive_low_flows_with_a_negative_level():
    flows = pd.DataFrame({"y": stats.lognorm.rvs(0.9, scale=10, size=32, random_state=4)})
    prior = {"shape": pse.Normal(-0.3, 0.05)}
    assert "may be negative" in misfits(pse.GEV("y ~ 1", minima=True, prior=prior), flows)[-1]
    floored = pse.GEV("y ~ 1", minima=True, prior=prior, floor=0).fit(flows, **QUICK)
    assert floored.return_level(100)["lower"].item() == 0
    assert misfits(pse.GEV("y ~ 1", minima=True), np.log(flows), seed=2) == []


@pytest.mark.parametrize("case", [study.censored, study.paleofloods])
def test_replicates_are_censored_as_the_data_were(case):
    checks = [study.fitted(*case(rng(seed))).predictive_check(draws=200) for seed in range(10)]
    # Without censoring, the replicates' median lay under that of the data every time.
    p_values = pd.DataFrame([table["p_value"] for table in checks])
    assert p_values.mean().between(0.25, 0.75).all()


def test_a_tail_without_a_mean_is_a_misfit_and_censoring_the_mild_values_mends_it():
    # Most summers have only drizzle, and the rest have a storm with a light tail.
    rng = np.random.default_rng(3)
    y = rng.gamma(0.5, 10, 200)
    truth = stats.gamma.isf(0.01, 0.5, scale=10)
    fit = pse.GEV("y ~ 1").fit(pd.DataFrame({"y": y}), seed=1, method="importance")
    assert "it has no mean" in " ".join(fit.diagnostics.misfits)
    assert fit.return_level(100)["lower"].item() > truth
    censored = pd.DataFrame({"y": y, "low": np.nan, "high": np.where(y < 3, 3, np.nan)})
    fit = pse.GEV("y ~ 1", bounds=("low", "high")).fit(censored, seed=1, method="importance")
    assert not fit.diagnostics.misfits
    assert fit.return_level(100)["lower"].item() < truth < fit.return_level(100)["upper"].item()
