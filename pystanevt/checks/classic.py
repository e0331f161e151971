"""The classic tests of convergence, on plain arrays. Tests hold them equal to R's coda."""

import itertools
import math

import numpy as np
import scipy


def gelman_rubin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the potential scale reduction of ``(chain, draw, parameter)``, and its 97.5% limit.

    This is Gelman and Rubin's (1992), with the degrees of freedom of Brooks and Gelman (1998).
    """
    m, n = values.shape[:2]
    means, variances = values.mean(axis=1), values.var(axis=1, ddof=1)
    spreads = (means - means.mean(axis=0)) ** 2
    within, between = variances.mean(axis=0), spreads.sum(axis=0) / (m - 1)
    a, b = 1 - 1 / n, 1 + 1 / m
    within_error = variances.var(axis=0, ddof=1) / m
    link = np.sum((variances - within) * spreads, axis=0) / (m - 1) / m
    pooled_error = a**2 * within_error + 2 * (b * between) ** 2 / (m - 1) + 2 * a * b * link
    freedom = 2 * (a * within + b * between) ** 2 / pooled_error
    upper = scipy.special.fdtri(m - 1, 2 * within**2 / within_error, 0.975)
    estimate, limit = (
        np.sqrt((freedom + 3) / (freedom + 1) * (a + f * b * between / within)) for f in (1, upper)
    )
    return estimate, limit


def geweke(chain: np.ndarray, first: float, last: float) -> float:
    """Return the difference between the means of a chain's start and end, in standard errors."""
    span = len(chain) - 1
    early, late = (
        chain[: math.ceil(1 + first * span)],
        chain[math.floor(len(chain) - last * span) - 1 :],
    )
    error = np.sqrt(_variance_of_mean(early) + _variance_of_mean(late))
    return float((early.mean() - late.mean()) / error) if error else np.nan


def _variance_of_mean(x: np.ndarray) -> float:
    """Fit autoregressions by Levinson and Durbin's recursion, and use the one of least AIC."""
    n, centred = len(x), x - x.mean()
    covariances = (
        np.array(
            [
                centred[lag:] @ centred[: n - lag]
                for lag in range(min(n - 2, int(10 * np.log10(n))) + 1)
            ]
        )
        / n
    )
    if not covariances[0] > 0:
        return 0.0
    weights, variance = np.empty(0), covariances[0]
    fits = [(n * np.log(variance), variance / (n - 1))]
    for order in range(1, len(covariances)):
        partial = (covariances[order] - weights @ covariances[order - 1 : 0 : -1]) / variance
        weights, variance = (
            np.append(weights - partial * weights[::-1], partial),
            variance * (1 - partial**2),
        )
        fits.append(
            (
                n * np.log(variance) + 2 * order,
                variance / (n - order - 1) / (1 - weights.sum()) ** 2,
            )
        )
    return min(fits)[1]


def independent_length(quantile: float, accuracy: float, probability: float) -> float:
    """Return the independent draws that would settle a quantile's probability so well."""
    return quantile * (1 - quantile) * (scipy.special.ndtri((1 + probability) / 2) / accuracy) ** 2


def raftery_lewis(
    chain: np.ndarray, quantile: float, accuracy: float, probability: float
) -> tuple[float, float, float]:
    """Return the thinning, burn-in and total length that Raftery and Lewis (1992) ask for."""
    below = (chain <= np.quantile(chain, quantile)).astype(int)
    thin = next(k for k in itertools.count(1) if _first_order(below[::k]))
    states = below[::thin]
    moves = np.bincount(2 * states[:-1] + states[1:], minlength=4).reshape(2, 2)
    with np.errstate(all="ignore"):
        down, up = np.fliplr(moves).diagonal() / moves.sum(axis=1)
        mixing = down + up
        burn_in = np.ceil(np.log(0.001 * mixing / max(down, up)) / np.log(abs(1 - mixing)))
        kept = np.ceil(
            independent_length(down / mixing, accuracy, probability) * (2 - mixing) / mixing
        )
    return thin, thin * burn_in, thin * (burn_in + kept)


def _first_order(states: np.ndarray) -> bool:
    """Say whether BIC prefers a first-order chain of zeros and ones to a second-order one."""
    if len(states) < 4:
        return True
    triples = np.bincount(4 * states[:-2] + 2 * states[1:-1] + states[2:], minlength=8).reshape(
        2, 2, 2
    )
    expected = (
        triples.sum(axis=2, keepdims=True)
        * triples.sum(axis=0)
        / np.maximum(triples.sum(axis=(0, 2)), 1)[:, None]
    )
    return bool(scipy.special.rel_entr(triples, expected).sum() < np.log(len(states) - 2))
