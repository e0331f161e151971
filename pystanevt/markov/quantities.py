"""What follows from the transition kernel, worked out for each draw."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.chunks import check_size
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.kernels import passage
from pystanevt.markov.kernels.base import Kernel, by_draw
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.tables import at_each_setting, summary_table, under
from pystanevt.markov.times import one_gap, several_gaps


def transition_matrix(
    fit: StateParts, steps: Any = None, *, time: Any = None, at: Any = None, per_draw: bool = False
) -> pd.DataFrame:
    """Return the posterior mean of the matrix over some steps, or over a time.

    Parameters
    ----------
    steps, time, at
        As in `transitions`. Each draw has its own matrix, and the mean is taken last.
    per_draw : bool
        Return the draws of every cell, as `transitions` does.

    Returns
    -------
    pandas.DataFrame
        K x K, from the rows' states to the columns'. `transitions` has intervals.
    """
    if options.flag("per_draw", per_draw):
        return transitions(fit, steps, time=time, at=at, per_draw=True)
    gap, (settings, kernels) = one_gap(fit.prepared, steps, time), fit.predictor.kernels(at)
    states, means = fit.prepared.settings.index, [kernel.mean_over(gap)[0] for kernel in kernels]
    return pd.DataFrame(
        np.vstack(means), under(settings, states.rename("from")), states.rename("to")
    )


def transitions(
    fit: StateParts,
    steps: Any = None,
    *,
    time: Any = None,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the chance of each move over some steps, or over a time.

    Parameters
    ----------
    steps : int, optional
        The number of a chain's steps; by default one. A `MultiState` takes it as the ``time``.
    time : float or str, optional
        A span in the time column's units; for dates, as text such as ``"1 year"``.
    at : dict or pandas.DataFrame, optional
        The covariates, which are held fixed. A model that has any needs them. With several
        settings, the table is repeated for each. A random effect that is left out is zero.
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        Return the draws, indexed by ``(chain, draw)``, and not their summary.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``mean median lower upper``.
    """
    gap = one_gap(fit.prepared, steps, time)

    def matrices(kernel: Kernel) -> np.ndarray:
        return np.concatenate([built[0] for _, built in kernel.over(gap)])

    found = at_each_setting(fit, at, matrices, fit.prepared.settings.pairs)
    return summary_table(fit, *found, interval, per_draw)


def stationary(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the share of time spent in each state in the long run.

    Parameters
    ----------
    at, interval, per_draw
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
    inside, *others = classes = passage.closed_classes(fit.prepared.settings.allowed)
    if others:
        raise InputError(
            "The stationary distribution is not unique: the chain ends in one of the closed "
            f"classes {options.listing(_class_names(fit, classes))}. See absorption() for the "
            "chance of each."
        )

    def shares(kernel: Kernel) -> np.ndarray:
        values, within_class = np.zeros(kernel.matrices.shape[:2]), kernel.matrices[:, inside]
        values[:, inside] = by_draw(passage.stationary_distribution, within_class[..., inside])
        return values

    found = at_each_setting(fit, at, shares, fit.prepared.settings.index)
    return summary_table(fit, *found, interval, per_draw)


def sojourn(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the mean time for which a visit to each state lasts.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``median lower upper unit``. The posterior mean of a time may not exist.
    """

    def times(kernel: Kernel) -> np.ndarray:
        leaving = np.einsum("dij,ij->di", kernel.matrices, 1 - np.eye(len(kernel.allowed)))
        with np.errstate(divide="ignore", over="ignore"):
            return kernel.step / leaving

    found = at_each_setting(fit, at, times, fit.prepared.settings.index)
    return summary_table(fit, *found, interval, per_draw, mean=False, in_time=True)


def first_passage(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the mean time to reach each state from each; on the diagonal, to come back.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``median lower upper unit``. The time is infinite if the state
        might never be reached; `hitting` gives that chance.
    """
    settings = fit.prepared.settings
    certain = passage.certain_passage(settings.allowed)
    found = at_each_setting(
        fit, at, lambda k: np.where(certain, k.first_passage[1], np.inf), settings.pairs
    )
    return summary_table(fit, *found, interval, per_draw, mean=False, in_time=True)


def hitting(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the chance of ever reaching each state from each, in one or more steps.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``mean median lower upper``.
    """
    found = at_each_setting(fit, at, lambda k: k.first_passage[0], fit.prepared.settings.pairs)
    return summary_table(fit, *found, interval, per_draw)


def absorption(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the chance of ending in each absorbing state or closed class.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``, for the states that can be left for good: ``mean median lower
        upper``.
    """
    classes, transient = _closed_and_transient(fit)
    members = [places[0] for places in classes]
    ends = [fit.prepared.settings.index[transient], pd.Index(_class_names(fit, classes))]
    index = pd.MultiIndex.from_product(ends, names=["from", "to"])
    found = at_each_setting(
        fit, at, lambda k: k.first_passage[0][:, transient][..., members], index
    )
    return summary_table(fit, *found, interval, per_draw)


def absorption_time(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the mean time until the chain is absorbed, wherever that is.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By state: ``median lower upper unit``.
    """
    classes, transient = _closed_and_transient(fit)

    def times(kernel: Kernel) -> np.ndarray:
        # Merge the closed classes into one last state.
        rows = kernel.matrices[:, transient]
        merged = np.zeros((len(rows), len(transient) + 1, len(transient) + 1))
        merged[:, :-1, :-1], merged[:, -1, -1] = rows[..., transient], 1
        merged[:, :-1, -1] = rows[..., np.concatenate(classes)].sum(axis=-1)
        return kernel.step * by_draw(lambda part: passage.passage(part)[1][:-1, -1], merged)

    found = at_each_setting(fit, at, times, fit.prepared.settings.index[transient])
    return summary_table(fit, *found, interval, per_draw, mean=False, in_time=True)


def occupancy(
    fit: StateParts,
    steps: Any = None,
    *,
    start: Any,
    time: Any = None,
    at: Any = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the chance of being in each state as time goes on.

    Parameters
    ----------
    steps : int or list of int
        Every step from 0 up to this one, or the steps listed.
    time : float, str or list, optional
        The same in the user's own time, as in `transitions`.
    start : state, dict or pandas.Series
        The state at step 0, or a weight for each state.
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(step, state)`` or ``(time, state)``: ``mean median lower upper``.
    """
    settings, gaps = fit.prepared.settings, several_gaps(fit.prepared, steps, time)
    check_size(
        "The occupancy", len(gaps) * fit.run.draws.size * len(settings.states), "List fewer steps."
    )
    first, ahead = settings.probabilities(start), pd.Index(gaps, name="step")
    if time is not None or not isinstance(settings, ChainSettings):
        ahead = pd.Index(gaps * fit.prepared.duration[0], name="time")
    index = pd.MultiIndex.from_product([ahead, settings.index])
    found = at_each_setting(fit, at, lambda kernel: kernel.occupancy(first, gaps), index)
    return summary_table(fit, *found, interval, per_draw)


def _closed_and_transient(fit: StateParts) -> tuple[list[np.ndarray], np.ndarray]:
    allowed = fit.prepared.settings.allowed
    classes = passage.closed_classes(allowed)
    if not len(transient := np.setdiff1d(np.arange(len(allowed)), np.concatenate(classes))):
        raise InputError(
            "No state is ever left for good. Name the final states of a chain with absorbing=."
        )
    return classes, transient


def _class_names(fit: StateParts, classes: list[np.ndarray]) -> list[Any]:
    members = ([fit.prepared.settings.states[place] for place in places] for places in classes)
    return [names[0] if len(names) == 1 else " or ".join(map(str, names)) for names in members]
