"""Seeded arrays, for which the tests store what R gave."""

import numpy as np
from scipy import stats

from studies.records import ar1_errors


def sticky_chains():
    """Three chains of two parameters. The second mixes slowly, and its chains disagree."""
    rng = np.random.default_rng(1)
    values = np.array([[ar1_errors(2000, rho, rng) for rho in (0.3, 0.93)] for _ in range(3)])
    values[:, 1] += [[0], [0.3], [0.8]]
    return values.swapaxes(1, 2)


def log_likelihood():
    """(observation, draw) for a normal model; the last observation is an outlier."""
    rng = np.random.default_rng(2)
    y = np.append(rng.normal(size=19), 4.5)
    sd = np.sqrt(19 * y.var(ddof=1) / rng.chisquare(19, 2000))
    return stats.norm.logpdf(y[:, None], rng.normal(y.mean(), sd / np.sqrt(20)), sd)
