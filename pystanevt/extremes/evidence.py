"""What any extreme-value model learns from: events, and levels that nothing else passed.

Each belongs to a ``unit``, such as a year. Units are independent, and are what a comparison of
models leaves out in turn.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

SHARED = -1  # the unit of a level whose time all units share equally


@dataclass(frozen=True)
class Reading:
    """A model's clean rows, with whatever else a fit must keep to have its evidence again."""

    data: pd.DataFrame
    kept: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Rows:
    frame: pd.DataFrame
    unit: np.ndarray

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, chosen: Any) -> Self:
        """Return some of the rows."""
        arrays = {f.name: getattr(self, f.name)[chosen] for f in fields(self)[1:]}
        return replace(self, frame=self.frame.iloc[chosen], **arrays)


@dataclass(frozen=True)
class Events(_Rows):
    """Events that lie between ``near`` and the more extreme ``far``, which may be infinite."""

    near: np.ndarray
    far: np.ndarray

    @property
    def exact(self) -> np.ndarray:
        """Whether each value is known."""
        return self.near == self.far

    @property
    def values(self) -> np.ndarray:
        """Each value, or the middle of its bounds, or its only bound."""
        return np.where(np.isfinite(self.far) & ~self.exact, (self.near + self.far) / 2, self.near)


@dataclass(frozen=True)
class Limits(_Rows):
    """Levels that nothing but the events passed, each for so many ``blocks``."""

    level: np.ndarray
    blocks: np.ndarray

    @classmethod
    def none(cls, frame: pd.DataFrame) -> Self:
        """Return no levels, with the columns of ``frame``."""
        return cls(frame.iloc[:0], np.empty(0, int), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Evidence:
    """Events and limits. With ``maxima``, nothing else in an event's block passed it."""

    events: Events
    limits: Limits
    maxima: bool

    @property
    def units(self) -> int:
        """The number of units, which are numbered from 0."""
        return 1 + int(max(self.events.unit.max(initial=0), self.limits.unit.max(initial=0)))

    def of(self, wanted: np.ndarray) -> Self:
        """Return the evidence of the units that are marked."""
        shared = self.limits.unit == SHARED
        limits = replace(
            self.limits, blocks=self.limits.blocks * np.where(shared, wanted.mean(), 1)
        )
        return replace(
            self,
            events=self.events.take(wanted[self.events.unit]),
            limits=limits.take(shared | wanted[limits.unit]),
        )
