"""Each refusal's way out is followed as it is written, and gives the right answer."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse

ROWS = pd.DataFrame({"t": np.arange(60), "x": np.random.default_rng(0).normal(size=60)})
ROWS["y"] = 1 + 2 * ROWS["x"] + pse.simulate_ar1(60, -0.5, 0.1, seed=1)
DATED = ROWS.set_axis(pd.date_range("2020", periods=60, name="day")).sample(frac=1, random_state=0)
HALVES = ROWS.assign(t=np.append(0.5, np.arange(1, 60)))
EXACT = {"rho": -0.5, "prior": {"sigma": pse.Fixed(0.1)}}
FIXED = {"beta[centre]": pse.Fixed(ROWS["y"].mean()), "beta[x]": pse.Fixed(2)}


def fitted(data=ROWS, formula="y ~ x", method="importance", **arguments):
    return pse.GaussianAR1(formula, **arguments).fit(data, seed=1, method=method, draws=100)


# The words of the advice, the slip, and what the advice makes of it.
SLIPS = [
    ("name it with time=", {"step": 1}, {"step": 1, "time": "t"}),
    (
        "a value or a prior, not both",
        {"rho": -0.5, "prior": {"rho": pse.Uniform(-1, 0)}},
        {"prior": {"rho": pse.Uniform(-1, 0)}},
    ),
    (
        "a Normal or a Fixed",
        {"prior": {"beta[x]": pse.Gamma(2, 1)}},
        {"prior": {"beta[x]": pse.Normal(2, 1)}},
    ),
    ("a narrow Normal", {"prior": FIXED}, {"prior": FIXED | {"beta[x]": pse.Normal(2, 1e-4)}}),
    ('method="auto"', EXACT | {"method": "nuts"}, EXACT | {"method": "auto"}),
    (
        "a step that they fall on",
        {"data": HALVES, "time": "t", "rho": -0.5},
        {"data": HALVES, "time": "t", "rho": -0.5, "step": 0.5},
    ),
    ("Use fewer terms", {"data": ROWS[:6], "formula": "y ~ x * t + I(x**2)"}, {"data": ROWS[:6]}),
    ("Pass time='day'", {"data": DATED}, {"data": DATED, "time": "day"}),
]


@pytest.mark.parametrize(("advice", "slip", "mended"), SLIPS, ids=[row[0] for row in SLIPS])
def test_a_mended_slip_finds_the_line(advice, slip, mended):
    with pytest.raises(pse.InputError, match=advice):
        fitted(**slip)
    found = fitted(**mended).draws()[["beta[Intercept]", "beta[x]"]].median()
    np.testing.assert_allclose(found, [1, 2], atol=0.15 if "fewer" in advice else 0.04)


@pytest.fixture(scope="module")
def fit():
    return fitted(time="t")


def test_bands_and_draws_are_for_the_curve(fit):
    new = {"x": [0, 1], "t": 100}
    for option in ("simultaneous", "per_draw"):
        with pytest.raises(pse.InputError, match='pass kind="mean"'):
            fit.predict(new, **{option: True})
    band = fit.predict(new, simultaneous=True, kind="mean")
    draws = fit.predict(new, per_draw=True, kind="mean")
    np.testing.assert_allclose([band["median"], draws.median()], [[1, 3]] * 2, atol=0.04)
    assert float(fit.simulate({"x": 0, "t": 100}, seed=1).std()) == pytest.approx(0.1, abs=0.03)


def test_the_curve_takes_no_rho(fit):
    with pytest.raises(pse.InputError, match="Leave rho= out"):
        fit.simulate({"x": 1}, kind="mean", rho=0.9)
    assert float(fit.simulate({"x": 1}, kind="mean").mean()) == pytest.approx(3, abs=0.04)
