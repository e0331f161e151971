"""Simulate states along intervals that each have their own covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import label_codes
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.kernels.dynamics import Dynamics, Rates, as_rates
from pystanevt.markov.kernels.filtering import normalised
from pystanevt.markov.kernels.jumps import visits_and_entries
from pystanevt.markov.predictor.new_rows import PanelData


def drawn_states(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a state for each set of chances ``(state, ...)``, which need not sum to 1."""
    totals = chances.cumsum(axis=0)
    return np.sum(totals[:-1] <= rng.random(totals.shape[1:]) * totals[-1], axis=0)


def walk(
    dynamics: Dynamics,
    intervals: Intervals,
    predictors: np.ndarray,
    origins: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return states ``(interval, point)`` for those that end at a row; others' labels are seen.

    ``origins`` ``(interval, point)`` has the state from which each run begins.
    """
    states, certain = np.zeros(origins.shape, int), np.eye(len(dynamics.modelled))
    chances = certain[:, origins]
    for depth, at in enumerate(intervals.levels):
        over = intervals[at]
        reached = dynamics.advance(chances[:, at - bool(depth)], predictors, over)
        reached = (
            normalised(dynamics.seen(reached, predictors, over))
            if (over.row < 0).any()
            else reached
        )
        states[at] = drawn_states(reached, rng)
        chances[:, at] = np.where(over.row[:, None] >= 0, certain[:, states[at]], reached)
    return states


def simulated_rows(
    prepared: PanelData,
    dynamics: Dynamics,
    intervals: Intervals,
    predictors: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the fitted rows with the states that one point's predictors simulate."""
    settings, rows = prepared.settings, prepared.rows
    labels = pd.Index(settings.labels)
    follows = np.append(False, intervals.start[1:] == intervals.row[:-1]) & (not prepared.of_pairs)
    origins = np.where(follows, UNKNOWN, intervals.origin)
    if isinstance(dynamics, Rates):
        return _visits(prepared, dynamics, replace(intervals, origin=origins), predictors, rng)
    ends = walk(dynamics, replace(intervals, origin=origins), predictors, origins[:, None], rng)[
        :, 0
    ]
    if prepared.of_pairs:
        return rows.take(intervals.row).assign(to=pd.Categorical.from_codes(ends, labels), count=1)
    codes, seen = label_codes(rows[settings.state]).copy(), intervals.label != UNKNOWN
    codes[intervals.row[seen]] = ends[seen]
    return rows.assign(**{settings.state: pd.Categorical.from_codes(codes, labels)})


def _visits(
    prepared: PanelData,
    dynamics: Rates,
    intervals: Intervals,
    predictors: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Keep the visits until absorption, add a row for each timed entry, and censor as before."""
    settings, rows, time = prepared.settings, prepared.rows, str(prepared.settings.time)
    rates = as_rates(predictors[:, intervals.pattern, 0])
    seen = visits_and_entries(dynamics, rates, intervals.origin, intervals.gap, rng)
    at, visit, states = (
        intervals[seen["interval"].to_numpy()],
        seen["visit"].to_numpy(),
        seen["state"].to_numpy(),
    )
    hidden = visit & (settings.possible[at.label, states] > 0)
    codes = np.where(hidden, at.label, states)
    later = rows.take(np.where(visit, at.row, at.start))
    later[time] = prepared.clock.later(later[time], np.where(visit, 0, seen["elapsed"]))
    later[settings.state] = pd.Categorical.from_codes(codes, pd.Index(settings.labels))
    return pd.concat(
        [rows.take(intervals.start[intervals.origin != UNKNOWN]), later], ignore_index=True
    )
