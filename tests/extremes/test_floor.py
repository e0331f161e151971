"""Zeros that are a floor: the density, the answers, and how a floor is told from a plain zero."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import pystanevt as pse
from pystanevt.backend import cmdstan
from studies.records import problem_of

QUICK = {"seed": 1, "method": "importance"}
RNG = np.random.default_rng(0)
DRY = pd.DataFrame({"x": np.linspace(-1, 1, 60)})
DRY["y"] = (RNG.gumbel(6 + DRY["x"], 5) * (RNG.random(60) > 0.15)).clip(0)


def parts(fit, sign):
    """The chance of the floor itself, and each draw's GEV, signed so that extremes are large."""
    draws = fit.draws()
    location, scale, shape = draws[["location[Intercept]", "scale", "shape"]].to_numpy().T
    return draws["at_floor"].to_numpy(), stats.genextreme(-shape, sign * location, scale)


@pytest.mark.parametrize("minima", [False, True])
def test_stan_and_numpy_have_scipys_density(minima):
    problem, sign = problem_of(pse.GEV("y ~ x", minima=minima), DRY), -1 if minima else 1
    free = problem.mode.centre + 0.5 * RNG.normal(size=(3, 5)) @ problem.mode.root.T
    run = problem.program.executable(), problem.stan_data()
    in_stan = [cmdstan.log_density(*run, {"free": point})[0] for point in free]
    np.testing.assert_allclose(np.diff(in_stan), np.diff(problem.log_posterior(free)), atol=1e-7)
    values = problem.density.constrain(free)
    p = {name: v[:, None] for name, v in problem.report(values).parameters.items()}
    location = p["location[Intercept]"] + p["location[x]"] * DRY["x"].to_numpy()
    gev, y = stats.genextreme(-p["shape"], sign * location, p["scale"]), DRY["y"].to_numpy()
    under, rest = gev.sf(0) if minima else gev.cdf(0), 1 - p["at_floor"]
    chances = np.where(y == 0, p["at_floor"] + rest * under, rest * gev.pdf(sign * y))
    expected = np.log(chances).sum(axis=1)
    np.testing.assert_allclose(np.diff(problem.density.log_likelihood(values)), np.diff(expected))


@pytest.mark.parametrize("minima", [False, True])
def test_the_answers_are_those_of_the_mixture(minima, tmp_path):
    fit, sign = pse.GEV("y ~ 1", minima=minima).fit(DRY, seed=1), -1 if minima else 1
    fit.save(tmp_path / "fit.nc")
    fit = pse.load(tmp_path / "fit.nc")
    assert (fit.method, fit.diagnostics.ok) == ("nuts", True)
    at_floor, gev = parts(fit, sign)

    def cdf(x):
        return at_floor + (1 - at_floor) * (gev.sf(-x) if minima else gev.cdf(x))

    period, chance = (2, 0.5) if minima else (100, 0.99)
    np.testing.assert_allclose(cdf(fit.return_level(period, per_draw=True)[period]), chance)
    assert cdf(fit.return_level(period)["predictive"].item()).mean() == pytest.approx(chance, 1e-4)
    y = DRY[["y"]].to_numpy()
    each = np.where(y == 0, cdf(0), (1 - at_floor) * gev.pdf(sign * y))
    np.testing.assert_allclose(fit.to_arviz()["log_likelihood"]["y"][0].T, np.log(each[:, :1000]))
    np.testing.assert_allclose(fit.score(DRY)["lpd"], np.log(each.mean(axis=1)))
    assert np.mean(fit.simulate(seed=1).to_numpy() == 0) == pytest.approx(cdf(0).mean(), abs=0.01)
    assert stats.kstest(fit.pit(), "uniform").pvalue > 0.05
    mild = fit.return_level(1000 if minima else 1.01).iloc[0]
    assert mild[["median", "lower", "predictive"]].tolist() == pytest.approx([0, 0, 0], abs=1e-9)
    assert min(mild.min(), fit.predict().min(axis=None)) >= 0
    assert fit.design_life_level(0.01 if minima else 0.99, years=1).min(axis=None) >= 0


def test_low_floods_between_zero_and_a_level_are_censored():
    high = np.where(DRY["y"] < 4, 4, np.nan)
    model = pse.GEV("y ~ 1", bounds=("low", "high"))
    from_zero, open_below = (DRY.assign(low=high * low, high=high) for low in (0, np.nan))
    assert_frame_equal(
        model.fit(from_zero, **QUICK).draws(), model.fit(open_below, **QUICK).draws()
    )


def test_zeros_among_temperatures_are_ordinary():
    def floor(counts, **settings):
        table = pd.DataFrame({"y": np.repeat(np.arange(len(counts)) * 1.0, counts)})
        return pse.GEV("y ~ 1", **settings).prepare(table).settings.floor

    assert (
        pse.GEV("y ~ 1").prepare(DRY.assign(y=DRY["y"].shift(fill_value=-1))).settings.floor is None
    )
    assert (floor([2, 5, 12, 15, 9, 4, 1]), floor([20, 5, 12, 15, 9, 4, 1])) == (None, 0)
    unclear = [9, 5, 12, 15, 9, 4, 1]
    with pytest.raises(pse.InputError, match=r"floor=0.*floor=False"):
        floor(unclear)
    assert (floor(unclear, floor=0), floor(unclear, floor=False)) == (0, None)
    with pytest.raises(pse.InputError, match="The floor is 2, but 'y' has 0"):
        floor(unclear, floor=2)


@pytest.mark.parametrize("wet", [stats.gumbel_r(4, 5), stats.gumbel_r(100, 10)])
def test_the_maximum_likelihood_may_give_the_floor_no_chance_of_its_own(wet):
    y = wet.ppf((np.arange(80) + 0.5) / 80).clip(0)
    y = np.delete(y, np.flatnonzero(y == 0)[:2])  # fewer zeros than the GEV alone would give
    y = y if (y == 0).any() else np.append(y, np.zeros(20))
    found = pse.GEV("y ~ 1").mle(pd.DataFrame({"y": y})).estimates["estimate"]
    assert found["at_floor"] == pytest.approx(0 if wet.mean() < 50 else 0.2, abs=1e-4)
    assert found["location[Intercept]"] == pytest.approx(wet.args[0], abs=0.3)
