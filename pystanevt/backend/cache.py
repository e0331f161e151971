"""The folder that holds the toolchain and the compiled programs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pystanevt.errors import ToolchainError


def cache_folder() -> Path:
    """Return the folder of the toolchain and the compiled programs.

    Returns
    -------
    pathlib.Path
        ``PYSTANEVT_CACHE`` if that is set, else the user's cache folder. It is safe to delete.
    """
    from platformdirs import user_cache_path

    chosen = os.environ.get("PYSTANEVT_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("pystanevt")).resolve()


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Hold the lock for writing ``target``. The system frees it if its holder is killed."""
    from filelock import FileLock

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            yield
    except OSError as error:
        raise ToolchainError(
            f"Cannot write to the cache in {cache_folder()}: {error}. "
            "Set PYSTANEVT_CACHE to a folder that you may write to, with 1.5 GB free."
        ) from error
