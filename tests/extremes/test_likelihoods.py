"""Each further likelihood and prior: Stan against SciPy, and NUTS against an importance sampler."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats import genextreme, genpareto

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from studies.records import peaks_record, problem_of, trend_record
from tests.oracles import assert_same_quantiles, importance_sample, log_jacobian

BLOCKS = trend_record(25, 0.1, np.random.default_rng(0))
PEAKS, LEVEL = peaks_record(12, 4, 0.1, 1.0, np.random.default_rng(0))
YEARS = np.arange(2009, 2021)
EXPOSURE = pd.DataFrame(
    {"year": YEARS, "years": np.linspace(0.6, 1, 12), "u": LEVEL + np.linspace(0, 1, 12)}
)
MOVING = PEAKS.merge(EXPOSURE[["year", "u"]]).query("y > u")
LARGEST = PEAKS.sort_values("y", ascending=False).groupby("year").head(3)
ROUNDED = PEAKS.assign(y=PEAKS["y"].round())
BOUNDED = BLOCKS.assign(low=np.nan, high=np.nan)
BOUNDED.loc[[1, 2, 3], ["y", "low", "high"]] = [
    [np.nan, 27, 31],
    [np.nan, 33, np.nan],
    [np.nan, np.nan, 28],
]

MEAN, COVARIANCE = [29, 0.5, 0], [[9, 0.3, 0], [0.3, 1, -0.05], [0, -0.05, 0.04]]
JOINT = ("location[Intercept]", "log_scale[Intercept]", "shape")
GAMMAS = [(35, 1), (4, 0.8), (3, 0.5)]
EXPERT = pse.QuantilePrior([pse.Gamma(*gamma) for gamma in GAMMAS])
WEAK = {
    "location[Intercept]": pse.Normal(28, 9),
    "location[centre]": pse.Normal(28, 9),
    "location[year]": pse.Normal(0, 0.5),
    "log_scale[Intercept]": pse.Normal(0.5, 2),
    "log_scale[centre]": pse.Normal(0.5, 2),
    "log_scale[year]": pse.Normal(0, 0.1),
    "rate": pse.Gamma(2, 0.5),
    "log_rate[centre]": pse.Normal(1, 2),
    "log_rate[year]": pse.Normal(0, 0.3),
    "shape": pse.Normal(0, 0.3),
}


def law(p, year, centre, proportional=False):
    """SciPy's GEV at some years. Each parameter is a column of points."""
    t = np.asarray(year) - centre
    growth = np.exp(p.get("log_scale[year]", 0) * t)
    location = (
        p.get("location[centre]", p.get("location[Intercept]")) + p.get("location[year]", 0) * t
    )
    scale = np.exp(p.get("log_scale[centre]", p.get("log_scale[Intercept]")))
    return genextreme(-p["shape"], location * (growth if proportional else 1), scale * growth)


def maxima(p, rows=BLOCKS, centre=2008, **options):
    return law(p, rows["year"], centre, **options).logpdf(rows["y"].to_numpy()).sum(axis=-1)


def events(p, rows, centre=2014.5):
    g, y = law(p, rows["year"], centre), rows["y"].to_numpy()
    return (g.logpdf(y) - g.logcdf(y)).sum(axis=-1)


def process(p, rows, levels, years):
    return events(p, rows) + law(p, YEARS, 2014.5).logcdf(levels) @ years


def rounded_process(p):
    g, level = law(p, ROUNDED["year"], 0), 28.5
    y = np.where(ROUNDED["y"] > level, ROUNDED["y"], np.nan)
    return (
        np.nansum(np.log(np.where(np.isnan(y), 1, g.logcdf(y + 0.5) - g.logcdf(y - 0.5))), axis=-1)
        + 12 * g.logcdf(level)[:, 0]
    )


def largest(p):
    least = LARGEST.groupby("year", as_index=False)["y"].min()
    centre = least["year"].mean()
    return events(p, LARGEST, centre) + law(p, least["year"], centre).logcdf(
        least["y"].to_numpy()
    ).sum(axis=-1)


def excesses(p):
    scale = np.exp(
        p["log_scale[centre]"]
        + p["log_scale[year]"] * (MOVING["year"] - MOVING["year"].mean()).to_numpy()
    )
    sizes = genpareto.logpdf((MOVING["y"] - MOVING["u"]).to_numpy(), p["shape"], 0, scale).sum(
        axis=-1
    )
    return sizes + stats.poisson.logpmf(len(MOVING), 12 * p["rate"][:, 0])


def rising_rate(p):
    def log_rate(year):
        return p["log_rate[centre]"] + p["log_rate[year]"] * (year - PEAKS["year"].mean())

    scale = np.exp(p["log_scale[Intercept]"])
    peaks = genpareto.logpdf(PEAKS["y"].to_numpy(), p["shape"], LEVEL, scale)
    peaks += log_rate(PEAKS["year"].to_numpy())
    return peaks.sum(axis=-1) - np.exp(log_rate(YEARS)) @ EXPOSURE["years"].to_numpy()


def bounded(p):
    g = law(p, [0], 0)
    return (
        maxima(p, BOUNDED.dropna(subset="y"))
        + np.log((g.cdf(31) - g.cdf(27)) * g.sf(33) * g.cdf(28))[:, 0]
    )


def rounded_maxima(p):
    g, y = law(p, BLOCKS["year"], 2008), (BLOCKS["y"] / 2).round().to_numpy() * 2
    return np.log(g.cdf(y + 1) - g.cdf(y - 1)).sum(axis=-1)


def historical(p):
    before = np.arange(1976, 1996)
    return maxima(p, centre=1998) + law(p, before, 1998).logcdf(36).sum(axis=-1)


def quantile_prior(p):
    def steps(point):
        g = genextreme(-point[2], point[0], np.exp(point[1]))
        return np.diff(g.isf(np.array([[0.1], [0.01], [0.001]])), axis=0, prepend=0)

    point = np.array([p[name][:, 0] for name in JOINT])
    slopes = [
        (steps(point + move) - steps(point - move)) / 2e-4 for move in 1e-4 * np.eye(3)[..., None]
    ]
    heights = sum(
        stats.gamma.logpdf(x, a, scale=1 / b)
        for x, (a, b) in zip(steps(point), GAMMAS, strict=True)
    )
    return heights + np.linalg.slogdet(np.array(slopes).T)[1]


def weak(*names):
    return {name: WEAK[name] for name in (*names, "shape")}


STATIONARY = weak("location[Intercept]", "log_scale[Intercept]")
TREND = weak("location[centre]", "location[year]", "log_scale[Intercept]")
BOTH = weak("location[centre]", "location[year]", "log_scale[centre]", "log_scale[year]")
CASES = {
    "point process": (
        pse.PointProcess("y ~ year", threshold=LEVEL, exposure={"year": YEARS}, prior=TREND),
        PEAKS,
        lambda p: process(p, PEAKS, LEVEL, np.ones(12)),
    ),
    "point process, varying threshold and scale": (
        pse.PointProcess("y ~ year", scale="~ year", threshold="u", exposure=EXPOSURE, prior=BOTH),
        MOVING,
        lambda p: process(p, MOVING, EXPOSURE["u"].to_numpy(), EXPOSURE["years"].to_numpy()),
    ),
    "point process, rounded": (
        pse.PointProcess(
            "y ~ 1", threshold=28, years=12, resolution=1, peaks=True, prior=STATIONARY
        ),
        ROUNDED,
        rounded_process,
    ),
    "GPD": (
        pse.GPD(
            "y ~ year",
            threshold="u",
            years=12,
            rate="~ 1",
            prior=weak("rate", "log_scale[centre]", "log_scale[year]"),
        ),
        MOVING,
        excesses,
    ),
    "GPD with a trend in its rate": (
        pse.GPD(
            "y ~ 1",
            rate="~ year",
            threshold=LEVEL,
            exposure=EXPOSURE[["year", "years"]],
            prior=weak("log_rate[centre]", "log_rate[year]", "log_scale[Intercept]"),
        ),
        PEAKS,
        rising_rate,
    ),
    "r largest": (pse.GEV("y ~ year", block="year", prior=TREND), LARGEST, largest),
    "fixed dispersion": (
        pse.GEV(
            "y ~ year",
            fixed_dispersion=True,
            prior=weak("location[centre]", "log_scale[centre]", "log_scale[year]"),
        ),
        BLOCKS,
        lambda p: maxima(p, proportional=True),
    ),
    "bounds": (pse.GEV("y ~ 1", bounds=("low", "high"), prior=STATIONARY), BOUNDED, bounded),
    "rounded": (
        pse.GEV("y ~ year", resolution=2, prior=TREND),
        BLOCKS.assign(y=(BLOCKS["y"] / 2).round() * 2),
        rounded_maxima,
    ),
    "history": (
        pse.GEV("y ~ year", history={"year": range(1976, 1996), "threshold": 36}, prior=TREND),
        BLOCKS,
        historical,
    ),
    "multivariate normal prior": (
        pse.GEV("y ~ 1", prior={JOINT: pse.MultivariateNormal(MEAN, COVARIANCE)}),
        BLOCKS,
        lambda p: (
            maxima(p)
            + stats.multivariate_normal(MEAN, COVARIANCE).logpdf(
                np.hstack([p[name] for name in JOINT])
            )
        ),
    ),
    "quantile prior": (
        pse.GEV("y ~ 1", prior={"quantiles": EXPERT}),
        BLOCKS,
        lambda p: maxima(p) + quantile_prior(p),
    ),
    "point process, quantile prior": (
        pse.PointProcess("y ~ 1", threshold=LEVEL, years=12, prior={"quantiles": EXPERT}),
        PEAKS,
        lambda p: process(p, PEAKS, LEVEL, np.ones(12)) + quantile_prior(p),
    ),
}


def by_scipy(name, points):
    model, _, likelihood = CASES[name]
    p = dict(zip(model.settings.stated, points.T[..., None], strict=True))
    priors = sum(
        prior.distribution().logpdf(p[key][:, 0])
        for key, prior in model.prior.items()
        if key in WEAK
    )
    return likelihood(p) + priors


def in_stan(problem, points):
    data = problem.stan_data()
    return np.array(
        [log_density(problem.program.executable(), data, {"free": free})[0] for free in points]
    )


@pytest.mark.parametrize("name", CASES)
def test_log_prob_with_its_jacobian_equals_scipy(name):
    model, data, _ = CASES[name]
    problem = problem_of(model, data)

    def parameters(free):
        return problem.report(problem.density.constrain(free[None])).stacked(
            list(model.settings.stated)
        )[0]

    peak = problem.mode
    points = (
        peak.centre
        + 1.5 * np.random.default_rng(1).normal(size=(4, len(peak.centre))) @ peak.root.T
    )
    expected = by_scipy(name, np.array([*map(parameters, points)])) + [
        log_jacobian(parameters, f) for f in points
    ]
    found = in_stan(problem, points)
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-5)
    np.testing.assert_allclose(problem.log_posterior(points), found, rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_matches_an_importance_sampler(name):
    model, data, _ = CASES[name]
    fit = model.fit(data, seed=1)
    draws = fit.draws(list(model.settings.stated)).to_numpy()
    oracle = importance_sample(
        lambda points: by_scipy(name, points), draws, np.random.default_rng(0), 20_000
    )
    assert_same_quantiles(draws, fit.diagnostics.min_ess, *oracle)


@pytest.mark.parametrize("name", [name for name in CASES if "prior" not in name])
def test_the_pointwise_log_likelihood_sums_to_scipys(name):
    model, data, likelihood = CASES[name]
    fit = model.fit(data, seed=1, method="importance")
    draws = fit.draws(list(model.settings.stated)).to_numpy()[:50]
    expected = likelihood(dict(zip(model.settings.stated, draws.T[..., None], strict=True)))
    terms = np.arange(len(fit.predictor.observed()))
    found = np.vstack([fit.predictor.log_likelihood(part) for part in np.split(terms, [3])]).sum(
        axis=0
    )[:50]
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-8)


@pytest.mark.parametrize(
    "name", [name for name in CASES if "prior" not in name and "dispersion" not in name]
)
def test_minima_mirror_maxima(name):
    model, data, _ = CASES[name]
    arguments, mirrored = (
        {f.name: getattr(model, f.name) for f in dataclasses.fields(model)}
        | {"minima": True, "prior": None},
        data.copy(),
    )
    for column in {"y", "u", "low", "high"} & set(data):
        mirrored[column] *= -1
    if isinstance(arguments.get("threshold"), float):
        arguments["threshold"] *= -1
    for key in ("history", "exposure"):
        if arguments.get(key):
            arguments[key] = tuple(
                (c, tuple(-v if c in ("threshold", "u") else v for v in vs))
                for c, vs in arguments[key]
            )
    if arguments.get("bounds"):
        arguments["bounds"] = arguments["bounds"][::-1]
    usual, mirror = model.mle(data), type(model)(**arguments).mle(mirrored)
    assert mirror.log_likelihood == pytest.approx(usual.log_likelihood)
    np.testing.assert_allclose(mirror.estimates.abs(), usual.estimates.abs(), rtol=2e-3, atol=1e-5)


def test_levels_outside_the_support_are_allowed():
    """A threshold above the end point is never passed, and a bound below the other end is void."""
    data = BOUNDED.assign(low=BOUNDED["low"].replace(27, -40))
    model = pse.GEV("y ~ 1", bounds=("low", "high"), history={"years": 30, "threshold": 90})
    problem = problem_of(model, data)
    points = np.array([[-0.3, -0.2, shape] for shape in (-4, -1, 0, 1, 3)])
    np.testing.assert_allclose(problem.log_posterior(points), in_stan(problem, points), rtol=1e-9)
    assert model.fit(data, seed=1).diagnostics.ok


def test_smooths_have_normal_priors_of_their_sd():
    model = pse.GEV("y ~ s(year, k=5)", scale="~ s(year, k=4)")
    problem = problem_of(model, BLOCKS)
    priors = problem.prepared.priors
    designs = [
        part.design.full_matrix(BLOCKS.astype(float)) for part in problem.prepared.linear.values()
    ]

    def parameters(free):
        draws = problem.report(problem.density.constrain(free[None]))
        return np.hstack([draws.stacked(list(priors)), *draws.latent.values()])[0]

    def expected(free):
        values = parameters(free)
        p, (in_location, in_scale) = (
            dict(zip(priors, values, strict=False)),
            np.split(values[len(priors) :], [3]),
        )
        location = designs[0] @ [p["location[centre]"], p["location[s(year)]"], *in_location]
        scale = np.exp(designs[1] @ [p["log_scale[centre]"], p["log_scale[s(year)]"], *in_scale])
        height = genextreme.logpdf(BLOCKS["y"], -p["shape"], location, scale).sum()
        height += stats.norm.logpdf(in_location, 0, p["smooth_sd[location:s(year)]"]).sum()
        height += stats.norm.logpdf(in_scale, 0, p["smooth_sd[log_scale:s(year)]"]).sum()
        return (
            height
            + sum(priors[n].distribution().logpdf(p[n]) for n in priors)
            + log_jacobian(parameters, free)
        )

    points = np.random.default_rng(1).normal(0, 0.5, (4, 12))
    found, wanted = in_stan(problem, points), np.array([*map(expected, points)])
    np.testing.assert_allclose(found - found[0], wanted - wanted[0], atol=1e-5)
    np.testing.assert_allclose(problem.log_posterior(points), found, rtol=1e-9)
    fit = model.fit(BLOCKS, seed=1)
    flat = pse.GEV("y ~ s(year, k=5)", scale="~ s(year, k=4)").fit(
        BLOCKS, seed=2, method="metropolis", thin=25
    )
    middle, other = (f.summary().loc[list(priors)] for f in (fit, flat))
    assert (
        (middle["mean"] - other["mean"]).abs() < 4 * np.hypot(middle["mcse"], other["mcse"])
    ).all()


def test_a_smooth_follows_a_bent_trend():
    year = np.arange(1870, 2020)
    truth = 30 + 3 * np.sin((year - 1870) / 25)
    data = pd.DataFrame({"year": year, "y": genextreme.rvs(0.1, truth, 1, random_state=1)})
    fit = pse.GEV("y ~ s(year)").fit(data, seed=1)
    levels, true = fit.return_level(2, at=data), genextreme.median(0.1, truth, 1)
    assert levels.eval("lower < @true < upper").mean() > 0.9
    assert np.abs(levels["median"] - true).mean() < 0.25
    with pytest.warns(pse.ExtrapolationWarning):
        fit.return_level(100, at={"year": 2050})


@pytest.mark.parametrize("name", ["multivariate normal prior", "quantile prior"])
def test_exact_draws_of_a_joint_prior_match_its_density(name):
    model, data, _ = CASES[name]
    exact = model.sample_prior(data, seed=1).summary()
    walked = model.sample_prior(data, seed=1, method="metropolis", thin=15).summary()
    for point in ("q25", "q50", "q75"):
        assert ((exact[point] - walked[point]).abs() < 0.1 * (exact["q75"] - exact["q25"])).all()


def test_the_quantile_prior_says_what_the_expert_said():
    level = CASES["quantile prior"][0].sample_prior(BLOCKS, seed=1).return_level(10).iloc[0]
    np.testing.assert_allclose(
        level[["lower", "median", "upper"]], stats.gamma.ppf([0.025, 0.5, 0.975], 35), rtol=0.03
    )
