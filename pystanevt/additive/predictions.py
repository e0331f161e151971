"""What an additive fit says of new rows: intervals and scores."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.additive.predictor.regression import simultaneous_multiple, widened
from pystanevt.additive.predictor.rows import AdditiveParts
from pystanevt.additive.simulation import simulate
from pystanevt.checks.scores import held_out_rows, require_scored
from pystanevt.errors import InputError
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs import options
from pystanevt.results.tables import INTERVAL, per_draw_table


def predict(
    fit: AdditiveParts,
    new: Any = None,
    *,
    interval: float = 0.95,
    kind: str = "replicate",
    simultaneous: bool = False,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return each row's predictive distribution, or that of its mean.

    Parameters
    ----------
    new : pandas.DataFrame or dict, optional
        The covariates; for ``"conditional"``, the time and the series too. By default, the
        fitted rows, with those that lack a response.
    interval : float
        The probability between ``lower`` and ``upper``.
    kind : {"replicate", "mean", "conditional"}
        A fresh series; the curve alone; or this very series, given the fitted rows on either
        side, for forecasts and for filling gaps. Rows of ``new`` that lack a response are
        also given those of ``new`` that have one.
    simultaneous : bool
        With ``"mean"``, make the band wide enough to hold all the rows at once.
    per_draw : bool
        With ``"mean"``, return the curve's draws: a row for each ``(chain, draw)``, and a column
        for each row of ``new``.

    Returns
    -------
    pandas.DataFrame
        ``median lower upper mean``, with the index of ``new``.
    """
    ends = options.interval_probabilities(interval)
    if options.flag("simultaneous", simultaneous) and kind != "mean":
        raise InputError('A simultaneous band is for the curve: pass kind="mean".')
    if options.flag("per_draw", per_draw):
        if kind != "mean":
            raise InputError(
                'per_draw is for the curve: pass kind="mean". For observations, use simulate().'
            )
        curves = simulate(fit, new, kind="mean", seed=fit.run.seed).to_numpy().T
        return per_draw_table(fit, curves, fit.predictor.table(new).index)
    rows, found = _quantiles(fit, new, ends, kind)
    table = pd.DataFrame(found, rows.index, ["mean", *INTERVAL])
    if simultaneous:
        regression, known = fit.predictor.regression, fit.predictor.complete(rows)
        parts = regression.parts(rows, np.flatnonzero(known), with_errors=False)
        reach = np.full(len(rows), simultaneous_multiple((p.mean for _, p in parts), interval))
        reach[known] *= np.sqrt(regression.moments(rows[known])[1])
        table = widened(table, found[:, 0], reach)
    return table[[*INTERVAL, "mean"]]


def predictive_quantiles(
    fit: AdditiveParts, probabilities: Any, new: Any = None, *, kind: str = "replicate"
) -> pd.DataFrame:
    """Return an envelope at any probabilities. It never holds all rows' draws at once.

    Parameters
    ----------
    probabilities : float or list of float
        Each between 0 and 1.
    new, kind
        As in `predict`.

    Returns
    -------
    pandas.DataFrame
        A column for each probability, with the index of ``new``.
    """
    wanted = options.several("probabilities", probabilities, 0, 1)
    rows, found = _quantiles(fit, new, wanted, kind)
    return pd.DataFrame(found[:, 1:], rows.index, wanted)


def impute(fit: AdditiveParts, *, interval: float = 0.95) -> pd.DataFrame:
    """Fill the gaps: predict each missing response, and each step that has no row.

    Parameters
    ----------
    interval : float
        As in `predict`.

    Returns
    -------
    pandas.DataFrame
        `predict`'s columns for ``kind="conditional"``, by series and time. Steps without a row
        are filled only if the formula needs no column but those two; otherwise pass such rows
        to `predict`.
    """
    calendar, formula, rows = fit.prepared.record.calendar, fit.prepared.formula, fit.prepared.rows
    if not calendar.time:
        missing = rows[formula.response].isna().to_numpy()
        return predict(fit, interval=interval, kind="conditional")[missing]
    places = [name for name in (calendar.series, calendar.time) if name]
    if set(formula.covariates) <= set(places):
        rows, absent = calendar.with_absent_steps(rows)
        rows[formula.response] = rows[formula.response].mask(absent)
    rows = rows[rows[formula.response].isna().to_numpy()].set_index(places, drop=False)
    if not len(rows):
        return pd.DataFrame(index=rows.index, columns=[*INTERVAL, "mean"], dtype=float)
    return predict(fit, rows, interval=interval, kind="conditional")


def score(fit: AdditiveParts, test: pd.DataFrame, *, kind: str = "conditional") -> pd.DataFrame:
    """Score the predictions of held-out rows.

    Parameters
    ----------
    test : pandas.DataFrame
        Rows like the fitted ones. Those without a response are not scored.
    kind : {"conditional", "one_step", "replicate"}
        What each row is predicted from: the fitted rows of its series, so that a new series
        is a replicate; the observation before it, even if that is held out; or no neighbour.

    Returns
    -------
    pandas.DataFrame
        With the index of ``test``: ``lpd``, the log predictive density (higher is better),
        and ``crps``, in the response's units (lower is better). The columns' name is the kind.
    """
    options.choice("kind", kind, ("conditional", "one_step", "replicate"))
    forecast = fit.predictor.held_out(held_out_rows(fit.model, test), kind)
    return require_scored(forecast.scores()).rename_axis(columns=kind)


def _quantiles(
    fit: AdditiveParts, new: Any, probabilities: np.ndarray, kind: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the clean rows, and the mean and the quantiles of each. Equal rows are done once."""
    predictor = fit.predictor
    table = predictor.table(new, in_time=kind == "conditional")
    rows, given = predictor.read_for(table, kind)
    first, back = (np.arange(len(rows)),) * 2 if given else distinct_rows(rows)
    found = np.full((len(rows), 1 + len(probabilities)), np.nan)
    places = first[predictor.complete(rows)[first]]
    given = given and given.of(places)
    found[places] = predictor.regression.quantiles(
        rows.take(places), probabilities, with_errors=kind != "mean", given=given
    )
    return rows, found[first[back]]
