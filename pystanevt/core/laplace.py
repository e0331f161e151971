"""Find the peak of a log density, and a normal distribution that resembles it.

A log density here takes many points at once, ``(points, size)``, so that a whole stencil of
finite differences costs one call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from pystanevt.errors import SamplingError

LogDensity = Callable[[np.ndarray], np.ndarray]

_MAX_ITERATIONS = 200
_LINE = np.array([0, 1, 2, 0.5, 0.25, 0.1, 0.03, 0.01, 1e-3, 1e-4])


@dataclass(frozen=True)
class Ellipse:
    """A centre and a square root of a covariance, whose columns are each one sd long."""

    centre: np.ndarray
    root: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        """The covariance matrix."""
        return self.root @ self.root.T


def find_peak(log_density: LogDensity, guess: Ellipse, *, step: float) -> tuple[Ellipse, bool]:
    """Climb by Newton's method; return the peak with its curvature, and whether it settled.

    Differences are ``step`` sds wide. A wide step smooths over kinks; a narrow one is exact.
    """
    point, root = guess.centre, guess.root
    if not np.isfinite(log_density(point[None])[0]):
        raise SamplingError(
            "The data are impossible at the starting values. If you have fixed or bounded "
            "some parameters, loosen those priors."
        )
    for _ in range(_MAX_ITERATIONS):
        values = log_density(point + step * _stencil(len(point)) @ root.T)
        if not np.isfinite(values).all():
            root = root / 4
            continue
        gradient, curvature = _derivatives(values, len(point), step)
        sizes, axes = np.linalg.eigh(curvature)
        damped = np.maximum(np.abs(sizes), 0.01)
        move = root @ axes @ (axes.T @ gradient / damped)
        heights = log_density(point + _LINE[:, None] * move)
        point = point + _LINE[heights.argmax()] * move
        root = root @ axes / np.sqrt(damped)
        if heights.max() - heights[0] < 0.05 * step**2 and 0.2 < damped.min() <= damped.max() < 5:
            return Ellipse(point, root), bool(sizes.min() > 0)
    return Ellipse(point, root), False


@cache
def _stencil(size: int) -> np.ndarray:
    axes = np.eye(size)
    first, second = np.triu_indices(size, 1)
    forward = np.concatenate([axes, axes[first] + axes[second]])
    return np.concatenate([np.zeros((1, size)), forward, -forward])


def _derivatives(values: np.ndarray, size: int, step: float) -> tuple[np.ndarray, np.ndarray]:
    forward, backward = (values[1:] - values[0]).reshape(2, -1)
    bend = -(forward + backward) / step**2
    curvature = np.diag(bend[:size])
    first, second = np.nonzero(np.arange(size)[:, None] < np.arange(size))
    mixed = (bend[size:] - bend[first] - bend[second]) / 2
    curvature[first, second] = curvature[second, first] = mixed
    return (forward[:size] - backward[:size]) / (2 * step), curvature


def student_draws(
    ellipse: Ellipse, count: int, df: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return draws from a multivariate t on the ellipse, and its log density up to a constant."""
    size = len(ellipse.centre)
    white = rng.standard_normal((count, size)) * np.sqrt(df / rng.chisquare(df, (count, 1)))
    log_density = -0.5 * (df + size) * np.log1p(np.einsum("ij,ij->i", white, white) / df)
    return ellipse.centre + white @ ellipse.root.T, log_density


def match_moments(
    log_density: LogDensity, ellipse: Ellipse, count: int, rng: np.random.Generator
) -> tuple[Ellipse, float]:
    """Move the ellipse to the density's mean and covariance, by importance sampling.

    Also returns the effective share of the ``count`` draws: small where the ellipse fits badly.
    """
    points, proposal = student_draws(ellipse, count, 5, rng)
    log_weights = log_density(points) - proposal
    weights = np.exp(log_weights - log_weights.max())
    return refitted(ellipse, points, weights), weights.sum() ** 2 / (weights @ weights) / count


def refitted(ellipse: Ellipse, points: np.ndarray, weights: np.ndarray) -> Ellipse:
    """Move the ellipse to the mean and the covariance of weighted points."""
    weights = weights / weights.sum()
    effective = 1 / (weights @ weights)
    # Few effective draws say little, so the old ellipse keeps some weight.
    trust = effective / (effective + 2 * len(ellipse.centre))
    mean = weights @ points
    covariance = trust * ((points - mean).T * weights) @ (points - mean)
    covariance += (1 - trust) * ellipse.covariance
    centre = trust * mean + (1 - trust) * ellipse.centre
    return Ellipse(centre, np.linalg.cholesky(covariance))


def dispersed_starts(
    log_density: LogDensity, ellipse: Ellipse, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return starting points more widely spread than the density, but where it is not nil."""
    size = len(ellipse.centre)
    offsets = 2 * rng.standard_normal((count, size)) @ ellipse.root.T
    floor = log_density(ellipse.centre[None])[0] - 4 * size - 10
    for _ in range(30):
        too_far = ~(log_density(ellipse.centre + offsets) > floor)
        if not too_far.any():
            break
        offsets[too_far] *= 0.7
    return ellipse.centre + offsets


def metric_and_starts(
    log_density: LogDensity, peak: Ellipse, chains: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the density's covariance, a start for each chain, and how well an ellipse fits."""
    for _ in range(4):
        peak, share = match_moments(log_density, peak, 400, rng)
        if share > 0.5:
            break
    return peak.covariance, dispersed_starts(log_density, peak, chains, rng), share
