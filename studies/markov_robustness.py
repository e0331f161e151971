"""Is there any divergence under the RBF prior at K = 5, 11 and 30, with 20% missing?"""

import itertools

import numpy as np

import pystanevt as pse
from studies.running import conclude, replicate


def one(case: tuple[int, int]) -> dict[str, float]:
    """Simulate 200 steps from a prior draw; sample the prior and the posterior with NUTS."""
    seed, size = case
    model = pse.MarkovChain(range(size), prior=pse.rbf_prior(size))
    whole = model.sequences(np.eye(size), 2).data
    prior = model.sample_prior(whole, seed=seed, method="nuts", progress=False)
    data = pse.make_missing(prior.sequences(200, seed=seed).data, "state", 0.2, seed=seed)
    fit = model.fit(data, seed=seed, progress=False)
    return {
        "K": size,
        "fits": 1,
        "prior_divergences": prior.diagnostics.divergences,
        "divergences": fit.diagnostics.divergences,
        "passed_checks": fit.diagnostics.ok,
        "run_twice": fit.provenance["attempts"] > 1,
    }


if __name__ == "__main__":
    cases = [*itertools.product(range(20), (5, 11)), *itertools.product(range(3), [30])]
    totals = replicate(one, cases).groupby("K").sum()
    print(totals.to_string())
    conclude(not totals[["prior_divergences", "divergences"]].any(axis=None))
