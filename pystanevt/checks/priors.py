"""Set the posterior beside the prior, and beside true values."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.core.posterior import Posterior
from pystanevt.core.results import Names, Results
from pystanevt.errors import InputError
from pystanevt.inputs import options

if TYPE_CHECKING:
    from plotnine import ggplot


class PriorChecks(Results):
    """The part of a fit that says what was learnt, and whether it was right."""

    def prior_posterior(self, parameters: Names = None) -> pd.DataFrame:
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
        names = self._select(parameters)
        both = {"prior": self._prior_summary.loc[names], "posterior": self._describe(names)}
        return pd.concat(both, names=["source"]).swaplevel().loc[names]

    def plot_prior_posterior(self, parameters: Names = None) -> "ggplot":
        """Plot the intervals of `prior_posterior`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.prior_posterior(self._shown(parameters))
        return plots.draws.intervals(table, one_scale=self._one_scale)

    def prior_influence(self) -> pd.DataFrame:
        """Return how far the data moved each parameter from its own prior.

        Returns
        -------
        pandas.DataFrame
            By parameter, fixed ones apart. ``shrinkage`` is 1 - posterior variance / prior
            variance: near 0, the data said little. ``distance`` is from the prior's mean to the
            posterior's, in prior sds: above 2 or 3, the two disagree.
        """
        prior = self._prior_summary.loc[self._main_parameters()].query("sd > 0")
        posterior = self._describe(list(prior.index))
        shrinkage = 1 - (posterior["sd"] / prior["sd"]) ** 2
        distance = (posterior["mean"] - prior["mean"]).abs() / prior["sd"]
        return pd.DataFrame({"shrinkage": shrinkage, "distance": distance})

    def plot_prior_influence(self) -> "ggplot":
        """Plot `prior_influence`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.checks.prior_influence(self.prior_influence())

    def recovery(self, truth: Any) -> pd.DataFrame:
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
        true = self._true_values(truth)
        ranks = [np.mean(np.sign(value - self._flat(name)) + 1) / 2 for name, value in true.items()]
        return self._describe(list(true)).assign(truth=list(true.values()), rank=ranks)

    def plot_recovery(self, truth: Any, parameters: Names = None) -> "ggplot":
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
        table = self.recovery(truth)
        shown = table.index.intersection(self._shown(parameters), sort=False)
        table = table.loc[shown].rename_axis("parameter") if len(shown) else table
        return plots.draws.intervals(table, one_scale=self._one_scale)

    def coverage(self, truth: Any) -> pd.DataFrame:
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
        ranks = self.recovery(truth).query("sd > 0")["rank"].to_numpy()
        if not len(ranks):
            raise InputError("truth names only fixed parameters, which have no intervals.")
        widths = np.arange(1, 20) / 20
        covered = np.mean(np.abs(2 * ranks - 1) <= widths[:, None], axis=1)
        lower, upper = scipy.stats.binom.ppf([[0.025], [0.975]], len(ranks), widths) / len(ranks)
        return pd.DataFrame(
            {"interval": widths, "coverage": covered, "lower": lower, "upper": upper}
        )

    def plot_coverage(self, truth: Any) -> "ggplot":
        """Plot `coverage`.

        Parameters
        ----------
        truth
            As in `recovery`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.checks.coverage(self.coverage(truth))

    @abstractmethod
    def _simulated_data(self, sample: int, rng: np.random.Generator) -> Any:
        """Return the fitted rows, with observations that one draw simulates."""

    def _posterior_of(self, simulated: Any) -> Posterior:
        return self.model._posterior(simulated, prior_only=False)

    @cached_property
    def _prior_summary(self) -> pd.DataFrame:
        prior = self._refit(self.model, self._posterior_again(prior_only=True))
        return prior._describe(self._select(None))

    def _true_values(self, truth: Any) -> dict[str, float]:
        if not isinstance(truth, Mapping | pd.Series) or not len(truth):
            raise InputError('truth must map parameters to numbers, like {"shape": 0.1}.')
        known = self._run.draws.parameters
        for name in set(truth.keys()) - known.keys():
            raise options.unknown("parameter", name, known)
        return {
            name: options.number(f"The true {name}", truth[name]) for name in known if name in truth
        }
