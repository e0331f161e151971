"""Follow the chances of the states along runs of intervals, forwards and backwards."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.prior import TINY


@dataclass(frozen=True)
class Filter:
    """The chances ``reached`` at each interval's end, given all that was seen before it.

    ``seen`` has those chances together with the label at the end, and ``chance`` is their sum.
    """

    dynamics: Dynamics
    intervals: Intervals
    predictors: np.ndarray
    reached: np.ndarray
    seen: np.ndarray
    chance: np.ndarray

    @classmethod
    def run(cls, dynamics: Dynamics, intervals: Intervals, predictors: np.ndarray) -> Self:
        """Go forwards through the first interval of every run, then the second, and so on."""
        (first, *later), (distinct, back) = intervals.levels, intervals.distinct_starts
        start = _certain(dynamics, intervals.origin[distinct], predictors.shape[-1])
        reached = np.zeros((len(start), len(intervals), start.shape[-1]))
        reached[:, first] = dynamics.advance(start, predictors, intervals[distinct])[:, back]
        seen = dynamics.seen(reached, predictors, intervals)
        for at in later:
            over = intervals[at]
            reached[:, at] = dynamics.advance(normalised(seen[:, at - 1]), predictors, over)
            seen[:, at] = dynamics.seen(reached[:, at], predictors, over)
        return cls(
            dynamics, intervals, predictors, reached, seen, np.maximum(seen.sum(axis=0), TINY)
        )

    def start(self) -> np.ndarray:
        """Return the chances at each interval's start."""
        origin = self.intervals.origin
        start = _certain(self.dynamics, origin, self.chance.shape[-1])
        later = np.flatnonzero(origin == UNKNOWN)
        start[:, later] = normalised(self.seen[:, later - 1])
        return start

    def worth(self) -> np.ndarray:
        """Return the weights by which `seen` becomes the chances given the whole of each run."""
        dynamics, predictors = self.dynamics, self.predictors
        worth = np.tile(1 / self.chance, (len(self.seen), 1, 1))
        for at in self.intervals.levels[:0:-1]:
            over = self.intervals[at]
            for state in range(len(worth)):
                start = _certain(dynamics, np.full(len(at), state), worth.shape[-1])
                seen = dynamics.seen(dynamics.advance(start, predictors, over), predictors, over)
                worth[state, at - 1] *= np.sum(seen * worth[:, at], axis=0)
        return worth


def normalised(chances: np.ndarray) -> np.ndarray:
    """Return chances ``(state, ...)`` that sum to 1, or zeros where all are zero."""
    return chances / np.maximum(chances.sum(axis=0), TINY)


def _certain(dynamics: Dynamics, states: np.ndarray, points: int) -> np.ndarray:
    return dynamics.possible[states].T[..., None].repeat(points, axis=-1)
