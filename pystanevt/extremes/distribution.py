"""The generalised extreme-value distribution in NumPy. A positive shape is a heavy tail."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy

SHAPE_LIMITS = (-1.0, 2.0)


def _nonzero(shape: np.ndarray) -> np.ndarray:
    # log1p and expm1 are exact for so small a shape, which gives the Gumbel case for nothing.
    return np.where(shape == 0, 1e-100, shape)


def gumbel_variate(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return h = log1p(shape * z) / shape; beyond an end of the support it is infinite."""
    shape = _nonzero(shape)
    h = shape * z
    with np.errstate(divide="ignore"):
        np.log1p(np.maximum(h, -1, out=h), out=h)
    h /= shape
    return h


def standard_value(h: Any, shape: np.ndarray) -> np.ndarray:
    """Return the z whose Gumbel variate is ``h``."""
    shape = _nonzero(shape)
    return np.expm1(shape * h) / shape


@dataclass(frozen=True)
class Gev:
    """GEV distributions ``(row, sample)``. With ``sign`` -1 they are mirrored, for minima."""

    location: np.ndarray
    scale: np.ndarray
    shape: np.ndarray
    sign: int = 1

    def take(self, samples: Any) -> Self:
        """Return the distributions of some draws only."""
        parts = {name: getattr(self, name)[..., samples] for name in ("location", "scale", "shape")}
        return replace(self, **parts)

    def variate(self, x: np.ndarray) -> np.ndarray:
        """Return the standard Gumbel value that is as extreme as ``x``."""
        return gumbel_variate((x - self.location) * (self.sign / self.scale), self.shape)

    def value(self, h: Any) -> np.ndarray:
        """Return the value that is as extreme as the standard Gumbel value ``h``."""
        return self.location + self.sign * self.scale * standard_value(h, self.shape)

    def intensity(self, x: np.ndarray) -> np.ndarray:
        """Return the expected number of events beyond ``x`` in a block."""
        with np.errstate(over="ignore"):
            return np.exp(-self.variate(x))

    def exceedance(self, x: np.ndarray) -> np.ndarray:
        """Return the chance that a block's extreme lies beyond ``x``."""
        return -np.expm1(-self.intensity(x))

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density, which is -inf outside the support."""
        h = self.variate(x)
        with np.errstate(over="ignore", invalid="ignore"):
            inside = -np.log(self.scale) - (1 + self.shape) * h - np.exp(-h)
        return np.where(np.isfinite(h), inside, -np.inf)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distribution function and the density."""
        z = (x - self.location) * (self.sign / self.scale)
        intensity = np.exp(-np.maximum(gumbel_variate(z, self.shape), -7))
        within = np.exp(-intensity)
        pdf = within * intensity / (self.scale * np.maximum(1 + self.shape * z, 1e-200))
        return within if self.sign > 0 else 1 - within, pdf

    def quantile(self, probability: Any) -> np.ndarray:
        """Return the value below which ``probability`` lies."""
        log_within = np.log(probability) if self.sign > 0 else np.log1p(-probability)
        return self.value(-np.log(-log_within))

    def mean(self) -> np.ndarray:
        """Return the mean, which exists for shapes under 1."""
        shape = np.where(np.abs(self.shape) < 1e-8, 1e-8, self.shape)
        return self.location + self.sign * self.scale * (scipy.special.gamma(1 - shape) - 1) / shape

    def over(self, blocks: float) -> Self:
        """Return the distribution of the most extreme of so many blocks."""
        if blocks == 1:
            return self
        return replace(
            self, location=self.value(np.log(blocks)), scale=self.scale * blocks**self.shape
        )


def l_moment_estimates(values: np.ndarray) -> tuple[float, float, float]:
    """Return a location, scale and shape by L-moments (Hosking, Wallis and Wood, 1985).

    The shape is kept within 0.5 of zero, where these estimates make safe starting values.
    """
    ordered, count = np.sort(values), len(values)
    rank = np.arange(count)
    b0 = ordered.mean()
    b1 = np.mean(ordered * rank / (count - 1))
    b2 = np.mean(ordered * rank * (rank - 1) / ((count - 1) * (count - 2)))
    c = (2 * b1 - b0) / (3 * b2 - b0) - np.log(2) / np.log(3)
    shape = float(np.clip(-7.859 * c - 2.9554 * c**2, -0.5, 0.5)) or 1e-6
    gamma = scipy.special.gamma(1 - shape)
    scale = (2 * b1 - b0) * shape / (gamma * (2**shape - 1))
    return b0 - scale * (gamma - 1) / shape, scale, shape
