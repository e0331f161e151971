"""Seeded properties that hold for any data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pystanevt as pse
from studies.records import curves_record, gauge_record, peaks_record, trend_record

pytestmark = pytest.mark.filterwarnings("ignore::pystanevt.ConvergenceWarning")
few = settings(max_examples=12)
SEEDS = st.integers(0, 10_000)
UNITS, OFFSETS = st.sampled_from([1e-6, 0.3048, 1e6]), st.sampled_from([0, -273.15, 1e6])
QUICK = {"seed": 1, "method": "importance"}


@few
@given(SEEDS, UNITS, OFFSETS, st.sampled_from([pse.GEV, pse.PointProcess, pse.GPD]))
def test_return_levels_follow_the_units_and_the_years_origin(seed, unit, offset, kind):
    rng = np.random.default_rng(seed)
    data, level = (
        (trend_record(50, 0.1, rng), 0) if kind is pse.GEV else peaks_record(30, 3, 0.1, 1, rng)
    )

    def levels(unit, offset, origin):
        over = {
            "threshold": (level + offset) * unit,
            "exposure": {"year": np.arange(1991, 2021) - origin},
        }
        table = data.assign(y=(data["y"] + offset) * unit, year=data["year"] - origin).sample(
            frac=1, random_state=origin
        )
        fit = kind("y ~ year", **({} if kind is pse.GEV else over | {"decluster": False})).fit(
            table, **QUICK
        )
        return fit.return_level([5, 50], at={"year": 2020 - origin}).iloc[:, 2:] / unit - offset

    np.testing.assert_allclose(levels(unit, offset, 1900), levels(1, 0, 0), rtol=0.01)


@few
@given(SEEDS, UNITS, OFFSETS)
def test_an_additive_fit_follows_the_units_the_order_and_the_labels(seed, unit, offset):
    data = curves_record(120, 1, np.random.default_rng(seed)).assign(
        t=np.arange(120), id=np.arange(120) // 60
    )
    other = data.assign(
        y=(data["y"] + offset) * unit,
        x0=data["x0"] * unit,
        t=7 * data["t"] + 1e6,
        id=data["id"].map({0: "é", 1: "a b"}),
    )
    model = pse.GaussianAR1("y ~ s(x0)", time="t", series="id")
    usual, moved = (
        model.fit(table, **QUICK).predict()
        for table in (data, other.sample(frac=1, random_state=0))
    )
    np.testing.assert_allclose(moved.sort_index() / unit - offset, usual, atol=0.05)


@few
@given(SEEDS, st.permutations(range(4)), st.integers(1, 50))
def test_a_chains_probabilities_sum_to_one_and_follow_its_labels(seed, order, steps):
    rng, names = np.random.default_rng(seed), ["no", "é", "3", "a b"]
    data = pd.DataFrame({"time": np.arange(80), "state": rng.integers(4, size=80)})
    fit = pse.MarkovChain(range(4)).fit(data, seed=1, draws=100)
    renamed = pse.MarkovChain([names[k] for k in order]).fit(
        data.assign(state=np.take(names, data["state"]))[::-1], seed=1
    )
    np.testing.assert_allclose(
        renamed.transition_matrix().loc[names, names], fit.transition_matrix()
    )
    for table in (
        fit.transition_matrix(steps),
        fit.predict({"time": [79 + steps]}),
        fit.stationary()[["mean"]].T,
    ):
        np.testing.assert_allclose(table.sum(axis=1), 1)


@few
@given(SEEDS, st.floats(-0.4, 0.6), st.floats(1.2, 5000), st.booleans())
def test_levels_periods_and_risks_invert_each_other(seed, shape, period, minima):
    data, at = trend_record(60, shape, np.random.default_rng(seed)), {"year": 2020}
    fit = pse.GEV("y ~ year", minima=minima).fit(
        data.assign(y=-data["y"]) if minima else data, **QUICK
    )
    level = fit.return_level(period, at=at).iloc[0]
    assert fit.return_period(level["predictive"], at=at)["predictive"].item() == pytest.approx(
        period, rel=1e-3
    )
    assert fit.return_period(level["median"], at=at)["median"].item() == pytest.approx(
        period, rel=0.01
    )
    design = fit.design_life_level(1 / period, at={"year": [2020, 2050]})["predictive"].item()
    assert fit.exceedance_risk(design, at={"year": [2020, 2050]})[
        "predictive"
    ].item() == pytest.approx(1 / period, rel=1e-3)


@few
@given(SEEDS, st.floats(0.001, 0.999))
def test_a_quantiles_pit_is_its_probability(seed, probability):
    fit = pse.GaussianAR1("y ~ x0", time="t").fit(
        curves_record(60, 1, np.random.default_rng(seed)).assign(t=range(60)), draws=250, **QUICK
    )
    new = pd.DataFrame({"x0": [0.5], "t": [61]})
    value = fit.predictive_quantiles(probability, new, kind="conditional").iloc[0, 0]
    assert fit.pit(new.assign(y=value)).item() == pytest.approx(probability, rel=1e-3)


DAYS = gauge_record(12, "D", np.random.default_rng(0)).round(2)
ON_RECORDS = {
    "block_maxima": lambda s: pse.block_maxima(s, days=2).drop(columns="time"),
    "peaks_over_threshold": lambda s: pse.peaks_over_threshold(s, 2.5).drop(columns="time"),
    "extremal_index": lambda s: pse.extremal_index(s, 2.5).to_frame(),
    "audit": lambda s: pse.audit(s[s.index != s.index.min()])[["year", "kind"]],
    "scan_thresholds": lambda s: pse.scan_thresholds(s, [2.5], seed=1).stability,
    "PointProcess": lambda s: (
        pse.PointProcess("y ~ year", threshold=2.5).fit(s.reset_index(), **QUICK).summary()
    ),
}
HELD_AS = {
    "shuffled": lambda s: s.sample(frac=1, random_state=0),
    "nullable": lambda s: s.convert_dtypes(),
    "arrow": lambda s: s.convert_dtypes(dtype_backend="pyarrow"),
    "float32": lambda s: s.astype("float32"),
    "text": lambda s: s.astype(str).set_axis(s.index.strftime("%Y-%m-%d")),
    "periods": lambda s: s.to_period("D"),
    "zoned": lambda s: s.tz_localize("Europe/Paris"),
}


@pytest.mark.parametrize("held", HELD_AS)
@pytest.mark.parametrize("call", ON_RECORDS)
def test_a_record_gives_the_same_however_it_is_held(call, held):
    assert_frame_equal(ON_RECORDS[call](HELD_AS[held](DAYS)), ON_RECORDS[call](DAYS))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.astype(object).mask(s.index == "2015-05-05", "T"), "'T' in row"),
        (lambda s: s.mask(s.index == "2015-05-05", np.inf), "infinite"),
        (lambda s: s.mask(s.index == "2015-05-05", -9999), "code for missing"),
        (lambda s: pd.concat([s, s[50:51]]), "same time"),
        (lambda s: s * np.nan, "empty"),
    ],
)
@pytest.mark.parametrize("call", ON_RECORDS)
def test_a_spoilt_record_is_refused_by_its_cause(call, spoil, message):
    with pytest.raises(pse.InputError, match=message):
        ON_RECORDS[call](spoil(DAYS))
