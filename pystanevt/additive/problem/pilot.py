"""A first fit of an additive model, about which its rows are reduced and its sampler starts."""

from collections.abc import Callable

import numpy as np

from pystanevt.additive.problem.density import CoefficientPrior, Density
from pystanevt.additive.problem.moments import Gaps, moments
from pystanevt.errors import InputError
from pystanevt.inference.parameters import ParameterTable

_ROUNDS = 8
_FIRST_LOG_SIGMA = -1.5
# Moments that have shrunk by more than this have lost too many digits, and are summed again.
_SHRINKAGE = 1e-6
_NO_NOISE = 1e-13


def reduce_rows(
    rows: Callable[[slice], np.ndarray],
    steps: np.ndarray,
    prior: CoefficientPrior,
    table: ParameterTable,
) -> tuple[Density, np.ndarray]:
    """Return the density and a guess at its parameters. ``rows`` gives columns, then response.

    The guess alternates between the coefficients and the variances, as Fellner and Schall did.
    """
    count, width = len(steps), len(prior.mean)
    gaps = Gaps.of(steps)
    pilot, bounds = np.zeros(width), table.bounds

    def about_pilot(part: slice) -> np.ndarray:
        z = rows(part)
        z[:, -1] -= z[:, :-1] @ pilot
        return z

    sums = moments(about_pilot, width + 1, steps, gaps)
    summed_at = sums[:, -1, -1].sum()
    rho_at, guess = table.place("rho"), np.zeros((1, len(table.parameters)))
    guess[0, table.place("log_sigma")] = _FIRST_LOG_SIGMA
    guess, rhos = np.clip(guess, *bounds), _candidates(gaps, *bounds[:, rho_at])
    for _ in range(_ROUNDS):
        density = Density(sums, gaps, count, pilot, prior, table)
        # The last pivot is not needed here, and may be lost to rounding while the pilot is far off.
        heaviest = gaps.moment_weights(guess[:, rho_at]).max()
        density.moments[0, -1, -1] += 1e-3 * density.moments[:, -1, -1].sum() * heaviest
        better = density.coefficients(guess, np.zeros((1, width)))[0]
        shift = np.eye(width + 1)
        shift[:-1, -1], pilot = pilot - better, better
        sums = shift.T @ sums @ shift
        if sums[:, -1, -1].sum() < _SHRINKAGE * summed_at:
            sums = moments(about_pilot, width + 1, steps, gaps)
            summed_at = sums[:, -1, -1].sum()
        if summed_at < count * _NO_NOISE**2:
            raise InputError("The covariates give the response exactly, so it has no noise to fit.")

        freedom = density.degrees_of_freedom(guess)[0]
        squares = gaps.moment_weights(rhos) @ sums[:, -1, -1]
        misfit = count * np.log(squares) + np.log1p(-(gaps.correlations(rhos) ** 2)) @ density.pairs
        best = misfit.argmin()
        variance = squares[best] / max(count - freedom.sum(), count / 4)
        members = prior.in_smooth[:, table.slices["log_smooth_sd"]]
        smooth_variances = pilot**2 @ members / np.maximum(freedom @ members, 1e-6)
        # A smooth that the data do not need would shrink for ever.
        variances = np.append(variance, np.maximum(smooth_variances, variance / count))
        guess = np.clip(np.append(rhos[best], np.log(variances) / 2), *bounds)[None]
    symmetric = (sums + sums.swapaxes(1, 2)) / 2
    return Density(symmetric, gaps, count, pilot, prior, table), guess[0]


def _candidates(gaps: Gaps, low: float, high: float) -> np.ndarray:
    """Return values of rho whose correlation times span those that the gaps can show."""
    sizes = gaps.sizes if len(gaps.sizes) else np.ones(1)
    positive = np.exp(-1 / np.geomspace(max(sizes.min() / 4, 0.05), 1e5 * sizes.max(), 200))
    margin = 1e-9 * (high - low)
    return np.clip(np.append(-positive, positive), low + margin, high - margin)
