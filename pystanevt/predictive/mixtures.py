"""Predictive distributions: equal mixtures, over the posterior's draws, of a family's distribution.

Arrays are ``(row, sample)``. Quantiles solve the mixture's own equation, so they carry no
simulation noise beyond that of the posterior's draws.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self, TypeVar

import numpy as np

_PILOT_DRAWS = 200
_CRPS_POINTS = 4000
GOLDEN = (np.sqrt(5) - 1) / 2


class Components(Protocol):
    """A continuous distribution for each row and draw: the components of each row's mixture."""

    @property
    def scale(self) -> np.ndarray:
        """A measure of spread."""

    def take(self, samples: Any) -> Self:
        """Return the distributions of some draws only."""

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density."""

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distribution function and the density."""

    def quantile(self, probability: Any) -> np.ndarray:
        """Return the value below which ``probability`` lies."""


ComponentsT = TypeVar("ComponentsT", bound=Components)
# The distributions of a table's rows, a few at a time so that memory stays bounded, each part
# with its rows' places. A row that cannot be predicted is in no part.
Parts = Iterable[tuple[np.ndarray, ComponentsT]]


def tabulate(
    parts: Parts[ComponentsT],
    shape: tuple[int, int],
    compute: Callable[[ComponentsT, np.ndarray], Any],
) -> np.ndarray:
    """Return ``compute(components, places)`` for each part's rows, and NaN for any others."""
    result = np.full(shape, np.nan)
    for places, components in parts:
        result[places] = compute(components, places)
    return result


def quantiles(components: Components, probabilities: np.ndarray) -> np.ndarray:
    """Return the mixture's quantiles ``(row, probability)``."""
    # Most of the search is done on a few draws; all of them then need about two steps.
    pilot = components.take(slice(None, None, max(1, components.scale.shape[-1] // _PILOT_DRAWS)))
    found = []
    for probability in probabilities:
        guesses = np.sort(pilot.quantile(probability), axis=-1)
        count = guesses.shape[-1]
        start = guesses[:, count // 2]
        reach = guesses[:, 3 * count // 4] - guesses[:, count // 4] + pilot.scale.min(axis=-1)
        start = _solve(pilot, probability, start, reach, 0.05)
        found.append(_solve(components, probability, start, reach, 1e-3))
    return np.stack(found, axis=-1)


def _solve(
    components: Components, probability: float, x: np.ndarray, reach: np.ndarray, tolerance: float
) -> np.ndarray:
    """Run Newton's method on the log odds, falling back on widening and halving a bracket."""
    low, high = np.full_like(x, -np.inf), np.full_like(x, np.inf)
    wanted, narrow = np.log(probability / (1 - probability)), 1e-12 * reach
    for _ in range(300):
        below, density = (part.mean(axis=-1) for part in components.cdf_and_pdf(x[:, None]))
        with np.errstate(all="ignore"):
            miss = np.log(below / (1 - below)) - wanted
            newton = x - miss * below * (1 - below) / density
            low, high = np.where(miss < 0, x, low), np.where(miss < 0, high, x)
            # No step may pass the bracket, nor outrun a search that doubles each time.
            near, far = np.maximum(low, x - reach), np.minimum(high, x + reach)
            trusted = (newton >= near) & (newton <= far)
            widened = np.where(miss < 0, far, near)
            bisected = np.where(np.isfinite(high - low), (low + high) / 2, widened)
        # A bracket that closes has met a value with a probability of its own, such as a floor.
        closed = np.where((low < 0) & (high >= 0), 0, high)
        previous, x = x, np.where(high - low < narrow, closed, np.where(trusted, newton, bisected))
        if ((trusted & (np.abs(miss) < tolerance)) | (x == previous)).all():
            break
        reach = 2 * reach
    return x


def draw_quantiles(values: np.ndarray, probabilities: Any) -> np.ndarray:
    """Return ``numpy.quantile`` along the last axis, which stays last. Sorting is far quicker."""
    ordered = np.sort(values, axis=-1)
    places = np.asarray(probabilities) * (values.shape[-1] - 1)
    low, high = (ordered[..., side(places).astype(int)] for side in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):  # between two infinite draws
        return np.where(low == high, low, low + places % 1 * (high - low))


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Return the log of the mean of exp(values) along the last axis."""
    largest = values.max(axis=-1)
    largest = np.where(np.isfinite(largest), largest, 0)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(values - largest[..., None]).mean(axis=-1))


def crps(components: Components, observed: np.ndarray) -> np.ndarray:
    """Return the continuous ranked probability score of each row's mixture. Lower is better.

    Each draw gives its value at one of a set of evenly spaced probabilities. That is
    deterministic, and much less noisy than a random sample.
    """
    draws = components.scale.shape[-1]
    count = draws * -(-_CRPS_POINTS // draws)
    order = np.argsort(np.arange(count) * GOLDEN % 1)
    spread = components if count == draws else components.take(np.arange(count) % draws)
    errors = np.sort(spread.quantile((order + 0.5) / count), axis=-1) - observed[:, None]
    levels = (np.arange(count) + 0.5) / count
    return 2 * np.mean(errors * ((errors > 0) - levels), axis=-1)
