"""Observed against expected moves, where the model's mode gives each interval its own chances.

The variances take no account of the fitted effects, which makes the checks cautious.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pystanevt.inputs.columns import label_codes, label_text
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.kernels.dynamics import Dynamics, Rates
from pystanevt.markov.kernels.filtering import Filter, normalised
from pystanevt.markov.predictor import groupings
from pystanevt.markov.predictor.groupings import Grouping
from pystanevt.markov.predictor.misfits import coarse_rounding, evenly_spaced, sentences
from pystanevt.markov.predictor.new_rows import PanelData

_MOST_LEVELS = 10
_FEWEST_MOVES = 10


@dataclass(frozen=True)
class Expected:
    """The ``counts`` ``(3, move, end)`` that are observed and expected, and their variance."""

    origin: np.ndarray
    counts: np.ndarray

    def excess_changes(self) -> np.ndarray:
        """Return for each move whether it changed state, less the chance that it would."""
        observed, expected, _ = self.counts[:, np.arange(len(self.origin)), self.origin]
        return expected - observed

    def contrast(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Return the three counts as ``(3, origin, group, end)``, as `Strata.contrast` does."""
        size = self.counts.shape[-1]
        cells = (self.origin * (count + 1) + groups).ravel()
        columns = self.counts.swapaxes(1, 2).reshape(3 * size, -1)
        totals = [np.bincount(cells, np.tile(c, len(groups)), size * (count + 1)) for c in columns]
        table = np.reshape(totals, (3, size, size, count + 1)).transpose(0, 2, 3, 1)
        # The baselines all but fix each move's total, so a group is set against the others.
        whole = table.sum(axis=2, keepdims=True) / len(groups)
        observed, expected, variance = table[:, :, :-1]
        share = np.minimum(variance / np.maximum(whole[2], 1e-300), 1)
        return np.array(
            [observed, expected + share * (whole[0] - whole[1]), variance * (1 - share)]
        )


def panel_misfits(prepared: PanelData, dynamics: Dynamics, at_mode: np.ndarray) -> list[str]:
    """Return a sentence for each way in which the moves depart from the model."""
    panel, found = prepared.panel, coarse_rounding(prepared)
    if prepared.unchecked:
        return found
    places = np.flatnonzero(panel.intervals.origin != UNKNOWN)
    places = places[evenly_spaced(len(places))]
    over, used = panel.intervals[places].compacted()
    predictors = panel.effects.predictors(panel.effects.columns(panel.patterns.take(used)), at_mode)
    if isinstance(dynamics, Rates) and _lacks_stays(prepared, over):
        return [
            "No row repeats the state before it, as in a log of changes, but the rows were read as "
            "visits. If each is the time at which a state began, list those states in exact=."
        ]
    run = Filter.run(dynamics, over, predictors)
    # An interval's end may be an outcome, such as a death, so each is placed by its start.
    moves = Moves(over.origin, over.label, over.gap, np.ones(len(over), int), over.start)
    series = prepared.calendar.codes(prepared.rows)[over.start]
    begins = np.append(True, over.start[1:] != over.row[:-1])
    visits = _visits(run)
    shared = [
        *groupings.by_time(prepared, moves, begins, panel=series[0] != series[-1]),
        *groupings.by_past(prepared, moves, begins),
        *_by_covariates(prepared, over),
    ]
    own = _by_gap(over)
    if series[0] != series[-1] and not panel.settings.formula.random_groups:
        shared.append(groupings.by_series(prepared, visits.excess_changes(), series, begins))
    checks = [(visits, shared + own)]
    if isinstance(dynamics, Rates) and over.entry.any():
        entries = _entries(run, dynamics, np.zeros(len(over)), over.gap)
        checks += [(entries, shared), *_entries_by_time(prepared, run, dynamics, series)]
    return found + sentences(prepared, checks)


def _visits(run: Filter) -> Expected:
    """Count the states at the visits, given that there was no timed entry first."""
    expected, observed = normalised(run.reached[..., 0]), normalised(run.seen[..., 0])
    counts = np.array([observed, expected, expected * (1 - expected)]) * ~run.intervals.entry
    return Expected(run.intervals.origin, counts.swapaxes(1, 2))


def _entries(run: Filter, dynamics: Rates, since: np.ndarray, until: np.ndarray) -> Expected:
    """Count the timed entries in a part of each interval.

    Their cumulative hazard is both their mean and their variance.
    """
    over, predictors, start = run.intervals, run.predictors, run.start()
    before, halfway, after = (
        dynamics.advance(start, predictors, replace(over, gap=elapsed))
        for elapsed in (since, (since + until) / 2, until)
    )
    shares = (
        dynamics.arrivals(halfway, predictors[:, over.pattern])[..., 0] * dynamics.timed[:, None]
    )
    logs = np.log(np.array([before, after]).sum(axis=1)[..., 0].clip(1e-300))
    hazard = normalised(shares) * np.maximum(logs[0] - logs[1], 0)
    observed = dynamics.possible[over.label].T * (
        over.entry & (since < until) & (until == over.gap)
    )
    return Expected(over.origin, np.array([observed, hazard, hazard]).swapaxes(1, 2))


def _entries_by_time(
    prepared: PanelData, run: Filter, dynamics: Rates, series: np.ndarray
) -> Iterator[tuple[Expected, list[Grouping]]]:
    """Cut the intervals where a third and two thirds of the entries have come, by each clock.

    A series may have a single interval, so grouping whole intervals would miss a changing hazard.
    """
    over, opens = run.intervals, np.diff(series, prepend=-1) != 0
    periods = (
        "Give each series a row with a missing state at the times where the rates change, and add "
        "a factor for the period to covariates=."
    )
    clocks = {
        "the time since the series began": over.begins - over.begins[opens][opens.cumsum() - 1],
        str(prepared.settings.time): over.begins,
        "the time since the row before": np.zeros(len(over)),
    }
    tried: list[np.ndarray] = []
    for name, begins in clocks.items():
        if any(np.ptp(begins - other) == 0 for other in tried):
            continue
        tried.append(begins)
        cuts = np.quantile((begins + over.gap)[over.entry], [1 / 3, 2 / 3])
        edges = np.clip(np.array([-np.inf, *cuts, np.inf])[:, None] - begins, 0, over.gap)
        parts = [_entries(run, dynamics, *ends).counts for ends in itertools.pairwise(edges)]
        where = [f"{part} in {name}" for part in ("early", "midway", "late")]
        thirds = Grouping(
            np.arange(3).repeat(len(over)), where, "The rates change with time", periods
        )
        yield Expected(np.tile(over.origin, 3), np.hstack(parts)), [thirds]


def _lacks_stays(prepared: PanelData, over: Intervals) -> bool:
    # A log may repeat the last state, to close the record.
    inner = over[np.append(over.start[1:] == over.row[:-1], False) & ~over.entry]
    inner = inner[(inner.label != UNKNOWN) & (inner.label < len(prepared.settings.states))]
    return len(inner) >= _FEWEST_MOVES and not (inner.origin == inner.label).any()


def _by_gap(over: Intervals) -> list[Grouping]:
    if not np.ptp(over.gap):
        return []
    advice = (
        "States may be misclassified, or a visit may be made because the state has changed. Merge "
        "states that are hard to tell apart, or leave out the visits that were not planned."
    )
    return [groupings.in_thirds(over.gap, "Short and long gaps disagree", "their gaps", advice)]


def _by_covariates(prepared: PanelData, over: Intervals) -> list[Grouping]:
    found, formula = [], prepared.panel.settings.formula
    for name in formula.covariates:
        values = prepared.rows[name].iloc[over.start]
        if name in formula.random_groups or name == prepared.settings.time:
            continue
        fault = f"The effect of {name} is not as the model has it"
        advice = "Give the moves their own coefficients with effects=, or add an interaction"
        if values.dtype.kind == "f" and values.nunique() > _MOST_LEVELS:
            found.append(
                groupings.in_thirds(values.to_numpy(), fault, name, f"{advice}, or try s({name}).")
            )
        elif len((levels := values.astype("category")).cat.categories) <= _MOST_LEVELS:
            places = [f"where {name} is {label_text(level)}" for level in levels.cat.categories]
            codes = label_codes(levels).astype(int)
            found.append(Grouping(codes, places, fault, f"{advice}."))
    return found
