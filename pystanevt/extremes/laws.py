"""The GEV that each posterior draw gives to each row of covariates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.core.chunks import chunks
from pystanevt.core.linear import centre_name
from pystanevt.extremes.distribution import Gev
from pystanevt.formula.covariates import distinct_rows
from pystanevt.formula.design import Design


@dataclass(frozen=True)
class Laws:
    """A fit's designs and draws, from which `Gev` arrays are made a few rows at a time."""

    designs: Mapping[str, Design]
    draws: Mapping[str, np.ndarray]
    sign: int

    @property
    def covariates(self) -> list[str]:
        """The columns that the location or the scale reads."""
        names = (name for design in self.designs.values() for name in design.formula.covariates)
        return list(dict.fromkeys(names))

    def at(self, rows: pd.DataFrame) -> Gev:
        """Return the distributions of a few complete rows."""
        return self._maker(rows)(slice(None))

    def apply(
        self, rows: pd.DataFrame, width: int, compute: Callable[[Gev, np.ndarray], Any]
    ) -> np.ndarray:
        """Return ``compute(laws, places)`` for all rows, ``(row, width)``; NaN if incomplete."""
        result = np.full((len(rows), width), np.nan)
        places = np.flatnonzero(rows[self.covariates].notna().all(axis=1))
        make = self._maker(rows.iloc[places])
        for part in chunks(len(places), len(self.draws["shape"])):
            result[places[part]] = compute(make(part), places[part])
        return result

    def apply_distinct(
        self, rows: pd.DataFrame, width: int, compute: Callable[[Gev], Any]
    ) -> np.ndarray:
        """As `apply`, for a result that depends on the covariates alone: once for equal rows."""
        first, back = distinct_rows(rows[self.covariates])
        return self.apply(rows.iloc[first], width, lambda laws, _: compute(laws))[back]

    def _maker(self, rows: pd.DataFrame) -> Callable[[slice], Gev]:
        products = {}
        for label, design in self.designs.items():
            names = [centre_name(label, design.formula), *(f"{label}[{n}]" for n in design.names)]
            matrix = np.column_stack([np.ones(len(rows)), design.matrix(rows)])
            products[label] = matrix, np.stack([self.draws[name] for name in names])

        def predictor(label: str, part: slice) -> np.ndarray:
            matrix, coefficients = products[label]
            return matrix[part] @ coefficients

        def make(part: slice) -> Gev:
            # A constant scale is one row, which broadcasts.
            constant = "scale" in self.draws
            scale = self.draws["scale"][None] if constant else np.exp(predictor("log_scale", part))
            return Gev(predictor("location", part), scale, self.draws["shape"], self.sign)

        return make
