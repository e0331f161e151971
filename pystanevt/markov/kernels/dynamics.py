"""How the chances of the states change over intervals that each have their own covariates.

Chances are ``(state, interval, point)``. The linear predictors of the moves are
``(move, pattern, point)``. A point is a draw, or any other setting of the parameters.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from pystanevt.chunks import chunks
from pystanevt.markov.data.intervals import Intervals
from pystanevt.markov.data.settings import StateSettings
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.kernels.rates import RateKernel, exponential
from pystanevt.markov.kernels.steps import StepKernel

_LONGEST_SERIES = 40  # as a rate times a gap; beyond it, halving and squaring is quicker
_AT_ONCE = 2048
_NUDGE = 1e-6


@dataclass(frozen=True)
class Dynamics(ABC):
    """``modelled`` marks the moves with a predictor; ``possible`` has each label's states."""

    modelled: np.ndarray
    possible: np.ndarray

    @abstractmethod
    def kernel(self, predictors: np.ndarray, step: float) -> Kernel:
        """Return the kernel for one pattern's predictors ``(move, point)``."""

    @abstractmethod
    def intensities(self, predictors: np.ndarray) -> np.ndarray:
        """Return each move's rate or probability. Their logs serve as predictors too."""

    @abstractmethod
    def advance(self, start: np.ndarray, predictors: np.ndarray, over: Intervals) -> np.ndarray:
        """Return the chances at the intervals' ends, from those at their starts."""

    @abstractmethod
    def slope(
        self, start: np.ndarray, worth: np.ndarray, predictors: np.ndarray, over: Intervals
    ) -> np.ndarray:
        """Return the gradient ``(move, interval, point)`` of the ``worth`` of what is seen."""

    def seen(self, reached: np.ndarray, predictors: np.ndarray, over: Intervals) -> np.ndarray:
        """Return the chance of each state together with the label at each interval's end."""
        return reached * self.possible[over.label].T[..., None]

    def unwatched(self) -> Self:
        """Return the dynamics for a forecast, in which any state may be entered without a row."""
        return self

    @cached_property
    def ends(self) -> tuple[np.ndarray, ...]:
        """The state that each move leaves, and the one that it enters."""
        return np.nonzero(self.modelled)

    @property
    def width(self) -> int:
        """About how many numbers one interval takes at one point."""
        return 2 * self.modelled.size


@dataclass(frozen=True)
class Odds(Dynamics):
    """A chain in steps. Each row of its matrix is the softmax of its moves' predictors."""

    def matrices(self, predictors: np.ndarray) -> np.ndarray:
        """Return the matrices ``(K, K, ...)`` of predictors ``(move, ...)``."""
        table = np.full((*self.modelled.shape, *predictors.shape[1:]), -np.inf)
        table[self.modelled] = predictors
        table -= table.max(axis=1, keepdims=True)
        np.exp(table, out=table)
        return np.divide(table, table.sum(axis=1, keepdims=True), out=table)

    def intensities(self, predictors: np.ndarray) -> np.ndarray:
        return self.matrices(predictors)[self.modelled]

    def kernel(self, predictors: np.ndarray, step: float) -> Kernel:
        return StepKernel(np.moveaxis(self.matrices(predictors), -1, 0).copy(), step, self.modelled)

    def advance(self, start: np.ndarray, predictors: np.ndarray, over: Intervals) -> np.ndarray:
        reached, left, places = start.copy(), over.gap.astype(int), np.arange(len(over))
        patterns, which = np.unique(over.pattern, return_inverse=True)
        power = self.matrices(predictors[:, patterns])
        while True:  # the gap in binary picks the squares that make it up
            odd = left % 2 == 1
            moved = np.einsum("ind,ijnd->jnd", reached[:, places[odd]], power[:, :, which[odd]])
            reached[:, places[odd]], more = moved, left > 1
            if not more.any():
                return reached
            left, places = left[more] // 2, places[more]
            patterns, which = np.unique(which[more], return_inverse=True)
            power = np.einsum("ijnd,jknd->iknd", power[:, :, patterns], power[:, :, patterns])

    def slope(
        self, start: np.ndarray, worth: np.ndarray, predictors: np.ndarray, over: Intervals
    ) -> np.ndarray:
        matrices, size = self.matrices(predictors)[:, :, over.pattern], len(start)
        by_cell = start[:, None] * self.seen(worth, predictors, over)
        for gap in np.unique(over.gap[over.gap > 1]):
            # The sum over the steps of a gap is a corner of the power of a larger matrix.
            at = over.gap == gap
            back, corner = (
                matrices[:, :, at].T.swapaxes(0, 1),
                by_cell[:, :, at].transpose(2, 3, 0, 1),
            )
            larger = np.block([[back, corner], [np.zeros_like(back), back]])
            summed = np.linalg.matrix_power(larger, int(gap))[..., :size, size:]
            by_cell[:, :, at] = summed.transpose(2, 3, 0, 1)
        expected = by_cell * matrices
        return (expected - matrices * expected.sum(axis=1, keepdims=True))[self.modelled]


@dataclass(frozen=True)
class Rates(Dynamics):
    """A process in continuous time, whose predictors are log rates.

    The states that are ``timed`` have a row for each entry, so none happens within an interval.
    """

    timed: np.ndarray

    @classmethod
    def of(cls, settings: StateSettings) -> Self:
        """Return the dynamics of a model's settings."""
        return cls(settings.modelled, settings.possible, settings.timed)

    def generators(self, rates: np.ndarray) -> np.ndarray:
        """Return the matrices ``(..., K, K)`` of rates ``(move, ...)``."""
        table = np.zeros((*rates.shape[1:], *self.modelled.shape))
        table[..., self.modelled] = np.moveaxis(rates, 0, -1)
        return table - np.eye(len(self.modelled)) * table.sum(axis=-1, keepdims=True)

    def kernel(self, predictors: np.ndarray, step: float) -> Kernel:
        allowed = self.modelled | np.eye(len(self.modelled), dtype=bool)
        return RateKernel.of(self.generators(as_rates(predictors)), allowed)

    def intensities(self, predictors: np.ndarray) -> np.ndarray:
        return as_rates(predictors)

    def unwatched(self) -> Self:
        return replace(self, timed=np.zeros_like(self.timed))

    @cached_property
    def unseen(self) -> np.ndarray:
        """The places of the moves that can happen within an interval."""
        return np.flatnonzero(~self.timed[self.ends[1]])

    @cached_property
    def least_terms(self) -> int:
        """The terms of the series that give even the longest path between two states to 1e-8."""
        moves = scipy.sparse.csgraph.shortest_path(self.modelled, unweighted=True)
        return int(moves[np.isfinite(moves)].max()) + 3

    def advance(self, start: np.ndarray, predictors: np.ndarray, over: Intervals) -> np.ndarray:
        if predictors.shape[1] <= len(over):  # whichever needs the fewer exponentials
            flows = as_rates(predictors).take(over.pattern, axis=1)
        else:
            flows = as_rates(predictors.take(over.pattern, axis=1))
        flows *= over.gap[:, None]
        flows, before = flows.reshape(len(flows), -1), start.reshape(len(start), -1)
        leaving = np.eye(len(start))[:, self.ends[0]] @ flows
        fastest, reached = leaving.max(axis=0), np.empty_like(before)
        # Like needs go together, so that a few fast cases do not lengthen the series for all.
        terms = np.ceil(fastest + 5.5 * np.sqrt(fastest) + self.least_terms)
        terms = np.where(fastest < _LONGEST_SERIES, terms, 0).astype(np.int16)
        order, squared = np.argsort(terms, kind="stable"), int(np.sum(terms == 0))
        for part in chunks(len(order) - squared, 1, _AT_ONCE):
            at = order[squared:][part]
            taken = (values.take(at, axis=-1) for values in (before, flows, leaving, fastest))
            reached[:, at] = self._series(*taken, terms=terms[at[-1]])
        if len(at := order[:squared]):
            within = ~self.timed | np.eye(len(start), dtype=bool)
            matrices = exponential(self.generators(flows[:, at]) * within)
            reached[:, at] = np.einsum("in,nij->jn", before[:, at], matrices)
        return reached.reshape(start.shape)

    def _series(
        self,
        start: np.ndarray,
        flows: np.ndarray,
        leaving: np.ndarray,
        fastest: np.ndarray,
        *,
        terms: int,
    ) -> np.ndarray:
        """Sum the series of `advance` in stan/multistate.stan, for many cases at once."""
        origin, to = (np.append(np.arange(len(start)), end[self.unseen]) for end in self.ends)
        flows, arrivals = (
            np.vstack([fastest - leaving, flows[self.unseen]]),
            np.eye(len(start))[:, to],
        )
        total = start
        for term in range(terms, 0, -1):
            moved = total.take(origin, axis=0)
            moved *= flows
            total = (arrivals / term) @ moved
            total += start
        return total * np.exp(-fastest)

    def seen(self, reached: np.ndarray, predictors: np.ndarray, over: Intervals) -> np.ndarray:
        if len(at := np.flatnonzero(over.entry)):
            reached = reached.copy()
            reached[:, at] = self.arrivals(reached[:, at], predictors[:, over.pattern[at]])
        return super().seen(reached, predictors, over)

    def arrivals(self, chances: np.ndarray, predictors: np.ndarray) -> np.ndarray:
        """Return the rate at which each state is entered, given each interval's own predictors."""
        flows = chances[self.ends[0]] * as_rates(predictors)
        return np.tensordot(np.eye(len(chances))[:, self.ends[1]], flows, 1)

    def slope(
        self, start: np.ndarray, worth: np.ndarray, predictors: np.ndarray, over: Intervals
    ) -> np.ndarray:
        # There are few moves, so each is nudged in turn, at all the patterns at once.
        nudges = _NUDGE * np.eye(len(predictors), len(predictors) + 1)
        nudged = (predictors[..., None] + nudges[:, None, None]).reshape(*predictors.shape[:2], -1)
        start, worth = (values.repeat(nudges.shape[1], axis=-1) for values in (start, worth))
        totals = np.sum(worth * self.seen(self.advance(start, nudged, over), nudged, over), axis=0)
        totals = totals.reshape(len(over), -1, nudges.shape[1])
        return np.moveaxis(totals[..., :-1] - totals[..., -1:], -1, 0) / _NUDGE


def as_rates(predictors: np.ndarray) -> np.ndarray:
    """Return the rates of some log rates, kept finite however wild the point."""
    rates = np.minimum(predictors, 100)
    return np.exp(rates, out=rates)
