"""Whole series drawn from an additive fit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.additive.errors.ar1 import AR1
from pystanevt.additive.predictor.neighbours import Neighbours
from pystanevt.additive.predictor.regression import NUMBERS_AT_ONCE, Regression
from pystanevt.additive.predictor.rows import AdditiveParts
from pystanevt.chunks import chunks
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.timeline import Timeline
from pystanevt.results.tables import labelled_samples

if TYPE_CHECKING:
    import xarray as xr


def simulate(
    fit: AdditiveParts,
    new: Any = None,
    *,
    draws: int | None = None,
    seed: int | None = None,
    kind: str = "replicate",
    rho: float | None = None,
    hold: bool = False,
    mean_draws: str = "joint",
) -> "xr.DataArray":
    """Return simulated series, or curves. Each sample comes from one posterior draw.

    Parameters
    ----------
    new, kind
        As in `predict`. All but ``"mean"`` need the model's time and series columns.
    draws : int, optional
        The number of samples. By default, one for each posterior draw.
    seed : int, optional
        The same seed gives the same values.
    rho : float, optional
        Use this correlation and not the fitted one.
    hold : bool
        Hold rho and sigma at their posterior medians, which leaves out their uncertainty.
    mean_draws : {"joint", "pointwise"}
        ``"pointwise"`` draws each row's mean on its own, from a normal distribution with its
        standard error. The samples are then not curves.

    Returns
    -------
    xarray.DataArray
        Dimensions ``(sample, row)``, labelled with the index of ``new``.
    """
    if kind == "mean" and rho is not None:
        raise InputError('rho is for the errors, and kind="mean" has none. Leave rho= out.')
    predictor, rng = fit.predictor, options.generator(seed)
    table, whole = predictor.table(new, in_time=kind != "mean"), predictor.regression
    rows, given = predictor.read_for(table, kind)
    errors = whole.errors.at_medians() if options.flag("hold", hold) else whole.errors
    if rho is not None:
        errors = AR1(errors.sd, np.full(whole.size, options.number("rho", rho, -1, 1)))
    chosen = replace(whole, errors=errors).take(fit.run.draws.choose(draws, len(rows), rng))
    known = predictor.complete(rows)
    if options.choice("mean_draws", mean_draws, ("joint", "pointwise")) == "joint":
        values = _curves(chosen, rows[known], rng)
    else:
        mean, variance = whole.moments(rows[known])
        values = rng.normal(mean[:, None], np.sqrt(variance)[:, None], (len(mean), chosen.size))
    if not known.all():
        curves, values = values, np.full((len(rows), chosen.size), np.nan)
        values[known] = curves
    if kind != "mean":
        _add_errors(fit, values, chosen, table, given, rng)
    return labelled_samples(values.T, rows.index, fit.prepared.formula.response)


def snapshot(
    fit: AdditiveParts,
    new: Any = None,
    *,
    seed: int | None = None,
    kind: str = "replicate",
    rho: float | None = None,
    hold: bool = False,
) -> pd.DataFrame:
    """Return one simulated series beside the fitted mean.

    Parameters
    ----------
    new, seed, kind, rho, hold
        As in `simulate`.

    Returns
    -------
    pandas.DataFrame
        With the index of ``new``: the posterior mean and sd of the curve, as ``fitted`` and
        ``se``, and ``simulated``.
    """
    table = fit.predictor.table(new, in_time=kind != "mean")
    simulated = simulate(fit, table, draws=1, seed=seed, kind=kind, rho=rho, hold=hold)
    rows = fit.predictor.read(table)
    known, (mean, variance) = fit.predictor.complete(rows), np.full((2, len(rows)), np.nan)
    mean[known], variance[known] = fit.predictor.regression.moments(rows[known])
    columns = {"fitted": mean, "se": np.sqrt(variance), "simulated": simulated.to_numpy()[0]}
    return pd.DataFrame(columns, rows.index)


def _curves(regression: Regression, rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Return each draw's curve, with a fresh intercept for each new group."""
    curves = regression.means(rows)
    for name, groups in regression.new_groups(rows).items():
        shape = groups.max(initial=-1) + 1, regression.size
        curves[groups >= 0] += rng.normal(0, regression.group_sds[name], shape)[groups[groups >= 0]]
    return curves


def _add_errors(
    fit: AdditiveParts,
    values: np.ndarray,
    regression: Regression,
    table: pd.DataFrame,
    given: Neighbours | None,
    rng: np.random.Generator,
) -> None:
    """Add errors. Conditional ones are free paths, corrected to pass through the neighbours."""
    calendar, count = fit.prepared.record.calendar, len(values)
    if given is None:
        timeline = calendar.arrange(calendar.read(table))
    else:
        own = len(given.fitted) + np.arange(count)
        nodes = np.append(own, np.where(given.places < 0, own, given.places))
        # Rows with and without a response are conditioned differently, so each kind has a path.
        response = fit.prepared.formula.response
        unobserved = given.new.reindex(columns=[response])[response].isna().to_numpy()
        paths = 2 * given.series[nodes] + np.resize(unobserved, len(nodes))
        timeline = Timeline.of(paths, given.positions[nodes])
    steps, back = calendar.steps(timeline), np.argsort(timeline.order)
    for part in chunks(regression.size, len(steps), 5 * NUMBERS_AT_ONCE):
        few = regression.take(part)
        errors = few.errors.paths(steps, rng)[back]
        values[:, part] += errors[:count]
        if given is not None:
            at_neighbours = errors[count:].reshape(-1, count, few.size)
            values[:, part] += few.conditional(given, less=at_neighbours)[0]
