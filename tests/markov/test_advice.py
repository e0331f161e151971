"""Each refusal's way out is followed as it is written, and gives what clean data give."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from tests.markov.test_meaning import COUNTS, PAIRS, PANEL, fitted

SIZED = PAIRS.value_counts().rename("n").reset_index()
DAYS = pd.Timestamp("2020") + pd.to_timedelta(PANEL["time"], "D")
LOG = pd.DataFrame({"time": [0, 4, 9], "state": [0, 1, 0]})
BY_ID = {"series": "id"}


def prepared(data, states=range(3), **arguments):
    """Return the prepared data, once the problem too has accepted them."""
    model = pse.MarkovChain(states, **arguments)
    found = model.prepare(data)
    model.problem(found)
    return found


def counts(data, **arguments):
    found = prepared(data, **arguments)
    moves, table = found.moves, np.zeros((len(found.settings.states),) * 2)
    np.add.at(table, (moves.origin, moves.destination), moves.count * (moves.gap == 1))
    return table


def with_first(name, value, data=PANEL):
    return data.assign(**{name: [value, *data[name].iloc[1:]]})


# The words of the advice, the slip, and what the advice makes of it.
SLIPS = [
    (
        "Name it with state=",
        (d := PANEL.rename(columns={"state": "s"}), BY_ID),
        (d, BY_ID | {"state": "s"}),
    ),
    ("If one of them is the state", (d := d.assign(z=0), BY_ID), (d, BY_ID | {"state": "s"})),
    ("add it to the states", (COUNTS, {"states": [0, 1]}), (COUNTS, {})),
    ("add it to them", (PANEL, BY_ID | {"states": [0, 1]}), (PANEL, BY_ID)),
    (
        "set it to NaN",
        (pd.concat([PANEL, PANEL[:1].assign(time=0, state=9)]), BY_ID),
        (pd.concat([PANEL, PANEL[:1].assign(time=0, state=np.nan)]), BY_ID),
    ),
    ("Drop it", (PANEL, BY_ID | {"count": "id"}), (PANEL, BY_ID)),
    ("a number or left out", (PAIRS, {"step": "1 day"}), (PAIRS, {})),
    ("a number or left out", (d := PAIRS.assign(gap=7), {"step": "1 week"}), (d, {"step": 7})),
    ("is for sequences", (PAIRS, {"changes_until": 20}), (PAIRS, {})),
    ("count='n'", (d := SIZED.astype(str), {}), (d, {"count": "n"})),
    (
        r"rename\(columns=\{'Gap ': 'gap'\}\)",
        (d := PAIRS.assign(**{"Gap ": 7}), {"step": 7}),
        (d.rename(columns={"Gap ": "gap"}), {"step": 7}),
    ),
    (r"assign\(gap=1\)", (d := PAIRS.assign(days=PAIRS.index), {}), (d.assign(gap=1), {})),
    ("give a smaller step=", (PANEL, BY_ID | {"step": 2}), (PANEL, BY_ID | {"step": 1})),
    (
        "longer step= with round_times=True",
        (d := with_first("time", 1.0001), BY_ID | {"step": 1e-7}),
        (d, BY_ID | {"step": 1, "round_times": True}),
    ),
    ("Check that time", (with_first("time", -1e7), BY_ID), (PANEL, BY_ID)),
    ("or allow the move", (PANEL, BY_ID | {"absorbing": [0]}), (PANEL, BY_ID)),
    ("must be the states", (COUNTS.set_axis(list("abc")), {}), (COUNTS, {})),
    (
        "state must be the name",
        (PANEL, BY_ID | {"state": None}),
        (PANEL, BY_ID | {"state": "state"}),
    ),
    ("must list the labels", (PAIRS, {"states": 3}), (PAIRS, {"states": [0, 1, 2]})),
    ("Merge rare ones", (PAIRS, {"states": range(101)}), (PAIRS, {})),
    ("A missing value is a gap", (PAIRS, {"states": [0, 1, 2, None]}), (PAIRS, {})),
    (
        "Rename them",
        (PAIRS, {"states": ["a", "a,a", "b"]}),
        (PAIRS.map(["a", "a;a", "b"].__getitem__), {"states": ["a", "a;a", "b"]}),
    ),
]


@pytest.mark.parametrize(("advice", "slip", "mended"), SLIPS, ids=[row[0] for row in SLIPS])
def test_a_mended_slip_counts_every_move(advice, slip, mended):
    with pytest.raises(pse.InputError, match=advice):
        prepared(slip[0], **slip[1])
    np.testing.assert_array_equal(counts(mended[0], **mended[1]), COUNTS)


@pytest.mark.parametrize(
    ("advice", "slip", "rows", "until", "expected"),
    [
        ("name it with time=", {"time": None, "changes_until": 10}, 3, 10, [[4, 1], [1, 4]]),
        ("the time at which", {"changes_until": True}, 3, 10, [[4, 1], [1, 4]]),
        ("Give the time at which", {"changes_until": 6}, 3, 10, [[4, 1], [1, 4]]),
        ("drop the later rows", {"changes_until": 7}, 2, 7, [[3, 1], [0, 3]]),
    ],
)
def test_the_end_of_a_log(advice, slip, rows, until, expected):
    with pytest.raises(pse.InputError, match=advice):
        prepared(LOG, [0, 1], **slip)
    assert counts(LOG[:rows], states=[0, 1], changes_until=until).tolist() == expected


@pytest.mark.parametrize("slip", [None, (0, 2)])
def test_forbidden_lists_pairs(slip):
    with pytest.raises(pse.InputError, match="must list pairs"):
        pse.MarkovChain(range(3), forbidden=slip)
    assert pse.MarkovChain(range(3), forbidden=[(0, 2)]).settings.concentration[0, 2] == 0


def test_a_shorter_step_lets_a_move_pass_through_other_states():
    data = pd.DataFrame({"time": [0, 1, 2], "state": [0, 0, 2]})
    with pytest.raises(pse.InputError, match="about 2 times shorter"):
        prepared(data, forbidden=[(0, 2)])
    assert prepared(data, forbidden=[(0, 2)], step=1 / 2).moves.gap.tolist() == [2, 2]


def test_a_longer_step_needs_fewer_powers():
    pairs = pd.DataFrame({"from": 0, "to": 0, "gap": np.arange(1000, 1100)})
    with pytest.raises(pse.InputError, match="longer step with round_times=True, or fewer"):
        prepared(pairs, range(100))
    gaps = prepared(pairs, range(100), step=50, round_times=True).moves.gap
    assert 50 * gaps.sum() == pytest.approx(pairs["gap"].sum(), rel=0.001)
    assert prepared(pairs, range(2)).moves.gap.sum() == pairs["gap"].sum()


def test_a_state_named_like_a_missing_value_is_renamed():
    data = pd.DataFrame({"time": range(4), "state": ["a", "a", None, "b"]})
    with pytest.raises(pse.InputError, match="rename that state"):
        prepared(data, ["a", "b", "None"])
    assert prepared(data, ["a", "b", "no symptom"]).moves.gap.tolist() == [1, 2]


@pytest.fixture(scope="module")
def fit():
    return fitted(PANEL, series="id")


def test_pairs_are_scored_with_their_counts(fit):
    total = fit.score(PAIRS)["lpd"].sum()
    with pytest.raises(pse.InputError, match="give the model count='n'"):
        fit.score(SIZED)
    assert fitted(SIZED, count="n").score(SIZED)["lpd"].sum() == pytest.approx(total)
    with pytest.raises(pse.InputError, match=r"fit\.model\.fit\(test\)\.data"):
        fitted(PAIRS).score(COUNTS)
    assert fit.score(fit.model.fit(COUNTS).data)["lpd"].sum() == pytest.approx(total)


def test_pairs_are_left_out_by_loo():
    with pytest.raises(pse.InputError, match=r"fit\.loo\(\)"):
        pse.cross_validate(pse.MarkovChain(range(3)), PAIRS)
    seen = COUNTS.to_numpy()
    exact = np.sum(seen * np.log(seen / (seen.sum(axis=1, keepdims=True) + 2)))
    found = pse.MarkovChain(range(3), prior=1).fit(PAIRS, seed=1).loo()
    assert found.elpd == pytest.approx(exact, abs=0.3)


def test_the_matrix_has_the_intervals_that_predictions_lack(fit):
    with pytest.raises(pse.InputError, match=r"Leave interval= out, or use transitions"):
        fit.predict({"from": 0}, interval=0.5)
    means = fit.transitions(1, interval=0.5).loc[0, "mean"]
    np.testing.assert_allclose(fit.predict({"from": 0}).iloc[0], means, atol=0.02)


def test_final_states_are_named_and_their_chances_found():
    ends = pd.DataFrame({"from": 0, "to": [0, 1, 2], "count": [6000, 3000, 1000]})
    with pytest.raises(pse.InputError, match="absorbing="):
        fitted(ends).absorption()
    fit = fitted(ends, absorbing=[1, 2])
    with pytest.raises(pse.InputError, match=r"See absorption\(\)"):
        fit.stationary()
    np.testing.assert_allclose(fit.absorption()["mean"], [0.75, 0.25], atol=0.01)


def test_fits_with_different_steps_are_given_one(fit):
    odd = PANEL[PANEL["time"] % 2 == 1]
    other = fitted(odd, series="id")
    with pytest.raises(pse.InputError, match=r"shorter step as step=.*keep only the rows"):
        fit.difference(other)
    found = fitted(odd, series="id", step=2).difference(other)
    np.testing.assert_allclose(found["mean"], 0, atol=1e-12)
    rounded = prepared(odd.assign(time=odd["time"] * 1.02), **BY_ID, step=1, round_times=True)
    assert (rounded.clock.step, set(rounded.moves.gap)) == (fit.prepared.clock.step, {2})
    with pytest.raises(pse.InputError, match=r"arguments of sojourn\(\).*'steps'"):
        fit.difference(fit, "sojourn", steps=2)


def test_a_span_is_of_the_kind_of_the_step(fit):
    dated = fitted(PANEL.assign(time=DAYS), series="id")
    for each, wrong, right in ((fit, "1 week", 7), (dated, 7, "1 week")):
        with pytest.raises(pse.InputError, match="The fit's times are"):
            each.steps_in(wrong)
        assert each.steps_in(right) == 7


def test_several_sequences_need_a_column():
    model = pse.MarkovChain(range(2))
    with pytest.raises(pse.InputError, match='series="id"'):
        model.sequences(np.eye(2), 3, count=2)
    data = replace(model, series="id").sequences(np.eye(2), 3, count=2, start=1).data
    assert counts(data, states=range(2), series="id").tolist() == [[0, 0], [0, 4]]


def test_figures_that_cannot_be_drawn_name_one_that_can():
    fit = fitted(PANEL[PANEL["id"] == 1], range(13))
    with pytest.raises(pse.InputError, match=r"plot_densities\(fit.row\(state\)\)"):
        fit.plot_histograms()
    assert fit.plot_densities(fit.row(0)).data["parameter"].nunique() == 13
    with pytest.raises(pse.InputError, match="Leave series= out"):
        fit.plot_sequence(1)
    assert fit.plot_sequence() is not None


def test_the_verdict_says_when_it_could_not_check_the_chain(fit):
    for data in (PAIRS, COUNTS, PANEL[:10]):
        assert "not whether one Markov chain suits" in repr(fitted(data).diagnostics)
    assert fit.diagnostics.notes == []
    saved = pse.load(Path(__file__).parents[1] / "fixtures" / "markov_counts_format1.nc")
    assert "not whether one Markov chain suits" in repr(saved.diagnostics)


def test_shuffled_dates_are_refused_without_time_and_right_with_it():
    weather = pse.datasets.seattle().head(300)
    days = weather[["date"]].assign(state=1 * (weather["precipitation"] > 0))
    shuffled = days.sample(frac=1, random_state=1)
    with pytest.raises(pse.InputError, match="time='date'"):
        pse.MarkovChain([0, 1], time=None).fit(shuffled)
    in_order = pse.MarkovChain([0, 1], time=None).fit(days, seed=1)
    assert (
        pse.MarkovChain([0, 1], time="date")
        .fit(shuffled, seed=1)
        .counts()
        .equals(in_order.counts())
    )
