"""The draws that a sampler gives."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.chunks import check_size
from pystanevt.inputs import options
from pystanevt.priors import Fixed, Prior
from pystanevt.stored import stored

QUANTILES = {"q2.5": 0.025, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q97.5": 0.975}


@stored
@dataclass(frozen=True)
class Draws:
    """Draws in the data's units. Each array starts with the axes ``(chain, draw)``.

    ``latent`` holds what predictions need but users do not read, such as spline coefficients.
    ``averages`` holds what is not kept draw by draw, such as the posterior's mode.
    """

    parameters: dict[str, np.ndarray]
    latent: dict[str, np.ndarray] = field(default_factory=dict)
    averages: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of chains, and of draws in each."""
        return next(iter(self.parameters.values())).shape

    @property
    def size(self) -> int:
        """The number of draws in all."""
        return self.shape[0] * self.shape[1]

    @property
    def index(self) -> pd.MultiIndex:
        """The ``(chain, draw)`` of each draw."""
        return pd.MultiIndex.from_product([range(n) for n in self.shape], names=["chain", "draw"])

    def flat(self, name: str) -> np.ndarray:
        """Return one parameter's draws, chain after chain."""
        return self.parameters[name].ravel()

    def stacked(self, names: list[str] | None = None) -> np.ndarray:
        """Return parameters as one array ``(chain, draw, parameter)``."""
        return np.stack([self.parameters[name] for name in names or self.parameters], axis=-1)

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Return the draws with each array ``(chain, draw, ...)`` changed."""
        parameters = {name: change(values) for name, values in self.parameters.items()}
        latent = {name: change(values) for name, values in self.latent.items()}
        return type(self)(parameters, latent, self.averages)

    def typical(self) -> Self:
        """Return one draw: each array's entry in ``averages``, or failing that its median."""

        def central(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {
                name: self.averages[name]
                if name in self.averages
                else np.median(values, axis=(0, 1), keepdims=True)
                for name, values in arrays.items()
            }

        return type(self)(central(self.parameters), central(self.latent))

    def with_fixed_values(self, stated: Mapping[str, Prior]) -> Self:
        """Return the draws with each fixed parameter at exactly its value, free of rounding."""
        parameters = {
            name: np.full_like(values, prior.value, order="C")
            if isinstance(prior := stated.get(name), Fixed)
            else np.ascontiguousarray(values)
            for name, values in self.parameters.items()
        }
        return type(self)(parameters, self.latent, self.averages)

    def choose(self, count: int | None, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Return the places of the draws behind a simulation of so many rows; by default, all."""
        wanted = self.size if count is None else options.whole("draws", count)
        advice = "Ask for fewer draws or rows, or use predict()."
        check_size("The simulation", wanted * rows, advice)
        if count is None:
            return np.arange(wanted)
        return rng.choice(self.size, wanted, replace=wanted > self.size)


def main_parameters(names: Collection[str]) -> list[str]:
    """Drop each ``[Intercept]`` that has a ``[centre]``, and a log scale that has a ``scale``."""
    restated = {name.replace("[centre]", "[Intercept]") for name in names if "[centre]" in name}
    if "scale" in names:
        restated.add("log_scale[Intercept]")
    return [name for name in names if name not in restated]
