"""What the record functions note on their tables, and what they ask before they go on."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.extremes.records.record import Record
from pystanevt.inputs.columns import as_table


def noise(times, seed=0):
    return pd.Series(np.random.default_rng(seed).gumbel(10, 1, len(times)), times, name="y")


def grid_of(*cells):
    return xr.concat([cell.rename_axis("time").to_xarray() for cell in cells], "lat").assign_coords(
        lat=10.5 + np.arange(len(cells))
    )


DAYS = noise(pd.date_range("1980", "2019-12-31", name="date"))


def test_tables_say_what_they_hold():
    assert pse.block_maxima(DAYS).attrs == {"left_out": {}, "extreme": {"y": "maximum"}}
    lows = pse.block_maxima(DAYS, minima=True, days=3)
    assert (lows.attrs["extreme"], lows.attrs["days"]) == ({"y": "minimum"}, 3)
    troughs = pse.peaks_over_threshold(DAYS, 8.5, minima=True)
    said = {"extreme": {"y": "minimum"}, "threshold": 8.5, "years": 40, "peaks": len(troughs)}
    assert troughs.attrs == said | {"run_days": pytest.approx(3.1)}
    assert "threshold" not in pse.peaks_over_threshold(DAYS, DAYS * 0 + 15).attrs
    grid = pse.block_maxima(grid_of(DAYS, DAYS), minima=True, days=3)
    assert grid.attrs == {"extreme": "minimum", "days": 3}
    assert as_table(grid.sel(lat=10.5)).attrs == {"extreme": {"y": "minimum"}, "days": 3}


@pytest.mark.parametrize(
    "convert",
    [
        lambda s: s.reset_index(),
        lambda s: s.to_frame(),
        lambda s: pl.from_pandas(s.reset_index()),
        lambda s: s.astype("Sparse[float]"),
        lambda s: pd.concat({"a": s}, names=["site"]),
        lambda s: s.to_xarray(),
    ],
)
def test_every_kind_of_series_gives_the_same_peaks(convert):
    assert_frame_equal(
        pse.peaks_over_threshold(convert(DAYS), 15),
        pse.peaks_over_threshold(DAYS, 15),
        check_dtype=False,
    )


def test_members_keep_their_own_years():
    runs = pd.concat({1: DAYS, 2: noise(DAYS.index, 1)["1980-06":]}, names=["run"])
    with pytest.raises(pse.InputError, match=r"xs\(1, level='run'\).*member='run'"):
        pse.block_maxima(runs)
    assert_frame_equal(pse.block_maxima(runs.xs(1, level="run")), pse.block_maxima(DAYS))
    expected = runs.groupby(["run", runs.index.get_level_values("date").year]).max().drop((2, 1980))
    for data in (runs, runs.reset_index()):
        table = pse.block_maxima(data, member="run")
        assert table.set_index(["run", "year"])["y"].to_dict() == expected.to_dict()
        assert list(table.attrs["left_out"]) == [(2, 1980)]


def test_months_are_listed_in_the_order_of_their_season():
    with pytest.raises(pse.InputError, match=r"months=\(12, 1\).*range\(1, 13\)"):
        pse.block_maxima(DAYS, months=(1, 12))
    assert_frame_equal(pse.block_maxima(DAYS, months=range(1, 13)), pse.block_maxima(DAYS))
    winters = DAYS["1980-12":"1990-02"].loc[lambda s: s.index.month.isin([12, 1, 2])]
    with pytest.raises(pse.InputError, match=r"months=\(12, 1, 2\)"):
        pse.peaks_over_threshold(winters, 14)
    assert pse.peaks_over_threshold(winters, 14, months=(12, 1, 2)).attrs["years"] == 10


@pytest.mark.parametrize("calendar", ["360_day", "noleap", "all_leap", "julian"])
@pytest.mark.parametrize("months", [None, (7, 8), (2, 3)])
def test_complete_years_of_a_model_s_calendar_are_complete(calendar, months):
    times = xr.date_range("1898", "1905", calendar=calendar, use_cftime=True, inclusive="left")
    assert list(pse.block_maxima(noise(times), months=months)["coverage"]) == [1] * 7
    gap = pse.audit(noise(times.delete(40)), months=months).query("kind == 'gap'")
    assert list(gap["days"]) == ([] if months == (7, 8) else [1])


def test_high_waters_stamped_to_the_hour_are_complete():
    times = pd.Timestamp("1980") + pd.to_timedelta(np.arange(706 * 20) * 12.4206, "h")
    tides = noise(times.round("h"))[:"1999"]
    assert set(pse.block_maxima(tides)["coverage"]) == {1}
    lacking = pse.block_maxima(tides.drop(tides.index[100:120]))["coverage"]
    assert lacking[0] == pytest.approx(1 - 20 / 706, abs=0.001)


@pytest.mark.parametrize("days", [1 / 24, 1.5])
def test_years_that_were_read_too_seldom_for_a_window_are_left_out(days):
    hours = pd.date_range("2003", "2004-12-31 23:00", freq="h")
    table = pse.block_maxima(noise(pd.date_range("2000", "2002-12-31").append(hours)), days=days)
    assert list(table["year"]) == [2003, 2004]
    assert list(table.attrs["left_out"]) == [2000, 2001, 2002]


@pytest.mark.parametrize("holidays", [0, 9 / 261])
@pytest.mark.parametrize("blank_weekends", [False, True])
def test_a_record_of_weekdays_is_asked_about_its_weekends(holidays, blank_weekends):
    weekend = DAYS.index.day_of_week > 4
    series = DAYS.mask(weekend)[weekend | (np.random.default_rng(1).random(len(DAYS)) >= holidays)]
    series = series if blank_weekends else series.dropna()
    for call in (pse.block_maxima, pse.audit, lambda s: pse.peaks_over_threshold(s, 14)):
        with pytest.raises(pse.InputError, match=r"Saturdays or Sundays.*weekends=False"):
            call(series)
    years = [
        pse.peaks_over_threshold(series, 14, weekends=said).attrs["years"] for said in (False, True)
    ]
    assert years == pytest.approx([40, series.count() / 365.25], rel=0.002)
    maxima = pse.block_maxima(series, weekends=False)
    assert list(maxima["y"]) == list(series.groupby(series.index.year).max())


def test_weekends_do_not_excuse_other_gaps():
    series = DAYS[DAYS.index.day_of_week < 5]
    broken = series.drop(series["1990-03":"1990-08"].index)
    coverage = pse.block_maxima(broken, weekends=False, part_blocks="drop").attrs["left_out"]
    assert coverage == {1990: pytest.approx(0.5, abs=0.02)}
    with pytest.raises(pse.InputError, match="all seven days"):
        pse.block_maxima(DAYS, weekends=False)
    with pytest.raises(pse.InputError, match=r"rolling\(3\)"):
        pse.block_maxima(series, weekends=False, days=3)
    assert len(pse.block_maxima(series.rolling(3).sum(), weekends=False)) == 40
    assert Record.of(series[series > 14], None).lists_events  # peaks are asked nothing


@pytest.mark.parametrize("sign", [1, -1])
def test_the_record_is_not_dropped_with_its_part_year(sign):
    series = DAYS.copy()
    series["2005-08-29"], series["2005-08-30":"2005-12-31"] = 40, np.nan
    series, options = sign * series, {"minima": sign < 0}
    with pytest.raises(pse.InputError, match=rf"{sign * 40}, is in 2005.*part_blocks="):
        pse.block_maxima(series, **options)
    assert list(pse.block_maxima(series, part_blocks="drop", **options).attrs["left_out"]) == [2005]
    kept = pse.block_maxima(series, part_blocks="keep", **options).set_index("year")
    assert kept.loc[2005, "y"] == sign * 40
    assert kept.loc[2005, "share"] == pytest.approx(241 / 365, abs=0.1)
    assert set(kept["share"].drop(2005)) == {1}

    grid = grid_of(sign * DAYS, series)
    with pytest.raises(pse.InputError, match=r"cell lat=11\.5.*part_blocks="):
        pse.block_maxima(grid, **options)
    cell = pse.block_maxima(grid.chunk(lat=1), part_blocks="keep", **options).sel(lat=11.5)
    assert_frame_equal(as_table(cell)[["y", "share"]], kept[["y", "share"]])
    assert pse.GEV("y ~ 1").prepare(as_table(cell)).sample.settings.share == "share"


def test_a_share_is_of_the_season_in_which_extremes_fall():
    series = DAYS + 20 * DAYS.index.month.isin([7, 8])
    series["1990-01":"1990-06"] = series["1991-08":"1991-12"] = series["1992-06":"1992-09"] = np.nan
    table = pse.block_maxima(series, part_blocks="keep")
    shares = table.set_index("year")["share"]
    assert list(shares[[1990, 1991]]) == pytest.approx([1, 0.5], abs=0.1)
    assert list(table.attrs["left_out"]) == [1992]
    with pytest.raises(pse.InputError, match="leave out min_coverage"):
        pse.block_maxima(series, part_blocks="keep", min_coverage=0.5)


def test_codes_can_be_declared_and_a_grid_names_their_cell():
    coded = DAYS.mask(DAYS.index == "1999-05-05", 9999 * 0.1)
    expected = list(pse.block_maxima(DAYS)["y"])
    with pytest.raises(pse.InputError, match=r"cell lat=11\.5.*1999-05-05.*missing="):
        pse.block_maxima(grid_of(DAYS, coded))
    assert list(pse.block_maxima(grid_of(DAYS, coded), missing={"y": [999.9]})[1]) == expected
    assert list(pse.block_maxima(coded, missing={"y": [999.9]})["y"]) == expected
    assert pse.peaks_over_threshold(coded, 15, missing=999.9)["y"].max() == DAYS.max()
    assert len(pse.audit(coded, missing=999.9)) == 2
    # What was declared real stays so in the model.
    for real in (pse.block_maxima(coded, missing=[]), pse.block_maxima(grid_of(coded), missing=[])):
        assert pse.GEV("y ~ 1").prepare(as_table(real)).rows["y"].max() > 999
