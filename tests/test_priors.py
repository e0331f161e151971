import numpy as np
import pytest
from scipy import stats

import pystanevt as pse


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (pse.Normal(1, 2), stats.norm(1, 2)),
        (pse.StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (pse.Gamma(3, 4), stats.gamma(3, scale=0.25)),
        (pse.Beta(9, 6, -0.5, 0.5), stats.beta(9, 6, -0.5, 1)),
        (pse.Uniform(1, 4), stats.uniform(1, 3)),
    ],
)
def test_priors_are_scipys(prior, law):
    x = law.ppf([0.1, 0.5, 0.8])
    np.testing.assert_allclose(np.diff(prior.log_kernel(x)), np.diff(law.logpdf(x)), atol=1e-12)
    assert prior.support == law.support()
    draws = prior.draw(np.random.default_rng(0), 2000, x[0], x[2])
    assert stats.kstest((law.cdf(draws) - 0.1) / 0.7, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    "make",
    [
        lambda: pse.Normal(0, 0),
        lambda: pse.Uniform(1, 1),
        lambda: pse.Gamma("2", 1),
        lambda: pse.Fixed(np.nan),
    ],
)
def test_impossible_priors_are_refused(make):
    with pytest.raises(pse.InputError):
        make()


def test_a_model_keeps_its_own_copy_of_the_priors():
    stated = {"shape": pse.Fixed(0)}
    model = pse.GEV("y ~ 1", prior=stated)
    stated.clear()
    assert dict(model.prior) == {"shape": pse.Fixed(0)}
    assert hash(model) == hash(pse.GEV("y ~ 1", prior={"shape": pse.Fixed(0)}))
