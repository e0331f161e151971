"""The calls to CmdStanPy, which is slow to import and so is loaded on use."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


def users_cmdstan() -> Path | None:
    """Return the newest CmdStan that CmdStanPy has installed for this user, if any."""
    home = Path.home() / ".cmdstan"
    if not home.is_dir():
        return None
    # cmdstanpy.cmdstan_path() looks here too, but then sets CMDSTAN in the environment.
    from cmdstanpy.utils import get_latest_cmdstan

    newest = get_latest_cmdstan(os.fspath(home))
    return home / newest if newest else None


def log_density(
    executable: Path, data: Mapping[str, Any], parameters: Mapping[str, Any]
) -> tuple[float, np.ndarray]:
    """Return a program's log density, up to a constant, and its gradient at one point."""
    from cmdstanpy import CmdStanModel

    model = CmdStanModel(exe_file=executable)
    row = model.log_prob(dict(parameters), data, sig_figs=17).to_numpy()[0]
    return float(row[0]), row[1:]
