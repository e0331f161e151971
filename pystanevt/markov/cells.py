"""A chain's matrix cell by cell, and its steps."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.data.settings import place_of
from pystanevt.markov.predictor.base import StatePredictor
from pystanevt.markov.times import span_in_steps
from pystanevt.model import AnyModel
from pystanevt.results.parts import FitParts

if TYPE_CHECKING:
    from plotnine import ggplot

_MOST_HISTOGRAM_STATES = 12


ChainParts = FitParts[AnyModel, ChainData, StatePredictor]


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
    return max(1, round(span_in_steps(fit.prepared, "span", span)))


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

    With covariates, the cells are those at the covariates' means.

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
    cells = map(draws.flat, fit.prepared.settings.names)
    shares = [np.histogram(values, bins, (0, 1))[0] / draws.size for values in cells]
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
