"""Tables and figures of a fit's parameters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inference import arviz_bridge
from pystanevt.inference.draws import QUANTILES, main_parameters
from pystanevt.inputs import options
from pystanevt.predictive.mixtures import draw_quantiles
from pystanevt.results.parts import AnyFit

if TYPE_CHECKING:
    from plotnine import ggplot

Names = str | Sequence[str] | None


def draws(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return the draws, a column for each parameter.

    Parameters
    ----------
    parameters : str or list of str, optional
        Names, or groups such as ``"location"``. By default, all.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``(chain, draw)``, both counted from 0.
    """
    names = select(fit, parameters)
    values = fit.run.draws.stacked(names).reshape(fit.run.draws.size, -1)
    return pd.DataFrame(values, index=fit.run.draws.index, columns=names)


def summary(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return each parameter's mean, sd, quantiles and convergence statistics.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `draws`.

    Returns
    -------
    pandas.DataFrame
        Indexed by parameter: ``mean sd q2.5 q25 q50 q75 q97.5 mcse ess_bulk ess_tail r_hat``.
        A fixed parameter has no convergence statistics. After importance sampling, the ESS is
        that of the weights, and there is no R-hat.
    """
    names = select(fit, parameters)
    return pd.DataFrame(summary_columns(fit, names), pd.Index(names, name="parameter"))


def densities(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return a kernel density of each parameter: the table behind `plot_densities`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `draws`. By default, the main parameters that are not fixed.

    Returns
    -------
    pandas.DataFrame
        Columns ``parameter value density``.
    """
    curves = []
    for name in shown(fit, parameters):
        grid, density = arviz_bridge.density(fit.run.draws.flat(name))
        curves.append(pd.DataFrame({"parameter": name, "value": grid, "density": density}))
    return pd.concat(curves, ignore_index=True)


def plot_trace(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot each chain's draws in order, from `draws`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.draws.trace(draws(fit, shown(fit, parameters)))


def plot_densities(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot each parameter's density, from `densities`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.draws.densities(densities(fit, parameters))


def plot_intervals(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot each parameter's median with its 50% and 95% intervals, from `summary`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.draws.intervals(describe(fit, shown(fit, parameters)), one_scale=fit.one_scale)


def plot_pairs(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot the draws of every pair of parameters, from `draws`, and mark divergences.

    Parameters
    ----------
    parameters : str or list of str, optional
        Two to eight, as in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    names = shown(fit, parameters, most=8)
    if len(names) < 2:
        raise InputError("A pairs plot needs at least two parameters that are not fixed.")
    return plots.draws.pairs(draws(fit, names), fit.run.diverging.ravel())


def priors(fit: AnyFit) -> pd.DataFrame:
    """Return each parameter's ``prior`` in the data's units, and whether it was stated."""
    resolved, stated = fit.prepared.priors, set(fit.prepared.stated)
    sources = ["stated" if name in stated else "default" for name in resolved]
    index = pd.Index(list(resolved), name="parameter")
    return pd.DataFrame({"prior": list(resolved.values()), "source": sources}, index=index)


def select(fit: AnyFit, parameters: Names = None) -> list[str]:
    """Return the names of the parameters that were asked for, singly or as groups."""
    known = list(fit.run.draws.parameters)
    if parameters is None:
        return known
    chosen = []
    for wanted in [parameters] if isinstance(parameters, str) else parameters:
        found = [name for name in known if wanted in (name, name.partition("[")[0])]
        if not found:
            raise options.unknown("parameter", wanted, known)
        chosen += found
    if not chosen:
        raise InputError("parameters is empty: name at least one.")
    return list(dict.fromkeys(chosen))


def shown(fit: AnyFit, parameters: Names, most: int = 25) -> list[str]:
    """Return the parameters for a plot: no fixed ones, and no more than can be read."""
    names = main_parameters(select(fit)) if parameters is None else select(fit, parameters)
    names = [name for name in names if np.ptp(fit.run.draws.flat(name)) > 0]
    if not names:
        raise InputError("Those parameters are fixed, so there is nothing to show.")
    if parameters is not None and len(names) > most:
        raise InputError(f"At most {most} parameters fit in this plot, not {len(names)}.")
    return names[:most]


def describe(fit: AnyFit, names: list[str]) -> pd.DataFrame:
    """Return the means, the sds and the quantiles, which are quick to find."""
    return pd.DataFrame(_moments_and_quantiles(fit, names), pd.Index(names, name="parameter"))


def summary_columns(fit: AnyFit, names: list[str]) -> dict[str, np.ndarray]:
    """Return the columns of `summary`."""
    columns = _moments_and_quantiles(fit, names)
    if fit.run.method == "importance":  # resampled draws look independent, but repeat
        ess = np.where(columns["sd"] > 0, fit.run.diagnostics.min_ess, np.nan)
        mcse = columns["sd"] / np.sqrt(ess)
        return columns | {"mcse": mcse, "ess_bulk": ess, "ess_tail": ess, "r_hat": ess * np.nan}
    values = fit.run.draws.stacked(names)
    statistics = ("mcse", "ess_bulk", "ess_tail", "r_hat")
    return columns | {name: getattr(arviz_bridge, name)(values) for name in statistics}


def _moments_and_quantiles(fit: AnyFit, names: list[str]) -> dict[str, np.ndarray]:
    values = np.stack([fit.run.draws.flat(name) for name in names])
    # Measured from the first draw, so that a fixed value keeps an sd of exactly 0.
    offsets = values - values[:, :1]
    columns = {"mean": values[:, 0] + offsets.mean(axis=1), "sd": offsets.std(axis=1, ddof=1)}
    quantiles = draw_quantiles(values, list(QUANTILES.values())).T
    return columns | dict(zip(QUANTILES, quantiles, strict=True))
