"""The smallest part of a formula: a column, or arithmetic on columns."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.expression import evaluate
from pystanevt.inputs.options import listing
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class Factor:
    """One part of a term. ``source`` calls the columns by the aliases that ``columns`` maps."""

    name: str
    source: str
    columns: Mapping[str, str]
    as_labels: bool = False

    @property
    def column(self) -> str | None:
        """The column's name, if the factor is nothing but a column."""
        return self.columns.get(self.source)

    def labelled(self) -> Self:
        """Return the factor as a column of group labels."""
        if self.column is None:
            raise InputError(f"Groups are named by one column, not by {self.name}.")
        return replace(self, as_labels=True)

    def evaluate(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the numbers for complete, clean rows; refuse undefined ones, like log(0)."""
        columns = {alias: frame[name].to_numpy() for alias, name in self.columns.items()}
        values = evaluate(self._expression, columns)
        if (undefined := ~np.isfinite(values)).any():
            raise InputError(
                f"The term {self.name} is not a finite number in rows "
                f"{listing(frame.index[undefined], 5)}. Change the term or leave those rows out."
            )
        return values

    @cached_property
    def _expression(self) -> ast.expr:
        return ast.parse(self.source, mode="eval").body


def columns_of(factors: Iterable[Factor]) -> list[str]:
    """Return the columns that some factors read, each once."""
    return list(dict.fromkeys(name for factor in factors for name in factor.columns.values()))
