"""Standardised parameters, with their priors and their bounds."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.inputs.options import unknown
from pystanevt.priors import Fixed, Prior, StudentT
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class Parameter:
    """One parameter, whose values are standardised.

    Its prior is on u = ``shift + stretch * value``, or with ``on_exp`` on exp(u).
    The model itself may confine that quantity to ``limits``.
    """

    name: str
    prior: Prior
    shift: float = 0.0
    stretch: float = 1.0
    on_exp: bool = False
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        least, most = (0.0, np.inf) if self.on_exp else self.limits
        if not (self.prior.support[1] > least and self.prior.support[0] < most):
            raise InputError(
                f"The prior {self.prior!r} leaves no room for {self.name}, "
                f"which must lie between {least:g} and {most:g}."
            )

    @property
    def fixed(self) -> bool:
        """Whether the prior holds it at one value."""
        return isinstance(self.prior, Fixed)

    @property
    def range(self) -> tuple[float, float]:
        """The ends of what the prior and the model allow, in the prior's units."""
        least, most = (0.0, np.inf) if self.on_exp else self.limits
        return max(self.prior.support[0], least), min(self.prior.support[1], most)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest standardised value."""
        low, high = sorted(self.standardise(np.array(self.range)))
        return float(low), float(high)

    def standardise(self, value: np.ndarray) -> np.ndarray:
        """Return the standardised values for some in the prior's units."""
        with np.errstate(divide="ignore"):
            return ((np.log(value) if self.on_exp else value) - self.shift) / self.stretch

    def log_prior(self, value: np.ndarray) -> np.ndarray:
        """Return the log prior density of standardised values, up to a constant."""
        u = self.shift + self.stretch * value
        return self.prior.log_kernel(np.exp(u)) + u if self.on_exp else self.prior.log_kernel(u)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Return standardised draws from the prior."""
        return self.standardise(self.prior.draw(rng, size, *self.range))


@stored
@dataclass(frozen=True)
class ParameterTable:
    """A program's parameters in named blocks, laid end to end in one vector of values.

    A block has the name of the variable that the program writes for it.
    """

    blocks: dict[str, list[Parameter]]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """All the parameters, in order."""
        return [parameter for block in self.blocks.values() for parameter in block]

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each block lies."""
        ends = itertools.pairwise(itertools.accumulate(map(len, self.blocks.values()), initial=0))
        return {name: slice(*pair) for name, pair in zip(self.blocks, ends, strict=True)}

    @cached_property
    def free(self) -> list[int]:
        """The places of the parameters that are not fixed."""
        return [at for at, parameter in enumerate(self.parameters) if not parameter.fixed]

    @property
    def free_names(self) -> list[str]:
        """Their names. A smooth's penalised coefficient is known by its place."""
        return [self.parameters[at].name or f"smooth[{at}]" for at in self.free]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least values above the greatest, ``(2, parameter)``."""
        return np.array([parameter.bounds for parameter in self.parameters]).T

    def place(self, block: str) -> int:
        """Return the place of a block's first parameter."""
        return self.slices[block].start

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Return each block of values ``(..., parameter)``."""
        return {name: values[..., places] for name, places in self.slices.items()}

    def join(self, variables: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return values ``(chain, draw, parameter)`` from the program's variables."""
        filled = [name for name, block in self.blocks.items() if block]
        return np.concatenate([np.atleast_3d(variables[name]) for name in filled], axis=-1)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return draws ``(point, parameter)`` of those with a prior of their own; others are 0."""
        values = np.zeros((count, len(self.parameters)))
        for at, parameter in enumerate(self.parameters):
            if parameter.fixed or parameter.prior.stan_family:
                values[:, at] = parameter.draw(rng, count)
        return values

    def log_prior(self, values: np.ndarray) -> Any:
        """Return the log prior density of points ``(point, parameter)``, up to a constant."""
        own = [(at, p) for at, p in enumerate(self.parameters) if p.prior.stan_family]
        return sum(parameter.log_prior(values[:, at]) for at, parameter in own)

    def stan_data(self) -> dict[str, Any]:
        """Return the data by which a Stan program knows its priors and bounds."""
        parameters = self.parameters
        free_place, arguments = np.zeros(len(parameters), int), np.zeros((len(parameters), 4))
        free_place[self.free] = np.arange(1, len(self.free) + 1)
        for row, parameter in zip(arguments, parameters, strict=True):
            if parameter.prior.stan_family:
                row[: len(vars(parameter.prior))] = list(vars(parameter.prior).values())
        return {
            "P": len(parameters),
            "free_place": free_place,
            "low": self.bounds[0],
            "high": self.bounds[1],
            "family": [p.prior.stan_family for p in parameters],
            "arguments": arguments,
            "shift": [p.shift for p in parameters],
            "stretch": [p.stretch for p in parameters],
            "on_exp": [int(p.on_exp) for p in parameters],
        }


@dataclass(frozen=True)
class Shrinkage:
    """Penalised coefficients, as Stan's ``regression_coefficients`` maps them.

    For each there is its place among the parameters, that of its smooth's log sd, and about how
    much the data tell of it.
    """

    places: np.ndarray
    sd_places: np.ndarray
    information: np.ndarray

    def apply(self, values: np.ndarray) -> Any:
        """Map their free numbers in place, and return the log prior plus the log Jacobian."""
        if not len(self.places):
            return 0.0
        prior_sd = np.exp(values[:, self.sd_places])
        shrinkage = 1 / np.sqrt(1 + prior_sd**2 * self.information)
        standard = values[:, self.places] * shrinkage
        values[:, self.places] = prior_sd * standard
        return np.sum(np.log(shrinkage) - 0.5 * standard**2, axis=1)

    def stan_data(self) -> dict[str, Any]:
        """Return their part of a Stan program's data."""
        return {
            "N_penalised": len(self.places),
            "penalised": self.places + 1,
            "penalised_sd": self.sd_places + 1,
            "information": self.information,
        }


def sd_parameter(name: str, stated: Mapping[str, Prior], unit: float, width: float) -> Parameter:
    """Return the log of an sd in ``unit``; by default it is half-t, ``width`` units wide."""
    prior = stated.get(name, StudentT(3, 0, width * unit))
    return Parameter(name, prior, np.log(unit), on_exp=True)


def within(free: np.ndarray, low: Any, high: Any) -> tuple[np.ndarray, Any]:
    """Map free numbers into (low, high), as Stan's ``within`` does, with the log Jacobian."""
    open_below, open_above = np.isinf(low).all(), np.isinf(high).all()
    if open_below and open_above:
        return free, 0.0
    if open_below or open_above:
        return (high - np.exp(free) if open_below else low + np.exp(free)), free
    size = np.abs(free)
    with np.errstate(invalid="ignore"):  # the data may leave no room, which callers refuse
        log_jacobian = np.log(high - low) - size - 2 * np.log1p(np.exp(-size))
    return low + (high - low) * scipy.special.expit(free), log_jacobian


def unbounded(value: float, low: float, high: float, margin: float = 0.05) -> float:
    """Return the free number that ``within`` maps to ``value``, or to ``margin`` inside an end."""
    if np.isinf(low) and np.isinf(high):
        return value
    if np.isinf(low) or np.isinf(high):
        return float(np.log(max(high - value if np.isinf(low) else value - low, 0.05)))
    share = (value - low) / (high - low) if low < high else 0.5
    inset = margin if 0 < share < 1 else 0.05
    return float(scipy.special.logit(np.clip(share, inset, 1 - inset)))


def check_prior_names(stated: Mapping[str, Prior], valid: Sequence[str], *, final: bool) -> None:
    """Refuse a prior for no parameter. Factor levels (``g=a``) wait for the ``final`` check."""
    for name in stated:
        if name in valid or (not final and "=" in str(name)):
            continue
        centre = str(name).replace("[Intercept]", "[centre]")
        if centre in valid:
            raise InputError(
                f"With covariates, put the prior on {centre!r}, the value at their means. "
                f"{name!r} is the value where they are zero, and follows from the others."
            )
        raise unknown("parameter with a prior called", name, valid)
