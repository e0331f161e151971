"""One verdict, from the problems and the misfits, wherever it is shown."""

import re

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse
from pystanevt.inference.diagnostics import check_chains
from tests import families

MODEL = pse.GaussianAR1("y ~ t", time="t")
RNG = np.random.default_rng(0)
HEAVY_TAILS = pd.DataFrame({"t": range(300), "y": RNG.standard_t(1.5, 300)})


def test_nothing_is_called_passed_beside_a_misfit(tmp_path):
    with pytest.warns(pse.MisfitWarning, match="heavy-tailed"):
        fit = MODEL.fit(HEAVY_TAILS, seed=1, method="importance")
    assert (fit.diagnostics.ok, fit.diagnostics.problems) == (True, [])
    fit.report(tmp_path / "report.html")
    page = re.sub(r"(?s)<style>.*</style>|<img [^>]*>", "", (tmp_path / "report.html").read_text())
    for shown in (repr(fit), fit._repr_html_(), page):
        assert not re.search("passed|trusted", shown, re.IGNORECASE)
        assert shown.index("Checks FAILED") < shown.index("heavy-tailed")
    fit.save(tmp_path / "fit.nc")
    assert pse.load(tmp_path / "fit.nc").diagnostics.misfits == fit.diagnostics.misfits


def test_many_series_have_the_verdict_of_one():
    table = pd.concat([HEAVY_TAILS.assign(id=0), HEAVY_TAILS.assign(id=1, y=RNG.normal(size=300))])
    with pytest.warns(pse.MisfitWarning, match="1 doubtful"):
        many = pse.fit_many(MODEL, table, by="id", seed=1)
    assert many.diagnostics["status"].tolist() == ["doubtful", "ok"]
    assert many.diagnostics["reason"][0] == " ".join(many[0].diagnostics.misfits)


def test_the_prior_has_no_misfit():
    assert MODEL.sample_prior(HEAVY_TAILS, seed=1).diagnostics.misfits == []


def test_more_draws_are_advised_only_where_they_would_help():
    mixed = RNG.normal(size=(4, 1000, 1))
    apart = mixed + np.arange(4)[:, None, None]
    assert all("more draws" in text for text in check_chains(["a"], mixed[:, :40], {}, 10).problems)
    found = check_chains(["a"], apart, {}, 10).problems
    assert len(found) == 2
    assert all("Simplify" in text and "more draws" not in text for text in found)


@pytest.mark.parametrize("name", families.NAMES)
def test_two_data_sets_with_one_seed_get_unrelated_draws(name):
    case = families.case(name)
    rows = case.data.iloc[100:] if name == "markov" else case.data
    method = "auto" if name == "markov" else "importance"
    first, second = (
        case.model.fit(part, seed=1, method=method).draws() for part in (rows[:-2], rows[2:])
    )
    assert first.corrwith(second).abs().max() < 0.08


@pytest.mark.parametrize("option", [{"adapt_delta": 0.9}, {"max_treedepth": 5}])
def test_an_option_of_nuts_is_refused_for_a_random_walk(maxima, option):
    with pytest.raises(pse.InputError, match="tunes NUTS"):
        pse.GEV("tmax ~ 1").fit(maxima, method="metropolis", **option)


def test_a_random_walk_keeps_to_its_timeout(maxima):
    with pytest.raises(pse.SamplingError, match=r"stopped after 0\.01 s"):
        pse.GEV("tmax ~ 1").fit(maxima, method="metropolis", draws=100_000, timeout=0.01)
