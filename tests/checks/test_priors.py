import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pystanevt as pse
from tests import families
from tests.oracles import drawn_texts


def test_prior_influence_is_cell_by_cell():
    prior, counts = np.array([[1, 9], [0.5, 0.5]]), np.array([[20, 3], [4, 4]])
    fit = pse.MarkovChain(range(2), prior=prior).fit(pd.DataFrame(counts), seed=1, draws=10_000)
    before, after = (stats.beta(a.ravel(), a[:, ::-1].ravel()) for a in (prior, prior + counts))
    table = fit.prior_influence()
    np.testing.assert_allclose(table["shrinkage"], 1 - after.var() / before.var(), atol=0.02)
    distance = np.abs(after.mean() - before.mean()) / before.std()
    np.testing.assert_allclose(table["distance"], distance, atol=0.02)


def test_intervals_cover_values_drawn_from_the_prior():
    model = pse.MarkovChain(range(20))
    made = model.sample_prior(pd.DataFrame({"from": [0], "to": [0]}), seed=1).sequences(
        2000, seed=1
    )
    fit = model.fit(made.data, seed=2)
    table = fit.coverage(made.matrix)
    np.testing.assert_allclose(table["coverage"], table["interval"], atol=0.07)
    assert fit.coverage(np.eye(20))["coverage"].max() == 0


@pytest.mark.parametrize("name", families.NAMES)
def test_every_family_has_the_tables_and_plots(name):
    fit = families.fitted(name)
    last, truth = fit.draws().columns[-1], fit.draws().quantile(0.3)
    assert fit.recovery(truth).loc[last, "rank"] == pytest.approx(0.3, abs=0.001)
    spread = fit.prior_posterior().loc[last, "sd"]
    assert spread["prior"] > spread["posterior"]
    assert last in drawn_texts(fit.plot_prior_posterior())
    assert last in drawn_texts(fit.plot_recovery(truth))
    assert "Share of true values inside" in drawn_texts(fit.plot_coverage(truth))
    assert "Shrinkage" in " ".join(drawn_texts(fit.plot_prior_influence()))
