"""Installing and compiling. A stand-in CmdStan keeps these quick; all other tests use the real."""

import asyncio
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import pystanevt as pse
from pystanevt.backend import installer, programs
from pystanevt.backend.programs import Program
from pystanevt.backend.toolchain import find_toolchain

MAKEFILE = """CMDSTAN_VERSION := {version}
%: %.stan
\techo built >> builds.log; sleep 0.2
\t! grep nonsense $<
\tprintf '#!/bin/sh\\necho stan_version_major=2\\necho stan_version_minor=39\\n' > $@; chmod +x $@
"""
PROGRAM = Program("toy", "// Version: 1\n")


def stand_in(home, version="2.39.0"):
    home.mkdir(parents=True)
    (home / "makefile").write_text(MAKEFILE.format(version=version))
    return home


def builds():
    return len((find_toolchain().home / "builds.log").read_text().splitlines())


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "Ann Lee"
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PYSTANEVT_CACHE", str(folder / "cache"))
    monkeypatch.delenv("CMDSTAN", raising=False)
    return folder


@pytest.fixture
def installs(monkeypatch):
    done = []

    async def install(prefix, downloads):
        done.append(stand_in(prefix / "bin" / "cmdstan"))

    monkeypatch.setattr(installer, "_solve_and_link", install)
    return done


def test_first_use_installs_and_compiles_once_and_says_so(installs, home, capsys):
    shipped = sorted(programs.STAN_FOLDER.rglob("*"))
    path = PROGRAM.executable()
    assert path.is_relative_to(home / "cache")
    said = capsys.readouterr().err
    assert "installing CmdStan" in said
    assert "compiling the toy program (once only: about a minute)" in said
    assert (PROGRAM.executable(), builds(), len(installs), capsys.readouterr().err) == (
        path,
        1,
        1,
        "",
    )
    assert sorted(programs.STAN_FOLDER.rglob("*")) == shipped


def test_installing_works_inside_a_running_event_loop(installs):
    async def as_in_jupyter():
        return PROGRAM.executable()

    assert asyncio.run(as_in_jupyter()).is_file()


def test_a_changed_program_or_include_is_compiled_again(installs, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "STAN_FOLDER", tmp_path)
    (tmp_path / "toy.stan").write_text("// Version: 1\n  #include part.stan\n")
    paths = set()
    for text in ("// one", "// two"):
        (tmp_path / "part.stan").write_text(text)
        paths.add(Program.read(tmp_path / "toy.stan").executable())
    assert len(paths) == builds() == 2


def test_two_processes_compile_once_between_them(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(stand_in(tmp_path / "own")))
    code = "from pystanevt.backend.programs import Program; Program('toy', '').executable()"
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(subprocess.run, [[sys.executable, "-c", code]] * 2))
    assert ([run.returncode for run in runs], builds()) == ([0, 0], 1)


@pytest.mark.parametrize("contents", [b"", b"\x7fELF cut short"])
def test_a_damaged_executable_is_rebuilt(installs, contents):
    PROGRAM.executable().write_bytes(contents)
    assert b"stan_version_major" in PROGRAM.executable().read_bytes()


def test_what_a_killed_compile_left_is_cleared(installs):
    path = PROGRAM.executable()
    path.unlink()
    (path.with_suffix(".build") / "half").mkdir(parents=True)
    assert {item.suffix for item in PROGRAM.executable().parent.iterdir()} <= {"", ".lock"}


@pytest.mark.parametrize(
    "lost", [installer._MANIFEST, "bin/cmdstan/makefile"], ids=["killed", "damaged"]
)
def test_a_killed_or_damaged_install_is_made_again(installs, lost):
    PROGRAM.executable().unlink()
    (installs[0].parent.parent / lost).unlink()
    assert PROGRAM.executable().is_file()
    assert len(installs) == 2


def test_no_network_is_one_clear_error(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            installer, "_CHANNEL", f"http://127.0.0.1:{closed.getsockname()[1]}/none"
        )
        with pytest.raises(pse.ToolchainError, match=r"network.*set CMDSTAN") as caught:
            PROGRAM.executable()
    assert caught.value.__cause__ is not None


def test_no_room_is_one_clear_error(installs, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2e8))
    with pytest.raises(pse.ToolchainError, match=r"0\.2 GB free.*PYSTANEVT_CACHE"):
        PROGRAM.executable()


def test_a_cache_that_cannot_be_written_is_one_clear_error(home):
    home.write_text("a file where the folder should be")
    with pytest.raises(pse.ToolchainError, match="PYSTANEVT_CACHE"):
        PROGRAM.executable()


def test_a_failed_compile_carries_the_compilers_words(installs):
    with pytest.raises(pse.ToolchainError, match="nonsense here"):
        Program("toy", "nonsense here").executable()


def test_the_users_own_cmdstan_comes_first(home, tmp_path, monkeypatch):
    stand_in(home / ".cmdstan" / "cmdstan-2.36.0", "2.36.0")
    assert find_toolchain().managed
    newer = stand_in(home / ".cmdstan" / "cmdstan-2.38.0", "2.38.0")
    assert (find_toolchain().home, find_toolchain().version) == (newer, "2.38.0")
    monkeypatch.setenv("CMDSTAN", str(stand_in(tmp_path / "named")))
    assert find_toolchain().home == tmp_path / "named"
    monkeypatch.setenv("CMDSTAN", "managed")
    assert find_toolchain().managed
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "mistyped"))
    with pytest.raises(pse.ToolchainError, match="mistyped"):
        find_toolchain()
