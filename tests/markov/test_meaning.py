"""Rows whose meaning is not plain are refused, and each refusal's advice gives the right answer."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from studies.calibration.markov import WEATHER

PANEL = pse.MarkovChain(range(3), series="id").sequences(WEATHER, 20, count=30, seed=1).data
PAIRS = PANEL.assign(to=PANEL.groupby("id")["state"].shift(-1)).dropna().astype(int)
PAIRS = PAIRS.rename(columns={"state": "from"})[["from", "to"]]
COUNTS = pd.crosstab(PAIRS["from"], PAIRS["to"])
CHANGED = PANEL["state"] != PANEL.groupby("id")["state"].shift()
LOG = PANEL[CHANGED]


def fitted(data, states=range(3), **arguments):
    return pse.MarkovChain(states, **arguments).fit(data, seed=1, draws=20)


def assert_all_counted(data, **arguments):
    np.testing.assert_array_equal(fitted(data, **arguments).counts(), COUNTS)


@pytest.mark.parametrize("name", ["size", "firms"])
def test_counts_under_another_name(name):
    table = PAIRS.value_counts().rename(name).reset_index()
    with pytest.raises(pse.InputError, match=f"count='{name}'.*count=False"):
        fitted(table)
    assert_all_counted(table, count=name)
    assert (fitted(table, count=False).counts() == 1).all(axis=None)
    with pytest.raises(pse.InputError, match="no column 'n'"):
        fitted(table, count="n")


def test_counts_of_several_groups_are_not_ignored_but_other_columns_are():
    table = PAIRS.assign(arm=PAIRS.index % 2).groupby(["arm", "from", "to"], as_index=False).size()
    with pytest.raises(pse.InputError, match="count='size'"):
        fitted(table)
    assert_all_counted(table, count="size")
    assert_all_counted(PAIRS.assign(age=PAIRS.index))


@pytest.mark.parametrize("data", [PANEL, COUNTS], ids=["sequences", "counts"])
def test_count_is_for_pairs(data):
    with pytest.raises(pse.InputError, match="does nothing"):
        fitted(data, count="id")


def test_weights_are_scaled_to_the_moves_seen():
    w, n = COUNTS * 13.37, len(PAIRS)
    with pytest.raises(pse.InputError, match=r"\(w \* n / w.to_numpy\(\).sum\(\)\).round\(\)"):
        fitted(w)
    assert_all_counted((w * n / w.to_numpy().sum()).round())


def test_margins_are_dropped():
    table = pd.crosstab(PAIRS["from"], PAIRS["to"], margins=True)
    with pytest.raises(pse.InputError, match=r"margin.*iloc\[:-1, :-1\]"):
        fitted(table)
    assert_all_counted(table.iloc[:-1, :-1])


def test_a_wide_table_is_melted():
    table = PANEL.pivot_table("state", "id", "time").reset_index(drop=True)
    with pytest.raises(pse.InputError, match="wide") as refusal:
        fitted(table.add_prefix("visit"))
    line = str(refusal.value).split("and fit ")[1].split(" with series='id'")[0]
    assert_all_counted(eval(line, {"table": table}), series="id")


def test_none_is_not_missing_if_it_may_be_a_state():
    states = ["none", "mild", "severe"]
    data = PANEL.assign(state=np.array(["None", "mild", "severe"])[PANEL["state"]])
    with pytest.raises(pse.InputError, match=r"'None' in rows.*spelling"):
        fitted(data, states, series="id")
    assert_all_counted(data.replace("None", "none"), states=states, series="id")

    states[0], text = "None", data.to_csv()
    with pytest.raises(pse.InputError, match="keep_default_na=False"):
        fitted(pd.read_csv(io.StringIO(text)), states, series="id")
    data = pd.read_csv(io.StringIO(text), keep_default_na=False)
    assert_all_counted(data, states=states, series="id")


def test_a_log_of_changes_gives_the_whole_panel(tmp_path):
    closed = PANEL[CHANGED | (PANEL["time"] == 20)]
    for log in (LOG, closed):
        with pytest.raises(pse.InputError, match="changes_until="):
            fitted(log, series="id")
    assert_all_counted(LOG, series="id", changes_until=20)
    assert_all_counted(LOG.assign(end=20).iloc[::-1], series="id", changes_until="end")
    assert_all_counted(closed, series="id", changes_until="time")

    fit = fitted(LOG, series="id", changes_until=20)
    assert_frame_equal(fit.data, fitted(PANEL, series="id").data)
    fit.save(tmp_path / "fit.nc")
    assert pse.load(tmp_path / "fit.nc").model == fit.model


@pytest.mark.parametrize(("frequency", "step"), [("D", "1 day"), ("MS", None)])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_dated_log(frequency, step, zone):
    days = pd.date_range("2021-03-01", periods=21, freq=frequency, tz=zone)
    log = LOG.assign(time=days[LOG["time"]])
    assert_all_counted(log, series="id", step=step, changes_until=days[-1])


def test_a_log_ends_at_death():
    log = pd.DataFrame({"id": [1, 1, 2], "time": [0, 4, 0], "state": [0, 1, 0]})
    fit = fitted(log, [0, 1], series="id", absorbing=[1], changes_until=7)
    assert fit.counts().to_numpy().tolist() == [[10, 1], [0, 0]]
    with pytest.raises(pse.InputError, match="comes before, the row at id 1, time 4"):
        fitted(log, [0, 1], series="id", changes_until=3)


def test_a_log_is_scored_with_its_stays():
    fit = fitted(LOG, series="id", changes_until=20)
    test = LOG.assign(id=LOG["id"] + 100)
    with pytest.raises(pse.InputError, match=r"fit\.model\.fit\(test\)\.data"):
        fit.score(test)
    assert len(fit.score(fit.model.fit(test).data)) == len(PAIRS)
    with pytest.raises(pse.InputError, match=r"Cross-validate fit\.data"):
        pse.cross_validate(fit.model, LOG)
    plain = pse.MarkovChain(range(3), series="id")
    result = pse.cross_validate(plain, fit.data, scheme="series", folds=2, seed=1, draws=20)
    assert result.summary().loc["model", "n"] == len(PAIRS)


def test_the_order_of_changes_alone():
    changes = COUNTS * (1 - np.eye(3, dtype=int))
    for data in (LOG, changes):
        with pytest.raises(pse.InputError, match=r"forbidden=.*changes_until=False"):
            fitted(data, series="id", time=None)
        for settled in ({"forbidden": [(s, s) for s in range(3)]}, {"changes_until": False}):
            fit = fitted(data, series="id", time=None, **settled)
            np.testing.assert_array_equal(fit.counts(), changes)
