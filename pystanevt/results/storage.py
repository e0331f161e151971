"""Write and read a fit's file: one netCDF file that holds a JSON document and its arrays."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.results.encoding import Arrays, decode, encode
from pystanevt.results.parts import AnyFit

FORMAT_VERSION = 2


def save(fit: AnyFit, path: str | os.PathLike[str]) -> None:
    """Write the fit to one netCDF file, which `pystanevt.load` reads.

    Parameters
    ----------
    path : str or path
        Where to write. A file that is there is replaced only once the new one is whole.
    """
    import xarray as xr

    arrays = Arrays()
    document = encode({"model": fit.model, "prepared": fit.prepared, "run": fit.run}, arrays)
    contents = arrays.joined() | {"document": np.frombuffer(json.dumps(document).encode(), "uint8")}
    variables = {name: (f"{name}_place", values) for name, values in contents.items()}
    # With checksums, damage is found when the file is read.
    encoding = {name: {"fletcher32": True} for name, values in contents.items() if values.size}
    dataset = xr.Dataset(variables, attrs={"pystanevt_format": FORMAT_VERSION})
    write_whole(path, dataset.to_netcdf(engine="h5netcdf", encoding=encoding))


def read(path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    """Return a saved fit's format and its contents."""
    import xarray as xr

    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_dataset(file, engine="h5netcdf", phony_dims="sort") as dataset:
                version = _checked_format(path, dataset.attrs.get("pystanevt_format"))
                arrays = {str(name): dataset[name].to_numpy() for name in dataset.variables}
            return version, decode(json.loads(arrays["document"].tobytes()), arrays)
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{path} is not a saved fit, or was cut short or damaged: {error}"
            ) from error


def write_whole(path: str | os.PathLike[str], contents: bytes | memoryview) -> None:
    """Replace the file at ``path`` in one step, once the new contents are on the disk."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _checked_format(path: str | os.PathLike[str], version: Any) -> int:
    if version is None:
        raise InputError(f"{path} is a netCDF file, but not a fit that pystanevt saved.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer pystanevt, in format {version}; this one reads "
            f"formats up to {FORMAT_VERSION}. Upgrade pystanevt to open it."
        )
    return int(version)
