"""Set the posterior beside the prior, and beside true values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inference.draws import main_parameters
from pystanevt.inputs import options
from pystanevt.results.parts import AnyFit, refit
from pystanevt.results.summaries import Names, describe, select, shown

if TYPE_CHECKING:
    from plotnine import ggplot


def prior_posterior(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return the prior's and the posterior's summaries, one above the other.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `draws`.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, source)``: ``mean sd q2.5 q25 q50 q75 q97.5``.
    """
    names = select(fit, parameters)
    both = {"prior": _prior_summary(fit).loc[names], "posterior": describe(fit, names)}
    return pd.concat(both, names=["source"]).swaplevel().loc[names]


def plot_prior_posterior(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot the intervals of `prior_posterior`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    table = prior_posterior(fit, shown(fit, parameters))
    return plots.draws.intervals(table, one_scale=fit.one_scale)


def prior_influence(fit: AnyFit) -> pd.DataFrame:
    """Return how far the data moved each parameter from its own prior.

    Returns
    -------
    pandas.DataFrame
        By parameter, fixed ones apart. ``shrinkage`` is 1 - posterior variance / prior
        variance: near 0, the data said little. ``distance`` is from the prior's mean to the
        posterior's, in prior sds: above 2 or 3, the two disagree.
    """
    prior = _prior_summary(fit).loc[main_parameters(select(fit))].query("sd > 0")
    posterior = describe(fit, list(prior.index))
    shrinkage = 1 - (posterior["sd"] / prior["sd"]) ** 2
    distance = (posterior["mean"] - prior["mean"]).abs() / prior["sd"]
    return pd.DataFrame({"shrinkage": shrinkage, "distance": distance})


def plot_prior_influence(fit: AnyFit) -> "ggplot":
    """Plot `prior_influence`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.checks.prior_influence(prior_influence(fit))


def recovery(fit: AnyFit, truth: Any) -> pd.DataFrame:
    """Set the estimates beside the values that simulated the data.

    Parameters
    ----------
    truth : dict or pandas.Series
        True values by parameter, such as a row of `draws`. A chain also takes its matrix.

    Returns
    -------
    pandas.DataFrame
        By parameter: ``mean sd``, the quantiles, ``truth``, and ``rank``, the share of the
        draws below the truth.
    """
    true = _true_values(fit, fit.model.named_values(truth))
    ranks = [np.mean(np.sign(true[name] - fit.run.draws.flat(name)) + 1) / 2 for name in true]
    return describe(fit, list(true)).assign(truth=list(true.values()), rank=ranks)


def plot_recovery(fit: AnyFit, truth: Any, parameters: Names = None) -> "ggplot":
    """Plot the intervals of `recovery`, with the true values.

    Parameters
    ----------
    truth
        As in `recovery`.
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    table = recovery(fit, truth)
    if len(names := table.index.intersection(shown(fit, parameters), sort=False)):
        table = table.loc[names].rename_axis("parameter")
    return plots.draws.intervals(table, one_scale=fit.one_scale)


def coverage(fit: AnyFit, truth: Any) -> pd.DataFrame:
    """Return the share of true values that central intervals of each width cover.

    Parameters
    ----------
    truth
        As in `recovery`. Fixed parameters do not count.

    Returns
    -------
    pandas.DataFrame
        ``interval coverage lower upper``. If the parameters were independent, the coverage
        would lie between ``lower`` and ``upper`` 95% of the time.
    """
    ranks = recovery(fit, truth).query("sd > 0")["rank"].to_numpy()
    if not len(ranks):
        raise InputError("truth names only fixed parameters, which have no intervals.")
    widths = np.arange(1, 20) / 20
    covered = np.mean(np.abs(2 * ranks - 1) <= widths[:, None], axis=1)
    lower, upper = scipy.stats.binom.ppf([[0.025], [0.975]], len(ranks), widths) / len(ranks)
    return pd.DataFrame({"interval": widths, "coverage": covered, "lower": lower, "upper": upper})


def plot_coverage(fit: AnyFit, truth: Any) -> "ggplot":
    """Plot `coverage`.

    Parameters
    ----------
    truth
        As in `recovery`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.checks.coverage(coverage(fit, truth))


def _prior_summary(fit: AnyFit) -> pd.DataFrame:
    exact = fit.model.problem(fit.prepared, prior_only=True).prior_summary()
    return describe(refit(fit, prior_only=True), select(fit)) if exact is None else exact


def _true_values(fit: AnyFit, truth: Any) -> dict[str, float]:
    if not isinstance(truth, Mapping | pd.Series) or not len(truth):
        raise InputError('truth must map parameters to numbers, like {"shape": 0.1}.')
    known = select(fit)
    options.check_known("parameter", truth.keys(), known)
    given = [name for name in known if name in truth]
    return {name: options.number(f"The true {name}", truth[name]) for name in given}
