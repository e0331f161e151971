"""What a chain's fit counted, its matrix cell by cell, and their figures."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step, span_in_days
from pystanevt.inputs.columns import label_text
from pystanevt.markov.data.settings import place_of
from pystanevt.markov.predictor.chain import ChainParts
from pystanevt.markov.quantities import occupancy, transition_matrix

if TYPE_CHECKING:
    from plotnine import ggplot

_MOST_HISTOGRAM_STATES, _SERIES_SHOWN = 12, 6


def counts(fit: ChainParts) -> pd.DataFrame:
    """Return the transitions that were counted, by gap.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``(gap, from)``, the gap in steps, with a column for each state reached.
    """
    states = fit.prepared.settings.index
    moves = fit.prepared.moves.tally(len(states))[: 0 if fit.run.prior_only else None]
    gaps, which = np.unique(moves.gap, return_inverse=True)
    table = np.zeros((len(gaps), len(states), len(states)), np.int64)
    table[which, moves.origin, moves.destination] = moves.count
    index = pd.MultiIndex.from_product([pd.Index(gaps), states], names=["gap", "from"])
    return pd.DataFrame(table.reshape(-1, len(states)), index, states.rename("to"))


def steps_in(fit: ChainParts, span: float | str) -> int:
    """Return the number of steps in a span of time, as for ``transition_matrix(steps)``.

    Parameters
    ----------
    span : float or str
        In the time column's units; for dates, as text such as ``"1 year"``.

    Returns
    -------
    int
        The nearest whole number, and at least 1.
    """
    checked, step = check_step(span), fit.prepared.clock.as_step()
    if isinstance(checked, str) and isinstance(step, str):
        return max(1, round(span_in_days(checked) / span_in_days(step)))
    if isinstance(checked, float) and not isinstance(step, str):
        return max(1, round(checked / step))
    raise InputError(f"span must be of the same kind as the step, which is {step!r}.")


def row(fit: ChainParts, state: Any) -> list[str]:
    """Return the names of one row's parameters, say for `plot_trace` or `plot_pairs`.

    Parameters
    ----------
    state
        The state that the moves leave.

    Returns
    -------
    list of str
    """
    settings = fit.prepared.settings
    size, place = len(settings.states), place_of(state, settings.states)
    return settings.names[place * size : (place + 1) * size]


def histograms(fit: ChainParts, bins: int = 25) -> pd.DataFrame:
    """Return a histogram of each cell's draws: the table behind `plot_histograms`.

    Parameters
    ----------
    bins : int
        The number of bins between 0 and 1.

    Returns
    -------
    pandas.DataFrame
        ``from to lower upper share``.
    """
    draws, edges = fit.run.draws, np.linspace(0, 1, options.whole("bins", bins, 2, 1000) + 1)
    shares = [np.histogram(v, bins, (0, 1))[0] / draws.size for v in draws.parameters.values()]
    table = fit.prepared.settings.pairs.repeat(bins).to_frame(index=False)
    lower, upper = (np.tile(side, len(shares)) for side in (edges[:-1], edges[1:]))
    return table.assign(lower=lower, upper=upper, share=np.ravel(shares))


def plot_histograms(fit: ChainParts, bins: int = 25) -> "ggplot":
    """Plot a histogram for each cell of the matrix.

    Parameters
    ----------
    bins : int
        As in `histograms`.

    Returns
    -------
    plotnine.ggplot
    """
    if len(fit.prepared.settings.states) > _MOST_HISTOGRAM_STATES:
        raise InputError(
            f"Over {_MOST_HISTOGRAM_STATES} states do not fit in this plot. Use "
            "plot_densities(fit.row(state))."
        )
    return plots.markov.histograms(histograms(fit, bins))


def plot_transition_matrix(fit: ChainParts, steps: int = 1) -> "ggplot":
    """Plot `transition_matrix` as a heatmap, with its values.

    Parameters
    ----------
    steps : int
        The number of steps.

    Returns
    -------
    plotnine.ggplot
    """
    shown = fit.predictor.kernel.allowed | (steps != 1)
    return plots.markov.heatmap(transition_matrix(fit, steps), shown, steps)


def plot_occupancy(fit: ChainParts, steps: Any, *, start: Any, interval: float = 0.95) -> "ggplot":
    """Plot the forecast probabilities of `occupancy`.

    Parameters
    ----------
    steps, start, interval
        As in `occupancy`.

    Returns
    -------
    plotnine.ggplot
    """
    table, prepared = occupancy(fit, steps, start=start, interval=interval), fit.prepared
    step, unit = prepared.clock.duration(prepared.time_name)
    return plots.markov.occupancy(table, prepared.settings.state, step, unit, interval)


def plot_sequence(fit: ChainParts, series: Any = None) -> "ggplot":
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
    table["gap"] = fit.predictor.history.moves(rows).gap
    if settings.series:
        known = list(rows[settings.series].cat.categories)
        wanted = known[:_SERIES_SHOWN] if series is None else np.ravel(series).tolist()
        options.check_known("series", map(label_text, wanted), known)
        table["series"] = rows[settings.series].array
        table = table[table["series"].isin([label_text(name) for name in wanted])]
    return plots.markov.sequence(table, settings.time or "row", settings.state, settings.series)
