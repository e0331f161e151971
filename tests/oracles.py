"""Independent calculations. Nothing here uses the package's mathematics."""

import io

import numpy as np
from scipy import stats


def importance_sample(log_density, pilot, rng, size=60_000):
    """Return weighted points from a density. ``pilot`` only places the wide proposal."""
    centre, spread = pilot.mean(axis=0), np.atleast_2d(np.cov(pilot.T))
    proposal = stats.multivariate_t(centre, 1.5 * spread, df=3, seed=rng)
    points = proposal.rvs(size).reshape(size, -1)
    with np.errstate(all="ignore"):
        log_weights = np.nan_to_num(log_density(points), nan=-np.inf, neginf=-np.inf)
    log_weights -= proposal.logpdf(points)
    weights = np.exp(log_weights - log_weights.max())
    return points[weights > 0], weights[weights > 0] / weights.sum()


def assert_same_quantiles(draws, ess, points, weights, limit=4.0):
    """The 2.5, 50 and 97.5% points agree, within so many combined Monte Carlo errors."""
    assert 1 / (weights @ weights) > 500, "the oracle itself is too noisy"
    for column in range(draws.shape[1]):
        for probability in (0.025, 0.5, 0.975):
            below = points[:, column] <= np.quantile(draws[:, column], probability)
            share = weights @ below
            variance = probability * (1 - probability) / ess + weights**2 @ (below - share) ** 2
            assert abs(share - probability) < limit * np.sqrt(variance), (
                column,
                probability,
                share,
            )


def log_jacobian(function, point, step=1e-6):
    """Return log |det| of a function's derivative, by central differences."""
    moves = step * np.eye(len(point))
    columns = [(function(point + move) - function(point - move)) / (2 * step) for move in moves]
    return np.linalg.slogdet(np.array(columns))[1]


def drawn_texts(figure):
    """Draw a figure, and return the texts on it."""
    from matplotlib.text import Text

    drawn = figure.draw()
    drawn.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in drawn.findobj(Text)]
