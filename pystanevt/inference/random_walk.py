"""Random-walk Metropolis, moving all parameters at once or, as Gibbs does, one at a time."""

import time

import numpy as np

from pystanevt.errors import timed_out
from pystanevt.inference.mode import LogDensity

TARGET_RATES = {"metropolis": 0.25, "gibbs": 0.4}


def random_walk(
    method: str,
    log_density: LogDensity,
    starts: np.ndarray,
    covariance: np.ndarray,
    *,
    warmup: int,
    draws: int,
    thin: int,
    rng: np.random.Generator,
    timeout: float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Return points ``(chain, draw, number)``, and the acceptance rate ``(chain, move)``.

    The steps' lengths are tuned during the warm-up only, so the kept draws are a Markov chain.
    """
    chains, size = starts.shape
    if method == "metropolis":
        moves = np.linalg.cholesky(covariance).T[None] / np.sqrt(size)
    else:
        conditional_sds = 1 / np.sqrt(np.linalg.inv(covariance).diagonal())
        moves = np.eye(size)[:, :, None] * np.diag(conditional_sds)[:, None, :]
    log_lengths = np.full((len(moves), chains), np.log(2.4))
    accepted, kept = np.zeros_like(log_lengths), np.empty((chains, draws, size))
    points, log_densities = starts.copy(), log_density(starts)
    deadline = time.monotonic() + timeout
    for iteration in range(-warmup, draws * thin):
        if time.monotonic() > deadline:
            raise timed_out(timeout)
        steps = rng.standard_normal((chains, size)) @ moves * np.exp(log_lengths)[..., None]
        for move, barriers in enumerate(rng.standard_exponential((len(moves), chains))):
            proposed = log_density(points + steps[move])
            taken = proposed - log_densities > -barriers
            points[taken] += steps[move, taken]
            log_densities[taken] = proposed[taken]
            if iteration < 0:
                damping = (iteration + warmup + 10) ** 0.7
                log_lengths[move] += (taken - TARGET_RATES[method]) / damping
            else:
                accepted[move] += taken
        if iteration >= 0:
            kept[:, iteration // thin] = points
    return kept, accepted.T / (draws * thin)
