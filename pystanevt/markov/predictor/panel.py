"""The predictor of the models whose intervals each have their own covariates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.chunks import check_size, chunks
from pystanevt.errors import InputError
from pystanevt.formula.covariates import distinct_rows, typical_values
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, column, has_column, label_codes
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.kernels.filtering import Filter, normalised
from pystanevt.markov.predictor.base import (
    StatePredictor,
    no_transition,
    refuse_at,
    shares_of_moves,
)
from pystanevt.markov.predictor.cohort import Cohort
from pystanevt.markov.predictor.expected import panel_misfits
from pystanevt.markov.predictor.new_rows import NOT_OPENING, PanelData, Placed
from pystanevt.markov.predictor.regression import MoveRegression
from pystanevt.markov.predictor.walks import drawn_states, simulated_rows, walk
from pystanevt.predictive.forecasts import StateForecast
from pystanevt.protocols import MOST_REPLICATED_ROWS, Statistics

_NUMBERS_AT_ONCE = 4_000_000
# Averages over the posterior use fewer draws where the intervals are many.
_FEWEST_DRAWS, _INTERVALS_TIMES_DRAWS = 200, 1_000_000


@dataclass(frozen=True)
class PanelPredictor(StatePredictor):
    """The ``regression`` of the draws, and the standardised values ``at_mode``."""

    prepared: PanelData
    dynamics: Dynamics
    regression: MoveRegression
    at_mode: np.ndarray | None

    def kernels(self, at: Any, name: str = "at") -> tuple[pd.DataFrame, list[Kernel]]:
        panel = self.prepared.panel
        if not panel.covariates:
            refuse_at(at, name)
        elif at is None and (example := self.typical):
            raise InputError(
                f"In this model the answer depends on {options.listing(example)}. Say where you "
                f"want it, like {name}={example}."
            )
        table = as_rows(at, name) if at is not None and len(at) else pd.DataFrame(index=[0])
        if isinstance(at, Mapping):
            options.check_known("covariate", at, panel.covariates)
        numbers = 2 * len(table) * len(self.regression.values) * self.dynamics.width
        check_size(f"The matrices for {name}", numbers, "Give it fewer rows.")
        groups = panel.settings.formula.random_groups
        given = [key for key in panel.covariates if key not in groups or has_column(table, key)]
        if lacking := [key for key in given if not has_column(table, key)]:
            raise InputError(
                f"{name} also needs {options.listing(lacking)}, like {name}={self.typical}."
            )
        frame = panel.read(table, given)
        if frame.isna().any(axis=None):
            raise InputError(f"In {name}, no covariate may be missing.")
        for key in groups.difference(given):
            frame[key] = pd.Categorical([None] * len(frame), panel.patterns[key].cat.categories)
        panel.effects.design.warn_of_extrapolation(frame)
        build, step = self.regression.builder, self.prepared.duration[0]
        each = (build(frame.iloc[[row]])(slice(None))[:, 0] for row in range(len(frame)))
        labels = pd.DataFrame({key: column(table, key).array for key in given}, range(len(frame)))
        return labels, [self.dynamics.kernel(predictors, step) for predictors in each]

    @property
    def typical(self) -> dict[str, Any] | None:
        panel = self.prepared.panel
        frame = panel.patterns.drop(columns=list(panel.settings.formula.random_groups))
        found, rows = typical_values(frame.take(panel.intervals.pattern)), self.prepared.rows
        for name, values in frame.select_dtypes(float).items():
            own = str(name)
            if rows[own].dtype.kind == "M":
                found[own] = f"{rows[own].median():%Y-%m-%d}"
            else:  # nobody has the mean of a covariate with two values
                found[own] = float(values.min() if values.nunique() <= 2 else f"{found[own]:.6g}")
        return found or None

    def misfits(self) -> list[str]:
        if self.at_mode is None:
            return []
        return panel_misfits(self.prepared, self.dynamics, self.at_mode)

    def chances(self, rows: pd.DataFrame) -> np.ndarray:
        return self._chances(Placed.of(self.prepared, rows), self.dynamics.unwatched())

    def imputed(self, rows: pd.DataFrame) -> np.ndarray:
        placed = Placed.of(self.prepared, rows)
        result = self._chances(placed, self.dynamics.unwatched())
        intervals, patterns = placed.intervals(ahead=True)
        intervals = intervals[intervals.leading_to(intervals.label != UNKNOWN)]
        filters = self._filters(intervals, patterns, self._some_draws(len(intervals)))
        total = sum(normalised(found.seen * found.worth()).sum(axis=-1) for found in filters)
        _fill(result, intervals, total)
        labels, size = placed.labels[placed.first :], result.shape[1]
        known = (labels != UNKNOWN) & (labels < size)
        result[known] = np.eye(size)[labels[known]]
        return result

    def paths(
        self, rows: pd.DataFrame, samples: np.ndarray, first: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        placed, opening = Placed.of(self.prepared, rows).for_paths()
        intervals, patterns = placed.intervals()
        if np.sum(intervals.row >= 0) < np.sum(opening == NOT_OPENING):
            raise InputError("A path cannot be simulated through a row that lacks a covariate.")
        states = np.tile(opening, (len(samples), 1))
        unknown = opening == UNKNOWN
        states[:, unknown] = rng.choice(len(first), (len(samples), unknown.sum()), p=first)
        # The first interval of a path that opens at a new row starts from that row's state.
        opened_by = placed.opening_rows(intervals)
        dynamics, build = self.dynamics.unwatched(), self.regression.builder(patterns)
        for part in chunks(len(samples), len(intervals) * dynamics.width, 4 * _NUMBERS_AT_ONCE):
            own, predictors = states[part], build(samples[part])
            origins = np.where(opened_by >= 0, own[:, opened_by.clip(0)], intervals.origin).T
            ends = walk(dynamics, intervals, predictors, origins, rng)
            own[:, intervals.row[intervals.row >= 0]] = ends[intervals.row >= 0].T
        return states

    def cohort(self, series: np.ndarray, steps: np.ndarray, *, every_draw: bool) -> np.ndarray:
        values, dynamics = self.regression.values, self.dynamics
        cohort = Cohort.of(self.prepared, dynamics, np.median(values, axis=0)[None], series, steps)
        work, build = (
            len(cohort.runs) + len(cohort.patterns),
            self.regression.builder(cohort.patterns),
        )
        samples = np.arange(len(values)) if every_draw else self._some_draws(work)
        parts = chunks(len(samples), work * dynamics.width, _NUMBERS_AT_ONCE)
        return np.vstack([cohort.expected(dynamics, build(samples[part]), steps) for part in parts])

    def identities(self) -> pd.DataFrame:
        table = super().identities()
        if self.prepared.settings.timed.any():  # densities in time depend on its unit
            entry = self.prepared.panel.intervals.entry[self._term_intervals]
            table["~entry"] = entry * self.terms.gap
        return table

    def distinct_terms(self) -> tuple[np.ndarray, np.ndarray]:
        terms = self.prepared.panel.intervals[self._term_intervals]
        own = np.where(terms.origin == UNKNOWN, self._term_intervals, -1)
        keys = terms.origin, terms.label, terms.pattern, own
        return distinct_rows(pd.DataFrame({"gap": terms.gap}), *keys)

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        panel, wanted = self.prepared.panel, self._term_intervals[terms]
        places, samples = panel.intervals.around(wanted), np.arange(len(self.regression.values))
        filters = self._filters(panel.intervals[places], panel.patterns, samples)
        logs = np.log(np.hstack([found.chance for found in filters]))
        # A row without a label still shows that there was no timed entry. Its term is the next.
        ends = np.flatnonzero(panel.intervals.label[places] != UNKNOWN)
        by_term = np.add.reduceat(logs, np.append(0, ends[:-1] + 1))
        return by_term[np.searchsorted(places[ends], wanted)]

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> StateForecast:
        prepared, settings = self.prepared, self.prepared.settings
        rows = prepared.rows if test is None else prepared.read_new(test)
        observed = label_codes(rows["to" if settings.holds_pairs(rows) else settings.state])
        if test is not None and stepwise:
            prepared.check_held_out(test, rows)
        placed = Placed.of(prepared, rows)
        if test is None or stepwise:
            chances = self._chances(placed, self.dynamics)
        else:
            blank = rows[settings.state].mask(np.ones(len(rows), bool))
            chances = self.chances(rows.assign(**{settings.state: blank}))
        # A visit took place because there was no timed entry first, so scores take that as given.
        chances = normalised((chances * settings.scored(np.arange(chances.shape[1]))).T).T
        usable = settings.scored(observed) & ~np.isnan(chances[:, 0])
        if settings.timed.any():
            intervals = placed.intervals()[0]
            usable[intervals.row[~self._is_visit(intervals) & (intervals.row >= 0)]] = False
        if not len(scored := np.flatnonzero(usable)) and (stepwise or test is None):
            raise _no_visit() if settings.timed.any() else no_transition()
        if stepwise and len(wrong := scored[chances[scored, observed[scored]] == 0]):
            raise InputError(
                f"The state at {prepared.place(rows, wrong[0])} cannot follow the one before it by "
                "the moves that the model allows. Correct that row, or allow the move and refit."
            )
        if settings.holds_pairs(rows):
            scored = scored.repeat(rows["count"].to_numpy(int)[scored])
        return StateForecast(pd.Series(observed[scored], rows.index[scored]), chances[scored])

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        panel, settings = self.prepared.panel, self.prepared.settings
        wanted = self._term_intervals[:: len(self._term_intervals) // MOST_REPLICATED_ROWS + 1]
        wanted = wanted[self._is_visit(panel.intervals)[wanted]]
        places = panel.intervals.around(wanted)
        ends = np.searchsorted(places, wanted)
        drawn = [
            drawn_states(found.reached[:, ends], rng).T
            for found in self._filters(panel.intervals[places], panel.patterns, samples)
        ]
        origins = self.terms.origin[np.searchsorted(self._term_intervals, wanted)]
        usual = shares_of_moves(settings.states, lambda states: origins) if len(wanted) else {}
        return np.vstack([panel.intervals.label[wanted], *drawn]), usual

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        prepared, panel = self.prepared, self.prepared.panel
        intervals = panel.intervals[self._term_intervals] if prepared.of_pairs else panel.intervals
        predictors = self.regression.builder(panel.patterns)([sample])
        return simulated_rows(prepared, self.dynamics, intervals, predictors, rng)

    @cached_property
    def _term_intervals(self) -> np.ndarray:
        """The interval that ends each term."""
        ends = np.flatnonzero(self.prepared.panel.intervals.label != UNKNOWN)
        return ends.repeat(self.prepared.moves.count)

    def _is_visit(self, intervals: Intervals) -> np.ndarray:
        """Say of each interval whether it ends in a state that might have been another."""
        settings = self.prepared.settings
        visits = settings.scored(intervals.label) & ~intervals.entry
        if settings.timed.any():
            has_untimed_move = (settings.modelled & ~settings.timed).any(axis=1)
            visits &= (settings.possible @ has_untimed_move)[intervals.origin] > 0
        return visits

    def _chances(self, placed: Placed, dynamics: Dynamics) -> np.ndarray:
        intervals, patterns = placed.intervals()
        filters = self._filters(intervals, patterns, self._some_draws(len(intervals)), dynamics)
        result = np.full((len(placed.rows) - placed.first, len(dynamics.modelled)), np.nan)
        _fill(result, intervals, sum(found.reached.sum(axis=-1) for found in filters))
        return result

    def _some_draws(self, intervals: int) -> np.ndarray:
        size = len(self.regression.values)
        wanted = max(_INTERVALS_TIMES_DRAWS // max(intervals, 1), _FEWEST_DRAWS)
        return np.arange(0, size, max(1, size // wanted))

    def _filters(
        self,
        intervals: Intervals,
        patterns: pd.DataFrame,
        samples: np.ndarray,
        dynamics: Dynamics | None = None,
    ) -> Iterator[Filter]:
        """Yield the filters of a few of the draws at a time."""
        dynamics = dynamics or self.dynamics
        intervals, used = intervals.compacted()
        build = self.regression.builder(patterns.take(used))
        count = len(samples) if len(intervals) else 0
        for part in chunks(count, len(intervals) * dynamics.width, _NUMBERS_AT_ONCE):
            yield Filter.run(dynamics, intervals, build(samples[part]))


def _no_visit() -> InputError:
    return InputError(
        "No row can be scored: each is a first row or a timed entry, or could not have shown "
        "another state. Use loo() or compare(), which take in the times of the entries."
    )


def _fill(result: np.ndarray, intervals: Intervals, totals: Any) -> None:
    """Put totals ``(state, interval)`` into their rows as shares; NaN where no path leads there."""
    if len(ends := np.flatnonzero(intervals.row >= 0)):
        with np.errstate(invalid="ignore"):
            result[intervals.row[ends]] = (totals / totals.sum(axis=0))[:, ends].T
