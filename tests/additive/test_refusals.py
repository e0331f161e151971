"""Each refusal's advice is followed, and gives the right answer."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from studies.records import ar1_errors


def fitted(formula, data, **options):
    return pse.GaussianAR1(formula, **options).fit(data, seed=1, method="importance", draws=150)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def panel(rng):
    data = pd.DataFrame({"t": np.tile(np.arange(40), 3), "id": np.repeat(list("abc"), 40)})
    data["x"], data["noise"] = rng.normal(size=120), rng.normal(0, 0.05, 120)
    return data.assign(y=np.sin(data["t"] / 10) + data["noise"])


@pytest.mark.parametrize(("formula", "held"), [("y ~ date", object), ("y ~ 1", str)])
def test_unsorted_dates_need_time(formula, held, rng):
    dates = pd.Series(pd.date_range("2000", periods=400, freq="MS")).astype(held)
    data = pd.DataFrame({"date": dates, "y": ar1_errors(400, 0.7, rng)})
    shuffled = data.sample(frac=1, random_state=0)
    with pytest.raises(pse.InputError, match=r"time='date'.*rho=0"):
        fitted(formula, shuffled)
    for fit in (fitted(formula, shuffled, time="date"), fitted(formula, data)):
        assert fit.draws()["rho"].mean() == pytest.approx(0.7, abs=0.07)
    assert fitted(formula, shuffled, rho=0).draws()["rho"].max() == 0


def test_rows_that_share_a_date_can_be_numbered(rng):
    days = pd.date_range("2020", periods=100).repeat(4)
    data = pd.DataFrame({"day": days, "y": ar1_errors(400, 0.7, rng)})
    with pytest.raises(pse.InputError, match="number them"):
        fitted("y ~ 1", data)
    fit = fitted("y ~ 1", data.assign(row=range(400)), time="row")
    assert fit.draws()["rho"].mean() == pytest.approx(0.7, abs=0.07)


def test_a_date_that_is_constant_in_each_series_is_not_a_time(panel):
    born = panel["id"].map({"a": "1990-01-01", "b": "1980-01-01", "c": "1985-01-01"})
    pse.GaussianAR1("y ~ t", series="id").prepare(panel.assign(born=born))


@pytest.mark.parametrize(
    ("freq", "bare", "advised", "rows"),
    [("h", 24, "24 hours", 24), ("h", 24, "1 day", 24), ("3D", 365.25, "365.25 days", 121.75)],
)
def test_a_period_on_dates_needs_its_unit(freq, bare, advised, rows, rng):
    cycle = np.sin(2 * np.pi * np.arange(300) / rows)
    data = pd.DataFrame({"t": pd.date_range("2020", periods=300, freq=freq)})
    data["y"] = rng.normal(cycle, 0.1)
    with pytest.raises(pse.InputError, match=f"period='{bare} years' or period='{bare} (hou|day)"):
        fitted(f"y ~ s(t, bs='cc', period={bare})", data, time="t")
    fit = fitted(f"y ~ s(t, bs='cc', period='{advised}')", data, time="t")
    np.testing.assert_allclose(fit.predict(kind="mean")["median"], cycle, atol=0.07)


def test_a_period_on_numbers_takes_no_unit(panel):
    with pytest.raises(pse.InputError, match="as a number"):
        fitted("y ~ s(t, bs='cc', period='1 day')", panel)
    with pytest.raises(pse.InputError, match="a span such as"):
        pse.GaussianAR1("y ~ s(t, bs='cc', period='daily')")


def test_a_shared_curve_with_a_curve_or_a_slope_for_each_group(panel):
    panel["y"] += 0.02 * panel["t"] * (panel["id"] == "b")
    with pytest.raises(pse.InputError, match=r"Drop s\(t\).*s\(t\) \+ C\(id\) \+ t:C\(id\)"):
        fitted("y ~ s(t) + s(t, by=id)", panel, series="id")
    for formula in ("y ~ s(t, by=id)", "y ~ s(t) + C(id) + t:C(id)"):
        fit = fitted(formula, panel, rho=0)
        np.testing.assert_allclose(fit.predict()["median"], panel.eval("y - noise"), atol=0.15)
    assert fit.draws()["beta[t:id=b]"].mean() == pytest.approx(0.02, abs=0.003)


def test_a_numeric_by_is_refused(panel):
    with pytest.raises(pse.InputError, match=r"s\(t\) \+ x \+ t:x"):
        fitted("y ~ s(t, by=x)", panel)
    fit = fitted("y ~ s(t) + x + t:x", panel.eval("y = y + 0.1 * t * x"), rho=0)
    assert fit.draws()[["beta[x]", "beta[t:x]"]].mean().tolist() == pytest.approx(
        [0, 0.1], abs=0.02
    )


def test_the_population_curve_is_that_of_a_new_group(rng):
    data = pd.DataFrame({"t": np.tile(np.arange(5), 20), "id": np.repeat(np.arange(20), 5)})
    data["y"] = rng.normal(data["t"] + rng.normal(size=20)[data["id"]], 0.1)
    fit = fitted("y ~ t + s(id, bs='re')", data, rho=0)
    with pytest.raises(pse.InputError, match=r"\{'id': 'new'\}"):
        fit.predict({"t": 2}, kind="mean")
    found = fit.predict({"t": 2, "id": "new"}, kind="mean")["mean"].item()
    assert found == pytest.approx(data["y"].mean(), abs=0.05)


def test_independent_rows_may_share_a_time_once_time_is_left_out(panel):
    with pytest.raises(pse.InputError, match="leave out time="):
        fitted("y ~ s(t)", panel, time="t", rho=0)
    found = fitted("y ~ s(t)", panel, rho=0).predict()["median"]
    np.testing.assert_allclose(found, np.sin(panel["t"] / 10), atol=0.1)


def test_two_crossed_factors_give_each_cell_its_mean(panel):
    panel["late"] = np.where(panel["t"] < 20, "no", "yes")
    means = panel.groupby(["id", "late"])["y"].transform("mean")
    fit = fitted("y ~ id:late", panel, rho=0)
    np.testing.assert_allclose(fit.predict()["mean"], means, atol=0.03)
    data = panel[:100].copy()
    with pytest.raises(pse.InputError, match=r"No row has id=c and late=yes.*ngroup"):
        fitted("y ~ id:late", data, rho=0)
    data["cell"] = data.groupby(["id", "late"]).ngroup()
    found = fitted("y ~ C(cell)", data, rho=0).predict()["mean"]
    np.testing.assert_allclose(found, means[:100], atol=0.03)
