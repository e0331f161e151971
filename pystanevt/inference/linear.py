"""A linear predictor: its standardised coefficients, and the way back to the data's units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.design import Design, orthogonaliser
from pystanevt.formula.terms import Formula
from pystanevt.inference.draws import Draws
from pystanevt.inference.parameters import Parameter
from pystanevt.priors import Normal, Prior
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class LinearPredictor:
    """The predictor ``origin + unit * columns @ values``; ``parameters`` are the unpenalised."""

    label: str
    design: Design
    parameters: list[Parameter]
    transform: np.ndarray
    origin: float
    unit: float

    @classmethod
    def build(
        cls,
        label: str,
        design: Design,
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
        names = [f"{label}[{name}]" for name in design.names]
        kept = [name for name in design.names if f"{label}[{name}]" in stated]
        transform = orthogonaliser(design, frame, kept)
        centre = centre_name(label, centred or bool(design.formula.covariates))
        default = Normal(origin, default_sd * abs(unit))
        parameters = [Parameter(centre, stated.get(centre, default), origin, unit)]
        for place, name in enumerate(names):
            stretch = unit * transform[place, place] if name in stated else 1.0
            parameters.append(Parameter(name, stated.get(name, Normal(0, default_sd)), 0, stretch))
        return cls(label, design, parameters, transform, origin, unit)

    def columns(self, frame: pd.DataFrame) -> np.ndarray:
        """Return ones, the unpenalised columns made orthogonal, and the penalised columns."""
        columns, slopes = self.design.full_matrix(frame), slice(1, len(self.parameters))
        columns[:, slopes] = columns[:, slopes] @ self.transform
        return columns

    def report(self, values: np.ndarray) -> Draws:
        """Return the coefficients in the data's units, from ``values`` ``(..., column)``."""
        count = len(self.parameters)
        centre = self.origin + self.unit * values[..., 0]
        slopes = self.unit * values[..., 1:count] @ self.transform.T
        reported = {f"{self.label}[Intercept]": centre - slopes @ self.design.means}
        reported[self.parameters[0].name] = centre
        reported |= {p.name: slopes[..., at] for at, p in enumerate(self.parameters[1:])}
        penalised = {f"{self.label}_smooths": self.unit * values[..., count:]}
        return Draws(reported, penalised if self.design.bases else {})

    def coefficients(self, draws: Draws) -> np.ndarray:
        """Return the reported coefficients of ``design.full_matrix``, as ``(column, sample)``."""
        parts = [draws.stacked([parameter.name for parameter in self.parameters])]
        if self.design.bases:
            parts.append(draws.latent[f"{self.label}_smooths"])
        return np.ascontiguousarray(np.concatenate(parts, axis=-1).reshape(-1, self.design.width).T)

    def priors(self, stated: Mapping[str, Prior]) -> dict[str, Prior]:
        """Return each coefficient's prior in the data's units; a default slope's is marginal."""
        centre, *slopes = self.parameters
        priors = {centre.name: centre.prior}
        for slope, weights in zip(slopes, self.unit * self.transform, strict=True):
            priors[slope.name] = slope.prior
            if slope.name not in stated and isinstance(slope.prior, Normal):
                priors[slope.name] = Normal(0, slope.prior.sd * np.linalg.norm(weights))
        return priors


def centre_name(label: str, varies: bool) -> str:
    """Return the name of a predictor's value at the means of its covariates."""
    return f"{label}[centre]" if varies else f"{label}[Intercept]"


def coefficient_names(label: str, formula: Formula, varies: bool = False) -> list[str]:
    """Return the names that take a prior, as far as they are known without data."""
    if taken := {"centre", "Intercept"} & set(formula.term_names):
        raise InputError(
            f"A parameter is called {min(taken)!r}, so a covariate cannot be. Rename it."
        )
    lines = [smooth.name for smooth in formula.smooths if smooth.has_line and not smooth.by]
    centre = centre_name(label, varies or bool(formula.covariates))
    return [centre, *(f"{label}[{name}]" for name in formula.term_names + lines)]
