import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal

import pystanevt as pse
from pystanevt.results import storage
from pystanevt.results.encoding import Arrays, decode, encode
from tests import families

FIXTURES = Path(__file__).parent.parent / "fixtures"
DAYS = pd.date_range("2020-03-28", periods=3, name="day")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.nc")), ids=lambda path: path.stem)
def test_fits_saved_by_earlier_releases_open_whole(path):
    """Never regenerate a fixture: a new format adds new ones, and a migration for the old."""
    fit, expected = pse.load(path), json.loads(path.with_suffix(".json").read_text())
    assert fit.summary()["mean"].to_dict() == pytest.approx(expected["means"])
    predicted = fit.predict(pd.DataFrame(expected["new"]))
    np.testing.assert_allclose(
        predicted[list(expected["predicted"])], pd.DataFrame(expected["predicted"]), rtol=1e-4
    )
    assert (len(fit.data), fit.seed, list(fit.priors.index)) == (
        expected["rows"],
        1,
        expected["priors"],
    )
    assert "log_likelihood" in fit.to_arviz()


def test_each_model_has_a_saved_fixture():
    saved = {type(pse.load(path).model) for path in FIXTURES.glob("*.nc")}
    assert {type(families.case(name).model) for name in families.ALL_NAMES} <= saved


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 8, 2),
        pd.Index(["a", "é", "a"]),
        pd.Index([1, "b", (2, 3)]),
        pd.Index(DAYS.date),
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("D"),
        DAYS.to_period("D").astype(object),
        DAYS - DAYS[0],
        pd.Index([pd.Timedelta("90min"), "a", pd.Timedelta(-1)]),
        pd.interval_range(0, 3),
        pd.Index(list(xr.date_range("2000-02-28", periods=3, calendar="360_day", use_cftime=True))),
        pd.CategoricalIndex(["x", "y", "x"]),
        pd.MultiIndex.from_arrays([["a", "a", "b"], DAYS], names=["site", "day"]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_index_survives(index):
    table, arrays = pd.DataFrame({"array": [0.1, np.nan, 3]}, index), Arrays()
    text = json.dumps(encode(table, arrays))
    assert_frame_equal(decode(json.loads(text), arrays.joined()), table, check_freq=False)


def test_what_could_not_be_loaded_is_not_saved(maxima, tmp_path):
    class Normal(pse.Normal):
        pass

    class GEV(pse.GEV):
        pass

    for model in (pse.GEV("tmax ~ 1", prior={"shape": Normal(0, 0.2)}), GEV("tmax ~ 1")):
        fit = model.fit(maxima, seed=1, method="importance")
        with pytest.raises(pse.InputError, match="cannot be saved"):
            fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())
    assert type(pse.load(FIXTURES / "gev_format1.nc").model) is pse.GEV


def test_an_unknown_label_is_not_saved_as_text():
    table = pd.DataFrame({"y": [1.0]}, [Decimal("0.1")])
    with pytest.raises(pse.InputError, match=r"cannot be saved.*Decimal.*astype\(str\)"):
        encode(table, Arrays())
    assert encode(table.set_axis(table.index.astype(str)), Arrays())


@pytest.fixture
def saved(trend_fit, tmp_path):
    trend_fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b"year,tmax\n",
        lambda b: b[:150_000] + bytes(64) + b[150_064:],
    ],
    ids=["cut", "empty", "text", "damaged"],
)
def test_a_spoilt_file_gets_a_clear_error(saved, spoil):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(pse.InputError, match="not a saved fit, or was cut short or damaged"):
        pse.load(saved)


def test_foreign_and_newer_files_get_clear_errors(trend_fit, tmp_path, monkeypatch):
    xr.Dataset({"a": ("x", [1.0])}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(pse.InputError, match="not a fit that pystanevt saved"):
        pse.load(tmp_path / "other.nc")
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        trend_fit.save(tmp_path / "new.nc")
    with pytest.raises(pse.InputError, match="Upgrade pystanevt"):
        pse.load(tmp_path / "new.nc")


def test_a_failed_save_leaves_the_old_file_whole(trend_fit, saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        trend_fit.save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)
