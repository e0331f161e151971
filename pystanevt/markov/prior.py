"""Dirichlet priors for a transition matrix, and draws from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import label_text

MAX_STATES = 100
# 0 forbids a move, so a number that only underflows is raised to this.
TINY = 1e-300


def rbf_prior(K: int, alpha: float = 1, length_scale: float = 1, floor: float = 0) -> np.ndarray:
    """Return concentrations that favour moves between neighbouring, ordered states.

    Row i is proportional to exp(-(i - j)**2 / (2 * length_scale**2)), and sums to ``alpha * K``.

    Parameters
    ----------
    K : int
        The number of states.
    alpha : float
        The mean concentration. At 1, each row weighs as much as a uniform prior's.
    length_scale : float
        The typical size of a move, in states.
    floor : float
        The least concentration, up to ``alpha``. About 0.05 keeps long jumps plausible.

    Returns
    -------
    numpy.ndarray
        K x K, for the ``prior`` of `MarkovChain`.

    Examples
    --------
    >>> rbf_prior(3).round(2)[0]
    array([1.72, 1.04, 0.23])
    """
    places = np.arange(options.whole("K", K, 2, MAX_STATES))
    alpha = options.number("alpha", alpha, 0)
    floor = options.number("floor", floor, -TINY, np.nextafter(alpha, np.inf))
    distances = (places[:, None] - places) / options.number("length_scale", length_scale, 0)
    weights = np.exp(-(distances**2) / 2)
    above_floor = K * (alpha - floor) * weights / weights.sum(axis=1, keepdims=True)
    return np.maximum(floor + above_floor, TINY)


def default_prior(allowed: np.ndarray, gap: int = 1) -> np.ndarray:
    """Return concentrations that are worth one move across the typical ``gap``, in steps.

    Half of that move stays, which is Jeffreys' prior for staying against leaving, however many
    states there are. The other half is shared among the ways to leave. A gap's other steps all
    stay, so the prior rate of leaving in a unit of time does not depend on the step.
    """
    stays = np.diag(allowed.diagonal())
    leaves = allowed & ~stays
    leaving = np.where(allowed.diagonal(), 0.5, 1) / np.maximum(leaves.sum(axis=1), 1)
    return leaves * leaving[:, None] + stays * (gap - 0.5)


def square_table(name: str, table: Any, states: Sequence[Any]) -> np.ndarray:
    """Return a K x K table of numbers that are not negative. Labels, if any, give the order."""
    size, texts = len(states), [label_text(state) for state in states]
    if isinstance(table, pd.DataFrame):
        labelled = table.rename(index=label_text, columns=label_text)
        if sorted(labelled.index) == sorted(labelled.columns) == sorted(texts):
            table = labelled.loc[texts, texts]
        elif not (
            isinstance(table.index, pd.RangeIndex) and isinstance(table.columns, pd.RangeIndex)
        ):
            raise InputError(
                f"The rows and columns of {name} must be the states: {options.listing(states)}."
            )
    try:
        values = np.array(table, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (size, size) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            f"{name} must be a {size} x {size} table of finite numbers, none negative."
        )
    return values


def marginal_shapes(concentration: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two shapes of each cell's marginal beta distribution, row by row."""
    return concentration.ravel(), (concentration @ (1 - np.eye(len(concentration)))).ravel()


def log_gamma_draws(concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return logs of gamma draws, exact even where the draws themselves would underflow."""
    boosted = np.log(rng.standard_gamma(concentration + 1))
    with np.errstate(divide="ignore"):
        return boosted - rng.standard_exponential(concentration.shape) / concentration


def log_rows(log_weights: np.ndarray) -> np.ndarray:
    """Return the logs of the weights, scaled so that each row sums to one."""
    shifted = log_weights - log_weights.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def probabilities(log_weights: np.ndarray) -> np.ndarray:
    """Return transition matrices, in which only a weight of -inf gives a zero."""
    return np.where(np.isneginf(log_weights), 0, np.maximum(np.exp(log_rows(log_weights)), TINY))
