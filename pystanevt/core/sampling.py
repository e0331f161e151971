"""From a family's posterior to checked draws, by whichever method was asked for."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pystanevt._version import __version__
from pystanevt.backend.nuts import Target, Tuning, run_nuts
from pystanevt.backend.programs import program
from pystanevt.backend.toolchain import find_toolchain
from pystanevt.console import say
from pystanevt.core.diagnostics import Diagnostics, check_chains, independent
from pystanevt.inputs import options
from pystanevt.priors import Fixed, Prior

_SAFE_TUNING = Tuning(warmup=1000, adapt_delta=0.99, max_treedepth=12)
_OPTIONS: dict[str, Callable[[str, Any], Any]] = {
    "warmup": lambda name, value: options.whole(name, value, 20, 10**7),
    "adapt_delta": lambda name, value: options.number(name, value, 0.1, 1),
    "max_treedepth": lambda name, value: options.whole(name, value, 1, 20),
    "timeout": lambda name, value: options.number(name, value, 0),
}


@dataclass(frozen=True)
class Settings:
    """The checked arguments of ``fit``."""

    seed: int
    chains: int
    draws: int
    method: str
    progress: bool | None
    extra: Mapping[str, Any]

    @classmethod
    def read(
        cls,
        seed: Any,
        chains: Any,
        draws: Any,
        method: str,
        progress: Any,
        extra: Mapping[str, Any],
    ) -> "Settings":
        """Check the arguments, and pick a seed if there is none, so that it can be recorded."""
        for name in extra.keys() - _OPTIONS.keys():
            known = ["seed", "chains", "draws", "method", "progress", *_OPTIONS]
            raise options.unknown("option", name, known)
        return cls(
            secrets.randbelow(2**31) if seed is None else options.whole("seed", seed, least=0),
            options.whole("chains", chains, 1, 256),
            options.whole("draws", draws, least=10),
            method,
            None if progress is None else options.flag("progress", progress),
            {name: _OPTIONS[name](name, value) for name, value in extra.items()},
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws in each."""
        return self.chains, self.draws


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


@dataclass(frozen=True)
class Run:
    """Draws, with how they were made and the verdict on them."""

    method: str
    draws: Draws
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics
    provenance: dict[str, Any] = field(default_factory=dict)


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


def sample(posterior: Posterior, settings: Settings) -> Run:
    """Draw from the posterior, check the draws, and record how they were made."""
    rng = np.random.default_rng(settings.seed)
    exact = posterior.exact(settings.shape, rng) if settings.method == "auto" else None
    if exact is None:
        run = _nuts(posterior, settings, rng)
    else:
        run = Run("exact", exact, {}, independent(settings.chains * settings.draws))
    problems = run.diagnostics.problems + (posterior.advice() if run.diagnostics.problems else [])
    problems += [] if posterior.prior_only else posterior.problems(run.draws)
    stan = program(posterior.program_name)
    provenance = {
        "pystanevt_version": __version__,
        "program": stan.name,
        "program_version": stan.version,
        "program_hash": stan.hash,
        "cmdstan_version": None,
        "seed": settings.seed,
        "prior_only": posterior.prior_only,
    }
    diagnostics = replace(run.diagnostics, problems=problems, notes=posterior.notes)
    return replace(run, diagnostics=diagnostics, provenance=provenance | run.provenance)


def _nuts(posterior: Posterior, settings: Settings, rng: np.random.Generator) -> Run:
    target, quick = posterior.nuts_target(settings.chains, rng)
    chosen = {name: value for name, value in settings.extra.items() if hasattr(quick, name)}
    safe = {name: max(value, getattr(_SAFE_TUNING, name)) for name, value in chosen.items()}
    for attempt, tuning in enumerate([replace(quick, **chosen), replace(_SAFE_TUNING, **safe)], 1):
        if attempt > 1 and settings.progress:
            say("the first run failed its checks; sampling again with safer settings")
        output, statistics = run_nuts(
            target,
            tuning,
            draws=settings.draws,
            seed=int(rng.integers(2**31)),
            progress=settings.progress,
            timeout=settings.extra.get("timeout"),
        )
        draws = posterior.from_stan(output, rng)
        watched = posterior.monitored(output, draws)
        verdict = check_chains(
            list(watched.parameters), watched.stacked(), statistics, tuning.max_treedepth
        )
        if verdict.ok or posterior.trapped:
            break
    provenance = {"cmdstan_version": find_toolchain().version, "attempts": attempt, **vars(tuning)}
    return Run("nuts", draws, statistics, verdict, provenance)
