"""Child processes that never outlive the call that started them."""

import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

_LINES_KEPT = 40


class Children:
    """Runs commands, from any thread, and kills whatever still runs when the block ends."""

    def __init__(self) -> None:
        self._running: list[subprocess.Popen[str]] = []
        self._closed = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
        for process in self._running:
            _kill(process)

    def run(
        self, command: Sequence[str], on_line: Callable[[str], None] | None = None, **options: Any
    ) -> None:
        """Run a command to its end; on failure raise ``CalledProcessError`` with its last lines."""
        with self._lock:
            if self._closed:
                return
            # A group of its own, so that make's compiler can be killed along with make.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                start_new_session=True,
                **options,
            )
            self._running.append(process)
        assert process.stdout is not None
        last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
        with process.stdout as lines:
            for line in lines:
                last_lines.append(line)
                if on_line:
                    on_line(line)
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command, "".join(last_lines))


def _kill(process: subprocess.Popen[str]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            if os.name == "posix":
                os.killpg(process.pid, signal.SIGKILL)
            else:
                process.kill()
        process.wait()
