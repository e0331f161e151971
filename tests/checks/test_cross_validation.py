import numpy as np
import pandas as pd
import pytest
import scoringrules
from pandas.testing import assert_frame_equal
from scipy import stats

import pystanevt as pse
from studies.records import ar1_errors
from tests import families
from tests.oracles import drawn_texts

QUICK = {"seed": 1, "method": "importance"}


@pytest.mark.parametrize("scheme", ["kfold", "forward"])
@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_every_family_is_scored_beside_the_baselines(name, scheme):
    case = families.case(name)
    ahead = {"horizon": 3} if scheme == "forward" else {}
    result = pse.cross_validate(case.model, case.data, scheme=scheme, folds=3, seed=1, **ahead)
    table = result.summary()
    assert list(table.index.unique("forecaster")) == [
        "model",
        "uniform",
        "historical",
        "persistence",
    ]
    assert np.isfinite(table.loc[["model"], ["lpd", case.score]]).all(axis=None)
    assert result.scores.index.equals(case.data.index[result.scores["row"]])
    assert "persistence" in drawn_texts(result.plot())


def test_k_fold_holds_out_each_row_once(maxima):
    result = pse.cross_validate(pse.GEV("tmax ~ year"), maxima, folds=43, **QUICK)
    own = result.scores.query("forecaster == 'model'").sort_index()
    assert list(own.index) == list(maxima.index)
    loo = pse.GEV("tmax ~ year").fit(maxima, seed=1).loo()
    np.testing.assert_allclose(own["lpd"], loo.pointwise["elpd"], atol=0.25)
    assert result.summary().loc["model", "lpd_se"] == pytest.approx(own["lpd"].sem())


@pytest.mark.filterwarnings("ignore:The fits of folds 1 failed")
@pytest.mark.parametrize(
    "model",
    [pse.GaussianAR1("y ~ s(t)", time="t"), pse.GaussianAR1("y ~ s(t)"), pse.GEV("y ~ year")],
)
def test_nothing_from_the_future_reaches_a_fold(model):
    data = pd.DataFrame(
        {"t": np.arange(80), "y": ar1_errors(80, 0.6, np.random.default_rng(0))}
    ).eval("year = t")
    changed = data.assign(y=data["y"].mask(data["t"] > 42, 50 * data["y"] + 100))
    first, second = (
        pse.cross_validate(
            model, table, scheme="forward", folds=2, horizon=3, **QUICK
        ).scores.query("fold == 0")
        for table in (data, changed)
    )
    assert first["row"].unique().tolist() == [40, 41, 42]
    assert_frame_equal(first, second, check_exact=True)


def test_a_chain_is_forecast_from_the_origin_and_the_baselines_follow_their_definitions():
    model = pse.MarkovChain(range(2))
    data = model.sequences([[0.9, 0.1], [0.3, 0.7]], 100, seed=1).data
    scores = pse.cross_validate(model, data, scheme="forward", folds=2, horizon=4, seed=1).scores
    found = scores.query("fold == 0 and horizon == 4").set_index("forecaster")["lpd"]
    past, state = data["state"][:50].to_numpy(int), int(data["state"][53])
    stay = (np.sum(past[4:] == past[:-4]) + 1) / (46 + 2)
    expected = [
        model.fit(data[:50], seed=1).transition_matrix(4).iloc[past[-1], state],
        0.5,
        (np.sum(past == state) + 1) / 52,
        stay if state == past[-1] else 1 - stay,
    ]
    np.testing.assert_allclose(np.exp(found), expected, atol=0.01)


def test_continuous_baselines_follow_their_definitions():
    nile = pse.datasets.nile()
    scores = pse.cross_validate(
        pse.GaussianAR1("flow ~ 1", time="year"), nile, scheme="forward", folds=2, **QUICK
    ).scores
    found, past, y = (
        scores.query("fold == 0").set_index("forecaster"),
        nile["flow"][:50],
        float(nile["flow"][50]),
    )
    laws = {
        "historical": (past.mean(), past.std()),
        "persistence": (past.iloc[-1], np.sqrt((past.diff() ** 2).mean())),
    }
    for name, law in laws.items():
        assert found.loc[name, "lpd"] == pytest.approx(stats.norm.logpdf(y, *law))
        assert found.loc[name, "crps"] == pytest.approx(
            scoringrules.crps_normal(y, *map(float, law))
        )
    margin = np.ptp(past) / 49
    assert found.loc["uniform", "crps"] == pytest.approx(
        scoringrules.crps_uniform(y, past.min() - margin, past.max() + margin)
    )


def test_each_series_has_its_own_baselines():
    rng = np.random.default_rng(0)
    ids, times = np.divmod(np.arange(240), 60)
    data = pd.DataFrame({"id": ids, "time": times, "state": 2 * ids + rng.integers(2, size=240)})
    model = pse.MarkovChain(range(8), series="id")
    scores = pse.cross_validate(model, data, scheme="forward", folds=2, seed=1).scores
    found = scores.query("fold == 0 and forecaster == 'historical'")["lpd"]
    # Each series has two states of its own, which the other 90 training rows never show.
    states = data["state"].to_numpy().reshape(4, 60)
    own = (states[:, :30] == states[:, [30]]).sum(axis=1)
    np.testing.assert_allclose(np.exp(found), (own + 8 / 98) / 38)

    data["y"] = 100 * ids + rng.normal(size=240)
    model = pse.GaussianAR1("y ~ C(id)", time="time", series="id")
    scores = pse.cross_validate(model, data, scheme="forward", folds=2, **QUICK).scores
    past = data.query("time < 30").groupby("id")["y"]
    expected = stats.norm.logpdf(data.query("time == 30")["y"], past.mean(), past.std())
    found = scores.query("fold == 0 and forecaster == 'historical'")["lpd"]
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_leaving_out_a_series():
    model = pse.MarkovChain(range(3), series="id")
    data = model.sequences(0.7 * np.eye(3) + 0.1, 30, count=5, seed=1).data
    result = pse.cross_validate(model, data, scheme="series", seed=1)
    assert result.folds[["train", "test"]].to_numpy().tolist() == [[120, 30]] * 5
    gain = result.summary().loc["uniform"]
    assert gain["model_gain"] > 2 * gain["model_gain_se"] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scheme": "series"}, "series="),
        ({"scheme": "forwards"}, "Did you mean 'forward'"),
        ({"horizon": 3}, 'scheme="forward"'),
        ({"scheme": "forward", "horizon": 40}, "no room"),
        ({"scheme": "forward", "initial": 0.05}, "In fold 0: Only 2"),
    ],
)
def test_refusals(maxima, settings, message):
    with pytest.raises(pse.InputError, match=message):
        pse.cross_validate(pse.GEV("tmax ~ year"), maxima, **settings)


def test_on_irregular_times_persistence_counts_observations():
    rng = np.random.default_rng(0)
    walk = pd.DataFrame(
        {"t": rng.integers(20, 41, 150).cumsum(), "y": rng.normal(size=150).cumsum()}
    )
    result = pse.cross_validate(
        pse.GaussianAR1("y ~ 1", time="t"), walk, scheme="forward", horizon=39, folds=30, **QUICK
    )
    lpd = result.summary(by_horizon=False)["lpd"]
    assert lpd["persistence"] == pytest.approx(lpd["model"], abs=0.1)


def test_forward_chaining_steps_over_weekends():
    days = pd.DataFrame(
        {"time": pd.bdate_range("2020", periods=100), "state": np.arange(100) // 3 % 2}
    )
    result = pse.cross_validate(pse.MarkovChain(range(2)), days, scheme="forward", folds=7, seed=1)
    assert result.summary()["n"].tolist() == [7] * 4
