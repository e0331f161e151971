"""Run a compiled program's NUTS through CmdStanPy, and return its variables by name."""

import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pystanevt.backend import cmdstan
from pystanevt.backend.processes import kill_children_using
from pystanevt.backend.programs import Program
from pystanevt.console import progress_bar
from pystanevt.errors import SamplingError, timed_out

if TYPE_CHECKING:
    from cmdstanpy import CmdStanMCMC

Variables = dict[str, np.ndarray]

# ArviZ's name for each of the sampler's statistics, with Stan's name and its type.
_STATISTICS = {
    "lp": ("lp__", float),
    "acceptance_rate": ("accept_stat__", float),
    "step_size": ("stepsize__", float),
    "tree_depth": ("treedepth__", int),
    "n_steps": ("n_leapfrog__", int),
    "diverging": ("divergent__", bool),
    "energy": ("energy__", float),
}
# A chain reports this often. If Python has been killed, the broken pipe then ends the chain.
_REFRESH = 200
_POLL_SECONDS = 0.25
_LINES_QUOTED = 20


@dataclass(frozen=True)
class Tuning:
    """How NUTS warms up. Without ``learn_metric``, only the step size is adapted."""

    warmup: int
    adapt_delta: float = 0.8
    max_treedepth: int = 10
    learn_metric: bool = True


@dataclass(frozen=True)
class Start:
    """Each chain's initial values, a guess at the posterior's covariance, and the warm-up.

    ``covariance`` is a matrix, or a vector that holds its diagonal, or None for no guess.
    """

    values: Sequence[dict[str, Any]]
    covariance: np.ndarray | None
    tuning: Tuning


def run_nuts(
    program: Program,
    data: Mapping[str, Any],
    start: Start,
    *,
    draws: int,
    seed: int,
    digits: int = 9,
    progress: bool | None = None,
    timeout: float | None = None,
) -> tuple[Variables, Variables]:
    """Return the program's variables and the sampler's statistics, as ``(chain, draw, ...)``.

    Stan writes no variable of length zero, and writes the others to so many ``digits``.
    """
    executable, chains, tuning = program.executable(progress), len(start.values), start.tuning
    arguments: dict[str, Any] = {
        "chains": chains,
        "seed": seed,
        "inits": list(start.values),
        "iter_warmup": tuning.warmup,
        "iter_sampling": draws,
        "adapt_delta": tuning.adapt_delta,
        "max_treedepth": tuning.max_treedepth,
        "refresh": _REFRESH,
        "sig_figs": digits,
        "force_one_process_per_chain": True,
    }
    if not tuning.learn_metric:
        arguments.update(adapt_init_phase=0, adapt_metric_window=0, adapt_step_size=tuning.warmup)
    try:
        with tempfile.TemporaryDirectory(prefix="pystanevt-") as name:
            folder = Path(name)
            arguments["data"] = _write_json(folder / "data.json", data)
            if start.covariance is not None:
                metric = {"inv_metric": start.covariance}
                arguments["inv_metric"] = _write_json(folder / "metric.json", metric)
                arguments["metric"] = "dense_e" if start.covariance.ndim == 2 else "diag_e"
            with progress_bar(chains * draws, "sampling", progress) as bar:
                return _by_name(_supervise(executable, arguments, folder, bar, timeout))
    except (OSError, ValueError) as error:
        # Stan exits with success when the disk fills up, and CmdStanPy then finds a file cut short.
        raise SamplingError(
            f"Stan's files could not be written to {tempfile.gettempdir()}, or were cut short: "
            f"{error} Make room there, or set TMPDIR to another folder."
        ) from error


def _supervise(
    executable: Path, arguments: dict[str, Any], folder: Path, bar: Any, timeout: float | None
) -> "CmdStanMCMC":
    """Sample in a thread, so that an interrupt or the time limit can end the chains."""
    deadline, written = time.monotonic() + (timeout or np.inf), _new_draws(folder)
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(cmdstan.sample, executable, output_dir=folder, **arguments)
        try:
            while not wait([job], min(_POLL_SECONDS, deadline - time.monotonic())).done:
                if time.monotonic() >= deadline:
                    raise timed_out(timeout)
                bar.update(min(next(written), bar.total - bar.n))
        finally:
            # Chains that were waiting for a core start when the others end, so look again.
            while not job.done():
                kill_children_using(folder)
                wait([job], 0.02)
    try:
        return job.result()
    except RuntimeError as error:
        consoles = [path.read_text(errors="replace") for path in sorted(folder.glob("*stdout*"))]
        failed = next((text for text in consoles if "Elapsed Time" not in text), str(error))
        words = "\n".join(failed.strip().splitlines()[-_LINES_QUOTED:])
        raise SamplingError(f"Stan stopped with an error. It said:\n{words}") from error


def _new_draws(folder: Path) -> Iterator[int]:
    """Yield, each time, about how many draws the chains have written since the last."""
    seen: dict[Path, int] = {}
    while True:
        count = 0
        for path in folder.glob("*.csv"):
            with path.open("rb") as file:
                file.seek(seen.get(path, 0))
                text = file.read()
                seen[path] = file.tell()
            count += sum(not line.startswith(b"#") for line in text.splitlines())
        yield count


def _by_name(result: "CmdStanMCMC") -> tuple[Variables, Variables]:
    shape = result.chains, result.num_draws_sampling
    variables = {
        name: values.reshape(*shape, *values.shape[1:])
        for name, values in result.stan_variables().items()
    }
    columns = result.method_variables()
    statistics: Variables = {
        name: columns[column].T.astype(kind, order="C")
        for name, (column, kind) in _STATISTICS.items()
    }
    return variables, statistics


def _write_json(path: Path, variables: Mapping[str, Any]) -> str:
    # CmdStanPy would write these itself, but number by number, which is slow for long records.
    path.write_text(json.dumps({name: np.asarray(v).tolist() for name, v in variables.items()}))
    return os.fspath(path)
