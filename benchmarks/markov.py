"""The Markov chain against a plain Stan program, and against pandas on a long panel."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import pystanevt as pse
from benchmarks.measure import Row, best_seconds, ess_rate, fit_draws
from benchmarks.peers import plain_stan_rate
from studies.records import banded_matrix, chain_record


def _compare(case: str, data: pd.DataFrame, prior: np.ndarray, target: float, repeats: int) -> Row:
    model = pse.MarkovChain(range(len(prior)), prior=prior)
    counts = model.fit(data, seed=0, progress=False).counts().stack()
    gap, origin, destination, count = counts[counts > 0].reset_index().to_numpy().T
    ours = ess_rate(lambda seed: model.fit(data, seed=seed, progress=False), fit_draws, repeats)
    stan = {"K": len(prior), "prior": prior, "N": len(gap), "gap": gap, "count": count}
    stan |= {"origin": origin + 1, "destination": destination + 1}
    plain = plain_stan_rate("plain_markov", lambda seed: stan, ["p"], repeats)
    return Row(case, "ESS/CPU s", ours, "plain Stan", plain, target)


def _panel(rng: np.random.Generator) -> Row:
    ids, times = np.divmod(rng.permutation(1_000_000), 100)
    panel = pd.DataFrame({"id": ids, "time": times, "state": rng.integers(5, size=len(ids))})

    def cross_tabulate() -> pd.DataFrame:
        ordered = panel.sort_values(["id", "time"], ignore_index=True)
        return pd.crosstab(ordered.groupby("id")["state"].shift(), ordered["state"])

    ours = best_seconds(lambda: pse.MarkovChain(range(5), series="id").fit(panel, seed=1), 3)
    case = "Chain, a shuffled panel of a million rows"
    return Row(case, "s", ours, "pandas sort and crosstab", best_seconds(cross_tabulate, 3), 1 / 3)


def rows() -> Iterator[Row]:
    """Yield the comparisons."""
    rng = np.random.default_rng(1)
    short = chain_record(rng.dirichlet(np.ones(5), 5), np.arange(200), rng).sample(
        160, random_state=1
    )
    yield _compare("Chain, K = 5, 20% of 200 missing, uniform", short, np.ones((5, 5)), 2, 5)
    # Data from the uniform prior fill nearly every cell, which hides the RBF's tiny concentrations.
    yield _compare("The same data, RBF prior", short, pse.rbf_prior(5), np.nan, 3)
    times = np.minimum(rng.geometric(0.4, 20_001), 14).cumsum()
    long = chain_record(banded_matrix(11, rng), times, rng)
    yield _compare("Chain, K = 11, 20,000 moves, gaps to 14", long, np.ones((11, 11)), 10, 1)
    paused = chain_record(banded_matrix(5, rng), np.append(np.arange(160), 5159), rng)
    yield _compare("Chain, K = 5, one gap of 5,000", paused, np.ones((5, 5)), 300, 1)
    yield _panel(rng)
    rng = np.random.default_rng(2)
    drawn = chain_record(np.array([*map(rng.dirichlet, pse.rbf_prior(5))]), np.arange(200), rng)
    case = "Chain, K = 5, 20% of 200 missing, data and fit from the RBF prior"
    yield _compare(case, drawn.sample(160, random_state=1), pse.rbf_prior(5), 200, 3)
