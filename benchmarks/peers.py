"""Run the peers: plain Stan programs through CmdStanPy, and R."""

import asyncio
import logging
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rattler
from cmdstanpy import CmdStanModel

from benchmarks.measure import ess_rate
from pystanevt.backend.programs import Program

HERE = Path(__file__).parent
# The folders under build/. msm is built for an older R than the others, so it has its own.
_R_PACKAGES = {"r": ["r-extremes", "r-mgcv"], "r-msm": ["r-msm"]}


def plain_stan_rate(
    name: str,
    data: Callable[[int], dict[str, Any]],
    variables: list[str],
    repeats: int,
    chains: int = 4,
) -> float:
    """Return the ESS per CPU second of a program here, run with CmdStanPy's defaults."""
    logging.getLogger("cmdstanpy").disabled = True
    model = CmdStanModel(exe_file=Program.read(HERE / f"{name}.stan").executable())

    def run(seed: int) -> np.ndarray:
        fit = model.sample(data(seed), chains=chains, seed=seed, show_progress=False)
        wanted = [column.partition("[")[0] in variables for column in fit.column_names]
        return fit.draws().swapaxes(0, 1)[..., wanted]

    return ess_rate(run, lambda draws: draws, repeats)


@cache
def _rscript(folder: str) -> Path:
    prefix, wanted = HERE.parent / "build" / folder, _R_PACKAGES[folder]

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
        await rattler.install(packages, prefix, execute_link_scripts=False, show_progress=False)

    if not all(any(prefix.glob(f"conda-meta/{name}-*")) for name in wanted):
        asyncio.run(install())
    return prefix / "bin" / "Rscript"


def run_r(
    setup: str, work: str, result: str, data: pd.DataFrame, installed: str = "r"
) -> tuple[np.ndarray, float]:
    """Return R's ``result`` and the CPU seconds of ``work`` alone. The table is called ``d``."""
    script = f"""
        d <- read.csv("data.csv"); set.seed(1); suppressMessages({{ {setup} }})
        used <- system.time({{ {work} }})
        write.csv({result}, "result.csv", row.names = FALSE)
        writeLines(format(used[[1]] + used[[2]]), "seconds.txt")
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.to_csv(folder / "data.csv", index=False)
        (folder / "peer.R").write_text(script)
        subprocess.run(
            [_rscript(installed), "peer.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        seconds = float((folder / "seconds.txt").read_text())
        return pd.read_csv(folder / "result.csv").to_numpy(), seconds
