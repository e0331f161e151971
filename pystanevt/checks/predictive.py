"""Set the data beside what the fit predicts for them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.checks.scores import held_out_rows, require_scored
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.model import AnyModel
from pystanevt.protocols import MOST_REPLICATED_ROWS, ContinuousPredictor, PreparedData, Statistics
from pystanevt.results.parts import AnyFit, FitParts, thinned

if TYPE_CHECKING:
    from plotnine import ggplot

ContinuousFit = FitParts[AnyModel, PreparedData, ContinuousPredictor]


def uniformity(values: np.ndarray) -> float:
    """Return the p-value of Neyman's smooth test that values are uniform between 0 and 1."""
    means = np.polynomial.legendre.legvander(2 * values - 1, 4)[:, 1:].mean(axis=0)
    return float(scipy.special.chdtrc(4, len(values) * means**2 @ [3, 5, 7, 9]))


def calibration_curve(values: np.ndarray) -> pd.DataFrame:
    """Return the share of values under each probability, and 95% of what uniform ones give."""
    grid = np.arange(1, 50) / 50
    lower, upper = scipy.stats.binom.ppf([[0.025], [0.975]], len(values), grid) / len(values)
    share = np.searchsorted(np.sort(values), grid, side="right") / len(values)
    return pd.DataFrame({"probability": grid, "share": share, "lower": lower, "upper": upper})


def summarise_replicates(table: pd.DataFrame) -> pd.DataFrame:
    """Return where the first row's statistics lie among the other rows'."""
    if table.empty:
        raise InputError(
            "No statistic differs among this fit's replicates, so there is nothing to check. See "
            "its diagnostics, and compare() it with other fits."
        )
    observed, replicates = table.iloc[0], table.iloc[1:]
    p_value = (np.sign(replicates - observed).mean() + 1) / 2
    summary = replicates.quantile([0.5, 0.025, 0.975]).set_axis(["median", "lower", "upper"]).T
    table = observed.to_frame("observed").join(summary)
    return table.assign(p_value=p_value, ok=~((p_value - 0.5).abs() > 0.495))


def replicate_statistics(
    fit: AnyFit, statistics: Statistics | None = None, *, draws: int = 500, seed: int | None = None
) -> pd.DataFrame:
    """Return statistics of the data and of replicates that the fit simulates.

    Parameters
    ----------
    statistics : dict, optional
        Functions by name, each from an array of observations to a number. Series come in
        order of time, a chain's states as their places from 0, and a threshold model's peaks
        alone. By default, a set that suits the family.
    draws : int
        The number of replicates.
    seed : int, optional
        By default, the fit's own.

    Returns
    -------
    pandas.DataFrame
        A column for each statistic. Row 0 is the data's, and the others are replicates'.
    """
    if statistics is not None and not (
        isinstance(statistics, Mapping) and statistics and all(map(callable, statistics.values()))
    ):
        raise InputError('statistics must map names to functions, like {"largest": numpy.max}.')
    rng = options.generator(fit.run.seed if seed is None else seed)
    samples = fit.run.draws.choose(draws, min(len(fit.prepared.rows), MOST_REPLICATED_ROWS), rng)
    values, usual = fit.predictor.replicates(samples, rng)
    rows = [row[~np.isnan(row)] for row in values] if np.isnan(values).any() else values
    with np.errstate(invalid="ignore", divide="ignore"):
        found = {name: list(map(of, rows)) for name, of in (statistics or usual).items()}
    for name, results in found.items():
        if np.ndim(results[0]):
            raise InputError(f"The statistic {name!r} must return one number.")
    table = pd.DataFrame(found, dtype=float).rename_axis(index="replicate", columns="statistic")
    return table if statistics else table.loc[:, table.nunique() > 1]


def predictive_check(
    fit: AnyFit, statistics: Statistics | None = None, *, draws: int = 500, seed: int | None = None
) -> pd.DataFrame:
    """Say where each statistic of the data lies among those of replicates.

    Parameters
    ----------
    statistics, draws, seed
        As in `replicate_statistics`.

    Returns
    -------
    pandas.DataFrame
        By statistic: ``observed``; the replicates' ``median``, and ``lower`` and ``upper``
        round 95% of them; ``p_value``, the share above the observed value; and ``ok``, which is
        false if that is under 0.005 or over 0.995.
    """
    return summarise_replicates(replicate_statistics(fit, statistics, draws=draws, seed=seed))


def pit(fit: AnyFit, test: pd.DataFrame | None = None, *, seed: int | None = None) -> pd.Series:
    """Return each observation's place in its predictive distribution. They should be uniform.

    An observation in a series is predicted from the one before it.

    Parameters
    ----------
    test : pandas.DataFrame, optional
        Held-out rows. By default the fitted ones, which flatter the model a little.
    seed : int, optional
        A state, or a rounded value, gets a random place within its own probability.

    Returns
    -------
    pandas.Series
        The probability integral transform, with the rows' index.
    """
    rows = None if test is None else held_out_rows(fit.model, test)
    ends = thinned(fit, 1000).predictor.forecast(rows, stepwise=True).cumulative()
    ends = require_scored(ends).dropna()
    shares = options.generator(fit.run.seed if seed is None else seed).uniform(size=len(ends))
    return (ends["below"] + shares * (ends["through"] - ends["below"]).to_numpy()).rename("pit")


def calibration(
    fit: AnyFit, test: pd.DataFrame | None = None, *, seed: int | None = None
) -> pd.DataFrame:
    """Return the share of observations that lie under each predictive quantile.

    Parameters
    ----------
    test, seed
        As in `pit`.

    Returns
    -------
    pandas.DataFrame
        ``probability share lower upper``. A calibrated model's share lies between the last two
        95% of the time.
    """
    return calibration_curve(pit(fit, test, seed=seed).to_numpy())


def plot_predictive_check(
    fit: AnyFit, statistics: Statistics | None = None, *, draws: int = 500, seed: int | None = None
) -> "ggplot":
    """Plot `replicate_statistics`.

    Parameters
    ----------
    statistics, draws, seed
        As in `replicate_statistics`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.checks.replicates(replicate_statistics(fit, statistics, draws=draws, seed=seed))


def plot_calibration(
    fit: AnyFit, test: pd.DataFrame | None = None, *, seed: int | None = None
) -> "ggplot":
    """Plot `calibration`, as its departure from the diagonal.

    Parameters
    ----------
    test, seed
        As in `pit`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.checks.calibration(calibration(fit, test, seed=seed), "Predictive probability")


def residual_quantiles(fit: ContinuousFit, *, interval: float = 0.95) -> pd.DataFrame:
    """Return the ordered residuals beside their expected values: the table behind `plot_qq`.

    Extremes are put on the standard Gumbel scale, where peaks begin at their threshold. An additive
    model's residuals are whitened, as in its checks.

    Parameters
    ----------
    interval : float
        Each residual's chance to lie between ``lower`` and ``upper``, if the model is right.

    Returns
    -------
    pandas.DataFrame
        ``expected residual lower upper``, indexed by the fitted rows; at most 2,000 of them.
    """
    return fit.predictor.standard_residuals().ordered(interval)


def plot_qq(fit: ContinuousFit, *, interval: float = 0.95) -> "ggplot":
    """Plot the residuals against their expected values, with a pointwise envelope.

    Parameters
    ----------
    interval : float
        As in `residual_quantiles`.

    Returns
    -------
    plotnine.ggplot
    """
    residuals = fit.predictor.standard_residuals()
    return plots.checks.qq(residuals.ordered(interval), residuals.reference, interval)
