"""The equations of docs/additive-derivation.md, from the Stan program's data and dense matrices."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import linalg, stats

import pystanevt as pse
from studies.records import problem_of
from tests.additive.test_density import Dense, panel

SIGMA = 0.6
# Each formula with the number of directions that the data cannot identify.
FORMULAS = {"y ~ s(x, k=6)": 0, "y ~ s(x, k=6) + s(id, bs='re')": 1}


@pytest.fixture(params=[(f, rho) for f in FORMULAS for rho in (-0.4, 0.95)], ids=str)
def case(request):
    """The page's symbols, with the coefficients in the program's order."""
    formula, rho = request.param
    table = panel()
    table.loc[0, "id"] = "alone"  # a series whose first row is its last
    model = pse.GaussianAR1(formula, time="t", series="id", prior={"beta[s(x)]": pse.Normal(2, 3)})
    problem = problem_of(model, table)
    density, dense, unit = problem.density, Dense(problem), problem.prepared.mean.unit
    data, order = problem.stan_data(), density.order
    assert data["K"] - data["R"] == FORMULAS[formula]
    x, y, pilot = dense.x[:, order] / unit, dense.y / unit, density.pilot[order]
    log_smooth_sd = np.linspace(-1, 0.5, data["P"] - 2)
    return SimpleNamespace(
        **data,
        density=density,
        values=np.array([[rho, np.log(SIGMA), *log_smooth_sd]]),
        x=x,
        y=y,
        pilot=pilot,
        z=np.column_stack([x[:, : data["R"]], y - x @ pilot]),
        apart=dense.apart,
        correlation=np.where(np.isinf(dense.apart), 0, rho**dense.apart),
        r=rho ** data["gap"],
        m=density.prior.mean[order],
        s=np.exp(data["log_prior_sd"] + data["in_smooth"] @ log_smooth_sd),
        u=SIGMA**2 / data["N"],
    )


def weighted(case, weights):
    """Return Gxx, Gxy and Gyy."""
    return (case.xx @ weights).reshape(case.R, case.R), case.xy @ weights, case.yy @ weights


def whole(case, weights):
    xx, xy, yy = weighted(case, weights)
    return case.N * np.block([[xx, xy[:, None]], [xy, yy]])


def moment_weights(case):
    t = (1 - case.r) / (1 + case.r)
    return np.concatenate([[1], 1 / t, t])


def joint_root(case):
    """Return L, by the blocks of equation 5."""
    xx, xy, yy = weighted(case, moment_weights(case))
    precision, border, rank = np.diag(case.u / case.s**2), case.border, case.R
    leading, last = precision[:rank, :rank], np.eye(border.shape[1])[-1]
    root = np.linalg.cholesky(xx + leading)
    across = np.linalg.solve(root, leading @ border[:rank] + np.outer(xy, last))
    corner = border.T @ precision @ border + yy * np.outer(last, last)
    rest = np.linalg.cholesky(corner - across.T @ across)
    return np.block([[root, np.zeros_like(across)], [across.T, rest]])


def directions(case):
    """Return [J, U]."""
    return np.column_stack([np.eye(case.K, case.R), case.border[:, :-1]])


def test_1_the_data_are_the_ends_the_differences_and_the_sums(case):
    z, steps = case.z, np.diag(case.apart, 1)
    first, last = z[np.append(True, np.isinf(steps))], z[np.append(np.isinf(steps), True)]
    expected = [(first.T @ first + last.T @ last) / 2]
    for pairs in (z[1:] - z[:-1], z[1:] + z[:-1]):
        expected += [pairs[steps == gap].T @ pairs[steps == gap] / 4 for gap in case.gap]
    given = [whole(case, one) for one in np.eye(len(expected))]
    np.testing.assert_allclose(given, expected, atol=1e-9)


def test_2_the_weighted_moments_are_the_whitened_cross_products(case):
    expected = case.z.T @ np.linalg.solve(case.correlation, case.z)
    np.testing.assert_allclose(whole(case, moment_weights(case)), expected, atol=1e-8)
    log_determinant = np.linalg.slogdet(case.correlation)[1]
    assert case.pairs @ np.log1p(-(case.r**2)) == pytest.approx(log_determinant)


def test_4_the_border_holds_the_null_space_and_the_prior_mean(case):
    np.testing.assert_allclose(case.x @ case.border[:, :-1], 0, atol=1e-10)
    np.testing.assert_allclose(case.border[:, -1], case.m - case.pilot)
    assert np.linalg.matrix_rank(directions(case)) == case.K


def test_3_and_5_the_factor_gives_the_joint_density_of_rows_and_coefficients(case):
    root, errors = joint_root(case), SIGMA**2 * case.correlation
    outside = (
        -(case.N + case.K) / 2 * np.log(2 * np.pi)
        - np.linalg.slogdet(errors)[1] / 2
        - np.log(case.s).sum()
    )
    for w in np.random.default_rng(0).normal(size=(5, case.K)):
        b, q = case.pilot + directions(case) @ w, np.square(root.T @ np.append(w, -1)).sum()
        expected = stats.multivariate_normal.logpdf(case.y, case.x @ b, errors)
        expected += stats.norm.logpdf(b, case.m, case.s).sum()
        assert outside - q / (2 * case.u) == pytest.approx(expected, rel=1e-9)


def test_6_the_marginal_likelihood_is_a_dense_normal_density(case):
    *diagonal, last = joint_root(case).diagonal()
    target = (
        -case.N * np.log(SIGMA)
        - case.pairs @ np.log1p(-(case.r**2)) / 2
        - np.log(case.s).sum()
        + case.K / 2 * np.log(case.u)
        - np.log(diagonal).sum()
        - last**2 / (2 * case.u)
    )
    constant = -case.N / 2 * np.log(2 * np.pi) + np.log(abs(linalg.det(directions(case))))
    covariance = SIGMA**2 * case.correlation + case.x * case.s**2 @ case.x.T
    expected = stats.multivariate_normal.logpdf(case.y, case.x @ case.m, covariance)
    assert target + constant == pytest.approx(expected, rel=1e-9)
    assert case.density.log_likelihood(case.values)[0] == pytest.approx(target, rel=1e-9)
