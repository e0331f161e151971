"""Evidence that the chains converged: the classic tests, and the modern figures."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.checks import classic
from pystanevt.core import arviz_bridge
from pystanevt.core.results import Names, Results
from pystanevt.errors import InputError
from pystanevt.inputs import options

if TYPE_CHECKING:
    from plotnine import ggplot

_BINS = 20


class ChainChecks(Results):
    """The part of a fit that looks at its chains. Warm-up is never among their draws."""

    def gelman_rubin(self, parameters: Names = None) -> pd.DataFrame:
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
        names, values = self._chains(parameters, several=True)
        estimate, upper = classic.gelman_rubin(values)
        return pd.DataFrame({"psrf": estimate, "upper": upper}, names)

    def gelman_rubin_course(self, parameters: Names = None) -> pd.DataFrame:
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
        names, values = self._chains(parameters, several=True)
        counts = np.unique(np.linspace(min(50, values.shape[1]), values.shape[1], 40).astype(int))
        found = np.hstack([classic.gelman_rubin(values[:, :count]) for count in counts]).T
        return pd.DataFrame(
            found,
            pd.MultiIndex.from_product([counts, names], names=["draws", "parameter"]),
            ["psrf", "upper"],
        )

    def autocorrelation(self, parameters: Names = None, *, lags: int = 30) -> pd.DataFrame:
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
        names, values = self._chains(parameters)
        found = arviz_bridge.autocorrelation(values)[:, : options.whole("lags", lags) + 1]
        index = pd.MultiIndex.from_product(map(range, found.shape[:2]), names=["chain", "lag"])
        return pd.DataFrame(found.reshape(len(index), -1), index, names)

    def cross_correlation(self, parameters: Names = None) -> pd.DataFrame:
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
        names, values = self._chains(parameters)
        return pd.DataFrame(
            np.atleast_2d(np.corrcoef(values.reshape(self._size, -1).T)), names, list(names)
        )

    def geweke(
        self, parameters: Names = None, *, first: float = 0.1, last: float = 0.5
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
        shares = (
            options.number("first", first, 0, 1),
            options.number("last", last, 0, 1 - first + 1e-9),
        )
        index, chains = self._each_chain(parameters)
        z = classic.geweke(chains, *shares)
        return pd.DataFrame({"z": z, "p_value": 2 * scipy.special.ndtr(-np.abs(z))}, index)

    def geweke_course(self, parameters: Names = None) -> pd.DataFrame:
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
        index, chains = self._each_chain(parameters)
        starts = np.unique(np.ceil(np.linspace(0, (chains.shape[1] - 1) / 2, _BINS)).astype(int))
        z = np.column_stack([classic.geweke(chains[:, start:], 0.1, 0.5) for start in starts])
        return pd.DataFrame(z, index, pd.Index(starts, name="discarded")).stack().to_frame("z")

    def raftery_lewis(
        self,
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
        index, chains = self._each_chain(parameters)
        if (least := int(np.ceil(classic.independent_length(**wanted)))) > chains.shape[1]:
            raise InputError(
                f"That accuracy needs {least:,} draws in each chain. Fit with more, or ask for "
                "less."
            )
        table = pd.DataFrame(
            [classic.raftery_lewis(chain, **wanted) for chain in chains],
            index,
            ["thin", "burn_in", "total"],
        )
        return table.assign(minimum=least, dependence=table["total"] / least)

    def rank_histograms(self, parameters: Names = None) -> pd.DataFrame:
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
        names, values = self._chains(parameters)
        ranks = values.reshape(self._size, -1).argsort(axis=0).argsort(axis=0).reshape(values.shape)
        counts = [
            np.bincount(chain * _BINS // self._size, minlength=_BINS)
            for each in ranks.T.swapaxes(1, 2)
            for chain in each
        ]
        levels = [names, range(len(values)), (np.arange(_BINS) + 0.5) / _BINS]
        index = pd.MultiIndex.from_product(levels, names=["parameter", "chain", "rank"])
        return pd.DataFrame({"share": np.ravel(counts) / values.shape[1]}, index)

    def tree_depths(self) -> pd.DataFrame:
        """Return how often NUTS built trees of each depth.

        Returns
        -------
        pandas.DataFrame
            By chain, a column of counts for each depth.
        """
        depths = self._of_nuts("tree_depth")
        counts = [np.bincount(chain, minlength=depths.max() + 1) for chain in depths]
        return (
            pd.DataFrame(counts).iloc[:, depths.min() :].rename_axis(index="chain", columns="depth")
        )

    def energy(self) -> pd.DataFrame:
        """Return NUTS's energies, and their changes. The two should be spread alike.

        Returns
        -------
        pandas.DataFrame
            By ``(chain, draw)``: the centred ``energy``, its ``change``, and the chain's ``bfmi``,
            which should be above 0.3.
        """
        energy = self._of_nuts("energy")
        columns = {
            "energy": (energy - energy.mean()).ravel(),
            "change": np.diff(energy, prepend=np.nan).ravel(),
            "bfmi": arviz_bridge.bfmi(energy).repeat(energy.shape[1]),
        }
        return pd.DataFrame(columns, self._draw_index)

    def acceptance_rates(self) -> pd.DataFrame:
        """Return the share of proposals that were accepted after the warm-up.

        Returns
        -------
        pandas.DataFrame
            By chain: one column, ``all``, or for Gibbs one for each parameter.
        """
        rates = self._run.provenance.get("acceptance") or {
            "all": self._of_nuts("acceptance_rate").mean(axis=1)
        }
        return pd.DataFrame(rates).rename_axis("chain")

    def plot_gelman_rubin(self, parameters: Names = None) -> "ggplot":
        """Plot `gelman_rubin_course`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.gelman_rubin(self.gelman_rubin_course(self._shown(parameters)))

    def plot_autocorrelation(self, parameters: Names = None, *, lags: int = 30) -> "ggplot":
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
        return plots.chains.autocorrelation(
            self.autocorrelation(self._shown(parameters), lags=lags)
        )

    def plot_cross_correlation(self, parameters: Names = None) -> "ggplot":
        """Plot `cross_correlation`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.cross_correlation(self.cross_correlation(self._shown(parameters)))

    def plot_geweke(self, parameters: Names = None) -> "ggplot":
        """Plot `geweke_course`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.geweke(self.geweke_course(self._shown(parameters)))

    def plot_ranks(self, parameters: Names = None) -> "ggplot":
        """Plot `rank_histograms`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.ranks(self.rank_histograms(self._shown(parameters)), self._shape[1])

    def plot_tree_depths(self) -> "ggplot":
        """Plot `tree_depths`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.tree_depths(self.tree_depths(), self._run.provenance["max_treedepth"])

    def plot_energy(self) -> "ggplot":
        """Plot the densities of `energy`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.chains.energy(self._energy_densities(), self.energy()["bfmi"].min())

    def _energy_densities(self) -> pd.DataFrame:
        curves = {
            name: arviz_bridge.density(values.dropna().to_numpy())
            for name, values in self.energy().iloc[:, :2].items()
        }
        return pd.concat(
            pd.DataFrame({"of": name, "value": grid, "density": heights})
            for name, (grid, heights) in curves.items()
        )

    def _chains(self, parameters: Names, *, several: bool = False) -> tuple[pd.Index, np.ndarray]:
        if several and self._shape[0] < 2:
            raise InputError("This compares chains, and the fit has only one. Fit with chains=4.")
        names = self._shown(parameters, most=10**6)
        values = self._run.draws.stacked(names)
        # No statistic here depends on the units, and tiny ones would underflow when squared.
        return pd.Index(names, name="parameter"), (values - values[0, 0]) / np.ptp(
            values, axis=(0, 1)
        )

    def _each_chain(self, parameters: Names) -> tuple[pd.MultiIndex, np.ndarray]:
        names, values = self._chains(parameters)
        index = pd.MultiIndex.from_product(
            [names, range(len(values))], names=["parameter", "chain"]
        )
        return index, np.moveaxis(values, -1, 0).reshape(len(index), -1)

    def _of_nuts(self, statistic: str) -> np.ndarray:
        if statistic not in self._run.statistics:
            raise InputError(
                f'Only NUTS has this, and the method was "{self.method}". Fit with method="nuts".'
            )
        return self._run.statistics[statistic]
