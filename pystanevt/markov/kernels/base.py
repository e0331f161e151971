"""What a transition kernel must provide for every answer and every check to work on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pystanevt.chunks import chunks
from pystanevt.markov.kernels.passage import passage


@dataclass(frozen=True)
class Kernel(ABC):
    """A chain for each draw.

    Passage times and long-run shares come from ``matrices`` ``(draw, K, K)``, each of whose moves
    takes the time ``step``. For a chain in continuous time with the rates Q, they are I + Q * step,
    for any step that leaves no entry negative. ``allowed`` marks the entries that can be positive.
    """

    matrices: np.ndarray
    step: float
    allowed: np.ndarray

    @abstractmethod
    def over(self, gaps: np.ndarray, width: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield a few draws at a time, with their matrices ``(gap, draw, K, K)`` over each gap.

        The gaps are distinct. ``width`` is how many more numbers the caller holds for each draw.
        """

    def mean_over(self, gaps: np.ndarray) -> np.ndarray:
        """Return the posterior mean of the matrix over each of some distinct gaps."""
        totals = [built.sum(axis=1) for _, built in self.over(gaps)]
        return np.sum(totals, axis=0) / len(self.matrices)

    def occupancy(self, first: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Return the chances ``(draw, gap, state)`` some distinct gaps after the ``first`` ones."""
        return np.concatenate([(first @ built).swapaxes(0, 1) for _, built in self.over(gaps)])

    def time_spent(self, span: float, discount: float) -> np.ndarray:
        """Return the time ``(draw, from, in)`` spent in each state over ``span`` whole steps.

        A step counts for the state in which it begins, and for exp(-discount) of the one before.
        """
        size = len(self.allowed)
        # The sum of the powers is a corner of the power of a larger matrix.
        larger = np.tile(np.eye(2 * size) + np.eye(2 * size, k=size), (len(self.matrices), 1, 1))
        larger[:, :size, :size] = self.matrices * np.exp(-discount)
        return self.step * np.linalg.matrix_power(larger, int(span))[:, :size, size:]

    def take(self, samples: Any) -> Self:
        """Return the kernel of some draws only."""
        return replace(self, matrices=self.matrices[samples])

    @cached_property
    def first_passage(self) -> tuple[np.ndarray, np.ndarray]:
        """The chance of ever reaching each state from each, and the mean time that it takes."""
        found = by_draw(lambda part: np.stack(passage(part)), self.matrices)
        return found[:, 0], found[:, 1] * self.step

    def walk(self, origins: np.ndarray, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return simulated states ``(draw, row)`` for rows in order, each a gap on from the last.

        A row begins a new path where ``origins`` ``(draw, row)`` holds a state, and not -1.
        """
        size, rows = len(self.allowed), len(gaps)
        distinct, which = np.unique(gaps, return_inverse=True)
        states = np.empty((len(self.matrices), rows), np.int8)
        for part, built in self.over(distinct, rows * size):
            uniform = rng.random((rows, built.shape[1], 1))
            # Find where each row would go from every state, so that only look-ups are in order.
            moves = np.zeros((rows, built.shape[1], size), np.int8)
            for limit in np.moveaxis(built.cumsum(axis=-1), -1, 0)[:-1]:
                moves += uniform >= limit[which]
            begun = origins[part].T[..., None]
            moves = np.where(begun >= 0, np.take_along_axis(moves, np.maximum(begun, 0), -1), moves)
            states[part] = _follow(moves).T
        return states


def by_draw(solve: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
    """Apply a solver that wants the draws last to matrices ``(draw, K, K)``, a few at a time."""
    parts = chunks(len(matrices), matrices[0].size, 500_000)
    solved = [solve(np.moveaxis(matrices[part], 0, -1).copy()) for part in parts]
    return np.moveaxis(np.concatenate(solved, axis=-1), -1, 0)


def _follow(moves: np.ndarray) -> np.ndarray:
    """Return the states ``(row, draw)`` that successive look-ups reach; the first is constant."""
    if len(moves) == 1:
        return moves[..., 0]
    # Solve every other row from the look-ups joined in pairs, so that no loop runs over time.
    even, odd = moves[0::2], moves[1::2]
    states = np.empty(moves.shape[:2], np.int8)
    states[1::2] = _follow(np.take_along_axis(odd, even[: len(odd)], -1))
    states[0] = even[0, :, 0]
    states[2::2] = np.take_along_axis(even[1:], states[1:-1:2, :, None], -1)[..., 0]
    return states
