"""The density of stan/gev.stan in NumPy, for many points at once. A test holds the two equal.

``theta`` are the standardised coefficients; ``free`` are the unbounded numbers that map to them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.core.chunks import chunks
from pystanevt.core.coordinates import Coordinate, stan_priors, unbounded, within
from pystanevt.extremes.distribution import gumbel_variate

_TINY = 1e-12


@dataclass(frozen=True)
class Density:
    """Standardised observations, with their columns and the coefficients' priors."""

    y: np.ndarray
    x_location: np.ndarray  # ones, then centred columns
    x_scale: np.ndarray  # centred columns
    coordinates: list[Coordinate]

    def stan_data(self) -> dict[str, Any]:
        """Return the data of the Stan program."""
        return stan_priors(self.coordinates) | {
            "N": len(self.y),
            "K_location": self.x_location.shape[1],
            "K_scale": self.x_scale.shape[1] + 1,
            "y": self.y,
            "X_location": self.x_location,
            "X_scale": self.x_scale,
        }

    @cached_property
    def moving(self) -> list[int]:
        """The places of the coefficients that are not fixed."""
        return [at for at, coordinate in enumerate(self.coordinates) if not coordinate.fixed]

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density that the samplers see, up to a constant."""
        return self._in_chunks(self._log_posterior, free)

    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log likelihood of the standardised observations; -inf out of bounds."""
        heights = self._in_chunks(
            lambda part: self._log_likelihood(part, self._residuals(part)), theta
        )
        low, high = self._bounds.T
        return np.where(((theta >= low) & (theta <= high)).all(axis=1), heights, -np.inf)

    def constrain(self, free: np.ndarray) -> np.ndarray:
        """Return theta ``(point, coefficient)`` for ``free``."""
        return np.concatenate([self._map(free[part])[0] for part in self._chunks(free)])

    def unconstrain(self, guess: np.ndarray) -> np.ndarray:
        """Return the ``free`` whose theta is ``guess``, or is near it and well within bounds."""
        free = np.zeros((1, len(self.moving)))

        def choose(at: int, low: Any, high: Any) -> None:
            limits = (float(np.squeeze(limit)) for limit in (low, high))
            free[0, self.moving.index(at)] = unbounded(guess[at], *limits)

        self._map(free, choose)
        return free[0]

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.array([coordinate.bounds for coordinate in self.coordinates])

    def _chunks(self, points: np.ndarray) -> Any:
        return chunks(len(points), len(self.y), 50_000)

    def _in_chunks(self, height: Callable[..., np.ndarray], points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            heights = np.concatenate([height(points[part]) for part in self._chunks(points)])
        return np.where(np.isfinite(heights), heights, -np.inf)

    def _log_posterior(self, free: np.ndarray) -> np.ndarray:
        theta, log_jacobian, residuals = self._map(free)
        log_prior = sum(self.coordinates[at].log_prior(theta[:, at]) for at in self.moving)
        return self._log_likelihood(theta, residuals) + log_prior + log_jacobian

    def _residuals(self, theta: np.ndarray) -> np.ndarray:
        """Return z times the central scale, ``(observation, point)``."""
        scale_at = self.x_location.shape[1]
        residuals = self.y[:, None] - self.x_location @ theta[:, :scale_at].T
        if self.x_scale.shape[1]:
            residuals *= np.exp(self.x_scale @ -theta[:, scale_at + 1 : -1].T)
        return residuals

    def _log_likelihood(self, theta: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        log_scale, shape = theta[:, self.x_location.shape[1]], theta[:, -1]
        h = gumbel_variate(residuals * np.exp(-log_scale), shape)
        return -len(self.y) * log_scale - (1 + shape) * h.sum(axis=0) - np.exp(-h).sum(axis=0)

    def _map(
        self, free: np.ndarray, before: Callable[[int, Any, Any], None] | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return theta, the log Jacobian and the residuals. Every observation stays in support."""
        low, high = self._bounds.T
        theta, log_jacobian = np.tile(low, (len(free), 1)), np.zeros(len(free))
        scale_at, shape_at = self.x_location.shape[1], len(low) - 1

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
        residuals = self._residuals(theta)
        above, below = residuals.max(axis=0, initial=_TINY), -residuals.min(axis=0, initial=-_TINY)
        if len(self.y) and not low[-1] <= 0 <= high[-1] and scale_at in self.moving:
            place(shape_at)
            place(scale_at, np.log(np.maximum(theta[:, -1] * below, -theta[:, -1] * above)))
        else:
            place(scale_at)
            scale = np.exp(theta[:, scale_at])
            place(shape_at, -scale / above, scale / below)
        return theta, log_jacobian, residuals
