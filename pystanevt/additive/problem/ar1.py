"""The problem of stan/gaussian_ar1.stan. The coefficients are drawn given its variables."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.additive.data import AdditiveData
from pystanevt.additive.error_priors import across_a_typical_gap, default_priors
from pystanevt.additive.errors.ar1 import AR1
from pystanevt.additive.problem.density import CoefficientPrior
from pystanevt.additive.problem.pilot import reduce_rows
from pystanevt.additive.record_length import RecordLength
from pystanevt.backend.nuts import Tuning, Variables
from pystanevt.backend.programs import program
from pystanevt.errors import InputError
from pystanevt.inference.draws import Draws
from pystanevt.inference.mode import NormalApproximation, find_mode
from pystanevt.inference.parameters import ParameterTable
from pystanevt.inference.problem import DensityProblem
from pystanevt.priors import Normal

_MOST_FOR_NEWTON = 25
_DRAWS_FOR_EDF = 50


class AR1Problem(DensityProblem):
    """The posterior of an additive model. The row ``omit`` is left out, as a gap.

    The samplers' rho is the correlation across ``gap`` steps.
    """

    program = program("gaussian_ar1")
    digits = 17  # what counts in a rho near 1 is its distance from 1

    def __init__(
        self, prepared: AdditiveData, *, prior_only: bool = False, omit: int | None = None
    ) -> None:
        self.prepared, self.prior_only = prepared, prior_only
        self.gap, rho = across_a_typical_gap(prepared.table.blocks["rho"][0])
        self.table = ParameterTable(prepared.table.blocks | {"rho": [rho]})
        self.free_names = self.table.free_names
        mean, frame, y = prepared.mean, prepared.record.frame, prepared.y
        self.fingerprint = (y[:1000] - mean.origin) / mean.unit
        self.width = 3 * mean.design.width + 10
        self.fixed_values, self.unknown, self.prior = _coefficient_prior(prepared)

        steps = prepared.record.steps / self.gap
        if omit is not None:
            kept = np.delete(np.arange(len(y)), omit)
            merged = steps + np.where(np.arange(len(y)) == omit + 1, steps[omit], 0)
            frame, y, steps = frame.take(kept), y[kept], merged[kept]

        def rows(part: slice) -> np.ndarray:
            columns = mean.columns(frame.iloc[part])
            response = (y[part] - mean.origin) / mean.unit - columns @ self.fixed_values
            unknown = columns if self.unknown.all() else columns[:, self.unknown]
            return np.column_stack([unknown, response])

        self.density, self.guess = reduce_rows(rows, steps, self.prior, self.table)

    @cached_property
    def estimate(self) -> dict[str, np.ndarray]:
        """The mode of rho and sigma, and the coefficients' mean and covariance root there.

        It is in the data's units, for ``design.full_matrix``, and no seed enters it.
        """
        density, mean, values = self.density, self.prepared.mean, self.guess[None]
        if self.table.free and not self.prior_only:
            values = density.constrain(self._steady_mode()[None])[0]
        count = self.unknown.sum()
        both = np.zeros((len(self.unknown), 1 + count))
        both[:, 0] = self.fixed_values
        if self.prior_only:
            both[self.unknown, 0] = self.prior.mean
        else:
            both[self.unknown, 0] = density.coefficients(values, np.zeros((1, count)))[0]
            both[self.unknown, 1:] = density.covariance_root(values)
        slopes = slice(1, len(mean.parameters))
        both[slopes] = mean.transform @ both[slopes]
        both *= mean.unit
        both[0, 0] += mean.origin
        return {
            "rho": values[:, density.rho_at] ** (1 / self.gap),
            "sigma": mean.unit * np.exp(values[:, density.sigma_at]),
            "coefficients": both[:, 0],
            "root": both[:, 1:],
        }

    @cached_property
    def notes(self) -> list[str]:  # type: ignore[override]
        """What was left out, and whether the record is short."""
        if self.prior_only:
            return self.prepared.notes
        errors = AR1(self.estimate["sigma"], self.estimate["rho"])
        return self.prepared.notes + RecordLength.of(errors, self.prepared.record).notes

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

    def values(self, draws: Draws) -> np.ndarray:
        """Return the standardised values ``(sample, parameter)`` behind some reported draws."""
        values = np.column_stack([p.standardise(draws.flat(p.name)) for p in self.table.parameters])
        values[:, self.density.rho_at] **= self.gap
        return values

    def degrees_of_freedom(self, values: np.ndarray) -> np.ndarray:
        """Return the share of each coefficient that the data decide, at standardised values."""
        shares = np.zeros((len(values), len(self.unknown)))
        if not self.prior_only:
            shares[:, self.unknown] = self.density.degrees_of_freedom(values)
        return shares

    def _steady_mode(self) -> np.ndarray:
        """Return the mode for the checks, whose levels hold under priors with a fixed level.

        The defaults' allowance for a random walk would make many a sound record look like one.
        """
        steady = copy(self.density)
        steady.table = _steady_table(self.prepared, self.table)
        if steady.table == self.table or len(self.table.free) > _MOST_FOR_NEWTON:
            return self.mode.centre
        return find_mode(steady.log_posterior, self.mode, step=0.5)[0].centre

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
        rho = blocks["rho"][..., 0] ** (1 / self.gap)
        sigma = mean.unit * np.exp(blocks["log_sigma"][..., 0])
        reported |= {"sigma": sigma, "sigma_innovation": sigma * np.sqrt(1 - rho**2), "rho": rho}
        # Draws that are spread evenly over the smooths' sds give a far steadier mean.
        order = np.argsort(flat[:, self.table.slices["log_smooth_sd"]].sum(axis=1), kind="stable")
        stride = -(-len(flat) // _DRAWS_FOR_EDF)
        edf = self.degrees_of_freedom(flat[order[stride // 2 :: stride]]).mean(axis=0)
        averages = {"edf": edf, **self.estimate}
        return Draws(reported, curve.latent, averages).with_fixed_values(self.prepared.stated)


def _steady_table(prepared: AdditiveData, table: ParameterTable) -> ParameterTable:
    """Return the samplers' table with default priors that make no allowance for a random walk."""
    steady = default_priors(prepared.record.gaps, prepared.mean.unit, wandering=False)
    wandering = default_priors(prepared.record.gaps, prepared.mean.unit, wandering=True)
    blocks = dict(table.blocks)
    for block in ("rho", "log_sigma"):
        [own] = prepared.table.blocks[block]
        if own.name not in prepared.stated and own.prior == wandering[own.name]:
            own = replace(own, prior=steady[own.name])
            blocks[block] = [across_a_typical_gap(own)[1] if block == "rho" else own]
    return ParameterTable(blocks)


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
