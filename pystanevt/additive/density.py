"""The density of stan/gaussian_ar1.stan in NumPy, and the coefficients that it integrates out.

``theta`` is rho, then the logs of sigma and of each smooth's sd, for a standardised response.
``free`` are the unbounded numbers that map to them. A test holds the two densities equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pystanevt.additive.moments import Gaps
from pystanevt.core.chunks import chunks
from pystanevt.core.coordinates import Coordinate, log_prior, stan_priors, unbounded, within
from pystanevt.errors import SamplingError

_DEPENDENT = 1e-11


@dataclass(frozen=True)
class CoefficientPrior:
    """Normal priors: a mean, and a log sd that is ``log_sd + in_smooth @ theta``."""

    mean: np.ndarray
    log_sd: np.ndarray
    in_smooth: np.ndarray

    def log_sds(self, theta: np.ndarray) -> np.ndarray:
        """Return each coefficient's log sd, ``(point, coefficient)``."""
        return self.log_sd + theta @ self.in_smooth.T


class Density:
    """The moments of columns and residuals about a ``pilot`` fit, with the priors.

    Columns that depend on the others are turned into directions that the data cannot see. There
    the moments are exactly zero, and their rounding errors cannot swamp the prior.
    """

    def __init__(
        self,
        moments: np.ndarray,
        gaps: Gaps,
        count: int,
        pilot: np.ndarray,
        prior: CoefficientPrior,
        coordinates: list[Coordinate],
    ) -> None:
        self.gaps, self.count, self.pilot = gaps, count, pilot
        self.prior, self.coordinates = prior, coordinates
        self.moving = [at for at, coordinate in enumerate(coordinates) if not coordinate.fixed]
        self.pairs = gaps.weights.sum(axis=0)
        gram = moments.sum(axis=0)[:-1, :-1]
        size = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        root, order, self.rank, _ = scipy.linalg.lapack.dpstrf(
            gram / size / size[:, None], _DEPENDENT
        )
        self.order, rank = order.astype(np.int64) - 1, self.rank
        top = root[:rank]
        unseen = np.vstack(
            [-scipy.linalg.solve_triangular(top[:, :rank], top[:, rank:]), np.eye(len(size) - rank)]
        )
        unseen /= size[self.order, None]
        unseen[np.abs(unseen) < 1e-10 * np.abs(unseen).max(axis=0)] = 0
        self.side = np.column_stack([unseen, (prior.mean - pilot)[self.order]])
        kept = np.append(self.order[:rank], -1)
        self.moments = moments[:, kept][:, :, kept] / count

    def stan_data(self, *, prior_only: bool) -> dict[str, Any]:
        """Return the data of the Stan program."""
        return stan_priors(self.coordinates) | {
            "N": 0 if prior_only else self.count,
            "K": len(self.pairs),
            "gap": self.gaps.sizes,
            "odd": self.gaps.odd.astype(int),
            "pairs": self.pairs,
            "R": self.rank,
            "Q": self.side.shape[1],
            "side": self.side,
            "xx": self.moments[:, :-1, :-1].reshape(len(self.moments), -1).T,
            "xy": self.moments[:, -1, :-1].T,
            "yy": self.moments[:, -1, -1],
            "log_prior_sd": self.prior.log_sd[self.order],
            "in_smooth": self.prior.in_smooth[self.order],
        }

    def constrain(self, free: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return theta ``(point, parameter)`` and the log Jacobian."""
        theta, log_jacobian = np.tile(self._bounds[:, 0], (len(free), 1)), 0.0
        for place, at in enumerate(self.moving):
            shear = -0.5 * np.log1p(-(theta[:, 0] ** 2)) if at == 1 else 0
            theta[:, at], change = within(free[:, place] + shear, *self._bounds[at])
            log_jacobian = log_jacobian + change
        return theta, log_jacobian

    def unconstrain(self, theta: np.ndarray) -> np.ndarray:
        """Return the ``free`` whose theta is this one, or is near it and within bounds."""
        free = np.array(
            [unbounded(t, a, b, 1e-9) for t, (a, b) in zip(theta, self._bounds, strict=True)]
        )
        free[1] += 0.5 * np.log1p(-(theta[0] ** 2))
        return free[self.moving]

    def log_prior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density of the prior alone, as the samplers see it."""
        with np.errstate(all="ignore"):
            theta, log_jacobian = self.constrain(free)
            return np.nan_to_num(
                log_prior(self.coordinates, theta) + log_jacobian, nan=-np.inf, neginf=-np.inf
            )

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density that the samplers see, up to a constant."""
        with np.errstate(all="ignore"):
            heights = self.log_prior(free) + self.log_likelihood(self.constrain(free)[0])
        return np.where(np.isfinite(heights), heights, -np.inf)

    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log density of the standardised rows, less n log(2 pi) / 2."""
        pivots = np.array([root.diagonal().copy() for root in self._roots(theta)])
        unit = self._unit(theta)
        return (
            -self.count * theta[:, 1]
            - 0.5 * np.log1p(-(self.gaps.correlations(theta[:, 0]) ** 2)) @ self.pairs
            - self.prior.log_sds(theta).sum(axis=1)
            + 0.5 * len(self.pilot) * np.log(unit)
            - np.log(pivots[:, :-1]).sum(axis=1)
            - 0.5 * pivots[:, -1] ** 2 / unit
        )

    def coefficients(self, theta: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return coefficients given theta, from standard normal ``noise``; zeros give the mean."""
        scaled = np.column_stack(
            [noise * np.sqrt(self._unit(theta))[:, None], np.zeros(len(theta))]
        )
        for row, root in zip(scaled, self._roots(theta), strict=True):
            # With -1 as the last unknown, back substitution adds the mean by itself.
            row[-1], root[-1, -1] = -1, 1
            row[:] = scipy.linalg.blas.dtrsv(root, row, lower=1, trans=1)
        if not np.isfinite(scaled).all():
            raise SamplingError(
                "The coefficients cannot be solved for. Use fewer terms, or a lower k."
            )
        return self.pilot + scaled[:, :-1] @ self._turn.T

    def degrees_of_freedom(self, theta: np.ndarray) -> np.ndarray:
        """Return the share of each coefficient that the data, and not its prior, decide."""
        variances = [
            np.square(
                scipy.linalg.solve_triangular(
                    root[:-1, :-1], self._turn.T, lower=True, check_finite=False
                )
            ).sum(axis=0)
            for root in self._roots(theta)
        ]
        return 1 - variances * self._unit(theta)[:, None] * np.exp(-2 * self.prior.log_sds(theta))

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.array([coordinate.bounds for coordinate in self.coordinates])

    @cached_property
    def _turn(self) -> np.ndarray:
        """The coefficients' change for each seen and each unseen direction."""
        turn = np.column_stack([np.eye(len(self.pilot), self.rank), self.side[:, :-1]])
        return turn[np.argsort(self.order)]

    def _unit(self, theta: np.ndarray) -> np.ndarray:
        return np.exp(2 * theta[:, 1]) / self.count

    def _roots(self, theta: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each point's lower Cholesky factor of the joint precision; NaN if there is none."""
        size, rank = len(self.pilot) + 1, self.rank
        seen = np.arange(rank)
        for part in chunks(len(theta), size**2, 100_000):
            points = theta[part]
            precision = (
                self._unit(points)[:, None] * np.exp(-2 * self.prior.log_sds(points))[:, self.order]
            )
            data = np.tensordot(self.gaps.moment_weights(points[:, 0]), self.moments, 1)
            pulled = precision[:, :, None] * self.side
            # Only the upper triangle is filled, which is the lower one in LAPACK's order.
            joint = np.zeros((len(points), size, size))
            joint[:, :rank, :rank] = data[:, :-1, :-1]
            joint[:, seen, seen] += precision[:, :rank]
            joint[:, :rank, rank:], joint[:, rank:, rank:] = pulled[:, :rank], self.side.T @ pulled
            joint[:, np.append(seen, -1), -1] += data[:, -1]
            for matrix in joint:
                root, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
                yield root * np.nan if failed else root
