"""The Stan program and its NumPy twin, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from studies.records import problem_of, trend_record
from tests.oracles import log_jacobian

DATA = trend_record(12, 0.1, np.random.default_rng(0)).assign(x=np.cos(np.arange(12)))
WEAK = {"location[centre]": pse.Normal(28, 9), "location[year]": pse.StudentT(4, 0.1, 2)}
PRIORS = [
    {"log_scale[Intercept]": pse.Normal(0.5, 2), "shape": pse.Normal(0.1, 0.4)},
    {"scale": pse.Gamma(3, 1.5), "shape": pse.Beta(9, 6, -0.5, 0.5)},
    {"scale": pse.Uniform(0.5, 30), "shape": pse.Fixed(0)},
    {"scale": pse.Normal(2, 3), "shape": pse.Fixed(-0.3)},
    {"scale": pse.Gamma(3, 1.5), "shape": pse.Uniform(0.1, 0.9)},
    {"scale": pse.Fixed(2.5), "shape": pse.Normal(0, 1), "location[year]": pse.Gamma(2, 3)},
    {
        "log_scale[centre]": pse.Normal(1, 1),
        "log_scale[x]": pse.Uniform(-1, 1),
        "shape": pse.Normal(0, 1),
    },
]


def stan(problem, free):
    return log_density(problem.program.executable(), problem.stan_data(), {"free": free})


@pytest.mark.parametrize("minima", [False, True])
@pytest.mark.parametrize("stated", PRIORS)
def test_log_prob_with_its_jacobian_equals_scipy(stated, minima):
    priors = WEAK | stated
    scale = "~ x" if "log_scale[x]" in priors else "~ 1"
    model = pse.GEV("y ~ year", scale=scale, minima=minima, prior=priors)
    problem = problem_of(model, DATA)
    moving = [name for name, prior in priors.items() if not isinstance(prior, pse.Fixed)]

    def parameters(free):
        reported = problem.report(problem.density.constrain(free[None])).parameters
        return {name: values[0] for name, values in reported.items()}

    def by_scipy(free):
        p, sign = parameters(free), -1 if minima else 1
        location = p["location[Intercept]"] + p["location[year]"] * DATA["year"]
        spread = np.exp(p["log_scale[Intercept]"] + p.get("log_scale[x]", 0) * DATA["x"])
        likelihood = stats.genextreme.logpdf(sign * DATA["y"], -p["shape"], sign * location, spread)
        prior = sum(priors[name].distribution().logpdf(p[name]) for name in moving)
        change = log_jacobian(lambda f: np.array([parameters(f)[name] for name in moving]), free)
        return likelihood.sum() + prior + change

    points = np.random.default_rng(1).normal(0, 0.6, (4, len(moving)))
    expected = np.array([by_scipy(free) for free in points])
    in_stan = np.array([stan(problem, free)[0] for free in points])
    np.testing.assert_allclose(in_stan - in_stan[0], expected - expected[0], rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(problem.density.log_posterior(points), in_stan, rtol=1e-10)


def test_log_prob_equals_the_mapping_written_out_by_hand():
    """Here not even the mapping comes from the package."""
    problem = problem_of(pse.GEV("y ~ year"), DATA)
    y, t = stats.zscore(DATA["y"]), stats.zscore(DATA["year"])

    def by_hand(free):
        location = problem.density.anchor + np.exp(free[2]) * free[:2]
        z = (y - location[0] - location[1] * t) / np.exp(free[2])
        low = max(-1, -1 / z.max()) if z.max() > 0 else -1
        high = min(2, -1 / z.min()) if z.min() < 0 else 2
        shape = low + (high - low) * special.expit(free[3])
        prior = stats.norm.logpdf([*location, free[2], shape], 0, [10, 10, 5, 0.5]).sum()
        jacobian = np.log(high - low) + stats.logistic.logpdf(free[3]) + 2 * free[2]
        return stats.genextreme.logpdf(z, -shape).sum() - len(y) * free[2] + prior + jacobian

    points = [*np.random.default_rng(2).normal(0, 1, (5, 4)), [-2, 0, 1, 0], [2, 0, 1, 0]]
    gaps = [stan(problem, free)[0] - by_hand(np.array(free)) for free in points]
    np.testing.assert_allclose(gaps, gaps[0], atol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e-12, -1e-7, 3e-5, -1e-4, 1e-3])
def test_value_and_gradient_are_smooth_through_the_gumbel_case(offset):
    model = pse.GEV("y ~ year", prior={"shape": pse.Uniform(-0.1, 0.1)})
    problem = problem_of(model, DATA)
    free = np.array([-0.3, 0.2, -0.2, offset])
    value, gradient = stan(problem, free)
    height = problem.density.log_posterior
    assert value == pytest.approx(height(free[None])[0], rel=1e-12)
    slopes = (height(free + 1e-5 * np.eye(4)) - height(free - 1e-5 * np.eye(4))) / 2e-5
    np.testing.assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-7)
