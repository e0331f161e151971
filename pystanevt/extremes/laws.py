"""The distribution that each posterior draw gives to each row of covariates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.core.chunks import chunks
from pystanevt.extremes.distribution import Gev, Gpd
from pystanevt.formula.covariates import distinct_rows
from pystanevt.formula.design import Design


@dataclass(frozen=True)
class Laws:
    """A fit's designs and draws, from which `Gev` arrays are made a few rows at a time.

    They are a block's laws, or with ``of_peaks`` those of a peak beyond the ``threshold``.
    A GPD has a ``rate``, and no coefficients of the location.
    """

    designs: Mapping[str, Design]
    coefficients: Mapping[str, np.ndarray]
    shape: np.ndarray
    sign: int
    fixed_dispersion: bool = False
    rate: np.ndarray | None = None
    threshold: float | str | None = None
    of_peaks: bool = False

    @property
    def covariates(self) -> list[str]:
        """The columns that the laws depend on."""
        names = [name for design in self.designs.values() for name in design.formula.covariates]
        if isinstance(self.threshold, str) and (self.of_peaks or self.rate is not None):
            names.append(self.threshold)
        return list(dict.fromkeys(names))

    def take(self, samples: Any) -> Self:
        """Return the laws of some draws only."""
        coefficients = {label: values[:, samples] for label, values in self.coefficients.items()}
        rate = None if self.rate is None else self.rate[samples]
        return replace(self, coefficients=coefficients, shape=self.shape[samples], rate=rate)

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
        for part in chunks(len(places), len(self.shape), 50_000):
            result[places[part]] = compute(make(part), places[part])
        return result

    def apply_distinct(
        self, rows: pd.DataFrame, width: int, compute: Callable[[Gev], Any]
    ) -> np.ndarray:
        """As `apply`, for a result that depends on the covariates alone: once for equal rows."""
        first, back = distinct_rows(rows[self.covariates])
        return self.apply(rows.iloc[first], width, lambda laws, _: compute(laws))[back]

    def _maker(self, rows: pd.DataFrame) -> Callable[[slice], Gev]:
        matrices = {label: self.designs[label].full_matrix(rows) for label in self.coefficients}
        named = isinstance(self.threshold, str)
        levels = np.broadcast_to(
            rows.get(self.threshold, np.nan) if named else self.threshold or 0, len(rows)
        )[:, None]
        log_scales = self.coefficients["log_scale"]
        # A constant scale is one row, which broadcasts.
        central = np.exp(log_scales[:1])

        def make(part: slice) -> Gev:
            scale = (
                np.exp(matrices["log_scale"][part] @ log_scales) if len(log_scales) > 1 else central
            )
            if self.rate is not None:
                block = Gev(levels[part], scale, self.shape, self.sign).over(self.rate)
            else:
                location = matrices["location"][part] @ self.coefficients["location"]
                growth = scale / central if self.fixed_dispersion else None
                block = Gev(
                    location if growth is None else location * growth, scale, self.shape, self.sign
                )
            return Gpd.beyond(block, levels[part]) if self.of_peaks else block

        return make
