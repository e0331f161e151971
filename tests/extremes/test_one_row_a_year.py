"""Rows that are not one independent maximum to a year."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse

QUICK = {"seed": 1, "method": "importance", "draws": 250, "progress": False}
MODEL = pse.GEV("y ~ 1")


def yearly(size: int = 60) -> pd.DataFrame:
    y = np.random.default_rng(1).gumbel(30, 3, size)
    return pd.DataFrame({"year": 1950 + np.arange(size), "y": y})


def written(days: pd.DatetimeIndex, layout: str) -> pd.Index:
    text = days.strftime(layout)
    return text.astype(int) if layout == "%Y%m%d" else text


@pytest.mark.parametrize("layout", ["%d/%m/%y", "%d-%b-%y", "%Y%m%d"])
def test_years_are_counted_in_dates_that_cannot_be_read(layout):
    months = pd.date_range("2001", periods=60, freq="MS")
    with pytest.raises(pse.InputError, match="about 12 rows in each year"):
        MODEL.fit(yearly()[["y"]].assign(date=written(months, layout)), **QUICK)
    years = pd.date_range("1950", periods=60, freq="YS")
    assert len(MODEL.fit(yearly()[["y"]].assign(date=written(years, layout)), **QUICK).data) == 60


def test_two_rows_to_a_year_are_refused():
    with pytest.raises(pse.InputError, match="about 2 rows in each year"):
        MODEL.fit(yearly().assign(year=1950 + np.arange(60) // 2), **QUICK)


def test_overlapping_downloads_are_refused():
    both = pd.concat([yearly(), yearly().tail(10)], ignore_index=True)
    with pytest.raises(pse.InputError, match=r"rows 60, 61.*drop_duplicates"):
        MODEL.fit(both, **QUICK)
    assert len(MODEL.fit(both.drop_duplicates(), **QUICK).data) == 60


def test_undated_days_are_a_misfit_but_sorted_maxima_are_not():
    days = pd.DataFrame({"y": 20 + np.asarray(pse.simulate_ar1(200, 0.8, 3, seed=1)).ravel()})
    with pytest.warns(pse.MisfitWarning, match="call block_maxima first"):
        MODEL.fit(days, **QUICK)
    assert not MODEL.fit(yearly()[["y"]].sort_values("y"), **QUICK).diagnostics.misfits
