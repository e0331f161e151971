"""The density of stan/gaussian_ar1.stan in NumPy, and the coefficients that it integrates out.

``values`` are rho, then the logs of sigma and of each smooth's sd, for a standardised response.
``free`` are the unbounded numbers that map to them. A test holds the two densities equal, and
docs/additive-derivation.md derives them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy

from pystanevt.additive.problem.moments import Gaps
from pystanevt.chunks import chunks
from pystanevt.errors import SamplingError
from pystanevt.inference.parameters import ParameterTable, unbounded, within

_DEPENDENT = 1e-11


@dataclass(frozen=True)
class CoefficientPrior:
    """Normal priors. Each log sd is ``log_sd``, or that of the coefficient's smooth."""

    mean: np.ndarray
    log_sd: np.ndarray
    in_smooth: np.ndarray  # (coefficient, parameter): 1 at the log sd of its smooth

    def log_sds(self, values: np.ndarray) -> np.ndarray:
        """Return each coefficient's log sd, ``(point, coefficient)``."""
        return self.log_sd + values @ self.in_smooth.T


class Density:
    """The moments of columns and residuals about a ``pilot`` fit, with the priors.

    Columns that depend on the others are rotated into directions that the data cannot identify.
    There the moments are exactly zero, and their rounding errors cannot swamp the prior.
    """

    def __init__(
        self,
        moments: np.ndarray,
        gaps: Gaps,
        count: int,
        pilot: np.ndarray,
        prior: CoefficientPrior,
        table: ParameterTable,
    ) -> None:
        self.gaps, self.count, self.pilot = gaps, count, pilot
        self.prior, self.table = prior, table
        self.rho_at, self.sigma_at = table.place("rho"), table.place("log_sigma")
        self.pairs = gaps.weights.sum(axis=0)
        gram = moments.sum(axis=0)[:-1, :-1]
        size = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        correlations = gram / size / size[:, None]
        root, order, self.rank, _ = scipy.linalg.lapack.dpstrf(correlations, _DEPENDENT)
        self.order, rank = order.astype(np.int64) - 1, self.rank
        top = root[:rank]
        dependence = scipy.linalg.solve_triangular(top[:, :rank], top[:, rank:])
        unidentified = np.vstack([-dependence, np.eye(len(size) - rank)])
        unidentified /= size[self.order, None]
        unidentified[np.abs(unidentified) < 1e-10 * np.abs(unidentified).max(axis=0)] = 0
        self.border = np.column_stack([unidentified, (prior.mean - pilot)[self.order]])
        kept = np.append(self.order[:rank], -1)
        self.moments = moments[:, kept][:, :, kept] / count

    def stan_data(self, *, prior_only: bool) -> dict[str, Any]:
        """Return the data of the Stan program."""
        return self.table.stan_data() | {
            "N": 0 if prior_only else self.count,
            "N_gaps": len(self.pairs),
            "gap": self.gaps.sizes,
            "odd": self.gaps.odd.astype(int),
            "pairs": self.pairs,
            "K": len(self.pilot),
            "R": self.rank,
            "border": self.border,
            "xx": self.moments[:, :-1, :-1].reshape(len(self.moments), -1).T,
            "xy": self.moments[:, -1, :-1].T,
            "yy": self.moments[:, -1, -1],
            "log_prior_sd": self.prior.log_sd[self.order],
            "in_smooth": self.prior.in_smooth[self.order, self.table.slices["log_smooth_sd"]],
        }

    def constrain(self, free: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return values ``(point, parameter)`` and the log Jacobian."""
        values, log_jacobian = np.tile(self.table.bounds[0], (len(free), 1)), 0.0
        for place, at in enumerate(self.table.free):
            shear = -0.5 * np.log1p(-(values[:, self.rho_at] ** 2)) if at == self.sigma_at else 0
            values[:, at], change = within(free[:, place] + shear, *self.table.bounds[:, at])
            log_jacobian = log_jacobian + change
        return values, log_jacobian

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """Return the ``free`` that maps to these values, or to some near them and within bounds."""
        limits = zip(values, *self.table.bounds, strict=True)
        free = np.array([unbounded(value, low, high, 1e-9) for value, low, high in limits])
        free[self.sigma_at] += 0.5 * np.log1p(-(values[self.rho_at] ** 2))
        return free[self.table.free]

    def log_prior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density of the prior alone, as the samplers see it."""
        with np.errstate(all="ignore"):
            values, log_jacobian = self.constrain(free)
            total = self.table.log_prior(values) + log_jacobian
        return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density that the samplers see, up to a constant."""
        with np.errstate(all="ignore"):
            total = self.log_prior(free) + self.log_likelihood(self.constrain(free)[0])
        return np.where(np.isfinite(total), total, -np.inf)

    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        """Return the log density of the standardised rows, up to a constant."""
        pivots = np.array([root.diagonal().copy() for root in self._roots(values)])
        unit = self._unit(values)
        return (
            -self.count * values[:, self.sigma_at]
            - 0.5 * np.log1p(-(self.gaps.correlations(values[:, self.rho_at]) ** 2)) @ self.pairs
            - self.prior.log_sds(values).sum(axis=1)
            + 0.5 * len(self.pilot) * np.log(unit)
            - np.log(pivots[:, :-1]).sum(axis=1)
            - 0.5 * pivots[:, -1] ** 2 / unit
        )

    def coefficients(self, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return coefficients given values, from standard normal ``noise``; zeros give the mean."""
        sds = np.sqrt(self._unit(values))[:, None]
        scaled = np.column_stack([noise * sds, np.zeros(len(values))])
        for row, root in zip(scaled, self._roots(values), strict=True):
            # With -1 as the last unknown, back substitution adds the mean by itself.
            row[-1], root[-1, -1] = -1, 1
            row[:] = scipy.linalg.blas.dtrsv(root, row, lower=1, trans=1)
        if not np.isfinite(scaled).all():
            raise SamplingError(
                "The coefficients cannot be solved for. Use fewer terms, or a lower k."
            )
        return self.pilot + scaled[:, :-1] @ self._rotation.T

    def covariance_root(self, values: np.ndarray) -> np.ndarray:
        """Return a square root of the coefficients' covariance, given one point's values."""
        [root] = self._roots(values)
        solved = scipy.linalg.solve_triangular(
            root[:-1, :-1], self._rotation.T, lower=True, check_finite=False
        )
        return solved.T * np.sqrt(self._unit(values))

    def degrees_of_freedom(self, values: np.ndarray) -> np.ndarray:
        """Return the share of each coefficient that the data, and not its prior, decide."""
        solve = partial(scipy.linalg.solve_triangular, lower=True, check_finite=False)
        solved = (solve(root[:-1, :-1], self._rotation.T) for root in self._roots(values))
        variances = np.array([np.square(part).sum(axis=0) for part in solved])
        return 1 - variances * self._unit(values)[:, None] * np.exp(-2 * self.prior.log_sds(values))

    @cached_property
    def _rotation(self) -> np.ndarray:
        """The coefficients' change for each identified and each unidentified direction."""
        rotation = np.column_stack([np.eye(len(self.pilot), self.rank), self.border[:, :-1]])
        return rotation[np.argsort(self.order)]

    def _unit(self, values: np.ndarray) -> np.ndarray:
        return np.exp(2 * values[:, self.sigma_at]) / self.count

    def _roots(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each point's lower Cholesky factor of the joint precision; NaN if there is none."""
        size, rank = len(self.pilot) + 1, self.rank
        identified = np.arange(rank)
        for part in chunks(len(values), size**2, 100_000):
            points = values[part]
            log_sds = self.prior.log_sds(points)
            precision = self._unit(points)[:, None] * np.exp(-2 * log_sds)[:, self.order]
            data = np.tensordot(self.gaps.moment_weights(points[:, self.rho_at]), self.moments, 1)
            pulled = precision[:, :, None] * self.border
            # Only the upper triangle is filled, which is the lower one in LAPACK's order.
            joint = np.zeros((len(points), size, size))
            joint[:, :rank, :rank] = data[:, :-1, :-1]
            joint[:, identified, identified] += precision[:, :rank]
            joint[:, :rank, rank:] = pulled[:, :rank]
            joint[:, rank:, rank:] = self.border.T @ pulled
            joint[:, np.append(identified, -1), -1] += data[:, -1]
            for matrix in joint:
                root, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
                yield root * np.nan if failed else root
