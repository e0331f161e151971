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


def geweke(chains: np.ndarray, first: float, last: float) -> np.ndarray:
    """Return how far each chain's early mean is from its late one, in standard errors."""
    count = chains.shape[-1]
    early = chains[..., : math.ceil(1 + first * (count - 1))]
    late = chains[..., math.floor(count - last * (count - 1)) - 1 :]
    with np.errstate(all="ignore"):  # a stretch that never moved
        error = np.sqrt(
            np.nan_to_num(_variance_of_mean(early)) + np.nan_to_num(_variance_of_mean(late))
        )
        return (early.mean(axis=-1) - late.mean(axis=-1)) / np.where(error > 0, error, np.nan)


def _variance_of_mean(x: np.ndarray) -> np.ndarray:
    """Fit autoregressions by Levinson and Durbin's recursion, and use the one of least AIC."""
    n, centred = x.shape[-1], x - x.mean(axis=-1, keepdims=True)
    lags = range(min(n - 2, int(10 * np.log10(n))) + 1)
    covariances = (
        np.array([np.vecdot(centred[..., lag:], centred[..., : n - lag]) for lag in lags]) / n
    )
    weights, variance = covariances[:0], covariances[0]
    least, result = n * np.log(variance), variance / (n - 1)
    for order in lags[1:]:
        partial = (
            covariances[order] - np.sum(weights * covariances[order - 1 : 0 : -1], axis=0)
        ) / variance
        weights, variance = (
            np.concatenate([weights - partial * weights[::-1], [partial]]),
            variance * (1 - partial**2),
        )
        aic = n * np.log(variance) + 2 * order
        result = np.where(
            aic < least, variance / (n - order - 1) / (1 - weights.sum(axis=0)) ** 2, result
        )
        least = np.fmin(aic, least)
    return result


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
