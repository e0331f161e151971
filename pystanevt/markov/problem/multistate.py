"""The problem of stan/multistate.stan."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pystanevt.backend.programs import program
from pystanevt.chunks import chunks
from pystanevt.errors import InputError
from pystanevt.inference.draws import Draws
from pystanevt.inference.mle import MaximumLikelihood, with_errors
from pystanevt.inference.mode import NormalApproximation, climb
from pystanevt.inputs.options import listing
from pystanevt.markov.data.multistate import MultiStateData
from pystanevt.markov.kernels.dynamics import Rates
from pystanevt.markov.problem.likelihood import IntervalLikelihood
from pystanevt.markov.problem.panel import PanelProblem

_MOST_TYPICAL = 200
_FAR_FASTER = np.log(1000)
_LIKELIHOOD_LIMIT = 1.92  # the fall in the log likelihood at the end of a 95% interval


class MultiStateProblem(PanelProblem):
    """The posterior of the log rates and of the covariates' effects on them."""

    program = program("multistate")
    dynamics: Rates

    def __init__(
        self, prepared: MultiStateData, *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.prepared, dynamics = prepared, Rates.of(prepared.settings)
        super().__init__(
            prepared.panel, dynamics, prepared.baseline, prior_only=prior_only, omit=omit
        )
        self._linked = np.flatnonzero(
            np.isinf(self.table.bounds[:, : len(prepared.baseline)]).all(axis=0)
        )
        self._linked_free = np.searchsorted(self.table.free, self._linked)
        self._spread = np.exp(self.guess[self._linked])  # until the first mode is known

    def stan_data(self) -> dict[str, Any]:
        dynamics = self.dynamics
        return super().stan_data() | {
            "N_unseen": len(dynamics.unseen),
            "unseen": dynamics.unseen + 1,
            "least_terms": dynamics.least_terms,
            "N_labels": len(dynamics.possible),
            "possible": dynamics.possible,
            "entry": self.sampled_likelihood.intervals.entry.astype(int),
            "N_linked": len(self._linked),
            "linked": self._linked + 1,
            "spread": self._spread,
            "N_typical": len(self._typical[0]),
            "typical": self._typical[0],
            "exposure": self._typical[1],
        }

    def maximum_likelihood(self) -> MaximumLikelihood:
        """Climb from the posterior's mode, with all the intervals and without the priors."""
        if self.panel.effects.sds:
            raise InputError(
                "A smooth has no maximum-likelihood estimate. Use fit(), or plain terms."
            )
        likelihood, start = self.exact_likelihood, self.constrain(self.mode.centre[None])[0][0]

        def filled(points: np.ndarray) -> np.ndarray:
            values = np.tile(start, (len(points), 1))
            values[:, self.table.free] = points
            return values.clip(*self.table.bounds)

        def search(log_likelihood: Any, point: np.ndarray) -> NormalApproximation:
            return climb(
                lambda points: log_likelihood(filled(points)),
                lambda at: self.information(log_likelihood.gradient, filled(at[None])[0]),
                point,
                tolerance=1e-5,
                flattest=1e-6,
            )

        best = search(likelihood, search(self.sampled_likelihood, start[self.table.free]).centre)
        height = likelihood(filled(best.centre[None]))[0]
        return with_errors(best, lambda points: self.report(filled(points)), height)

    def remarks(self) -> list[str]:
        if self.prior_only:
            return []
        settings, moves = self.prepared.settings, self.prepared.moves
        notes, states = [*self.prepared.unchecked, *self.panel.notes], settings.index
        for place in np.setdiff1d(np.flatnonzero(~settings.absorbing), moves.origin):
            notes.append(
                f"No interval begins in state {settings.states[place]!r}, so the rates of leaving "
                "it are mostly the prior."
            )
        if (untimed := settings.absorbing & ~settings.timed).any():
            notes.append(
                f"An entry into {listing(states[untimed])} is taken to lie somewhere between two "
                f"visits. If its row has the very time, as for a death, give "
                f"exact={states[untimed].tolist()}."
            )
        return notes + self._mostly_prior()

    def faults(self, draws: Draws) -> list[str]:
        """Find moves that could be a thousand times as fast, for all that the visits show."""
        (origin, to), names = self.dynamics.ends, np.array(self.prepared.settings.names)
        single = np.eye(len(origin), dtype=bool)
        with_return = single | ((origin[:, None] == to) & (to[:, None] == origin))
        sets = np.vstack([single, with_return, origin[:, None] == origin, single.any(axis=0)])
        stated = np.isin(names, self.prepared.stated)
        sets = sets[~(sets & stated).any(axis=1)]
        values = self.constrain(self.mode.centre[None])[0].repeat(1 + len(sets), axis=0)
        values[1:, : len(origin)] += _FAR_FASTER * sets
        heights = self.sampled_likelihood(values)
        if not len(unbounded := sets[heights[1:] > heights[0] - _LIKELIHOOD_LIMIT]):
            return []
        return [
            f"The visits are too far apart to put an upper limit on "
            f"{listing(names[unbounded[0]])}, so the prior decides how long those states last. "
            "Merge the states, state a prior for these rates, or use a MarkovChain whose step is "
            "the time between visits."
        ]

    @cached_property
    def _typical(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns of some intervals, and their shares ``(row, move)`` of the time at risk."""
        likelihood = self._coarsest
        some = likelihood.intervals[:: len(likelihood.intervals) // _MOST_TYPICAL + 1]
        at_risk = some.origin[:, None] == self.dynamics.ends[0]
        used, which = np.unique(some.pattern, return_inverse=True)
        time = np.zeros((len(used), at_risk.shape[1]))
        np.add.at(time, which, (at_risk + 1e-6) * ((some.weight + 1e-6) * some.gap)[:, None])
        return likelihood.columns[used], time / time.sum(axis=0)

    def _link(self, values: np.ndarray) -> np.ndarray:
        """Apply the program's ``with_log_rates``."""
        (columns, exposure), linked = self._typical, self._linked
        free, values[:, linked] = values[:, linked], 0
        log_average = np.log(np.logaddexp(0, free))
        for part in chunks(len(values), exposure.size, 100_000):
            rates = np.exp(self.panel.effects.predictors(columns, values[part]))
            relative = np.einsum("rm,mrp->pm", exposure, rates)[:, linked]
            values[part, linked] = np.log(self._spread / relative) + log_average[part]
        return np.sum(-np.logaddexp(0, -free) - log_average, axis=1)

    def _first_free(self) -> np.ndarray:
        free = super()._first_free()
        free[self._linked_free] = np.log(np.expm1(1))
        return free

    def _first_mode(self, likelihood: IntervalLikelihood) -> NormalApproximation:
        """Find the mode, and then again with each rate measured in its own sd."""
        rough, at = super()._first_mode(likelihood), self._linked_free
        free = rough.centre.copy()
        sds = np.linalg.norm(rough.root[at], axis=1) * scipy.special.expit(free[at])
        in_sds = np.maximum(np.logaddexp(0, free[at]) / sds, 1)
        self._spread = self._spread * np.logaddexp(0, free[at]) / in_sds
        free[at] = in_sds + np.log(-np.expm1(-in_sds))
        return self._find_mode(likelihood, free)

    def _rough_baseline(self) -> np.ndarray:
        moves, size = self.prepared.moves, len(self.dynamics.modelled)
        moves = moves[(moves.origin < size) & (moves.destination < size)]
        counts = np.bincount(moves.origin * size + moves.destination, minlength=size**2)
        time = np.bincount(moves.origin, moves.gap, size)[:, None] + self.prepared.median_gap
        return np.log((counts.reshape(size, size) + 0.5) / time)[self.dynamics.modelled]

    def _named_baseline(self, baseline: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.prepared.settings.names, np.exp(baseline), strict=True))
