import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pystanevt as pse
from pystanevt.inputs.codes import declare, measurements

TEMPERATURES = np.random.default_rng(0).normal(5, 8, 60).round(1)


@pytest.mark.parametrize(
    "code", [-9999, -999, -999.9, 9999.9, 999, -8888, -32768, 1e20, 9.96921e36]
)
@pytest.mark.parametrize("count", [1, 70])
def test_codes_are_refused_however_many_there_are(code, count):
    with pytest.raises(pse.InputError, match="code for missing data"):
        measurements(pd.Series([*TEMPERATURES, *[code] * count], name="t"))


def test_a_negative_code_is_refused_among_widely_spread_flows():
    with pytest.raises(pse.InputError, match="-9999"):
        measurements(pd.Series([*pse.datasets.salt_river()["flow"], -9999]))


@pytest.mark.parametrize(
    "values",
    [
        [999, 1200, 1500, 800],
        [1, 2, 3, 99],
        [-99, -80, -120, 4],
        [0] * 50 + [1],
        [0] * 50 + [2, 9, 40, 3, 7],
    ],
)
def test_values_that_only_resemble_codes_pass(values):
    assert list(measurements(pd.Series(values))) == values


@given(st.integers(0, 9999), st.integers(5, 300))
def test_heavy_tails_pass(seed, size):
    values = stats.genextreme.rvs(-0.9, size=size, random_state=seed)
    np.testing.assert_array_equal(measurements(pd.Series(values)), values)


@pytest.mark.parametrize(
    "code", [9999 * 0.1, -999 * 0.1, np.float32(9999) * np.float32(0.1), 3276.7]
)
def test_codes_match_within_rounding(code):
    with pytest.raises(pse.InputError, match="code for missing data"):
        measurements(pd.Series([*TEMPERATURES, float(code)]))


def test_a_code_is_judged_against_the_tail_that_is_modelled():
    temperatures = pd.Series([*np.linspace(-30, 45, 500), -99])
    assert measurements(temperatures, tail=1)[-1] == -99
    for tail in (-1, 0):
        with pytest.raises(pse.InputError, match="-99"):
            measurements(temperatures, tail=tail)


def test_a_great_flood_of_888_is_no_code_unless_it_recurs():
    floods = [*np.random.default_rng(0).gumbel(100, 25, 50), 888]
    assert measurements(pd.Series(floods), tail=1)[-1] == 888
    for values in ([*floods, 888], [*TEMPERATURES, 888]):
        with pytest.raises(pse.InputError, match="888"):
            measurements(pd.Series(values), tail=1)


def test_a_question_may_be_asked_far_beyond_the_data():
    assert list(measurements(pd.Series([888, 999]), known=(400, 412))) == [888, 999]
    with pytest.raises(pse.InputError, match="-999"):
        measurements(pd.Series([-999]), known=(400, 412))
    new = pd.DataFrame({"co2": [9999]})
    new.attrs["codes_declared"] = ["co2"]
    assert list(measurements(new["co2"], known=(400, 412))) == [9999]


def test_missing_declares_the_codes_or_that_there_are_none():
    model, data = pse.GEV("t ~ 1"), pd.DataFrame({"t": [*TEMPERATURES, 9999 * 0.1]})
    with pytest.raises(pse.InputError, match=r"missing={'t': \[999.9\]}.*missing={'t': \[\]}"):
        model.fit(data)
    for missing in ({"t": [999.9]}, 999.9):
        fit = model.fit(data, missing=missing, seed=1, method="importance")
        assert list(fit.data["t"]) == list(TEMPERATURES)
    assert model.prepare(declare(data, {"t": []})).rows["t"].max() > 999
    assert (data.attrs, data["t"].count()) == ({}, 61)


def test_declaring_one_column_leaves_the_others_guarded():
    data = pd.DataFrame({"t": [*TEMPERATURES, -9999], "x": [-999, *range(60)]})
    with pytest.raises(pse.InputError, match="'x' has -999"):
        pse.GEV("t ~ x").fit(data, missing={"t": -9999})
    for missing, message in [
        ({"u": 1}, "no column 'u'"),
        ("NA", "must list"),
        (False, "must list"),
    ]:
        with pytest.raises(pse.InputError, match=message):
            pse.GEV("t ~ x").fit(data, missing=missing)
