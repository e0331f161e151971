"""The Stan program and its NumPy twin, against a dense multivariate normal."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from pystanevt.backend.programs import program
from studies.records import problem_of
from tests.oracles import assert_same_quantiles, importance_sample, log_jacobian

GAPS = {
    "few": lambda rng, size: rng.choice([1, 1, 2, 5], size),
    "fractional": lambda rng, size: rng.choice([1, 1, 0.5, 2.7], size),
    "many whole": lambda rng, size: np.where(rng.random(size) < 0.4, 1, rng.integers(1, 90, size)),
    "many fractional": lambda rng, size: rng.lognormal(0, 2, size),
}


def panel(gaps="few", size=90):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(list("abc"), size // 3), "x": rng.uniform(size=size)})
    table["t"] = GAPS[gaps](rng, size).cumsum()
    table["y"] = 50 + 3 * np.sin(5 * table["x"]) + (table["id"] == "b") + rng.normal(size=size)
    return table


class Dense:
    """The model written out with an n x n covariance, in the data's units."""

    def __init__(self, problem):
        self.problem, record, mean = problem, problem.prepared.record, problem.prepared.mean
        self.x, self.y = mean.unit * mean.columns(record.frame), problem.prepared.y - mean.origin
        t, series = record.timeline.positions, record.timeline.series
        self.apart = np.where(series == series[:, None], np.abs(t - t[:, None]), np.inf)

    def parts(self, p):
        design, unit = self.problem.prepared.mean.design, self.problem.prepared.mean.unit
        centre, sds = np.zeros(design.width), np.full(design.width, 2.5)
        for at, c in enumerate(self.problem.prepared.mean.parameters):
            if c.name in self.problem.prepared.stated:
                value, sd = (*vars(c.prior).values(), 0)[:2]
                centre[at], sds[at] = (value - c.shift) / c.stretch, sd / c.stretch
        for basis, block in zip(design.bases, design.blocks, strict=True):
            sds[block] = p[f"smooth_sd[{basis.name}]"] / unit
        return centre, np.diag(sds**2), p["sigma"] ** 2 * p["rho"] ** self.apart

    def log_density(self, p):
        centre, prior, errors = self.parts(p)
        root = linalg.cholesky(errors + self.x @ prior @ self.x.T, lower=True)
        white = linalg.solve_triangular(root, self.y - self.x @ centre, lower=True)
        return stats.norm.logpdf(white).sum() - np.log(root.diagonal()).sum()


def parameters(problem, free):
    rho, *logs = problem.density.constrain(free[None])[0][0]
    names = [c.name for c in problem.table.parameters]
    rho **= 1 / problem.gap
    return dict(zip(names, [rho, *(problem.prepared.mean.unit * np.exp(logs))], strict=True))


@pytest.mark.parametrize(
    ("formula", "gaps", "options", "tolerance"),
    [
        ("y ~ x", "few", {}, 1e-6),
        ("y ~ s(x, k=6) + s(id, bs='re')", "few", {}, 1e-6),
        ("y ~ s(x, k=5, by=id)", "fractional", {}, 1e-6),
        ("y ~ s(x, bs='cc', period=1.2)", "few", {"rho": -0.4}, 1e-6),
        ("y ~ s(x)", "many whole", {}, 2e-3),
        ("y ~ s(x)", "many fractional", {}, 2e-3),
        (
            "y ~ id + s(x)",
            "few",
            {
                "prior": {
                    "beta[centre]": pse.Normal(45, 3),
                    "beta[id=b]": pse.Fixed(1.5),
                    "beta[s(x)]": pse.Normal(-1, 0.5),
                    "rho": pse.Beta(2, 3),
                    "sigma": pse.Uniform(0.2, 9),
                    "smooth_sd[s(x)]": pse.Gamma(2, 1),
                }
            },
            1e-6,
        ),
    ],
)
def test_log_prob_equals_a_dense_normal(formula, gaps, options, tolerance):
    model = pse.GaussianAR1(formula, time="t", series="id", step=1, **options)
    problem = problem_of(model, panel(gaps))
    density, dense = problem.density, Dense(problem)
    moving = [c for c in problem.prepared.table.parameters if not c.fixed]

    def by_scipy(free):
        p = parameters(problem, free)
        prior = sum(c.prior.distribution().logpdf(p[c.name]) for c in moving)
        change = log_jacobian(
            lambda f: np.array([parameters(problem, f)[c.name] for c in moving]), free
        )
        return dense.log_density(p) + prior + change

    points = np.random.default_rng(1).normal(-0.5, 1, (4, len(moving)))
    points[:2, 0] = 3, -2
    data, executable = density.stan_data(prior_only=False), program("gaussian_ar1").executable()
    in_stan = np.array([log_density(executable, data, {"free": free})[0] for free in points])
    expected = np.array([by_scipy(free) for free in points])
    np.testing.assert_allclose(
        in_stan - in_stan[0], expected - expected[0], atol=tolerance, rtol=tolerance / 100
    )
    np.testing.assert_allclose(density.log_posterior(points), in_stan, rtol=1e-9)


def test_coefficients_given_the_variances_match_the_closed_form():
    model = pse.GaussianAR1("y ~ s(x, k=6) + s(id, bs='re')", time="t", series="id")
    problem = problem_of(model, panel())
    free, dense = np.array([1.0, -1, -0.5, -2]), Dense(problem)
    _, prior, errors = dense.parts(parameters(problem, free))
    information = dense.x.T @ np.linalg.solve(errors, dense.x)
    covariance = np.linalg.inv(information + np.linalg.inv(prior))
    mean = covariance @ dense.x.T @ np.linalg.solve(errors, dense.y)
    theta = np.tile(problem.density.constrain(free[None])[0], (len(mean) + 1, 1))
    centre, *moved = problem.density.coefficients(theta, np.eye(len(mean) + 1, len(mean), -1))
    np.testing.assert_allclose(centre, mean, atol=1e-9)
    np.testing.assert_allclose((moved - centre).T @ (moved - centre), covariance, atol=1e-9)
    freedom = problem.density.degrees_of_freedom(theta[:1])[0]
    np.testing.assert_allclose(freedom, np.diag(covariance @ information), atol=1e-8)


def test_the_posterior_matches_an_importance_sampler():
    model, data = pse.GaussianAR1("y ~ s(x, k=6)", time="t", series="id"), panel(size=30)
    fit, dense = model.fit(data, seed=1), Dense(problem_of(model, data))
    names = ["rho", "sigma", "smooth_sd[s(x)]"]
    priors = [fit.priors.loc[name, "prior"].distribution() for name in names]

    def height(points):
        inside = (np.abs(points[:, 0]) < 1) & (np.abs(points[:, 1:]) < 7).all(axis=1)
        values = np.column_stack([points[:, 0], np.exp(points[:, 1:])])
        heights = np.full(len(points), -np.inf)
        heights[inside] = [
            dense.log_density(dict(zip(names, v, strict=True))) for v in values[inside]
        ]
        return (
            heights
            + sum(p.logpdf(v) for p, v in zip(priors, values.T, strict=True))
            + points[:, 1:].sum(1)
        )

    draws = fit.draws(names).to_numpy(copy=True)
    draws[:, 1:] = np.log(draws[:, 1:])
    oracle = importance_sample(height, draws, np.random.default_rng(0), 8000)
    assert_same_quantiles(draws, fit.diagnostics.min_ess, *oracle)


def test_chunks_do_not_change_the_density(monkeypatch):
    def heights():
        model = pse.GaussianAR1("y ~ s(x)", time="t", series="id")
        return problem_of(model, panel()).density.log_posterior(np.eye(3))

    def by_sevens(count, *_):
        return (slice(start, min(start + 7, count)) for start in range(0, count, 7))

    whole = heights()
    monkeypatch.setattr("pystanevt.additive.problem.moments.chunks", by_sevens)
    np.testing.assert_allclose(heights(), whole, rtol=1e-12)
