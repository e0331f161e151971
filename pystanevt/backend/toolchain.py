"""Choose a CmdStan, the user's own or ours, and compile with it."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pystanevt.backend import cmdstan, installer
from pystanevt.backend.cache import cache_folder
from pystanevt.errors import ToolchainError

_OLDEST_VERSION = (2, 37)
_LINES_QUOTED = 40


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan folder; ``managed`` says that it is ours to install and mend."""

    home: Path
    version: str
    managed: bool

    def prepare(self, progress: bool | None) -> None:
        """Install or mend the toolchain, if it is ours."""
        if self.managed:
            installer.ensure_installed(self.home.parent.parent, progress)

    def compile(self, source: Path, options: Mapping[str, str]) -> None:
        """Build the executable beside ``source``, or raise with the compiler's own words."""
        # A calling make would pass its own options and job server down to CmdStan's.
        inherited = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
        environment = {name: text for name, text in os.environ.items() if name not in inherited}
        environment["CMDSTAN"] = os.fspath(self.home)
        prefix, options = self.home.parent.parent, dict(options)
        compilers = sorted(prefix.glob("bin/*-g++")) + sorted(prefix.glob("bin/*-clang++"))
        if compilers and (prefix / "conda-meta").is_dir():
            # A conda prefix works without activation when given these.
            environment["PATH"] = f"{prefix / 'bin'}{os.pathsep}{environment.get('PATH', '')}"
            environment["MAKE"] = os.fspath(prefix / "bin" / "make")
            options.update(CXX=compilers[0].name, TBB_INC="../../include")
            options.update(TBB_LIB=os.fspath(prefix / "lib"))
        try:
            cmdstan.compile_file(source, options, environment)
        except (OSError, subprocess.CalledProcessError) as error:
            output = "\n".join(getattr(error, "output", str(error)).splitlines()[-_LINES_QUOTED:])
            advice = (
                "Check that the disk has room and that 3 GB of memory are free."
                if self.managed
                else "Mend that CmdStan, or set CMDSTAN=managed to have one installed for you."
            )
            raise ToolchainError(
                f"CmdStan in {self.home} could not compile the program. {advice}\n{output}"
            ) from error


def find_toolchain() -> Toolchain:
    """Return the CmdStan that ``CMDSTAN`` names, else CmdStanPy's, else the one in our cache."""
    named = os.environ.get("CMDSTAN")
    if named != "managed":
        home = Path(named).expanduser().resolve() if named else cmdstan.users_cmdstan()
        if home and (version := _usable_version(home)):
            return Toolchain(home, version, managed=False)
        if named:
            raise ToolchainError(
                f"CMDSTAN is set to {named}, which is not a CmdStan of version 2.37 or later. "
                "Correct it, or unset it to have one installed for you."
            )
    prefix = cache_folder() / f"cmdstan-{installer.CMDSTAN_VERSION}"
    return Toolchain(prefix / "bin" / "cmdstan", installer.CMDSTAN_VERSION, managed=True)


def _usable_version(home: Path) -> str | None:
    makefile = home / "makefile"
    text = makefile.read_text() if makefile.is_file() else ""
    found = re.search(r"CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", text)
    return found[1] if found and (int(found[2]), int(found[3])) >= _OLDEST_VERSION else None
