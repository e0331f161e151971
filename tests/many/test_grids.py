import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import genextreme

import pystanevt as pse
from tests.many.stations import LEVELS, MODEL
from tests.oracles import drawn_texts


@pytest.fixture(scope="module")
def grid():
    """Latitudes run downwards, one cell is masked, and one starts late."""
    values = genextreme.rvs(0.1, 30, 2, size=(40, 3, 4), random_state=1)
    values[:, 0, 1] = values[:12, 2, 2] = np.nan
    coords = {"year": np.arange(1981, 2021), "lat": [52.5, 51.5, 50.5], "lon": [0.0, 1, 2, 3]}
    array = xr.DataArray(values, coords, name="y")
    array["lat"].attrs["units"] = "degrees_north"
    return array.assign_coords(height=(("lat", "lon"), np.arange(12.0).reshape(3, 4)))


@pytest.fixture(scope="module")
def many(grid):
    return pse.fit_many(MODEL, grid, by=["lat", "lon"], seed=1, **LEVELS)


def test_results_keep_the_coordinates(many, grid):
    levels = many.return_level(**LEVELS)
    assert levels["median"].dims == ("lat", "lon", "year", "period")
    for result in (levels, many.summary(), many.diagnostics):
        xr.testing.assert_identical(result["height"], grid["height"])
    assert many.diagnostics["status"].sel(lat=52.5, lon=1) == "masked"
    assert levels["median"].isnull().sum() == 2
    assert many.diagnostics["rows"].sel(lat=50.5, lon=2) == 28
    assert (
        many.summary()["mean"].sel(lat=51.5, lon=3, parameter="shape")
        == many[51.5, 3.0].summary().loc["shape", "mean"]
    )


def test_chunks_slabs_and_long_tables_give_the_same_numbers(many, grid, monkeypatch):
    monkeypatch.setattr("pystanevt.many.sources._NUMBERS_AT_ONCE", 250)
    chunked = pse.fit_many(
        MODEL, grid.transpose("lon", "year", "lat").chunk(lon=3, year=7), by=["lat", "lon"], seed=1
    )
    xr.testing.assert_identical(chunked.summary().transpose("lat", "lon", ...), many.summary())
    long = pse.fit_many(MODEL, grid.to_dataframe().dropna(), by=["lat", "lon"], seed=1).summary()
    assert long["mean"].to_dict() == many.summary()["mean"].to_series().dropna().to_dict()


def test_a_dataset_brings_its_covariates(grid):
    data = grid.isel(lat=1).to_dataset().assign(warming=np.sqrt(grid["year"] - 1980))
    many = pse.fit_many(pse.GEV("y ~ warming"), data, by="lon", seed=1)
    assert "location[warming]" in many.summary()["parameter"]


def test_maps_of_a_grid(many):
    assert {"lon", "lat", "status", "masked"} <= set(drawn_texts(many.plot_map("status")))
    figure = many.plot_map(many.return_level(**LEVELS)["upper"].sel(period=100).squeeze())
    assert (len(figure.data), "upper" in drawn_texts(figure)) == (11, True)


@pytest.mark.parametrize(
    "settings", [{}, {"months": (12, 1, 2), "minima": True}, {"days": 3, "min_coverage": 0.5}]
)
def test_block_maxima_of_an_array_equal_those_of_its_cells(settings):
    days = pd.date_range("2000-03-01", "2005-12-31")
    values = np.random.default_rng(0).gamma(2, size=(len(days), 3)).astype("float32")
    values[700:800, 1] = values[:, 2] = np.nan
    array = xr.DataArray(
        values, {"time": days, "site": list("abc")}, name="rain", attrs={"units": "mm"}
    )
    found, lazy = (pse.block_maxima(each, **settings) for each in (array, array.chunk(time=300)))
    assert lazy.chunks
    xr.testing.assert_identical(lazy.compute(), found)
    assert (found.attrs["units"], bool(found.sel(site="c").isnull().all())) == ("mm", True)
    for site in "ab":
        expected = pse.block_maxima(array.sel(site=site).to_series(), **settings).set_index("year")
        assert found.sel(site=site).to_series().dropna().to_dict() == expected["rain"].to_dict()


@pytest.mark.parametrize("calendar", ["noleap", "360_day"])
def test_model_calendars(calendar):
    time = xr.date_range("2291", "2301", calendar=calendar, use_cftime=True, inclusive="left")
    array = xr.DataArray(
        np.random.default_rng(0).random((len(time), 1)), {"time": time, "cell": [0]}, name="y"
    )
    np.testing.assert_allclose(
        pse.block_maxima(array, days=10).T, array.rolling(time=10).sum().groupby("time.year").max()
    )
    data = np.exp(3 * array).to_dataset().assign(u=("cell", [19.0]))
    assert pse.fit_many(
        pse.GPD("y ~ 1", threshold="u", prior={"shape": pse.Fixed(0)}), data, by="cell", seed=1
    )[0].years == pytest.approx(10, abs=0.15)


def test_refusals(grid):
    with pytest.raises(pse.InputError, match="every dimension but that of time"):
        pse.fit_many(MODEL, grid, by="lat")
    with pytest.raises(pse.InputError, match="one dimension of dates"):
        pse.block_maxima(grid)
