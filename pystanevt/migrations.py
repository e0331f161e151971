"""Bring the contents of older files up to the current format.

Format 1 holds a model's arguments, its clean rows, and a ``state`` with the designs, the clock and
the exposure. The prepared data are made from those alone. No reader and no check of the input is
run again, since today's might refuse the rows or read them differently.
"""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.additive.data import AdditiveData, Record
from pystanevt.additive.models import GaussianAR1
from pystanevt.extremes.data.maxima import Maxima, MaximaSettings, maxima_observations
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.prepared import GevData, GpdData
from pystanevt.extremes.models.gev import GEV
from pystanevt.extremes.models.thresholds import GPD, PointProcess
from pystanevt.formula.design import Design
from pystanevt.formula.parser import parse
from pystanevt.formula.smooths.base import Basis
from pystanevt.formula.smooths.random_intercepts import GroupBasis, RandomIntercepts
from pystanevt.formula.smooths.spline import SplineBasis
from pystanevt.formula.terms import Formula
from pystanevt.inference.diagnostics import Diagnostics
from pystanevt.inference.draws import Draws
from pystanevt.inference.sampling import Run
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import labels, parse_numbers
from pystanevt.inputs.dates import dates
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import pair_moves, sequence_moves
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.models import MarkovChain
from pystanevt.priors import Fixed, Priors
from pystanevt.results.encoding import restore


def from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Return the ``model``, the ``prepared`` data and the ``run``."""
    kinds: dict[str, tuple[type[Any], Any]] = {
        "GEV": (GEV, _maxima),
        "PointProcess": (PointProcess, _peaks),
        "GPD": (GPD, _peaks),
        "MarkovChain": (MarkovChain, _chain),
        "GaussianAR1": (GaussianAR1, _additive),
    }
    (kind, prepare), arguments = kinds[contents["model"]], contents["arguments"]
    if kind is GEV:  # the first files lack these
        for name in ("block", "largest", "resolution", "bounds", "history"):
            arguments.setdefault(name, None)
        arguments.setdefault("fixed_dispersion", False)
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
    return {"model": model, "prepared": prepared, "run": run}


def _design(formula: Formula, state: dict[str, Any]) -> Design:
    bases: list[Basis] = []
    for place, kept in state.get("bases", ()):
        smooth: Any = formula.smooths[place]
        if isinstance(smooth, RandomIntercepts):
            bases.append(GroupBasis(smooth, None, len(kept["transform"])))
        else:
            bases.append(SplineBasis(smooth, **kept))
    return Design(formula, state["levels"], state["means"], tuple(bases))


def _extremes_designs(formulas: dict[str, Formula], state: dict[str, Any]) -> dict[str, Design]:
    return {label: _design(f, state[label.removeprefix("log_")]) for label, f in formulas.items()}


def _maxima(model: GEV, rows: pd.DataFrame, state: dict[str, Any]) -> GevData[Maxima]:
    settings = MaximaSettings(
        model.settings, model.block, model.largest, model.bounds, model.history
    )
    sample = Maxima(rows, maxima_observations(settings, rows), state["notes"], settings)
    return GevData.build(model.settings, sample, _extremes_designs(model.settings.formulas, state))


def _peaks(model: PointProcess | GPD, rows: pd.DataFrame, state: dict[str, Any]) -> Any:
    kept = (state[name] for name in ("exposure", "units", "exceedances", "run", "notes"))
    sample = Peaks.of(model.peak_settings, rows, *kept)
    kind = GpdData if isinstance(model, GPD) else GevData
    return kind.build(model.settings, sample, _extremes_designs(model.settings.formulas, state))


def _chain(model: MarkovChain, rows: pd.DataFrame, state: dict[str, Any]) -> ChainData:
    settings, clock = model.settings, Clock(**state["clock"])
    if settings.holds_pairs(rows):
        return ChainData(settings, rows, clock, pair_moves(settings, clock, rows).complete())
    calendar = Calendar(model.time, model.series, clock)
    moves = sequence_moves(settings, calendar, rows, calendar.arrange(rows))
    return ChainData(settings, rows, clock, moves)


def _additive(model: GaussianAR1, rows: pd.DataFrame, state: dict[str, Any]) -> AdditiveData:
    design = _design(parse(model.formula, response=True), state["design"])
    calendar = Calendar(model.time, model.series, Clock(**state["clock"]))
    # A covariate that is also the time or the series was stored as that.
    frame = rows[[*design.formula.covariates, design.formula.response]].copy()
    for name in {model.time, model.series} & set(design.formula.covariates):
        if name in design.levels:
            frame[name] = labels(rows[name])
        else:
            dated = rows[name].dtype.kind == "M"
            frame[name] = dates(rows[name]).years() if dated else parse_numbers(rows[name])[0]
    stated = dict(model.prior or {}) | ({} if model.rho is None else {"rho": Fixed(model.rho)})
    record = Record.of(calendar, calendar.arrange(rows), frame)
    return AdditiveData.build(rows, record, design, stated, state["priors"]["rho"])
