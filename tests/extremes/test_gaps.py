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
