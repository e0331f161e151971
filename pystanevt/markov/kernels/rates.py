"""The kernel of a process in continuous time: the exponentials of its matrix of rates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pystanevt.chunks import chunks
from pystanevt.markov.kernels.base import Kernel, by_draw
from pystanevt.markov.kernels.passage import passage

_NUMBERS_AT_ONCE = 500_000
_TERMS = 13  # for rates times the gap of up to a half, the rest is under 1e-14


def exponential(rates: np.ndarray) -> np.ndarray:
    """Return the exponentials of matrices ``(..., K, K)`` that are negative only on the diagonal.

    Shifted along its diagonal, such a matrix has a series without a negative term. So tiny entries
    keep their accuracy, and equal rates need no special care.
    """
    identity = np.eye(rates.shape[-1])
    shift = -np.diagonal(rates, 0, -2, -1).min(axis=-1)[..., None, None]
    shifted = rates + shift * identity
    largest = np.maximum(shifted.sum(axis=-1).max(axis=-1), 0.5)
    halvings = np.ceil(np.log2(2 * largest)).astype(int)
    scale = 0.5 ** halvings[..., None, None]
    shifted, total = shifted * scale, identity
    for term in range(_TERMS, 0, -1):
        total = identity + total @ shifted / term
    total = total * np.exp(-shift * scale)
    for done in range(halvings.max(initial=0)):
        left = halvings > done
        total[left] = np.linalg.matrix_power(total[left], 2)
    return total


@dataclass(frozen=True)
class RateKernel(Kernel):
    """Gaps are any lengths of time. ``rates`` ``(draw, K, K)`` has rows that sum to zero."""

    @classmethod
    def of(cls, rates: np.ndarray, allowed: np.ndarray) -> Self:
        """Return the kernel of some draws of the rates."""
        step = 1 / max(-rates.min(), 1e-300)
        return cls(np.eye(len(allowed)) + rates * step, step, allowed)

    @cached_property
    def rates(self) -> np.ndarray:
        """The rate of each move, and on the diagonal minus the rate of leaving."""
        identity = np.eye(len(self.allowed))
        moving = self.matrices * (1 - identity) / self.step
        return moving - identity * moving.sum(axis=-1, keepdims=True)

    def over(self, gaps: np.ndarray, width: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        order = np.argsort(gaps)
        # Evenly spaced times, as for a curve, need one exponential and then one product each.
        rises = np.diff(gaps[order], prepend=0)
        _, first, which = np.unique(
            np.round(rises / max(rises.max(initial=0), 1e-300), 13), True, True
        )
        each = len(gaps) * self.allowed.size + width
        for part in chunks(len(self.matrices), each, _NUMBERS_AT_ONCE):
            built = exponential(self.rates[part] * rises[first, None, None, None])[which]
            for place in range(1, len(built)):
                built[place] = built[place - 1] @ built[place]
            yield part, built[np.argsort(order)]

    def time_spent(self, span: float, discount: float) -> np.ndarray:
        # Van Loan (1978): the integral is a corner of a larger exponential.
        size, identity = len(self.allowed), np.eye(len(self.allowed))
        larger = np.zeros((len(self.matrices), 2 * size, 2 * size))
        larger[:, :size, :size] = (self.rates - discount * identity) * span
        larger[:, :size, size:] = identity
        return span * exponential(larger)[:, :size, size:]

    @cached_property
    def first_passage(self) -> tuple[np.ndarray, np.ndarray]:
        chance, steps = by_draw(lambda part: np.stack(passage(part)), self.matrices).swapaxes(0, 1)
        # To come back, the process must first leave, which a step of the matrices need not do.
        moving, own = self.rates.clip(0), np.arange(len(self.allowed))
        leaving = moving.sum(axis=-1)
        times, can_leave = steps * self.step, leaving > 0
        leaving = np.where(can_leave, leaving, 1)
        returns = np.einsum("dij,dji->di", moving, chance) / leaving
        chance[:, own, own] = np.where(can_leave, returns, 1)
        times[:, own, own] = can_leave * (1 + np.einsum("dij,dji->di", moving, times)) / leaving
        return chance, times
