"""Tables and figures of the residuals of an additive fit."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.additive.predictor import misfit
from pystanevt.additive.predictor.residuals import equal_groups
from pystanevt.additive.predictor.rows import AdditiveParts
from pystanevt.additive.predictor.whitened import autocorrelations, error_autocorrelations
from pystanevt.chunks import chunks
from pystanevt.inputs import options
from pystanevt.inputs.columns import label_codes
from pystanevt.protocols import MOST_REPLICATED_ROWS
from pystanevt.results.tables import interval_table

if TYPE_CHECKING:
    from plotnine import ggplot

_SIMULATIONS = 200


def residuals(fit: AdditiveParts) -> pd.DataFrame:
    """Return the residuals about the curve at the posterior mode of rho and the sds.

    Returns
    -------
    pandas.DataFrame
        For the complete fitted rows, with their index: ``fitted``, ``residual`` and
        ``whitened``. If the model is right, the last are nearly independent and standard
        normal: each is scaled up for its leverage. They do not depend on the seed.
    """
    return fit.predictor.residuals.table.iloc[np.argsort(fit.prepared.record.timeline.order)]


def residual_checks(fit: AdditiveParts) -> pd.DataFrame:
    """Test the whitened residuals, and say in a sentence what is wrong.

    Returns
    -------
    pandas.DataFrame
        By check: ``statistic p_value ok finding``. The checks are of slopes by series,
        autocorrelation, slow variation, tails, spread by fitted value and by series, the
        record's length, and each curve's basis. One that passes has found no fault, which does
        not prove that there is none.
    """
    checks = fit.predictor.residuals.checks
    return pd.DataFrame(map(vars, checks.values()), pd.Index(list(checks), name="check"))


def residual_autocorrelation(fit: AdditiveParts, lags: int = 20) -> pd.DataFrame:
    """Return the autocorrelation of the residuals, beside that of simulated series.

    Parameters
    ----------
    lags : int
        The longest lag, in rows of one series. Up to 20,000 rows are used.

    Returns
    -------
    pandas.DataFrame
        ``residuals`` (raw or whitened), ``lag``, ``observed``, and the ``median lower upper``
        of 95% of 200 series of errors that the fit simulates.
    """
    record, own, rows = fit.prepared.record, fit.predictor.residuals, slice(MOST_REPLICATED_ROWS)
    series, steps = record.timeline.series[rows], record.steps[rows]
    lags = min(options.whole("lags", lags, 1, 1000), len(series) - 2)
    rng = np.random.default_rng(fit.run.seed)
    processes = fit.predictor.regression.errors.take(rng.choice(fit.run.draws.size, _SIMULATIONS))
    simulated: dict[str, list[np.ndarray]] = {"raw": [], "whitened": []}
    for part in chunks(_SIMULATIONS, len(steps), 200_000):
        errors = processes.take(part).paths(steps, rng)
        for name, values in (("raw", errors), ("whitened", own.errors.whiten(errors, steps))):
            simulated[name].append(autocorrelations(values, series, lags)[0])
    tables = []
    raw = own.table["residual"].to_numpy(), own.curve[1]
    whitened = own.whitened.values, own.whitened.absorbed
    for name, (values, absorbed) in {"raw": raw, "whitened": whitened}.items():
        observed, _ = error_autocorrelations(values[rows], absorbed[rows], series, lags)
        table = pd.DataFrame({"residuals": name, "lag": np.arange(lags) + 1, "observed": observed})
        tables.append(table.join(interval_table(np.hstack(simulated[name]), 0.95)))
    return pd.concat(tables, ignore_index=True)


def residual_spread(fit: AdditiveParts, by: str = "fitted") -> pd.DataFrame:
    """Return the sd of the whitened residuals in groups of rows.

    Parameters
    ----------
    by : str
        ``"fitted"``, for equal groups by fitted value; ``"series"``; or a covariate.

    Returns
    -------
    pandas.DataFrame
        By each group's mean or label: ``n sd``, and the ``lower`` and ``upper`` ends of
        95% of the sds that chance would give.
    """
    prepared, own = fit.prepared, fit.predictor.residuals
    columns = {name: prepared.record.frame[name] for name in prepared.formula.covariates}
    columns["fitted"] = own.table["fitted"]
    if prepared.series:
        columns["series"] = prepared.rows[prepared.series].take(prepared.record.timeline.order)
    values = columns[options.choice("grouping", by, columns)]
    whitened = own.whitened.standardised
    if values.dtype == "category":
        table = misfit.spread_by(whitened, label_codes(values).astype(int))
        return table.set_axis(values.cat.categories[table.index].rename(values.name))
    groups = equal_groups(values.to_numpy())
    return misfit.spread_by(whitened, groups).set_axis(pd.Index(values.groupby(groups).mean()))


def plot_residual_autocorrelation(fit: AdditiveParts, lags: int = 20) -> "ggplot":
    """Plot `residual_autocorrelation`.

    Parameters
    ----------
    lags : int
        The longest lag.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.additive.autocorrelation(residual_autocorrelation(fit, lags))


def plot_residual_spread(fit: AdditiveParts, by: str = "fitted") -> "ggplot":
    """Plot `residual_spread`.

    Parameters
    ----------
    by : str
        As in `residual_spread`.

    Returns
    -------
    plotnine.ggplot
    """
    title = f"Fitted {fit.prepared.formula.response}" if by == "fitted" else None
    return plots.additive.spread(residual_spread(fit, by), title)
