import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pystanevt as pse
from studies.records import gauge_record

DAYS = gauge_record(6, "D", np.random.default_rng(0))


def test_water_years_run_from_october():
    table = pse.block_maxima(DAYS, months="water year").set_index("year")
    expected = DAYS.groupby(DAYS.index.year + (DAYS.index.month >= 10)).max()
    assert table["y"].to_dict() == expected.loc[2016:2020].to_dict()


@pytest.mark.parametrize(("step", "days", "rows"), [("D", 5, 5), ("h", 0.25, 6), ("h", 2, 48)])
@pytest.mark.parametrize("statistic", ["sum", "mean"])
def test_windows_equal_pandas(step, days, rows, statistic):
    series = gauge_record(3, step, np.random.default_rng(1))
    series.iloc[[series.argmax() - 1, 400]] = np.nan
    rolled = getattr(series.rolling(rows), statistic)()
    for table in (series, series.dropna()):
        found = pse.block_maxima(table, days=days, statistic=statistic, minima=statistic == "mean")
        by_year = rolled.groupby(rolled.index.year)
        np.testing.assert_allclose(
            found["y"], by_year.min() if statistic == "mean" else by_year.max()
        )


def test_windows_stay_inside_their_season():
    series = pd.Series(1.0, DAYS.index)
    series["2017-06-25":"2017-07-01"] = 50
    for record in (series, series[series.index.month == 7]):
        table = pse.block_maxima(record, months=[7], days=10)
        assert (table["value"].tolist(), table["coverage"].min()) == ([10, 10, 59, 10, 10, 10], 1)


def test_an_irregular_record_gives_time_weighted_means():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2020") + pd.to_timedelta(np.sort(rng.uniform(0, 366, 9000)), "D")
    series = pd.Series(np.where((times >= "2020-05-01") & (times < "2020-05-04"), 5.0, 1.0), times)
    assert pse.block_maxima(series, days=6, statistic="mean")["value"].item() == pytest.approx(
        3, abs=0.1
    )
    peaks = pse.peaks_over_threshold(series, 2)
    assert (len(peaks), peaks.attrs["years"]) == (1, pytest.approx(1, abs=0.05))


def test_the_r_largest_are_separate_events():
    series = pd.Series(0.0, DAYS.index)
    series[["2015-03-01", "2015-03-03", "2015-03-05", "2015-09-09"]] = 9, 8, 7, 6
    table = pse.block_maxima(series, largest=3)
    assert table.query("year == 2015")[["value", "rank"]].to_numpy().tolist() == [
        [9, 1],
        [7, 2],
        [6, 3],
    ]
    assert pse.block_maxima(series, largest=2, decluster=False)["value"][:2].tolist() == [9, 8]
    with pytest.raises(pse.InputError, match='block="year"'):
        pse.GEV("value ~ 1").fit(table)


@given(st.integers(0, 1000), st.integers(1, 6), st.booleans())
def test_runs_declustering_equals_a_plain_loop(seed, run, minima):
    series = gauge_record(1, "D", np.random.default_rng(seed)).round(1)
    sign, clusters, quiet = -1 if minima else 1, [], run
    for time, value in series.items():
        if value > 1.5 and quiet >= run:
            clusters.append([])
        quiet = 0 if value > 1.5 else quiet + 1
        if value > 1.5:
            clusters[-1].append((value, -time.value))
    found = pse.peaks_over_threshold(
        sign * series.sample(frac=1, random_state=0), sign * 1.5, decluster=run, minima=minima
    )
    assert list(zip(sign * found["y"], [-t.value for t in found["time"]], strict=True)) == [
        *map(max, clusters)
    ]
    assert found["exceedances"].tolist() == [*map(len, clusters)]


def test_a_threshold_may_vary_by_row():
    level = pd.Series(np.where(DAYS.index.year < 2018, 2.0, 99), DAYS.index)
    found = pse.peaks_over_threshold(DAYS[::-1], level[::-1], decluster=False)
    assert found["y"].tolist() == DAYS[level < DAYS].tolist()


def test_the_extremal_index_of_moving_maxima_is_one_over_the_window():
    noise = pd.Series(
        np.random.default_rng(0).random(70_000), pd.date_range("1820", periods=70_000)
    )
    found = pse.extremal_index(noise.rolling(4).max(), 0.995)
    np.testing.assert_allclose(found, 0.25, atol=0.03)
    assert pse.extremal_index(noise, 0.995).min() > 0.9


def test_the_audit_lists_gaps_part_years_and_what_was_left_out():
    series = DAYS["2015-03-01":].drop(DAYS["2017-02-01":"2017-02-10"].index)
    series["2019-12-31"] = np.nan
    table = pse.audit(series).astype({"start": str, "end": str})
    assert table.drop(columns="coverage").to_numpy().tolist() == [
        [2015, "left out", "2015-01-01", "2016-01-01", 59],
        [2015, "gap", "2015-01-01", "2015-03-01", 59],
        [2017, "part year", "2017-01-01", "2018-01-01", 10],
        [2017, "gap", "2017-02-01", "2017-02-11", 10],
        [2019, "part year", "2019-01-01", "2020-01-01", 1],
        [2019, "gap", "2019-12-31", "2020-01-01", 1],
    ]
    assert pse.audit(DAYS).empty


def test_sums_do_not_grow_when_a_gauge_changes_its_step():
    daily = pd.Series(24.0, pd.date_range("1990", "2009-12-31"))
    finer = pd.Series(6.0, pd.date_range("2010", "2011-12-31 18:00", freq="6h"))
    assert set(pse.block_maxima(pd.concat([daily, finer]), days=2)["value"]) == {48}
