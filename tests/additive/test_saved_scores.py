"""Fits of format 1 keep the criteria that version 0.1.0 gave."""

from pathlib import Path

import pytest

import pystanevt as pse

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("additive", [-650.66350743, -650.56897021, -650.42430501]),
        ("additive_panel", [-236.66659689, -236.56876351, -236.22605877]),
    ],
)
def test_criteria_are_those_of_the_version_that_saved_the_fit(name, expected, tmp_path):
    pse.load(FIXTURES / f"{name}_format1.nc").save(tmp_path / "again.nc")
    fit = pse.load(tmp_path / "again.nc")
    found = [fit.loo(max_refits=0), fit.waic(), fit.dic()]
    assert [criterion.elpd for criterion in found] == pytest.approx(expected, abs=1e-6)
    assert found[0].predicts == "each row, one step ahead of the row before it"
    assert not fit.model.prepare(fit.data).scored_one_step


def test_a_saved_fit_is_refitted_before_it_is_compared_with_a_new_one():
    old = pse.load(FIXTURES / "additive_format1.nc")
    new = old.model.fit(old.data, seed=1, method="importance", draws=100)
    with pytest.raises(pse.InputError, match=r"saved 'old'.*old\.model\.fit\(old\.data\)"):
        pse.compare({"new": new, "old": old}, criterion="dic")
    for fit in (old, new):
        ranked = pse.compare({"one": fit, "other": fit}, criterion="dic")
        assert ranked["elpd"].tolist() == [fit.dic().elpd] * 2


def test_a_saved_fit_keeps_its_priors():
    prepared = pse.load(FIXTURES / "additive_panel_format1.nc").prepared
    assert prepared.priors["sigma"].scale == pytest.approx(prepared.y.std())
    assert isinstance(prepared.priors["rho"], pse.Uniform)
