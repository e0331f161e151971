"""USGS files, periods of history, low floods, and yearly chances in place of periods."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.extremes.records.low_outliers import low_flood_threshold, p_values

# U.S. Geological Survey, Orestimba Creek near Newman, California; public domain.
ORESTIMBA = Path(__file__).parent.parent / "data" / "usgs_11274500.rdb"
QUICK = {"seed": 1, "method": "importance"}
HEADER = "# A comment\nagency_cd\tsite_no\tpeak_dt\tpeak_va\tpeak_cd\tyear_last_pk\n"
HEADER += "5s\t15s\t10d\t8s\t33s\t4s\n"
FLOWS = stats.genextreme.rvs(-0.1, 1000, 300, 40, random_state=1).round()
GAUGED = [f"{1951 + at}-03-01\t{flow:.0f}" for at, flow in enumerate(FLOWS)]


def written(folder, rows, site="0123"):
    path = folder / "peaks.rdb"
    path.write_text(HEADER + "".join(f"USGS\t{site}\t{row}\n" for row in rows))
    return path


def test_each_code_is_read_for_what_it_means(tmp_path):
    odd = [
        "1913-00-00\t5000\t7,Bm\t1880",
        "1927-10-01\t4000\t2,7",
        "1937-01\t\t7",
        *GAUGED,
        "1991-09-30\t300\t4",
        "1991-12-30\t2500\t6,8",
        "1993-04-01\t9000\t3",
    ]
    peaks = pse.read_usgs_peaks(written(tmp_path, odd))
    assert list(peaks) == ["year", "flow", "low", "high", "historic", "codes"]
    table = peaks.set_index("year")
    assert table.index[table["historic"]].tolist() == [1913, 1928, 1937]
    assert table.index[table["flow"].isna()].tolist() == [1937, 1991, 1992, 1993]
    assert (table.loc[1991, "high"], table.loc[1992, "low"]) == (300, 2500)
    assert peaks.attrs["history"] == {
        "start": [1881, 1914, 1929, 1938],
        "end": [1912, 1927, 1936, 1950],
        "threshold": [5000, 4000, 4000, 4000],
    }

    history = pd.DataFrame({"years": [32, 35], "threshold": [5000, 4000]})
    by_hand = pse.GEV("flow ~ 1", bounds=("low", "high"), history=history).mle(
        peaks[["flow", "low", "high"]]
    )
    assert pse.GEV("flow ~ 1").mle(peaks).log_likelihood == pytest.approx(by_hand.log_likelihood)
    assert "affected by regulation" in repr(pse.GEV("flow ~ 1").fit(peaks, **QUICK))

    lost = pd.DataFrame(peaks.to_dict("list"))
    with pytest.raises(pse.InputError, match=r'history=peaks.attrs\["history"\]'):
        pse.GEV("flow ~ 1").fit(lost)
    mended = pse.GEV("flow ~ 1", history=peaks.attrs["history"]).mle(lost)
    assert mended.log_likelihood == pytest.approx(by_hand.log_likelihood)
    with pytest.raises(pse.InputError, match="peaks of 1913, which have been dropped"):
        pse.GEV("flow ~ 1").fit(peaks.query("year > 1920"))
    gauged = pse.GEV("flow ~ 1").mle(peaks.query("1950 < year < 1991"))
    assert gauged.log_likelihood == pytest.approx(
        pse.GEV("flow ~ 1").mle(pd.DataFrame({"flow": FLOWS})).log_likelihood
    )


def test_a_file_that_is_cut_short_or_of_another_kind_is_refused(tmp_path):
    path, text = tmp_path / "peaks.rdb", ORESTIMBA.read_text()
    for content, message in [
        (text[: text.index("1935-04-08") + 14], "cut short"),
        (text[:2000], "not a USGS file"),
        ("<html>No sites were found.</html>", "not a USGS file"),
        (text.replace("1935-04-08", "4/8/1935"), "from a spreadsheet"),
        (text.replace("11274500\t1935", "11274501\t1935"), "Download a file for each"),
    ]:
        path.write_text(content)
        with pytest.raises(pse.InputError, match=message):
            pse.read_usgs_peaks(path)


def test_the_low_floods_of_orestimba_are_those_of_bulletin_17c():
    peaks = pse.read_usgs_peaks(ORESTIMBA).query("year <= 2013")
    fit = pse.GEV("flow ~ 1", censor_below="mgbt").fit(peaks, **QUICK)
    assert "30 low value(s) are known only to lie under 782" in repr(fit)
    level = fit.return_level(aep=0.01).iloc[0]
    assert level["lower"] < 13_820 < level["upper"]
    by_hand = peaks[["flow"]].assign(low=np.where(peaks["flow"] < 782, 0, np.nan))
    by_hand["high"] = by_hand["low"] + 782
    same = pse.GEV("flow ~ 1", bounds=("low", "high")).fit(by_hand, **QUICK)
    pd.testing.assert_frame_equal(same.draws(), fit.draws())


@pytest.mark.parametrize(("size", "rank"), [(30, 1), (30, 15), (80, 5)])
def test_the_tests_p_values_match_simulation(size, rank):
    ordered = np.sort(np.random.default_rng(size).standard_normal((40_000, size)))
    larger = ordered[:, rank:]
    statistics = (ordered[:, rank - 1] - larger.mean(axis=1)) / larger.std(axis=1, ddof=1)
    chances = np.array([0.005, 0.1, 0.5])
    found = p_values(np.quantile(statistics, chances), np.full(3, rank), size)
    # The published approximation is least exact at the median of a short record.
    np.testing.assert_allclose(found, chances, rtol=0.1, atol=0.003)


def test_a_p_value_matches_that_of_the_mgbt_package():
    # Its manual gives RthOrderPValueOrthoT(58, 2, -3.561143) as 0.001000002.
    assert p_values(np.array([-3.561143]), np.array([2]), 58) == pytest.approx(0.001, abs=1e-6)


def test_floods_with_no_low_outlier_are_left_alone():
    flows = 10 ** stats.norm.ppf((np.arange(40) + 0.5) / 40, 3, 0.2)
    assert low_flood_threshold(flows) is None
    assert low_flood_threshold(np.append(flows[2:], [0, 1])) == flows[2]


def test_periods_count_each_year_once_with_or_without_a_trend():
    data = pd.DataFrame({"year": [1920, *range(1951, 1991)], "flow": [5000, *FLOWS]})
    periods = {"start": [1900, 1931], "end": [1930, 1960], "threshold": [4000, 3000]}
    years = [year for year in range(1900, 1951) if year != 1920]
    listed = pd.DataFrame(
        {"year": years, "threshold": np.where(np.array(years) > 1930, 3000, 4000)}
    )
    for formula in ("flow ~ 1", "flow ~ year"):
        found, expected = (pse.GEV(formula, history=h).mle(data) for h in (periods, listed))
        assert found.log_likelihood == pytest.approx(expected.log_likelihood)
    with pytest.raises(pse.InputError, match="overlap in 1930"):
        pse.GEV("flow ~ 1", history=periods | {"start": [1900, 1930]})
    with pytest.raises(pse.InputError, match="needs its year"):
        pse.GEV("flow ~ 1", history=periods).fit(data[["flow"]])


def test_a_yearly_chance_is_one_over_the_period(trend_fit):
    by_chance = trend_fit.return_level(aep=[0.1, 0.01], at={"year": 1990})
    by_period = trend_fit.return_level([10, 100], at={"year": 1990})
    assert by_chance["aep"].tolist() == [0.1, 0.01]
    pd.testing.assert_frame_equal(by_chance.drop(columns="aep"), by_period.drop(columns="period"))
    with pytest.raises(pse.InputError, match="either periods or aep"):
        trend_fit.return_level(100, aep=0.01)
