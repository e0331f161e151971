"""The rates of a model in continuous time, and the ratios by which covariates act on moves."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inputs.columns import label_text
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.kernels.rates import RateKernel
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.predictor.panel import PanelPredictor
from pystanevt.markov.tables import at_each_setting, summary_table

if TYPE_CHECKING:
    from plotnine import ggplot

MOST_PLOTTED = 60


def rates(
    fit: StateParts, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the rate of each allowed move, in one unit of the time column or, for dates, a day.

    Parameters
    ----------
    at, interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(from, to)``: ``median lower upper``.
    """
    moves = fit.prepared.settings.modelled
    index = fit.prepared.settings.pairs[moves.ravel()]
    found = at_each_setting(fit, at, lambda k: cast(RateKernel, k).rates[:, moves], index)
    return summary_table(fit, *found, interval, per_draw, mean=False)


def hazard_ratios(
    fit: StateParts, *, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the factor by which one unit of each term multiplies the rate of each move.

    A level of a factor is set against the first level. Smooths have no one ratio, and are left out.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(term, from, to)``: ``median lower upper``.
    """
    return _ratios(fit, interval, per_draw)


def odds_ratios(fit: StateParts, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
    """Return the factor by which one unit of each term multiplies the odds of each move.

    The odds are those of making the move in one step, against staying. Where staying is forbidden,
    they are against the row's first allowed move.

    Parameters
    ----------
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(term, from, to)``: ``median lower upper``. Smooths are left out.
    """
    return _ratios(fit, interval, per_draw)


def plot_ratios(fit: StateParts, *, interval: float = 0.95) -> "ggplot":
    """Draw a forest plot of the hazard ratios or the odds ratios, one for each coefficient.

    Parameters
    ----------
    interval : float
        As in `transitions`.

    Returns
    -------
    plotnine.ggplot
    """
    settings, (terms, _, slopes, loadings) = fit.prepared.settings, _plain_effects(fit)
    if len(terms) > MOST_PLOTTED:
        raise InputError(
            f"{len(terms)} ratios do not fit in this plot, which takes {MOST_PLOTTED}. Use "
            "plot_intervals() with the names of those that you want."
        )
    moves = np.array([f"{label_text(a)} to {label_text(b)}" for a, b in settings.pairs])
    moves = moves[settings.modelled.ravel()]
    labels = [
        "each state higher" if row is None else ", ".join(moves[row != 0]) for row in loadings
    ]
    index = pd.MultiIndex.from_arrays([terms, labels], names=["term", "moves"])
    table = summary_table(fit, np.exp(slopes).T, index, interval, False)
    name = "Odds ratio" if isinstance(settings, ChainSettings) else "Hazard ratio"
    return plots.markov.forest(table.reset_index(), name, interval)


def has_ratios(fit: StateParts) -> bool:
    """Say whether the model has a term that is not a smooth."""
    predictor = fit.predictor
    return isinstance(predictor, PanelPredictor) and bool(
        predictor.prepared.panel.settings.formula.terms
    )


def _plain_effects(fit: StateParts) -> tuple[list[str], np.ndarray, np.ndarray, list[Any]]:
    """Return each coefficient's term, loadings and draws, and its loadings again unless ordered."""
    if not has_ratios(fit):
        raise InputError(
            'This model has no ratios. They need plain terms, like covariates="~ arm + age".'
        )
    regression = cast(PanelPredictor, fit.predictor).regression
    effects, design = regression.effects, regression.effects.design
    cells = [cell for cell in effects.named if cell[0] < sum(design.term_widths)]
    columns, groups = np.array(cells).T
    ordered = [effects.named[cell].name == f"beta[{design.names[cell[0]]}]" for cell in cells]
    loadings, terms = effects.loading[groups], [design.names[column] for column in columns]
    tied = [None if alone else row for alone, row in zip(ordered, loadings, strict=True)]
    return terms, loadings, effects.slopes(regression.values)[columns, groups], tied


def _ratios(fit: StateParts, interval: float, per_draw: bool) -> pd.DataFrame:
    settings, (terms, loadings, slopes, _) = fit.prepared.settings, _plain_effects(fit)
    moves = settings.pairs[settings.modelled.ravel()]
    affected, origins = moves.isin(settings.affected), np.nonzero(settings.modelled)[0]
    # An ordered effect also tilts the move that the others in its row are set against.
    against = np.zeros((len(terms), len(settings.states)))
    against[:, origins[~affected]] = loadings[:, ~affected]
    loadings = (loadings - against[:, origins])[:, affected]
    names = pd.unique(np.array(terms, object))
    logs = [slopes[own].T @ loadings[own] for own in (np.equal(terms, name) for name in names)]
    rows = [(name, *move) for name in names for move in moves[affected]]
    index = pd.MultiIndex.from_tuples(rows, names=["term", "from", "to"])
    return summary_table(fit, np.exp(np.hstack(logs)), index, interval, per_draw, mean=False)
