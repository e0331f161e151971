"""What a Markov model counted, and the figures of its data and its matrix."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import label_text
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.kernels.passage import reachable
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.quantities import occupancy, transition_matrix
from pystanevt.markov.times import one_gap

if TYPE_CHECKING:
    from plotnine import ggplot

_SERIES_SHOWN = 6


def counts(fit: StateParts) -> pd.DataFrame:
    """Return the transitions that were counted.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``(gap, from)``, the gap in steps, with a column for each state reached. A
        `MultiState` has one table for all gaps, with the censored labels too.
    """
    settings, moves = fit.prepared.settings, fit.prepared.moves[: 0 if fit.run.prior_only else None]
    labels, by_gap = settings.label_index, isinstance(settings, ChainSettings)
    gaps, which = np.unique(moves.gap * by_gap, return_inverse=True)
    table = np.zeros((len(gaps) if by_gap else 1, len(labels), len(labels)), np.int64)
    np.add.at(table, (which, moves.origin, moves.destination), moves.count)
    index = labels.rename("from")
    if by_gap:
        index = pd.MultiIndex.from_product([pd.Index(gaps, name="gap"), index])
    return pd.DataFrame(table.reshape(-1, len(labels)), index, labels.rename("to"))


def plot_transition_matrix(
    fit: StateParts, steps: Any = None, *, time: Any = None, at: Any = None
) -> "ggplot":
    """Plot `transition_matrix` as a heatmap, with its values.

    Parameters
    ----------
    steps, time, at
        As in `transitions`. Each setting of the covariates has a panel.

    Returns
    -------
    plotnine.ggplot
    """
    prepared, settings = fit.prepared, fit.prepared.settings
    gap, table = (
        one_gap(prepared, steps, time).item(),
        transition_matrix(fit, steps, time=time, at=at),
    )
    one_step = isinstance(settings, ChainSettings) and gap == 1
    shown = settings.allowed if one_step else reachable(settings.allowed)
    span = replace(prepared.clock, step=prepared.clock.step * gap).describe(prepared.time_name)
    span = re.sub(r"units? of (?=(year|month|week|day|hour|minute)s?$)", "", span)
    return plots.markov.heatmap(table, shown, time if isinstance(time, str) else span)


def plot_occupancy(
    fit: StateParts,
    steps: Any = None,
    *,
    start: Any,
    time: Any = None,
    at: Any = None,
    interval: float = 0.95,
) -> "ggplot":
    """Plot the forecast probabilities of `occupancy`.

    Parameters
    ----------
    steps, start, time, at, interval
        As in `occupancy`. Each setting of the covariates has a panel.

    Returns
    -------
    plotnine.ggplot
    """
    table = occupancy(fit, steps, start=start, time=time, at=at, interval=interval)
    prepared, in_steps = fit.prepared, table.index.names[-2] == "step"
    step = prepared.duration[0] if in_steps else 1
    return plots.markov.occupancy(
        table, prepared.settings.state, step, prepared.time_label, interval
    )


def plot_sequence(fit: StateParts, series: Any = None) -> "ggplot":
    """Plot the observed states of `data` over time, with their gaps.

    Parameters
    ----------
    series : label or list, optional
        The series to show. By default, the first six.

    Returns
    -------
    plotnine.ggplot
    """
    settings, rows = fit.prepared.settings, fit.prepared.rows
    if fit.prepared.of_pairs:
        raise InputError("Only a fit of sequences has one to show; this one is of pairs.")
    if series is not None and not settings.series:
        raise InputError("This fit has only one series. Leave series= out.")
    table = pd.DataFrame({"state": rows[settings.state].array, "series": ""})
    calendar = fit.prepared.calendar
    table["time"] = rows[settings.time].array if settings.time else calendar.positions(rows)
    moves, gaps = fit.prepared.moves, np.zeros(len(rows))
    # In continuous time every move is across a gap, unless all entries are timed.
    unseen = np.inf if (settings.modelled & ~settings.timed).any() else 1
    gaps[moves.row] = moves.gap if isinstance(settings, ChainSettings) else unseen
    table["gap"] = gaps
    if settings.series:
        known = list(rows[settings.series].cat.categories)
        wanted = known[:_SERIES_SHOWN] if series is None else np.ravel(series).tolist()
        options.check_known("series", map(label_text, wanted), known)
        table["series"] = rows[settings.series].array
        table = table[table["series"].isin([label_text(name) for name in wanted])]
    names = settings.time or "row", settings.state, settings.series
    return plots.markov.sequence(table, *names, timed=unseen == 1)
