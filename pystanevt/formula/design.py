"""The columns that a formula's terms stand for, fixed by the rows that were fitted."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.formula.factors import Factor, columns_of
from pystanevt.formula.smooths.base import Basis
from pystanevt.formula.terms import Formula, Term
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.options import listing
from pystanevt.stored import stored

MAX_COLUMNS = 500
_COLLINEAR = 1e-9
_ROWS_AT_ONCE = 20_000

# A column is a product of factors, each with the place of its level if it has levels.
_Recipe = tuple[tuple[Factor, int | None], ...]


@dataclass(frozen=True)
class Effect:
    """A term or a smooth, with the places of its columns in `Design.full_matrix`."""

    name: str
    covariates: list[str]
    places: np.ndarray
    basis: Basis | None = None


@stored
@dataclass(frozen=True)
class Design:
    """A formula with the levels of its factors, the means of its columns and its smooths' bases."""

    formula: Formula
    levels: dict[str, list[str]]
    means: np.ndarray
    bases: tuple[Basis, ...] = ()

    @classmethod
    def learn(cls, formula: Formula, frame: pd.DataFrame) -> Self:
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
        count = sum(cls(formula, levels, np.empty(0)).term_widths)
        count += sum(smooth.column_count(levels) for smooth in formula.smooths)
        if count > MAX_COLUMNS:
            raise InputError(
                f"The formula gives {count:,} columns, and the limit is {MAX_COLUMNS}. "
                "Merge some levels, lower k, or fit the groups one by one."
            )
        bases = tuple(basis for smooth in formula.smooths for basis in smooth.bases(frame))
        draft = cls(formula, levels, np.empty(0), bases)
        return replace(draft, means=np.array([v.mean() for v in draft.plain_columns(frame)]))

    @property
    def term_widths(self) -> list[int]:
        """The number of columns of each term that is not a smooth."""
        return [math.prod(map(len, self._choices(term))) for term in self.formula.terms]

    @property
    def names(self) -> list[str]:
        """The name of each unpenalised column, such as ``year`` or ``year:site=north``."""
        return [
            ":".join(
                f.name if at is None else f"{f.name}={self.levels[f.name][at]}" for f, at in parts
            )
            for parts in self._recipes()
        ] + [basis.name for basis in self.bases if basis.smooth.has_line]

    @property
    def width(self) -> int:
        """The number of columns in `full_matrix`."""
        return 1 + len(self.means) + sum(basis.size for basis in self.bases)

    @property
    def blocks(self) -> list[slice]:
        """Where each basis lies in `full_matrix`."""
        ends = np.cumsum([1 + len(self.means), *(basis.size for basis in self.bases)])
        return [slice(start, stop) for start, stop in itertools.pairwise(ends)]

    @property
    def effects(self) -> list[Effect]:
        """Each term, and each basis together with its line."""
        unpenalised, found = itertools.count(1), []
        terms = zip(self.formula.term_names, self.formula.terms, self.term_widths, strict=True)
        for name, term, width in terms:
            places = itertools.islice(unpenalised, width)
            found.append(Effect(name, columns_of(term), np.array(list(places))))
        for basis, block in zip(self.bases, self.blocks, strict=True):
            line = [next(unpenalised)] if basis.smooth.has_line else []
            columns = np.array([*line, *range(block.start, block.stop)])
            found.append(Effect(basis.name, columns_of(basis.smooth.variables), columns, basis))
        return found

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the unpenalised columns for complete, clean rows: centred, with no intercept."""
        matrix = np.empty((len(frame), len(self.means)), order="F")
        for place, values in enumerate(self.plain_columns(frame)):
            matrix[:, place] = values - self.means[place]
        return matrix

    def full_matrix(self, frame: pd.DataFrame) -> np.ndarray:
        """Return a column of ones, those of `matrix`, and the penalised ones."""
        full = np.zeros((len(frame), self.width))
        full[:, 0], full[:, 1 : 1 + len(self.means)] = 1, self.matrix(frame)
        for basis, block in zip(self.bases, self.blocks, strict=True):
            basis.fill(frame, full[:, block])
        return full

    def warn_of_extrapolation(self, frame: pd.DataFrame) -> None:
        """Warn if any of these clean rows lies beyond a smooth's range."""
        if not self.bases:
            return
        complete = frame[self.formula.covariates].dropna()
        if beyond := [basis.name for basis in self.bases if basis.extrapolates(complete)]:
            warn(
                f"This extrapolates {listing(beyond, 3)} beyond the fitted range. A smooth goes "
                "on as a straight line there, which the data cannot vouch for.",
                ExtrapolationWarning,
            )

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

    def plain_columns(self, frame: pd.DataFrame) -> Iterator[np.ndarray]:
        """Yield the unpenalised columns, before they are centred."""
        for recipe in self._recipes():
            values = np.ones(len(frame))
            for factor, at in recipe:
                values *= (
                    factor.evaluate(frame) if at is None else label_codes(frame[factor.name]) == at
                )
            yield values
        yield from (basis.line(frame) for basis in self.bases if basis.smooth.has_line)


def orthogonaliser(design: Design, frame: pd.DataFrame, kept: Collection[str]) -> np.ndarray:
    """Return T such that ``design.matrix(frame) @ T`` has orthogonal columns of unit spread.

    Default priors are independent on those columns; on correlated ones they would erase real
    effects. Columns in ``kept`` have a stated prior, and so are only scaled.
    """
    names = design.names
    root: Any = np.empty((0, len(names)))
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        rows = design.matrix(frame.iloc[start : start + _ROWS_AT_ONCE])
        root = np.linalg.qr(np.vstack([root, rows]), mode="r")
    spread = np.linalg.norm(root, axis=0) / np.sqrt(len(frame))
    for name, size, mean in zip(names, spread, design.means, strict=True):
        if size <= 1e-13 * abs(mean):
            raise InputError(
                f"The term {name} is constant in these rows. Drop it from the formula."
            )
    root = root / (spread * np.sqrt(len(frame)))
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
