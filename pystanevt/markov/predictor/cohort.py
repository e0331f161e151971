"""What the model expects of the fitted series as time goes on, from their first known states."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy

from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs.timeline import places_within
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.kernels.filtering import Filter, normalised
from pystanevt.markov.predictor.new_rows import PanelData

_MOST_SERIES, _SLICES = 1000, 100


@dataclass(frozen=True)
class Cohort:
    """Runs that each go through all the ``times``, with their ``shares`` of the series.

    Where covariates change, a series cannot be run on under its own, since those who die have
    none. Each slice of time then takes the average moves of the series that are still followed.
    ``mixing`` has those weights ``(slice, pattern)`` for each state that is left.
    """

    runs: Intervals
    shares: np.ndarray
    times: np.ndarray
    patterns: pd.DataFrame
    mixing: list["scipy.sparse.csr_array"] | None = None

    @classmethod
    def of(
        cls,
        prepared: PanelData,
        dynamics: Dynamics,
        typical: np.ndarray,
        series: np.ndarray,
        steps: np.ndarray,
    ) -> Self:
        """Return the cohort of some series. ``typical`` values say who is in which state."""
        panel = prepared.panel
        codes = prepared.calendar.codes(prepared.rows)[panel.intervals.row]
        chosen = np.isin(codes, series)
        intervals, codes = panel.intervals[chosen], codes[chosen]
        opens = np.diff(codes, prepend=-1) != 0
        starts, own = intervals[opens], opens.cumsum() - 1
        if (intervals.pattern == starts.pattern[own]).all():
            first, back = distinct_rows(pd.DataFrame({"origin": starts.origin}), starts.pattern)
            every = slice(None, None, len(first) // _MOST_SERIES + 1)
            counts, starts = np.bincount(back)[every], starts[first[every]]
            runs = _runs(starts.origin, steps, np.arange(len(starts)).repeat(len(steps)))
            return cls(runs, counts / counts.sum(), steps, panel.patterns.take(starts.pattern))
        intervals = replace(intervals, begins=intervals.begins - starts.begins[own])
        intervals = intervals[own % (len(starts) // _MOST_SERIES + 1) == 0]
        intervals, used = intervals.compacted()
        patterns = panel.patterns.take(used)
        times, (origins, counts) = (
            _slices(intervals, steps),
            np.unique(starts.origin, return_counts=True),
        )
        predictors = panel.effects.predictors(panel.effects.columns(patterns), typical)
        mixing = _followed(Filter.run(dynamics, intervals, predictors), times)
        runs = _runs(origins, times, np.tile(np.arange(len(times)), len(origins)))
        return cls(runs, counts / counts.sum(), times, patterns, mixing)

    def expected(self, dynamics: Dynamics, predictors: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the shares ``(point, time, state)``, from the predictors of the ``patterns``."""
        if self.mixing:
            each = zip(dynamics.ends[0], dynamics.intensities(predictors), strict=True)
            mixed = np.array([self.mixing[origin] @ values for origin, values in each])
            predictors = np.log(np.maximum(mixed, 1e-300))
        reached = Filter.run(dynamics.unwatched(), self.runs, predictors).reached
        by_run = reached.reshape(len(reached), len(self.shares), len(self.times), -1)
        return np.tensordot(by_run, self.shares, (1, 0))[:, np.searchsorted(self.times, steps)].T


def _runs(origins: np.ndarray, times: np.ndarray, pattern: np.ndarray) -> Intervals:
    origin, zeros = np.full(len(pattern), UNKNOWN), np.zeros(len(pattern), int)
    origin[:: len(times)] = origins
    gaps = np.tile(np.diff(times, prepend=0), len(origins))
    return Intervals(origin, zeros + UNKNOWN, zeros > 0, gaps, zeros, pattern, zeros, zeros, zeros)


def _slices(intervals: Intervals, steps: np.ndarray) -> np.ndarray:
    """Return the ends of slices that are short, and that end where many covariates change."""
    if intervals.gap.dtype.kind == "i":
        return np.union1d(
            steps, np.arange(min(steps.max(), np.max(intervals.begins + intervals.gap)), dtype=int)
        )
    common = pd.Series(intervals.begins).value_counts().index[:_SLICES].to_numpy()
    evenly = np.linspace(0, steps.max(), _SLICES + 1)[:-1]
    return np.unique(np.concatenate([steps, evenly, common[common < steps.max()]]))


def _followed(run: Filter, times: np.ndarray) -> list["scipy.sparse.csr_array"]:
    """Weigh each pattern, in each slice, by its series' chances of being in each state."""
    intervals = run.intervals
    middles = times - np.diff(times, prepend=0) / 2
    first, last = (
        np.searchsorted(middles, ends)
        for ends in (intervals.begins, intervals.begins + intervals.gap)
    )
    which = np.arange(len(intervals)).repeat(last - first)
    slices = first[which] + places_within(last - first)
    elapsed = (middles[slices] - intervals.begins[which]).astype(intervals.gap.dtype)
    over = replace(intervals[which], gap=elapsed)
    chances = normalised(run.dynamics.advance(run.start()[:, which], run.predictors, over))[..., 0]
    # A slice in which nobody is followed is like the last in which somebody was.
    present = np.unique(slices)
    nearest = present[np.maximum(np.searchsorted(present, np.arange(len(times)), "right") - 1, 0)]
    shape, tables = (len(times), run.predictors.shape[1]), []
    for weights in chances + 1e-12:
        shares = weights / np.bincount(slices, weights)[slices]
        tables.append(scipy.sparse.csr_array((shares, (slices, over.pattern)), shape)[nearest])
    return tables
