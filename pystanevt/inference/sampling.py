"""From a problem to checked draws, by whichever method was asked for."""

import secrets
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pystanevt._version import __version__
from pystanevt.backend.nuts import Tuning, Variables, run_nuts
from pystanevt.backend.toolchain import find_toolchain
from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.inference.diagnostics import Diagnostics, check_chains, independent
from pystanevt.inference.draws import Draws
from pystanevt.inference.importance import importance_sample
from pystanevt.inference.mode import covariance_and_starts
from pystanevt.inference.problem import DensityProblem, Problem
from pystanevt.inference.random_walk import TARGET_RATES, random_walk
from pystanevt.inputs import options
from pystanevt.stored import stored

_SAFE_TUNING = Tuning(warmup=1000, adapt_delta=0.99, max_treedepth=12)
# The warm-up's first windows hold too few draws to estimate a larger dense metric.
_LARGEST_LEARNT_METRIC = 50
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
        known = ["seed", "chains", "draws", "method", "progress", *_OPTIONS]
        options.check_known("option", extra, known)
        if method in list(TARGET_RATES) and (
            of_nuts := extra.keys() - {"warmup", "thin", "timeout"}
        ):
            raise InputError(f'{min(of_nuts)} tunes NUTS, and does nothing for method="{method}".')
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


@stored
@dataclass(frozen=True)
class Run:
    """Draws, with how they were made and the verdict on them."""

    method: str
    draws: Draws
    statistics: dict[str, np.ndarray]
    diagnostics: Diagnostics
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        """The seed that gives these draws again."""
        return self.provenance["seed"]

    @property
    def prior_only(self) -> bool:
        """Whether the draws are from the prior."""
        return self.provenance["prior_only"]

    @property
    def diverging(self) -> np.ndarray:
        """Whether each draw ``(chain, draw)`` followed a divergence."""
        return self.statistics.get("diverging", np.zeros(self.draws.shape, bool))


def sample(problem: Problem, settings: Settings) -> Run:
    """Draw from the posterior, check the draws, and record how they were made."""
    # With one seed alone, the draws for two data sets would move together, and their difference
    # would seem far too certain.
    data = zlib.crc32(np.rint(1000 * problem.fingerprint[:1000]).astype("<i8").tobytes())
    rng = np.random.default_rng([settings.seed, data])
    run = _run(problem, settings, rng)
    while not problem.prior_only and problem.refine(run.draws):
        run = _run(problem, settings, rng)
    found = list(run.diagnostics.problems)
    if found:
        found += problem.advice()
    if not problem.prior_only:
        found += problem.faults(run.draws)
    provenance = {
        "pystanevt_version": __version__,
        "program": problem.program.name,
        "program_version": problem.program.version,
        "program_hash": problem.program.hash,
        "cmdstan_version": None,
        "seed": settings.seed,
        "prior_only": problem.prior_only,
    }
    diagnostics = replace(run.diagnostics, problems=found, notes=problem.remarks())
    return replace(run, diagnostics=diagnostics, provenance=provenance | run.provenance)


def _run(problem: Problem, settings: Settings, rng: np.random.Generator) -> Run:
    method = settings.method
    if method in ("auto", "importance") and (exact := problem.exact(settings.shape, rng)):
        return Run("exact", exact, {}, independent(exact.size))
    if method in TARGET_RATES and isinstance(problem, DensityProblem):
        return _random_walk(problem, settings, rng)
    if isinstance(problem, DensityProblem) and (
        method == "importance" or (method == "auto" and problem.prefers_importance())
    ):
        return _importance(problem, settings, rng)
    return _nuts(problem, settings, rng)


def _importance(problem: DensityProblem, settings: Settings, rng: np.random.Generator) -> Run:
    count = settings.chains * settings.draws
    found = importance_sample(problem.log_posterior, problem.mode, count, rng)
    weights = {"pareto_k": found.pareto_k, "weights_ess": found.ess}
    if not found.ok:
        if settings.progress:
            say("importance sampling failed its checks; going on to NUTS, which is slower")
        run = _nuts(problem, settings, rng)
        return replace(run, provenance=run.provenance | weights)
    variables = problem.variables(found.points.reshape(*settings.shape, -1))
    return Run("importance", problem.draws(variables, rng), {}, independent(found.ess), weights)


def _random_walk(problem: DensityProblem, settings: Settings, rng: np.random.Generator) -> Run:
    density, method = problem.log_posterior, settings.method
    covariance, starts, _ = covariance_and_starts(density, problem.mode, settings.chains, rng)
    usual = {"warmup": 1000, "thin": len(covariance) + 1 if method == "metropolis" else 3}
    lengths = {name: settings.extra.get(name, value) for name, value in usual.items()}
    timeout = settings.extra.get("timeout", np.inf)
    for attempt in (1, 2):
        free, rates = random_walk(
            method,
            density,
            starts,
            covariance,
            draws=settings.draws,
            rng=rng,
            timeout=timeout,
            **lengths,
        )
        draws, verdict = _checked(problem, problem.variables(free), {}, 1, rng)
        if verdict.ok or "thin" in settings.extra or attempt == 2:
            break
        lengths["thin"] *= 4
    moves = ["all"] if method == "metropolis" else problem.free_names
    acceptance = dict(zip(moves, rates.T.tolist(), strict=True))
    provenance = {"attempts": attempt, **lengths, "acceptance": acceptance}
    return Run(method, draws, {}, verdict, provenance)


def _nuts(problem: Problem, settings: Settings, rng: np.random.Generator) -> Run:
    start, data = problem.start(settings.chains, rng), problem.stan_data()
    chosen = {name: value for name, value in settings.extra.items() if hasattr(Tuning(0), name)}
    safe = {name: max(value, getattr(_SAFE_TUNING, name)) for name, value in chosen.items()}
    metric = start.covariance
    if metric is not None and metric.ndim == 2 and len(metric) > _LARGEST_LEARNT_METRIC:
        safe["learn_metric"] = start.tuning.learn_metric
    tunings = replace(start.tuning, **chosen), replace(_SAFE_TUNING, **safe)
    for attempt, tuning in enumerate(tunings, 1):
        if attempt > 1 and settings.progress:
            say("the first run failed its checks; sampling again with safer settings")
        variables, statistics = run_nuts(
            problem.program,
            data,
            replace(start, tuning=tuning),
            draws=settings.draws,
            seed=int(rng.integers(2**31)),
            digits=problem.digits,
            progress=settings.progress,
            timeout=settings.extra.get("timeout"),
        )
        draws, verdict = _checked(problem, variables, statistics, tuning.max_treedepth, rng)
        if verdict.ok or problem.chains_stuck:
            break
        if metric is not None and "learn_metric" in safe and "free" in variables:
            # The warm-up cannot learn so large a metric, but the first run shows each spread.
            ratios = variables["free"].std(axis=(0, 1)) / np.sqrt(np.diag(metric))
            start = replace(start, covariance=metric * np.outer(*[np.maximum(ratios, 0.3)] * 2))
    provenance = {"cmdstan_version": find_toolchain().version, "attempts": attempt, **vars(tuning)}
    return Run("nuts", draws, statistics, verdict, provenance)


def _checked(
    problem: Problem,
    variables: Variables,
    statistics: Variables,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[Draws, Diagnostics]:
    draws = problem.draws(variables, rng)
    watched = problem.monitored(variables, draws)
    return draws, check_chains(list(watched.parameters), watched.stacked(), statistics, max_depth)
