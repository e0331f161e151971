"""``s(g, bs="re")``: an intercept for each group, from one normal distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.formula.factors import Factor
from pystanevt.formula.smooths.base import Basis, Smooth
from pystanevt.inputs.columns import label_codes
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class RandomIntercepts(Smooth):
    """A column for each group."""

    @classmethod
    def read(cls, name: str, variables: Sequence[Factor], settings: Mapping[str, Any]) -> Self:
        return cls(name, (variables[0].labelled(),))

    @property
    def group(self) -> str:
        return self.variables[0].name

    def column_count(self, levels: Mapping[str, list[str]]) -> int:
        return len(levels[self.group])

    def bases(self, frame: pd.DataFrame) -> list[Basis]:
        return [GroupBasis(self, None, len(frame[self.group].cat.categories))]

    def __str__(self) -> str:
        return f's({self.group}, bs="re")'


@stored
@dataclass(frozen=True)
class GroupBasis(Basis):
    """An indicator for each fitted group. The rows of any other group are zero."""

    smooth: RandomIntercepts
    groups: int

    @property
    def size(self) -> int:
        return self.groups

    def fill(self, frame: pd.DataFrame, columns: np.ndarray) -> None:
        columns[:] = label_codes(frame[self.smooth.group])[:, None] == np.arange(self.groups)
