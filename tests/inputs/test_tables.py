import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.inputs.columns import as_table

QUICK = {"seed": 1, "method": "importance"}
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"year": range(1960, 2020), "y": RNG.gumbel(30, 2, 60)})
VISITS = pd.DataFrame({"time": range(40), "state": RNG.choice(["a", "b"], 40)})
CHAIN = pse.MarkovChain(["a", "b"])


@pytest.fixture(scope="module")
def expected():
    return pse.GEV("y ~ year").fit(TABLE, **QUICK).draws()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda t: pl.from_pandas(t).lazy(),
        pa.Table.from_pandas,
        lambda t: t.set_index("year")["y"],
        lambda t: t.astype("Sparse[float]"),
        lambda t: t.set_index("year").to_xarray(),
        lambda t: t.set_index("year")["y"].to_xarray().expand_dims(lat=[1, 2]).sel(lat=2),
    ],
    ids=["polars", "lazy", "arrow", "series", "sparse", "dataset", "cell"],
)
def test_every_kind_of_table_gives_the_same_draws(convert, expected):
    assert_frame_equal(pse.GEV("y ~ year").fit(convert(TABLE), **QUICK).draws(), expected)


def test_a_whole_grid_is_not_pooled():
    grid = TABLE.set_index("year")["y"].to_xarray().expand_dims(lat=[1, 2])
    with pytest.raises(pse.InputError, match=r"\.sel\(\).*fit_many"):
        as_table(grid)


def test_attrs_are_kept():
    table = TABLE.astype("Sparse[float]")
    table.attrs["extreme"] = {"y": "minimum"}
    assert as_table(table).attrs == as_table(table["y"]).attrs == {"extreme": {"y": "minimum"}}


def test_empty_rows_are_dropped_where_a_column_gives_the_time():
    lines = VISITS.to_csv(index=False).splitlines()
    sheet = pd.read_csv(io.StringIO("\n".join([*lines[:9], ",", *lines[9:], ", ", ","])))
    assert_frame_equal(CHAIN.fit(sheet, seed=1).draws(), CHAIN.fit(VISITS, seed=1).draws())
    assert len(pse.MarkovChain(["a", "b"], time=None).fit(sheet, seed=1).data) == 43
    sheet.loc[3, "time"] = np.nan
    with pytest.raises(pse.InputError, match="'time' is missing in rows 3,"):
        CHAIN.fit(sheet)


@pytest.mark.parametrize(("separator", "advice"), [(";", "';'"), ("\t", r"'\\t'")])
def test_the_wrong_separator_is_named(separator, advice):
    text = VISITS.to_csv(index=False, sep=separator)
    with pytest.raises(pse.InputError, match=f"wrong separator.*sep={advice}"):
        CHAIN.fit(pd.read_csv(io.StringIO(text)))
    assert len(CHAIN.fit(pd.read_csv(io.StringIO(text), sep=separator), seed=1).data) == 40


def test_spaces_in_a_name_are_named():
    data = VISITS.rename(columns={"state": "state "})
    with pytest.raises(pse.InputError, match=r"'state ' has spaces.*str\.strip"):
        CHAIN.fit(data)
    data.columns = data.columns.str.strip()
    assert len(CHAIN.fit(data, seed=1).data) == 40


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (str.upper, "Did you mean 'Y'"),
        (lambda text: f"Yearly maxima,\n{text}", "skiprows"),
        (lambda text: re.sub(r"\d{4},", ",", text), "'year' is empty"),
    ],
)
def test_other_slips_in_a_file_are_named(spoil, message):
    with pytest.raises(pse.InputError, match=message):
        pse.GEV("y ~ year").fit(pd.read_csv(io.StringIO(spoil(TABLE.to_csv(index=False)))))


def test_spans_of_time_are_to_be_given_a_unit():
    data = VISITS.assign(time=pd.to_timedelta(VISITS["time"], "h"), y=TABLE["y"])
    for model in (CHAIN, pse.MarkovChain(["a", "b"], step="1h"), pse.GEV("y ~ time")):
        with pytest.raises(pse.InputError, match=r"spans of time.*pd\.Timedelta"):
            model.fit(data)
    data["time"] = data["time"] / pd.Timedelta("1h")
    assert_frame_equal(CHAIN.fit(data, seed=1).draws(), CHAIN.fit(VISITS, seed=1).draws())


def test_two_columns_of_series_are_to_be_combined():
    with pytest.raises(pse.InputError, match=r"groupby\(\['subject', 'trial'\]\)\.ngroup"):
        pse.MarkovChain(["a", "b"], series=["subject", "trial"])
    data = VISITS.assign(subject=VISITS["time"] // 20, trial=VISITS["time"] // 10 % 2)
    data["id"] = data.groupby(["subject", "trial"]).ngroup()
    assert pse.MarkovChain(["a", "b"], series="id").fit(data, seed=1).data["id"].nunique() == 4
