"""From a family's posterior to checked draws, by whichever method was asked for."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pystanevt._version import __version__
from pystanevt.backend.nuts import Tuning, run_nuts
from pystanevt.backend.programs import program
from pystanevt.backend.toolchain import find_toolchain
from pystanevt.console import say
from pystanevt.core.diagnostics import Diagnostics, check_chains, independent
from pystanevt.core.importance import importance_sample
from pystanevt.core.laplace import metric_and_starts
from pystanevt.core.posterior import Draws, MappedPosterior, Posterior
from pystanevt.core.random_walk import TARGET_RATES, random_walk
from pystanevt.errors import InputError
from pystanevt.inputs import options

_SAFE_TUNING = Tuning(warmup=1000, adapt_delta=0.99, max_treedepth=12)
_OPTIONS: dict[str, Callable[[str, Any], Any]] = {
    "warmup": lambda name, value: options.whole(name, value, 20, 10**7),
    "adapt_delta": lambda name, value: options.number(name, value, 0.1, 1),
    "max_treedepth": lambda name, value: options.whole(name, value, 1, 20),
    "thin": lambda name, value: options.whole(name, value, 1, 10**4),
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
        if "thin" in extra and method not in list(TARGET_RATES):
            raise InputError('thin is for method="metropolis" and "gibbs". Others need none.')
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
class Run:
    """Draws, with how they were made and the verdict on them."""

    method: str
    draws: Draws
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics
    provenance: dict[str, Any] = field(default_factory=dict)


def sample(posterior: Posterior, settings: Settings) -> Run:
    """Draw from the posterior, check the draws, and record how they were made."""
    rng = np.random.default_rng(settings.seed)
    run = _run(posterior, settings, rng)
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


def _run(posterior: Posterior, settings: Settings, rng: np.random.Generator) -> Run:
    method = settings.method
    if method in ("auto", "importance") and (exact := posterior.exact(settings.shape, rng)):
        return Run("exact", exact, {}, independent(settings.chains * settings.draws))
    if method in TARGET_RATES and isinstance(posterior, MappedPosterior):
        return _random_walk(posterior, settings, rng)
    if method == "importance" and isinstance(posterior, MappedPosterior):
        found = importance_sample(
            posterior.log_posterior, posterior.peak, settings.chains * settings.draws, rng
        )
        weights = {"pareto_k": found.pareto_k, "weights_ess": found.ess}
        if found.ok:
            draws = posterior.from_stan(found.points.reshape(*settings.shape, -1), rng)
            return Run(method, draws, {}, independent(found.ess), weights)
        run = _nuts(posterior, settings, rng)
        return replace(run, provenance=run.provenance | weights)
    return _nuts(posterior, settings, rng)


def _random_walk(posterior: MappedPosterior, settings: Settings, rng: np.random.Generator) -> Run:
    height, method = posterior.log_posterior, settings.method
    covariance, starts, _ = metric_and_starts(height, posterior.peak, settings.chains, rng)
    usual = {"warmup": 1000, "thin": len(covariance) + 1 if method == "metropolis" else 3}
    lengths = {name: settings.extra.get(name, value) for name, value in usual.items()}
    for attempt in (1, 2):
        output, rates = random_walk(
            method, height, starts, covariance, draws=settings.draws, rng=rng, **lengths
        )
        draws = posterior.from_stan(output, rng)
        watched = posterior.monitored(output, draws)
        verdict = check_chains(list(watched.parameters), watched.stacked(), {}, 1)
        if verdict.ok or "thin" in settings.extra or attempt == 2:
            break
        lengths["thin"] *= 4
    moves = ["all"] if method == "metropolis" else posterior.free_names
    acceptance = dict(zip(moves, rates.T.tolist(), strict=True))
    return Run(
        method, draws, {}, verdict, {"attempts": attempt, **lengths, "acceptance": acceptance}
    )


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
