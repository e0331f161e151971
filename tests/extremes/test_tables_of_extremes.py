"""What a table says of its blocks and its peaks is followed, and each refusal's advice is right."""

import re

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from tests.extremes.test_advice import ALL_PEAKS, COUNTED, MAXIMA, QUICK, TABLE, Y, gev, pot

SERIAL = TABLE.assign(date=np.arange(len(Y)) + 36526)


@pytest.mark.parametrize("blocks_per_year", [12, 2, 0.5])
def test_yearly_blocks_are_taken_for_no_others(blocks_per_year):
    for table in (MAXIMA, MAXIMA[["time", "y"]]):
        with pytest.raises(pse.InputError, match="Leave it out for yearly blocks"):
            gev(table, blocks_per_year=blocks_per_year)
    with pytest.raises(pse.InputError, match="Leave it out for yearly blocks"):
        gev(pse.block_maxima(Y, largest=12), block="year", blocks_per_year=blocks_per_year)
    assert gev(MAXIMA[::2], blocks_per_year=0.5) == gev(MAXIMA[::2])


def test_some_months_are_a_season_or_have_gaps_between_them():
    months = Y.resample("MS").max().to_frame()
    summers = months.where(months.index.to_series().dt.month.between(6, 8), axis=0)
    with pytest.raises(pse.InputError, match=r"make it 3\..*with NaN"):
        gev(summers.dropna(), blocks_per_year=12)
    assert gev(summers, blocks_per_year=12) == gev(summers.dropna(), blocks_per_year=3)


@pytest.mark.parametrize("decluster", [False, 1, True, "10 days"])
def test_a_model_keeps_the_peaks_that_were_picked(decluster):
    peaks = pse.peaks_over_threshold(Y, 13, decluster=decluster)
    expected = pot(threshold=13, decluster=decluster)
    merged = peaks.merge(pd.DataFrame({"year": range(2000, 2020)}))
    assert pot(peaks, threshold=13) == pytest.approx(expected)
    assert pot(merged, threshold=13, years=20) == pytest.approx(expected)


def test_a_stated_run_length_overrides_that_of_the_table():
    every = pse.peaks_over_threshold(Y, 13, decluster=False)
    assert pot(every, threshold=13, decluster=True) == pytest.approx(pot(threshold=13))


def test_a_model_without_covariates_takes_no_at():
    fit = pse.GEV("y ~ 1").fit(MAXIMA, **QUICK)
    with pytest.raises(pse.InputError, match=r"not depend on 'year'.*years="):
        fit.exceedance_risk(18, at={"year": range(2020, 2070)})
    level = fit.return_level(100, per_draw=True)[100].iloc[0]
    risk = fit.exceedance_risk(level, years=50, per_draw=True).iloc[0, 0]
    assert risk == pytest.approx(1 - 0.99**50)


@pytest.mark.parametrize(
    ("read", "right"),
    [
        (pot, ALL_PEAKS),
        (lambda data: pot(data, time="date"), ALL_PEAKS),
        (lambda data: list(pse.block_maxima(data)["y"]), list(MAXIMA["y"])),
    ],
)
def test_the_line_for_serial_dates_can_be_pasted(read, right):
    with pytest.raises(pse.InputError, match="Excel") as refusal:
        read(data := SERIAL.copy())
    exec(re.search(r'data\[.*round\("s"\)', str(refusal.value))[0], {"data": data, "pd": pd})
    assert read(data) == pytest.approx(right)


def test_a_series_needs_dates_and_values():
    with pytest.raises(pse.InputError, match=r"like 36526\. "):
        pse.block_maxima(SERIAL.set_index("date")["y"])
    with pytest.raises(pse.InputError, match=r'not empty: table.set_index\("date"\)'):
        pse.block_maxima(Y[:0])
    assert pse.block_maxima(TABLE.set_index("date")["y"]).equals(MAXIMA)


def test_repeated_times_are_combined():
    twice = pd.concat([COUNTED, COUNTED.head(3).assign(y=0)])
    settings = {"time": "t", "years": 20, "peaks": False}
    with pytest.raises(pse.InputError, match=r"groupby\(...\).max\(\), or take one station"):
        pot(twice, **settings)
    assert pot(twice.groupby("t").max(), **settings) == pytest.approx(ALL_PEAKS)


def test_a_code_among_held_out_values_is_replaced_or_declared():
    fit = pse.GPD("y ~ 1", threshold=15).fit(TABLE, **QUICK)
    coded = TABLE.assign(y=TABLE["y"].mask(TABLE.index == 5, 9999))
    with pytest.raises(pse.InputError, match="replace it with NaN") as refusal:
        fit.score(coded)
    assert "missing=" not in str(refusal.value)
    assert fit.score(coded.replace(9999, np.nan)).equals(fit.score(TABLE))
    coded.attrs[re.search(r"attrs\['(.*?)'\]", str(refusal.value))[1]] = ["y"]
    assert len(fit.score(coded)) == len(fit.data) + 1


def test_too_many_groups_are_fitted_one_by_one():
    table = pd.concat([MAXIMA.assign(site=f"s{n}", y=MAXIMA["y"] + n) for n in range(100)])
    with pytest.raises(pse.InputError, match=r"limit is 100.*one by one"):
        gev(table, "y ~ site")
    assert gev(table.query("site == 's0'")) == gev()
    assert len(gev(table.query("site < 's5'"), "y ~ site")) == 45 * 20 + 1
