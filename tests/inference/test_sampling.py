import numpy as np
import pytest

import pystanevt as pse
from pystanevt.inference.diagnostics import check_chains


def test_a_failed_run_is_repeated_with_safer_settings(maxima):
    fit = pse.GEV("tmax ~ year").fit(maxima, seed=1, adapt_delta=0.11)
    assert (fit.provenance["attempts"], fit.provenance["adapt_delta"]) == (2, 0.99)
    assert fit.diagnostics.ok


def test_a_fit_that_fails_twice_warns_and_says_so(maxima):
    with pytest.warns(pse.ConvergenceWarning, match="Ask for more draws") as caught:
        fit = pse.GEV("tmax ~ year").fit(maxima, seed=1, draws=20)
    assert caught[0].filename == __file__
    assert "FAILED" in repr(fit)


def test_one_chain_is_enough(maxima):
    fit = pse.GEV("tmax ~ 1").fit(maxima, seed=1, chains=1, draws=3000)
    assert fit.summary()["r_hat"].between(0.99, 1.01).all()


@pytest.mark.parametrize(
    ("offsets", "statistics", "message"),
    [
        ([0, 0, 0, 1], {}, "disagree about a"),
        ([0] * 4, {"diverging": np.array([True, False, True])}, "2 transitions diverged"),
        ([0] * 4, {"tree_depth": np.array([10, 3])}, "cut short"),
    ],
)
def test_each_fault_becomes_a_sentence(offsets, statistics, message):
    values = np.random.default_rng(0).normal(size=(4, 500, 1))
    assert check_chains(["a"], values, {}, 10).ok
    spoilt = values + np.reshape(offsets, (4, 1, 1))
    assert message in check_chains(["a"], spoilt, statistics, 10).problems[0]


def test_progress_shows_only_when_asked_for_or_slow(maxima, trend_fit, capfd, monkeypatch):
    def printed(**options):
        trend_fit.model.fit(maxima, seed=1, **options)
        return "".join(capfd.readouterr())

    monkeypatch.setattr("pystanevt.console.QUIET_SECONDS", 600)
    assert printed() == ""
    assert "sampling" in printed(progress=True)
    monkeypatch.setattr("pystanevt.console.QUIET_SECONDS", 0)
    assert "sampling" in printed()
    assert printed(progress=False) == ""
