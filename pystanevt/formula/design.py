"""The columns that a formula's terms stand for, fixed by the rows that were fitted."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.parser import Factor, Formula, Term
from pystanevt.inputs.options import listing

MAX_COLUMNS = 500
_COLLINEAR = 1e-9

# A column is a product of factors, each with the place of its level if it has levels.
_Recipe = tuple[tuple[Factor, int | None], ...]


@dataclass(frozen=True)
class Design:
    """A formula with the levels of its factors and the means of its columns."""

    formula: Formula
    levels: dict[str, list[str]]
    means: np.ndarray

    @classmethod
    def learn(cls, formula: Formula, frame: pd.DataFrame) -> "Design":
        """Fix the design by the complete, clean rows that are to be fitted."""
        levels = {
            name: list(frame[name].cat.categories)
            for name in formula.covariates
            if isinstance(frame[name].dtype, pd.CategoricalDtype)
        }
        for name, found in levels.items():
            if len(found) < 2:
                raise InputError(
                    f"{name!r} is constant, always {found[0]!r}. Drop it from the formula."
                )
        draft = cls(formula, levels, np.empty(0))
        count = sum(math.prod(map(len, draft._choices(term))) for term in formula.terms)
        if count > MAX_COLUMNS:
            raise InputError(
                f"The formula gives {count:,} columns, and the limit is {MAX_COLUMNS}. "
                "Merge some levels, or fit the groups one by one."
            )
        return cls(formula, levels, np.array([values.mean() for values in draft._columns(frame)]))

    def state(self) -> dict[str, Any]:
        """Return what a saved fit holds, to rebuild the design as ``Design(formula, **state)``."""
        return {"levels": self.levels, "means": self.means}

    @property
    def names(self) -> list[str]:
        """The name of each column, such as ``year`` or ``year:site=north``."""
        return [
            ":".join(
                f.name if at is None else f"{f.name}={self.levels[f.name][at]}" for f, at in parts
            )
            for parts in self._recipes()
        ]

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the centred columns for complete, clean rows. There is no intercept."""
        matrix = np.empty((len(frame), len(self.means)), order="F")
        for place, values in enumerate(self._columns(frame)):
            matrix[:, place] = values - self.means[place]
        return matrix

    def _choices(self, term: Term) -> list[list[tuple[Factor, int | None]]]:
        present = {frozenset(factor.name for factor in other) for other in self.formula.terms}
        choices: list[list[tuple[Factor, int | None]]] = []
        for factor in term:
            if factor.name not in self.levels:
                choices.append([(factor, None)])
                continue
            # The first level is the reference, if another term already stands for it.
            margin = frozenset(other.name for other in term) - {factor.name}
            first = 1 if not margin or margin in present else 0
            choices.append([(factor, at) for at in range(first, len(self.levels[factor.name]))])
        return choices

    def _recipes(self) -> Iterator[_Recipe]:
        for term in self.formula.terms:
            yield from itertools.product(*self._choices(term))

    def _columns(self, frame: pd.DataFrame) -> Iterator[np.ndarray]:
        for recipe in self._recipes():
            values = np.ones(len(frame))
            for factor, at in recipe:
                values *= (
                    finite(factor, frame) if at is None else frame[factor.name].array.codes == at
                )
            yield values


def finite(factor: Factor, frame: pd.DataFrame) -> np.ndarray:
    """Return a factor's numbers, refusing rows where it is undefined, like log(0)."""
    values = factor.evaluate(frame)
    if (undefined := ~np.isfinite(values)).any():
        raise InputError(
            f"The term {factor.name} is not a finite number in rows "
            f"{listing(frame.index[undefined], 5)}. Change the term or leave those rows out."
        )
    return values


def orthogonaliser(design: Design, matrix: np.ndarray, kept: Collection[str]) -> np.ndarray:
    """Return T such that ``matrix @ T`` has orthogonal columns with a mean square of one.

    Default priors are independent on those columns; on correlated ones they would erase real
    effects. Columns in ``kept`` have a stated prior, and so are only scaled.
    """
    names = design.names
    spread = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix))
    for name, size, mean in zip(names, spread, design.means, strict=True):
        if size <= 1e-13 * abs(mean):
            raise InputError(
                f"The term {name} is constant in these rows. Drop it from the formula."
            )
    root: Any = np.linalg.qr(matrix / (spread * np.sqrt(len(matrix))), mode="r")
    for place, name in enumerate(names):
        if place >= len(root) or abs(root[place, place]) < _COLLINEAR:
            weights = np.linalg.lstsq(root[:, :place], root[:, place])[0]
            others = [names[other] for other in np.flatnonzero(np.abs(weights) > 1e-6)]
            raise InputError(
                f"The term {name} is collinear with {listing(others)}: their effects cannot "
                "be told apart. Drop one of them from the formula."
            )
    transform = np.eye(len(names))
    if free := [place for place, name in enumerate(names) if name not in kept]:
        root = np.linalg.qr(root[:, free], mode="r")
        transform[np.ix_(free, free)] = np.linalg.inv(root * np.sign(np.diag(root))[:, None])
    return transform / spread[:, None]
