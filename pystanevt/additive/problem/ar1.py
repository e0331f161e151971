"""The problem of stan/gaussian_ar1.stan. The coefficients are drawn given its variables."""

from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.additive.data import AdditiveData
from pystanevt.additive.problem.density import CoefficientPrior
from pystanevt.additive.problem.pilot import reduce_rows
from pystanevt.backend.nuts import Tuning, Variables
from pystanevt.backend.programs import program
from pystanevt.errors import InputError
from pystanevt.inference.draws import Draws
from pystanevt.inference.mode import NormalApproximation, find_mode
from pystanevt.inference.problem import DensityProblem
from pystanevt.priors import Normal

_MOST_FOR_NEWTON = 25
_DRAWS_FOR_EDF = 50


class AR1Problem(DensityProblem):
    """The posterior of an additive model. The row ``omit`` is given, and not predicted."""

    program = program("gaussian_ar1")
    digits = 17  # what counts in a rho near 1 is its distance from 1

    def __init__(
        self, prepared: AdditiveData, *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.prepared, self.prior_only, self.table = prepared, prior_only, prepared.table
        self.notes, self.free_names = prepared.notes, self.table.free_names
        mean, frame, y = prepared.mean, prepared.record.frame, prepared.y
        self.fingerprint = (y[:1000] - mean.origin) / mean.unit
        self.width = 3 * mean.design.width + 10
        self.fixed_values, self.unknown, self.prior = _coefficient_prior(prepared)

        def rows(part: slice) -> np.ndarray:
            columns = mean.columns(frame.iloc[part])
            response = (y[part] - mean.origin) / mean.unit - columns @ self.fixed_values
            unknown = columns if self.unknown.all() else columns[:, self.unknown]
            return np.column_stack([unknown, response])

        steps = prepared.record.steps
        self.density, self.guess = reduce_rows(rows, steps, self.prior, self.table, omit)

    def stan_data(self) -> dict[str, Any]:
        return self.density.stan_data(prior_only=self.prior_only)

    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        return self._with_coefficients(self.table.join(variables), rng)

    def variables(self, free: np.ndarray) -> Variables:
        values = self.density.constrain(free.reshape(-1, free.shape[-1]))[0]
        return self.table.split(values.reshape(*free.shape[:2], -1))

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        return self.density.log_prior(free) if self.prior_only else self.density.log_posterior(free)

    @cached_property
    def mode(self) -> NormalApproximation:
        density, free = self.density, self.table.free
        if not free:
            raise InputError('With rho and every sd fixed, the draws are exact. Use method="auto".')
        sds = np.full(len(self.guess), 0.5)
        rho = self.guess[density.rho_at]
        sds[density.rho_at] = 2 / np.sqrt(1 - rho**2) / np.sqrt(density.count)
        sds[density.sigma_at] = 0.7 / np.sqrt(density.count)
        root = np.diag(np.minimum(sds, 0.5)[free])
        start = NormalApproximation(density.unconstrain(self.guess), root)
        # Differences over very many smooths would cost more than the sampler's own warm-up.
        if len(free) > _MOST_FOR_NEWTON:
            return start
        return find_mode(self.log_posterior, start, step=0.5)[0]

    def tuning(self, *, nearly_normal: bool) -> Tuning:
        return Tuning(100, 0.85, learn_metric=False) if nearly_normal else Tuning(400, 0.9)

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if self.table.free and not self.prior_only:
            return None
        values = np.column_stack([p.draw(rng, shape[0] * shape[1]) for p in self.table.parameters])
        return self._with_coefficients(values.reshape(*shape, -1), rng)

    def monitored(self, variables: Variables, draws: Draws) -> Draws:
        return Draws({p.name: draws.parameters[p.name] for p in self.table.parameters})

    def advice(self) -> list[str]:
        if self.prepared.mean.design.bases and not self.table.blocks["rho"][0].fixed:
            return ["If a smooth of time competes with a rho near 1, lower its k, or fix rho."]
        return []

    def degrees_of_freedom(self, values: np.ndarray) -> np.ndarray:
        """Return the share of each coefficient that the data decide, at standardised values."""
        shares = np.zeros((len(values), len(self.unknown)))
        if not self.prior_only:
            shares[:, self.unknown] = self.density.degrees_of_freedom(values)
        return shares

    def _with_coefficients(self, values: np.ndarray, rng: np.random.Generator) -> Draws:
        """Draw the coefficients for values ``(chain, draw, parameter)``, and report them all."""
        flat, mean = values.reshape(-1, values.shape[-1]), self.prepared.mean
        noise = rng.standard_normal((len(flat), self.unknown.sum()))
        coefficients = np.tile(self.fixed_values, (len(flat), 1))
        if self.prior_only:
            prior_sds = np.exp(self.prior.log_sds(flat))
            coefficients[:, self.unknown] = self.prior.mean + noise * prior_sds
        else:
            coefficients[:, self.unknown] = self.density.coefficients(flat, noise)
        curve = mean.report(coefficients.reshape(*values.shape[:2], -1))
        blocks = self.table.split(values)
        reported = dict(curve.parameters)
        for at, sd in enumerate(self.table.blocks["log_smooth_sd"]):
            reported[sd.name] = mean.unit * np.exp(blocks["log_smooth_sd"][..., at])
        rho, sigma = blocks["rho"][..., 0], mean.unit * np.exp(blocks["log_sigma"][..., 0])
        reported |= {"sigma": sigma, "sigma_innovation": sigma * np.sqrt(1 - rho**2), "rho": rho}
        edf = self.degrees_of_freedom(flat[:: -(-len(flat) // _DRAWS_FOR_EDF)]).mean(axis=0)
        return Draws(reported, curve.latent, {"edf": edf}).with_fixed_values(self.prepared.stated)


def _coefficient_prior(prepared: AdditiveData) -> tuple[np.ndarray, np.ndarray, CoefficientPrior]:
    """Return the values of any fixed coefficients, which ones are not fixed, and their prior."""
    design = prepared.mean.design
    fixed_values, mean, log_sd = np.zeros((3, design.width))
    unknown = np.ones(design.width, bool)
    for at, parameter in enumerate(prepared.mean.parameters):
        if isinstance(normal := parameter.prior, Normal):
            mean[at] = parameter.standardise(np.array(normal.mean))
            log_sd[at] = np.log(normal.sd / abs(parameter.stretch))
        else:
            fixed_values[at], unknown[at] = parameter.bounds[0], False
    if not unknown.any():
        raise InputError("Every coefficient is fixed. Give one a narrow Normal prior instead.")
    in_smooth = np.zeros((design.width, len(prepared.table.parameters)))
    for at, block in enumerate(design.blocks, prepared.table.place("log_smooth_sd")):
        in_smooth[block, at] = 1
    prior = CoefficientPrior(mean[unknown], log_sd[unknown], in_smooth[unknown])
    return fixed_values, unknown, prior
