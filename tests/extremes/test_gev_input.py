"""What a GEV refuses, and what it takes in its stride."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from tests.oracles import drawn_texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": {"shap": pse.Normal(0, 1)}}, "Did you mean 'shape'"),
        ({"prior": {"location[Intercept]": pse.Normal(0, 1)}}, r"location\[centre\]"),
        ({"prior": {"shape": 0}}, "pse.Fixed"),
        ({"prior": {"shape": pse.Uniform(2, 3)}}, "no room"),
        ({"prior": {"scale": pse.Fixed(1), "log_scale[Intercept]": pse.Fixed(0)}}, "not to both"),
        ({"prior": {"scale": pse.Fixed(1)}, "scale": "~ year"}, r"log_scale\[centre\]"),
        ({"scale": "tmax ~ year"}, "no response"),
        ({"minima": "no"}, "True or False"),
        ({"blocks_per_year": 0}, "above 0"),
    ],
)
def test_a_bad_model_is_refused_when_built(options, message):
    with pytest.raises(pse.InputError, match=message):
        pse.GEV("tmax ~ year", **options)


@pytest.mark.parametrize(
    ("formula", "change", "message"),
    [
        ("tmax ~ 1", lambda d: d.head(3), "too few"),
        ("tmax ~ 1", lambda d: d.assign(tmax=5), "constant"),
        ("tmax ~ 1", lambda d: d.assign(tmax=np.nan), "'tmax' is empty"),
        ("tmax ~ year", lambda d: d.assign(year=1.1), "year is constant"),
        ("tmax ~ year", lambda d: d.assign(tmax=d["year"] * 2), "exactly"),
        (
            "tmax ~ year + age",
            lambda d: d.assign(age=2020 - d["year"]),
            "age is collinear with 'year'",
        ),
        (
            "tmax ~ year",
            lambda d: d.assign(year=d["year"].mask(d.index == 4, 9999)),
            "9999 in row 4",
        ),
        ("tmax ~ C(year)", lambda d: d, "43 rows are too few"),
        ("tmax ~ log(year - 1948)", lambda d: d, "not a finite number in rows 0"),
        ("tmax ~ 1", lambda d: d.iloc[np.arange(100_001) % 43], "block_maxima"),
        (
            "tmax ~ C(id)",
            lambda d: d.iloc[np.arange(900) % 43].assign(id=range(900)),
            "limit is 500",
        ),
    ],
)
def test_unusable_data_are_refused(maxima, formula, change, message, no_sampling):
    with pytest.raises(pse.InputError, match=message):
        pse.GEV(formula).fit(change(maxima))


def test_a_missing_covariate_is_left_out_and_keeps_its_place(maxima, trend_fit):
    holed = maxima.assign(year=maxima["year"].mask(maxima.index == 1))
    assert "Left out 1 row(s) where a covariate is missing" in repr(
        trend_fit.model.fit(holed, seed=1)
    )
    for table in (trend_fit.predict, trend_fit.score):
        assert table(holed).iloc[1].isna().all()
        assert_frame_equal(table(holed).drop(1), table(maxima).drop(1))
    assert list(trend_fit.simulate(holed.head(3)).isnull().all("sample")) == [False, True, False]


def test_a_code_in_new_rows_is_judged_by_the_fitted_ones(trend_fit):
    with pytest.raises(pse.InputError, match="-9999"):
        trend_fit.score(pd.DataFrame({"year": [1991], "tmax": [-9999]}))


def test_an_unseen_level_is_refused(maxima):
    data = maxima.assign(phase=np.resize(["wet", "dry"], 43))
    fit = pse.GEV("tmax ~ phase").fit(data, seed=1)
    with pytest.raises(pse.InputError, match=r"'damp'.*'dry', 'wet'"):
        fit.return_level(10, at={"phase": "damp"})


def test_odd_names_work_and_are_drawn_as_text(maxima, trend_fit):
    odd = maxima.rename(columns={"tmax": "$a_$ max", "year": unicodedata.normalize("NFD", "année")})
    fit = pse.GEV("`$a_$ max` ~ année").fit(odd.set_index(odd.columns[0]), seed=1)
    np.testing.assert_array_equal(fit.draws(), trend_fit.draws())
    assert {r"\$a_\$ max", "année"} <= set(drawn_texts(fit.plot_predictive()))


@pytest.mark.parametrize(
    "form", [pd.to_datetime, lambda y: pd.PeriodIndex(y, freq="Y"), lambda y: y + "-01-01"]
)
def test_dates_as_a_covariate_count_in_years(maxima, trend_fit, form):
    dated = maxima.assign(year=form(maxima["year"].astype(str)))
    assert_frame_equal(trend_fit.model.fit(dated, seed=1).draws(), trend_fit.draws())
