"""A smooth of the location goes on bending beyond the data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse


def test_a_level_beyond_a_smooth_holds_a_curve_that_turns():
    # The record ends as a 60-year swing passes its middle, so a straight line overshoots.
    years = np.arange(1900, 2021)
    swing = 3 * np.sin(2 * np.pi * (np.arange(1900, 2061) - 2020) / 60)
    y = stats.gumbel_r.rvs(30 + swing[: len(years)], 0.3, random_state=1)
    fit = pse.GEV("y ~ s(year)").fit(pd.DataFrame({"year": years, "y": y}), seed=1, draws=500)
    with pytest.warns(pse.ExtrapolationWarning, match="bends as much"):
        level = fit.return_level(2, at={"year": [2030, 2050]})
    truth = 30 + swing[[130, 150]] + stats.gumbel_r.median(0, 0.3)
    assert (level["lower"] < truth).all()
    assert (level["upper"] > truth).all()
    with pytest.warns(pse.ExtrapolationWarning):
        alone = fit.return_level(2, at={"year": 2030})
    assert alone["upper"].item() == pytest.approx(level["upper"].iloc[0])
