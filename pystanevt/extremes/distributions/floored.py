"""A distribution that cannot go below a floor, as rain and flows cannot go below zero."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pystanevt.extremes.distributions.base import Distribution


@dataclass(frozen=True, kw_only=True)
class Floored(Distribution):
    """A value is the floor with the chance ``at_floor``, and also if ``free`` would lie below."""

    free: Distribution
    floor: float
    at_floor: np.ndarray

    def intensity(self, x: np.ndarray) -> np.ndarray:
        free = self.free.intensity(x)
        if self.sign < 0:
            return np.where(x < self.floor, 0, free - np.log1p(-self.at_floor))
        with np.errstate(divide="ignore"):
            return np.where(
                x < self.floor, np.inf, -np.log1p((1 - self.at_floor) * np.expm1(-free))
            )

    def variate(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -np.log(self.intensity(x))

    def value(self, variate: Any) -> np.ndarray:
        intensity = np.exp(-variate)
        with np.errstate(all="ignore"):
            if self.sign < 0:
                free = intensity + np.log1p(-self.at_floor)
            else:
                free = -np.log1p(np.expm1(-intensity) / (1 - self.at_floor))
            # Within the floor's own probability the free value is NaN, which fmax passes over.
            return np.fmax(self.free.value(-np.log(free)), self.floor)

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density above the floor, and at the floor its log probability."""
        above = np.log1p(-self.at_floor) + self.free.log_pdf(x)
        with np.errstate(divide="ignore"):
            return np.where(x > self.floor, above, np.log(self.cdf_and_pdf(x)[0]))

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (cdf, pdf), possible = self.free.cdf_and_pdf(x), x >= self.floor
        rest = 1 - self.at_floor
        return (self.at_floor + rest * cdf) * possible, rest * pdf * possible

    def distance_to_end(self, x: np.ndarray) -> np.ndarray:
        return np.where(x > self.floor, self.free.distance_to_end(x), 1)

    def take(self, samples: Any) -> Self:
        own = super().take(samples)
        return replace(own, free=self.free.take(samples), at_floor=self.at_floor[samples])
