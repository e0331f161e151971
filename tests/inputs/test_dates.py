import datetime
import zoneinfo
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.inputs.dates import dates, looks_like_dates
from pystanevt.inputs.zones import find_zone, zone_name

QUICK = {"seed": 1, "method": "importance"}
RNG = np.random.default_rng(0)
STATES, Y = RNG.choice(["a", "b"], 60), RNG.gumbel(30, 2, 60)
CHAIN = pse.MarkovChain(["a", "b"])
MONTHS = pd.date_range("1968-05-01", periods=60, freq="MS")
ZONES = [
    tz.tzoffset(None, 7200),
    tz.tzoffset("NST", -12600),
    datetime.timezone(datetime.timedelta(hours=2), "CEST"),
    tz.tzutc(),
    tz.gettz("Europe/Paris"),
    zoneinfo.ZoneInfo("Australia/Lord_Howe"),
]


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_every_zone_is_found_again(zone):
    times = MONTHS.tz_localize("UTC")
    found = times.tz_convert(find_zone(zone_name(zone)))
    assert list(found.tz_localize(None)) == list(times.tz_convert(zone).tz_localize(None))


@pytest.mark.parametrize("zone", ZONES[1:3], ids=str)
def test_a_fit_with_a_fixed_offset_works_and_opens(zone, tmp_path):
    plain = pd.DataFrame({"time": MONTHS, "state": STATES})
    data = plain.assign(time=MONTHS.tz_localize(zone)).set_index("time", drop=False)
    CHAIN.fit(data, seed=1).save(tmp_path / "fit.nc")
    fit = pse.load(tmp_path / "fit.nc")
    assert_frame_equal(fit.draws(), CHAIN.fit(plain, seed=1).draws())
    assert [*map(str, fit.data.index)] == [*map(str, data.index)]


def test_an_earlier_release_s_fixed_offset_is_restored():
    fit = pse.load(Path(__file__).parent.parent / "fixtures" / "gev_fixed_offset_format1.nc")
    assert str(fit.data.index[0]) == "1960-07-01 12:00:00+02:00"
    assert find_zone("pytz.FixedOffset(-210)").utcoffset(None).total_seconds() == -12600


@pytest.mark.parametrize(
    "layout", ["%d %b %Y", "%b %Y", "%B %Y", "%B %d, %Y", "%a %d %B %Y", "%d%b%Y", "%Y %b"]
)
def test_spelt_dates_are_dates(layout):
    for text in (MONTHS.strftime(layout), MONTHS.strftime(layout).str.upper()):
        assert looks_like_dates(pd.Series(text))
        np.testing.assert_array_equal(dates(pd.Series(text)).clock, MONTHS)


@pytest.mark.parametrize("layout", ["%YQ%q", "%Y-Q%q", "Q%q %Y"])
def test_quarters_are_dates(layout):
    quarters = pd.period_range("2015Q2", periods=9, freq="Q")
    text = pd.Series(quarters.strftime(layout))
    assert looks_like_dates(text)
    np.testing.assert_array_equal(dates(text).clock, quarters.start_time)


@pytest.mark.parametrize("label", ["May", "Q1", "Mark 2000", "site 1990", "Jan 12"])
def test_labels_are_not_dates(label):
    assert not looks_like_dates(pd.Series([label]))


@pytest.mark.parametrize("layout", ["%Y%m", "%Y%m%d"])
@pytest.mark.parametrize("kind", [int, float, str])
def test_dates_written_as_numbers_are_to_be_converted(layout, kind):
    data = pd.DataFrame({"time": MONTHS.strftime(layout).astype(kind), "state": STATES, "y": Y})
    for call in (
        lambda: CHAIN.fit(data),
        lambda: pse.GaussianAR1("y ~ 1", time="time").fit(data),
        lambda: pse.GEV("y ~ time").fit(data),
        lambda: pse.block_maxima(data.set_index("time")["y"]),
    ):
        with pytest.raises(pse.InputError, match=f'to_datetime.*format="{layout}"'):
            call()
    data["time"] = pd.to_datetime(data["time"].astype("Int64").astype("string"), format=layout)
    assert list(data["time"]) == list(MONTHS)


def test_numbers_that_only_resemble_dates_can_be_declared():
    data = pd.DataFrame({"time": range(200001, 200013), "state": STATES[:12], "y": Y[:12]})
    assert_frame_equal(
        pse.MarkovChain(["a", "b"], step=1).fit(data, seed=1).draws(),
        CHAIN.fit(data.assign(time=range(12)), seed=1).draws(),
    )
    assert len(pse.GEV("y ~ I(1 * time)").prepare(data).rows) == 12


def test_a_date_stands_only_for_a_date_or_a_calendar_year():
    years = np.arange(1960, 2020)
    starts = pd.to_datetime(years.astype(str))
    fits = [
        pse.GEV("y ~ t").fit(pd.DataFrame({"t": t, "y": Y}), **QUICK)
        for t in ((starts - pd.Timestamp("1899-12-30")).days, starts, years)
    ]
    with pytest.raises(pse.InputError, match="fitted as numbers, from 21916 to 43466"):
        fits[0].return_level(10, at={"t": "2010-01-01"})
    asked = zip(fits, [40179, "2010-01-01", "2010-01-01"], strict=True)
    levels = [fit.return_level(10, at={"t": t})["median"].item() for fit, t in asked]
    assert levels == pytest.approx([levels[0]] * 3, abs=0.2)
