"""Figures of the data beside an additive fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.additive.predictions import predict
from pystanevt.additive.predictor.rows import AdditiveParts
from pystanevt.additive.simulation import simulate
from pystanevt.formula.covariates import read_like
from pystanevt.inputs import options
from pystanevt.inputs.columns import column, has_column, labels
from pystanevt.inputs.dates import dates, looks_like_dates
from pystanevt.results.tables import INTERVAL

if TYPE_CHECKING:
    from plotnine import ggplot

_ROWS_IN_BANDS, _ROWS_AS_POINTS, _PANELS = 1500, 5000, 6


def plot_predictive(
    fit: AdditiveParts,
    new: Any = None,
    *,
    along: str | None = None,
    kind: str = "replicate",
    interval: float = 0.95,
) -> "ggplot":
    """Plot the data with the envelopes of the mean and of predictions, both from `predict`.

    The first six series get a panel each. Long records are thinned.

    Parameters
    ----------
    new, kind, interval
        As in `predict`. With ``kind="conditional"`` and future rows, this draws a forecast.
    along : str, optional
        The column on the horizontal axis. By default, a lone numeric covariate, else the time.

    Returns
    -------
    plotnine.ggplot
    """
    table = fit.predictor.table(new, in_time=kind == "conditional")
    rows, formula = fit.prepared.rows, fit.prepared.formula
    numeric = [name for name in formula.covariates if name not in fit.prepared.mean.design.levels]
    along = along or (numeric[0] if len(numeric) == 1 else fit.prepared.record.calendar.time)
    axis = _axis(fit, table, along)
    shown = np.flatnonzero((axis["panel"].cat.codes < _PANELS) & axis["x"].notna())
    shown = shown[:: len(shown) // _ROWS_IN_BANDS + 1]
    bands = {}
    if kind == "conditional":  # each row depends on the others, so they are thinned afterwards
        bands["prediction"] = predict(fit, new, kind=kind, interval=interval).iloc[shown]
    elif kind != "mean":
        bands["prediction"] = predict(fit, table.iloc[shown], kind=kind, interval=interval)
    bands["mean"] = predict(fit, table.iloc[shown], kind="mean", interval=interval)
    curves = pd.concat(
        axis.iloc[shown].assign(band=name, **{end: band[end].to_numpy() for end in INTERVAL})
        for name, band in bands.items()
    )
    points = _axis(fit, rows, along).assign(y=rows[formula.response].to_numpy())
    points = points[points["panel"].isin(curves["panel"].unique())].dropna()
    if new is not None:  # as far back again as the new rows reach, so that they can be seen
        first, last = curves["x"].min(), curves["x"].max()
        points = points[points["x"] >= min(first, points["x"].max()) - (last - first)]
    points = points.iloc[:: len(points) // _ROWS_AS_POINTS + 1]
    legend = f"{interval:.0%} interval of the"
    line = "prediction" if kind == "conditional" else "mean"
    return plots.predictive.bands(
        curves, points, along or "row", formula.response, legend, line=line
    )


def plot_snapshots(
    fit: AdditiveParts, count: int = 3, *, along: str | None = None, seed: int | None = None
) -> "ggplot":
    """Plot the first series above replicates of it, from `simulate`. It should not stand out.

    Parameters
    ----------
    count : int
        The number of replicates.
    along : str, optional
        The column on the horizontal axis. By default, the time.
    seed : int, optional
        By default, the fit's own.

    Returns
    -------
    plotnine.ggplot
    """
    record, response = fit.prepared.record, fit.prepared.formula.response
    along, timeline = along or record.calendar.time, record.timeline
    first_series = timeline.order[timeline.series == timeline.series[0]]
    rows = fit.prepared.rows.take(first_series[:_ROWS_AS_POINTS])
    seed = fit.run.seed if seed is None else seed
    count = options.whole("count", count, 1, 11)
    simulated = simulate(fit, rows, draws=count, seed=seed).to_numpy()
    series = {"observed": rows[response].to_numpy()}
    series |= {f"simulated {number}": values for number, values in enumerate(simulated, 1)}
    x = _axis(fit, rows, along)["x"]
    table = pd.concat(pd.DataFrame({"x": x, "y": y, "panel": name}) for name, y in series.items())
    return plots.additive.snapshots(table, along or "row", response)


def _axis(fit: AdditiveParts, table: pd.DataFrame, along: str | None) -> pd.DataFrame:
    """Return each row's ``x`` and ``panel``, numbered from 0."""
    fitted, calendar = fit.prepared.rows, fit.prepared.record.calendar
    x = np.arange(1.0, len(table) + 1)
    if along and along == calendar.time and looks_like_dates(column(table, along)):
        x = dates(pd.Series(calendar.clock.clean(column(table, along)))).clock
    elif along:
        options.choice("numeric column", along, fitted.select_dtypes(exclude="category").columns)
        x = read_like(table, fitted, [along])[along].to_numpy()
    group = calendar.series or next(iter(fit.prepared.mean.design.levels), None)
    panel: Any = pd.Categorical([""] * len(table))
    if group and has_column(table, group):
        panel = labels(column(table, group)).rename_categories(lambda level: f"{group} {level}")
    return pd.DataFrame({"x": x, "panel": panel})
