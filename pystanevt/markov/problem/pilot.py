"""A quick look at the posterior with gaps, to give NUTS its starts and its metric.

Nothing here changes the posterior. Weights are the logs of the gamma variables of
stan/markov.stan, as a K x K table with -inf for a forbidden move.
"""

from dataclasses import dataclass

import numpy as np

from pystanevt.markov.data.moves import Moves
from pystanevt.markov.kernels.powers import plan, powers
from pystanevt.markov.prior import probabilities

# A smaller concentration would put the mode far out in a tail that matters little.
_LEAST_CONCENTRATION = 0.1
_MAX_CELLS = 400
_MAX_SLOPES = 50_000_000


@dataclass(frozen=True)
class Pilot:
    """The concentrations, which cells are ``free``, and the tallied moves across gaps."""

    concentration: np.ndarray
    free: np.ndarray
    moves: Moves

    def mode(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return weights near the mode and, unless it is too large, the gaps' information."""
        cells = int(self.free.sum())
        slopes = (len(plan(self.moves.gap)) + 1) * cells * self.free.size
        guesses = self._guesses()
        if cells > _MAX_CELLS or slopes > _MAX_SLOPES:
            return max(guesses, key=self._log_density), None
        return max(map(self._climb, guesses), key=lambda found: self._log_density(found[0]))

    def log_variances(self, weights: np.ndarray, information: np.ndarray) -> np.ndarray:
        """Return roughly the posterior variance of the log of each free cell's probability."""
        rows = np.nonzero(self.free)[0]
        slopes = np.eye(len(rows)) - (rows[:, None] == rows) * probabilities(weights)[self.free]
        precision = information + np.diag(np.exp(weights[self.free]) + 1e-9)
        return (slopes.T * np.linalg.solve(precision, slopes.T)).sum(axis=0)

    @property
    def _softened(self) -> np.ndarray:
        return np.maximum(self.concentration, _LEAST_CONCENTRATION) * (self.concentration > 0)

    def _guesses(self) -> list[np.ndarray]:
        """Ignore the gaps, or suppose that they hide as few jumps as they can.

        Long gaps tell little about a chain that mixes fast, so a search from there would stall.
        """
        moves, base = self.moves, self._softened
        sticky = base.copy()
        np.add.at(sticky, (moves.origin, moves.destination), moves.count)
        for ends in (moves.origin, moves.destination):
            np.add.at(sticky, (ends, ends), moves.count * (moves.gap - 1) / 2)
        sticky *= base > 0
        sticky *= (base.sum(axis=1) / sticky.sum(axis=1))[:, None]
        with np.errstate(divide="ignore"):
            return [np.log(base), np.log(sticky)]

    def _log_density(self, weights: np.ndarray) -> float:
        moves, cells = self.moves, weights[self.free]
        built = powers(probabilities(weights), moves.gap)
        ends = zip(moves.gap, moves.origin, moves.destination, strict=True)
        with np.errstate(divide="ignore"):
            log_likelihood = moves.count @ np.log([built[m][i, j] for m, i, j in ends])
        return log_likelihood + self._softened[self.free] @ cells - np.exp(cells).sum()

    def _climb(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run Fisher's method of scoring."""
        current = self._log_density(weights)
        for _ in range(50):
            score, information = self._score_and_information(weights)
            gammas = np.exp(weights[self.free])
            gradient = score + self._softened[self.free] - gammas
            move = np.zeros_like(weights)
            move[self.free] = np.linalg.solve(information + np.diag(gammas + 1e-9), gradient)
            move = np.clip(move, -2, 2)
            trials = (weights + move / 3**shrink for shrink in range(6))
            reachable = ((self._log_density(trial), trial) for trial in trials)
            reached, weights = next((t for t in reachable if t[0] > current), (current, weights))
            if not reached - current > 0.05:
                break
            current = reached
        return weights, information

    def _score_and_information(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moves, matrix = self.moves, probabilities(weights)
        rows, columns = np.nonzero(self.free)
        first = np.zeros((len(rows), *matrix.shape))
        towards = np.eye(len(matrix))[columns] - matrix[rows]
        first[np.arange(len(rows)), rows] = matrix[rows, columns, None] * towards
        built, slopes = powers(matrix, moves.gap), {1: first}
        for power, (left, right) in plan(moves.gap).items():
            slopes[power] = slopes[left] @ built[right] + built[left] @ slopes[right]
        score, information = np.zeros(len(rows)), np.zeros((len(rows), len(rows)))
        for gap in np.unique(moves.gap):
            seen, counts = moves[moves.gap == gap], np.zeros_like(matrix)
            counts[seen.origin, seen.destination] = seen.count
            chances, slope = np.maximum(built[gap], 1e-200), slopes[gap].reshape(len(rows), -1)
            score += slope @ (counts / chances).ravel()
            information += (slope * (counts.sum(axis=1, keepdims=True) / chances).ravel()) @ slope.T
        return score, information
