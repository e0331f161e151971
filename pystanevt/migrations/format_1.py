"""From format 1 to the current one.

Format 1 holds a model's arguments, its clean rows, and a ``state`` with the designs, the clock and
the exposure. The prepared data are made from those alone. No reader and no check of the input is
run again, since today's might refuse the rows or read them differently.
"""

from typing import Any

import numpy as np

from pystanevt.additive.models import GaussianAR1
from pystanevt.extremes.models.gev import GEV
from pystanevt.extremes.models.thresholds import GPD, PointProcess
from pystanevt.extremes.records.season import in_seasonal_order
from pystanevt.inference.diagnostics import Diagnostics
from pystanevt.inference.draws import Draws
from pystanevt.inference.sampling import Run
from pystanevt.markov.models.chain import MarkovChain
from pystanevt.migrations import additive, extremes, markov
from pystanevt.priors import Priors
from pystanevt.results.encoding import restore

_KINDS: dict[str, tuple[type[Any], dict[str, Any], Any]] = {
    "GEV": (GEV, extremes.GEV_ARGUMENTS, extremes.maxima),
    "PointProcess": (PointProcess, extremes.POINT_PROCESS_ARGUMENTS, extremes.peaks),
    "GPD": (GPD, extremes.GPD_ARGUMENTS, extremes.peaks),
    "MarkovChain": (MarkovChain, markov.ARGUMENTS, markov.prepared),
    "GaussianAR1": (GaussianAR1, additive.ARGUMENTS, additive.prepared),
}


def from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Return the ``model``, the ``prepared`` data and the ``run``."""
    kind, lacking, prepare = _KINDS[contents["model"]]
    arguments = lacking | contents["arguments"]
    if isinstance(months := arguments.get("months"), tuple) and len(months) < 12:
        # The order of a season's months did not matter.
        arguments["months"] = in_seasonal_order(months)
    if kind is not MarkovChain:
        arguments["prior"] = Priors(arguments["prior"])
    model, diagnostics = restore(kind, arguments), Diagnostics(**contents["diagnostics"])
    columns = np.ascontiguousarray(np.moveaxis(contents["draws"], -1, 0))
    latent = contents["latent"]
    averages = {"edf": latent.pop("freedom")} if "freedom" in latent else {}
    draws = Draws(dict(zip(contents["parameters"], columns, strict=True)), latent, averages)
    statistics, provenance = contents["statistics"], contents["provenance"]
    run = Run(contents["method"], draws, statistics, diagnostics, provenance)
    prepared = prepare(model, contents["data"], contents["state"] | {"notes": diagnostics.notes})
    if kind is GaussianAR1:
        run = additive.with_estimate(model, prepared, run)
    elif kind is MarkovChain and not run.prior_only:
        diagnostics.notes.extend(prepared.unchecked)
    return {"model": model, "prepared": prepared, "run": run}
