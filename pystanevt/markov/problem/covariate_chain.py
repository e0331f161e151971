"""The problem of stan/markov_regression.stan."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from pystanevt.backend.nuts import Variables
from pystanevt.backend.programs import program
from pystanevt.inference.draws import Draws
from pystanevt.inference.parameters import Parameter
from pystanevt.markov.data.covariate_chain import CovariateChainData
from pystanevt.markov.data.intervals import UNKNOWN
from pystanevt.markov.data.moves import refuse_impossible
from pystanevt.markov.kernels.dynamics import Odds
from pystanevt.markov.prior import log_gamma_draws
from pystanevt.markov.problem.chain import chain_notes, step_faults
from pystanevt.markov.problem.panel import PanelProblem
from pystanevt.priors import Fixed, Prior

# A smaller concentration would make log odds too large to be held beside the effects.
_LEAST_CONCENTRATION = 1e-8


class CovariateChainProblem(PanelProblem):
    """The posterior of each move's log odds against the commonest in its row, and of effects."""

    program = program("markov_regression")
    dynamics: Odds

    def __init__(
        self, prepared: CovariateChainData, *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.prepared, settings = prepared, prepared.settings
        allowed, size = settings.allowed, len(settings.states)
        self.tallied = moves = prepared.moves.tally(size)
        refuse_impossible(settings, moves, partial(prepared.place, prepared.rows))
        self.concentration = np.maximum(settings.concentration[allowed], _LEAST_CONCENTRATION)
        # A move across a gap counts as one in that many steps, and the other steps as stays.
        counts = np.zeros((size, size))
        np.add.at(counts, (moves.origin, moves.destination), moves.count)
        counts += np.diag(np.bincount(moves.origin, moves.count * (moves.gap - 1), size))
        weights = (counts + settings.concentration) * allowed
        self.reference = (np.arange(size) == weights.argmax(axis=1)[:, None])[allowed]
        self.rough = np.log((counts + 1) / (weights.max(axis=1, keepdims=True) + 1))[allowed]
        self.rare = (counts[allowed] == 0) & (self.concentration < 1) & ~self.reference
        self.rare &= not prior_only
        baseline = [Parameter("", Fixed(0) if fixed else Prior()) for fixed in self.reference]
        dynamics = Odds(allowed, settings.possible)
        super().__init__(prepared.panel, dynamics, baseline, prior_only=prior_only, omit=omit)
        self._rare_places = np.flatnonzero(self.rare[~self.reference])
        cells = np.array(settings.names)[allowed.ravel()][~self.reference].tolist()
        self.free_names = cells + self.free_names[len(cells) :]

    def stan_data(self) -> dict[str, Any]:
        likelihood, size = self.sampled_likelihood, len(self.dynamics.modelled)
        intervals = replace(likelihood.intervals, pattern=likelihood.intervals.pattern + 1)
        single = intervals.alone & (intervals.gap == 1) & (intervals.label != UNKNOWN)
        counts, steps = np.zeros((1 + len(likelihood.columns), size, size)), intervals[single]
        np.add.at(counts, (steps.pattern, steps.origin, steps.label), steps.weight)
        counts = counts[:, self.dynamics.modelled]
        counts[0] = self.concentration
        columns = np.vstack([np.zeros(likelihood.columns.shape[1]), likelihood.columns])
        across_gaps = replace(likelihood, intervals=intervals[~single], columns=columns)
        return (
            super().stan_data()
            | across_gaps.stan_data()
            | {
                "counts": counts,
                "N_rare": len(self._rare_places),
                "rare": self._rare_places + 1,
                "rare_concentration": self.concentration[self.rare],
                "rare_edge": self.rough[self.rare],
            }
        )

    def monitored(self, variables: Variables, draws: Draws) -> Draws:
        # As log odds, because a tiny probability underflows and would seem never to move.
        odds = np.moveaxis(variables["baseline"][..., ~self.reference], -1, 0)
        others = {name: draws.parameters[name] for name in self.panel.priors}
        return Draws(dict(zip(self.free_names, odds, strict=False)) | others)

    def remarks(self) -> list[str]:
        if self.prior_only:
            return []
        notes = [*self.panel.notes, *chain_notes(self.prepared, self.tallied)]
        return notes + self._mostly_prior()

    def faults(self, draws: Draws) -> list[str]:
        return step_faults(self.tallied)

    def _rough_baseline(self) -> np.ndarray:
        return self.rough

    def _first_free(self) -> np.ndarray:
        free = super()._first_free()
        free[self._rare_places] = 0
        return free

    def _named_baseline(self, baseline: np.ndarray) -> dict[str, np.ndarray]:
        cells = self.dynamics.matrices(baseline).reshape(-1, baseline.shape[1])
        return dict(zip(self.prepared.settings.names, cells, strict=True))

    def _draw_baseline(self, values: np.ndarray, rng: np.random.Generator) -> None:
        logs = log_gamma_draws(np.tile(self.concentration, (len(values), 1)), rng)
        values[:, : logs.shape[1]] = logs - logs[:, self.reference][:, self.dynamics.ends[0]]

    def _joint_prior(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        baseline, origin = values[:, : len(self.reference)].T, self.dynamics.ends[0]
        chances = self.dynamics.matrices(baseline)[self.dynamics.modelled]
        totals, gradient = np.bincount(origin, self.concentration), np.zeros(values.shape)
        gradient[:, : len(origin)] = self.concentration - totals[origin] * chances.T
        return self.concentration @ baseline + totals @ np.log(chances[self.reference]), gradient

    def _with_tails(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Apply the program's ``with_long_tails``."""
        z, a, mapped = free[:, self._rare_places], self.concentration[self.rare], free.copy()
        left, right = np.logaddexp(0, -z) / a, np.logaddexp(0, z + np.log(a))
        mapped[:, self._rare_places] = self.rough[self.rare] - left + right
        slopes = scipy.special.expit(-z) / a + scipy.special.expit(z + np.log(a))
        return mapped, np.log(slopes).sum(axis=1)
