import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.checks import criteria
from pystanevt.results.parts import refit, thinned
from studies.records import ar1_errors, chain_record, peaks_record, trend_record
from tests import families
from tests.checks.chains import log_likelihood


def test_waic_and_loo_match_the_r_package():
    # loo 2.5.1: waic(l) and loo(l, r_eff = rep(1, 20)). Its Pareto tail is one draw longer.
    elpd, p = criteria.waic_terms(log_likelihood()).T
    np.testing.assert_allclose(
        [elpd.sum(), criteria.error_of_sum(elpd), p.sum()], [-37.02290354, 6.85913472, 3.70571434]
    )
    elpd, p, k = criteria.loo_terms(log_likelihood()).T
    np.testing.assert_allclose(
        [elpd.sum(), criteria.error_of_sum(elpd), p.sum(), k.max()],
        [-37.26978, 7.08158, 3.95259, 0.90816],
        atol=0.02,
    )


def test_dic_matches_its_definition(maxima):
    def deviance(p):
        location = p["location[Intercept]"] + p["location[year]"] * maxima["year"]
        return (
            -2
            * stats.genextreme.logpdf(
                maxima["tmax"], -p["shape"], location, np.exp(p["log_scale[Intercept]"])
            ).sum()
        )

    fit = thinned(pse.GEV("tmax ~ year", resolution=0).fit(maxima, seed=1), 200)
    mean, at_mean = fit.draws().apply(deviance, axis=1).mean(), deviance(fit.draws().mean())
    assert fit.dic().p == pytest.approx(mean - at_mean)
    assert fit.dic().deviance == pytest.approx(2 * mean - at_mean)


@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_the_three_criteria_are_close_in_every_family(name):
    fit = families.fitted(name)
    loo, waic, dic = fit.loo(), fit.waic(), fit.dic()
    assert waic.elpd == pytest.approx(loo.elpd, abs=2)
    assert dic.elpd == pytest.approx(loo.elpd, abs=3)
    assert 2 < loo.p < 10
    assert loo.predicts in repr(loo)


@pytest.mark.parametrize("name", families.ALL_NAMES)
def test_an_exact_refit_agrees_with_psis_where_k_is_low(name):
    fit = families.fitted(name)
    terms = fit.loo().pointwise.query("pareto_k < 0.5 and not refitted")
    term = terms["p"].idxmax()
    assert refit(fit, omit=term).predictor.held_out_lpd(term) == pytest.approx(
        terms.at[term, "elpd"], abs=0.02 + terms.at[term, "p"] / 4
    )


def test_the_record_event_is_refitted():
    data = trend_record(60, -0.3, np.random.default_rng(1))
    data.loc[7, "y"] = 40
    prior = {"location[Intercept]": pse.Normal(30, 5), "log_scale[Intercept]": pse.Normal(0, 2)}
    model = pse.GEV("y ~ 1", prior=prior)
    fit = model.fit(data, seed=1)
    term = fit.loo().pointwise.loc[7]
    assert term["refitted"]
    assert term["elpd"] == pytest.approx(
        model.fit(data.drop(7), seed=2, draws=10_000).score(data.loc[[7]])["lpd"].item(), abs=0.3
    )
    with pytest.warns(pse.ConvergenceWarning, match="LOO is unreliable"):
        fit.loo(max_refits=0)


def test_a_chains_loo_matches_the_closed_form_even_for_a_move_seen_once():
    counts, prior = (
        np.array([[30, 9, 1], [8, 20, 5], [0, 6, 12]]),
        pse.rbf_prior(3, length_scale=0.3),
    )
    loo = pse.MarkovChain(range(3), prior=prior).fit(pd.DataFrame(counts), seed=1).loo()
    chances = (counts - 1 + prior) / ((prior + counts).sum(axis=1, keepdims=True) - 1)
    expected = np.sum(counts * np.log(np.where(counts > 0, chances, 1)))
    assert loo.elpd == pytest.approx(expected, abs=0.3)
    assert loo.pointwise["elpd"].min() < -20


def rivals(family, rng):
    if family == "gev":
        data = trend_record(80, 0.1, rng).eval("y = y + 0.08 * year")
        return data, pse.GEV("y ~ year"), pse.GEV("y ~ 1")
    if family == "peaks":
        data, level = peaks_record(50, 4, 0.1, 4, rng)
        settings = {"threshold": level, "exposure": {"year": range(1971, 2021)}}
        return data, pse.PointProcess("y ~ year", **settings), pse.GPD("y ~ 1", **settings)
    if family == "markov":
        cycle = np.roll(np.eye(4), 1, axis=1) * 0.9 + 0.025
        data = chain_record(cycle, np.arange(60), rng)
        return (
            data,
            pse.MarkovChain(range(4)),
            pse.MarkovChain(range(4), prior=pse.rbf_prior(4, alpha=20)),
        )
    data = pd.DataFrame({"t": np.arange(200), "y": ar1_errors(200, 0.7, rng)})
    return data, pse.GaussianAR1("y ~ 1", time="t"), pse.GaussianAR1("y ~ t", time="t", rho=0)


@pytest.mark.parametrize("family", ["gev", "peaks", "markov", "additive"])
def test_compare_picks_the_true_model_whatever_the_order_of_rows(family):
    data, true, other = rivals(family, np.random.default_rng(1))
    fits = {"other": other.fit(data, seed=1), "true": true.fit(data, seed=1)}
    shuffled = fits | {"other": other.fit(data.sample(frac=1, random_state=0), seed=1)}
    for criterion in ("loo", "waic", "dic"):
        table = pse.compare(fits, criterion=criterion)
        assert list(table.index) == ["true", "other"]
        assert table.loc["other", "elpd_diff"] < -2 * table.loc["other", "se_diff"] < 0
    assert pse.compare(shuffled, criterion="dic").loc["other", "se_diff"] == pytest.approx(
        table.loc["other", "se_diff"]
    )


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_flexible_smooth_of_time_does_not_beat_the_true_ar1_model(seed):
    data = pd.DataFrame({"t": range(200), "y": pse.simulate_ar1(200, 0.9, seed=seed)})
    models = {
        "smooth": pse.GaussianAR1("y ~ s(t, k=60)", time="t", rho=0),
        "true": pse.GaussianAR1("y ~ 1", time="t"),
    }
    fits = {name: m.fit(data, seed=1, method="importance", draws=250) for name, m in models.items()}
    for criterion in ("loo", "waic", "dic") if seed == 1 else ("waic",):
        assert pse.compare(fits, criterion=criterion).index[0] == "true"


def test_fits_of_different_data_are_refused(maxima, trend_fit):
    others = [
        pse.GEV("tmax ~ 1").fit(table, seed=1, method="importance")
        for table in (maxima[1:], maxima.eval("tmax = tmax - 32"))
    ]
    others += [
        families.fitted("point_process"),
        pse.GEV("tmax ~ 1", resolution=0).fit(maxima, seed=1),
    ]
    for other in others:
        with pytest.raises(pse.InputError, match="not fits of the same observations"):
            pse.compare({"a": trend_fit, "b": other})
