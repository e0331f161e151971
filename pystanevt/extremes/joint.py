"""Priors that bind several coefficients together: multivariate normal ones, and on quantiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from pystanevt.core.coordinates import Coordinate
from pystanevt.extremes.distribution import SHAPE_LIMITS, standard_value, variate_of_period
from pystanevt.priors import MultivariateNormal, Priors, QuantilePrior


class JointPriors:
    """A model's joint priors, in terms of its standardised coefficients."""

    def __init__(
        self,
        stated: Priors,
        coordinates: Sequence[Coordinate],
        scale_at: int,
        blocks_per_year: float,
    ) -> None:
        names = [coordinate.name for coordinate in coordinates]
        self.shift, self.stretch = np.array([(c.shift, c.stretch) for c in coordinates]).T
        normals = {key: p for key, p in stated.items() if isinstance(p, MultivariateNormal)}
        self.places = np.array([names.index(name) for key in normals for name in key], int)
        self.mean = np.array([mean for prior in normals.values() for mean in prior.mean])
        self.covariance = np.zeros((0, 0))
        if normals:
            self.covariance = scipy.linalg.block_diag(*(p.covariance for p in normals.values()))
        self.precision = np.linalg.inv(self.covariance)
        self.scale_at, self.direction = scale_at, np.sign(self.stretch[0])
        self.h, self.gamma = np.empty(0), np.empty((0, 2))
        if isinstance(expert := stated.get("quantiles"), QuantilePrior):
            self.h = variate_of_period(expert.periods, blocks_per_year)
            self.gamma = np.array([(part.shape, part.rate) for part in expert.gammas])

    def stan_data(self) -> dict[str, Any]:
        """Return their part of the Stan program's data."""
        return {
            "M": len(self.places),
            "joint": self.places + 1,
            "joint_mean": self.mean,
            "joint_precision": (self.precision + self.precision.T) / 2,
            "Q": len(self.h),
            "quantile_h": self.h,
            "quantile_gamma": self.gamma,
        }

    def log_density(self, theta: np.ndarray) -> Any:
        """Return their log density at points ``(point, coefficient)``, up to a constant."""
        if not len(self.places) + len(self.h):
            return 0.0
        u = self.shift + self.stretch * theta
        offsets = u[:, self.places] - self.mean
        height = -0.5 * np.sum(offsets @ self.precision * offsets, axis=1)
        if len(self.h):
            scale, shape = np.exp(u[:, self.scale_at, None]), theta[:, -1:]
            steps = scale * np.diff(standard_value(self.h, shape), prepend=0)
            steps[:, 0] = u[:, 0] + self.direction * steps[:, 0]
            # The determinant is 0 / 0 at a shape of 0.
            safe, following = np.where(np.abs(shape) < 1e-5, 1e-5, shape), np.roll(self.h, -1)
            volume = (np.expm1(safe * (self.h + following)) * (scale / safe) ** 2) @ (
                following - self.h
            )
            height += (
                np.log(steps) @ (self.gamma[:, 0] - 1)
                - steps @ self.gamma[:, 1]
                + np.log(np.abs(volume))
            )
        return height

    def draw_into(self, theta: np.ndarray, rng: np.random.Generator) -> None:
        """Write draws into their columns of theta. A shape out of bounds is NaN."""
        u = self.shift + self.stretch * theta
        if len(self.places):
            u[:, self.places] = rng.multivariate_normal(
                self.mean, self.covariance, len(u), method="cholesky"
            )
        if len(self.h):
            level, first, second = rng.gamma(self.gamma[:, 0], 1 / self.gamma[:, 1], (len(u), 3)).T
            # The ratio of the two steps rises with the shape, and depends on nothing else.
            shapes = np.linspace(*SHAPE_LIMITS, 3001)
            ratios = np.diff(np.log(np.diff(standard_value(self.h, shapes[:, None]))))[:, 0]
            with np.errstate(all="ignore"):
                u[:, -1] = np.interp(np.log(second / first), ratios, shapes, np.nan, np.nan)
                z = standard_value(self.h, u[:, -1:])
                scale = first / (z[:, 1] - z[:, 0])
                u[:, 0], u[:, self.scale_at] = (
                    level - self.direction * scale * z[:, 0],
                    np.log(scale),
                )
        bound = [*self.places, *([0, self.scale_at, -1] if len(self.h) else [])]
        theta[:, bound] = ((u - self.shift) / self.stretch)[:, bound]
