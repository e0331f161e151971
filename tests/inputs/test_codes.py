import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pystanevt as pse
from pystanevt.inputs.codes import measurements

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
