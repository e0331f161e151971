"""A first fit of an additive model, about which its rows are reduced and its sampler starts."""

from collections.abc import Callable

import numpy as np

from pystanevt.additive.density import CoefficientPrior, Density
from pystanevt.additive.moments import Gaps, moments
from pystanevt.core.coordinates import Coordinate
from pystanevt.errors import InputError

_ROUNDS = 8
# Moments that have shrunk by more than this have lost too many digits, and are summed again.
_SHRINKAGE = 1e-6
_NO_NOISE = 1e-13


def reduce_rows(
    rows: Callable[[slice], np.ndarray],
    steps: np.ndarray,
    prior: CoefficientPrior,
    coordinates: list[Coordinate],
    omit: int | None,
) -> tuple[Density, np.ndarray]:
    """Return the density and a first guess at theta. ``rows`` gives columns, then the response.

    The guess alternates between the coefficients and the variances, as Fellner and Schall did.
    """
    count, width = len(steps) - (omit is not None), len(prior.mean)
    if omit is not None:
        steps = np.where(np.arange(len(steps)) == omit, np.inf, steps)
    gaps = Gaps.of(steps)
    pilot, bounds = np.zeros(width), np.array([coordinate.bounds for coordinate in coordinates]).T

    def about_pilot(part: slice) -> np.ndarray:
        z = rows(part)
        z[:, -1] -= z[:, :-1] @ pilot
        return z

    def summed() -> np.ndarray:
        sums = moments(about_pilot, width + 1, steps, gaps)
        if omit is not None:  # the row now starts a series, and only its own density is taken away
            sums[0] -= np.outer(*about_pilot(slice(omit, omit + 1))[[0, 0]])
        return sums

    sums = summed()
    summed_at = sums[:, -1, -1].sum()
    theta = np.clip(np.append([0, -1.5], np.zeros(len(coordinates) - 2)), *bounds)[None]
    rhos = _candidates(gaps, *bounds[:, 0])
    for _ in range(_ROUNDS):
        density = Density(sums, gaps, count, pilot, prior, coordinates)
        # The last pivot is not needed here, and may be lost to rounding while the pilot is far off.
        density.moments[0, -1, -1] += (
            1e-3 * density.moments[:, -1, -1].sum() * gaps.moment_weights(theta[:, 0]).max()
        )
        better = density.coefficients(theta, np.zeros((1, width)))[0]
        shift = np.eye(width + 1)
        shift[:-1, -1], pilot = pilot - better, better
        sums = shift.T @ sums @ shift
        if sums[:, -1, -1].sum() < _SHRINKAGE * summed_at:
            sums = summed()
            summed_at = sums[:, -1, -1].sum()
        if summed_at < count * _NO_NOISE**2:
            raise InputError("The covariates give the response exactly, so it has no noise to fit.")

        freedom = density.degrees_of_freedom(theta)[0]
        squares = gaps.moment_weights(rhos) @ sums[:, -1, -1]
        misfit = count * np.log(squares) + np.log1p(-(gaps.correlations(rhos) ** 2)) @ density.pairs
        best = misfit.argmin()
        variance = squares[best] / max(count - freedom.sum(), count / 4)
        members = prior.in_smooth[:, 2:]
        wiggles = pilot**2 @ members / np.maximum(freedom @ members, 1e-6)
        # A smooth that the data do not need would shrink for ever.
        variances = np.append(variance, np.maximum(wiggles, variance / count))
        theta = np.clip(np.append(rhos[best], np.log(variances) / 2), *bounds)[None]
    return Density((sums + sums.swapaxes(1, 2)) / 2, gaps, count, pilot, prior, coordinates), theta[
        0
    ]


def _candidates(gaps: Gaps, low: float, high: float) -> np.ndarray:
    """Return values of rho whose correlation times span those that the gaps can show."""
    sizes = gaps.sizes if len(gaps.sizes) else np.ones(1)
    positive = np.exp(-1 / np.geomspace(max(sizes.min() / 4, 0.05), 1e5 * sizes.max(), 200))
    margin = 1e-9 * (high - low)
    return np.clip(np.append(-positive, positive), low + margin, high - margin)
