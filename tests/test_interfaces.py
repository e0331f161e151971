"""A new distribution, kernel, smooth or error process gets the answers with no other change."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import linalg, special, stats

import pystanevt as pse
from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.formula import smooths
from pystanevt.formula.smooths.base import Basis, Smooth
from pystanevt.markov.kernels.base import Kernel
from pystanevt.stored import stored
from tests import families


class NormalMaxima(Distribution):
    def variate(self, x):
        return -np.log(-special.log_ndtr((x - self.location) / self.scale))

    def value(self, variate):
        return self.location + self.scale * special.ndtri_exp(-np.exp(-variate))

    def log_pdf(self, x):
        return stats.norm.logpdf(x, self.location, self.scale)


def test_a_distribution_needs_three_methods(maxima):
    gev = pse.GEV("tmax ~ 1", blocks_per_year=3, resolution=0).fit(
        maxima[["tmax"]], seed=1, method="importance"
    )
    blocks = replace(gev.predictor.blocks, distribution=NormalMaxima)
    fit = replace(gev, predictor=replace(gev.predictor, blocks=blocks))
    normal = stats.norm(*gev.draws(["location", "scale"]).to_numpy().T)
    levels = fit.return_level(50, per_draw=True)[50]
    np.testing.assert_allclose(normal.cdf(levels) ** 3, 0.98)
    predictive = fit.return_level(50)["predictive"].item()
    assert np.mean(normal.cdf(predictive) ** 3) == pytest.approx(0.98, abs=1e-6)
    risk = fit.exceedance_risk(120, years=10)["predictive"].item()
    assert risk == pytest.approx(np.mean(1 - normal.cdf(120) ** 30))
    lpd = np.log(normal.pdf(maxima[["tmax"]].to_numpy()).mean(axis=1))
    np.testing.assert_allclose(fit.score(maxima)["lpd"], lpd)
    np.testing.assert_allclose(fit.waic().pointwise.sum(axis=1), lpd)
    assert len(fit.residual_quantiles()) == len(maxima)


class RateKernel(Kernel):
    def over(self, gaps, width=0):
        rates = (self.matrices - np.eye(len(self.allowed))) / self.step
        yield slice(None), linalg.expm(rates * np.reshape(gaps, (-1, 1, 1, 1)))


def test_a_kernel_in_continuous_time_needs_one_method():
    case = families.case("markov")
    chain = case.model.fit(case.data.head(20), seed=1, chains=1, draws=10)
    rates = np.array([[-3, 2, 1], [0.5, -1, 0.5], [0, 4, -4.0]])
    kernel = RateKernel(np.tile(np.eye(3) + rates / 10, (10, 1, 1)), 0.1, rates != 0)
    fit = replace(chain, predictor=replace(chain.predictor, kernel=kernel))
    np.testing.assert_allclose(fit.transition_matrix(2), linalg.expm(2 * rates))
    np.testing.assert_allclose(fit.sojourn()["median"], -1 / np.diag(rates))
    np.testing.assert_allclose(fit.stationary()["mean"] @ rates, 0, atol=1e-12)
    to_heavy = fit.first_passage().xs("heavy", level="to")["median"].iloc[:2]
    np.testing.assert_allclose(to_heavy, np.linalg.solve(-rates[:2, :2], np.ones(2)))
    assert fit.simulate(seed=1).shape == (10, 20)


@stored
@dataclass(frozen=True)
class Product(Smooth):
    arity = 2

    @classmethod
    def read(cls, name, variables, settings):
        return cls(name, tuple(variables))

    def column_count(self, levels):
        return 1

    def bases(self, frame):
        return [ProductBasis(self, None)]


@stored
@dataclass(frozen=True)
class ProductBasis(Basis):
    size = 1

    def fill(self, frame, columns):
        x, z = (variable.evaluate(frame) for variable in self.smooth.variables)
        columns[:, 0] = x * z


@pytest.mark.parametrize("model", [pse.GaussianAR1, pse.GEV])
def test_a_smooth_of_two_variables_serves_every_regression(model, monkeypatch, tmp_path):
    monkeypatch.setitem(smooths.KINDS, "product", {"plain": Product})
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 2)), columns=["x", "z"])
    data["y"] = 2 * data["x"] * data["z"] + rng.normal(0, 0.1, 200)
    model("y ~ product(x, z)").fit(data, seed=1, method="importance").save(tmp_path / "fit.nc")
    found = pse.load(tmp_path / "fit.nc").predict({"x": [1, -1], "z": 1.5})
    np.testing.assert_allclose(found["median"], [3, -3], atol=0.05)


@dataclass(frozen=True)
class NoisyAR1(ErrorProcess):
    """A share of the variance is measurement noise, so the process has no short memory."""

    rho: np.ndarray
    share: np.ndarray
    memory = 12

    def covariance(self, apart):
        return self.sd**2 * ((1 - self.share) * self.rho**apart + self.share * (apart == 0))

    def conditional(self, offsets):
        weights, variance = np.zeros((len(offsets), len(offsets[0]), 1)), []
        for row, times in enumerate(np.transpose(offsets)):
            known = times[np.isfinite(times)]
            across = self.covariance(np.abs(known))
            found = np.linalg.solve(self.covariance(np.abs(known - known[:, None])), across)
            weights[np.isfinite(times), row, 0] = found
            variance.append(self.sd**2 - found @ across)
        return list(weights), np.array(variance)

    def paths(self, steps, rng):
        raise NotImplementedError

    def correlation_time(self):
        return -1 / np.log(self.rho)


def test_an_error_process_with_a_longer_memory_matches_a_dense_normal():
    t, rng = np.array([1, 2, 3, 5, 6, 9, 10, 11, 13, 14.0]), np.random.default_rng(0)
    data, new = pd.DataFrame({"t": t, "y": rng.normal(size=10)}), np.array([4, 7.5, 16])
    ar1 = pse.GaussianAR1("y ~ 1", time="t").fit(data, seed=1, method="importance")
    ar1 = pse.results.parts.with_draws(ar1, lambda values: values[:1, :1])
    errors = NoisyAR1(*np.array([[1.3], [0.8], [0.3]]))
    regression = replace(ar1.predictor.regression, errors=errors)
    fit = replace(ar1, predictor=replace(ar1.predictor, regression=regression))
    mean, covariance = ar1.draws()["beta[Intercept]"].item(), errors.covariance(abs(t - t[:, None]))
    precision = np.linalg.inv(covariance)
    left = 1 / np.diag(precision)  # the variance of each row, given the others
    expected = stats.norm.logpdf(left * (precision @ (data["y"] - mean)), 0, np.sqrt(left))
    np.testing.assert_allclose(fit.predictor.log_likelihood(np.arange(10))[:, 0], expected)
    across = errors.covariance(np.abs(new - t[:, None]))
    weights = np.linalg.solve(covariance, across)
    centre = mean + (data["y"].to_numpy() - mean) @ weights
    upper = centre + 1.959964 * np.sqrt(1.3**2 - np.sum(weights * across, axis=0))
    found = fit.predict({"t": new}, kind="conditional")[["median", "upper"]]
    assert_frame_equal(found, pd.DataFrame({"median": centre, "upper": upper}), atol=1e-5)
