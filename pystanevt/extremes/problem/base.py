"""What the problems of the GEV and of the GPD share."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.backend.nuts import Tuning, Variables
from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import Observations, Sample
from pystanevt.extremes.data.prepared import ExtremesData
from pystanevt.extremes.distributions.gev import SHAPE_LIMITS
from pystanevt.extremes.problem.density import EventDensity
from pystanevt.extremes.problem.joint_priors import JointPriors
from pystanevt.extremes.problem.rows import Smoothing
from pystanevt.inference.draws import Draws
from pystanevt.inference.mle import Likelihood
from pystanevt.inference.mode import NormalApproximation, find_mode
from pystanevt.inference.problem import DensityProblem

_MOST_FOR_NEWTON = 40
_FIRST_SMOOTH_SD = 0.3


class ExtremesProblem(DensityProblem):
    """The posterior of an extreme-value model. The unit ``omit`` is left out of its likelihood."""

    def __init__(
        self, prepared: ExtremesData[Sample], *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.prepared, self.prior_only, self.table = prepared, prior_only, prepared.table
        if not (self.table.free or prior_only):
            raise InputError("Every parameter is fixed, so there is nothing to fit.")
        self.notes, self.free_names = prepared.sample.notes, self.table.free_names
        self.width = len(self.table.parameters) + 10
        self.smoothing = Smoothing.of(prepared)
        self.joint = JointPriors(prepared.settings, self.table)
        observations = prepared.sample.observations
        if omit is not None:
            observations = observations.of(np.arange(observations.units) != omit)
        self.density = self._density(observations)
        self.density = replace(self.density, anchor=self._anchor())
        self.fingerprint = self.density.rows.y
        if (
            len(self.density.anchor)
            and np.abs(self.mode.centre[: len(self.density.anchor)]).max() > 1
        ):
            self._anchor_at_mode()

    @abstractmethod
    def _density(self, observations: Observations) -> EventDensity:
        """Return the density given these observations, or for the prior given none."""

    @abstractmethod
    def _rough_estimates(self) -> tuple[np.ndarray, float, float]:
        """Return the leading parameters, the scale and the shape, all standardised."""

    @abstractmethod
    def _leading_draws(self, blocks: dict[str, np.ndarray], log_scale: Draws) -> Draws:
        """Return the parameters that are reported before those of the scale."""

    def _anchor(self) -> np.ndarray:
        """Return rough values of the first parameters, if they are to be sampled in scales."""
        return np.empty(0)

    def _anchor_at_mode(self) -> None:
        """Move the anchor, since one that is several scales away bends the posterior."""
        anchor, self.density = self.density.anchor, replace(self.density, anchor=np.empty(0))
        del self.mode
        values = self.density.constrain(self.mode.centre[None])[0]
        centre, root, anchored = self.mode.centre.copy(), self.mode.root.copy(), slice(len(anchor))
        centre[anchored] = 0
        root[anchored] /= np.exp(values[self.table.place("log_scale")])
        self.density = replace(self.density, anchor=values[anchored])
        self.mode = find_mode(self.log_posterior, NormalApproximation(centre, root), step=0.3)[0]

    def report(self, values: np.ndarray) -> Draws:
        """Return standardised values ``(..., parameter)`` as draws in the data's units."""
        blocks = self.table.split(values)
        log_scale = self._coefficients("log_scale", blocks)
        leading = self._leading_draws(blocks, log_scale)
        reported = leading.parameters | log_scale.parameters
        if not self.prepared.settings.varies("log_scale"):
            reported["scale"] = np.exp(reported["log_scale[Intercept]"])
        for at, sd in enumerate(self.table.blocks["log_smooth_sd"]):
            reported[sd.name] = np.exp(sd.shift + blocks["log_smooth_sd"][..., at])
        reported["shape"] = blocks["shape"][..., 0]
        draws = Draws(reported, leading.latent | log_scale.latent)
        return draws.with_fixed_values(self.prepared.stated)

    def stan_data(self) -> dict[str, Any]:
        return self.density.stan_data()

    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        draws = self.report(self.table.join(variables))
        if len(self.table.free) > _MOST_FOR_NEWTON:
            return draws
        mode = self.report(self.density.constrain(self.mode.centre[None])[None])
        return replace(draws, averages=mode.parameters | mode.latent)

    def variables(self, free: np.ndarray) -> Variables:
        values = self.density.constrain(free.reshape(-1, free.shape[-1]))
        return self.table.split(values.reshape(*free.shape[:2], -1))

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        return self.density.log_posterior(free)

    @cached_property
    def mode(self) -> NormalApproximation:
        guess, root = self._guess()
        root[: len(self.density.anchor)] /= np.exp(guess[self.table.place("log_scale")])
        start = NormalApproximation(self.density.unconstrain(guess), root)
        # Differences over very many coefficients would cost more than the sampler's own warm-up.
        if len(self.table.free) > _MOST_FOR_NEWTON:
            return start
        return find_mode(self.log_posterior, start, step=0.3)[0]

    def tuning(self, *, nearly_normal: bool) -> Tuning:
        if len(self.smoothing.places):
            return Tuning(500, 0.95)
        return Tuning(100, learn_metric=False) if nearly_normal else Tuning(500, 0.9)

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if not self.prior_only:
            return None
        count, (low, high), kept = shape[0] * shape[1], self.table.bounds, []
        for _ in range(1000):
            values = self.table.draw(rng, count)
            sds = np.exp(values[:, self.smoothing.sd_places])
            values[:, self.smoothing.places] = rng.normal(0, sds)
            self.joint.draw_into(values, rng)
            kept.append(values[((values >= low) & (values <= high) & np.isfinite(values)).all(1)])
            if sum(map(len, kept)) >= count:
                return self.report(np.concatenate(kept)[:count].reshape(*shape, -1))
        raise InputError(f"Almost none of this prior has a shape within {SHAPE_LIMITS}. Check it.")

    def likelihood(self) -> Likelihood:
        if len(self.smoothing.places):
            raise InputError(
                "A smooth has no maximum-likelihood estimate. Use fit(), or plain terms."
            )
        # The posterior's mode is a safe start: inside the support, and near the maximum.
        return self._likelihood(self.density.constrain(self.mode.centre[None])[0], self.table.free)

    def _likelihood(self, start: np.ndarray, free: list[int]) -> Likelihood:
        """Return the likelihood of some parameters, with the others held at their ``start``."""
        moved = np.isin(self.table.free, free)

        def filled(points: np.ndarray) -> np.ndarray:
            values = np.tile(start, (len(points), 1))
            values[:, free] = points
            return values

        return Likelihood(
            lambda points: self.density.log_likelihood(filled(points)),
            NormalApproximation(start[free], self._guess()[1][moved][:, moved]),
            lambda points: self.report(filled(points)),
            lambda points: self._reported_log_likelihood(filled(points)),
            "That is common with short records. Use fit(), or fix the shape.",
        )

    def faults(self, draws: Draws) -> list[str]:
        shape, [parameter], found = draws.parameters["shape"], self.table.blocks["shape"], []
        for bound in () if parameter.fixed else parameter.range:
            if np.mean(np.abs(shape - bound) < shape.std() / 4) > 0.025:
                advice = (
                    "Look for a cap, ties or an error in the data, or state a tighter prior for it."
                    if bound in SHAPE_LIMITS
                    else f"Widen its prior, {parameter.prior!r}, unless you are sure of that bound."
                )
                found.append(
                    f"The shape presses on its bound of {bound:g}, so the results depend on it. "
                    + advice
                )
        return found

    def _coefficients(self, label: str, blocks: dict[str, np.ndarray]) -> Draws:
        return self.prepared.linear[label].report(blocks[label] @ self.smoothing.rotations[label].T)

    def _reported_log_likelihood(self, values: np.ndarray) -> np.ndarray:
        rows = self.density.rows
        log_jacobian = -len(rows.y[rows.exact]) * np.log(self.prepared.unit)
        return self.density.log_likelihood(values) + log_jacobian

    def _guess(self) -> tuple[np.ndarray, np.ndarray]:
        """Return rough values of all parameters, and a diagonal matrix of the free ones' sds."""
        table, smoothing = self.table, self.smoothing
        values, sds = np.zeros(len(table.parameters)), np.ones(len(table.parameters))
        if events := self.density.rows.events:
            leading, scale, values[table.place("shape")] = self._rough_estimates()
            scale = scale if scale > 0 else 1.0
            values[: len(leading)], values[table.place("log_scale")] = leading, np.log(scale)
            values[smoothing.sd_places] = np.log(_FIRST_SMOOTH_SD)
            sds[: table.place("log_scale")] = scale
            sds /= np.sqrt(events)
            sds[smoothing.places] = sds[smoothing.sd_places] = 1
        return values, np.diag(sds[table.free])
