"""The answers of a model in continuous time, held to closed forms of its own draws."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, linalg, stats

import pystanevt as pse
from studies.trials import HAZARD_RATIOS, RATES, STATES, illness_model, illness_trial
from tests.markov.brute_force import generator
from tests.oracles import drawn_texts

DRUG, CONTROL = {"arm": "drug"}, {"arm": "control"}


@cache
def trial():
    return illness_trial(800, np.random.default_rng(1))


@pytest.fixture(scope="module")
def fit():
    return illness_model(censored={"alive": ["well", "ill"]}).fit(trial(), seed=1, draws=250)


def rates_of(fit, at, draws=1):
    """Q of the first draws."""
    table = fit.rates(at=at, per_draw=True).head(draws)
    places = [(STATES.index(a), STATES.index(b)) for a, b in table]
    return np.array([generator(dict(zip(places, row, strict=True)), 3) for row in table.to_numpy()])


def first(table):
    return table.iloc[0].to_numpy()


def test_the_truth_is_recovered_with_a_clean_verdict(fit):
    assert "Checks passed" in repr(fit)
    for table, truth in [
        (fit.rates(at=CONTROL, interval=0.99), RATES),
        (fit.hazard_ratios(interval=0.99).loc["arm=drug"], HAZARD_RATIOS["arm=drug"]),
    ]:
        assert table.index.names == ["from", "to"]
        assert all(row.lower < truth[row.Index] < row.upper for row in table.itertuples())
    ratio = fit.rates(at=DRUG, per_draw=True) / fit.rates(at=CONTROL, per_draw=True)
    np.testing.assert_allclose(ratio, fit.hazard_ratios(per_draw=True))


def test_transitions_and_passages(fit):
    [rates], each = rates_of(fit, DRUG), {"at": DRUG, "per_draw": True}
    np.testing.assert_allclose(
        first(fit.transitions(time=2.5, **each)), linalg.expm(2.5 * rates).ravel(), atol=1e-12
    )
    curve = fit.occupancy(time=10, start="ill", **each).iloc[0]
    np.testing.assert_allclose(curve.loc[7.0], linalg.expm(7 * rates)[1])
    np.testing.assert_allclose(first(fit.sojourn(**each))[:2], -1 / rates.diagonal()[:2])
    np.testing.assert_allclose(
        first(fit.absorption_time(**each)), np.linalg.solve(-rates[:2, :2], [1, 1])
    )
    jumps = rates / -rates.diagonal()[:, None].clip(max=-1e-9)
    assert fit.hitting(**each)["well", "well"].iloc[0] == pytest.approx(jumps[0, 1] * jumps[1, 0])


def test_the_time_to_come_back_counts_both_stays():
    model = pse.MultiState([0, 1], [(0, 1), (1, 0)])
    data = model.visits({(0, 1): 1, (1, 0): 0.5}, np.arange(200) / 4, seed=1)
    fit = model.fit(data, seed=1, method="importance", draws=100)
    up, down = fit.rates(per_draw=True).to_numpy().T
    np.testing.assert_allclose(fit.first_passage(per_draw=True)[0, 0], 1 / up + 1 / down)
    np.testing.assert_allclose(fit.stationary(per_draw=True)[1], up / (up + down))


def test_time_in_state_and_rewards_are_integrals(fit):
    [rates], each = rates_of(fit, DRUG), {"start": "well", "at": DRUG, "per_draw": True}

    def spent(discount):
        return integrate.quad_vec(
            lambda t: np.exp(-discount * t) * linalg.expm(t * rates)[0], 0, 20
        )[0]

    np.testing.assert_allclose(first(fit.time_in_state(20, **each)), spent(0))
    values = {"cost": {"ill": 5000, "well": 100, "dead": 0}, "qaly": [1, 0.6, 0]}
    found = fit.rewards(values, 20, discount=0.035, **each)
    np.testing.assert_allclose(first(found), spent(0.035) @ [[100, 1], [5000, 0.6], [0, 0]])
    with pytest.raises(pse.InputError, match="lacks 'dead'"):
        fit.rewards({"well": 1, "ill": 0.6}, 20, **each)


def test_a_difference_pairs_the_draws(fit):
    each = {"horizon": 5, "start": "well", "per_draw": True}
    found = fit.difference(CONTROL, "time_in_state", at=DRUG, **each)
    pd.testing.assert_frame_equal(
        found, fit.time_in_state(at=DRUG, **each) - fit.time_in_state(at=CONTROL, **each)
    )
    assert fit.difference(CONTROL, "sojourn", at=DRUG).loc["well", "probability"] > 0.99


def test_several_settings_are_stacked(fit):
    both = fit.transition_matrix(time=5, at={"arm": ["control", "drug"]})
    pd.testing.assert_frame_equal(both.loc["drug"], fit.transition_matrix(5, at=DRUG))


def test_predictions_allow_for_censored_labels_on_both_sides(fit):
    rates = rates_of(fit, DRUG, 1000)
    one, two = (linalg.expm(time * rates) for time in (1, 2))
    new = pd.DataFrame(
        {"id": "new", "years": [0, 1, 3, 4], "arm": "drug", "state": ["ill", "alive", None, "dead"]}
    )
    alive = one[:, 1] * [1, 1, 0]
    ahead = np.einsum("di,dij->dj", alive / alive.sum(axis=1, keepdims=True), two)
    np.testing.assert_allclose(fit.predict(new).iloc[2], ahead.mean(axis=0), atol=1e-7)
    both = ahead * np.einsum("dij,dj->di", one, rates[:, :, 2])
    imputed = fit.impute(new)
    np.testing.assert_allclose(
        imputed.iloc[2], np.mean(both / both.sum(axis=1, keepdims=True), 0), atol=1e-7
    )
    assert imputed.iloc[3].tolist() == [0, 0, 1]
    paths = fit.simulate(new.drop(index=1), seed=1)
    shares = [(paths[:, 2] == state).mean() for state in STATES]
    np.testing.assert_allclose(shares, linalg.expm(4 * rates)[:, 1].mean(axis=0), atol=0.05)
    assert ((paths[:, 1] == "dead") <= (paths[:, 2] == "dead")).all()


def test_a_fitted_series_is_forecast_under_its_last_covariates(fit):
    last = (
        trial().drop_duplicates("id", keep="last").query("state == 'ill' and arm == 'drug'").iloc[0]
    )
    found = fit.predict({"id": last["id"], "years": last["years"] + 2})
    np.testing.assert_allclose(
        found.iloc[0], fit.transition_matrix(2, at=DRUG).loc["ill"], atol=1e-7
    )
    with pytest.raises(pse.InputError, match="need the covariate 'arm'"):
        fit.predict({"id": "new", "years": [0, 1]})


def test_a_visit_is_scored_given_that_the_patient_lived_to_attend(fit):
    test = pd.DataFrame({"id": "new", "years": [0, 1, 1.5], "arm": "drug", "state": STATES})
    chances = fit.transition_matrix(1, at=DRUG).loc["well"]
    assert fit.score(test)["lpd"].to_dict() == pytest.approx(
        {1: np.log(chances["ill"] / chances[:2].sum())}
    )
    assert stats.kstest(fit.pit(), "uniform").pvalue > 0.01


def test_survival_is_kaplan_meier_and_the_true_model_follows_the_cohort(fit):
    last = trial().drop_duplicates("id", keep="last").query("arm == 'drug'")
    lives = stats.CensoredData.right_censored(last["years"], last["state"] != "dead")
    table = fit.survival([1, 2, 4], by="arm").loc["drug"]
    np.testing.assert_allclose(table["observed"], stats.ecdf(lives).sf.evaluate([1, 2, 4]))
    assert table["followed"].tolist() == [np.sum(last["years"] >= time) for time in (1, 2, 4)]
    shares = fit.prevalence([0, 1, 2, 3])
    np.testing.assert_allclose(shares["observed"], shares["expected"], atol=0.035)
    start = trial().query("years == 0 and arm == 'drug'")["state"].value_counts()
    pd.testing.assert_frame_equal(
        fit.prevalence([2.0], by="arm", per_draw=True)["drug"],
        fit.occupancy(time=[2.0], start=start, at=DRUG, per_draw=True),
        atol=1e-6,
    )


def test_the_figures_use_the_users_own_words(fit):
    heatmap = drawn_texts(fit.plot_transition_matrix(time=0.01, at=DRUG))
    small = fit.transition_matrix(time=0.01, at=DRUG).loc["well", "dead"]
    assert small < 0.001
    assert {"To, after 0.01 years", f"{small:.4f}"} <= set(heatmap)
    assert {"Hazard ratio", "arm=drug", "ill to dead"} <= set(drawn_texts(fit.plot_ratios()))
    assert {"years", "Survival", "drug"} <= set(drawn_texts(fit.plot_survival(by="arm")))
