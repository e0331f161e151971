"""An extreme-value model joined to its evidence: standardised, given priors, ready to sample."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.backend.nuts import Target, Tuning
from pystanevt.backend.programs import program
from pystanevt.core import laplace
from pystanevt.core.coordinates import Coordinate, check_prior_names, sd_coordinate
from pystanevt.core.linear import LinearPart
from pystanevt.core.posterior import Draws, MappedPosterior
from pystanevt.errors import InputError
from pystanevt.extremes.density import Density
from pystanevt.extremes.distribution import SHAPE_LIMITS
from pystanevt.extremes.evidence import Evidence, Reading
from pystanevt.extremes.joint import JointPriors
from pystanevt.extremes.start import first_guess
from pystanevt.formula.covariates import distinct_rows, in_value_order
from pystanevt.priors import Gamma, Normal, Prior

if TYPE_CHECKING:
    from pystanevt.extremes.model import ExtremesModel

LOCATION_SD, LOG_SCALE_SD = 10.0, 5.0
SMOOTH_WIDTHS = {"location": 1.0, "log_scale": 0.5}
DEFAULT_SHAPE_PRIOR, DEFAULT_RATE_PRIOR = Normal(0, 0.5), Gamma(0.5, 0.01)
MAX_ROWS = 100_000
MAX_COEFFICIENTS = 100


def shape_coordinate(stated: Any) -> Coordinate:
    """Return the shape, under its stated prior or the default one."""
    return Coordinate("shape", stated.get("shape", DEFAULT_SHAPE_PRIOR), limits=SHAPE_LIMITS)


class ExtremesPosterior(MappedPosterior):
    """The posterior of any extreme-value model. The unit ``omit`` is left out of its likelihood."""

    program_name = "gev"

    def __init__(
        self, model: "ExtremesModel", reading: Reading, *, prior_only: bool, omit: int | None = None
    ) -> None:
        self.model, self.prior_only, self.stated = model, prior_only, model._stated
        self.data, self.notes = reading.data, reading.notes
        evidence = model._evidence(reading)
        # Sorted, so that the order of the rows cannot change the draws.
        y = np.sort(evidence.events.values - model._base(evidence.events.frame))
        if y[0] == y[-1]:
            raise InputError(
                f"{model._response!r} is constant, always {evidence.events.values[0]:g}: nothing "
                "can be fitted."
            )
        self.origin, self.unit = (0.0 if model._excesses else y.mean()), y.std()
        self._build_parts(evidence)
        self.coordinates, priors = self._coordinates()
        if all(coordinate.fixed for coordinate in self.coordinates) and not prior_only:
            raise InputError("Every parameter is fixed, so there is nothing to fit.")
        if omit is not None:
            evidence = evidence.of(np.arange(evidence.units) != omit)
        self.density = self._density(evidence)
        designs = {"location": self.location.design.state(), "scale": self.log_scale.design.state()}
        self.state = designs | {"priors": priors} | reading.kept

    @property
    def width(self) -> int:
        return len(self.coordinates) + 10

    def report(self, theta: np.ndarray) -> Draws:
        """Return the draws in the data's units, from ``theta`` of shape ``(..., size)``."""
        parts = np.split(
            theta,
            np.cumsum([part.design.width for part in (self.location, self.log_scale)]),
            axis=-1,
        )
        location, scale = (
            self.location.report(parts[0] @ self.turns[0].T),
            self.log_scale.report(parts[1] @ self.turns[1].T),
        )
        reported = {"rate": np.exp(theta[..., 0])} if self.model._excesses else location.parameters
        if self.model.fixed_dispersion and self.log_scale.design.names:
            centre, at_zero = (
                scale.parameters[f"log_scale[{at}]"] for at in ("centre", "Intercept")
            )
            reported["location[Intercept]"] = reported["location[centre]"] * np.exp(
                at_zero - centre
            )
        reported |= scale.parameters
        if not self.log_scale.design.formula.covariates:
            reported["scale"] = np.exp(reported["log_scale[Intercept]"])
        for at in range(theta.shape[-1] - parts[2].shape[-1], theta.shape[-1] - 1):
            reported[self.coordinates[at].name] = np.exp(
                self.coordinates[at].shift + theta[..., at]
            )
        reported["shape"] = theta[..., -1]
        return Draws(reported, location.latent | scale.latent).holding(self.stated)

    def guess(self) -> laplace.Ellipse:
        """Return a rough theta, with a rough sd for each coefficient."""
        return first_guess(self.density, len(self.location.coordinates))

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        return self.density.log_posterior(free)

    @cached_property
    def peak(self) -> laplace.Ellipse:
        guess, moving = self.guess(), self.density.moving
        start = laplace.Ellipse(
            self.density.unconstrain(guess.centre), guess.root[np.ix_(moving, moving)]
        )
        # Differences over so many coefficients would cost more than the sampler's own warm-up.
        return (
            start if len(moving) > 40 else laplace.find_peak(self.log_posterior, start, step=0.3)[0]
        )

    def nuts_target(self, chains: int, rng: np.random.Generator) -> tuple[Target, Tuning]:
        # With the covariance found here, NUTS has only its step size to learn.
        covariance, starts, share = laplace.metric_and_starts(
            self.log_posterior, self.peak, chains, rng
        )
        target = Target(
            program("gev"),
            self.density.stan_data(),
            [{"free": free} for free in starts],
            covariance,
        )
        if len(self.density.wiggle):
            return target, Tuning(500, 0.95)
        return target, Tuning(100, learn_metric=False) if share > 0.1 else Tuning(500, 0.9)

    def from_stan(self, output: np.ndarray, rng: np.random.Generator) -> Draws:
        theta = self.density.constrain(output.reshape(-1, output.shape[-1]))
        return self.report(theta.reshape(*output.shape[:2], -1))

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if not self.prior_only:
            return None
        count, density, kept = shape[0] * shape[1], self.density, []
        low, high = np.array([coordinate.bounds for coordinate in self.coordinates]).T
        for _ in range(1000):
            alone = [c.fixed or c.prior.stan_family for c in self.coordinates]
            columns = [
                c.draw(rng, count) if own else np.zeros(count)
                for c, own in zip(self.coordinates, alone, strict=True)
            ]
            theta = np.column_stack(columns)
            theta[:, density.wiggle] = rng.normal(0, np.exp(theta[:, density.wiggle_sd]))
            density.joint.draw_into(theta, rng)
            kept.append(theta[((theta >= low) & (theta <= high) & np.isfinite(theta)).all(axis=1)])
            if sum(map(len, kept)) >= count:
                return self.report(np.concatenate(kept)[:count].reshape(*shape, -1))
        raise InputError(f"Almost none of this prior has a shape within {SHAPE_LIMITS}. Check it.")

    def problems(self, draws: Draws) -> list[str]:
        shape, coordinate = draws.parameters["shape"], self.coordinates[-1]
        return [
            _pressed_bound(bound, coordinate.prior)
            for bound in coordinate.range
            if not coordinate.fixed and np.mean(np.abs(shape - bound) < shape.std() / 4) > 0.025
        ]

    def _build_parts(self, evidence: Evidence) -> None:
        """Learn the designs, and turn each smooth's columns to be orthogonal over the events."""
        model, events = self.model, evidence.events
        rows = events.frame[model._covariates]
        if len(evidence.limits) and not model._excesses:
            rows = pd.concat([rows, evidence.limits.frame[model._covariates]])
            rows = (
                rows
                if evidence.maxima or not model._covariates
                else rows.iloc[distinct_rows(rows)[0]]
            )
        rows = rows.iloc[in_value_order(rows)]
        location, scale = model._formulas
        self.location = LinearPart.build(
            "location", location, rows, self.stated, origin=self.origin,
            unit=model._sign * self.unit, default_sd=LOCATION_SD, centred=model._location_varies,
        )  # fmt: skip
        self.log_scale = LinearPart.build(
            "log_scale", scale, rows, self.stated,
            origin=np.log(self.unit), unit=1.0, default_sd=LOG_SCALE_SD,
        )  # fmt: skip
        parts = self.location, self.log_scale
        unpenalised = 1 + sum(len(part.coordinates) for part in parts)
        _check_counts(len(events), unpenalised, 1 + sum(part.design.width for part in parts))
        self.turns, self.information = [np.eye(part.design.width) for part in parts], []
        for part, turn in zip(parts, self.turns, strict=True):
            for block in part.design.blocks:
                columns = part.columns(
                    events.frame.iloc[in_value_order(events.frame[model._covariates])]
                )[:, block]
                sizes, turn[block, block] = np.linalg.eigh(columns.T @ columns)
                self.information += list(2 * np.maximum(sizes, 0))

    def _coordinates(self) -> tuple[list[Coordinate], dict[str, Prior]]:
        """Return every coefficient, and the priors to show, in the data's units."""
        stated, coordinates, sds = self.stated, [], []
        for part in (self.location, self.log_scale):
            coordinates += part.coordinates
            coordinates += [Coordinate("", Prior())] * (part.design.width - len(part.coordinates))
            names = (f"smooth_sd[{part.label}:{basis.name}]" for basis in part.design.bases)
            sds += [
                sd_coordinate(name, stated, abs(part.unit), SMOOTH_WIDTHS[part.label])
                for name in names
            ]
        coordinates += [*sds, shape_coordinate(stated)]
        if self.model._excesses:
            coordinates[0] = Coordinate("rate", stated.get("rate", DEFAULT_RATE_PRIOR), on_exp=True)
        constant = not self.log_scale.design.formula.covariates
        check_prior_names(
            stated, [c.name for c in coordinates if c.name] + ["scale"] * constant, final=True
        )
        if "scale" in stated:
            coordinates[self.location.design.width] = Coordinate(
                "scale", stated["scale"], np.log(self.unit), on_exp=True
            )
        slopes = self.location.priors(stated) | self.log_scale.priors(stated)
        return coordinates, {c.name: slopes.get(c.name, c.prior) for c in coordinates if c.name}

    def _density(self, evidence: Evidence) -> Density:
        model, events, limits = self.model, evidence.events, evidence.limits
        near, far = (self._standard_rows(events.frame, ends) for ends in (events.near, events.far))
        order = np.lexsort([far[:, 0], *near.T, events.exact])
        near, far, exact = near[order], far[order], events.exact[order]
        bounded = ~exact & np.isfinite(far[:, 0])
        levels, blocks = far[bounded], np.full(bounded.sum(), float(evidence.maxima))
        if len(limits) and not model._excesses:
            levels = np.vstack([levels, self._standard_rows(limits.frame, limits.level)])
            blocks = np.append(blocks, limits.blocks)
        far_end = np.zeros(np.sum(~exact), int)
        if len(levels):
            levels, which = np.unique(levels, axis=0, return_inverse=True)
            blocks = np.bincount(which, blocks).round(12)
            far_end[:] = len(levels)
            far_end[bounded[~exact]] = which[: bounded.sum()]
        rows, scale_at = np.vstack([near, levels]), self.location.design.width
        if len(rows) > MAX_ROWS:
            raise InputError(
                f"There are {len(rows):,} events and distinct rows of covariates, and the limit is "
                f"{MAX_ROWS:,}. Round the covariates, as to days or years, or raise the threshold."
            )
        y, x_location, x_scale = (
            rows[:, 0].copy(),
            rows[:, 1 : 1 + scale_at],
            rows[:, 2 + scale_at :],
        )
        if scale_at > 1:
            x = x_location[: len(near), : len(self.location.coordinates)]
            if np.std(near[:, 0] - x @ np.linalg.lstsq(x, near[:, 0])[0]) < 1e-10:
                raise InputError("The covariates give the response exactly, so it has no scale.")
        joint = JointPriors(model.prior, self.coordinates, scale_at, model.blocks_per_year)
        density = Density(
            y[:0], x_location[:0], x_scale[:0], self.coordinates, joint, **self._wiggles()
        )
        if self.prior_only:
            return density
        # Another block length keeps the model's form only if location and scale move together.
        unbounded = all(np.isinf(self.coordinates[at].bounds).all() for at in (0, scale_at))
        movable = unbounded and (model.fixed_dispersion or not x_scale.shape[1])
        return replace(
            density,
            y=y,
            x_location=x_location * (not model._excesses),
            x_scale=np.ascontiguousarray(x_scale),
            maxima=evidence.maxima,
            far_end=far_end,
            blocks=blocks,
            zero=-self.origin / self.location.unit if model.fixed_dispersion else None,
            rate_years=float(limits.blocks.sum()) if model._excesses else 0.0,
            log_blocks=float(np.log(len(near) / blocks.sum()))
            if movable and not (evidence.maxima or model._excesses)
            else 0.0,
        )

    def _standard_rows(self, frame: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """Return the standardised values, the location's columns and the log scale's."""
        y = (values - self.model._base(frame) - self.origin) / self.location.unit
        parts = zip((self.location, self.log_scale), self.turns, strict=True)
        return np.column_stack([y, *(part.columns(frame) @ turn for part, turn in parts)])

    def _wiggles(self) -> dict[str, Any]:
        """Return the places of the smooths' coefficients and of their sds."""
        sizes = [
            basis.size for part in (self.location, self.log_scale) for basis in part.design.bases
        ]
        last = len(self.coordinates) - 1
        return {
            "wiggle": np.flatnonzero([not coordinate.name for coordinate in self.coordinates]),
            "wiggle_sd": np.repeat(np.arange(last - len(sizes), last), np.array(sizes, int)),
            "information": np.array(self.information),
        }


def _pressed_bound(bound: float, prior: Prior) -> str:
    advice = (
        "Look for a cap, ties or an error in the data, or state a tighter prior for the shape."
        if bound in SHAPE_LIMITS
        else f"Widen its prior, {prior!r}, unless you are sure of that bound."
    )
    return f"The shape presses on its bound of {bound:g}, so the results depend on it. {advice}"


def _check_counts(events: int, unpenalised: int, coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has {coefficients} coefficients, and the limit is {MAX_COEFFICIENTS}. "
            "Simplify the formulas, or fit the groups one by one."
        )
    if events <= unpenalised:
        raise InputError(
            f"{events} rows are too few for {unpenalised} coefficients. Use fewer terms."
        )
