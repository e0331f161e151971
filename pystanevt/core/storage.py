"""Save and load fits: one netCDF file that holds a JSON document and its arrays."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.core.diagnostics import Diagnostics
from pystanevt.core.encoding import decode, encode
from pystanevt.core.model import Model
from pystanevt.core.posterior import Draws
from pystanevt.core.sampling import Run
from pystanevt.errors import InputError

FORMAT_VERSION = 1


def save(
    path: str | os.PathLike[str], model: Model, data: pd.DataFrame, state: dict[str, Any], run: Run
) -> None:
    """Write the parts of a fit, so that ``path`` is never left half written."""
    arrays: dict[str, np.ndarray] = {}
    contents = {
        "model": type(model).__name__,
        "arguments": model._arguments(),
        "data": data,
        "state": state,
        "method": run.method,
        "parameters": list(run.draws.parameters),
        "draws": run.draws.stacked(),
        "latent": run.draws.latent,
        "statistics": run.statistics,
        "diagnostics": vars(run.diagnostics),
        "provenance": run.provenance,
    }
    arrays["document"] = np.frombuffer(json.dumps(encode(contents, arrays)).encode(), np.uint8)
    write_arrays(path, arrays, {"pystanevt_format": FORMAT_VERSION})


def write_arrays(
    path: str | os.PathLike[str], arrays: dict[str, np.ndarray], attrs: dict[str, Any]
) -> None:
    """Write arrays to a netCDF file, with checksums so that damage is found on reading."""
    import xarray as xr

    variables = {
        name: ([f"{name}_{axis}" for axis in range(array.ndim)], array)
        for name, array in arrays.items()
    }
    encoding = {name: {"fletcher32": True} for name, array in arrays.items() if array.size}
    image = xr.Dataset(variables, attrs=attrs).to_netcdf(engine="h5netcdf", encoding=encoding)
    write_whole(path, image)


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


def load(path: str | os.PathLike[str]) -> Any:
    """Read a fit that `Fit.save` wrote. This runs no code from the file and needs no Stan.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    Fit
        The fit, of the family that was saved.

    Raises
    ------
    InputError
        If the file is damaged, is not a saved fit, or comes from a newer pystanevt.
    """
    import xarray as xr

    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_dataset(file, engine="h5netcdf", phony_dims="sort") as dataset:
                _check_format(path, dataset.attrs.get("pystanevt_format"))
                arrays = {str(name): dataset[name].to_numpy() for name in dataset.variables}
            return _rebuild(decode(json.loads(arrays["document"].tobytes()), arrays))
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{path} is not a saved fit, or was cut short or damaged: {error}"
            ) from error


def _check_format(path: str | os.PathLike[str], version: Any) -> None:
    if version is None:
        raise InputError(f"{path} is a netCDF file, but not a fit that pystanevt saved.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} was saved by a newer pystanevt, in format {version}; this one reads "
            f"formats up to {FORMAT_VERSION}. Upgrade pystanevt to open it."
        )


def _rebuild(contents: dict[str, Any]) -> Any:
    model = Model._by_name[contents["model"]](**contents["arguments"])
    columns = np.ascontiguousarray(np.moveaxis(contents["draws"], -1, 0))
    run = Run(
        contents["method"],
        Draws(dict(zip(contents["parameters"], columns, strict=True)), contents["latent"]),
        contents["statistics"],
        Diagnostics(**contents["diagnostics"]),
        contents["provenance"],
    )
    return model._fit_class(model, contents["data"], contents["state"], run)
