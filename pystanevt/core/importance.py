"""Importance sampling from a t distribution that is fitted to the posterior, with checks."""

from dataclasses import dataclass

import numpy as np

from pystanevt.core import arviz_bridge, laplace

# Return levels live in the tail, so k is held to where the weights have a finite variance.
MAX_K = 0.5
MIN_SHARE = 0.25
_PILOT_DRAWS = 600


@dataclass(frozen=True)
class Resample:
    """Points drawn in proportion to their weights. ``ess`` counts repeated points as weights."""

    points: np.ndarray
    ess: float
    pareto_k: float

    @property
    def ok(self) -> bool:
        """Whether the weights can be trusted."""
        return self.pareto_k < MAX_K and self.ess >= MIN_SHARE * len(self.points)


def importance_sample(
    log_density: laplace.LogDensity, peak: laplace.Ellipse, count: int, rng: np.random.Generator
) -> Resample:
    """Return ``count`` points. A proposal that fails is refitted, with heavier tails."""
    proposal = laplace.match_moments(log_density, peak, _PILOT_DRAWS, rng)[0]
    for df in (7, 4, 3):
        points, log_proposal = laplace.student_draws(proposal, count, df, rng)
        log_weights, k = arviz_bridge.smoothed_weights(log_density(points) - log_proposal)
        weights = np.exp(log_weights)
        # Systematic resampling repeats each point as near to its due as can be.
        repeats = np.diff(
            np.floor(count * weights.cumsum() / weights.sum() + rng.uniform(1e-6, 1 - 1e-6)),
            prepend=0,
        ).astype(int)
        result = Resample(
            points[rng.permutation(np.repeat(np.arange(count), repeats))],
            count**2 / (repeats @ repeats),
            k,
        )
        if result.ok:
            break
        proposal = laplace.refitted(proposal, points, weights)
    return result
