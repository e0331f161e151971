"""A chain with covariates, held to SciPy, to the plain chain and to logistic regression."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pystanevt as pse
from pystanevt.backend.cmdstan import log_density
from studies.records import problem_of
from studies.trials import DRUG, chain_trial, diaries
from tests.markov.brute_force import chain_log_likelihood
from tests.oracles import log_jacobian

QUICK = {"seed": 1, "method": "importance", "draws": 500}
MODEL = pse.MarkovChain(range(3), series="id", covariates="~ arm")


def test_stan_and_numpy_equal_scipy_with_the_priors_and_the_jacobian():
    rng = np.random.default_rng(4)
    data = chain_trial(4, rng, missed=0.4).assign(dose=rng.integers(2, size=32))
    model = pse.MarkovChain(
        range(3),
        series="id",
        covariates="~ dose + s(id, bs='re')",
        effects="ordered",
        forbidden=[(0, 2)],
    )
    problem, allowed = problem_of(model, data), model.settings.allowed
    assert problem.rare.any()
    prepared, tilt = problem.prepared, np.arange(3)
    centre = prepared.panel.effects.design.means[0]

    def parameters(free):
        """All but the first chance in each row, the effects, and the sd."""
        values = problem.constrain(free[None])[0]
        named = np.ravel(list(problem.report(values).parameters.values()))
        return np.hstack([named[[1, 4, 5, 7, 8, 9]], values[0, -5:-1], named[-1]])

    def expected(free):
        found = parameters(free)
        rest = np.array([[found[0], 0], found[1:3], found[3:5]])
        matrix = np.column_stack([1 - rest.sum(axis=1), rest])
        slope, own, sd = found[5], found[6:10], found[10]
        rows = zip(matrix, prepared.settings.concentration, allowed, strict=True)
        prior = sum(stats.dirichlet.logpdf(p[kept], a[kept]) for p, a, kept in rows)
        prior += (
            stats.norm.logpdf(slope, 0, 2)
            + stats.norm.logpdf(own, 0, sd).sum()
            + stats.t.logpdf(sd, 3)
        )
        logs = np.log(matrix, where=allowed, out=np.full((3, 3), -np.inf))
        terms = chain_log_likelihood(
            data, lambda row: logs + tilt * (slope * (row.dose - centre) + own[row.id])
        )
        return terms.sum() + prior + log_jacobian(parameters, free)

    points = problem.mode.centre + rng.normal(0, 0.5, (3, 11))
    truth, executable = np.array([expected(free) for free in points]), problem.program.executable()
    in_stan = [log_density(executable, problem.stan_data(), {"free": free})[0] for free in points]
    assert np.ptp(in_stan - truth) < 1e-4
    assert np.ptp(problem.log_posterior(points) - truth) < 1e-4
    likelihood, point, nudges = problem.exact_likelihood, problem.guess, 1e-5 * np.eye(14)
    slopes = (likelihood(point + nudges) - likelihood(point - nudges)) / 2e-5
    np.testing.assert_allclose(likelihood.gradient(point[None])[0], slopes, atol=1e-6)


def test_an_effect_fixed_at_zero_gives_the_dirichlet_posterior():
    data = chain_trial(4, np.random.default_rng(1), missed=0)
    model = pse.MarkovChain(
        range(3),
        series="id",
        covariates="~ arm",
        effects="ordered",
        effect_prior={"beta[arm=drug]": pse.Fixed(0)},
    )
    fit = model.fit(data, seed=1, method="nuts")
    shapes = fit.counts().to_numpy() + fit.prepared.settings.concentration
    assert shapes.min() < 1
    exact = stats.beta(shapes.ravel(), (shapes.sum(axis=1, keepdims=True) - shapes).ravel())
    ends = fit.transitions(at={"arm": "drug"}, interval=0.9)[["median", "lower", "upper"]]
    assert np.abs(exact.cdf(ends.T) - np.array([[0.5], [0.05], [0.95]])).max() < 0.04


def test_odds_ratios_recover_the_truth_and_agree_with_the_matrices():
    fit = MODEL.fit(chain_trial(600, np.random.default_rng(2)), **QUICK)
    assert "Checks passed" in repr(fit)
    table = fit.odds_ratios(interval=0.99).loc["arm=drug"]
    assert all(row.lower < np.exp(DRUG[row.Index]) < row.upper for row in table.itertuples())
    drug, control = (fit.transitions(at={"arm": arm}, per_draw=True) for arm in ("drug", "control"))
    expected = drug[2, 0] / drug[2, 2] / (control[2, 0] / control[2, 2])
    np.testing.assert_allclose(fit.odds_ratios(per_draw=True)["arm=drug", 2, 0], expected)
    matrix, values = drug.iloc[0].to_numpy().reshape(3, 3), np.array([3, 2, 0])
    worth = sum(np.linalg.matrix_power(0.9 * matrix, k)[1] @ values for k in range(5))
    found = fit.rewards(
        values, 5, start=1, discount=-np.log(0.9), at={"arm": "drug"}, per_draw=True
    )
    assert found.iloc[0, 0] == pytest.approx(worth)
    shares = fit.prevalence([4], by="arm")
    np.testing.assert_allclose(shares["observed"], shares["expected"], atol=0.06)


def test_pairs_and_sequences_agree():
    data = chain_trial(100, np.random.default_rng(1), missed=0)
    pairs = data.assign(to=data.groupby("id")["state"].shift(-1)).rename(columns={"state": "from"})
    counted = pairs.groupby(["from", "to", "arm"]).size().rename("count").reset_index()
    one, other = (MODEL.fit(table, **QUICK) for table in (data, counted))
    np.testing.assert_allclose(
        one.odds_ratios()["median"], other.odds_ratios()["median"], rtol=0.04
    )
    assert one.waic().elpd == pytest.approx(other.waic().elpd, abs=0.5)


def test_a_season_is_logistic_regression_and_beats_the_plain_chain():
    weather = pse.datasets.seattle()
    days = weather[["date"]].assign(state=1 * (weather["precipitation"] > 0))
    angle = 2 * np.pi * days["date"].shift(-1).dt.day_of_year.fillna(1) / 365.25
    waves = days.assign(sine=np.sin(angle), cosine=np.cos(angle))
    problem = problem_of(
        pse.MarkovChain([0, 1], time="date", covariates="~ sine + cosine"), waves[1:]
    )
    # statsmodels: logit("wet ~ wet_before * (sine + cosine)"), on the last 1,459 days.
    at_mode = problem.constrain(problem.mode.centre[None])[0]
    assert -2 * problem.exact_likelihood(at_mode)[0] == pytest.approx(1633.41, abs=0.05)

    seasonal = pse.MarkovChain([0, 1], time="date", covariates="~ s(date, bs='cc', period=1, k=6)")
    fits = {"plain": pse.MarkovChain([0, 1], time="date"), "seasonal": seasonal}
    fits = {name: model.fit(days, seed=1, draws=250) for name, model in fits.items()}
    table = pse.compare(fits)
    assert table.loc["plain", "elpd_diff"] < -3 * table.loc["plain", "se_diff"]
    # Half a year on from a wet winter, the forecast has passed through the seasons between.
    summer = fits["seasonal"].predict({"date": "2016-07-15"}).iloc[0, 1]
    wet = fits["seasonal"].stationary(at={"date": ["2015-01-01", "2015-07-15"]})["mean"]
    assert summer == pytest.approx(wet.iloc[3], abs=0.01)
    assert summer < wet.iloc[1] / 3


def test_patient_effects_follow_the_patients_and_a_new_one_is_drawn_afresh():
    data = diaries(np.random.default_rng(1), 10, 40)
    data["state"] = (data["state"] // 2 - 1).clip(0, 2)
    model = pse.MarkovChain(
        range(3), series="patient", covariates="~ s(patient, bs='re')", effects="ordered"
    )
    fit = model.fit(data, seed=1, draws=500)
    level = fit.stationary(at={"patient": range(10)})["median"].unstack() @ np.arange(3)
    assert np.corrcoef(level, data.groupby("patient")["state"].mean())[0, 1] > 0.95
    typical, new = (fit.transitions(at=at, per_draw=True) for at in (None, {"patient": "new"}))
    tilt = special.logit(new[1, 2] / (1 - new[1, 0])) - special.logit(
        typical[1, 2] / (1 - typical[1, 0])
    )
    assert stats.kstest(tilt / fit.draws()["smooth_sd[s(patient)]"], "norm").pvalue > 0.01


def test_a_time_must_be_whole_steps():
    fit = pse.MarkovChain(range(3), series="id", step=2).fit(
        chain_trial(10, np.random.default_rng(1), missed=0).eval("time = 2 * time"),
        seed=1,
        draws=50,
    )
    pd.testing.assert_frame_equal(fit.transition_matrix(time=6), fit.transition_matrix(3))
    assert fit.time_in_state(6, start=0)["mean"].sum() == pytest.approx(6)
    with pytest.raises(pse.InputError, match=r"2\.5 steps"):
        fit.transition_matrix(time=5)


def test_a_seasonal_report_shows_the_four_seasons(tmp_path):
    weather = pse.datasets.seattle().tail(400)
    days = weather[["date"]].assign(state=1 * (weather["precipitation"] > 0))
    model = pse.MarkovChain([0, 1], time="date", covariates="~ cos(2 * pi * date)")
    model.fit(days, **QUICK).report(tmp_path / "report.html")
    assert "date = 2015-04-02 or 2015-07-02 or" in (tmp_path / "report.html").read_text()


def test_held_out_rows_that_would_be_scored_wrongly_are_refused():
    data = chain_trial(40, np.random.default_rng(1), missed=0)
    log = data[data.groupby("id")["state"].diff() != 0]
    for model in (MODEL, pse.MarkovChain(range(3), series="id")):
        with pytest.raises(pse.InputError, match="a log of changes"):
            model.fit(data, seed=1).score(log.eval("id = id + 100"))
    rising = data.assign(state=data.groupby("id")["state"].cummax())
    model = pse.MarkovChain(range(3), series="id", covariates="~ arm", absorbing=[2])
    with pytest.raises(pse.InputError, match="cannot follow the one before"):
        model.fit(rising, **QUICK).score(data.eval("id = id + 100"))
