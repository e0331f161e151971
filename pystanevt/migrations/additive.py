"""Additive fits of format 1."""

from dataclasses import replace
from typing import Any

import pandas as pd

from pystanevt.additive.data import AdditiveData, Record
from pystanevt.additive.models import GaussianAR1
from pystanevt.formula.parser import parse
from pystanevt.inference.sampling import Run
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import labels, parse_numbers
from pystanevt.inputs.dates import dates
from pystanevt.inputs.timeline import Calendar
from pystanevt.migrations.designs import design_of
from pystanevt.priors import Fixed

# The arguments that a file may lack, with the values that keep its answers.
ARGUMENTS: dict[str, Any] = {}


def prepared(model: GaussianAR1, rows: pd.DataFrame, state: dict[str, Any]) -> AdditiveData:
    """Return the prepared data."""
    design = design_of(parse(model.formula, response=True), state["design"])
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
    # The design is not `continued`: these fits forecast along a straight line.
    design = design.with_ranges(record.frame)
    saved = {name: state["priors"][name] for name in ("rho", "sigma")}
    built = AdditiveData.build(rows, record, design, stated, saved)
    return replace(built, scored_one_step=True)


def with_estimate(model: GaussianAR1, data: AdditiveData, run: Run) -> Run:
    """Return the run with the estimate that the residual checks start from, and its notes."""
    problem = model.problem(data, prior_only=run.prior_only)
    draws = replace(run.draws, averages={**run.draws.averages, **problem.estimate})
    return replace(run, draws=draws, diagnostics=replace(run.diagnostics, notes=problem.notes))
