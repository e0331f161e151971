"""What a chain's fit reports, against linear algebra and definitions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pystanevt as pse
from pystanevt.markov.kernels import passage
from tests import families
from tests.oracles import drawn_texts

MATRIX = np.array([[0.7, 0.2, 0.1], [0.3, 0.5, 0.2], [0.1, 0.3, 0.6]])


@pytest.fixture(scope="module")
def fit():
    return families.fitted("markov")


@pytest.fixture(scope="module")
def matrices(fit):
    return fit.draws().to_numpy().reshape(-1, 3, 3)


@pytest.fixture(scope="module")
def trial():
    """Two absorbing states, with a step of half a unit."""
    counts = pd.DataFrame([[9, 0, 0, 0], [2, 5, 3, 1], [0, 2, 6, 2], [0, 0, 0, 9]])
    return pse.MarkovChain(range(4), absorbing=[0, 3], step=0.5).fit(counts, seed=1)


def test_powers_are_per_draw(fit, matrices):
    expected = np.linalg.matrix_power(matrices, 5).mean(axis=0)
    np.testing.assert_allclose(fit.transition_matrix(5), expected)
    np.testing.assert_allclose(fit.transitions(5)["mean"], expected.ravel())
    np.testing.assert_allclose(fit.occupancy(5, start="light").loc[5, "mean"], expected[1])
    assert not np.allclose(expected, np.linalg.matrix_power(matrices.mean(axis=0), 5))


def test_stationary_sojourn_and_passage(fit, matrices):
    law = np.linalg.matrix_power(matrices, 500)[:, 0]
    np.testing.assert_allclose(fit.stationary(per_draw=True), law)
    np.testing.assert_allclose(fit.sojourn(per_draw=True), 1 / (1 - matrices.diagonal(0, 1, 2)))
    times = fit.first_passage(per_draw=True).to_numpy().reshape(-1, 3, 3)
    np.testing.assert_allclose(times.diagonal(0, 1, 2), 1 / law)
    np.testing.assert_allclose(
        times[:, :2, 2], np.linalg.inv(np.eye(2) - matrices[:, :2, :2]).sum(2)
    )
    assert set(fit.first_passage()["unit"]) == {"days"}


def test_absorption(trial):
    matrices = trial.draws().to_numpy().reshape(-1, 4, 4)
    visits = np.linalg.inv(np.eye(2) - matrices[:, 1:3, 1:3])
    chances = visits @ matrices[:, 1:3][..., [0, 3]]
    np.testing.assert_allclose(trial.absorption(per_draw=True), chances.reshape(-1, 4))
    np.testing.assert_allclose(trial.absorption_time(per_draw=True), 0.5 * visits.sum(axis=2))
    assert np.isinf(trial.first_passage().loc[(1, 3), "median"])
    with pytest.raises(pse.InputError, match="not unique"):
        trial.stationary()


@given(st.lists(st.integers(0, 100), min_size=6, max_size=6))
def test_hitting_is_exact_across_100_orders_of_magnitude(exponents):
    a0, ab, a3, b0, ba, b3 = (Fraction(1, 4 * 10**power) for power in exponents)
    rows = [
        [1, 0, 0, 0],
        [a0, 1 - a0 - ab - a3, ab, a3],
        [b0, ba, 1 - b0 - ba - b3, b3],
        [0, 0, 0, 1],
    ]
    exact = (a3 * (b0 + ba + b3) + ab * b3) / ((a0 + ab + a3) * (b0 + ba + b3) - ab * ba)
    chance, _ = passage.passage(np.array(rows, float)[..., None])
    assert chance[1, 3, 0] == pytest.approx(float(exact), rel=1e-12, abs=0)


def test_scores_follow_their_definitions():
    counts = pd.DataFrame([[4, 2, 1], [0, 0, 0], [1, 1, 5]])
    fit = pse.MarkovChain(range(3), prior=1).fit(counts, seed=1)
    scores = fit.score(pd.DataFrame({"from": [0, 2], "to": [1, 0]}))
    np.testing.assert_allclose(scores["lpd"], np.log([0.3, 0.2]))
    np.testing.assert_allclose(scores["rps"], [(0.5**2 + 0.2**2) / 2, (0.8**2 + 0.6**2) / 2])


def test_forecasts_start_from_the_last_observation(fit):
    last = fit.data.iloc[-1]
    new = pd.DataFrame({"date": last["date"] + pd.to_timedelta([3, 1], "D")})
    expected = [fit.transition_matrix(steps).loc[last["rain"]] for steps in (3, 1)]
    np.testing.assert_allclose(fit.predict(new), expected)
    paths = fit.simulate(new, seed=1)
    shares = [(paths == state).mean("sample") for state in fit.model.states]
    np.testing.assert_allclose(np.transpose(shares), expected, atol=0.03)
    assert fit.predict().iloc[0].isna().all()


@pytest.mark.parametrize("interval", ["banana", 0.5])
def test_an_interval_is_never_ignored(fit, interval):
    with pytest.raises(pse.InputError, match="interval"):
        fit.predict(interval=interval)
    with pytest.raises(pse.InputError, match="interval"):
        fit.sojourn(interval="banana", per_draw=True)


def test_a_missed_state_depends_on_both_neighbours(fit, matrices):
    before, after = fit.data["rain"].cat.codes.loc[[49, 51]]
    joint = matrices[:, before] * matrices[:, :, after]
    imputed = fit.impute()
    assert len(imputed) == 4
    np.testing.assert_allclose(imputed.iloc[2], (joint / joint.sum(1, keepdims=True)).mean(0))


def test_the_difference_of_two_arms_with_one_seed():
    arms = [pd.DataFrame([[30, 10], [5, 5]]), pd.DataFrame([[30, 10], [1, 19]])]
    first, second = (pse.MarkovChain(range(2), prior=1).fit(arm, seed=1) for arm in arms)
    table, draws = first.difference(second), first.difference(second, per_draw=True)
    assert table.loc[(1, 0), "mean"] == pytest.approx(6 / 12 - 2 / 22, abs=0.01)
    assert table.loc[(0, 0), "probability"] == pytest.approx(0.5, abs=0.03)
    assert draws[0, 0].var() == pytest.approx(2 * 31 * 11 / (42**2 * 43), rel=0.1)


def test_sequences_follow_their_matrix():
    model = pse.MarkovChain(list("xyz"), series="id", step="1 week")
    made = model.sequences(MATRIX, 50, count=1000, start="y", seed=1)
    assert set(made.data.groupby("id")["state"].first()) == {"y"}
    fit = model.fit(made.data, seed=1)
    np.testing.assert_allclose(fit.transition_matrix(), made.matrix, atol=0.015)
    np.testing.assert_array_equal(fit.sequences(5, draw=7).matrix.stack(), fit.draws().iloc[7])


def test_missing_values_at_random_or_in_runs():
    data = pd.DataFrame({"state": np.ones(1000)})
    for run_length, runs in [(None, pytest.approx(160, abs=15)), (10, 20)]:
        lost = pse.make_missing(data, "state", 0.2, run_length=run_length, seed=1)["state"].isna()
        assert (lost.sum(), (lost & ~lost.shift(fill_value=False)).sum()) == (200, runs)
    assert data.notna().all(axis=None)


def test_plots_show_labels_as_text():
    states = ["$a_b$", "<script>"]
    model = pse.MarkovChain(states)
    data = model.sequences([[0.6, 0.4], [0.3, 0.7]], 40, seed=1).data.drop(index=5)
    fit = model.fit(data, seed=1)
    for figure in [
        fit.plot_transition_matrix(),
        fit.plot_histograms(),
        fit.plot_sequence(),
        fit.plot_occupancy(5, start=states[0]),
        fit.plot_pairs(fit.row(states[0])),
    ]:
        assert r"\$a_b\$" in " ".join(drawn_texts(figure))
