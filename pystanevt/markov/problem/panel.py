"""What the problems of stan/multistate.stan and stan/markov_regression.stan share."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.backend.nuts import Tuning, Variables
from pystanevt.errors import InputError
from pystanevt.inference.draws import Draws
from pystanevt.inference.mode import NormalApproximation, climb
from pystanevt.inference.parameters import Parameter, Shrinkage, unbounded, within
from pystanevt.inference.problem import DensityProblem
from pystanevt.inputs.options import listing
from pystanevt.markov.data.effects import NONE
from pystanevt.markov.data.intervals import UNKNOWN
from pystanevt.markov.data.panel import Panel
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.problem.likelihood import IntervalLikelihood
from pystanevt.markov.problem.summarising import summarised
from pystanevt.priors import Normal

_DEGREES = (3, 4, 5, 6, 8, 11, 15, None)
# An error in the log likelihood with this sd moves no posterior mean by more than so many sds.
_TOLERANCE, _POINTS_TRIED = 0.05, 12
# NUTS takes about a CPU second for every ten intervals that it sees.
_MOST_FOR_QUICK_NUTS, _MOST_FOR_IMPORTANCE = 30, 40
_FIRST_SMOOTH_SD = 0.3
_SKEW = 1.6  # a log sd has a long left tail, which its Fisher information does not show
_STEP = 1e-3
_MOSTLY_PRIOR = 0.6  # as a ratio of the posterior's sd to the prior's


class PanelProblem(DensityProblem):
    """The posterior of baselines and effects. The move ``omit`` is left out of its likelihood."""

    def __init__(
        self,
        panel: Panel,
        dynamics: Dynamics,
        baseline: list[Parameter],
        *,
        prior_only: bool,
        omit: int | None,
    ) -> None:
        self.panel, self.dynamics, self.prior_only = panel, dynamics, prior_only
        self.table, intervals = panel.table(baseline), panel.intervals
        if not (self.table.free or prior_only):
            raise InputError("Every parameter is fixed, so there is nothing to fit.")
        self.free_names, self.width = self.table.free_names, 3 * len(self.table.parameters)
        self.fingerprint = np.bincount(intervals.label + 1, intervals.weight)
        weights = intervals.weight.astype(float)
        if omit is not None:
            counts = weights * (intervals.label != UNKNOWN)
            before = counts.cumsum() - counts
            weights[(before <= omit) & (omit < before + weights)] -= 1
        self.intervals = replace(intervals, weight=weights)[: 0 if prior_only else None]

    @abstractmethod
    def _rough_baseline(self) -> np.ndarray:
        """Return a guess at each move's baseline."""

    @abstractmethod
    def _named_baseline(self, baseline: np.ndarray) -> dict[str, np.ndarray]:
        """Return the parameters that users read, from baselines ``(move, point)``."""

    def _draw_baseline(self, values: np.ndarray, rng: np.random.Generator) -> None:
        """Fill in the baselines of prior draws, if their prior is not the table's."""

    def _joint_prior(self, values: np.ndarray) -> tuple[Any, Any]:
        """Return the log of any prior that is not the table's, and its gradient."""
        return 0.0, 0.0

    def _with_tails(self, free: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the free numbers as the table takes them, with the log Jacobian."""
        return free, 0.0

    def _link(self, values: np.ndarray) -> Any:
        """Map the baselines in place, once the effects are known, and return the log Jacobian."""
        return 0.0

    def _first_mode(self, likelihood: IntervalLikelihood) -> NormalApproximation:
        return self._find_mode(likelihood, self._first_free())

    def summarise(self, degree: int | None) -> IntervalLikelihood:
        """Return the likelihood of a few intervals that stand for all; exact without a degree."""
        patterns = self.panel.patterns
        intervals = summarised(self.intervals, patterns, degree)
        return IntervalLikelihood.of(self.dynamics, self.panel.effects, intervals, patterns)

    @cached_property
    def exact_likelihood(self) -> IntervalLikelihood:
        """The likelihood of all the intervals."""
        return self.summarise(None)

    @property
    def sampled_likelihood(self) -> IntervalLikelihood:
        """The likelihood that the samplers see."""
        return self._settled[0]

    @cached_property
    def mode(self) -> NormalApproximation:
        return self._settled[1]

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        return self._log_posterior(self.sampled_likelihood, free)

    def stan_data(self) -> dict[str, Any]:
        parts = self.sampled_likelihood, self.table, self._shrinkage
        return {name: value for part in parts for name, value in part.stan_data().items()}

    def variables(self, free: np.ndarray) -> Variables:
        values = self.constrain(free.reshape(-1, free.shape[-1]))[0]
        return self.table.split(values.reshape(*free.shape[:2], -1))

    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        at_mode = self.constrain(self.mode.centre[None])[0]
        return replace(self.report(self.table.join(variables)), averages={"values": at_mode})

    def report(self, values: np.ndarray) -> Draws:
        """Return standardised values ``(..., parameter)`` as draws in the data's units."""
        flat = values.reshape(-1, values.shape[-1])
        named = self._named_baseline(flat[:, self.table.slices["baseline"]].T)
        named |= self.panel.effects.reported(flat)
        shaped = {name: found.reshape(values.shape[:-1]) for name, found in named.items()}
        return Draws(shaped, {"values": values}).with_fixed_values(self.panel.settings.stated)

    def prefers_importance(self) -> bool:
        few_parameters = len(self.table.free) <= _MOST_FOR_IMPORTANCE
        return few_parameters and len(self.sampled_likelihood.intervals) > _MOST_FOR_QUICK_NUTS

    def tuning(self, *, nearly_normal: bool) -> Tuning:
        if nearly_normal and not len(self._shrinkage.places):
            return Tuning(100, 0.85, learn_metric=False)
        return Tuning(300, 0.9, learn_metric=False)

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if not self.prior_only:
            return None
        values = self.table.draw(rng, shape[0] * shape[1])
        places, sd_places = self._penalised
        values[:, places] = rng.normal(0, np.exp(values[:, sd_places]))
        self._draw_baseline(values, rng)
        return self.report(values.reshape(*shape, -1))

    def refine(self, draws: Draws) -> bool:
        values = draws.latent["values"].reshape(draws.size, -1)
        values, coarse = (
            values[:: max(1, len(values) // (2 * _POINTS_TRIED))],
            self.sampled_likelihood,
        )
        finer = self._fine_enough(coarse, values, 2 * _TOLERANCE)
        if finer is not coarse:
            self.mode = self._find_mode(finer, self.mode.centre)
            self._settled = finer, self.mode
        return finer is not coarse

    def advice(self) -> list[str]:
        if not self.panel.covariates or self.panel.settings.ties != "each":
            return []
        return ["If some moves are rare, let moves share their coefficients with effects=."]

    def constrain(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values that free numbers map to, and the log density of the table's priors."""
        table, (low, high) = self.table, self.table.bounds
        free, log_density = self._with_tails(free)
        values = np.tile(low, (len(free), 1))
        values[:, table.free] = free
        for place, at in enumerate(table.free):
            if np.isfinite(low[at]) or np.isfinite(high[at]):
                values[:, at], change = within(free[:, place], low[at], high[at])
                log_density = log_density + change
        log_density = log_density + self._shrinkage.apply(values)
        log_density = log_density + self._link(values)
        return values, log_density + table.log_prior(values)

    def information(
        self, gradient: Callable[..., np.ndarray], values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the slope along the free parameters at one point, and minus its own slope."""
        free = self.table.free
        found = gradient(values + np.vstack([0 * values, _STEP * np.eye(len(values))[free]]))[
            :, free
        ]
        bend = (found[0] - found[1:]) / _STEP
        return found[0], (bend + bend.T) / 2

    @cached_property
    def guess(self) -> np.ndarray:
        """Rough values of all the parameters, within their bounds."""
        values = np.zeros(len(self.table.parameters))
        values[self.table.slices["baseline"]] = self._rough_baseline()
        values[self.table.slices["log_smooth_sd"]] = np.log(_FIRST_SMOOTH_SD)
        return values.clip(*self.table.bounds)

    def _first_free(self) -> np.ndarray:
        low, high = self.table.bounds
        return np.array([unbounded(self.guess[at], low[at], high[at]) for at in self.table.free])

    def _mostly_prior(self) -> list[str]:
        """Return a note on the effects that the data hardly inform, judged at the mode."""
        points = self.mode.centre + np.vstack([0 * self.mode.centre, _STEP * self.mode.root.T])
        found, priors = self.panel.effects.reported(self.constrain(points)[0]), self.panel.priors
        vague = [
            name
            for name, values in found.items()
            if isinstance(prior := priors[name], Normal)
            and np.linalg.norm(values - values[0]) / _STEP > _MOSTLY_PRIOR * prior.sd
        ]
        if not vague:
            return []
        return [
            f"The data say little about {listing(vague, 8)}, so what is shown there is mostly the "
            "prior. To borrow strength from other moves, tie them together with effects=."
        ]

    @cached_property
    def _penalised(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of the penalised effects, and of the log sd of each."""
        blocks = [places[places != NONE] for places in self.panel.effects.penalised]
        places = self.table.place("effect") + np.concatenate([np.empty(0, int), *blocks])
        sizes = np.array([len(block) for block in blocks], int)
        return places, self.table.place("log_smooth_sd") + np.arange(len(blocks)).repeat(sizes)

    @cached_property
    def _coarsest(self) -> IntervalLikelihood:
        return self.summarise(_DEGREES[0])

    @cached_property
    def _shrinkage(self) -> Shrinkage:
        places, sd_places = self._penalised
        information = np.zeros(len(self.guess))
        if len(places):
            information[self.table.free] = self.information(self._coarsest.gradient, self.guess)[
                1
            ].diagonal()
        return Shrinkage(places, sd_places, information[places].clip(0))

    @cached_property
    def _settled(self) -> tuple[IntervalLikelihood, NormalApproximation]:
        """The coarsest summary that is as good as all the intervals, and its mode."""
        mode = self._first_mode(self._coarsest)
        white = np.random.default_rng(0).standard_normal((_POINTS_TRIED, len(mode.centre)))
        values = self.constrain(mode.centre + white @ mode.root.T)[0]
        finer = self._fine_enough(self._coarsest, values, _TOLERANCE)
        return finer, mode if finer is self._coarsest else self._find_mode(finer, mode.centre)

    def _fine_enough(
        self, likelihood: IntervalLikelihood, values: np.ndarray, tolerance: float
    ) -> IntervalLikelihood:
        """Return this summary, or the first finer one, that is right at some points."""
        if len(likelihood.intervals) == len(self.exact_likelihood.intervals):
            return likelihood
        truth = self.exact_likelihood(values)
        # An error matters less at a point that the posterior seldom visits.
        allowed = tolerance * np.maximum((truth.max() - truth) / len(self.table.free), 1)
        finer = (self.summarise(degree) for degree in _DEGREES[1:])
        for summary in itertools.chain([likelihood], finer):
            errors = truth - summary(values)
            at_least_as_fine = len(summary.intervals) >= len(likelihood.intervals)
            if at_least_as_fine and np.mean(((errors - np.median(errors)) / allowed) ** 2) < 1:
                break
        return summary

    def _log_posterior(self, likelihood: IntervalLikelihood, free: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values, total = self.constrain(free)
            total = total + self._joint_prior(values)[0] + likelihood(values)
        return np.where(np.isfinite(total), total, -np.inf)

    def _find_mode(self, likelihood: IntervalLikelihood, start: np.ndarray) -> NormalApproximation:
        def gradient(values: np.ndarray) -> np.ndarray:
            return likelihood.gradient(values) + self._joint_prior(values)[1]

        def derivatives(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # The map and the priors cost little, and bend along one number at a time.
            nudges = _STEP * np.eye(len(point))
            values, priors = self.constrain(point + np.vstack([0 * point, nudges, -nudges]))
            slope, information = self.information(gradient, values[0])
            moved = (values - values[0])[:, self.table.free]
            up, down = np.split((priors - priors[0] + moved @ slope)[1:], 2)
            jacobian = np.subtract(*np.split(moved[1:], 2)) / (2 * _STEP)
            own_bend = np.diag(-(up + down) / _STEP**2)
            return (up - down) / (2 * _STEP), jacobian @ information @ jacobian.T + own_bend

        return self._widened(
            climb(lambda free: self._log_posterior(likelihood, free), derivatives, start)
        )

    def _widened(self, mode: NormalApproximation) -> NormalApproximation:
        """Give each smooth's log sd the spread that it has with its effects integrated out."""
        shrinkage, root = self._shrinkage, mode.root.copy()
        values = self.constrain(mode.centre[None])[0][0]
        signal = np.exp(2 * values[shrinkage.sd_places]) * shrinkage.information
        fisher = 2 * np.bincount(shrinkage.sd_places, (signal / (1 + signal)) ** 2)
        for at in np.intersect1d(shrinkage.sd_places, self.table.free):
            row = root[self.table.free.index(at)]
            row *= max(1, min(_SKEW / np.sqrt(fisher[at] + 1e-9), 1) / np.linalg.norm(row))
        return NormalApproximation(mode.centre, root)
