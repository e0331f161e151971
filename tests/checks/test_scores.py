import numpy as np
import pytest
from scipy import stats

import pystanevt as pse


def test_standard_errors_are_clustered_by_series():
    model = pse.MarkovChain(range(2), series="id")
    data = model.sequences([[0.9, 0.1], [0.4, 0.6]], 20, count=12, seed=1).data
    fit, test = model.fit(data.query("time <= 10"), seed=1), data.query("time > 10")
    lpd, summary = fit.score(test)["lpd"], fit.score_summary(test).loc["lpd"]
    # With series of equal length, that is the error of the mean of their means.
    assert summary["se"] == pytest.approx(stats.sem(lpd.groupby(test["id"]).mean()))
    np.testing.assert_allclose(summary[["mean", "sd", "n"]], [lpd.mean(), lpd.std(), 120])


def test_one_series_has_the_plain_error(trend_fit, maxima):
    expected = stats.sem(trend_fit.score(maxima)["crps"])
    assert trend_fit.score_summary(maxima).loc["crps", "se"] == pytest.approx(expected)
