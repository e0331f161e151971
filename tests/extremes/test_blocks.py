import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse


def record(start="2000-01-01", end="2004-12-31 23:59", freq="D", **options):
    times = pd.date_range(start, end, freq=freq, **options)
    return pd.Series(np.random.default_rng(0).normal(20, 3, len(times)).round(3), times, name="t")


@pytest.mark.parametrize("freq", ["D", "h", "7D", "MS", "ME", "QE", "YS"])
def test_calendar_years_match_pandas(freq):
    series = record(freq=freq)
    found, years = pse.block_maxima(series), series.groupby(series.index.year)
    assert list(found) == ["year", "t", "time", "coverage"]
    assert list(found["year"]) == list(range(2000, 2005))
    assert (list(found["t"]), list(found["time"])) == (list(years.max()), list(years.idxmax()))
    assert found["coverage"].min() > 0.97
    assert list(pse.block_maxima(series, minima=True)["t"]) == list(years.min())


def test_part_years_are_left_out_and_listed(capsys):
    series = record("2000-07-02", "2005-01-21")
    series["2002-03-01":"2002-05-12"] = np.nan
    found = pse.block_maxima(series.drop(series["2003-01-01":"2003-12-31"].index))
    assert list(found["year"]) == [2001, 2004]
    expected = {2000: 183 / 366, 2002: 292 / 365, 2003: 0, 2005: 21 / 365}
    assert found.attrs["left_out"] == pytest.approx(expected)
    assert "2000 (50%), 2002 (80%), 2003 (0%), 2005 (6%)" in capsys.readouterr().err
    assert 2002 in list(pse.block_maxima(series, min_coverage=0.8)["year"])


def test_scattered_absent_days_count_against_coverage():
    series = record().sample(frac=0.7, random_state=0)
    found = pse.block_maxima(series, min_coverage=0.5)
    np.testing.assert_allclose(
        found["coverage"], series.groupby(series.index.year).size() / 365.4, atol=0.01
    )


def test_a_winter_belongs_to_the_year_in_which_it_ends():
    series = record()
    found = pse.block_maxima(series, months=(12, 1, 2)).set_index("year")
    assert list(found.index) == [2001, 2002, 2003, 2004]
    assert found.loc[2003, "t"] == series["2002-12-01":"2003-02-28"].max()


def test_a_gauge_may_change_its_step_or_have_none():
    changed = pd.concat([record(end="2001-12-31 23:59", freq="6h"), record("2002-01-01", freq="h")])
    uneven = record(freq="min").sample(20_000, random_state=1)
    for series in (changed, uneven):
        assert list(pse.block_maxima(series)["year"]) == list(range(2000, 2005))


@pytest.mark.parametrize(
    "convert",
    [
        lambda s: s.sample(frac=1, random_state=0),
        lambda s: s.tz_localize("Pacific/Auckland"),
        lambda s: s.to_period("D"),
        lambda s: s.set_axis(s.index.date),
        lambda s: s.set_axis(s.index.strftime("%Y-%m-%d")).astype(str),
        lambda s: s.set_axis(s.index.strftime("%d/%m/%Y")).astype("float32"),
        lambda s: s.set_axis(s.index.strftime("%m/%d/%Y")).convert_dtypes(),
        lambda s: s.set_axis(s.index.tz_localize("Europe/Paris").astype(str)),
        lambda s: s.set_axis(s.index.astype("timestamp[s][pyarrow]")),
    ],
)
def test_every_form_of_date_gives_the_same_maxima(convert):
    expected = pse.block_maxima(record()).drop(columns="time")
    assert_frame_equal(
        pse.block_maxima(convert(record())).drop(columns="time"), expected, atol=2e-4
    )


def test_a_repeated_hour_at_a_clock_change_is_two_times():
    assert len(pse.block_maxima(record(freq="h", tz="Europe/London"))) == 5


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (pse.datasets.phoenix().set_index("date")["tmax"], {}, r"months \(7, 8\)"),
        (record(), {"months": (6, 8)}, "unbroken season"),
        (record(), {"months": (0, 1)}, "from 1 to 12"),
        (record(), {"min_coverage": 90}, "min_coverage"),
        (record().to_frame().assign(u=1), {}, "must be a pandas Series"),
        (record().reset_index(drop=True), {}, "must be dates"),
        (record().iloc[[0, 1, 1, 2]], {}, "same time.*2000-01-02.*rows 1, 2.*Drop"),
        (record().mask(lambda s: s.index == "2001-05-05", -99.9), {}, "-99.9 in row 2001-05-05"),
        (record(freq="MS").rename(lambda day: f"{day:%d/%m/%Y}"), {}, "ambiguous"),
        (record() * np.nan, {}, "empty"),
    ],
)
def test_refusals(series, options, message):
    with pytest.raises(pse.InputError, match=message):
        pse.block_maxima(series, **options)
