"""Slips in new and held-out rows are refused, or treated as a fit treats them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from studies.records import ar1_errors

RNG = np.random.default_rng(0)
ALL = pd.DataFrame({"t": np.arange(60.0), "y": ar1_errors(60, 0.8, RNG)})
ALL["state"] = np.where(ALL["y"] > 0, "a", "b")
DATA, TEST = ALL[:50], ALL[50:]
QUICK = {"seed": 1, "method": "importance", "draws": 100}
MODEL = pse.GaussianAR1("y ~ 1", time="t")


@pytest.fixture(scope="module")
def additive():
    return MODEL.fit(DATA, **QUICK)


@pytest.fixture(scope="module")
def chain():
    return pse.MarkovChain(["a", "b"], time="t").fit(DATA, seed=1, draws=100)


def test_spaces_around_the_observations_name_are_refused(additive, chain):
    for predict in (lambda rows: additive.predict(rows, kind="conditional"), chain.predict):
        spaced = TEST.rename(columns={"y": "y ", "state": "state "})
        with pytest.raises(pse.InputError, match=r"has spaces around it.*str\.strip"):
            predict(spaced)
        spaced.columns = spaced.columns.str.strip()
        assert_frame_equal(predict(spaced), predict(TEST))


def test_a_time_that_is_a_code_is_refused(additive):
    coded = DATA.assign(t=DATA["t"].mask(DATA.index == 7, -9999))
    for model in (MODEL, pse.MarkovChain(["a", "b"], time="t")):
        with pytest.raises(pse.InputError, match=r"-9999\.0 in row 7.*code for missing data"):
            model.fit(coded)
    with pytest.raises(pse.InputError, match="drop those rows"):
        MODEL.fit(coded, missing={"t": [-9999]})
    assert MODEL.prepare(coded.drop(7)).record.gaps.max() == 2
    real = MODEL.fit(coded, missing={"t": []}, **QUICK)
    assert real.prepared.record.gaps.max() == 9999
    assert real.simulate(draws=1).shape == (1, 50)
    with pytest.raises(pse.InputError, match="code for missing data"):
        additive.score(TEST.head(1).assign(t=-9999))


def test_serial_dates_in_new_rows_are_converted():
    days = pd.date_range("2022-12-01", periods=50)
    fit = pse.GaussianAR1("y ~ day", time="t").fit(DATA.assign(day=days), **QUICK)
    data = pd.DataFrame({"day": [44926]})
    with pytest.raises(pse.InputError, match="Excel's serial dates") as refusal:
        fit.predict(data)
    line = str(refusal.value).split("convert them with ")[1].split(". If")[0]
    exec(line, {"data": data, "pd": pd})
    assert_frame_equal(fit.predict(data), fit.predict({"day": pd.Timestamp("2022-12-31")}))
    real = pd.DataFrame({"day": [44926]})
    real.attrs["codes_declared"] = ["day"]
    with pytest.warns(pse.ExtrapolationWarning):
        assert fit.predict(real).notna().all(axis=None)


def test_wholly_empty_rows_are_dropped(additive, chain):
    padded = TEST.reindex([*TEST.index[:3], 98, *TEST.index[3:], 99])
    for fit in (additive, chain):
        assert_frame_equal(fit.score(padded), fit.score(TEST))
        assert_frame_equal(fit.score_summary(padded), fit.score_summary(TEST))
        assert fit.pit(padded).equals(fit.pit(TEST))
    assert additive.simulate(padded, seed=1).equals(additive.simulate(TEST, seed=1))
    assert_frame_equal(additive.snapshot(padded, seed=1), additive.snapshot(TEST, seed=1))
    assert_frame_equal(*(additive.predict(rows, kind="conditional") for rows in (padded, TEST)))


def test_rows_of_which_none_can_be_scored_are_refused(additive, chain):
    for fit in (additive, chain):
        for method in (fit.score, fit.score_summary, fit.pit):
            with pytest.raises(pse.InputError, match=r"No row of test|has no transition"):
                method(TEST.assign(y=np.nan, state=None))


def test_a_summary_cites_labels_and_clusters_whatever_the_index():
    panel = ALL.assign(id=np.arange(60) % 3)
    fit = pse.GaussianAR1("y ~ 1", time="t", series="id").fit(panel[:50], **QUICK)
    test = panel[50:]
    with pytest.raises(pse.InputError, match="in row 53"):
        fit.score_summary(test.assign(y=test["y"].mask(test.index == 53, np.inf)))
    lpd = fit.score(test)["lpd"]
    totals = (lpd - lpd.mean()).groupby(test["id"]).sum()
    for rows in (test, test.set_axis([0, 1] * 5), test.set_index(["id", "t"])):
        se = fit.score_summary(rows).at["lpd", "se"]
        assert se == pytest.approx(np.sqrt(1.5 * (totals**2).sum()) / 10)
