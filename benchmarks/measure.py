"""Clocks, and the row that every benchmark reports."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pystanevt.inference import arviz_bridge


@dataclass(frozen=True)
class Row:
    """One comparison. ``ratio`` is how many times better we are than the peer."""

    case: str
    unit: str
    ours: float
    peer_name: str = ""
    peer: float = np.nan
    target: float = np.nan

    @property
    def ratio(self) -> float:
        """Our figure over the peer's for a rate, and theirs over ours for a cost."""
        return self.ours / self.peer if "/" in self.unit else self.peer / self.ours


def cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[[], Any], clock: Callable[[], float] = cpu_seconds) -> tuple[Any, float]:
    """Return the result of some work and the seconds that it took."""
    started = clock()
    return work(), clock() - started


def best_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """Return the least wall time of several runs."""
    return min(timed(work, time.perf_counter)[1] for _ in range(repeats))


def least_ess(draws: np.ndarray) -> float:
    """Return the smallest bulk ESS of draws ``(chain, draw, parameter)``."""
    return float(np.nanmin(arviz_bridge.ess_bulk(draws)))


def ess_rate(
    run: Callable[[int], Any], draws_of: Callable[[Any], np.ndarray], repeats: int
) -> float:
    """Return the median, over seeds, of the least ESS per CPU second of ``run(seed)``."""
    results = (timed(lambda seed=seed: run(seed)) for seed in range(1, repeats + 1))
    return float(np.median([least_ess(draws_of(result)) / seconds for result, seconds in results]))


def fit_draws(fit: Any) -> np.ndarray:
    """Return a fit's draws as ``(chain, draw, parameter)``."""
    draws = fit.draws()
    return draws.to_numpy().reshape(*draws.index.levshape, -1)


def run_python(code: str) -> str:
    """Run code in a new process, with compiled modules cached as users have them."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


def peak_gigabytes() -> float:
    """Return the most memory that this process has held. It needs Linux."""
    # getrusage would count the parent's peak from before the fork.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
