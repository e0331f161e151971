"""What follows from the transition kernel, worked out for each draw."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.data.settings import MAX_GAP
from pystanevt.markov.kernels import passage
from pystanevt.markov.kernels.base import by_draw
from pystanevt.markov.predictor.chain import ChainParts
from pystanevt.results.tables import INTERVAL, per_draw_table


def transition_matrix(fit: ChainParts, steps: int = 1, *, per_draw: bool = False) -> pd.DataFrame:
    """Return the posterior mean of the matrix over so many steps.

    Parameters
    ----------
    steps : int
        The number of steps. Each draw is raised to this power before the mean is taken.
    per_draw : bool
        Return the draws of every cell, as `transitions` does.

    Returns
    -------
    pandas.DataFrame
        K x K, from the rows' states to the columns'. `transitions` has intervals.
    """
    if options.flag("per_draw", per_draw):
        return transitions(fit, steps, per_draw=True)
    return fit.prepared.settings.labelled(fit.predictor.kernel.mean_over(_gap(steps))[0])


def transitions(
    fit: ChainParts, steps: int = 1, *, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the chance of each move over so many steps.

    Parameters
    ----------
    steps : int
        The number of steps.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        Return the draws, indexed by ``(chain, draw)``, and not their summary.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``mean median lower upper``.
    """
    values = np.concatenate([built[0] for _, built in fit.predictor.kernel.over(_gap(steps))])
    return _table(fit, values, fit.prepared.settings.pairs, interval, per_draw)


def stationary(fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
    """Return the share of time spent in each state in the long run.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``mean median lower upper``.

    Raises
    ------
    InputError
        If the chain has several closed classes, so that the distribution is not unique.
    """
    kernel = fit.predictor.kernel
    inside, *others = classes = passage.closed_classes(kernel.allowed)
    if others:
        raise InputError(
            "The stationary distribution is not unique: the chain ends in one of the closed "
            f"classes {options.listing(_class_names(fit, classes))}. See absorption() for the "
            "chance of each."
        )
    values = np.zeros(kernel.matrices.shape[:2])
    within_class = kernel.matrices[:, inside][..., inside]
    values[:, inside] = by_draw(passage.stationary_distribution, within_class)
    return _table(fit, values, fit.prepared.settings.index, interval, per_draw)


def sojourn(fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
    """Return the mean time for which a visit to each state lasts.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``median lower upper unit``. The posterior mean of a time may not exist.
    """
    kernel = fit.predictor.kernel
    leaving = np.einsum("dij,ij->di", kernel.matrices, 1 - np.eye(len(kernel.allowed)))
    with np.errstate(divide="ignore", over="ignore"):
        times = kernel.step / leaving
    return _table(fit, times, fit.prepared.settings.index, interval, per_draw, in_time=True)


def first_passage(
    fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the mean time to reach each state from each; on the diagonal, to come back.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``median lower upper unit``. The time is infinite if the state
        might never be reached; `hitting` gives that chance.
    """
    kernel = fit.predictor.kernel
    times = np.where(passage.certain_passage(kernel.allowed), kernel.first_passage[1], np.inf)
    return _table(fit, times, fit.prepared.settings.pairs, interval, per_draw, in_time=True)


def hitting(fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
    """Return the chance of ever reaching each state from each, in one or more steps.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``mean median lower upper``.
    """
    chances = fit.predictor.kernel.first_passage[0]
    return _table(fit, chances, fit.prepared.settings.pairs, interval, per_draw)


def absorption(fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
    """Return the chance of ending in each absorbing state or closed class.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``, for the states that can be left for good: ``mean median lower
        upper``.
    """
    classes, transient = _closed_and_transient(fit)
    chances = fit.predictor.kernel.first_passage[0][:, transient][..., [c[0] for c in classes]]
    ends = [fit.prepared.settings.index[transient], pd.Index(_class_names(fit, classes))]
    index = pd.MultiIndex.from_product(ends, names=["from", "to"])
    return _table(fit, chances, index, interval, per_draw)


def absorption_time(
    fit: ChainParts, *, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the mean time until the chain is absorbed, wherever that is.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``median lower upper unit``.
    """
    (classes, transient), kernel = _closed_and_transient(fit), fit.predictor.kernel
    # Merge the closed classes into one last state.
    rows = kernel.matrices[:, transient]
    merged = np.zeros((len(rows), len(transient) + 1, len(transient) + 1))
    merged[:, :-1, :-1], merged[:, -1, -1] = rows[..., transient], 1
    merged[:, :-1, -1] = rows[..., np.concatenate(classes)].sum(axis=-1)
    times = kernel.step * by_draw(lambda part: passage.passage(part)[1][:-1, -1], merged)
    index = fit.prepared.settings.index[transient]
    return _table(fit, times, index, interval, per_draw, in_time=True)


def occupancy(
    fit: ChainParts, steps: Any, *, start: Any, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the chance of being in each state as time goes on.

    Parameters
    ----------
    steps : int or list of int
        Every step from 0 up to this one, or the steps listed.
    start : state, dict or pandas.Series
        The state at step 0, or a weight for each state.
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(step, state)``: ``mean median lower upper``.
    """
    settings, kernel = fit.prepared.settings, fit.predictor.kernel
    listed = [options.whole("steps", step, 0, MAX_GAP) for step in np.ravel(steps).tolist()]
    gaps = np.unique(listed) if np.ndim(steps) else np.arange(listed[0] + 1)
    check_size("The occupancy", len(gaps) * kernel.matrices[..., 0].size, "List fewer steps.")
    first = settings.probabilities(start)
    values = np.concatenate([(first @ built).swapaxes(0, 1) for _, built in kernel.over(gaps)])
    index = pd.MultiIndex.from_product([pd.Index(gaps), settings.index], names=["step", "state"])
    return _table(fit, values, index, interval, per_draw)


_PROBABILITIES = transitions, stationary, hitting, absorption, occupancy
_TIMES = sojourn, first_passage, absorption_time


def difference(
    fit: ChainParts,
    other: ChainParts,
    quantity: str = "transitions",
    *,
    interval: float = 0.95,
    per_draw: bool = False,
    **arguments: Any,
) -> pd.DataFrame:
    """Return a quantity of this fit minus that of an independent one, such as another arm.

    Parameters
    ----------
    other : MarkovFit
        A fit of other data, with the same states and step.
    quantity : str
        The name of a method such as ``"transitions"``, ``"sojourn"`` or ``"occupancy"``.
    interval, per_draw
        As in `transitions`.
    **arguments
        Passed to that method.

    Returns
    -------
    pandas.DataFrame
        That method's table, for the difference, and ``probability``: the chance that it is
        above zero.
    """
    known: dict[str, Any] = {function.__name__: function for function in _PROBABILITIES + _TIMES}
    function = known[options.choice("quantity", quantity, known)]
    own, theirs = fit.prepared, getattr(other, "prepared", None)
    if not isinstance(theirs, ChainData) or theirs.settings.states != own.settings.states:
        raise InputError("other must be the fit of a Markov chain with the same states.")
    if not np.isclose(theirs.clock.step, own.clock.step, rtol=0.01):
        steps = " and ".join(data.clock.describe(data.time_name) for data in (own, theirs))
        raise InputError(
            f"The fits have steps of {steps}. If their times are rounded, give both models the "
            "shorter step as step=. Otherwise give both the longer one, and keep only the rows "
            "whose times fall on it."
        )
    try:
        inspect.signature(function).bind(fit, **arguments)
    except TypeError as error:
        raise InputError(f"These are not the arguments of {quantity}(): {error}.") from None
    first, second = (function(each, per_draw=True, **arguments) for each in (fit, other))
    # Two fits with one seed have related draws, which would understate the spread.
    shuffled = np.resize(np.random.default_rng(fit.run.seed).permutation(len(second)), len(first))
    with np.errstate(invalid="ignore"):
        values = first.to_numpy() - second.reindex(columns=first.columns).to_numpy()[shuffled]
    table = _table(fit, values, first.columns, interval, per_draw, in_time=function in _TIMES)
    above = np.where(np.isnan(values[0]), np.nan, np.mean(values > 0, axis=0))
    return table if per_draw else table.assign(probability=above)


def _gap(steps: int) -> np.ndarray:
    return np.array([options.whole("steps", steps, 0, MAX_GAP)])


def _closed_and_transient(fit: ChainParts) -> tuple[list[np.ndarray], np.ndarray]:
    allowed = fit.predictor.kernel.allowed
    classes = passage.closed_classes(allowed)
    if not len(transient := np.setdiff1d(np.arange(len(allowed)), np.concatenate(classes))):
        raise InputError("No state is ever left for good. Name the final states with absorbing=.")
    return classes, transient


def _class_names(fit: ChainParts, classes: list[np.ndarray]) -> list[Any]:
    members = ([fit.prepared.settings.states[place] for place in places] for places in classes)
    return [names[0] if len(names) == 1 else " or ".join(map(str, names)) for names in members]


def _table(
    fit: ChainParts,
    values: np.ndarray,
    index: pd.Index,
    interval: float,
    per_draw: bool,
    *,
    in_time: bool = False,
) -> pd.DataFrame:
    values = values.reshape(fit.run.draws.size, -1).T
    probabilities = options.interval_probabilities(interval)
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, values, index)
    # A quantile is one of the draws, so that infinite times need no arithmetic.
    places = (probabilities * (values.shape[1] - 1)).round().astype(int)
    table = pd.DataFrame(np.sort(values, axis=1)[:, places], index, INTERVAL)
    if in_time:
        return table.assign(unit=fit.prepared.clock.duration(fit.prepared.time_name)[1])
    table.insert(0, "mean", values.mean(axis=1))
    return table
