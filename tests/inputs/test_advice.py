"""Do what each refusal of a table or a formula says, and get what clean data give."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.formula.design import Design
from pystanevt.formula.parser import parse
from pystanevt.inputs.columns import as_rows, as_table, as_years
from pystanevt.inputs.dates import dates
from pystanevt.inputs.tables import years_of
from pystanevt.model import read_table

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "t": pd.date_range("1990", periods=48, freq="MS"),
        "x": RNG.normal(10, 2, 48).round(2),
        "y": RNG.gumbel(30, 2, 48).round(2),
        "g": list("ab") * 24,
    }
)
SERIAL = DATA.assign(t=(DATA["t"] - pd.Timestamp("1899-12-30")).dt.days)
PACKED = DATA.assign(t=DATA["t"].dt.strftime("%Y%m%d").astype(int))
COUNTED = DATA.assign(t=range(48))
LIKE_DATES = DATA.assign(t=range(200001, 200049)).head(12)
CSV = DATA.to_csv(index=False)
AR1 = pse.GaussianAR1("y ~ x", time="t")
QUICK = {"seed": 1, "method": "importance", "draws": 200}


def ar1(formula="y ~ x", **settings):
    return pse.GaussianAR1(formula, **{"time": "t"} | settings)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def with_units(units):
    return CSV.replace("\n", f"\n{units}\n", 1)


def put(name, value, data=DATA):
    return data.assign(**{name: [*data[name][:3], value, *data[name][4:]]})


def seen(data, model=AR1, missing=None):
    """Return all that the likelihood sees of a table."""
    record = model.prepare(read_table(model, data, missing)).record
    return np.column_stack([record.frame.select_dtypes("number"), record.steps])


def refusal(call, *arguments, **options):
    with pytest.raises(pse.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def run_line(message, data):
    """Run the line of code in a message, as a user who pastes it would."""
    [line] = re.findall(r"(data(?:\[\S+\]|\.columns) -?= .*?)(?:\. [A-Z]|\.$|, and )", message)[:1]
    names = {"data": data.copy(), "pd": pd}
    exec(line, names)
    return names["data"]


@pytest.fixture(scope="module")
def fit():
    return ar1("y ~ t + x").fit(DATA, **QUICK)


@pytest.mark.parametrize(
    ("model", "spoilt", "clean"),
    [
        (AR1, PACKED, DATA),
        (ar1("y ~ t", time=None, rho=0), PACKED, DATA),
        (ar1(step="1 month"), PACKED, DATA),
        (ar1(step="1 month"), SERIAL, DATA),
        (ar1("y ~ s(t, bs='cc', period='1 year', k=5)"), SERIAL, DATA),
        (AR1, DATA.assign(t=pd.to_timedelta(range(48), "h")), COUNTED),
        (AR1, DATA.rename(columns={"y": " y"}), DATA),
        (AR1, read(with_units("UTC,m,m3/s,-"), header=[0, 1]), DATA),
    ],
)
def test_a_line_of_code_mends_the_table(model, spoilt, clean):
    mended = run_line(refusal(seen, spoilt, model), spoilt)
    np.testing.assert_array_equal(seen(mended, model), seen(clean, model))


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        (with_units("UTC,m,m3/s,-"), "skiprows=[1]", {"skiprows": [1]}),
        (with_units(",m,,"), "skiprows=[1]", {"skiprows": [1]}),
        (with_units("UTC,,,"), "skiprows=[1]", {"skiprows": [1]}),
        (f"Monthly flows,,,\n{CSV}", "skiprows=", {"skiprows": 1}),
        (CSV.replace(",", "|"), "sep='|'", {"sep": "|"}),
        (CSV.replace(",", "  "), r"sep='\\s+'", {"sep": r"\s+"}),
        (DATA.to_csv(index=False, decimal=","), "decimal=", {"decimal": ","}),
    ],
    ids=["units", "of x", "of t", "title", "bars", "spaces", "commas"],
)
def test_the_file_is_read_again(text, advice, options):
    assert advice in refusal(seen, read(text))
    np.testing.assert_array_equal(seen(read(text, **options)), seen(DATA))


DAY_FIRST = DATA.assign(t=DATA["t"].dt.strftime("%d/%m/%Y"))
SHORT_YEARS = DATA.assign(t=DATA["t"].dt.strftime("%d %b %y"))
EASTERN = DATA.assign(t=[t.to_pydatetime().replace(tzinfo=tz.tzstr("EST5EDT")) for t in DATA["t"]])
GRID = DATA.set_index("t")[["x", "y"]].to_xarray().expand_dims(lat=[1, 2])
GAP = DATA.drop(index=3)


def converted(**options):
    return lambda data: data.assign(t=pd.to_datetime(data["t"], **options))


@pytest.mark.parametrize(
    ("spoilt", "advice", "mend", "clean"),
    [
        (DAY_FIRST, "dayfirst=True", converted(dayfirst=True), DATA),
        (SHORT_YEARS, "format=", converted(format="%d %b %y"), DATA),
        (
            EASTERN,
            '.dt.tz_convert("America/New_York")',
            lambda d: d.assign(t=d["t"].dt.tz_convert("America/New_York")),
            DATA,
        ),
        (put("y", "T"), "set them to NaN", lambda d: put("y", np.nan, d), GAP),
        (put("x", "T"), "set them to NaN", lambda d: put("x", np.nan, d), GAP),
        (put("y", np.inf), "set them to NaN", lambda d: put("y", np.nan, d), GAP),
        (put("x", -9999), "replace it with NaN", lambda d: d.replace(-9999, np.nan), GAP),
        (put("t", pd.NaT), "drop those rows", lambda d: d.dropna(), GAP),
        (pd.concat([DATA, DATA[:2]]), "Drop or combine", lambda d: d.drop_duplicates(), DATA),
        (DATA[[*DATA, "y"]], "drop all but one", lambda d: d.iloc[:, :-1], DATA),
        (DATA.to_dict("list"), "pd.DataFrame()", pd.DataFrame, DATA),
        (GRID, ".sel()", lambda d: d.sel(lat=1), DATA),
        (DATA.assign(y=" "), "'y' is empty", lambda d: d.assign(y=DATA["y"]), DATA),
        (DATA.assign(x=np.nan), "'x' is empty", lambda d: d.assign(x=DATA["x"]), DATA),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_table_is_mended_by_hand(spoilt, advice, mend, clean):
    assert advice in refusal(seen, spoilt)
    np.testing.assert_array_equal(seen(mend(spoilt)), seen(clean))


def test_a_named_zone_keeps_the_instants_and_the_clock():
    mended = dates(EASTERN["t"].dt.tz_convert("America/New_York"))
    np.testing.assert_array_equal(mended.clock, DATA["t"])


@pytest.mark.parametrize("index", [["t"], ["t", "x"]])
def test_codes_are_declared_in_a_column_or_in_the_index(index):
    data = put("x", -9999).set_index(index)
    codes, none = map(eval, re.findall(r"missing=({.*?})", refusal(seen, data)))
    for missing in (codes, [-9999]):
        np.testing.assert_array_equal(seen(data, missing=missing), seen(GAP))
    assert seen(data, missing=none).min() == -9999
    assert "like [-9999]" in refusal(seen, data, missing="-9999")


@pytest.mark.parametrize(
    ("data", "wrong", "advice", "right"),
    [
        (DATA.assign(t=pd.date_range("1990", periods=48, freq="7D")), 7, '"7 days"', "7 days"),
        (DATA, "monthly", '"1 month"', "1 month"),
        (COUNTED, "1 day", "must be a number", 1),
    ],
)
def test_the_step_is_restated(data, wrong, advice, right):
    assert advice in refusal(lambda: seen(data, ar1(step=wrong)))
    np.testing.assert_array_equal(seen(data, ar1(step=right)), seen(data))


def test_series_are_named():
    both = pd.concat([DATA.assign(g="a"), DATA.assign(g="b")]).assign(run=1)
    assert "series=" in refusal(seen, both)
    mended = run_line(refusal(ar1, series=["g", "run"]), both)
    for model in (ar1(series="g"), ar1(series="id")):
        np.testing.assert_array_equal(seen(mended, model), np.tile(seen(DATA), (2, 1)))


def test_step_is_offered_only_to_models_that_have_it():
    assert "step=" in refusal(seen, LIKE_DATES)
    model = pse.GPD("y ~ 1", threshold=28, time="t", years=12)
    for message in (
        refusal(pse.cross_validate, pse.GEV("y ~ 1"), LIKE_DATES, time="t"),
        refusal(model.prepare, LIKE_DATES),
    ):
        assert "step=" not in message
        mended = run_line(message.partition("plain numbers")[2], LIKE_DATES)
        assert_frame_equal(model.prepare(mended).rows, model.prepare(COUNTED.head(12)).rows)


@pytest.mark.parametrize(
    "call",
    [
        lambda d: pse.GPD("y ~ 1", threshold=20, time="t", years=4, decluster="1 day").prepare(d),
        lambda d: pse.block_maxima(d.set_index("t")["y"]),
    ],
)
def test_records_with_serial_dates_are_converted(call):
    hours = SERIAL.assign(t=SERIAL["t"] + 1 / 24)
    assert list(run_line(refusal(call, hours), hours)["t"]) == list(DATA["t"] + pd.Timedelta("1h"))


@pytest.mark.parametrize("data", [PACKED, SERIAL], ids=["packed", "serial"])
def test_dates_in_the_index_are_first_made_a_column(data):
    message = refusal(seen, data.set_index("t"), ar1(step="1 month"))
    assert "first run data = data.reset_index()" in message
    np.testing.assert_array_equal(
        seen(run_line(message, data.set_index("t").reset_index())), seen(DATA)
    )


def test_row_numbers_are_not_taken_for_serial_dates():
    assert "Excel" not in refusal(pse.block_maxima, pd.Series(np.arange(5000.0)))


def test_new_rows_with_dates_as_numbers_are_converted(fit):
    for rows in (PACKED, PACKED[:1]):
        mended = run_line(refusal(fit.predict, rows), rows)
        assert_frame_equal(fit.predict(mended), fit.predict(DATA[: len(rows)]))
    clock = fit.prepared.record.calendar.clock
    for rows in (PACKED, SERIAL):
        assert list(run_line(refusal(clock.clean, rows["t"]), rows)["t"]) == list(DATA["t"])


def test_a_new_value_like_a_code_is_declared_real(fit):
    new = DATA[:1].assign(x=999.9)
    assert "attrs['codes_declared'] = ['x']" in refusal(fit.predict, new)
    new.attrs["codes_declared"] = ["x"]
    with pytest.warns(pse.ExtrapolationWarning):
        assert fit.predict(new).notna().all(axis=None)


def test_new_times_are_given_their_zone():
    times = pd.Series(pd.date_range("2020-10-24", periods=48, freq="h", tz="Europe/Paris"))
    clock = AR1.prepare(DATA.assign(t=times)).record.calendar.clock
    naive = times.dt.tz_localize(None)
    assert ".dt.tz_localize()" in refusal(clock.clean, naive)
    assert list(clock.clean(naive.dt.tz_localize("Europe/Paris", ambiguous="infer"))) == list(times)


def test_rows_that_go_together_are_passed_as_a_table():
    columns = {"x": range(4000), "z": range(4000)}
    for reader in (as_rows, as_years):
        assert "a DataFrame" in refusal(reader, columns, "at")
        assert_frame_equal(reader(pd.DataFrame(columns), "at"), pd.DataFrame(columns))
    assert ".to_dataframe()" in refusal(as_table, GRID)
    assert len(as_table(GRID.to_dataframe())) == 96


def test_calendar_years_are_listed_under_year():
    table = pd.DataFrame({"years": range(1900, 1910)})
    assert 'under "year"' in refusal(years_of, table, "history")
    assert years_of(table.rename(columns={"years": "year"}), "history").sum() == 10


TERMS = DATA.assign(
    **{"x 2": DATA["x"] ** 2, "x-2": DATA["x"] ** 2, "site no": ["1", "2", "3", "2b"] * 12},
    **{"serial no": PACKED["t"], "centre": DATA["x"], "h": list("uvuw") * 12, "one": "a"},
    square=DATA["x"] ** 2,
    gap=DATA["x"] - DATA["x"] ** 2,
    site=list("pqrs") * 12,
    is_b=[0, 1] * 24,
    copy=DATA["x"],
    number=range(48),
    big=PACKED["t"] + 0.5,
)


def design(text, data=TERMS):
    prepared = ar1(text, rho=0).prepare(data)
    frame = prepared.record.frame
    return Design.learn(parse(text, response=True), frame).matrix(frame)


@pytest.mark.parametrize(
    ("wrong", "advice", "right", "same_as"),
    [
        ("x^2", "I(year**2)", "I(x**2)", "square"),
        ("x 2", "`backticks`", "`x 2`", "square"),
        ("x-2", "`backticks`", "`x-2`", "square"),
        ("x/2", "`backticks`", "`x 2`", "square"),
        ("x - square", "I(a - b)", "I(x - square)", "gap"),
        ("0 + x", "leave out the 0", "x", "copy"),
        ("`site no`", "C(`site no`)", "C(`site no`)", "site"),
        ("`serial no`", "I(1 * `serial no`)", "I(1 * `serial no`)", "big"),
        ("x + one", "Drop it", "x", "copy"),
        ("centre", "Rename it", "copy", "x"),
        ("s(x):g", "s(x, by=g)", "s(x, by=g)", "g + s(copy, by=g)"),
        ("s(x, 6)", "like k=20", "s(x, k=6)", "s(copy, k=6)"),
        ("s(x) + s(x, k=6)", "Drop one", "s(x)", "s(copy)"),
        (
            "s(x) + s(x, by=g)",
            "s(x) + C(g) + x:C(g)",
            "s(x) + C(g) + x:C(g)",
            "s(x) + g + I(x * is_b)",
        ),
        (
            "s(x, by=number)",
            "s(x) + number + x:number",
            "s(x) + number + x:number",
            "s(x) + number + I(x * number)",
        ),
        (
            "s(t, bs='cc', period=12)",
            "period='12 months'",
            "s(t, bs='cc', period='12 months')",
            "s(t, bs='cc', period=1)",
        ),
        (
            "s(number, bs='cc', period='1 year')",
            "as a number",
            "s(number, bs='cc', period=12)",
            "s(t, bs='cc', period=1)",
        ),
    ],
)
def test_the_formula_is_rewritten(wrong, advice, right, same_as):
    assert advice in refusal(design, f"y ~ {wrong}")
    ours, theirs = design(f"y ~ {right}"), design(f"y ~ {same_as}")
    # Two designs are one model if each column of one is a combination of the other's.
    np.testing.assert_allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs, atol=1e-6)


def test_a_formula_is_mended_with_a_new_column():
    mended = run_line(refusal(design, "y ~ g:h"), TERMS)
    np.testing.assert_array_equal(design("y ~ C(cell)", mended), design("y ~ h"))
    small = TERMS.assign(x=np.arange(48) % 3, copy=np.arange(48) % 3, log_y=np.log(DATA["y"]))
    assert "copy the column" in refusal(design, "y ~ C(x) + x:number", small)
    assert design("y ~ C(x) + copy:number", small).shape == (48, 3)
    assert "add a column" in refusal(design, "log(y) ~ x", small)
    np.testing.assert_array_equal(design("log_y ~ x", small), design("y ~ x", small))
    assert "leave those rows out" in refusal(design, "y ~ log(x)", small)
    assert design("y ~ log(x)", small[small["x"] > 0]).shape == (32, 1)
