"""The log likelihood of weighted intervals in NumPy, for many points at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.chunks import chunks
from pystanevt.markov.data.effects import NONE, Effects
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.kernels.filtering import Filter

_NUMBERS_AT_ONCE = 1_000_000
_INTERVALS_AT_ONCE = 50_000


@dataclass(frozen=True)
class IntervalLikelihood:
    """``columns`` has a row for each pattern. Values are ``(point, parameter)``, standardised."""

    dynamics: Dynamics
    effects: Effects
    intervals: Intervals
    columns: np.ndarray

    @classmethod
    def of(
        cls, dynamics: Dynamics, effects: Effects, intervals: Intervals, patterns: pd.DataFrame
    ) -> Self:
        """Work out the columns of those patterns that the intervals use."""
        intervals, used = intervals.compacted()
        return cls(dynamics, effects, intervals, effects.columns(patterns.take(used)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros(len(values))
        for part, _, found in self._filters(values, 1):
            total[part] += found.intervals.weight @ np.log(found.chance)
        return total

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """Return the gradient at each point."""
        effects, gradient = self.effects, np.zeros(values.shape)
        moves, has_effect = effects.loading.shape[1], effects.place != NONE
        for part, columns, found in self._filters(values, 4):
            over = found.intervals
            worth = found.worth() * over.weight[:, None]
            slope = self.dynamics.slope(found.start(), worth, found.predictors, over)
            gradient[part, :moves] += slope.sum(axis=1).T
            by_group = columns[over.pattern].T @ np.tensordot(effects.loading, slope, 1)
            places = moves + effects.place[has_effect]
            gradient[part, places] += by_group.swapaxes(0, 1)[has_effect].T
        return gradient

    def stan_data(self) -> dict[str, Any]:
        """Return the data that both Stan programs take."""
        effects, over, (origin, to) = self.effects, self.intervals, self.dynamics.ends
        count = len(origin) + len(effects.parameters) + len(effects.sds)
        places = np.where(effects.place == NONE, count, len(origin) + effects.place)
        return {
            "K": len(self.dynamics.modelled),
            "M": len(origin),
            "from": origin + 1,
            "to": to + 1,
            "N_patterns": len(self.columns),
            "N_columns": self.columns.shape[1],
            "N_groups": len(effects.loading),
            "N_effects": len(effects.parameters),
            "X": self.columns,
            "effect_place": places.T.ravel() + 1,
            "loading": effects.loading,
            "N": len(over),
            "origin": over.origin + 1,
            "label": over.label % len(self.dynamics.possible) + 1,
            "pattern": over.pattern + 1,
            "gap": over.gap,
            "weight": over.weight,
        }

    def _filters(self, values: np.ndarray, cost: int) -> Iterator[tuple[slice, np.ndarray, Filter]]:
        """Yield a few points and some whole runs at a time, with the columns of their patterns."""
        for over, columns in self._parts():
            for part in chunks(
                len(values), cost * len(over) * self.dynamics.width, _NUMBERS_AT_ONCE
            ):
                predictors = self.effects.predictors(columns, values[part])
                yield part, columns, Filter.run(self.dynamics, over, predictors)

    def _parts(self) -> Iterator[tuple[Intervals, np.ndarray]]:
        intervals = self.intervals
        if len(intervals) > _INTERVALS_AT_ONCE:
            starts = np.flatnonzero(intervals.origin != UNKNOWN)[
                _INTERVALS_AT_ONCE::_INTERVALS_AT_ONCE
            ]
            for places in np.split(np.arange(len(intervals)), starts):
                part, used = intervals[places].compacted()
                yield part, self.columns[used]
        elif len(intervals):
            yield intervals, self.columns
