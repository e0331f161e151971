"""``per_draw=True`` gives the draws behind every derived quantity."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from tests import families

YEARS = {"at": {"year": [1950, 1990]}}
ARMS = {"arm": ["control", "drug"]}
CLIMATES = {"factual": {"year": 1990}, "counterfactual": {"year": 1950}}
EXTREMES = {
    "return_level": {"periods": [10, 100], **YEARS},
    "return_period": {"level": [112, 114, 116], **YEARS},
    "exceedance_risk": {"level": [116, 118], **YEARS},
    "design_life_level": {"risk": [0.1, 0.3], "years": 50, **YEARS},
    "attribution": {"level": 113, **CLIMATES},
}
QUANTITIES = {
    "gev": EXTREMES,
    "point_process": EXTREMES,
    "gpd": EXTREMES,
    "markov": {name: {} for name in ["stationary", "sojourn", "first_passage", "hitting"]}
    | {"transitions": {"steps": 3}, "occupancy": {"steps": 2, "start": "dry"}},
    "multistate": {name: {"at": {"arm": "drug"}} for name in ["rates", "sojourn", "first_passage"]}
    | {"hazard_ratios": {}, "time_in_state": {"horizon": 3, "start": "ill", "at": ARMS}}
    | {"rewards": {"values": [1, 0.5], "horizon": 3, "start": "ill", "at": ARMS}},
    "covariate_chain": {"odds_ratios": {}, "stationary": {"at": ARMS}},
    "additive": {name: {"points": 7} for name in ["terms", "derivatives"]}
    | {"correlation_time": {}, "predict": {"kind": "mean"}},
}
CASES = [(name, quantity) for name, known in QUANTITIES.items() for quantity in known]


@pytest.mark.parametrize(("name", "quantity"), CASES)
def test_the_draws_give_the_summary(name, quantity):
    fit, arguments = families.fitted(name), QUANTITIES[name][quantity]
    draws = getattr(fit, quantity)(per_draw=True, **arguments)
    table = getattr(fit, quantity)(interval=0.8, **arguments)
    assert draws.index.equals(fit.draws().index)
    assert (draws.shape[1], draws.columns.is_unique) == (len(table), True)
    for column, probability in {"median": 0.5, "lower": 0.1, "upper": 0.9}.items():
        under, over = (
            np.nanquantile(draws, probability + side, axis=0, method="nearest")
            for side in (-5e-4, 5e-4)
        )
        slack = 1e-9 * np.abs(under)
        assert ((under - slack <= table[column]) & (table[column] <= over + slack)).all()


@pytest.mark.parametrize(
    "fit", [pse.ExtremesFit, pse.MarkovFit, pse.MultiStateFit, pse.AdditiveFit]
)
def test_every_credible_interval_has_its_draws(fit):
    """The exceptions are intervals of observations, or tables that come from other fits."""
    others = {"predict", "impute", "residual_quantiles", "sensitivity"}
    for name, method in inspect.getmembers(fit, inspect.isfunction):
        known = inspect.signature(method).parameters
        if "interval" in known and not name.startswith("plot_") and name not in others:
            assert "per_draw" in known, name


def test_each_draws_level_follows_from_its_own_parameters(trend_fit):
    draws, levels = trend_fit.draws(), trend_fit.return_level([10, 100], per_draw=True, **YEARS)
    location = draws["location[Intercept]"] + 1990 * draws["location[year]"]
    expected = stats.genextreme.isf(0.01, -draws["shape"], location, draws["scale"])
    assert levels.columns.names == ["year", "period"]
    np.testing.assert_allclose(levels[1990, 100], expected)
    periods = trend_fit.return_period(expected[7], at={"year": 1990}, per_draw=True)
    assert periods.iloc[7, 0] == pytest.approx(100)


def test_without_covariates_the_columns_are_the_periods(maxima):
    fit = pse.GEV("tmax ~ 1").fit(maxima, seed=1, method="importance")
    assert list(fit.return_level([10, 100], per_draw=True)) == [10, 100]


def test_a_matrix_per_draw_averages_to_the_matrix():
    fit = families.fitted("markov")
    mean = fit.transition_matrix(2, per_draw=True).mean().to_numpy().reshape(3, 3)
    np.testing.assert_allclose(mean, fit.transition_matrix(2))


def test_the_edf_is_near_the_mean_of_its_draws():
    fit = families.fitted("additive")
    draws = fit.edf(per_draw=True)
    pd.testing.assert_series_equal(draws.mean(), fit.edf()["edf"], check_names=False, rtol=0.005)
    assert draws["total"].std() > 0


def test_observations_are_simulated_and_not_given_per_draw():
    with pytest.raises(pse.InputError, match=r"simulate\(\)"):
        families.fitted("additive").predict(per_draw=True)
