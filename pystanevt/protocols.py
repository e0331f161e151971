"""What a family's prepared data and its predictor give to the code that all families share."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pystanevt.predictive.forecasts import Forecast
from pystanevt.predictive.mixtures import log_mean_exp
from pystanevt.predictive.residuals import Residuals
from pystanevt.priors import Prior

Statistics = Mapping[str, Callable[[np.ndarray], Any]]

MOST_REPLICATED_ROWS = 20_000  # of a longer record, only the first so many are checked


class PreparedData(Protocol):
    """A frozen dataclass of all that a model made of the user's table. A saved fit stores it."""

    @property
    def rows(self) -> pd.DataFrame:
        """The clean rows, with the user's index."""

    @property
    def priors(self) -> Mapping[str, Prior]:
        """Each parameter's prior, in the data's units."""

    @property
    def stated(self) -> Collection[str]:
        """The parameters whose priors the user stated."""

    @property
    def scaled(self) -> Collection[str]:
        """The parameters whose default priors follow the data."""

    @property
    def series(self) -> str | None:
        """The column that tells independent series apart, if there is one."""

    def describe(self) -> list[str]:
        """Return a line or two on what was fitted."""


class Predictor(Protocol):
    """What the draws say of observations. The shared checks use nothing else.

    A *term* is what the criteria leave out in turn: a factor of the likelihood, or a row given
    the others.
    A class that inherits from this one gets the methods that have a default.
    """

    refit_draws: int = 1000  # in each chain, when LOO refits without a term

    @property
    def predicts(self) -> str:
        """What one term predicts, and from what."""

    def observed(self) -> pd.Series:
        """Return each term's observation, under the response's name."""

    def identities(self) -> pd.DataFrame:
        """Return a row for each term. ``~`` columns say what was observed, and others where."""

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        """Return the log likelihood ``(term, sample)`` of some terms, given as rising places."""

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> Forecast:
        """Return the predictive distributions of held-out observations, or of the fitted ones.

        With ``stepwise``, a row of a series is predicted from the observation before it, even if
        that is held out too. Without, it is predicted from the fitted rows alone.
        """

    def scored_index(self) -> pd.Index:
        """Return the labels of the fitted rows that are of the kind that `forecast` predicts."""

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        """Return the observations above a replicate for each sample, and the usual statistics."""

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return the fitted rows, with the observations that one draw simulates."""

    def distinct_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the first of each set of equal terms, and each term's set."""
        every = np.arange(len(self.observed()))
        return every, every

    def terms_to_refit(self) -> np.ndarray:
        """Return the terms for which importance sampling cannot be trusted, whatever their k."""
        return np.empty(0, int)

    def held_out_lpd(self, term: int) -> float:
        """Return the log predictive density of the term that these draws were made without."""
        return float(log_mean_exp(self.log_likelihood(np.array([term])))[0])

    def misfits(self) -> list[str]:
        """Return sentences on how the model does not suit the data, and what to try.

        This runs with every fit. It must be quick, and must not depend on the seed, so it starts
        from the data and from estimates in ``Draws.averages``, and not from the draws.
        """
        return []


class ContinuousPredictor(Predictor, Protocol):
    """A predictor of measurements, which have residuals."""

    def standard_residuals(self) -> Residuals:
        """Return residuals that have a known distribution if the model is right."""
