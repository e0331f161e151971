"""The kernel of a chain that moves once a step: the powers of its matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pystanevt.chunks import chunks
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.kernels.imputation import imputed_counts
from pystanevt.markov.kernels.powers import plan, powers

_NUMBERS_AT_ONCE = 4_000_000
# Under this concentration, too few draws are far from zero for their mean to be trusted.
_RARE = 0.05


@dataclass(frozen=True)
class StepKernel(Kernel):
    """Gaps are whole numbers of steps."""

    def over(self, gaps: np.ndarray, width: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        each = (len(plan(gaps)) + len(gaps) + 1) * self.allowed.size + width
        for part in chunks(len(self.matrices), each, _NUMBERS_AT_ONCE):
            built, shape = powers(self.matrices[part], gaps), self.matrices[part].shape
            yield part, np.array([built[gap] for gap in gaps]).reshape(-1, *shape)


@dataclass(frozen=True)
class DirichletKernel(StepKernel):
    """Draws from a Dirichlet ``prior`` and some ``moves``, whose means allow for rare moves.

    Nearly every draw of a rare move is zero, so a plain mean would call it impossible. Its mean
    given paths through the gaps, which are imputed with the ``seed``, is used instead.
    """

    prior: np.ndarray
    moves: Moves
    seed: int

    def mean_over(self, gaps: np.ndarray) -> np.ndarray:
        mean, matrices = self._conditional_means
        result = np.tile(mean, (len(gaps), 1, 1))
        if (longer := gaps != 1).any():
            result[longer] = StepKernel(matrices, self.step, self.allowed).mean_over(gaps[longer])
        return result

    @cached_property
    def _conditional_means(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean matrix, and the draws with each rare cell replaced by its conditional mean."""
        concentration, gapped = self.moves.tally(len(self.prior)).added_to(self.prior)
        if len(gapped) and concentration[self.allowed].min() >= _RARE:
            return self.matrices.mean(axis=0), self.matrices
        completed = concentration[None]
        if len(gapped):
            rng = np.random.default_rng(self.seed)
            completed = concentration + imputed_counts(self.matrices, gapped, rng) * self.allowed
        means = completed / completed.sum(axis=-1, keepdims=True)
        matrices = np.where(completed < _RARE, means, self.matrices)
        return means.mean(axis=0), matrices / matrices.sum(axis=-1, keepdims=True)
