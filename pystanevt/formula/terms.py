"""The parts of a formula."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.expression import evaluate
from pystanevt.inputs.options import listing


@dataclass(frozen=True)
class Factor:
    """One part of a term: a column, ``C(column)``, or arithmetic on columns."""

    name: str
    node: ast.expr
    columns: Mapping[str, str]
    as_labels: bool = False

    @property
    def column(self) -> str | None:
        """The column's name, if the factor is nothing but a column."""
        return self.columns.get(self.node.id) if isinstance(self.node, ast.Name) else None

    def evaluate(self, frame: pd.DataFrame) -> Any:
        """Return the numbers for complete, clean rows; refuse undefined ones, like log(0)."""
        columns = {alias: frame[name].to_numpy() for alias, name in self.columns.items()}
        values = evaluate(self.node, columns)
        if (undefined := ~np.isfinite(values)).any():
            raise InputError(
                f"The term {self.name} is not a finite number in rows "
                f"{listing(frame.index[undefined], 5)}. Change the term or leave those rows out."
            )
        return values


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Smooth:
    """A penalised term ``s(...)``. ``kind`` is its ``bs``: open, cyclic or random intercepts."""

    name: str
    x: Factor
    kind: str = "ps"
    k: int = 10
    period: float | None = None
    by: Factor | None = None

    def __str__(self) -> str:
        settings = {
            "ps": f"k={self.k}",
            "cc": f'bs="cc", period={self.period or 0:g}, k={self.k}',
            "re": 'bs="re"',
        }
        return f"s({self.x.name}, {settings[self.kind]}{f', by={self.by.name}' if self.by else ''})"


@dataclass(frozen=True)
class Formula:
    """A response, if there is one, and the terms and smooths beside the intercept."""

    response: str | None
    terms: tuple[Term, ...]
    smooths: tuple[Smooth, ...] = ()

    @property
    def factors(self) -> list[Factor]:
        """The factors of all terms, and those that the smooths read."""
        of_smooths = [factor for s in self.smooths for factor in (s.x, s.by) if factor]
        return [factor for term in self.terms for factor in term] + of_smooths

    @property
    def covariates(self) -> list[str]:
        """The columns that the terms read."""
        return columns_of(self.factors)

    @property
    def growing(self) -> set[str]:
        """The columns that only random intercepts read, in which new rows may have new levels."""
        random = [smooth.x for smooth in self.smooths if smooth.kind == "re"]
        others = [factor for factor in self.factors if not any(factor is x for x in random)]
        return set(columns_of(random)) - set(columns_of(others))

    @property
    def term_names(self) -> list[str]:
        """The name of each term that is not a smooth."""
        return [":".join(factor.name for factor in term) for term in self.terms]

    def __str__(self) -> str:
        return " + ".join(["1", *self.term_names, *map(str, self.smooths)])


def columns_of(factors: Any) -> list[str]:
    """Return the columns that some factors read, each once."""
    return list(dict.fromkeys(name for factor in factors for name in factor.columns.values()))
