"""Find the mode of a log density, and a normal distribution that resembles it.

A log density here takes many points at once, ``(points, size)``, so that a whole stencil of
finite differences costs one call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pystanevt.errors import SamplingError

LogDensity = Callable[[np.ndarray], np.ndarray]

_MAX_ITERATIONS, _LONGEST_MOVE = 200, 2
_STEP_LENGTHS = np.array([0, 1, 2, 0.5, 0.25, 0.1, 0.03, 0.01, 1e-3, 1e-4])


@dataclass(frozen=True)
class NormalApproximation:
    """A centre and a square root of a covariance, whose columns are each one sd long."""

    centre: np.ndarray
    root: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        """The covariance matrix."""
        return self.root @ self.root.T


def find_mode(
    log_density: LogDensity, guess: NormalApproximation, *, step: float
) -> tuple[NormalApproximation, bool]:
    """Climb by Newton's method; return the mode with its curvature, and whether it settled.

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
        along_line = log_density(point + _STEP_LENGTHS[:, None] * move)
        point = point + _STEP_LENGTHS[along_line.argmax()] * move
        root = root @ axes / np.sqrt(damped)
        gain = along_line.max() - along_line[0]
        if gain < 0.05 * step**2 and 0.2 < damped.min() <= damped.max() < 5:
            return NormalApproximation(point, root), bool(sizes.min() > 0)
    return NormalApproximation(point, root), False


def climb(
    log_density: LogDensity,
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    point: np.ndarray,
    *,
    tolerance: float = 0.01,
    flattest: float = 0.02,
) -> NormalApproximation:
    """Find the mode by Newton's method, given the gradient and minus the Hessian at a point.

    No direction is taken to have a curvature under ``flattest``.
    """
    for _ in range(_MAX_ITERATIONS):
        gradient, curvature = derivatives(point)
        sizes, axes = np.linalg.eigh(curvature)
        damped = np.maximum(np.abs(sizes), flattest)
        # A flat direction must not carry the point far off, nor hold the others back.
        move = axes @ np.clip(axes.T @ gradient / damped, -_LONGEST_MOVE, _LONGEST_MOVE)
        along_line = log_density(point + _STEP_LENGTHS[:, None] * move)
        point = point + _STEP_LENGTHS[along_line.argmax()] * move
        if not along_line.max() - along_line[0] > tolerance:
            break
    return NormalApproximation(point, axes / np.sqrt(damped))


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
    normal: NormalApproximation, count: int, df: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return draws from a multivariate t like ``normal``, and its log density up to a constant."""
    size = len(normal.centre)
    white = rng.standard_normal((count, size)) * np.sqrt(df / rng.chisquare(df, (count, 1)))
    log_density = -0.5 * (df + size) * np.log1p(np.einsum("ij,ij->i", white, white) / df)
    # The signs of eigenvectors turn on rounding, and would make the draws depend on the units.
    root: Any = np.linalg.qr(normal.root.T, mode="r")
    return normal.centre + white @ (root * np.sign(np.diag(root))[:, None]), log_density


def match_moments(
    log_density: LogDensity, normal: NormalApproximation, count: int, rng: np.random.Generator
) -> tuple[NormalApproximation, float]:
    """Move the approximation to the density's mean and covariance, by importance sampling.

    Also returns the effective share of the ``count`` draws, which is small if the fit is bad.
    """
    points, proposal = student_draws(normal, count, 5, rng)
    log_weights = log_density(points) - proposal
    weights = np.exp(log_weights - log_weights.max())
    return refitted(normal, points, weights), weights.sum() ** 2 / (weights @ weights) / count


def refitted(
    normal: NormalApproximation, points: np.ndarray, weights: np.ndarray
) -> NormalApproximation:
    """Move the approximation to the mean and the covariance of weighted points."""
    weights = weights / weights.sum()
    effective = 1 / (weights @ weights)
    # Few effective draws say little, so the old approximation keeps some weight.
    trust = effective / (effective + 2 * len(normal.centre))
    mean = weights @ points
    covariance = trust * ((points - mean).T * weights) @ (points - mean)
    covariance += (1 - trust) * normal.covariance
    centre = trust * mean + (1 - trust) * normal.centre
    return NormalApproximation(centre, np.linalg.cholesky(covariance))


def dispersed_starts(
    log_density: LogDensity, normal: NormalApproximation, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return starting points that are spread more widely than the density, but not far out."""
    size = len(normal.centre)
    offsets = 2 * rng.standard_normal((count, size)) @ normal.root.T
    floor = log_density(normal.centre[None])[0] - 4 * size - 10
    for _ in range(30):
        too_far = ~(log_density(normal.centre + offsets) > floor)
        if not too_far.any():
            break
        offsets[too_far] *= 0.7
    return normal.centre + offsets


def covariance_and_starts(
    log_density: LogDensity, mode: NormalApproximation, chains: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the density's covariance, a start for each chain, and how nearly normal it is."""
    for _ in range(4):
        mode, share = match_moments(log_density, mode, 400, rng)
        if share > 0.5:
            break
    return mode.covariance, dispersed_starts(log_density, mode, chains, rng), share
