"""The generalised extreme-value distribution in NumPy. A positive shape is a heavy tail."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from pystanevt.extremes.distributions.base import Distribution
from pystanevt.priors import Prior

SHAPE_LIMITS = (-1.0, 2.0)


def _nonzero(shape: np.ndarray) -> np.ndarray:
    # log1p and expm1 are exact for so small a shape, so the Gumbel case needs no branch of its own.
    return np.where(shape == 0, 1e-100, shape)


def gumbel_variate(z: np.ndarray, shape: np.ndarray, times: Any = 1, out: Any = None) -> np.ndarray:
    """Return h = log1p(shape * z * times) / shape; beyond an end of the support it is infinite."""
    shape = _nonzero(shape)
    h = np.multiply(z, shape * times, out=out)
    with np.errstate(divide="ignore"):
        np.log1p(np.maximum(h, -1, out=h), out=h)
    h *= 1 / shape
    return h


def standard_value(h: Any, shape: np.ndarray) -> np.ndarray:
    """Return the z whose Gumbel variate is ``h``."""
    shape = _nonzero(shape)
    return np.expm1(shape * h) / shape


def log_event(h: np.ndarray, log_scale: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return the log rate of an event with the variate ``h``. It is linear, so sums work."""
    return -log_scale - (1 + shape) * h


@dataclass(frozen=True)
class Gev(Distribution):
    """The distribution of a block's extreme, in the limit of long blocks."""

    def variate(self, x: np.ndarray) -> np.ndarray:
        return gumbel_variate(self._standardised(x), self.shape)

    def value(self, variate: Any) -> np.ndarray:
        return self.location + self.sign * self.scale * standard_value(variate, self.shape)

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        h = self.variate(x)
        with np.errstate(over="ignore", invalid="ignore"):
            inside = log_event(h, np.log(self.scale), self.shape) - np.exp(-h)
        return np.where(np.isfinite(h), inside, -np.inf)

    def log_event_rate(self, x: np.ndarray) -> np.ndarray:
        h = self.variate(x)
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(h), log_event(h, np.log(self.scale), self.shape), -np.inf)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self._standardised(x)
        intensity = np.exp(-np.maximum(gumbel_variate(z, self.shape), -7))
        within = np.exp(-intensity)
        pdf = within * intensity / (self.scale * np.maximum(1 + self.shape * z, 1e-200))
        return within if self.sign > 0 else 1 - within, pdf

    @classmethod
    def has_mean(cls, shape_prior: Prior) -> bool:
        return shape_prior.support[1] < 1

    def mean(self) -> np.ndarray:
        shape = np.where(np.abs(self.shape) < 1e-8, 1e-8, self.shape)
        return self.location + self.sign * self.scale * (scipy.special.gamma(1 - shape) - 1) / shape

    def distance_to_end(self, x: np.ndarray) -> np.ndarray:
        return 1 + self.shape * self._standardised(x)

    def _standardised(self, x: np.ndarray) -> np.ndarray:
        return (x - self.location) * (self.sign / self.scale)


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
