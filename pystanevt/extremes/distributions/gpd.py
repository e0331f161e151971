"""The generalised Pareto distribution: that of a peak, given that it passes a threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.distributions.gev import Gev


@dataclass(frozen=True)
class Gpd(Gev):
    """The ``location`` is the threshold. The GEV's intensity is here the chance of going beyond."""

    @classmethod
    def beyond(cls, yearly: Distribution, threshold: np.ndarray) -> Self:
        """Return the distribution of the peaks that go with a GEV of the yearly extreme."""
        scale = yearly.scale + yearly.shape * yearly.sign * (threshold - yearly.location)
        # A draw whose end point falls short of the threshold expects no excess at all.
        scale = np.maximum(scale, 1e-9 * yearly.scale)
        return cls(np.broadcast_to(threshold, scale.shape), scale, yearly.shape, yearly.sign)

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        return self.log_event_rate(x)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        beyond = np.minimum(self.intensity(x), 1)
        pdf = np.where(beyond < 1, np.exp(self.log_pdf(x)), 0)
        return 1 - beyond if self.sign > 0 else beyond, pdf

    def quantile(self, probability: Any) -> np.ndarray:
        return self.value(-np.log(1 - probability if self.sign > 0 else probability))
