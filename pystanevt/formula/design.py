"""The columns that a formula's terms stand for, fixed by the rows that were fitted."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.formula.factors import Factor, columns_of
from pystanevt.formula.refusals import check_terms
from pystanevt.formula.smooths.base import Basis
from pystanevt.formula.terms import Formula, Term
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.options import listing
from pystanevt.stored import stored

MAX_COLUMNS = 500
_COLLINEAR = 1e-9
_ROWS_AT_ONCE = 20_000
# In lengths of the fitted range. A trend of 20 years may be carried a century on.
_FAR = 5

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
    """A formula with the levels of its factors, the means of its columns and its smooths' bases.

    ``ranges`` has the least and the greatest fitted value of each number in the plain terms.
    """

    formula: Formula
    levels: dict[str, list[str]]
    means: np.ndarray
    bases: tuple[Basis, ...] = ()
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def learn(cls, formula: Formula, frame: pd.DataFrame) -> Self:
        """Fix the design by the complete, clean rows that are to be fitted."""
        levels = {
            name: list(frame[name].cat.categories)
            for name in formula.covariates
            if isinstance(frame[name].dtype, pd.CategoricalDtype)
        }
        check_terms(formula, levels, frame)
        count = sum(cls(formula, levels, np.empty(0)).term_widths)
        count += sum(smooth.column_count(levels) for smooth in formula.smooths)
        if count > MAX_COLUMNS:
            raise InputError(
                f"The formula gives {count:,} columns, and the limit is {MAX_COLUMNS}. "
                "Merge some levels, lower k, or fit the groups one by one."
            )
        bases = tuple(basis for smooth in formula.smooths for basis in smooth.bases(frame))
        draft = cls(formula, levels, np.empty(0), bases)
        means = np.array([values.mean() for values in draft.plain_columns(frame)])
        return replace(draft, means=means).with_ranges(frame)

    def with_ranges(self, frame: pd.DataFrame) -> Self:
        """Return the design with the ranges of these complete, clean rows."""
        values = ((factor.name, factor.evaluate(frame)) for factor in self._numbers)
        return replace(self, ranges={name: (x.min(), x.max()) for name, x in values})

    def continued(self) -> Self:
        """Return the design for a model that draws the coefficients of `Basis.beyond`."""
        return replace(self, bases=tuple(basis.continued() for basis in self.bases))

    @property
    def term_widths(self) -> list[int]:
        """The number of columns of each term that is not a smooth."""
        codings = map(self._coding, self.formula.terms)
        return [math.prod(map(len, choices)) - skipped for choices, skipped in codings]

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
        """Warn if clean rows lie beyond a smooth's range, or far beyond a linear term's."""
        for factor in self._numbers:
            if factor.name in self.ranges and set(factor.columns.values()) <= set(frame.columns):
                self._warn_if_far(factor, frame)
        if not self.bases:
            return
        complete = frame[self.formula.covariates].dropna()
        if beyond := [basis for basis in self.bases if basis.extrapolates(complete)]:
            how = "A smooth goes on as a straight line there, which the data cannot vouch for."
            if beyond[0].beyond(complete[:0]):
                how = "The intervals assume that a smooth bends as much there as within the data."
            names = listing([basis.name for basis in beyond], 3)
            warn(f"This extrapolates {names} beyond the fitted range. {how}", ExtrapolationWarning)

    def _warn_if_far(self, factor: Factor, frame: pd.DataFrame) -> None:
        low, high = self.ranges[factor.name]
        x = factor.evaluate(frame[columns_of([factor])].dropna())
        if len(far := x[np.maximum(low - x, x - high) > _FAR * (high - low)]):
            warn(
                f"This extrapolates {factor.name} to {far[0]:g}, far beyond the fitted range of "
                f"{low:g} to {high:g}. Check that it is in the same units as the data.",
                ExtrapolationWarning,
            )

    @property
    def _numbers(self) -> list[Factor]:
        factors = {factor.name: factor for term in self.formula.terms for factor in term}
        return [factor for name, factor in factors.items() if name not in self.levels]

    def _coding(self, term: Term) -> tuple[list[list[tuple[Factor, int | None]]], int]:
        """Return each factor's choices of level, and how many of their first products to skip."""
        names = frozenset(factor.name for factor in term)
        labelled = names & frozenset(self.levels)
        # The first level is the reference, if another term already stands for it.
        reduced = {name for name in labelled if self._is_spanned(names - {name}, term)}
        choices: list[list[tuple[Factor, int | None]]] = []
        for factor in term:
            if factor.name in labelled:
                places = range(factor.name in reduced, len(self.levels[factor.name]))
                choices.append([(factor, at) for at in places])
            else:
                choices.append([(factor, None)])
        # Where no factor has a reference, as in a:b alone, the first cell may have to be one.
        skips = labelled and not reduced and self._is_spanned(names - labelled, term)
        return choices, int(bool(skips))

    def _is_spanned(self, margin: frozenset[str], term: Term) -> bool:
        """Say whether the intercept, a smooth's line or a term before this one holds a margin."""
        terms = self.formula.terms
        sets = [frozenset(factor.name for factor in other) for other in terms]
        lines = [{s.variables[0].name} for s in self.formula.smooths if s.has_line and not s.by]
        if not margin or margin in sets or margin in lines:
            return True
        earlier = sets[: terms.index(term)]
        return any(margin <= other and other - margin <= self.levels.keys() for other in earlier)

    def _recipes(self) -> Iterator[_Recipe]:
        for choices, skipped in map(self._coding, self.formula.terms):
            yield from itertools.islice(itertools.product(*choices), skipped, None)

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
