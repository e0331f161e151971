"""Observed against expected moves, in groups that a Markov chain says are alike.

Under the model, where a move ends depends on its origin and its gap alone. So a group's expected
count comes from all the moves with the same origin and gap, as in the test of Mantel and Haenszel.
That needs no estimate of the matrix, and holds for any prior, gaps and absorbing states.
"""

from dataclasses import dataclass

import numpy as np

from pystanevt.markov.data.moves import Moves

# A very long record shows departures that are too small to matter.
_LEAST_DEPARTURE = 0.1


@dataclass(frozen=True)
class Departure:
    """A count of a ``group``'s moves. Without ``origin``, they are all its changes of state.

    ``evidence`` is the log of how many times less likely it is than the check's level.
    """

    check: int
    evidence: float
    group: int
    origin: int | None
    destination: int | None
    observed: float
    expected: float


class Strata:
    """Single moves among ``size`` states, sorted by origin and gap."""

    def __init__(self, moves: Moves, size: int) -> None:
        present = np.bincount(moves.gap) > 0
        gaps = np.count_nonzero(present)
        self.moves, self.size, self.shape = moves, size, (size, gaps, -1)
        self.stratum = moves.origin * gaps + (present.cumsum() - 1)[moves.gap]
        cells = self.stratum * size + moves.destination
        counts = np.bincount(cells, minlength=size * gaps * size).reshape(self.shape)
        self.totals = counts.sum(axis=2, keepdims=True)
        self.shares = counts / np.maximum(self.totals, 1)
        self.spread = self.shares * (1 - self.shares) / np.maximum(self.totals - 1, 1)

    def excess_changes(self) -> np.ndarray:
        """Return for each move whether it changed state, less the chance that it would."""
        moves = self.moves
        staying = self.shares.reshape(-1, self.size)[self.stratum, moves.origin]
        return staying - (moves.origin == moves.destination)

    def contrast(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Return the observed, the expected and the variance, each ``(origin, group, end)``.

        ``groups`` has a row for each way to group the moves, and labels them from 0 to ``count``
        across all its rows. The label ``count`` itself is for moves in no group.
        """
        moves, size, count = self.moves, self.size, count + 1
        cells = ((moves.origin * count + groups) * size + moves.destination).ravel()
        observed = np.bincount(cells, minlength=size * count * size).reshape(size, count, size)
        cells = (self.stratum * count + groups).ravel()
        members = np.bincount(cells, minlength=self.totals.size * count).reshape(self.shape)
        expected = members.swapaxes(1, 2) @ self.shares
        variance = (members * (self.totals - members)).swapaxes(1, 2) @ self.spread
        return np.array([observed, expected, variance])[:, :, :-1]


def surprise(difference: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return minus the log of the chance of so large a difference in one direction.

    The tail is that of a Poisson count with this variance. A normal tail would raise false alarms
    for rare moves.
    """
    excess, variance = np.abs(difference) + 1e-9, variance + 1e-12
    count = variance + excess
    factor = np.maximum(excess * np.sqrt(2 * np.pi / count), 1)
    return count * np.log(count / variance) - excess + np.log(factor)


def departures(contrast: np.ndarray, checks: np.ndarray, level: float) -> list[Departure]:
    """Return each check's clearest departure, the clearest first, if it is rarer than ``level``.

    ``checks`` gives the check that each group belongs to. A check looks at every kind of move in
    its groups, and at their changes of state in all, with Bonferroni's correction.
    """
    size = contrast.shape[1]
    stays = contrast.trace(axis1=1, axis2=3)
    cells = contrast.swapaxes(1, 2).reshape(3, len(checks), -1)
    observed, expected, variance = np.concatenate([cells, stays[..., None]], axis=2)
    difference, tested = observed - expected, variance > 1e-9
    tests = 2 * np.bincount(checks, tested.sum(axis=1))[checks, None]
    evidence = surprise(difference, variance) + np.log(level / np.maximum(tests, 1))
    evidence *= tested & (np.abs(difference) > _LEAST_DEPARTURE * variance)
    found = []
    for check in set(checks[evidence.max(axis=1) > 0].tolist()):
        group, cell = divmod(int((evidence * (checks == check)[:, None]).argmax()), size**2 + 1)
        seen, due = observed[group, cell], expected[group, cell]
        place = check, evidence[group, cell], group
        if cell < size**2:
            found.append(Departure(*place, cell // size, cell % size, seen, due))
        else:
            members = cells[0, group].sum()
            found.append(Departure(*place, None, None, members - seen, members - due))
    return sorted(found, key=lambda departure: -departure.evidence)
