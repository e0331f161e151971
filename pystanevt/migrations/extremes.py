"""Extreme-value fits of format 1."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.extremes.data.maxima import Maxima, MaximaSettings, maxima_observations
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.prepared import GevData, GpdData
from pystanevt.extremes.models.gev import GEV
from pystanevt.extremes.models.thresholds import GPD, PointProcess
from pystanevt.formula.design import Design
from pystanevt.formula.terms import Formula
from pystanevt.migrations.designs import design_of

# The arguments that a file may lack, with the values that keep its answers.
GEV_ARGUMENTS: dict[str, Any] = {
    **dict.fromkeys(["block", "largest", "resolution", "bounds", "history", "member", "share"]),
    "censor_below": None,
    "fixed_dispersion": False,
    "floor": False,
}
POINT_PROCESS_ARGUMENTS: dict[str, Any] = {"peaks": None, "weekends": None}
GPD_ARGUMENTS = POINT_PROCESS_ARGUMENTS | {"rate": "~ 1"}


def _extremes_designs(formulas: dict[str, Formula], state: dict[str, Any]) -> dict[str, Design]:
    return {label: design_of(f, state[label.removeprefix("log_")]) for label, f in formulas.items()}


def maxima(model: GEV, rows: pd.DataFrame, state: dict[str, Any]) -> GevData[Maxima]:
    """Return the prepared data of a GEV."""
    settings = MaximaSettings(
        model.settings, model.block, model.largest, model.bounds, model.history
    )
    years = np.full(len(rows), np.nan)
    sample = Maxima(rows, maxima_observations(settings, rows), state["notes"], settings, years)
    return GevData.build(model.settings, sample, _extremes_designs(model.settings.formulas, state))


def peaks(model: PointProcess | GPD, rows: pd.DataFrame, state: dict[str, Any]) -> Any:
    """Return the prepared data of a threshold model."""
    kept = (state[name] for name in ("exposure", "units", "exceedances", "run", "notes"))
    sample = Peaks.of(model.peak_settings(rows), rows, *kept)
    kind = GpdData if isinstance(model, GPD) else GevData
    return kind.build(model.settings, sample, _extremes_designs(model.settings.formulas, state))
