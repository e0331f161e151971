"""An additive model joined to its data: standardised, given priors, and reduced to moments."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt.additive.density import CoefficientPrior
from pystanevt.additive.pilot import reduce_rows
from pystanevt.additive.record import Record
from pystanevt.backend.nuts import Target, Tuning
from pystanevt.backend.programs import program
from pystanevt.core import laplace
from pystanevt.core.coordinates import Coordinate, check_prior_names, sd_coordinate
from pystanevt.core.linear import LinearPart
from pystanevt.core.posterior import Draws, MappedPosterior
from pystanevt.errors import InputError
from pystanevt.formula.covariates import left_out_notes
from pystanevt.priors import Beta, Normal, Prior, Uniform

if TYPE_CHECKING:
    from pystanevt.additive.model import GaussianAR1

COEFFICIENT_SD, SMOOTH_WIDTH, SIGMA_WIDTH = 2.5, 2.5, 1.0
_MOST_FOR_NEWTON = 25
_DRAWS_FOR_FREEDOM = 50


class AdditivePosterior(MappedPosterior):
    """The posterior of an additive model. The row ``omit`` is given, and not predicted."""

    program_name = "gaussian_ar1"

    def __init__(
        self, model: "GaussianAR1", data: pd.DataFrame, *, prior_only: bool, omit: int | None = None
    ) -> None:
        self.prior_only, self.stated = prior_only, model._stated
        self.record, self.data = Record.read(model, data)
        frame, y = self.record.frame, self.record.y
        self.notes = left_out_notes(self.data, model._response, len(y))
        if np.ptp(y) == 0:
            raise InputError(
                f"{model._response!r} is constant, always {y[0]:g}: nothing can be fitted."
            )
        origin, self.unit = y.mean(), y.std()
        self.mean = LinearPart.build(
            "beta", model._formula, frame, self.stated,
            origin=origin, unit=self.unit, default_sd=COEFFICIENT_SD,
        )  # fmt: skip
        design = self.mean.design
        if len(y) <= len(design.names) + 2:
            raise InputError(
                f"{len(y)} rows are too few for {len(design.names) + 1} coefficients. Use fewer "
                "terms."
            )
        self.coordinates = [
            _rho_coordinate(self.stated, self.record.steps),
            sd_coordinate("sigma", self.stated, self.unit, SIGMA_WIDTH),
            *(
                sd_coordinate(f"smooth_sd[{b.name}]", self.stated, self.unit, SMOOTH_WIDTH)
                for b in design.bases
            ),
        ]
        priors = self.mean.priors(self.stated) | {c.name: c.prior for c in self.coordinates}
        check_prior_names(self.stated, list(priors), final=True)
        self.state = {
            "design": design.state(),
            "clock": vars(self.record.calendar.clock),
            "priors": priors,
        }
        self.held, self.unknown, self.prior = self._coefficient_prior()

        def rows(part: slice) -> np.ndarray:
            columns = self.mean.columns(frame.iloc[part])
            response = (y[part] - origin) / self.unit - columns @ self.held
            return np.column_stack(
                [columns if self.unknown.all() else columns[:, self.unknown], response]
            )

        self.density, self.guess = reduce_rows(
            rows, self.record.steps, self.prior, self.coordinates, omit
        )

    @property
    def width(self) -> int:
        return 3 * self.mean.design.width + 10

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        return self.density.log_prior(free) if self.prior_only else self.density.log_posterior(free)

    @cached_property
    def peak(self) -> laplace.Ellipse:
        density = self.density
        if not density.moving:
            raise InputError('With rho and every sd fixed, the draws are exact. Use method="auto".')
        spread = np.full(len(self.guess), 0.5)
        spread[:2] = np.array([2 / np.sqrt(1 - self.guess[0] ** 2), 0.7]) / np.sqrt(density.count)
        guess = laplace.Ellipse(
            density.unconstrain(self.guess), np.diag(np.minimum(spread, 0.5)[density.moving])
        )
        # Differences over so many smooths would cost more than the sampler's own warm-up.
        return (
            guess
            if len(density.moving) > _MOST_FOR_NEWTON
            else laplace.find_peak(self.log_posterior, guess, step=0.5)[0]
        )

    def nuts_target(self, chains: int, rng: np.random.Generator) -> tuple[Target, Tuning]:
        density = self.density
        covariance, starts, share = laplace.metric_and_starts(
            self.log_posterior, self.peak, chains, rng
        )
        data = density.stan_data(prior_only=self.prior_only)
        target = Target(
            program(self.program_name), data, [{"free": free} for free in starts], covariance
        )
        return target, Tuning(100, 0.85, learn_metric=False) if share > 0.1 else Tuning(400, 0.9)

    def from_stan(self, output: np.ndarray, rng: np.random.Generator) -> Draws:
        theta = self.density.constrain(output.reshape(-1, output.shape[-1]))[0]
        return self._completed(theta, output.shape[:2], rng)

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if self.density.moving and not self.prior_only:
            return None
        theta = np.column_stack([c.draw(rng, shape[0] * shape[1]) for c in self.coordinates])
        return self._completed(theta, shape, rng)

    def monitored(self, output: np.ndarray, draws: Draws) -> Draws:
        return Draws({c.name: draws.parameters[c.name] for c in self.coordinates})

    def advice(self) -> list[str]:
        return ["If a smooth of time competes with a rho near 1, lower its k, or fix rho."] * bool(
            self.mean.design.bases and not self.coordinates[0].fixed
        )

    def _completed(
        self, theta: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
    ) -> Draws:
        """Draw the coefficients that go with each theta, and report all in the data's units."""
        noise = rng.standard_normal((len(theta), self.unknown.sum()))
        coefficients = np.tile(self.held, (len(theta), 1))
        few = theta[:: -(-len(theta) // _DRAWS_FOR_FREEDOM)]
        freedom = np.zeros((len(few), len(self.held)))
        if self.prior_only:
            coefficients[:, self.unknown] = self.prior.mean + noise * np.exp(
                self.prior.log_sds(theta)
            )
        else:
            coefficients[:, self.unknown] = self.density.coefficients(theta, noise)
            freedom[:, self.unknown] = self.density.degrees_of_freedom(few)
        mean = self.mean.report(coefficients.reshape(*shape, -1))
        rho, *logs = theta.T.reshape(-1, *shape)
        sds = {
            c.name: self.unit * np.exp(u) for c, u in zip(self.coordinates[1:], logs, strict=True)
        }
        sigma = sds.pop("sigma")
        errors = {"sigma": sigma, "sigma_innovation": sigma * np.sqrt(1 - rho**2), "rho": rho}
        latent = mean.latent | {"freedom": freedom.mean(axis=0)}
        return Draws(mean.parameters | sds | errors, latent).holding(self.stated)

    def _coefficient_prior(self) -> tuple[np.ndarray, np.ndarray, CoefficientPrior]:
        """Return the fixed coefficients' values, which are not fixed, and the prior of those."""
        design = self.mean.design
        held, mean, log_sd = np.zeros((3, design.width))
        unknown = np.ones(design.width, bool)
        for at, c in enumerate(self.mean.coordinates):
            if isinstance(c.prior, Normal):
                mean[at] = c.standardise(np.array(c.prior.mean))
                log_sd[at] = np.log(c.prior.sd / abs(c.stretch))
            else:
                held[at], unknown[at] = c.bounds[0], False
        if not unknown.any():
            raise InputError("Every coefficient is fixed. Give one a narrow Normal prior instead.")
        in_smooth = np.zeros((design.width, len(self.coordinates)))
        for at, block in enumerate(design.blocks, 2):
            in_smooth[block, at] = 1
        return held, unknown, CoefficientPrior(mean[unknown], log_sd[unknown], in_smooth[unknown])


def _rho_coordinate(stated: dict[str, Prior], steps: np.ndarray) -> Coordinate:
    """Allow a negative rho only where the gaps define it and can tell it from a positive one."""
    gaps = steps[np.isfinite(steps)]
    whole = bool((gaps == gaps.round()).all())
    least = -1.0 if whole and (gaps % 2 == 1).any() else 0.0
    # If the step is far shorter than the gaps, it is their correlation that should be uniform.
    short = float(np.quantile(gaps[:: len(gaps) // 10_000 + 1], 0.1)) if len(gaps) else 1.0
    prior = stated.get("rho", Beta(short, 1) if short >= 4 else Uniform(least, 1))
    if prior.support[1] < 0 and not whole:
        raise InputError("A negative rho needs gaps of whole steps. Give a step that they fall on.")
    given = prior.support[1] <= 0
    return Coordinate("rho", prior, limits=(-1.0 if given else least, 1.0))
