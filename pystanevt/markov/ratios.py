"""The rates of a model in continuous time, and the ratios by which covariates act on moves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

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
    return ratio_table(fit, interval, per_draw=per_draw)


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
    return ratio_table(fit, interval, per_draw=per_draw)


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
    settings, slopes = fit.prepared.settings, _Slopes.of(fit)
    if len(slopes.terms) > MOST_PLOTTED:
        raise InputError(
            f"{len(slopes.terms)} ratios do not fit in this plot, which takes {MOST_PLOTTED}. Use "
            "plot_intervals() with the names of those that you want."
        )
    moves = np.array([f"{label_text(a)} to {label_text(b)}" for a, b in settings.pairs])
    moves = moves[settings.modelled.ravel()]
    labels = [
        "for each state higher" if ordered else "\n".join(moves[loading != 0])
        for ordered, loading in zip(slopes.ordered, slopes.loadings, strict=True)
    ]
    index = pd.MultiIndex.from_arrays([slopes.terms, labels], names=["term", "moves"])
    table = summary_table(fit, np.exp(slopes.draws).T, index, interval, False)
    name = "Odds ratio" if isinstance(settings, ChainSettings) else "Hazard ratio"
    return plots.markov.forest(table.reset_index(), name, interval)


def has_ratios(fit: StateParts) -> bool:
    """Say whether the model has a term that is not a smooth."""
    predictor = fit.predictor
    return isinstance(predictor, PanelPredictor) and bool(
        predictor.prepared.panel.settings.formula.terms
    )


@dataclass(frozen=True)
class _Slopes:
    """For each coefficient of a plain term: the term, each move's loading, and its draws."""

    terms: list[str]
    loadings: np.ndarray
    draws: np.ndarray
    ordered: list[bool]

    @classmethod
    def of(cls, fit: StateParts) -> Self:
        if not has_ratios(fit):
            raise InputError(
                'This model has no ratios. They need plain terms, like covariates="~ arm + age".'
            )
        regression = cast(PanelPredictor, fit.predictor).regression
        effects, names = regression.effects, regression.effects.design.names
        plain = sum(effects.design.term_widths)
        named = {cell: p.name for cell, p in effects.named.items() if cell[0] < plain}
        columns, groups = np.array(list(named)).T
        return cls(
            terms=[names[column] for column in columns],
            loadings=effects.loading[groups],
            draws=effects.slopes(regression.values)[columns, groups],
            ordered=[name == f"beta[{names[column]}]" for (column, _), name in named.items()],
        )


def ratio_table(fit: StateParts, interval: float = 0.95, *, per_draw: bool = False) -> pd.DataFrame:
    """Return the ratio for each plain term and each move that it can affect."""
    settings, slopes = fit.prepared.settings, _Slopes.of(fit)
    moves = settings.pairs[settings.modelled.ravel()]
    affected, origins = moves.isin(settings.affected), np.nonzero(settings.modelled)[0]
    # An ordered effect also tilts the move that the others in its row are set against.
    against = np.zeros((len(slopes.terms), len(settings.states)))
    against[:, origins[~affected]] = slopes.loadings[:, ~affected]
    loadings = (slopes.loadings - against[:, origins])[:, affected]
    names = list(dict.fromkeys(slopes.terms))
    owned = (np.equal(slopes.terms, name) for name in names)
    logs = np.hstack([slopes.draws[own].T @ loadings[own] for own in owned])
    rows = [(name, *move) for name in names for move in moves[affected]]
    index = pd.MultiIndex.from_tuples(rows, names=["term", "from", "to"])
    return summary_table(fit, np.exp(logs), index, interval, per_draw, mean=False)
