"""Importance sampling from a t distribution that is fitted to the posterior, with checks."""

from dataclasses import dataclass

import numpy as np

from pystanevt.inference import arviz_bridge, mode

# Return levels live in the tail, so k is held to where the weights have a finite variance.
MAX_K = 0.5
MIN_SHARE = 0.25
_PILOT_DRAWS = 600
_SHARE_WANTED, _MOST_FOR_EACH = 0.4, 3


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
    log_density: mode.LogDensity,
    at_mode: mode.NormalApproximation,
    count: int,
    rng: np.random.Generator,
) -> Resample:
    """Return ``count`` points. A proposal that fails is refitted, with heavier tails.

    If it fails for want of effective draws, as it may with many parameters, more are proposed.
    """
    proposal = mode.match_moments(log_density, at_mode, _PILOT_DRAWS, rng)[0]
    proposed = count
    for df in (7, 4, 3):
        points, log_proposal = mode.student_draws(proposal, proposed, df, rng)
        log_weights, k = arviz_bridge.smoothed_weights(log_density(points) - log_proposal)
        weights = np.exp(log_weights)
        # Systematic resampling repeats each point as nearly in proportion to its weight as can be.
        repeats = np.diff(
            np.floor(count * weights.cumsum() / weights.sum() + rng.uniform(1e-6, 1 - 1e-6)),
            prepend=0,
        ).astype(int)
        result = Resample(
            points[rng.permutation(np.repeat(np.arange(proposed), repeats))],
            count**2 / (repeats @ repeats),
            k,
        )
        if result.ok:
            break
        proposal = mode.refitted(proposal, points, weights)
        enough = _SHARE_WANTED * count * proposed * (weights @ weights) / weights.sum() ** 2
        proposed = int(np.clip(enough, count, _MOST_FOR_EACH * count))
    return result
