"""The extreme of a block whose seasons differ."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pystanevt.extremes.distributions.base import Distribution


@dataclass(frozen=True, kw_only=True)
class AllSeasons(Distribution):
    """Each of the ``seasons`` lasts for its share of the time, so their intensities add."""

    seasons: list[Distribution]
    shares: np.ndarray

    def intensity(self, x: np.ndarray) -> np.ndarray:
        return self._mean(season.intensity(x) for season in self.seasons)

    def variate(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return -np.log(self.intensity(x))

    def log_event_rate(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(self._mean(np.exp(s.log_event_rate(x)) for s in self.seasons))

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        return self.log_event_rate(x) - self.intensity(x)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        within = np.exp(-self.intensity(x))
        return within if self.sign > 0 else 1 - within, within * np.exp(self.log_event_rate(x))

    def value(self, variate: Any) -> np.ndarray:
        """Solve by Newton's method, between the values of the mildest and the harshest season."""
        low, high = np.array(np.inf), np.array(-np.inf)
        for season in self.seasons:
            own = self.sign * season.value(variate)
            low, high = np.minimum(low, own), np.maximum(high, own)
        x = high
        for _ in range(100):
            with np.errstate(all="ignore"):
                found = self.variate(self.sign * x)
                miss = found - variate
                if not ((np.abs(miss) > 1e-7) & (high - low > 1e-9 * self.scale)).any():
                    break
                low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
                newton = x - miss / np.exp(self.log_event_rate(self.sign * x) + found)
            x = np.where((newton >= low) & (newton <= high), newton, (low + high) / 2)
        return self.sign * x

    def take(self, samples: Any) -> Self:
        return replace(super().take(samples), seasons=[s.take(samples) for s in self.seasons])

    def _mean(self, by_season: Any) -> Any:
        return sum(share * values for share, values in zip(self.shares, by_season, strict=True))
