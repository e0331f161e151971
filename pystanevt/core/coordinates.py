"""Standardised parameters, with their priors and their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.inputs.options import unknown
from pystanevt.priors import Fixed, Prior, StudentT


@dataclass(frozen=True)
class Coordinate:
    """One standardised coefficient, theta.

    Its prior is on u = ``shift + stretch * theta``, or with ``on_exp`` on exp(u).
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
        """The least and the greatest theta."""
        low, high = sorted(self.standardise(np.array(self.range)))
        return float(low), float(high)

    def standardise(self, value: np.ndarray) -> np.ndarray:
        """Return theta for values in the prior's units."""
        with np.errstate(divide="ignore"):
            return ((np.log(value) if self.on_exp else value) - self.shift) / self.stretch

    def log_prior(self, theta: np.ndarray) -> np.ndarray:
        """Return the log prior density of theta, up to a constant."""
        u = self.shift + self.stretch * theta
        return self.prior.log_kernel(np.exp(u)) + u if self.on_exp else self.prior.log_kernel(u)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Return draws of theta from its prior."""
        return self.standardise(self.prior.draw(rng, size, *self.range))


def stan_priors(coordinates: Sequence[Coordinate]) -> dict[str, Any]:
    """Return the data by which the Stan programs know their priors and bounds."""
    free = np.array([not coordinate.fixed for coordinate in coordinates])
    return {
        "P": len(coordinates),
        "slot": np.cumsum(free) * free,
        "low": [c.bounds[0] for c in coordinates],
        "high": [c.bounds[1] for c in coordinates],
        "family": [c.prior.stan_family for c in coordinates],
        "arguments": [
            [*(vars(c.prior).values() if c.prior.stan_family else ()), 0, 0, 0, 0][:4]
            for c in coordinates
        ],
        "shift": [c.shift for c in coordinates],
        "stretch": [c.stretch for c in coordinates],
        "on_exp": [int(c.on_exp) for c in coordinates],
    }


def log_prior(coordinates: Sequence[Coordinate], theta: np.ndarray) -> Any:
    """Return the log prior density of points ``(point, coordinate)``, up to a constant."""
    stated = [(at, c) for at, c in enumerate(coordinates) if c.prior.stan_family]
    return sum(c.log_prior(theta[:, at]) for at, c in stated)


def sd_coordinate(name: str, stated: Mapping[str, Prior], unit: float, width: float) -> Coordinate:
    """Return the log of an sd in ``unit``; by default it is half-t, ``width`` units wide."""
    prior = stated.get(name, StudentT(3, 0, width * unit))
    return Coordinate(name, prior, np.log(unit), on_exp=True)


def within(free: np.ndarray, low: Any, high: Any) -> tuple[np.ndarray, Any]:
    """Map free numbers into (low, high), as Stan's ``within_lp``; also return the log Jacobian."""
    open_below, open_above = np.isinf(low).all(), np.isinf(high).all()
    if open_below and open_above:
        return free, 0.0
    if open_below or open_above:
        return (high - np.exp(free) if open_below else low + np.exp(free)), free
    size = np.abs(free)
    log_jacobian = np.log(high - low) - size - 2 * np.log1p(np.exp(-size))
    return low + (high - low) * scipy.special.expit(free), log_jacobian


def unbounded(value: float, low: float, high: float, margin: float = 0.05) -> float:
    """Return the free number that ``within`` maps to ``value``, or to ``margin`` inside an end."""
    if np.isinf(low) and np.isinf(high):
        return value
    if np.isinf(low) or np.isinf(high):
        return float(np.log(max(high - value if np.isinf(low) else value - low, 0.05)))
    share = (value - low) / (high - low) if low < high else 0.5
    return float(
        scipy.special.logit(
            np.clip(share, margin, 1 - margin) if 0 < share < 1 else np.clip(share, 0.05, 0.95)
        )
    )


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
