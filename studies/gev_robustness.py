"""Do default GEV fits converge on 200 records of 20 to 200 years, with shapes of -0.6 to 0.7?"""

import numpy as np

import pystanevt as pse
from studies.records import trend_record
from studies.running import conclude, converged, replicate


def one(seed: int) -> dict[str, float]:
    """Fit one random record."""
    rng = np.random.default_rng(seed)
    size, shape = int(rng.integers(20, 201)), rng.uniform(-0.6, 0.7)
    fit = pse.GEV("y ~ year").fit(trend_record(size, shape, rng), seed=seed, progress=False)
    return {
        "size": size,
        "shape": shape,
        "converged": converged(fit, 1000),
        "retried": fit.provenance["attempts"] > 1,
        "ess": fit.diagnostics.min_ess,
    }


if __name__ == "__main__":
    fits = replicate(one, range(200))
    print(f"converged: {fits['converged'].mean():.1%}; run twice: {fits['retried'].mean():.1%}")
    print(f"ESS: least {fits['ess'].min():.0f}, median {fits['ess'].median():.0f}")
    conclude(fits["converged"].mean() >= 0.99)
