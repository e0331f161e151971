"""Each refusal's way out is followed as it is written, and gives what clean data give."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from tests.many.stations import MODEL, stations

DATA = stations(2).query("year > 1995").reset_index(drop=True)
GRID = DATA.set_index(["site", "year"])["y"].to_xarray()
STRAY = pd.concat([DATA, pd.DataFrame({"year": [2000], "y": [30.0]})], ignore_index=True)


def run(data=DATA, by="site", **settings):
    return pse.fit_many(MODEL, data, by=by, seed=1, draws=250, **settings)


@cache
def clean():
    return run()


def levels(many):
    return np.ravel(many.return_level(100, at={"year": 2020})["median"])


def named(name, **settings):
    return run(DATA.rename(columns={"site": name}), name, **settings)


@pytest.mark.parametrize(
    ("words", "slip", "mended"),
    [
        ('like "station"', lambda: run(by=None), clean),
        ("Rename that one", lambda: named("parameter"), lambda: named("gauge")),
        ("Rename the one in by", lambda: named("period", periods=100), lambda: named("era")),
        ("with at=", lambda: run(periods=100), lambda: run(periods=100, at={"year": 2020})),
        ("or drop them", lambda: run(STRAY), lambda: run(STRAY.dropna(subset="site"))),
        ("every dimension but", lambda: run(GRID, ["site", "year"]), lambda: run(GRID)),
        (
            "Unstack it",
            lambda: run(GRID.expand_dims(z=1).stack(cell=["site", "z"]), "cell"),
            lambda: run(GRID.expand_dims(z=1).stack(cell=["site", "z"]).unstack().squeeze("z")),
        ),
        (
            "Make them differ",
            lambda: run(GRID.assign_coords(site=["s00", "s00"])),
            lambda: run(GRID.assign_coords(site=["s00", "s01"])),
        ),
    ],
)
def test_the_advice_gives_the_same_levels(words, slip, mended):
    with pytest.raises(pse.InputError, match=words):
        slip()
    np.testing.assert_allclose(levels(mended()), levels(clean()))


def test_the_advice_on_plots_draws_the_medians():
    many, medians = clean(), clean().summary().xs("shape", level="parameter")["q50"]
    with pytest.raises(pse.InputError, match='x="lon", y="lat"'):
        many.plot_map("shape")
    np.testing.assert_allclose(many.plot_map("shape", x="lon", y="lat").data["median"], medians)
    for result, words in (("rows", "Name a parameter"), ([1, 2], "a parameter's name")):
        with pytest.raises(pse.InputError, match=words):
            many.plot_intervals(result)
    np.testing.assert_allclose(
        np.sort(many.plot_intervals("shape").data["median"]), np.sort(medians)
    )


def test_too_many_intervals_are_drawn_a_few_at_a_time():
    table = pd.DataFrame({"median": np.arange(301.0), "lower": -1, "upper": 400}).rename_axis(
        "site"
    )
    with pytest.raises(pse.InputError, match="Pass some rows"):
        clean().plot_intervals(table)
    assert sorted(clean().plot_intervals(table.head(300)).data["median"]) == list(range(300))


def test_a_result_that_no_series_has_is_explained_by_one_fit(tmp_path, monkeypatch):
    def fail(*_):
        raise pse.SamplingError("The time ran out.")

    run(checkpoint=tmp_path)
    resumed = run(checkpoint=tmp_path, workers=1)  # it has no draws, so it fits again for levels
    with monkeypatch.context() as patch:
        patch.setattr(pse.GEV, "prepare", fail)
        with pytest.raises(pse.InputError, match="Ask one series' fit"):
            levels(resumed)
        with pytest.raises(pse.SamplingError, match="ran out"):
            resumed["s00"]
    np.testing.assert_allclose(levels(resumed), levels(clean()))


def test_a_model_without_covariates_takes_no_at():
    with pytest.raises(pse.InputError, match="Leave it out"):
        pse.fit_many(pse.GEV("y ~ 1"), DATA, by="site", periods=100, at={"year": 2020})


def test_a_damaged_checkpoint_is_mended_by_deleting_the_file(tmp_path):
    run(checkpoint=tmp_path)
    (batch := next(tmp_path.glob("batch-*"))).write_text("{")
    with pytest.raises(pse.InputError, match=f"{batch.name} is damaged.*Delete it"):
        run(checkpoint=tmp_path)
    batch.unlink()
    np.testing.assert_allclose(levels(run(checkpoint=tmp_path)), levels(clean()))


def test_a_chain_takes_an_array_as_a_table():
    array, model = (
        (GRID.median() < GRID).rename("high"),
        pse.MarkovChain([False, True], state="high", time="year"),
    )
    with pytest.raises(pse.InputError, match=r"\.to_dataframe\(\)"):
        pse.fit_many(model, array, by="site")
    found, expected = (
        pse.fit_many(model, data, by="site", seed=1, draws=250).summary()["q50"]
        for data in (array.to_dataframe(), DATA.assign(high=DATA["y"] > DATA["y"].median()))
    )
    np.testing.assert_allclose(found, expected)
