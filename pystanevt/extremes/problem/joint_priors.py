"""Priors that bind several parameters together: multivariate normal ones, and on quantiles."""

from typing import Any

import numpy as np
import scipy

from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.distributions.base import variate_of_period
from pystanevt.extremes.distributions.gev import SHAPE_LIMITS, standard_value
from pystanevt.inference.parameters import ParameterTable
from pystanevt.priors import MultivariateNormal, QuantilePrior


class JointPriors:
    """A model's joint priors. They are stated in the data's units, ``shift + stretch * value``."""

    def __init__(self, settings: ExtremesSettings, table: ParameterTable) -> None:
        names = [parameter.name for parameter in table.parameters]
        self.shift, self.stretch = np.array([(p.shift, p.stretch) for p in table.parameters]).T
        normals = {k: p for k, p in settings.prior.items() if isinstance(p, MultivariateNormal)}
        self.places = np.array([names.index(name) for key in normals for name in key], int)
        self.mean = np.array([mean for prior in normals.values() for mean in prior.mean])
        self.covariance = np.zeros((0, 0))
        if normals:
            self.covariance = scipy.linalg.block_diag(*(p.covariance for p in normals.values()))
        self.precision = np.linalg.inv(self.covariance)
        self.sign, self.variates, self.gamma = settings.sign, np.empty(0), np.empty((0, 2))
        self.central: list[int] = []  # where the location, the log scale and the shape are
        if isinstance(expert := settings.prior.get("quantiles"), QuantilePrior):
            self.variates = variate_of_period(expert.periods, settings.blocks_per_year)
            self.gamma = np.array([(part.shape, part.rate) for part in expert.gammas])
            self.central = [table.place(name) for name in ("location", "log_scale", "shape")]

    def stan_data(self) -> dict[str, Any]:
        """Return their part of a Stan program's data."""
        return {
            "N_joint": len(self.places),
            "joint": self.places + 1,
            "joint_mean": self.mean,
            "joint_precision": (self.precision + self.precision.T) / 2,
            "N_quantiles": len(self.variates),
            "quantile_variate": self.variates,
            "quantile_gamma": self.gamma,
        }

    def log_density(self, values: np.ndarray) -> Any:
        """Return their log density at points ``(point, parameter)``, up to a constant."""
        if not (len(self.places) or self.central):
            return 0.0
        in_units = self.shift + self.stretch * values
        offsets = in_units[:, self.places] - self.mean
        total = -0.5 * np.sum(offsets @ self.precision * offsets, axis=1)
        if self.central:
            location, log_scale, shape = (in_units[:, at, None] for at in self.central)
            total += self._log_quantile_prior(location[:, 0], np.exp(log_scale), shape)
        return total

    def draw_into(self, values: np.ndarray, rng: np.random.Generator) -> None:
        """Write draws into their columns of ``values``. A shape out of bounds is NaN."""
        in_units = self.shift + self.stretch * values
        if len(self.places):
            in_units[:, self.places] = rng.multivariate_normal(
                self.mean, self.covariance, len(values), method="cholesky"
            )
        if self.central:
            in_units[:, self.central] = self._quantile_draws(len(values), rng)
        drawn = [*self.places, *self.central]
        values[:, drawn] = ((in_units - self.shift) / self.stretch)[:, drawn]

    def _log_quantile_prior(
        self, location: np.ndarray, scale: np.ndarray, shape: np.ndarray
    ) -> Any:
        steps = scale * np.diff(standard_value(self.variates, shape), prepend=0)
        steps[:, 0] = location + self.sign * steps[:, 0]
        # The Jacobian's determinant is 0 / 0 at a shape of 0.
        safe, following = np.where(np.abs(shape) < 1e-5, 1e-5, shape), np.roll(self.variates, -1)
        terms = np.expm1(safe * (self.variates + following)) * (scale / safe) ** 2
        log_jacobian = np.log(np.abs(terms @ (following - self.variates)))
        return np.log(steps) @ (self.gamma[:, 0] - 1) - steps @ self.gamma[:, 1] + log_jacobian

    def _quantile_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        level, first, second = rng.gamma(self.gamma[:, 0], 1 / self.gamma[:, 1], (count, 3)).T
        # The ratio of the two steps rises with the shape, and depends on nothing else.
        shapes = np.linspace(*SHAPE_LIMITS, 3001)
        ratios = np.diff(np.log(np.diff(standard_value(self.variates, shapes[:, None]))))[:, 0]
        with np.errstate(all="ignore"):
            shape = np.interp(np.log(second / first), ratios, shapes, np.nan, np.nan)
            z = standard_value(self.variates, shape[:, None])
            scale = first / (z[:, 1] - z[:, 0])
            return np.column_stack([level - self.sign * scale * z[:, 0], np.log(scale), shape])
