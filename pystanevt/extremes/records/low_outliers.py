"""The multiple Grubbs-Beck test of Bulletin 17C, after Cohn and others (2013)."""

import numpy as np
import scipy

# The levels of the sweep out from the median, and of the sweep in from the smallest flood.
_OUTWARD, _INWARD = 0.005, 0.1
_NODES = 200
_LOG_OF_ZERO = -8.0
LEAST_FLOODS = 10


def low_flood_threshold(flows: np.ndarray) -> float | None:
    """Return the least flood that is kept, if any smaller ones are potentially influential."""
    ordered = np.sort(flows)
    with np.errstate(divide="ignore"):
        logs = np.maximum(np.log10(ordered), _LOG_OF_ZERO)
    ranks = np.arange(1, len(logs) // 2 + 1)
    statistics = [(logs[r - 1] - logs[r:].mean()) / (logs[r:].std(ddof=1) or np.inf) for r in ranks]
    chances = p_values(np.array(statistics), ranks, len(logs))
    outward = ranks[chances < _OUTWARD].max(initial=0)
    inward = np.append(chances < _INWARD, False).argmin()
    # A zero has no logarithm, so it is always a low flood.
    count = max(outward, inward, np.sum(ordered == 0))
    return float(ordered[count]) if count else None


def p_values(statistics: np.ndarray, ranks: np.ndarray, size: int) -> np.ndarray:
    """Return the chance that the r-th of some normal values lies so many sds under the larger ones.

    Given that value, the larger ones are a truncated normal sample, whose mean and sd give a
    noncentral t. The result is its average over that value's own distribution.
    """
    points, weights = np.polynomial.legendre.leggauss(_NODES)
    rank, statistic = ranks[:, None], statistics[:, None]
    cut = scipy.special.ndtri(scipy.special.betaincinv(rank, size + 1 - rank, (points + 1) / 2))
    kept, hazard = size - rank, scipy.stats.norm.pdf(cut) / scipy.special.ndtr(-cut)
    mean, second = hazard, 1 + cut * hazard
    third, fourth = 2 * mean + cut**2 * hazard, 3 * second + cut**3 * hazard
    variance, skew = second - mean**2, third - 3 * mean * second + 2 * mean**3
    peak = fourth - 4 * third * mean + 6 * second * mean**2 - 3 * mean**4

    # The sample's variance is taken to be gamma, and its mean to be linear in its sd.
    shape = variance**2 * kept / (peak - variance**2 + 2 * variance**2 / (kept - 1))
    sd = np.sqrt(variance / shape) * scipy.special.poch(shape, 0.5)
    covariance = skew / kept / (2 * sd)
    slope = covariance / (variance - sd**2)
    rest = np.sqrt(np.maximum(variance / kept - slope * covariance, 1e-12))
    beyond = -np.sqrt(variance) * (statistic + slope) / rest
    chances = scipy.stats.nct.sf(beyond, 2 * shape, (mean - slope * sd - cut) / rest)
    return np.nan_to_num(chances) @ weights / 2
