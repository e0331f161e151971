"""Real fits leave nothing behind: no file, no process, no change to the caller's state."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

import pystanevt as pse
from pystanevt.backend import nuts
from studies.records import problem_of
from tests import families

FIT = "pse.GEV('flow ~ year').fit(pse.datasets.salt_river(), seed=1{})"


def chains_of(process):
    with suppress(psutil.NoSuchProcess):  # a short-lived child may end while we look
        return [child for child in process.children() if "method=sample" in child.cmdline()]
    return []


@pytest.fixture
def scratch(tmp_path, monkeypatch, trend_fit):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_parallel_fits_keep_apart_and_leave_no_files(maxima, trend_fit, scratch):
    with ThreadPoolExecutor(3) as threads:
        fits = list(threads.map(lambda seed: trend_fit.model.fit(maxima, seed=seed), [1, 2, 1]))
    assert not list(scratch.iterdir())
    assert [fit.draws().equals(trend_fit.draws()) for fit in fits] == [True, False, True]


def test_a_timeout_leaves_no_process(maxima, trend_fit, scratch):
    with pytest.raises(pse.SamplingError, match=r"stopped after 0\.3 s"):
        trend_fit.model.fit(maxima, draws=2_000_000, timeout=0.3)
    assert (chains_of(psutil.Process()), list(scratch.iterdir())) == ([], [])


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_no_chain_outlives_python(sent, trend_fit, tmp_path):
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import pystanevt as pse;" + FIT.format(", draws=500_000")
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with psutil.Popen(
        [sys.executable, "-c", code], stderr=subprocess.DEVNULL, env=environment
    ) as python:
        while not (chains := chains_of(python)):
            assert python.poll() is None
            time.sleep(0.05)
        python.send_signal(sent)
        python.wait(20)
    _, alive = psutil.wait_procs(chains, timeout=5)
    assert all(chain.status() == psutil.STATUS_ZOMBIE for chain in alive)


def test_a_fit_leaves_the_callers_state_alone(trend_fit):
    code = f"""
import logging, os, random, sys
import numpy as np
def state():
    root, stan = logging.getLogger(), logging.getLogger("cmdstanpy")
    logs = root.level, list(root.handlers), stan.level, list(stan.handlers)
    return os.getcwd(), dict(os.environ), logs, random.getstate(), repr(np.random.get_state())
before = state()
import pystanevt as pse
heavy = {{"cmdstanpy", "arviz_stats", "plotnine", "xarray", "formulaic", "scipy.stats"}}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
{FIT.format("")}.simulate()
assert state() == before
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr


@pytest.fixture
def arguments(maxima):
    problem = problem_of(pse.GEV("tmax ~ 1"), maxima)
    return problem.program, problem.stan_data(), problem.start(2, np.random.default_rng(0))


def test_an_error_carries_stans_own_words(arguments):
    program, data, start = arguments
    with pytest.raises(pse.SamplingError, match="N_exact is -1, but must be greater") as caught:
        nuts.run_nuts(program, data | {"N_exact": -1}, start, draws=10, seed=1)
    assert isinstance(caught.value.__cause__, RuntimeError)


@pytest.mark.parametrize("kept", [0, 1500, 5000])
def test_draws_cut_short_by_a_full_disk_are_not_used(arguments, monkeypatch, kept):
    from cmdstanpy import CmdStanMCMC

    read = CmdStanMCMC.from_files

    def cut_then_read(csv_files, **others):
        os.truncate(csv_files[1], kept)
        return read(csv_files, **others)

    monkeypatch.setattr(CmdStanMCMC, "from_files", cut_then_read)
    with pytest.raises(pse.SamplingError, match=r"(?s)cut short.*TMPDIR"):
        nuts.run_nuts(*arguments, draws=500, seed=1)


@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_every_family_samples_through_cmdstanpy(name, monkeypatch):
    from cmdstanpy import CmdStanModel

    sample, results, case = CmdStanModel.sample, [], families.case(name)

    def recorded(self, **options):
        results.append(sample(self, **options))
        return results[-1]

    monkeypatch.setattr(CmdStanModel, "sample", recorded)
    tree = case.model.fit(case.data, seed=1).to_arviz()
    np.testing.assert_array_equal(
        tree["sample_stats"]["lp"], results[-1].method_variables()["lp__"].T
    )


def test_the_callers_thread_count_and_logging_are_kept(maxima, trend_fit, monkeypatch, caplog):
    monkeypatch.setenv("STAN_NUM_THREADS", "7")
    with caplog.at_level("DEBUG"), ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda seed: trend_fit.model.fit(maxima, seed=seed), [1, 2]))
    assert os.environ["STAN_NUM_THREADS"] == "7"
    assert not [record for record in caplog.records if record.name == "cmdstanpy"]


def test_progress_counts_the_draws_that_have_been_written(tmp_path):
    counts, chain = nuts._new_draws(tmp_path), tmp_path / "chain.csv"
    chain.write_text("# settings\n# more\n1,2\n3,4\n")
    first = next(counts)
    with chain.open("a") as file:
        file.write("5,6\n")
    assert (first, next(counts), next(counts)) == (2, 1, 0)
