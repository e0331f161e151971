"""Time for which a record has no values."""

import numpy as np
import pandas as pd
import pytest

import pystanevt as pse


def rain(season: float = 0.0) -> pd.Series:
    """Return 30 years of days, whose wet ones gather in winter as ``season`` nears 1."""
    days, rng = pd.date_range("1990", "2019-12-31", name="date"), np.random.default_rng(1)
    wet = 0.2 * (1 + season * np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365.25))
    return pd.Series((rng.random(len(days)) < wet) * rng.exponential(6, len(days)), days, name="y")


@pytest.mark.parametrize("rule", [None, "keep", "drop"])
def test_wet_days_alone_are_not_part_blocks(rule):
    whole = rain()
    wet = whole[whole > 0]
    with pytest.raises(pse.InputError, match="list of events"):
        pse.block_maxima(wet, part_blocks=rule)
    mended = pse.block_maxima(wet.resample("D").sum())
    assert mended["y"].tolist() == pse.block_maxima(whole)["y"].tolist()


def test_unobserved_days_can_be_declared():
    some = rain().sample(frac=0.5, random_state=1)
    kept = pse.block_maxima(some.resample("D").max(), part_blocks="keep")
    assert kept["share"].mean() == pytest.approx(0.5, abs=0.05)


def test_blank_dry_days_are_named():
    with pytest.raises(pse.InputError, match=r"fillna\(0\)"):
        pse.block_maxima(rain().replace(0, np.nan))


def peaks_a_year(series: pd.Series) -> tuple[float, str]:
    model = pse.GPD("y ~ 1", threshold=8, decluster=False)
    fit = model.fit(series.reset_index(), seed=1, method="importance", draws=250, progress=False)
    return len(fit.data) / fit.years, " ".join(fit.diagnostics.notes)


@pytest.mark.parametrize("shut", [(5, 6, 7, 8, 9), (11, 12, 1, 2, 3)])
def test_seasonal_gaps_leave_the_rate_of_peaks(shut):
    whole = rain(season=1)
    gaps = whole.index.month.isin(shut) & (whole.index.year >= 2000)
    rate, notes = peaks_a_year(whole.mask(gaps))
    assert rate == pytest.approx(0.2 * 365.25 * np.exp(-8 / 6), rel=0.1)
    assert "count as" in notes


@pytest.mark.parametrize(
    ("formula", "at"),
    [("y ~ date", {"date": "2005-01-01"}), ("y ~ cos(2*pi*day/365.25)", None)],
)
def test_seasonal_gaps_leave_the_level_of_a_regression(formula, at):
    whole = rain(season=0.8)
    gaps = whole.index.month.isin((11, 12, 1, 2, 3)) & (whole.index.year % 4 > 0)
    data = whole.mask(gaps).reset_index().assign(day=whole.index.day_of_year)
    model = pse.PointProcess(formula, threshold=12, decluster=False)
    fit = model.fit(data, seed=1, method="importance", draws=250, progress=False)
    truth = 6 * np.log(0.2 * 365.25 / -np.log1p(-1 / 1.01))  # the rate matters most to a low level
    assert fit.return_level(1.01, at=at)["median"].item() == pytest.approx(truth, abs=1.2)


def test_gaps_are_not_weighted_without_a_season():
    whole = rain()
    gaps = (whole.index.month > 6) & (whole.index.year >= 2000)
    assert "count as" not in peaks_a_year(whole.mask(gaps))[1]
