"""What a family gives the samplers, and the draws that they give back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pystanevt.backend.nuts import Target, Tuning
from pystanevt.core.coordinates import Coordinate
from pystanevt.core.laplace import Ellipse
from pystanevt.priors import Fixed, Prior


@dataclass(frozen=True)
class Draws:
    """Draws in the data's units, each array starting ``(chain, draw)``.

    ``latent`` holds what predictions need but users do not read, such as spline coefficients.
    """

    parameters: dict[str, np.ndarray]
    latent: dict[str, np.ndarray] = field(default_factory=dict)

    def holding(self, stated: Mapping[str, Prior]) -> "Draws":
        """Return the draws with each fixed parameter at its very value, free of rounding."""
        parameters = {
            name: np.full_like(values, prior.value, order="C")
            if isinstance(prior := stated.get(name), Fixed)
            else np.ascontiguousarray(values)
            for name, values in self.parameters.items()
        }
        return Draws(parameters, self.latent)

    def stacked(self, names: list[str] | None = None) -> np.ndarray:
        """Return parameters as one array ``(chain, draw, parameter)``."""
        return np.stack([self.parameters[name] for name in names or self.parameters], axis=-1)


def main_parameters(names: Collection[str]) -> list[str]:
    """Drop each ``[Intercept]`` that has a ``[centre]``, and a log scale that has a ``scale``."""
    restated = {name.replace("[centre]", "[Intercept]") for name in names if "[centre]" in name}
    restated |= {"log_scale[Intercept]"} if "scale" in names else set()
    return [name for name in names if name not in restated]


class Posterior(ABC):
    """A model joined to checked data: all that a sampler needs to know of a family."""

    program_name: ClassVar[str]
    data: pd.DataFrame  # the clean rows, which the fit keeps
    state: dict[str, Any]  # whatever else the fit must keep in order to predict
    notes: list[str]
    prior_only: bool
    trapped = False  # whether it is known beforehand that no tuning would let the chains mix

    @property
    @abstractmethod
    def width(self) -> int:
        """The count of numbers in one draw."""

    @abstractmethod
    def nuts_target(self, chains: int, rng: np.random.Generator) -> tuple[Target, Tuning]:
        """Return what NUTS samples, and the cheapest warm-up that should do."""

    @abstractmethod
    def from_stan(self, output: np.ndarray, rng: np.random.Generator) -> Draws:
        """Turn the program's output ``(chain, draw, column)`` into draws."""

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        """Return independent, exact draws, if the model allows them."""
        return None

    def problems(self, draws: Draws) -> list[str]:
        """Return what is wrong with the posterior itself, which no sampler could mend."""
        return []

    def monitored(self, output: np.ndarray, draws: Draws) -> Draws:
        """Return the quantities whose chains are checked."""
        return Draws({name: draws.parameters[name] for name in main_parameters(draws.parameters)})

    def advice(self) -> list[str]:
        """Return the family's own way out, for when the chains have failed."""
        return []


class MappedPosterior(Posterior):
    """A posterior whose density NumPy has too, in the free numbers that the program moves."""

    coordinates: list[Coordinate]

    @property
    def free_names(self) -> list[str]:
        """The parameter that each free number stands for."""
        return [c.name or f"smooth[{at}]" for at, c in enumerate(self.coordinates) if not c.fixed]

    @abstractmethod
    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density of points ``(point, number)``, up to a constant."""

    @cached_property
    @abstractmethod
    def peak(self) -> Ellipse:
        """The mode and the curvature there."""
