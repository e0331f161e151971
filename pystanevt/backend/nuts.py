"""Run a compiled program's NUTS, one process a chain, and read its draws.

The chains are started here and not by ``CmdStanModel.sample``, which sets a variable in the
caller's environment, configures a logger and leaves its chains running after an interrupt.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pystanevt.backend.processes import Children
from pystanevt.backend.programs import Program
from pystanevt.console import progress_bar
from pystanevt.errors import SamplingError

# CmdStan's first seven columns, under ArviZ's names.
_STATISTICS = {
    "lp": float,
    "acceptance_rate": float,
    "step_size": float,
    "tree_depth": int,
    "n_steps": int,
    "diverging": bool,
    "energy": float,
}
_REFRESH = 200


@dataclass(frozen=True)
class Tuning:
    """How NUTS warms up. Without ``learn_metric``, only the step size is adapted."""

    warmup: int
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    learn_metric: bool = True


@dataclass(frozen=True)
class Target:
    """A density to sample: the program, its data, a start for each chain and a metric.

    ``covariance`` is a guess at the posterior's: a matrix, or a vector for its diagonal.
    """

    program: Program
    data: Mapping[str, Any]
    starts: Sequence[Mapping[str, Any]]
    covariance: np.ndarray


def run_nuts(
    target: Target,
    tuning: Tuning,
    *,
    draws: int,
    seed: int,
    progress: bool | None = None,
    timeout: float | None = None,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the program's output ``(chain, draw, column)`` and the sampler's statistics."""
    executable = target.program.executable(progress)
    chains = range(len(target.starts))
    try:
        with tempfile.TemporaryDirectory(prefix="pystanevt-") as name:
            folder = Path(name)
            _write_json(folder / "data.json", target.data)
            _write_json(folder / "metric.json", {"inv_metric": target.covariance})
            for chain in chains:
                _write_json(folder / f"start{chain}.json", target.starts[chain])
            method = _method_arguments(tuning, draws, dense=target.covariance.ndim == 2)
            commands = [[os.fspath(executable), *method, *_io_arguments(c, seed)] for c in chains]
            iterations = len(chains) * (tuning.warmup + draws)
            with progress_bar(iterations, "sampling", progress) as bar:
                _run_all(commands, folder, bar, timeout)
            output = np.stack([_read_csv(folder / f"draws{chain}.csv", draws) for chain in chains])
    except subprocess.CalledProcessError as error:
        raise SamplingError(
            f"Stan stopped with exit status {error.returncode}. Its last words:\n{error.output}"
        ) from error
    except TimeoutError as error:
        raise SamplingError(
            f"Sampling was stopped after {timeout} s. Raise timeout, or ask for fewer draws."
        ) from error
    except OSError as error:
        raise SamplingError(
            f"Stan's files could not be kept in {tempfile.gettempdir()}: {error}. "
            "Make room there, or set TMPDIR to another folder."
        ) from error
    statistics: dict[str, np.ndarray] = {
        name: output[..., column].astype(kind)
        for column, (name, kind) in enumerate(_STATISTICS.items())
    }
    return output[..., len(_STATISTICS) :], statistics


def _method_arguments(tuning: Tuning, draws: int, dense: bool) -> list[str]:
    windows = "" if tuning.learn_metric else f"init_buffer=0 window=0 term_buffer={tuning.warmup}"
    return (
        f"method=sample num_samples={draws} num_warmup={tuning.warmup} "
        f"adapt delta={tuning.adapt_delta} {windows} "
        f"algorithm=hmc engine=nuts max_depth={tuning.max_treedepth} "
        f"metric={'dense_e' if dense else 'diag_e'} metric_file=metric.json"
    ).split()


def _io_arguments(chain: int, seed: int) -> list[str]:
    return (
        f"id={chain + 1} random seed={seed} data file=data.json init=start{chain}.json "
        f"output file=draws{chain}.csv refresh={_REFRESH} sig_figs=9"
    ).split()


def _run_all(commands: list[list[str]], folder: Path, bar: Any, timeout: float | None) -> None:
    def advance(line: str) -> None:
        if line.startswith("Iteration:") and int(line.split()[1]) % _REFRESH == 0:
            bar.update(_REFRESH)

    # The children are killed first on the way out, so that the threads can be joined.
    with ThreadPoolExecutor(os.cpu_count()) as threads, Children() as children:
        runs = [threads.submit(children.run, command, advance, cwd=folder) for command in commands]
        finished, unfinished = wait(runs, timeout, FIRST_EXCEPTION)
        for run in finished:
            run.result()
        if unfinished:
            raise TimeoutError


def _write_json(path: Path, variables: Mapping[str, Any]) -> None:
    path.write_text(json.dumps({name: np.asarray(v).tolist() for name, v in variables.items()}))


def _read_csv(path: Path, draws: int) -> np.ndarray:
    lines = [line for line in path.read_text().splitlines(keepends=True) if line[0] != "#"]
    # Stan exits with success when the disk fills up.
    if len(lines) != draws + 1 or not lines[-1].endswith("\n"):
        raise OSError(f"{path.name} was cut short")
    return np.loadtxt(lines[1:], delimiter=",", ndmin=2)
