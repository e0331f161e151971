"""The fit that all families share. The functions that it lists do its work."""

import os
from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from pystanevt.checks import chains, criteria, predictive, report, scores
from pystanevt.checks import priors as prior_checks
from pystanevt.checks.page import Section
from pystanevt.results import data_tree, storage, summaries
from pystanevt.results.parts import DataT_co, FitParts, ModelT_co, PredictorT_co, require_posterior

if TYPE_CHECKING:
    import xarray as xr


class Fit(FitParts[ModelT_co, DataT_co, PredictorT_co], ABC):
    """The results of `Model.fit` or `Model.sample_prior`, all held in memory.

    Attributes
    ----------
    model : Model
        The specification that was fitted.
    """

    # The draws
    draws = summaries.draws
    summary = summaries.summary
    densities = summaries.densities
    plot_trace = summaries.plot_trace
    plot_densities = summaries.plot_densities
    plot_intervals = summaries.plot_intervals
    plot_pairs = summaries.plot_pairs
    to_arviz = data_tree.to_arviz
    save = storage.save

    # Did it converge?
    gelman_rubin = chains.gelman_rubin
    gelman_rubin_course = chains.gelman_rubin_course
    autocorrelation = chains.autocorrelation
    cross_correlation = chains.cross_correlation
    geweke = chains.geweke
    geweke_course = chains.geweke_course
    raftery_lewis = chains.raftery_lewis
    rank_histograms = chains.rank_histograms
    tree_depths = chains.tree_depths
    energy = chains.energy
    acceptance_rates = chains.acceptance_rates
    plot_gelman_rubin = chains.plot_gelman_rubin
    plot_autocorrelation = chains.plot_autocorrelation
    plot_cross_correlation = chains.plot_cross_correlation
    plot_geweke = chains.plot_geweke
    plot_ranks = chains.plot_ranks
    plot_tree_depths = chains.plot_tree_depths
    plot_energy = chains.plot_energy

    # What did the data add to the prior?
    prior_posterior = prior_checks.prior_posterior
    prior_influence = prior_checks.prior_influence
    recovery = prior_checks.recovery
    coverage = prior_checks.coverage
    plot_prior_posterior = prior_checks.plot_prior_posterior
    plot_prior_influence = prior_checks.plot_prior_influence
    plot_recovery = prior_checks.plot_recovery
    plot_coverage = prior_checks.plot_coverage

    # Does the model suit the data, and how well would it predict?
    replicate_statistics = predictive.replicate_statistics
    predictive_check = predictive.predictive_check
    pit = predictive.pit
    calibration = predictive.calibration
    plot_predictive_check = predictive.plot_predictive_check
    plot_calibration = predictive.plot_calibration
    loo = criteria.loo
    waic = criteria.waic
    dic = criteria.dic

    __repr__ = report.as_text
    _repr_html_ = report.as_html

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were used, as they were read."""
        return self.prepared.rows.copy()

    @property
    def priors(self) -> pd.DataFrame:
        """Each parameter's ``prior`` in the data's units, and its ``source``: stated or default."""
        return summaries.priors(self)

    @property
    def method(self) -> str:
        """How the draws were made, such as ``"nuts"`` or ``"exact"``."""
        return self.run.method

    @property
    def seed(self) -> int:
        """The seed that gives these draws again."""
        return self.run.seed

    @property
    def provenance(self) -> dict[str, Any]:
        """The seed, the versions, the Stan program's hash and the sampler's settings."""
        return dict(self.run.provenance)

    @abstractmethod
    def predict(self, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the predictive distribution of each row of ``new``."""

    @abstractmethod
    def simulate(
        self, new: Any = None, *, draws: int | None = None, seed: int | None = None
    ) -> "xr.DataArray":
        """Return predictive draws ``(sample, row)``."""

    def score(self, test: pd.DataFrame) -> pd.DataFrame:
        """Score the predictions of held-out observations.

        Of the r largest values of a block, only the largest is scored. A threshold model scores
        the size of each peak, given that it passed the threshold. A chain scores each state, given
        the observation before it.

        Parameters
        ----------
        test : pandas.DataFrame
            Rows like the fitted ones. Those without an observation are not scored.

        Returns
        -------
        pandas.DataFrame
            With the index of ``test``: ``lpd``, the log predictive density (higher is better), and
            ``crps``, in the response's units (lower is better). In place of that, a chain has
            ``rps``, the ranked probability score, from 0 (best) to 1.
        """
        rows = scores.held_out_rows(self.model, test)
        return scores.require_scored(self.predictor.forecast(rows, stepwise=True).scores())

    def score_summary(self, test: pd.DataFrame, **options: Any) -> pd.DataFrame:
        """Return the mean of each score of held-out rows, with its standard error.

        Parameters
        ----------
        test : pandas.DataFrame
            As in `score`.
        **options
            Passed to `score`.

        Returns
        -------
        pandas.DataFrame
            By score: ``mean sd se n``. With several series, ``se`` is clustered by series.
        """
        rows = scores.held_out_rows(self.model, test)
        return scores.summarise_rows(partial(self.score, **options), rows, self.prepared.series)

    def report(
        self, path: str | os.PathLike[str], *, title: str | None = None, at: Any = None
    ) -> None:
        """Write one HTML page, which needs no other file and no network, to send to a colleague.

        It has the verdict of the checks, the main tables and figures, the model, the priors,
        a description of the data, the seed and the versions.

        Parameters
        ----------
        path : str or path
            Where to write.
        title : str, optional
            By default, the kind of model and the response.
        at : dict or pandas.DataFrame, optional
            For extremes, the covariates of the return levels. By default, those of the last row
            in the order of the first numeric covariate. For a Markov model, the covariates of
            the transitions; by default typical ones, for each season or level of the first factor.
        """
        require_posterior(self, "A report")
        own_title, sections = self._findings(at)
        storage.write_whole(path, report.as_page(self, str(title or own_title), sections).encode())

    def _findings(self, at: Any) -> tuple[str, list[Section]]:
        """Return the report's title, and the family's main tables and figures."""
        return type(self.model).__name__, []
