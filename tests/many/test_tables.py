import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from tests.many.stations import LEVELS, MODEL, stations
from tests.oracles import drawn_texts


@pytest.fixture(scope="module")
def many():
    return pse.fit_many(MODEL, stations(), by="site", seed=1)


def test_the_tables_are_those_of_each_series_own_fit(many):
    fit = many["s07"]
    assert (len(many), fit.method, len(fit.data)) == (24, "importance", 37)
    assert many.summary().index.names == ["site", "parameter"]
    assert_frame_equal(many.summary().loc["s07"], fit.summary())
    assert_frame_equal(
        many.return_level(**LEVELS).loc["s07"].reset_index(drop=True), fit.return_level(**LEVELS)
    )
    assert_frame_equal(
        MODEL.fit(stations().query("site == 's07'"), seed=fit.seed, method="importance").draws(),
        fit.draws(),
    )
    assert many.diagnostics.loc["s07", ["status", "ess"]].tolist() == [
        "ok",
        fit.diagnostics.min_ess,
    ]
    assert "24 ok" in repr(many)


def test_neither_order_nor_company_matters(many):
    others = stations().query("site > 's10'").sample(frac=1, random_state=0)
    assert_frame_equal(
        pse.fit_many(MODEL, others, by="site", seed=1).summary(),
        many.summary().loc["s11":],
        check_exact=True,
    )


def test_a_run_too_large_to_keep_gives_the_same_answers(many, monkeypatch):
    monkeypatch.setattr("pystanevt.many.run._NUMBERS_KEPT", 0)
    lean = pse.fit_many(MODEL, stations(), by="site", seed=1, **LEVELS)
    assert not any(outcome.fit for outcome in lean._outcomes)
    assert_frame_equal(lean["s03"].draws(), many["s03"].draws(), check_exact=True)
    assert_frame_equal(
        lean.return_level(50, at={"year": 1990}), many.return_level(50, at={"year": 1990})
    )
    monkeypatch.setattr("pystanevt.many.results.run_job", lambda *_: pytest.fail("fitted again"))
    assert_frame_equal(lean.return_level(**LEVELS), many.return_level(**LEVELS))


def test_a_bad_series_spoils_no_other(many, monkeypatch):
    data = stations().astype({"y": object}).reset_index(drop=True)
    data.loc[data["site"] == "s01", "y"] = 5.0
    data.loc[data.index[data["site"] == "s02"][3], "y"] = -9999
    data.loc[data["site"] == "s03", "y"] = np.nan
    read = pse.GEV.prepare
    monkeypatch.setattr(
        pse.GEV,
        "prepare",
        lambda self, rows: 1 / 0 if "s04" in set(rows["site"]) else read(self, rows),
    )
    with pytest.warns(pse.ConvergenceWarning, match="3 refused, 1 failed"):
        spoilt = pse.fit_many(MODEL, data, by="site", seed=1)
    for site, reason in {
        "s01": "constant",
        "s02": "-9999",
        "s03": "too few",
        "s04": "ZeroDivision",
    }.items():
        assert reason in spoilt.diagnostics.loc[site, "reason"]
    assert_frame_equal(
        spoilt.summary(), many.summary().drop(["s01", "s02", "s03", "s04"]), check_exact=True
    )
    assert len(spoilt.return_level(**LEVELS)) == 40


def test_every_family_can_be_fitted():
    weather = pse.datasets.seattle().assign(
        period=lambda t: t["date"].dt.year // 2, wet=lambda t: (t["precipitation"] > 0) * 1
    )
    models = {
        "exact": pse.MarkovChain([0, 1], state="wet", time="date"),
        "importance": pse.GaussianAR1("tmax ~ s(date, bs='cc', period=1)", time="date"),
        "nuts": pse.GPD("precipitation ~ 1", threshold=10),
    }
    for method, model in models.items():
        many = pse.fit_many(
            model, weather, by="period", seed=1, method="nuts" if method == "nuts" else "auto"
        )
        assert many.diagnostics["method"].to_dict() == {1006: method, 1007: method}


def test_the_plots(many):
    levels = many.return_level(**LEVELS)
    assert {"lon", "shape"} <= set(drawn_texts(many.plot_map("shape", x="lon", y="lat")))
    assert "importance" in drawn_texts(many.plot_map("method", x="lon", y="lat"))
    assert "year = 2020, period = 100" in drawn_texts(many.plot_map(levels, x="lon", y="lat"))
    assert "s07" in drawn_texts(many.plot_intervals(levels))
    drawn = many.plot_intervals("shape").data.set_index("series")["upper"]
    assert drawn["s07"] == many.summary().loc[("s07", "shape"), "q97.5"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": None}, "by must name"),
        ({"model": pse.GEV("flow ~ 1")}, "No series could be fitted. There is no column 'flow'"),
        ({"periods": 100}, "depend on 'year'"),
        ({"workers": 0}, "workers must be"),
        ({"client": "tcp"}, "dask.distributed"),
        ({"data": pd.DataFrame({"site": ["a", None], "y": 1, "year": 1})}, "have no site"),
    ],
)
def test_refusals(settings, message, no_sampling):
    with pytest.raises(pse.InputError, match=message):
        pse.fit_many(**{"model": MODEL, "data": stations(), "by": "site"} | settings)
