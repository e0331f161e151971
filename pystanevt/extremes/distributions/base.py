"""What a distribution of extremes must provide for every answer and every check to work on it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pystanevt.priors import Prior


@dataclass(frozen=True)
class Distribution(ABC):
    """The distributions ``(row, sample)`` of a block's extreme. A ``sign`` of -1 is for minima.

    All is worked out from the *Gumbel variate* of a value, -log(-log P), where P is the chance that
    the block's extreme does not pass it. Unlike P, the variate keeps its precision far in the tail.
    """

    location: np.ndarray
    scale: np.ndarray
    shape: np.ndarray
    sign: int = 1

    @abstractmethod
    def variate(self, x: np.ndarray) -> np.ndarray:
        """Return the Gumbel variate of ``x``, which is infinite beyond an end of the support."""

    @abstractmethod
    def value(self, variate: Any) -> np.ndarray:
        """Return the value that has this Gumbel variate."""

    @abstractmethod
    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density, which is -inf outside the support."""

    @classmethod
    def has_mean(cls, shape_prior: Prior) -> bool:
        """Say whether the mean exists for every shape that a prior allows."""
        return False

    def mean(self) -> np.ndarray:
        """Return the mean. It is asked for only where `has_mean` holds."""
        raise NotImplementedError

    def distance_to_end(self, x: np.ndarray) -> np.ndarray:
        """Return a measure that falls to 0 as ``x`` nears an end point that the parameters set."""
        return np.ones(np.broadcast(x, self.shape).shape)

    def take(self, samples: Any) -> Self:
        """Return the distributions of some draws only."""
        parts = {name: getattr(self, name)[..., samples] for name in ("location", "scale", "shape")}
        return replace(self, **parts)

    def intensity(self, x: np.ndarray) -> np.ndarray:
        """Return the expected number of events beyond ``x`` in a block."""
        with np.errstate(over="ignore"):
            return np.exp(-self.variate(x))

    def exceedance(self, x: np.ndarray) -> np.ndarray:
        """Return the chance that a block's extreme lies beyond ``x``."""
        return -np.expm1(-self.intensity(x))

    def log_event_rate(self, x: np.ndarray) -> np.ndarray:
        """Return the log rate at which events of size ``x`` occur, be they the largest or not."""
        log_pdf = self.log_pdf(x)
        return log_pdf + np.where(np.isfinite(log_pdf), self.intensity(x), 0)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distribution function and the density."""
        within = np.exp(-self.intensity(x))
        return within if self.sign > 0 else 1 - within, np.exp(self.log_pdf(x))

    def quantile(self, probability: Any) -> np.ndarray:
        """Return the value below which ``probability`` lies."""
        log_within = np.log(probability) if self.sign > 0 else np.log1p(-probability)
        return self.value(-np.log(-log_within))

    def over(self, blocks: float) -> "Distribution":
        """Return the distribution of the most extreme of so many blocks."""
        if blocks == 1:
            return self
        return MostExtreme(
            self.location, self.scale, self.shape, self.sign, block=self, count=blocks
        )


@dataclass(frozen=True, kw_only=True)
class MostExtreme(Distribution):
    """The most extreme of ``count`` blocks. Its parameters are those of one ``block``."""

    block: Distribution
    count: float

    def variate(self, x: np.ndarray) -> np.ndarray:
        return self.block.variate(x) - np.log(self.count)

    def value(self, variate: Any) -> np.ndarray:
        return self.block.value(variate + np.log(self.count))

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        return np.log(self.count) + self.block.log_event_rate(x) - self.intensity(x)

    def take(self, samples: Any) -> Self:
        return replace(super().take(samples), block=self.block.take(samples))


def variate_of_period(periods: Any, blocks_per_year: float = 1) -> np.ndarray:
    """Return the Gumbel variate of a block's extreme at the level of these return periods."""
    return -np.log(-np.log1p(-1 / np.asarray(periods)) / blocks_per_year)


def log_censored_event(expected: np.ndarray, *, maxima: bool) -> np.ndarray:
    """Return the log weight of an event within bounds, between which so many are ``expected``."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(-np.expm1(-expected) if maxima else expected)
