"""The effect of each term of an additive fit, and its slope."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.additive.cycle_axis import CycleAxis
from pystanevt.additive.predictor.regression import simultaneous_multiple, widened
from pystanevt.additive.predictor.rows import AdditiveParts
from pystanevt.additive.problem.ar1 import AR1Problem
from pystanevt.errors import InputError
from pystanevt.formula.covariates import typical_values
from pystanevt.formula.design import Design, Effect
from pystanevt.formula.factors import Factor
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows
from pystanevt.results.tables import interval_table, per_draw_table

if TYPE_CHECKING:
    from plotnine import ggplot

Terms = str | Sequence[str] | None
Curve = tuple[pd.DataFrame, np.ndarray]  # a term's points, and its draws (point, sample) there


def terms(
    fit: AdditiveParts,
    which: Terms = None,
    *,
    interval: float = 0.95,
    simultaneous: bool = False,
    points: int = 200,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return what each term adds to the mean, over the range of its covariate.

    Each effect averages to zero over the fitted rows, random intercepts apart. In a product
    of two numbers, the second is held at its mean. A smooth of an expression, such as
    ``s(log(Q))``, is tabulated along that expression.

    Parameters
    ----------
    which : str or list of str, optional
        Terms such as ``"s(year)"``. By default, all.
    interval : float
        The probability between ``lower`` and ``upper``.
    simultaneous : bool
        Make each term's band wide enough to hold its whole curve.
    points : int
        The number of points along each curve.
    per_draw : bool
        Return the draws and not their summary: a row for each ``(chain, draw)``, and a column
        for each row of the summary.

    Returns
    -------
    pandas.DataFrame
        ``term covariate x level median lower upper``. Dates are in years. A cycle of under four
        weeks is in hours or days from a midnight, which ``covariate`` names.
    """
    curves = [_curve(fit, effect, points, slope=False) for effect in _effects(fit, which)]
    if options.flag("per_draw", per_draw):
        return _by_draw(fit, curves)
    return _bands(curves, interval, simultaneous)


def derivatives(
    fit: AdditiveParts,
    which: Terms = None,
    *,
    interval: float = 0.95,
    simultaneous: bool = False,
    points: int = 200,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return each term's slope along its covariate, to say where it rises and falls.

    Parameters
    ----------
    which, interval, simultaneous, points
        As in `terms`. To search a whole record for change, use ``simultaneous=True``.
    per_draw : bool
        As in `terms`.

    Returns
    -------
    pandas.DataFrame
        The columns of `terms`, in the response's units for one unit of the covariate (that of
        ``x``); ``p_rising``; and ``direction``, which is ``"rising"`` or ``"falling"``
        where the band leaves out zero, and otherwise ``"unclear"``.
    """
    design = fit.prepared.mean.design
    sloping = [effect for effect in _effects(fit, which) if _along(design, effect)]
    if not sloping:
        raise InputError("A derivative needs a term of a numeric covariate, and there is none.")
    curves = [_curve(fit, effect, points, slope=True) for effect in sloping]
    if options.flag("per_draw", per_draw):
        return _by_draw(fit, curves)
    table = _bands(curves, interval, simultaneous)
    table["p_rising"] = np.concatenate([(draws > 0).mean(axis=1) for _, draws in curves])
    signs = [table["lower"] > 0, table["upper"] < 0]
    return table.assign(direction=np.select(signs, ["rising", "falling"], "unclear"))


def edf(fit: AdditiveParts, *, per_draw: bool = False) -> pd.DataFrame:
    """Return each term's effective degrees of freedom, averaged over 50 draws.

    Parameters
    ----------
    per_draw : bool
        As in `terms`.

    Returns
    -------
    pandas.DataFrame
        By term, with the intercept and the total: ``edf``, and ``columns``, the most that it
        could be. An open smooth with an edf of 1 is a straight line.
    """
    prepared, draws, design = fit.prepared, fit.run.draws, fit.prepared.mean.design
    names = pd.Index(["Intercept", *(e.name for e in design.effects), "total"], name="term")
    places = [np.array([0]), *(effect.places for effect in design.effects), np.arange(design.width)]
    if options.flag("per_draw", per_draw):
        problem = AR1Problem(prepared, prior_only=fit.run.prior_only)
        shares = problem.degrees_of_freedom(problem.values(draws))
        return per_draw_table(fit, np.array([shares[:, at].sum(axis=1) for at in places]), names)
    rows = [(draws.averages["edf"][at].sum(), len(at)) for at in places]
    return pd.DataFrame(rows, names, ["edf", "columns"])


def correlation_time(
    fit: AdditiveParts, *, interval: float = 0.95, per_draw: bool = False
) -> pd.DataFrame:
    """Return the time over which the errors' correlation falls to 1/e, or 0.37.

    Parameters
    ----------
    interval : float
        The posterior probability between ``lower`` and ``upper``.
    per_draw : bool
        As in `terms`.

    Returns
    -------
    pandas.DataFrame
        One row, ``median lower upper``, labelled with the unit of time.
    """
    calendar = fit.prepared.record.calendar
    length, unit = calendar.clock.duration(calendar.time)
    times = length * fit.predictor.regression.errors.correlation_time()[None]
    index = pd.Index([unit], name="unit")
    if options.flag("per_draw", per_draw):
        return per_draw_table(fit, times, index)
    return interval_table(times, interval).set_axis(index)


def plot_terms(
    fit: AdditiveParts, which: Terms = None, *, interval: float = 0.95, simultaneous: bool = False
) -> "ggplot":
    """Plot `terms`.

    Parameters
    ----------
    which, interval, simultaneous
        As in `terms`.

    Returns
    -------
    plotnine.ggplot
    """
    table = terms(fit, which, interval=interval, simultaneous=simultaneous)
    title = f"Effect on {fit.prepared.formula.response}"
    return plots.additive.terms(_with_units(fit, table), title, interval, simultaneous)


def plot_derivatives(
    fit: AdditiveParts, which: Terms = None, *, interval: float = 0.95, simultaneous: bool = False
) -> "ggplot":
    """Plot `derivatives`, and mark where each term clearly rises or falls.

    Parameters
    ----------
    which, interval, simultaneous
        As in `derivatives`.

    Returns
    -------
    plotnine.ggplot
    """
    table = derivatives(fit, which, interval=interval, simultaneous=simultaneous)
    title = f"Slope of {fit.prepared.formula.response}"
    return plots.additive.terms(_with_units(fit, table), title, interval, simultaneous)


def _with_units(fit: AdditiveParts, table: pd.DataFrame) -> pd.DataFrame:
    """Put a cycle's unit in its panel's title, if the panels cannot share a label."""
    if table["covariate"].nunique() == 1:
        return table
    effects, frame = fit.prepared.mean.design.effects, fit.prepared.record.frame
    titles = {e.name: f"{e.name}, in {a.unit}" for e in effects if (a := CycleAxis.of(e, frame))}
    return table.replace({"term": titles})


def _effects(fit: AdditiveParts, which: Terms) -> list[Effect]:
    if not (effects := fit.prepared.mean.design.effects):
        raise InputError("This model has no terms beside its intercept.")
    chosen = []
    for name in () if which is None else np.ravel(which).tolist():
        found = [e for e in effects if name in (e.name, e.basis and e.basis.smooth.name)]
        if not found:
            raise options.unknown("term", name, [effect.name for effect in effects])
        chosen += found
    return chosen or effects


def _along(design: Design, effect: Effect) -> str | None:
    """Return the term's first numeric covariate."""
    return next((name for name in effect.covariates if name not in design.levels), None)


def _along_expression(fit: AdditiveParts, effect: Effect) -> tuple[Design, pd.DataFrame, Effect]:
    """Return the design, its rows and the effect, with a smooth's expression made a column."""
    design, frame, basis = fit.prepared.mean.design, fit.prepared.record.frame, effect.basis
    if not basis or len(basis.smooth.variables) > 1:
        return design, frame, effect
    [x] = basis.smooth.variables
    if x.name in x.columns.values():
        return design, frame, effect
    smooth = replace(basis.smooth, variables=(Factor(x.name, "x", {"x": x.name}),))
    plain = replace(basis, smooth=smooth)
    design = replace(design, bases=tuple(plain if b is basis else b for b in design.bases))
    frame = frame.assign(**{x.name: x.evaluate(frame)})
    return design, frame, replace(effect, covariates=[x.name], basis=plain)


def _grid(
    design: Design, frame: pd.DataFrame, effect: Effect, points: int, axis: CycleAxis | None
) -> pd.DataFrame:
    """Return rows in which a term's covariates vary, and all others are typical."""
    basis = effect.basis
    values = typical_values(frame.drop(columns=design.formula.response).head(100_000))
    values |= {name: design.levels[name] for name in effect.covariates if name in design.levels}
    if basis and basis.smooth.by and basis.level:
        values[basis.smooth.by.name] = basis.level[1]
    if along := _along(design, effect):
        x = frame[along].to_numpy()[basis.rows(frame) if basis else slice(None)]
        low, high = x.min(), x.max()
        period = basis.smooth.period if basis and basis.smooth.variables[0].name == along else None
        if period and high - low > 2 * period:  # show one cycle
            low = axis.origin if axis else period * np.ceil(low / period)
            high = low + period
        del values[along]  # so that it comes last, and varies fastest
        values[along] = np.linspace(low, high, points)
    return as_rows(values, "grid").astype({name: frame[name].dtype for name in design.levels})


def _curve(fit: AdditiveParts, effect: Effect, points: int, *, slope: bool) -> Curve:
    design, frame, effect = _along_expression(fit, effect)
    along = _along(design, effect)
    axis = CycleAxis.of(effect, frame)
    grid = _grid(design, frame, effect, options.whole("points", points, 2, 10_000), axis)
    columns = design.full_matrix(grid)
    if slope and along:
        x = grid[along].to_numpy()
        left, right = (np.clip(x + side * np.ptp(x), x.min(), x.max()) for side in (-1e-5, 1e-5))
        low, high = (design.full_matrix(grid.assign(**{along: at})) for at in (left, right))
        columns = (high - low) / (right - left)[:, None] / (axis.per_year if axis else 1)
    factors = [name for name in effect.covariates if name in design.levels]
    labels: dict[str, Any] = {
        "term": effect.name,
        "covariate": along or ":".join(factors),
        "x": grid[along] if along else np.nan,
        "level": [":".join(row) for row in grid[factors].to_numpy(str)],
    }
    if axis:
        labels |= {"covariate": axis.label, "x": (grid[along] - axis.origin) * axis.per_year}
    coefficients = fit.predictor.regression.coefficients[effect.places]
    return pd.DataFrame(labels), columns[:, effect.places] @ coefficients


def _bands(curves: list[Curve], interval: float, simultaneous: bool) -> pd.DataFrame:
    tables = []
    for labels, draws in curves:
        band = interval_table(draws, interval)
        if options.flag("simultaneous", simultaneous):
            reach = simultaneous_multiple(iter([draws]), interval) * draws.std(axis=1)
            band = widened(band, draws.mean(axis=1), reach)
        tables.append(labels.join(band))
    return pd.concat(tables, ignore_index=True)


def _by_draw(fit: AdditiveParts, curves: list[Curve]) -> pd.DataFrame:
    labels = pd.concat([labels for labels, _ in curves]).drop(columns="covariate")
    return per_draw_table(fit, np.vstack([draws for _, draws in curves]), labels)
