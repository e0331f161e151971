"""Stationary distributions and passage times, by the elimination of Grassmann, Taksar and Heyman.

It never subtracts, so results stay positive and accurate when the probabilities span hundreds
of orders of magnitude. Matrices are ``(K, K, draw)``.
"""

import numpy as np

from pystanevt.markov.prior import TINY

_HUGE = 1e300


def reachable(allowed: np.ndarray) -> np.ndarray:
    """Say for each pair of states whether the second can be reached, in no or more steps."""
    return np.linalg.matrix_power(allowed | np.eye(len(allowed), dtype=bool), len(allowed))


def closed_classes(allowed: np.ndarray) -> list[np.ndarray]:
    """Return the sets of states that cannot be left, and whose states all reach each other."""
    reach = reachable(allowed)
    recurrent = (reach <= reach.T).all(axis=1)
    return [np.flatnonzero(row) for row in np.unique(reach[recurrent], axis=0)[::-1]]


def certain_passage(allowed: np.ndarray) -> np.ndarray:
    """Say for each pair whether the second is sure to be reached, in one or more steps."""
    certain = np.empty_like(allowed)
    for target in range(len(allowed)):
        stopped = allowed.copy()
        stopped[target] = False
        reach = reachable(stopped)
        may_miss = reach[:, ~reach[:, target]].any(axis=1)
        certain[:, target] = ~allowed[:, may_miss].any(axis=1)
    return certain


def stationary_distribution(matrices: np.ndarray) -> np.ndarray:
    """Return the stationary distribution ``(K, draw)`` of irreducible chains."""
    table, size = matrices.copy(), len(matrices)
    exits = np.ones(table.shape[1:])
    for last in range(size - 1, 0, -1):
        exits[last] = np.maximum(table[last, :last].sum(axis=0), TINY)
        table[:last, :last] += table[:last, last, None] * (table[last, :last] / exits[last])
    shares = np.ones(table.shape[1:])
    for last in range(1, size):
        shares[last] = (shares[:last] * table[:last, last]).sum(axis=0) / exits[last]
        shares[: last + 1] /= shares[: last + 1].sum(axis=0)
    return shares


def passage(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of ever reaching each state from each, and the mean steps to do so.

    The diagonal is for returning. Steps mean nothing unless `certain_passage` holds.
    """
    size, count = matrices.shape[1:]
    # Two more columns: the chance of never arriving, and the steps that a move takes.
    table = np.hstack([matrices, np.zeros((size, 1, count)), np.ones((size, 1, count))])
    with np.errstate(over="ignore"):
        chance, steps = _reach(table)
    diagonal = np.arange(size)
    chance[diagonal, diagonal] = np.einsum("ijd,jid->id", matrices, chance)
    steps[diagonal, diagonal] = 1 + np.einsum("ijd,jid->id", matrices, steps)
    return np.minimum(chance, 1), steps


def _reach(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve for each half of the targets, with the other half's states eliminated."""
    size, count = len(table), table.shape[-1]
    chance, steps = np.ones((size, size, count)), np.zeros((size, size, count))
    for targets in np.array_split(np.arange(size), 2) if size > 1 else ():
        order = np.concatenate([targets, np.setdiff1d(np.arange(size), targets)])
        reduced, kept = table[order][:, [*order, size, size + 1]], len(targets)
        for last in range(size - 1, kept - 1, -1):
            row = reduced[last]
            row[last:size] = 0
            exits = row[:-1].sum(axis=0)
            row[-2, exits == 0] = TINY
            row[:] = np.minimum(row / np.where(exits == 0, TINY, exits), _HUGE)
            reduced[:last, :last] += reduced[:last, last, None] * row[:last]
            reduced[:last, size:] += reduced[:last, last, None] * row[size:]
        found, taken = np.empty((2, size, kept, count))
        found[:kept], taken[:kept] = _reach(reduced[:kept][:, [*range(kept), size, size + 1]])
        for last in range(kept, size):
            row = reduced[last]
            found[last] = np.einsum("jd,jtd->td", row[:last], found[:last])
            taken[last] = row[-1] + np.einsum("jd,jtd->td", row[:last], taken[:last])
        chance[np.ix_(order, targets)], steps[np.ix_(order, targets)] = found, taken
    return chance, steps
