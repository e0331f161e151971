import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.checks.predictive import uniformity
from studies.records import ar1_errors, peaks_record, trend_record
from studies.validate import cases
from tests import families
from tests.oracles import drawn_texts


def truth(family, rng):
    if family == "gev":
        return pse.GEV("y ~ year"), trend_record(300, 0.1, rng)
    if family == "peaks":
        peaks, level = peaks_record(60, 5, 0.1, 1, rng)
        return pse.PointProcess(
            "y ~ year", threshold=level, exposure={"year": range(1961, 2021)}
        ), peaks
    if family == "markov":
        model = pse.MarkovChain(range(3), series="id")
        return model, pse.make_missing(
            model.sequences(0.7 * np.eye(3) + 0.1, 100, count=3, seed=1).data, "state", 0.1, seed=1
        )
    return pse.GaussianAR1("y ~ 1", time="t"), pd.DataFrame(
        {"t": np.arange(300), "y": ar1_errors(300, 0.8, rng)}
    )


@pytest.mark.parametrize("family", ["gev", "peaks", "markov", "additive"])
def test_a_true_model_passes(family):
    model, data = truth(family, np.random.default_rng(1))
    fit = model.fit(data.iloc[:-100], seed=1)
    assert fit.predictive_check()["ok"].all()
    for pit in (fit.pit(), fit.pit(data.iloc[-100:])):
        assert stats.kstest(pit, "uniform").pvalue > 0.01
    assert pit.index.isin(data.index[-100:]).all()


def test_wrong_models_fail():
    rng = np.random.default_rng(1)
    gumbel = pse.GEV("y ~ 1", prior={"shape": pse.Fixed(0)}).fit(
        trend_record(200, 0.6, rng), seed=1
    )
    assert not gumbel.predictive_check().loc["largest", "ok"]
    assert uniformity(gumbel.pit().to_numpy()) < 1e-4
    pairs = pd.DataFrame({"state": np.tile([0, 1, 2, 1], 60)})
    assert (
        not pse.MarkovChain(range(3), time=None, changes_until=False)
        .fit(pairs, seed=1)
        .predictive_check()["ok"]
        .all()
    )
    series = pd.DataFrame({"y": ar1_errors(200, 0.6, rng)})
    assert (
        not pse.GaussianAR1("y ~ 1", rho=0)
        .fit(series, seed=1)
        .predictive_check()
        .loc["autocorrelation", "ok"]
    )


def test_any_statistic_may_be_checked(trend_fit, maxima):
    row = trend_fit.predictive_check({"hot": lambda y: np.mean(y > 114.5)}, draws=4000).loc["hot"]
    replicates = (trend_fit.simulate(seed=5) > 114.5).mean("row").to_numpy()
    assert row["observed"] == (maxima["tmax"] > 114.5).mean()
    assert row["p_value"] == pytest.approx(
        np.mean(np.sign(replicates - row["observed"]) + 1) / 2, abs=0.03
    )


@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_the_plots(name):
    fit = families.fitted(name)
    assert fit.predictive_check().index[-1] in drawn_texts(fit.plot_predictive_check())
    assert "Predictive probability" in drawn_texts(fit.plot_calibration())


def test_the_test_of_uniformity_holds_its_level():
    p_values = [uniformity(values) for values in np.random.default_rng(0).uniform(size=(2000, 200))]
    assert np.mean(np.less(p_values, 0.05)) == pytest.approx(0.05, abs=0.015)


def test_calibration_passes_a_sound_sampler_and_fails_a_narrow_one(monkeypatch):
    model, data = cases()["GEV with a trend, 15 values"]
    settings = {"simulations": 150, "seed": 1, "method": "importance"}
    result = pse.simulation_calibration(model, data, **settings)
    assert result.ok
    assert "shape" in drawn_texts(result.plot())
    height = pse.extremes.problem.gev.GevProblem.log_posterior
    monkeypatch.setattr(
        "pystanevt.extremes.problem.gev.GevProblem.log_posterior",
        lambda self, free: 3 * height(self, free),
    )
    assert not pse.simulation_calibration(model, data, **settings).ok


@pytest.mark.parametrize(
    "case",
    [
        "Point process with a trend, 30 years",
        "Chain with gaps, RBF prior",
        "Additive, two series with gaps",
    ],
)
def test_calibration_runs_in_every_family(case):
    model, data = cases()[case]
    count, method = (150, "importance") if "importance" in model.methods else (50, "auto")
    result = pse.simulation_calibration(model, data, simulations=count, seed=1, method=method)
    assert (len(result.ranks), result.ok) == (count, True)
    # So many simulations would show a posterior that was off by one sd.
    shifted = result.ranks.apply(lambda ranks: stats.norm.cdf(stats.norm.ppf(ranks) + 1))
    assert not pse.SimulationCalibration(shifted, 0).ok


def test_calibration_refuses_priors_that_follow_the_data(maxima):
    with pytest.raises(pse.InputError, match="scaled to the data"):
        pse.simulation_calibration(pse.GEV("tmax ~ 1"), maxima)


def test_records_that_end_at_death_pass():
    model = pse.MarkovChain(["well", "ill", "dead"], series="id", absorbing=["dead"])
    matrix = [[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0, 0, 1]]
    data = model.sequences(matrix, 12, count=150, start="well", seed=1).data
    until_death = data[data.groupby("id")["state"].shift() != "dead"]
    assert model.fit(until_death, seed=1).predictive_check()["ok"].all()
