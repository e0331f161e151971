"""Whether the chains converged: the classic tests, and the modern figures.

Warm-up is never among the draws.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.checks import classic
from pystanevt.errors import InputError
from pystanevt.inference import arviz_bridge
from pystanevt.inputs import options
from pystanevt.results.parts import AnyFit
from pystanevt.results.summaries import Names, shown

if TYPE_CHECKING:
    from plotnine import ggplot

_BINS = 20


def gelman_rubin(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return Gelman and Rubin's potential scale reduction factor. It should be near 1.

    `summary` has the stricter, rank-normalised R-hat.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    pandas.DataFrame
        By parameter: ``psrf``, and ``upper``, its 97.5% limit.
    """
    names, values = _chains(fit, parameters, several=True)
    estimate, upper = classic.gelman_rubin(values)
    return pd.DataFrame({"psrf": estimate, "upper": upper}, names)


def gelman_rubin_course(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return `gelman_rubin` of the chains' first draws, for more and more of them.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    pandas.DataFrame
        By ``(draws, parameter)``: ``psrf upper``.
    """
    names, values = _chains(fit, parameters, several=True)
    counts = np.unique(np.linspace(min(50, values.shape[1]), values.shape[1], 40).astype(int))
    found = np.hstack([classic.gelman_rubin(values[:, :count]) for count in counts]).T
    index = pd.MultiIndex.from_product([counts, names], names=["draws", "parameter"])
    return pd.DataFrame(found, index, ["psrf", "upper"])


def autocorrelation(fit: AnyFit, parameters: Names = None, *, lags: int = 30) -> pd.DataFrame:
    """Return the autocorrelation of each chain's draws.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.
    lags : int
        The longest lag.

    Returns
    -------
    pandas.DataFrame
        By ``(chain, lag)``, a column for each parameter.
    """
    names, values = _chains(fit, parameters)
    found = arviz_bridge.autocorrelation(values)[:, : options.whole("lags", lags) + 1]
    index = pd.MultiIndex.from_product([range(n) for n in found.shape[:2]], names=["chain", "lag"])
    return pd.DataFrame(found.reshape(len(index), -1), index, names)


def cross_correlation(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return the correlation of each pair of parameters over the draws.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    pandas.DataFrame
        A square table, by parameter.
    """
    names, values = _chains(fit, parameters)
    correlations = np.corrcoef(values.reshape(fit.run.draws.size, -1).T)
    return pd.DataFrame(np.atleast_2d(correlations), names, list(names))


def geweke(
    fit: AnyFit, parameters: Names = None, *, first: float = 0.1, last: float = 0.5
) -> pd.DataFrame:
    """Test whether each chain has the same mean at its start as at its end.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.
    first, last : float
        The shares of the chain that are compared.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, chain)``: ``z``, and its two-sided ``p_value``.
    """
    first = options.number("first", first, 0, 1)
    last = options.number("last", last, 0, 1 - first + 1e-9)
    index, chains = _each_chain(fit, parameters)
    z = classic.geweke(chains, first, last)
    return pd.DataFrame({"z": z, "p_value": 2 * scipy.special.ndtr(-np.abs(z))}, index)


def geweke_course(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return `geweke`'s z as more of each chain's start is discarded, up to a half.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, chain, discarded)``: ``z``.
    """
    index, chains = _each_chain(fit, parameters)
    starts = np.unique(np.ceil(np.linspace(0, (chains.shape[1] - 1) / 2, _BINS)).astype(int))
    z = np.column_stack([classic.geweke(chains[:, start:], 0.1, 0.5) for start in starts])
    return pd.DataFrame({"z": pd.DataFrame(z, index, pd.Index(starts, name="discarded")).stack()})


def raftery_lewis(
    fit: AnyFit,
    parameters: Names = None,
    *,
    quantile: float = 0.025,
    accuracy: float = 0.0125,
    probability: float = 0.95,
) -> pd.DataFrame:
    """Return how long a chain must be to estimate a quantile, by Raftery and Lewis's method.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.
    quantile, accuracy, probability : float
        The ``quantile`` is wanted within ``accuracy`` in probability, with this
        ``probability``.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, chain)``: ``thin burn_in total``; the ``minimum`` for independent
        draws; and ``dependence``, the total over the minimum, which should be under 5.
    """
    wanted = {"quantile": quantile, "accuracy": accuracy, "probability": probability}
    wanted = {name: options.number(name, value, 0, 1) for name, value in wanted.items()}
    index, chains = _each_chain(fit, parameters)
    if (least := int(np.ceil(classic.independent_length(**wanted)))) > chains.shape[1]:
        raise InputError(
            f"That accuracy needs {least:,} draws in each chain. Fit with more, or ask for less."
        )
    lengths = [classic.raftery_lewis(chain, **wanted) for chain in chains]
    table = pd.DataFrame(lengths, index, ["thin", "burn_in", "total"])
    return table.assign(minimum=least, dependence=table["total"] / least)


def rank_histograms(fit: AnyFit, parameters: Names = None) -> pd.DataFrame:
    """Return where each chain's draws rank among all. Every chain should be spread evenly.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    pandas.DataFrame
        By ``(parameter, chain, rank)``, the middle of a bin from 0 to 1: ``share``.
    """
    names, values = _chains(fit, parameters)
    pooled = values.reshape(fit.run.draws.size, -1)
    ranks = pooled.argsort(axis=0).argsort(axis=0).reshape(values.shape)
    counts = [
        np.bincount(chain * _BINS // fit.run.draws.size, minlength=_BINS)
        for each in ranks.T.swapaxes(1, 2)
        for chain in each
    ]
    levels: list[Any] = [names, range(len(values)), (np.arange(_BINS) + 0.5) / _BINS]
    index = pd.MultiIndex.from_product(levels, names=["parameter", "chain", "rank"])
    return pd.DataFrame({"share": np.ravel(counts) / values.shape[1]}, index)


def tree_depths(fit: AnyFit) -> pd.DataFrame:
    """Return how often NUTS built trees of each depth.

    Returns
    -------
    pandas.DataFrame
        By chain, a column of counts for each depth.
    """
    depths = _of_nuts(fit, "tree_depth")
    counts = [np.bincount(chain, minlength=depths.max() + 1) for chain in depths]
    return pd.DataFrame(counts).iloc[:, depths.min() :].rename_axis(index="chain", columns="depth")


def energy(fit: AnyFit) -> pd.DataFrame:
    """Return NUTS's energies, and their changes. The two should be spread alike.

    Returns
    -------
    pandas.DataFrame
        By ``(chain, draw)``: the centred ``energy``, its ``change``, and the chain's ``bfmi``,
        which should be above 0.3.
    """
    values = _of_nuts(fit, "energy")
    columns = {
        "energy": (values - values.mean()).ravel(),
        "change": np.diff(values, prepend=np.nan).ravel(),
        "bfmi": arviz_bridge.bfmi(values).repeat(values.shape[1]),
    }
    return pd.DataFrame(columns, fit.run.draws.index)


def acceptance_rates(fit: AnyFit) -> pd.DataFrame:
    """Return the share of proposals that were accepted after the warm-up.

    Returns
    -------
    pandas.DataFrame
        By chain: one column, ``all``, or for Gibbs one for each parameter.
    """
    rates = fit.run.provenance.get("acceptance")
    rates = rates or {"all": _of_nuts(fit, "acceptance_rate").mean(axis=1)}
    return pd.DataFrame(rates).rename_axis("chain")


def plot_gelman_rubin(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot `gelman_rubin_course`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.gelman_rubin(gelman_rubin_course(fit, shown(fit, parameters)))


def plot_autocorrelation(fit: AnyFit, parameters: Names = None, *, lags: int = 30) -> "ggplot":
    """Plot `autocorrelation`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.
    lags : int
        The longest lag.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.autocorrelation(autocorrelation(fit, shown(fit, parameters), lags=lags))


def plot_cross_correlation(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot `cross_correlation`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.cross_correlation(cross_correlation(fit, shown(fit, parameters)))


def plot_geweke(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot `geweke_course`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.geweke(geweke_course(fit, shown(fit, parameters)))


def plot_ranks(fit: AnyFit, parameters: Names = None) -> "ggplot":
    """Plot `rank_histograms`.

    Parameters
    ----------
    parameters : str or list of str, optional
        As in `densities`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.ranks(rank_histograms(fit, shown(fit, parameters)), fit.run.draws.shape[1])


def plot_tree_depths(fit: AnyFit) -> "ggplot":
    """Plot `tree_depths`.

    Returns
    -------
    plotnine.ggplot
    """
    return plots.chains.tree_depths(tree_depths(fit), fit.run.provenance["max_treedepth"])


def plot_energy(fit: AnyFit) -> "ggplot":
    """Plot the densities of `energy`.

    Returns
    -------
    plotnine.ggplot
    """
    table, curves = energy(fit), []
    for name in ("energy", "change"):
        grid, density = arviz_bridge.density(table[name].dropna().to_numpy())
        curves.append(pd.DataFrame({"of": name, "value": grid, "density": density}))
    return plots.chains.energy(pd.concat(curves), table["bfmi"].min())


def _chains(
    fit: AnyFit, parameters: Names, *, several: bool = False
) -> tuple[pd.Index, np.ndarray]:
    if several and fit.run.draws.shape[0] < 2:
        raise InputError("This compares chains, and the fit has only one. Fit with chains=4.")
    names = shown(fit, parameters, most=10**6)
    values = fit.run.draws.stacked(names)
    # No statistic here depends on the units, and tiny ones would underflow when squared.
    scaled = (values - values[0, 0]) / np.ptp(values, axis=(0, 1))
    return pd.Index(names, name="parameter"), scaled


def _each_chain(fit: AnyFit, parameters: Names) -> tuple[pd.MultiIndex, np.ndarray]:
    names, values = _chains(fit, parameters)
    index = pd.MultiIndex.from_product([names, range(len(values))], names=["parameter", "chain"])
    return index, np.moveaxis(values, -1, 0).reshape(len(index), -1)


def _of_nuts(fit: AnyFit, statistic: str) -> np.ndarray:
    if statistic not in fit.run.statistics:
        raise InputError(
            f'Only NUTS has this, and the method was "{fit.run.method}". Fit with method="nuts".'
        )
    return fit.run.statistics[statistic]
