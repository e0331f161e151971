"""The calls to CmdStanPy, made so that they leave the caller's process as they found it.

CmdStanPy is slow to import, so it is loaded on first use.
"""

import json
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pystanevt.backend.processes import run_to_end

if TYPE_CHECKING:
    from cmdstanpy import CmdStanMCMC, CmdStanModel

# CmdStanPy sets the first. It imports polars if that is installed, which sets the second.
_VARIABLES = "STAN_NUM_THREADS", "_RJEM_MALLOC_CONF"
_COMPILE = """
import json, sys, cmdstanpy
try:
    cmdstanpy.compile_stan_file(sys.argv[1], cpp_options=json.loads(sys.argv[2]))
except (ValueError, RuntimeError) as error:
    sys.exit(str(error))
"""


class _Isolation:
    """Undoes CmdStanPy's changes to the process when the last of any concurrent calls ends.

    CmdStanPy sets some variables, and configures its logger if that has no handler. Its
    messages are dropped meanwhile, because a fit reports divergences and errors itself.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._environment: dict[str, str] = {}
        self._handler = logging.NullHandler()

    def filter(self, record: logging.LogRecord) -> bool:
        return False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        logger = logging.getLogger("cmdstanpy")
        with self._lock:
            if not self._calls:
                self._environment = {k: os.environ[k] for k in _VARIABLES if k in os.environ}
                logger.addHandler(self._handler)
                logger.addFilter(self)
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    logger.removeFilter(self)
                    logger.removeHandler(self._handler)
                    for name in _VARIABLES:
                        os.environ.pop(name, None)
                    os.environ.update(self._environment)


_isolated = _Isolation()


@lru_cache
def _cmdstanpy() -> Any:
    with warnings.catch_warnings():
        # In a notebook without widgets it warns about progress bars of its own, which we never use.
        warnings.filterwarnings("ignore", "IProgress not found")
        import cmdstanpy
    return cmdstanpy


def users_cmdstan() -> Path | None:
    """Return the newest CmdStan that CmdStanPy has installed for this user, if any."""
    home = Path.home() / ".cmdstan"
    if not home.is_dir():
        return None
    # cmdstanpy.cmdstan_path() looks here too, but then sets CMDSTAN in the environment.
    newest = _cmdstanpy().utils.get_latest_cmdstan(os.fspath(home))
    return home / newest if newest else None


def compile_file(source: Path, options: Mapping[str, str], environment: Mapping[str, str]) -> None:
    """Build the executable beside ``source``, or raise ``CalledProcessError``.

    CmdStanPy takes its toolchain from the environment and changes directory, so it compiles in
    a child Python.
    """
    arguments = [os.fspath(source), json.dumps(options)]
    run_to_end([sys.executable, "-P", "-c", _COMPILE, *arguments], environment)


def start_failure(executable: Path) -> str | None:
    """Return the reason why a compiled program will not start, or None if it will."""
    try:
        with _isolated():
            _model(executable)
    except (OSError, ValueError, RuntimeError) as error:
        return str(error)
    return None


def sample(executable: Path, **arguments: Any) -> "CmdStanMCMC":
    """Run ``CmdStanModel.sample`` with these arguments, silently."""
    with _isolated():
        return _model(executable).sample(show_progress=False, **arguments)


def log_density(
    executable: Path, data: Mapping[str, Any], parameters: Mapping[str, Any]
) -> tuple[float, np.ndarray]:
    """Return a program's log density, up to a constant, and its gradient at one point."""
    with _isolated():
        row = _model(executable).log_prob(dict(parameters), data, sig_figs=17).to_numpy()[0]
    return float(row[0]), row[1:]


def _model(executable: Path) -> "CmdStanModel":
    return _working_model(executable, executable.stat().st_ctime_ns)


@lru_cache
def _working_model(executable: Path, changed_at: int) -> "CmdStanModel":
    """Start the program to see that it works. That takes time, so it is done once for a file."""
    model = _cmdstanpy().CmdStanModel(exe_file=executable)
    if "stan_version_major" not in model.exe_info():
        raise RuntimeError("it is not a Stan program")
    return model
