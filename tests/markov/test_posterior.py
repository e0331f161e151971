"""The chain's posterior against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from pystanevt.backend.programs import program
from studies.records import problem_of
from tests.oracles import assert_same_quantiles

# Rain on Alofi in three classes (Avery and Henderson, 1999).
ALOFI = np.array([[362, 126, 60], [136, 90, 68], [50, 79, 124]])
PAIRS = pd.DataFrame(
    [
        (0, 0, 1, 4),
        (0, 1, 1, 2),
        (1, 2, 1, 1),
        (2, 2, 1, 3),
        (0, 2, 2, 2),
        (1, 0, 3, 1),
        (2, 1, 7, 2),
    ],
    columns=["from", "to", "gap", "count"],
)


def log_likelihood(matrices, pairs):
    return sum(
        count * np.log(np.linalg.matrix_power(matrices, gap)[..., origin, destination])
        for origin, destination, gap, count in pairs.to_numpy()
    )


def weighted_matrices(prior, pairs, rng, size=200_000):
    """Dirichlet draws given the single steps, weighted by the moves across gaps."""
    concentration, single = prior.astype(float), pairs.query("gap == 1")
    concentration[single["from"], single["to"]] += single["count"]
    matrices = np.stack([rng.dirichlet(row, size) for row in concentration], axis=1)
    with np.errstate(divide="ignore"):
        weights = np.exp(log_likelihood(matrices, pairs.query("gap > 1")))
    return matrices, weights / weights.sum()


@pytest.mark.parametrize(("method", "ran"), [("auto", "exact"), ("nuts", "nuts")])
def test_without_gaps_each_cell_is_beta(method, ran):
    fit = pse.MarkovChain(range(3), prior=1).fit(pd.DataFrame(ALOFI), seed=1, method=method)
    own = (ALOFI + 1).ravel()
    law, summary = stats.beta(own, (ALOFI + 1).sum(axis=1).repeat(3) - own), fit.summary()
    assert fit.method == ran
    assert (np.abs(summary["mean"] - law.mean()) < 4 * summary["mcse"]).all()
    for name, probability in [("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)]:
        error = np.sqrt(probability * (1 - probability) / summary["ess_tail"])
        assert (np.abs(law.cdf(summary[name]) - probability) < 4 * error).all()


@pytest.mark.parametrize("prior", [np.ones((3, 3)), pse.rbf_prior(3)], ids=["uniform", "rbf"])
def test_with_gaps_nuts_matches_importance_sampling(prior):
    fit = pse.MarkovChain(range(3), prior=prior).fit(PAIRS, seed=1)
    matrices, weights = weighted_matrices(prior, PAIRS, np.random.default_rng(0))
    assert fit.method == "nuts"
    draws, ess = fit.draws().to_numpy(), fit.diagnostics.min_ess
    assert_same_quantiles(draws, ess, matrices.reshape(-1, 9), weights)


def test_a_move_that_the_gaps_show_well_is_sampled_whole():
    pairs = pd.DataFrame({"from": [0, 0, 1, 1], "to": [0, 1, 0, 1], "count": [80, 20, 2, 28]})
    pairs = pairs.assign(gap=3)[PAIRS.columns]
    pairs.loc[4] = 0, 0, 1, 1
    model, prior = pse.MarkovChain(range(2)), np.array([[2.5, 0.5], [0.5, 2.5]])
    assert problem_of(model, pairs).small.tolist() == [False, False, True, False]
    fit = model.fit(pairs, seed=1)
    matrices, weights = weighted_matrices(prior, pairs, np.random.default_rng(0))
    draws, ess = fit.draws().to_numpy(), fit.diagnostics.min_ess
    assert_same_quantiles(draws, ess, matrices.reshape(-1, 4), weights)


def test_the_program_equals_scipy():
    problem = problem_of(pse.MarkovChain(range(3), prior=pse.rbf_prior(3)), PAIRS)
    shapes, rng = problem.concentration.ravel(), np.random.default_rng(0)
    small, differences = shapes < 1, []
    for _ in range(3):
        gammas, exponentials = rng.normal(size=9), rng.normal(size=small.sum())
        weights = gammas.copy()
        weights[small] -= np.exp(exponentials) / shapes[small]
        expected = (
            stats.loggamma(shapes + small).logpdf(gammas).sum()
            + stats.loggamma(1).logpdf(exponentials).sum()
            + log_likelihood(special.softmax(weights.reshape(3, 3), axis=1), PAIRS.query("gap > 1"))
        )
        point = {"log_gamma": gammas, "log_exponential": exponentials}
        found, _ = log_density(program("markov").executable(), problem.stan_data(), point)
        differences.append(found - expected)
    assert np.ptp(differences) < 1e-8


@pytest.mark.parametrize("size", [5, 11])
def test_the_rbf_prior_gives_no_divergence(size):
    model = pse.MarkovChain(range(size), prior=pse.rbf_prior(size))
    prior = model.sample_prior(PAIRS, seed=1, method="nuts")
    data = pse.make_missing(prior.sequences(200, seed=1).data, "state", 0.2, seed=1)
    assert prior.diagnostics.divergences == model.fit(data, seed=1).diagnostics.divergences == 0
    assert (
        np.abs(prior.draws().mean().to_numpy() - pse.rbf_prior(size).ravel() / size).max() < 0.015
    )


def test_rbf_rows_weigh_alpha_times_k_and_keep_their_floor():
    prior = pse.rbf_prior(7, alpha=2, length_scale=1.5, floor=0.05)
    np.testing.assert_allclose(prior.sum(axis=1), 14)
    np.testing.assert_allclose((prior[3, 4] - 0.05) / (prior[3, 3] - 0.05), np.exp(-1 / 4.5))


def test_an_underflow_never_forbids_a_move():
    leap = pd.DataFrame({"from": [0], "to": [44]})
    fit = pse.MarkovChain(range(45), prior=pse.rbf_prior(45)).fit(leap, seed=1, draws=50)
    assert (fit.draws() > 0).all(axis=None)
    assert fit.transition_matrix().loc[0, 44] == pytest.approx(1 / 46)


def test_the_lpd_of_a_rare_move_is_its_exact_value():
    prior, rare = pse.rbf_prior(8), pd.DataFrame({"from": [0], "to": [7]})
    model = pse.MarkovChain(range(8), prior=prior)
    exact = model.fit(PAIRS.query("gap == 1"), seed=1).score(rare)["lpd"].item()
    assert exact == pytest.approx(np.log(prior[0, 7] / 14))
    # A gap can hide a few more moves out of state 0, and hardly ever the rare one.
    assert exact - 0.5 < model.fit(PAIRS, seed=1).score(rare)["lpd"].item() < exact


def test_a_leap_across_a_gap_is_never_called_fine():
    states = [1, 1, 2, 1, 0, 1, None, 10, 10, 9, 10]
    data = pd.DataFrame({"time": range(11), "state": states})
    with pytest.warns(pse.ConvergenceWarning, match=r"floor=0\.05"):
        pse.MarkovChain(range(11), prior=pse.rbf_prior(11)).fit(data, seed=1, draws=200)
    floored = pse.MarkovChain(range(11), prior=pse.rbf_prior(11, floor=0.05))
    assert floored.fit(data, seed=1).diagnostics.ok


def test_only_even_gaps_are_a_problem():
    data = pd.DataFrame({"time": range(0, 40, 2), "state": list("aaabbbaabbbbaaaabbba")})
    assert pse.MarkovChain(["a", "b"]).fit(data, seed=1).diagnostics.ok
    with pytest.warns(pse.ConvergenceWarning, match="multiple of 2 steps.*not identified"):
        pse.MarkovChain(["a", "b"], step=1).fit(data, seed=1)


def test_a_second_run_keeps_a_large_metric():
    # Learning it afresh from a short warm-up made a fit of 11 states a hundred times slower.
    data = pd.DataFrame({"time": range(5), "state": [1, 1, None, 2, 2]})
    with pytest.warns(pse.ConvergenceWarning):
        fit = pse.MarkovChain(range(8)).fit(data, seed=1, draws=20)
    assert (fit.provenance["attempts"], fit.provenance["learn_metric"]) == (2, False)
