"""Install conda-forge's CmdStan, with its own compiler and make, into the cache."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pystanevt.backend.cache import locked
from pystanevt.console import say
from pystanevt.errors import ToolchainError

CMDSTAN_VERSION = "2.39.0"
_CHANNEL = "conda-forge"
_BYTES_NEEDED = 1.5e9
_MANIFEST = "pystanevt-manifest.json"
# The compiler's settings name its prefix unquoted, so a space in the real one would break
# linking. The compiler finds its own files by relative paths, and any name serves here.
_PLAIN_PREFIX = "/nonexistent/pystanevt"


def ensure_installed(prefix: Path, progress: bool | None) -> None:
    """Install the toolchain at ``prefix``, unless a whole one is there."""
    with locked(prefix):
        if _is_whole(prefix):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        free = shutil.disk_usage(prefix.parent).free
        if free < _BYTES_NEEDED:
            raise ToolchainError(
                f"Installing CmdStan needs 1.5 GB in {prefix.parent}, which has {free / 1e9:.1f} "
                "GB free. Make room, or set PYSTANEVT_CACHE to a folder on another disk."
            )
        say(
            f"installing CmdStan {CMDSTAN_VERSION} and its compiler in {prefix.parent} "
            "(once only: a 210 MB download, usually a minute or two)",
            progress,
        )
        _install(prefix)
        # Written last, so that an install which was killed is never taken for a whole one.
        (prefix / _MANIFEST).write_text(json.dumps(_file_sizes(prefix)))


def _install(prefix: Path) -> None:
    downloads = prefix.with_name("downloads")
    shutil.rmtree(downloads, ignore_errors=True)
    try:
        # A thread of its own, because Jupyter's already runs an event loop.
        with ThreadPoolExecutor(1) as worker:
            worker.submit(asyncio.run, _solve_and_link(prefix, downloads)).result()
    except Exception as error:  # rattler's errors have no common base class
        raise ToolchainError(
            "Could not install CmdStan from conda-forge. The first fit needs a network "
            "connection and 1.5 GB of disk. Check both and try again, or set CMDSTAN to "
            f"your own CmdStan 2.37 or later. The installer said: {error}"
        ) from error
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


async def _solve_and_link(prefix: Path, downloads: Path) -> None:
    import rattler

    packages = await rattler.solve(
        [_CHANNEL],
        [f"cmdstan =={CMDSTAN_VERSION}"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        packages,
        prefix,
        cache_dir=downloads / "packages",
        alternative_target_prefix=_PLAIN_PREFIX,
        execute_link_scripts=False,
        show_progress=False,
    )


def _file_sizes(prefix: Path) -> dict[str, int]:
    # Make rewrites its dependency (.d) and object (.o) files, and remakes any that are lost.
    kept = (path for path in prefix.rglob("*") if path.suffix not in (".d", ".o"))
    return {str(path.relative_to(prefix)): path.stat().st_size for path in kept if path.is_file()}


def _is_whole(prefix: Path) -> bool:
    try:
        sizes = json.loads((prefix / _MANIFEST).read_text())
        return all((prefix / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False
