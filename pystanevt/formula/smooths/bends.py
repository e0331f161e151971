"""How a smooth may bend beyond the data: its prior goes on there, with each draw's own sd."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.formula.smooths.base import Basis


@dataclass(frozen=True)
class Bends:
    """The coefficients of `Basis.beyond`, for the chosen ``samples`` of all the ``sds``.

    The data say nothing of them, so they are drawn when needed. One ``seed`` always gives the
    same ones, so that a draw is one curve in predictions, simulations and scores alike.
    """

    basis: Basis
    sds: np.ndarray
    seed: tuple[int, ...]
    samples: np.ndarray

    @classmethod
    def of(cls, basis: Basis, sds: np.ndarray, coefficient: np.ndarray) -> Self:
        """Return the bends of all draws, seeded by the order of one ``coefficient``'s draws."""
        # That order differs between fits and between smooths, and does not depend on the units.
        return cls(basis, sds, tuple(np.argsort(coefficient[:20]).tolist()), np.arange(len(sds)))

    def take(self, samples: Any) -> Self:
        """Return the bends of some draws only."""
        return replace(self, samples=self.samples[samples])

    def terms(self, rows: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each end, yield the places of the rows past it, their columns and coefficients."""
        for side, (places, columns) in enumerate(self.basis.beyond(rows)):
            if len(places):
                rng = np.random.default_rng([side, *self.seed])
                coefficients = self.sds * rng.standard_normal((columns.shape[1], len(self.sds)))
                yield places, columns, coefficients[:, self.samples]

    def add_to(self, means: np.ndarray, rows: pd.DataFrame) -> None:
        """Add the bends to the ``means`` ``(row, sample)`` of complete rows."""
        for places, columns, coefficients in self.terms(rows):
            means[places] += columns @ coefficients
