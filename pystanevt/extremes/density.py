"""The density of stan/gev.stan in NumPy, for many points at once. A test holds the two equal.

``theta`` are the standardised coefficients; ``free`` are the unbounded numbers that map to them.
The program explains the other names.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from pystanevt.core.chunks import chunks
from pystanevt.core.coordinates import Coordinate, log_prior, stan_priors, unbounded, within
from pystanevt.extremes.distribution import (
    gumbel_variate,
    log_event,
    log_event_between,
    standard_value,
)
from pystanevt.extremes.joint import JointPriors

_TINY = 1e-12
_no_numbers, _no_places = partial(np.empty, 0), partial(np.empty, 0, int)


@dataclass(frozen=True)
class Density:
    """Standardised rows, with their columns and the coefficients' priors."""

    y: np.ndarray  # near ends, exact events, then unpassed levels
    x_location: np.ndarray
    x_scale: np.ndarray
    coordinates: list[Coordinate]
    joint: JointPriors
    maxima: bool = True
    far_end: np.ndarray = field(default_factory=_no_places)
    blocks: np.ndarray = field(default_factory=_no_numbers)
    zero: float | None = None  # only with a fixed dispersion
    rate_years: float = 0.0
    log_blocks: float = 0.0
    wiggle: np.ndarray = field(default_factory=_no_places)
    wiggle_sd: np.ndarray = field(default_factory=_no_places)
    information: np.ndarray = field(default_factory=_no_numbers)

    def stan_data(self) -> dict[str, Any]:
        """Return the data of the Stan program."""
        return stan_priors(self.coordinates) | self.joint.stan_data() | {
            "C": len(self.far_end),
            "E": self.exact.stop - self.exact.start,
            "U": len(self.blocks),
            "y": self.y,
            "maxima": int(self.maxima),
            "far_end": self.far_end + 1,
            "blocks": self.blocks,
            "K_location": self.scale_at,
            "K_scale": self.x_scale.shape[1] + 1,
            "X_location": self.x_location,
            "X_scale": self.x_scale,
            "fixed_dispersion": int(self.zero is not None),
            "zero": self.zero or 0.0,
            "rate_years": self.rate_years,
            "log_blocks": self.log_blocks,
            "W": len(self.wiggle),
            "wiggle": self.wiggle + 1,
            "wiggle_sd": self.wiggle_sd + 1,
            "information": self.information,
        }  # fmt: skip

    @property
    def exact(self) -> slice:
        """The rows of the exact events."""
        return slice(len(self.far_end), len(self.y) - len(self.blocks))

    @property
    def scale_at(self) -> int:
        """The place of the log scale at the centre."""
        return self.x_location.shape[1]

    @cached_property
    def moving(self) -> list[int]:
        """The places of the coefficients that are not fixed."""
        return [at for at, coordinate in enumerate(self.coordinates) if not coordinate.fixed]

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density that the samplers see, up to a constant."""
        heights, theta = np.empty(len(free)), np.empty((len(free), len(self.coordinates)))
        with np.errstate(all="ignore"):
            for part in self._chunks(free):
                working, log_jacobian, residuals = self._map(free[part])
                heights[part] = log_jacobian + self._log_likelihood(
                    working, residuals, self.log_blocks
                )
                theta[part] = working
            theta = self.in_block(theta, self.log_blocks)
            heights += log_prior(self.coordinates, theta) + self.joint.log_density(theta)
        return np.where(np.isfinite(heights), heights, -np.inf)

    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log likelihood of the standardised rows; -inf out of bounds."""
        with np.errstate(all="ignore"):
            parts = (theta[part] for part in self._chunks(theta))
            heights = np.concatenate(
                [self._log_likelihood(t, self._residuals(t), 0.0) for t in parts]
            )
        low, high = self._bounds.T
        allowed = ((theta >= low) & (theta <= high)).all(axis=1) & np.isfinite(heights)
        return np.where(allowed, heights, -np.inf)

    def constrain(self, free: np.ndarray) -> np.ndarray:
        """Return theta ``(point, coefficient)`` for ``free``."""
        working = np.concatenate([self._map(free[part])[0] for part in self._chunks(free)])
        return self.in_block(working, self.log_blocks)

    def unconstrain(self, guess: np.ndarray) -> np.ndarray:
        """Return the ``free`` whose theta is ``guess``, or is near it and well within bounds."""
        free, working = (
            np.zeros((1, len(self.moving))),
            self.in_block(guess[None], -self.log_blocks)[0],
        )

        def choose(at: int, low: Any, high: Any) -> None:
            limits = (float(np.squeeze(limit)) for limit in (low, high))
            free[0, self.moving.index(at)] = unbounded(working[at], *limits)

        self._map(free, choose)
        return free[0]

    def in_block(self, theta: np.ndarray, log_blocks: float) -> np.ndarray:
        """Return the coefficients for a block that is exp(log_blocks) times as long."""
        if not log_blocks:
            return theta
        longer, shape = theta.copy(), theta[:, -1]
        longer[:, 0] += np.exp(theta[:, self.scale_at]) * standard_value(log_blocks, shape)
        longer[:, self.scale_at] += shape * log_blocks
        return longer

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.array([coordinate.bounds for coordinate in self.coordinates])

    @cached_property
    def _y_and_x(self) -> np.ndarray:
        return np.column_stack([self.y, -self.x_location])

    def _chunks(self, points: np.ndarray) -> Any:
        # Sums run down the rows, and are slow if the points across them are very few.
        return chunks(len(points), min(len(self.y), 1600), 100_000)

    def _scale_slopes(self, theta: np.ndarray) -> np.ndarray:
        return theta[:, self.scale_at + 1 : self.scale_at + 1 + self.x_scale.shape[1]].T

    def _residuals(self, theta: np.ndarray) -> np.ndarray:
        """Return z times the central scale, ``(row, point)``."""
        residuals = self._y_and_x @ np.vstack([np.ones(len(theta)), theta[:, : self.scale_at].T])
        if not self.x_scale.shape[1]:
            return residuals
        factor = np.exp(self.x_scale @ -self._scale_slopes(theta))
        if self.zero is None:
            return residuals * factor
        return (self.y[:, None] - self.zero) * factor + (self.zero - theta[:, 0])

    def _log_likelihood(self, theta: np.ndarray, z: np.ndarray, log_blocks: float) -> np.ndarray:
        """Return the log likelihood. ``z`` are the residuals, and are overwritten."""
        log_scale, shape, exact = theta[:, self.scale_at], theta[:, -1], self.exact
        h = gumbel_variate(z, shape, np.exp(-log_scale), out=z)
        log_scales = len(h[exact]) * log_scale + self.x_scale[exact].sum(
            axis=0
        ) @ self._scale_slopes(theta)
        height = log_event(h[exact].sum(axis=0), log_scales, shape)
        beyond = np.exp(np.negative(h, out=h), out=h)
        if self.maxima:
            height -= beyond[exact].sum(axis=0)
        if len(self.blocks):
            height -= np.exp(log_blocks) * self.blocks @ beyond[exact.stop :]
        if exact.start:
            far = np.vstack([beyond[exact.stop :], np.zeros(len(theta))])[self.far_end]
            height += log_event_between(beyond[: exact.start] - far, maxima=self.maxima).sum(axis=0)
        if self.rate_years:
            height += exact.stop * theta[:, 0] - self.rate_years * np.exp(theta[:, 0])
        return height

    def _map(
        self, free: np.ndarray, before: Callable[[int, Any, Any], None] | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return theta for the sampler's block, the log Jacobian and the residuals."""
        low, high = self._bounds.T
        theta, log_jacobian = np.tile(low[:, None], len(free)).T, np.zeros(len(free))
        scale_at, shape_at = self.scale_at, len(low) - 1

        def place(at: int, least: Any = None, most: Any = None) -> None:
            if at in self.moving:
                least = low[at] if least is None else np.maximum(low[at], least)
                most = high[at] if most is None else np.minimum(high[at], most)
                if before:
                    before(at, least, most)
                theta[:, at], change = within(free[:, self.moving.index(at)], least, most)
                log_jacobian[:] += change

        for at in range(shape_at):
            if at != scale_at:
                place(at)
        if len(self.wiggle):
            spread = np.exp(theta[:, self.wiggle_sd])
            shrink = 1 / np.sqrt(1 + spread**2 * self.information)
            standard = theta[:, self.wiggle] * shrink
            log_jacobian += np.sum(np.log(shrink) - 0.5 * standard**2, axis=1)
            theta[:, self.wiggle] = spread * standard
        residuals = self._residuals(theta)
        above = residuals[: self.exact.stop].max(axis=0, initial=_TINY)
        below = -residuals[self.exact.start :].min(axis=0, initial=-_TINY)
        if len(self.y) and not low[-1] <= 0 <= high[-1] and scale_at in self.moving:
            place(shape_at)
            place(scale_at, np.log(np.maximum(theta[:, -1] * below, -theta[:, -1] * above)))
        else:
            place(scale_at)
            scale = np.exp(theta[:, scale_at])
            place(shape_at, -scale / above, scale / below)
        return theta, log_jacobian, residuals
