"""A linear predictor: its standardised coefficients, and the way back to the data's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.core.coordinates import Coordinate
from pystanevt.core.posterior import Draws
from pystanevt.errors import InputError
from pystanevt.formula.design import Design, orthogonaliser
from pystanevt.formula.terms import Formula
from pystanevt.priors import Normal, Prior


@dataclass(frozen=True)
class LinearPart:
    """The predictor ``origin + unit * columns @ theta``. Only unpenalised ones are coordinates."""

    label: str
    design: Design
    coordinates: list[Coordinate]
    transform: np.ndarray
    origin: float
    unit: float

    @classmethod
    def build(
        cls,
        label: str,
        formula: Formula,
        frame: pd.DataFrame,
        stated: Mapping[str, Prior],
        *,
        origin: float,
        unit: float,
        default_sd: float,
        centred: bool = False,
    ) -> Self:
        """Give each coefficient its stated prior, or a normal one of ``default_sd`` units.

        ``centred`` says that the predictor varies with covariates, even if its formula has none.
        """
        design = Design.learn(formula, frame)
        names = [f"{label}[{name}]" for name in design.names]
        kept = [name for name in design.names if f"{label}[{name}]" in stated]
        transform = orthogonaliser(design, frame, kept)
        centre = centre_name(label, centred or bool(formula.covariates))
        default = Normal(origin, default_sd * abs(unit))
        coordinates = [Coordinate(centre, stated.get(centre, default), origin, unit)]
        for place, name in enumerate(names):
            stretch = unit * transform[place, place] if name in stated else 1.0
            coordinates.append(
                Coordinate(name, stated.get(name, Normal(0, default_sd)), 0, stretch)
            )
        return cls(label, design, coordinates, transform, origin, unit)

    def columns(self, frame: pd.DataFrame) -> np.ndarray:
        """Return ones, the unpenalised columns made orthogonal, and the penalised columns."""
        columns, slopes = self.design.full_matrix(frame), slice(1, len(self.coordinates))
        columns[:, slopes] = columns[:, slopes] @ self.transform
        return columns

    def report(self, theta: np.ndarray) -> Draws:
        """Return the coefficients in the data's units, from ``theta`` ``(..., column)``."""
        count = len(self.coordinates)
        centre = self.origin + self.unit * theta[..., 0]
        slopes = self.unit * theta[..., 1:count] @ self.transform.T
        reported = {f"{self.label}[Intercept]": centre - slopes @ self.design.means}
        reported[self.coordinates[0].name] = centre
        reported |= {c.name: slopes[..., at] for at, c in enumerate(self.coordinates[1:])}
        wiggles = {f"{self.label}_smooths": self.unit * theta[..., count:]}
        return Draws(reported, wiggles if self.design.bases else {})

    def priors(self, stated: Mapping[str, Prior]) -> dict[str, Prior]:
        """Return each coefficient's prior in the data's units; a default slope's is marginal."""
        centre, *slopes = self.coordinates
        priors = {centre.name: centre.prior}
        for slope, weights in zip(slopes, self.unit * self.transform, strict=True):
            priors[slope.name] = slope.prior
            if slope.name not in stated and isinstance(slope.prior, Normal):
                priors[slope.name] = Normal(0, slope.prior.sd * np.linalg.norm(weights))
        return priors


def coefficient_draws(label: str, design: Design, draws: Draws) -> np.ndarray:
    """Return the coefficients of ``design.full_matrix``, as ``(column, sample)``."""
    centre = centre_name(label, f"{label}[centre]" in draws.parameters)
    names = [centre, *(f"{label}[{name}]" for name in design.names)]
    parts = [draws.stacked(names), *([draws.latent[f"{label}_smooths"]] if design.bases else [])]
    return np.ascontiguousarray(np.concatenate(parts, axis=-1).reshape(-1, design.width).T)


def centre_name(label: str, varies: bool) -> str:
    """Return the name of a predictor's value at the means of its covariates."""
    return f"{label}[centre]" if varies else f"{label}[Intercept]"


def coefficient_names(label: str, formula: Formula) -> list[str]:
    """Return the names that take a prior, as far as they are known without data."""
    for name in {"centre", "Intercept"} & set(formula.term_names):
        raise InputError(f"A covariate cannot be called {name!r}, as a parameter is. Rename it.")
    lines = [smooth.name for smooth in formula.smooths if smooth.kind == "ps" and not smooth.by]
    return [
        centre_name(label, bool(formula.covariates)),
        *(f"{label}[{n}]" for n in formula.term_names + lines),
    ]
