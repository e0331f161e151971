"""The main tables and figures of a Markov model's report."""

from typing import Any

import pandas as pd

from pystanevt.checks.page import Section
from pystanevt.inputs.columns import label_text
from pystanevt.markov import prevalence, quantities, ratios, summaries
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.kernels.passage import closed_classes
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.predictor.panel import PanelPredictor

_MOST_LEVELS = 4


def findings(fit: StateParts, at: Any) -> tuple[str, list[Section]]:
    """Return the report's title and its sections. By default the covariates are typical ones."""
    settings, held = fit.prepared.settings, []
    at = _usual_covariates(fit) if at is None else at
    if at is not None:
        given = fit.predictor.kernels(at)[0]
        values = (
            f"{name} = {' or '.join(map(label_text, given[name].unique()))}" for name in given
        )
        held = [f"These hold if the covariates stay at {'; '.join(values)}."]
    sections = [
        *_effects(fit),
        ("Transitions", held + _transitions(fit, at)),
        ("What follows from them", held + _consequences(fit, at)),
        *_cohort(fit),
    ]
    kind = "Markov chain" if isinstance(settings, ChainSettings) else "multi-state model"
    return f"A {kind} of {settings.state}", sections


def _usual_covariates(fit: StateParts) -> dict[str, Any] | None:
    """Return typical covariates, with the four seasons or else the levels of the first factor."""
    if not isinstance(fit.predictor, PanelPredictor) or (at := fit.predictor.typical) is None:
        return None
    panel = fit.predictor.prepared.panel
    for name in sorted(at, key=lambda name: name != fit.prepared.settings.time):
        values = fit.prepared.rows[name].dropna()
        if values.dtype.kind == "M":
            days = pd.date_range(end=values.max(), periods=4, freq="91D")
            return at | {name: [f"{day:%Y-%m-%d}" for day in days[days >= values.min()]]}
        if len(levels := panel.patterns[name].sort_values().unique()) <= _MOST_LEVELS:
            return at | {name: list(levels)}
    return at


def _effects(fit: StateParts) -> list[Section]:
    if not ratios.has_ratios(fit):
        return []
    in_steps = isinstance(fit.prepared.settings, ChainSettings)
    what = "odds of each move, against staying" if in_steps else "rate of each move"
    parts: list[Any] = [f"The factor by which one unit of each term multiplies the {what}."]
    if len(table := ratios.ratio_table(fit)) <= ratios.MOST_PLOTTED:
        parts.append(ratios.plot_ratios(fit))
    return [("Effects of the covariates", [*parts, table])]


def _transitions(fit: StateParts, at: Any) -> list[Any]:
    prepared, (length, unit) = fit.prepared, fit.prepared.duration
    gap, counts = prepared.median_gap, summaries.counts(fit)
    if isinstance(prepared.settings, ChainSettings):
        heatmap, rates = summaries.plot_transition_matrix(fit, int(gap), at=at), []
        counts = counts.groupby("from", sort=False).sum()
    else:
        gap = float(f"{gap:.2g}")
        time = gap if prepared.clock.kind == "number" else f"{gap:g} days"
        heatmap = summaries.plot_transition_matrix(fit, time=time, at=at)
        rates = [f"The rate of each move, with time in {unit}.", ratios.rates(fit, at=at)]
    over = f"The chance of each move over the median gap, which in {unit} is {gap * length:.4g}."
    return [*rates, over, heatmap, "The moves that were seen, over all gaps.", counts]


def _consequences(fit: StateParts, at: Any) -> list[Any]:
    settings, unit = fit.prepared.settings, fit.prepared.duration[1]
    parts = [f"How long a visit to each state lasts, in {unit}.", quantities.sojourn(fit, at=at)]
    closed = closed_classes(settings.allowed)
    if sum(map(len, closed)) < len(settings.states):
        parts += ["The time until it settles for good.", quantities.absorption_time(fit, at=at)]
    elif len(closed) == 1:
        long_run = "The share of the time spent in each state, in the long run."
        parts += [long_run, quantities.stationary(fit, at=at)]
    return parts


def _cohort(fit: StateParts) -> list[Section]:
    if not prevalence.has_cohort(fit):
        return []
    text = "The share of the series in each state, as observed and as the model expects."
    return [("Observed against expected", [text, prevalence.plot_prevalence(fit)])]
