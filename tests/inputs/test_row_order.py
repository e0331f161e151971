"""Without time=, rows that are plainly out of time order are refused."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from pystanevt.inputs.row_order import check_row_order
from pystanevt.inputs.timeline import Calendar
from studies.records import ar1_errors

RNG = np.random.default_rng(0)
Y, SHUFFLE = ar1_errors(200, 0.7, RNG), RNG.permutation(200)


def rho(model, data):
    return model.fit(data, seed=1, method="importance", draws=100).draws()["rho"].mean()


@pytest.mark.parametrize(("name", "first"), [("year", 1800), ("Jahr", 1800), ("t", 0)])
def test_shuffled_numbers_are_named_as_the_time(name, first):
    data = pd.DataFrame({name: first + np.arange(200), "y": Y}).take(SHUFFLE)
    with pytest.raises(pse.InputError, match=f"Pass time='{name}'"):
        pse.GaussianAR1(f"y ~ {name}").fit(data)
    assert rho(pse.GaussianAR1(f"y ~ {name}", time=name), data) == pytest.approx(0.7, abs=0.12)


def test_an_unnamed_index_of_dates_is_named():
    data = pd.DataFrame({"y": Y}, pd.date_range("2020", periods=200)).take(SHUFFLE)
    with pytest.raises(pse.InputError, match=r"rename_axis\('date'\) and pass time='date'"):
        pse.GaussianAR1("y ~ 1").fit(data)
    found = rho(pse.GaussianAR1("y ~ 1", time="date"), data.rename_axis("date"))
    assert found == pytest.approx(0.7, abs=0.12)


@pytest.mark.parametrize(
    "columns",
    [
        {"year": 2000 + np.arange(200) // 12, "month": np.arange(200) % 12},
        {"year": 1900 + np.arange(200) % 100, "id": np.arange(200) // 100},
        {"hour": np.arange(200) % 24, "time": RNG.gamma(2, size=200)},
        {"height": RNG.integers(1000, 2600, 200), "dose": SHUFFLE},
    ],
    ids=["months", "series", "cycle and duration", "other numbers"],
)
def test_numbers_that_do_not_speak_against_the_order_pass(columns):
    data = pd.DataFrame(columns)
    timeline = Calendar.learn(data, None, "id" if "id" in data else None, None)[2]
    check_row_order(data, timeline, used=list(data))
