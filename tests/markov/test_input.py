"""Sequences, pairs and counts as users hold them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse

STATES = ["a", "b", "c"]
PATH = list("aabcbbacca")


def counted(data, **arguments):
    fit = pse.MarkovChain(STATES, **arguments).fit(data, seed=1)
    counts = fit.counts().stack()
    return counts[counts > 0].to_dict()


def test_a_missing_state_is_a_gap_and_series_never_join():
    data = pd.DataFrame(
        {"id": [1, 1, 1, 2, 2], "time": [1, 2, 3, 4, 5], "state": ["a", None, "b", "c", "a"]}
    )
    assert counted(data, series="id") == {(2, "a", "b"): 1, (1, "c", "a"): 1}


def test_sequences_pairs_and_counts_agree():
    pairs = pd.DataFrame({"from": PATH[:-1], "to": PATH[1:]})
    forms = [
        pd.DataFrame({"time": range(10), "state": PATH}),
        pairs,
        pairs.value_counts().reset_index(),
        pd.crosstab(pairs["from"], pairs["to"]).iloc[::-1],
    ]
    first, *others = (pse.MarkovChain(STATES).fit(form, seed=1).draws() for form in forms)
    for draws in others:
        assert_frame_equal(draws, first)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (np.arange(10) * 7 + 10**6, "7 units of time"),
        (np.arange(10) / 10 + 1948, "0.1 units of time"),
        (pd.date_range("2021-03-24", periods=10, tz="Europe/Paris"), "1 day"),
        (pd.date_range("2021-10-30 22:00", periods=10, freq="h", tz="Europe/Paris"), "1 hour"),
        (pd.date_range("2020-01-31", periods=10, freq="ME"), "1 month"),
        (pd.period_range("2020", periods=10, freq="Q"), "3 months"),
        (pd.date_range("2020", periods=10, freq="YS").astype(str), "1 year"),
        (pd.date_range("2020-01-08", periods=10).strftime("%d/%m/%Y"), "1 day"),
    ],
)
def test_any_regular_times_are_single_steps(times, step):
    fit = pse.MarkovChain(STATES).fit(pd.DataFrame({"time": times, "state": PATH}), seed=1)
    assert fit.counts().loc[1].sum(axis=None) == 9
    assert f"One step is {step}" in repr(fit)


def test_times_off_the_step_are_refused_unless_rounded():
    data = pd.DataFrame({"time": [0, 1, 2, 4.4], "state": list("abab")})
    with pytest.raises(pse.InputError, match=r"time 4\.4 is 2\.4 steps.*round_times=True"):
        counted(data)
    assert counted(data, step=1, round_times=True)[2, "a", "b"] == 1


def test_states_never_left_or_never_seen_keep_their_prior():
    fit = pse.MarkovChain(STATES).fit(pd.DataFrame({"time": range(3), "state": list("aab")}))
    np.testing.assert_allclose(4 * fit.transition_matrix().loc[["b", "c"]], [[1, 2, 1], [1, 1, 2]])
    assert "'b' is never left" in repr(fit)
    assert "'c' is never seen" in repr(fit)


def test_an_impossible_move_names_its_series_and_time(no_sampling):
    data = pd.DataFrame({"id": "Ann", "time": [1, 2, 3], "state": list("aca")})
    with pytest.raises(pse.InputError, match=r"'c' to 'a'.*id Ann, time 3"):
        counted(data, series="id", absorbing=["c"])


def test_a_forbidden_move_may_be_crossed_in_a_gap():
    data = pd.DataFrame({"time": [1, 2, 4], "state": list("aac")})
    fit = pse.MarkovChain(STATES, forbidden=[("a", "c")]).fit(data, seed=1)
    assert (fit.draws()["p[a,c]"] == 0).all()
    assert fit.impute().loc[3, "b"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1, 2, 2], "Rows 1, 2 are both at time 2.*series="),
        ([1, None, 2], "missing in rows 1"),
        ([1, 2, 10**7], "the limit is 1,000,000"),
        (["01/02/2020", "02/02/2020", "03/02/2020"], "ambiguous"),
    ],
)
def test_bad_times(times, message, no_sampling):
    with pytest.raises(pse.InputError, match=message):
        counted(pd.DataFrame({"time": times, "state": STATES}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"states": range(101)}, "2 to 100 states"),
        ({"states": [1, "1"]}, "must differ"),
        ({"prior": np.ones((2, 2))}, "3 x 3"),
        ({"prior": 0}, "prior must be a number above 0"),
        ({"count": 3}, "count must be the name of a column"),
        ({"changes_until": True}, "the time at which observation ended"),
        ({"changes_until": 5, "time": None}, "time="),
        ({"absorbing": ["d"]}, "no state 'd'"),
        ({"step": "fortnight"}, "step must be"),
        ({"series": "time"}, "different columns"),
    ],
)
def test_bad_models(arguments, message):
    with pytest.raises(pse.InputError, match=message):
        pse.MarkovChain(**{"states": STATES} | arguments)


def test_steps_in_a_span():
    weeks = pd.DataFrame(
        {"time": pd.date_range("2020", periods=9, freq="7D"), "state": [0, 1, 1] * 3}
    )
    assert pse.MarkovChain(range(2)).fit(weeks, seed=1).steps_in("1 year") == 52
    assert (
        pse.MarkovChain(range(2)).fit(weeks.assign(time=weeks.index / 20), seed=1).steps_in(1) == 20
    )
