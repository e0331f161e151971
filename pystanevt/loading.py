"""Open a saved fit, of any format."""

import os
from typing import Any

from pystanevt.migrations.format_1 import from_format_1
from pystanevt.results import storage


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
    version, contents = storage.read(path)
    if version == 1:
        contents = from_format_1(contents)
    return contents["model"].assemble(contents["prepared"], contents["run"])
