"""What every kind of smooth provides: a term as it is written, and its columns once fitted."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pystanevt.formula.factors import Factor
from pystanevt.inputs.columns import label_codes


@dataclass(frozen=True)
class Smooth(ABC):
    """A penalised term of some ``variables``, perhaps one for each level of the factor ``by``."""

    name: str
    variables: tuple[Factor, ...]
    by: Factor | None = None
    period: float | None = None

    arity: ClassVar[int] = 1  # the number of variables
    options: ClassVar[tuple[str, ...]] = ()  # the keywords that it takes beside ``bs``
    has_line: ClassVar[bool] = False  # whether an unpenalised straight line goes with it

    @classmethod
    @abstractmethod
    def read(cls, name: str, variables: Sequence[Factor], settings: Mapping[str, Any]) -> Self:
        """Check the arguments as the formula gives them, and return the term."""

    @abstractmethod
    def column_count(self, levels: Mapping[str, list[str]]) -> int:
        """Return the most columns that it can have, given the levels of the factors."""

    @abstractmethod
    def bases(self, frame: pd.DataFrame) -> "list[Basis]":
        """Fix its columns by the complete, clean rows that are to be fitted."""

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Everything that it reads."""
        return (*self.variables, self.by) if self.by else self.variables

    @property
    def group(self) -> str | None:
        """For a random effect, the column of its groups. A new group gets a new effect."""
        return None

    @property
    def written_period(self) -> str:
        """A cycle's period, as a formula would have it."""
        return f"{self.period:g}"


@dataclass(frozen=True)
class Basis(ABC):
    """Penalised columns, whose coefficients have independent normal priors with one unknown sd.

    ``level`` is the place and the label of the level of ``by`` that they belong to.
    """

    smooth: Smooth
    level: tuple[int, str] | None

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of columns."""

    @abstractmethod
    def fill(self, frame: pd.DataFrame, columns: np.ndarray) -> None:
        """Write the columns for clean rows into an array of zeros."""

    def line(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the column of the unpenalised straight line, or zeros if there is none."""
        return np.zeros(len(frame))

    def extrapolates(self, frame: pd.DataFrame) -> bool:
        """Say whether any row lies beyond the range that was fitted."""
        return False

    def continued(self) -> Self:
        """Return the basis with a prior that goes on beyond the fitted range, if it has one."""
        return self

    def beyond(self, frame: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each end of a `continued` basis, return the rows past it and their further columns.

        The coefficients of those columns have the same prior as the fitted ones.
        """
        return []

    def finer(self, frame: pd.DataFrame, rows: int) -> "Basis | None":
        """Return a larger basis, to test this one against on so many rows, if there can be one."""
        return None

    @property
    def larger(self) -> str:
        """The option that would give it more columns, as a formula would have it."""
        return "a larger k"

    @property
    def name(self) -> str:
        """Such as ``s(hour)`` or ``s(hour):site=north``."""
        by = self.smooth.by
        return self.smooth.name + (f":{by.name}={self.level[1]}" if by and self.level else "")

    def rows(self, frame: pd.DataFrame) -> np.ndarray | slice:
        """Select the rows that these columns apply to."""
        by = self.smooth.by
        return label_codes(frame[by.name]) == self.level[0] if by and self.level else slice(None)
