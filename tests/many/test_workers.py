"""Processes, a real Dask cluster, lost workers and killed runs: the numbers stay the same."""

import subprocess
import sys

import psutil
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import pystanevt as pse
from tests.many.stations import LEVELS, MODEL, Deadly, stations

SETTINGS = {"by": "site", "seed": 1, **LEVELS}


@pytest.fixture(scope="module")
def usual():
    return pse.fit_many(MODEL, stations(), **SETTINGS)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )
    with cluster, Client(cluster) as connected:
        yield connected


def assert_same_numbers(many, usual):
    assert_frame_equal(many.summary(), usual.summary(), check_exact=True)
    assert_frame_equal(many.diagnostics, usual.diagnostics, check_exact=True)
    assert_frame_equal(many.return_level(**LEVELS), usual.return_level(**LEVELS), check_exact=True)


def test_local_processes_outlive_a_lost_worker(usual, tmp_path):
    model = Deadly("y ~ year", spent=str(tmp_path / "spent"))
    assert_same_numbers(pse.fit_many(model, stations(), workers=2, **SETTINGS), usual)
    assert (tmp_path / "spent").exists()
    assert not [
        child for child in psutil.Process().children() if "LokyProcess" in str(child.cmdline())
    ]


def test_a_series_that_kills_its_worker_fails_alone(usual):
    with pytest.warns(pse.ConvergenceWarning, match="1 failed.*worker died"):
        many = pse.fit_many(Deadly("y ~ year"), stations(), workers=2, **SETTINGS)
    assert_frame_equal(many.summary(), usual.summary().drop("s13"), check_exact=True)


def test_a_dask_cluster(usual, client):
    assert_same_numbers(pse.fit_many(MODEL, stations(), client=client, **SETTINGS), usual)
    there, here = (
        pse.fit_many(MODEL, stations(3), method="nuts", client=c, **SETTINGS)
        for c in (client, None)
    )
    assert_same_numbers(there, here)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_that_loses_a_worker(usual, client, tmp_path):
    model = Deadly("y ~ year", spent=str(tmp_path / "spent"))
    assert_same_numbers(pse.fit_many(model, stations(), client=client, **SETTINGS), usual)
    assert (tmp_path / "spent").exists()


def test_a_killed_run_resumes(usual, tmp_path, monkeypatch):
    folder, spent = tmp_path / "my run", str(tmp_path / "spent")
    script = (
        "import sys, pystanevt as pse; from tests.many.stations import *; "
        "pse.fit_many(Deadly('y ~ year', spent=sys.argv[1]), stations(), by='site', seed=1, "
        "checkpoint=sys.argv[2], **LEVELS)"
    )
    assert subprocess.run([sys.executable, "-c", script, spent, folder]).returncode == -9
    fitted, read = [], pse.GEV.prepare
    monkeypatch.setattr(
        pse.GEV,
        "prepare",
        lambda self, rows: fitted.append(rows["site"].iloc[0]) or read(self, rows),
    )
    model, unseeded = (
        Deadly("y ~ year", spent=spent),
        SETTINGS | {"seed": None, "checkpoint": folder},
    )
    assert_same_numbers(pse.fit_many(model, stations(), **unseeded), usual)
    assert fitted == [f"s{site}" for site in range(12, 24)]

    changed = stations().assign(y=lambda table: table["y"] + (table["site"] == "s05"))
    pse.fit_many(model, changed, **unseeded)
    assert fitted[12:] == ["s05"]
    with pytest.raises(pse.InputError, match="another model"):
        pse.fit_many(MODEL, stations(), **unseeded)
