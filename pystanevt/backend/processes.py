"""Child processes that never outlive the call that started them."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def run_to_end(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Run a command, and raise ``CalledProcessError`` with its output if it fails."""
    # The command gets a process group of its own, so that a compiler is killed along with it.
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate()
        except BaseException:
            if os.name == "posix":
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)


def kill_children_using(folder: Path) -> None:
    """Kill each child of this process whose arguments name ``folder``."""
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error):  # it may have ended since it was listed
            if any(folder.name in argument for argument in child.cmdline()):
                child.kill()
