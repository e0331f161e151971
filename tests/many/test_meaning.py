"""Each series means the same, and says the same, as it would in a fit of its own."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.many.sources import source_of

EFFECTS = {"ElNino": 20, "LaNina": -20, "Neutral": 0}


def stations(**phases):
    table = pd.concat(
        pd.DataFrame({"site": site, "phase": pair * 30, "year": range(1960, 2020)})
        for site, pair in phases.items()
    )
    noise = np.random.default_rng(0).gumbel(100, 5, len(table))
    return table.assign(y=noise + table["phase"].map(EFFECTS))


DATA = stations(A=["ElNino", "Neutral"], B=["LaNina", "Neutral"])


@pytest.fixture(scope="module")
def many():
    return pse.fit_many(pse.GEV("y ~ phase"), DATA, by="site", seed=1)


def test_all_series_share_a_reference(many):
    found = many.summary()["q50"].filter(like="phase").to_dict()
    expected = {("A", "location[phase=ElNino]"): 20, ("B", "location[phase=LaNina]"): -20}
    assert found == pytest.approx(expected, abs=3)


def test_a_series_that_lacks_the_reference_gets_other_names():
    data = stations(A=["ElNino", "Neutral"], B=["ElNino", "LaNina"], C=["LaNina", "Neutral"])
    with pytest.warns(UserWarning, match="1 series lack the reference"):
        summary = pse.fit_many(pse.GEV("y ~ phase"), data, by="site", seed=1).summary()["q50"]
    assert summary.xs("location[phase=Neutral]", level=1).to_dict() == pytest.approx(
        {"A": -20}, abs=3
    )
    assert summary["C", "location[phase=Neutral] (reference phase=LaNina)"] == pytest.approx(
        20, abs=3
    )


def test_a_series_answers_every_row_that_it_can(many):
    with pytest.warns(UserWarning, match="left out, in 1 series, such as 'B'.*ElNino"):
        levels = many.return_level(100, at={"phase": ["ElNino", "Neutral"]})
    assert levels["phase"].reset_index().to_numpy().tolist() == [
        ["A", "ElNino"],
        ["A", "Neutral"],
        ["B", "Neutral"],
    ]
    assert (
        levels.loc["B", "median"]
        == many["B"].return_level(100, at={"phase": "Neutral"})["median"].item()
    )
    with pytest.raises(pse.InputError, match=r"No series has those levels.*not seen"):
        many.return_level(100, at={"phase": "Other"})


def test_extrapolation_is_warned_of_as_in_one_fit():
    asked = {"periods": 100, "at": {"year": 2300}}
    many = pse.fit_many(pse.GEV("y ~ s(year, k=4) + phase"), DATA[:60], by="site", seed=1)
    asked["at"]["phase"] = "Neutral"
    with pytest.warns(pse.ExtrapolationWarning) as alone:
        many["A"].return_level(**asked)
    with pytest.warns(pse.ExtrapolationWarning) as together:
        many.return_level(**asked)
    assert str(together[0].message) == f"In 1 series, such as 'A': {alone[0].message}"


def test_codes_and_empty_rows_are_read_as_in_one_fit(many):
    extra = pd.DataFrame({"site": ["A", None], "phase": ["Neutral", None], "y": [-9999, None]})
    data = pd.concat([DATA, extra])
    found = pse.fit_many(pse.GEV("y ~ phase"), data, by="site", missing=-9999, seed=1)
    assert_frame_equal(found.summary(), many.summary())


def test_each_series_table_keeps_its_meaning():
    table = DATA.copy()
    table.attrs = {"extreme": {"y": "minimum"}, "days": 3.0}
    grid = DATA.set_index(["site", "year"])["y"].to_xarray()
    for data in (table, grid.assign_attrs(extreme="minimum", days=3.0, units="K")):
        source = source_of(data, "site", pse.GEV("y ~ 1"), None)
        for rows in (source.table(1), *dict(source.tables()).values()):
            assert rows.attrs == table.attrs


def test_a_season_may_be_left_out_as_in_one_fit():
    data = DATA.assign(year=np.arange(120) // 4 + 1960, site="A", phase=["wet", "dry"] * 60)
    model = pse.GEV("y ~ phase", blocks_per_year=4)
    many = pse.fit_many(model, data, by="site", seed=1, periods=100, draws=250)
    assert_frame_equal(many.return_level(100).reset_index(drop=True), many["A"].return_level(100))
    with pytest.raises(pse.InputError, match="Did you mean 'phase'"):
        many.return_level(100, at={"phaze": "wet"})


def test_the_draws_of_levels_are_those_of_each_fit(many, tmp_path):
    asked = {"periods": [10, 100], "at": {"phase": ["ElNino", "Neutral"]}, "per_draw": True}
    with pytest.warns(UserWarning, match="left out, in 1 series, such as 'B'"):
        draws = many.return_level(**asked)
    assert (draws.columns.names, draws.shape[1]) == (["site", "phase", "period"], 6)
    assert draws["A"].to_dict() == many["A"].return_level(**asked).to_dict()
    for _ in range(2):
        resumed = pse.fit_many(many.model, DATA, by="site", seed=1, checkpoint=tmp_path)
    with pytest.raises(pse.InputError, match=r"not kept its draws.*many\[label\]"):
        resumed.return_level(**asked)
    np.testing.assert_array_equal(resumed["A"].return_level(**asked), draws["A"])


def test_a_threshold_may_vary_in_only_some_series():
    days = pd.DataFrame({"date": pd.date_range("2000", periods=2000), "site": "A", "u": 2.0})
    days["y"] = np.random.default_rng(0).exponential(size=2000)
    data = pd.concat([days.assign(u=2 + days.index % 2), days.assign(site="B")])
    many = pse.fit_many(pse.GPD("y ~ 1", threshold="u"), data, by="site", seed=1, draws=250)
    found = many.return_level(10, at={"u": 2})["median"]
    assert list(found) == [many[s].return_level(10, at={"u": 2})["median"].item() for s in "AB"]
