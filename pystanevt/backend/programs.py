"""The versioned Stan programs, compiled on demand into the cache."""

import hashlib
import platform
import re
import shutil
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pystanevt.backend.cache import cache_folder, locked
from pystanevt.backend.cmdstan import start_failure
from pystanevt.backend.toolchain import Toolchain, find_toolchain
from pystanevt.console import say
from pystanevt.errors import ToolchainError

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the programs inside the package; a checkout has them beside it.
STAN_FOLDER = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"
# STAN_NO_RANGE_CHECKS as a make variable would rebuild CmdStan itself, which takes 90 s.
_OPTIONS = {"PRECOMPILED_HEADERS": "false", "CXXFLAGS_PROGRAM": "-DSTAN_NO_RANGE_CHECKS"}


@dataclass(frozen=True)
class Program:
    """A Stan program's text, with its includes written out."""

    name: str
    source: str

    @classmethod
    def read(cls, path: Path) -> "Program":
        """Read a program whose ``#include`` lines name files under ``stan/``."""
        source = re.sub(
            r"^\s*#include (\S+)$",
            lambda include: (STAN_FOLDER / include[1]).read_text("utf-8"),
            path.read_text("utf-8"),
            flags=re.MULTILINE,
        )
        return cls(path.stem, source)

    @property
    def version(self) -> str:
        """The number on the program's ``// Version:`` line."""
        return re.findall(r"^// Version: (\S+)$", self.source, re.MULTILINE)[0]

    @property
    def hash(self) -> str:
        """The SHA-256 of the text."""
        return hashlib.sha256(self.source.encode()).hexdigest()

    def executable(self, progress: bool | None = None) -> Path:
        """Return a working executable, compiling it first if need be."""
        toolchain = find_toolchain()
        build = (self.hash, toolchain.version, str(toolchain.home), platform.machine(), _OPTIONS)
        key = hashlib.sha256(repr(build).encode()).hexdigest()[:16]
        path = cache_folder() / "programs" / f"{self.name}-{key}"
        if start_failure(path):
            with locked(path):
                # Another process may have built it while this one waited for the lock.
                if start_failure(path):
                    self._compile(toolchain, path, progress)
        return path

    def _compile(self, toolchain: Toolchain, path: Path, progress: bool | None) -> None:
        toolchain.prepare(progress)
        say(f"compiling the {self.name} program (once only: about a minute)", progress)
        started = time.monotonic()
        folder = path.with_suffix(".build")
        shutil.rmtree(folder, ignore_errors=True)  # what a killed compile left
        folder.mkdir()
        try:
            source = folder / f"{self.name}.stan"
            source.write_text(self.source, "utf-8")
            toolchain.compile(source, _OPTIONS)
            source.with_suffix("").replace(path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        if failure := start_failure(path):
            raise ToolchainError(
                f"The compiled program {path} will not start: {failure}. "
                "Set PYSTANEVT_CACHE to a folder from which programs may be run."
            )
        say(f"compiled in {time.monotonic() - started:.0f} s", progress)


@cache
def program(name: str) -> Program:
    """Return one of the package's programs."""
    return Program.read(STAN_FOLDER / f"{name}.stan")


def compile_models() -> dict[str, Path]:
    """Install CmdStan and compile every Stan program now, say before going offline.

    Returns
    -------
    dict
        The executable of each program, by name.
    """
    names = sorted(path.stem for path in STAN_FOLDER.glob("*.stan"))
    return {name: program(name).executable() for name in names}
