"""The generalised extreme-value distribution in NumPy. A positive shape is a heavy tail."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy

SHAPE_LIMITS = (-1.0, 2.0)


def _nonzero(shape: np.ndarray) -> np.ndarray:
    # log1p and expm1 are exact for so small a shape, which gives the Gumbel case for nothing.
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
    """Return the log intensity of an event with the variate ``h``. It is linear, so sums work."""
    return -log_scale - (1 + shape) * h


def log_event_between(expected: np.ndarray, *, maxima: bool) -> np.ndarray:
    """Return the log weight of an event within bounds, between which so many are ``expected``."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(-np.expm1(-expected) if maxima else expected)


def variate_of_period(periods: Any, blocks_per_year: float = 1) -> np.ndarray:
    """Return the Gumbel variate of a block's extreme at the level of these return periods."""
    return -np.log(-np.log1p(-1 / np.asarray(periods)) / blocks_per_year)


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

    def log_pdf(self, x: np.ndarray, *, maxima: bool = True) -> np.ndarray:
        """Return the log density, -inf outside the support; without ``maxima``, the intensity's."""
        h = self.variate(x)
        with np.errstate(over="ignore", invalid="ignore"):
            inside = log_event(h, np.log(self.scale), self.shape) - (np.exp(-h) if maxima else 0)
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

    def over(self, blocks: Any) -> Self:
        """Return the distribution of the most extreme of so many blocks."""
        if np.all(blocks == 1):
            return self
        return replace(
            self, location=self.value(np.log(blocks)), scale=self.scale * blocks**self.shape
        )


@dataclass(frozen=True)
class Gpd(Gev):
    """Generalised Pareto distributions: those of peaks beyond a threshold, the ``location``."""

    @classmethod
    def beyond(cls, yearly: Gev, threshold: np.ndarray) -> Self:
        """Return the law of a peak, given that it passes the threshold."""
        scale = yearly.scale + yearly.shape * yearly.sign * (threshold - yearly.location)
        # A draw whose end point falls short of the threshold expects no excess at all.
        scale = np.maximum(scale, 1e-9 * yearly.scale)
        return cls(np.broadcast_to(threshold, scale.shape), scale, yearly.shape, yearly.sign)

    def log_pdf(self, x: np.ndarray, *, maxima: bool = False) -> np.ndarray:
        return super().log_pdf(x, maxima=False)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        beyond = np.minimum(self.intensity(x), 1)
        pdf = np.where(beyond < 1, np.exp(self.log_pdf(x)), 0)
        return 1 - beyond if self.sign > 0 else beyond, pdf

    def quantile(self, probability: Any) -> np.ndarray:
        return self.value(-np.log(1 - probability if self.sign > 0 else probability))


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
