import numpy as np
import pytest
from scipy import stats

import pystanevt as pse
from pystanevt.checks import classic
from tests import families
from tests.checks.chains import sticky_chains
from tests.oracles import drawn_texts

CHAINS = sticky_chains()


def test_gelman_rubin_matches_coda():
    # coda 0.19.4: gelman.diag(x, autoburnin = FALSE)
    expected = [[0.999805247, 1.122540624], [0.999897706, 1.370131127]]
    np.testing.assert_allclose(classic.gelman_rubin(CHAINS), expected, rtol=1e-8)


def test_geweke_matches_coda():
    # coda 0.19.4: geweke.diag(x)
    expected = [[-1.702207000, 0.698838901, 1.781644814], [0.736927941, 1.656611922, -0.058710850]]
    found = [[classic.geweke(chain, 0.1, 0.5) for chain in CHAINS[..., p]] for p in range(2)]
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_raftery_lewis_matches_coda():
    # coda 0.19.4: raftery.diag(x, r = 0.0125), its M and N
    expected = [[(3, 703), (4, 764), (3, 675)], [(14, 2338), (18, 2758), (14, 2718)]]
    found = [
        [classic.raftery_lewis(chain, 0.025, 0.0125, 0.95)[1:] for chain in CHAINS[..., p]]
        for p in range(2)
    ]
    assert found == expected


def test_a_fits_tables_keep_its_chains_apart(trend_fit):
    shape = trend_fit.draws()["shape"].unstack().to_numpy()
    row = trend_fit.geweke().loc[("shape", 2)]
    assert row["z"] == pytest.approx(classic.geweke(shape[2], 0.1, 0.5))
    assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(row["z"])))
    assert trend_fit.geweke_course().loc[("shape", 2, 0), "z"] == row["z"]
    assert (
        trend_fit.raftery_lewis().loc[("shape", 1), "total"]
        == classic.raftery_lewis(shape[1], 0.025, 0.0125, 0.95)[2]
    )
    np.testing.assert_allclose(trend_fit.gelman_rubin_course().loc[1000], trend_fit.gelman_rubin())
    centred = shape[3] - shape[3].mean()
    assert trend_fit.autocorrelation().loc[(3, 2), "shape"] == pytest.approx(
        centred[2:] @ centred[:-2] / (centred @ centred)
    )
    assert trend_fit.cross_correlation().loc["scale", "shape"] == pytest.approx(
        trend_fit.draws().corr().loc["scale", "shape"]
    )
    lowest = np.mean(shape[1] <= np.quantile(shape, 0.05))
    assert trend_fit.rank_histograms().loc[("shape", 1), "share"].iloc[0] == pytest.approx(
        lowest, abs=0.002
    )
    assert (trend_fit.tree_depths().sum(axis=1) == 1000).all()
    energy = trend_fit.energy().loc[0]
    assert energy["bfmi"].iloc[0] == pytest.approx(
        (energy["change"] ** 2).mean() / energy["energy"].var(), rel=0.01
    )


@pytest.mark.parametrize("name", families.NAMES)
def test_every_family_has_the_plots(name):
    fit = families.fitted(name)
    names = list(fit.draws())[-2:]
    for plot in ("gelman_rubin", "autocorrelation", "cross_correlation", "geweke", "ranks"):
        assert names[-1] in drawn_texts(getattr(fit, f"plot_{plot}")(names))
    assert "Tree depth" in drawn_texts(fit.plot_tree_depths())
    assert "Centred energy" in drawn_texts(fit.plot_energy())


def test_what_a_fit_lacks_is_refused(maxima):
    fit = pse.GEV("tmax ~ 1").fit(maxima, seed=1, chains=1, method="importance")
    for call, message in [
        (fit.gelman_rubin, "only one"),
        (fit.energy, "Only NUTS"),
        (lambda: fit.raftery_lewis(accuracy=0.005), "3,746 draws"),
    ]:
        with pytest.raises(pse.InputError, match=message):
            call()
