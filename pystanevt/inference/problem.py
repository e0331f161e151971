"""What a model gives the samplers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.backend.nuts import Start, Tuning, Variables
from pystanevt.backend.programs import Program
from pystanevt.errors import InputError
from pystanevt.inference.draws import Draws, main_parameters
from pystanevt.inference.mle import Likelihood
from pystanevt.inference.mode import NormalApproximation, covariance_and_starts


class Problem(ABC):
    """A Stan program with its data, and the way from its named variables to the user's units."""

    program: Program
    prior_only = False
    notes: Sequence[str] = ()
    width = 10  # about how many numbers one draw takes
    digits = 9  # to which Stan writes them
    fingerprint: np.ndarray = np.zeros(0)  # some data, free of units and of the rows' order
    chains_stuck = False  # whether it is known beforehand that no tuning would let the chains mix

    @abstractmethod
    def stan_data(self) -> dict[str, Any]:
        """Return the data of the program."""

    @abstractmethod
    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        """Turn the program's variables, each ``(chain, draw, ...)``, into the reported draws."""

    def start(self, chains: int, rng: np.random.Generator) -> Start:
        """Return where NUTS starts, and the cheapest warm-up that should do; by default, Stan's."""
        return Start([{}] * chains, None, Tuning(warmup=1000))

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        """Return independent, exact draws, if the model allows them."""
        return None

    def prior_summary(self) -> pd.DataFrame | None:
        """Return the prior's means, sds and quantiles, if they have a closed form."""
        return None

    def likelihood(self) -> Likelihood:
        """Return the likelihood in NumPy, for maximising."""
        raise InputError("This model has no maximum-likelihood estimate. Use fit().")

    def monitored(self, variables: Variables, draws: Draws) -> Draws:
        """Return the quantities whose chains are checked."""
        return Draws({name: draws.parameters[name] for name in main_parameters(draws.parameters)})

    def refine(self, draws: Draws) -> bool:
        """Improve any approximation that is too coarse at these draws, and say whether one was."""
        return False

    def remarks(self) -> list[str]:
        """Return what to know when reading the results; by default, the ``notes``."""
        return list(self.notes)

    def faults(self, draws: Draws) -> list[str]:
        """Return what is wrong with the posterior itself, which no sampler could mend."""
        return []

    def advice(self) -> list[str]:
        """Return the model's own advice, for when the chains have failed their checks."""
        return []


class DensityProblem(Problem):
    """A problem whose density NumPy has too, as a function of the program's vector ``free``.

    That spares NUTS most of its warm-up, and allows importance sampling and the random walks.
    """

    free_names: list[str]  # the parameter that each free number stands for

    @abstractmethod
    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density of points ``(point, number)``, up to a constant."""

    @abstractmethod
    def variables(self, free: np.ndarray) -> Variables:
        """Return what the program would write for points ``(chain, draw, number)``."""

    @cached_property
    @abstractmethod
    def mode(self) -> NormalApproximation:
        """The mode, and the curvature there."""

    @abstractmethod
    def tuning(self, *, nearly_normal: bool) -> Tuning:
        """Return the cheapest warm-up, given whether the covariance describes the posterior."""

    def prefers_importance(self) -> bool:
        """Say whether ``"auto"`` should try importance sampling first, from the problem's size."""
        return False

    def start(self, chains: int, rng: np.random.Generator) -> Start:
        covariance, starts, share = covariance_and_starts(
            self.log_posterior, self.mode, chains, rng
        )
        values = [{"free": free} for free in starts]
        return Start(values, covariance, self.tuning(nearly_normal=share > 0.1))
