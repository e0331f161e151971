"""Standardised coefficients: their priors, their bounds and the way back to the data's units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.formula.design import Design, orthogonaliser
from pystanevt.formula.parser import Formula
from pystanevt.inputs.options import unknown
from pystanevt.priors import Fixed, Normal, Prior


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

    @property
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
        "arguments": [[*vars(c.prior).values(), 0, 0, 0][:4] for c in coordinates],
        "shift": [c.shift for c in coordinates],
        "stretch": [c.stretch for c in coordinates],
        "on_exp": [int(c.on_exp) for c in coordinates],
    }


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


def unbounded(value: float, low: float, high: float) -> float:
    """Return the free number that ``within`` maps to ``value``, or to a point well inside."""
    if np.isinf(low) and np.isinf(high):
        return value
    if np.isinf(low) or np.isinf(high):
        return float(np.log(max(high - value if np.isinf(low) else value - low, 0.05)))
    return float(scipy.special.logit(np.clip((value - low) / (high - low), 0.05, 0.95)))


@dataclass(frozen=True)
class LinearPart:
    """The predictor ``origin + unit * (theta[0] + columns @ theta[1:])``, on orthogonal columns."""

    label: str
    design: Design
    columns: np.ndarray
    coordinates: list[Coordinate]
    to_slopes: np.ndarray
    origin: float
    unit: float

    @classmethod
    def build(
        cls,
        label: str,
        design: Design,
        matrix: np.ndarray,
        stated: Mapping[str, Prior],
        *,
        origin: float,
        unit: float,
        default_sd: float,
    ) -> "LinearPart":
        """Give each coefficient its stated prior, or a normal one of ``default_sd`` units."""
        names = [f"{label}[{name}]" for name in design.names]
        kept = [name for name in design.names if f"{label}[{name}]" in stated]
        transform = orthogonaliser(design, matrix, kept)
        centre = centre_name(label, design.formula)
        default = Normal(origin, default_sd * abs(unit))
        coordinates = [Coordinate(centre, stated.get(centre, default), origin, unit)]
        for place, name in enumerate(names):
            stretch = unit * transform[place, place] if name in stated else 1.0
            coordinates.append(
                Coordinate(name, stated.get(name, Normal(0, default_sd)), 0, stretch)
            )
        return cls(label, design, matrix @ transform, coordinates, unit * transform, origin, unit)

    def report(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the coefficients in the data's units, from ``theta`` of shape ``(..., size)``."""
        centre = self.origin + self.unit * theta[..., 0]
        slopes = theta[..., 1:] @ self.to_slopes.T
        reported = {f"{self.label}[Intercept]": centre - slopes @ self.design.means}
        reported[self.coordinates[0].name] = centre
        return reported | {c.name: slopes[..., at] for at, c in enumerate(self.coordinates[1:])}

    def priors(self, stated: Mapping[str, Prior]) -> dict[str, Prior]:
        """Return each coefficient's prior in the data's units; a default slope's is marginal."""
        centre, *slopes = self.coordinates
        priors = {centre.name: centre.prior}
        for slope, weights in zip(slopes, self.to_slopes, strict=True):
            priors[slope.name] = slope.prior
            if slope.name not in stated and isinstance(slope.prior, Normal):
                priors[slope.name] = Normal(0, slope.prior.sd * np.linalg.norm(weights))
        return priors


def centre_name(label: str, formula: Formula) -> str:
    """Return the name of a predictor's value at the means of its covariates."""
    return f"{label}[centre]" if formula.covariates else f"{label}[Intercept]"


def coefficient_names(label: str, formula: Formula) -> list[str]:
    """Return the names that take a prior, as far as they are known without data."""
    for name in {"centre", "Intercept"} & set(formula.term_names):
        raise InputError(f"A covariate cannot be called {name!r}, as a parameter is. Rename it.")
    return [centre_name(label, formula), *(f"{label}[{name}]" for name in formula.term_names)]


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
