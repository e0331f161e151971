"""What any extreme-value model learns from: events, and levels that nothing else passed.

Each belongs to a ``unit``, such as a year. Units are independent, and are what a comparison of
models leaves out in turn.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.stored import stored

SHARED = -1  # the unit of a level whose time all units share equally
LEAST_EVENTS, MAX_ROWS = 5, 100_000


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


@stored
@dataclass(frozen=True)
class Events(_Rows):
    """Events that lie between ``near`` and the more extreme ``far``, which may be infinite."""

    near: np.ndarray
    far: np.ndarray
    share: np.ndarray  # for a censored maximum, how much of its block was observed

    @property
    def exact(self) -> np.ndarray:
        """Whether each value is known."""
        return self.near == self.far

    @property
    def values(self) -> np.ndarray:
        """Each value, or the middle of its bounds, or its only bound."""
        return np.where(np.isfinite(self.far) & ~self.exact, (self.near + self.far) / 2, self.near)


@stored
@dataclass(frozen=True)
class UnpassedLevels(_Rows):
    """Levels that nothing but the events passed, each for so many ``blocks``."""

    level: np.ndarray
    blocks: np.ndarray


@stored
@dataclass(frozen=True)
class Observations:
    """Events and levels. With ``maxima``, nothing else in an event's block passed it."""

    events: Events
    levels: UnpassedLevels
    maxima: bool

    @property
    def units(self) -> int:
        """The number of units, which are numbered from 0."""
        return 1 + int(max(self.events.unit.max(initial=0), self.levels.unit.max(initial=0)))

    def of(self, wanted: np.ndarray) -> Self:
        """Return the observations of the units that are marked."""
        shared = self.levels.unit == SHARED
        blocks = self.levels.blocks * np.where(shared, wanted.mean(), 1)
        levels = replace(self.levels, blocks=blocks)
        events = self.events.take(wanted[self.events.unit])
        return replace(self, events=events, levels=levels.take(shared | wanted[levels.unit]))

    def without_event(self, place: int) -> Self:
        """Return the observations without one event, or a level that it alone set."""
        events, levels = self.events, self.levels
        ends = events.near[place], events.far[place]
        own = (levels.unit == events.unit[place]) & np.isin(levels.level, ends)
        others = events.take(np.arange(len(events)) != place)
        return replace(self, events=others, levels=levels.take(~own))


@dataclass(frozen=True)
class Sample(ABC):
    """A table as it was read: its clean rows, what they tell, and notes on what was left out."""

    rows: pd.DataFrame
    observations: Observations
    notes: list[str]

    @abstractmethod
    def describe(self) -> str:
        """Return the size of the sample in words."""

    @abstractmethod
    def time_observed(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Return rows of covariates, the years that each stands for, and its year or else NaN."""
