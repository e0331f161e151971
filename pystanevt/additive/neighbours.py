"""For rows to be predicted, the observations of their series just before and just after them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.additive.record import Record
from pystanevt.inputs.timeline import neighbours


@dataclass(frozen=True)
class Side:
    """Each row's neighbour on one side: its place among all rows, or -1, and the steps to it."""

    place: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Neighbours:
    """The fitted rows and then the new ones, with each new row's neighbours among them."""

    fitted: pd.DataFrame
    new: pd.DataFrame
    series: np.ndarray
    positions: np.ndarray
    before: Side
    after: Side

    @classmethod
    def find(
        cls,
        record: Record,
        new: pd.DataFrame,
        places: tuple[np.ndarray, np.ndarray],
        usable: np.ndarray,
        *,
        sees_new: np.ndarray,
        ahead: bool = True,
        at_own_time: bool = True,
    ) -> Self:
        """Find neighbours among the fitted rows, and for ``sees_new`` among the ``usable`` too.

        ``places`` are the series and positions of the record's rows and then the new ones.
        """
        (series, positions), count = places, len(record.y)
        asked = count + np.arange(len(new))
        found = np.array(neighbours(series, positions, np.arange(count), asked))
        if usable.any() and sees_new.any():
            known = np.append(np.arange(count), asked[usable])
            found[:, sees_new] = neighbours(series, positions, known, asked[sees_new])
        before, at, after = found
        itself = (at >= 0) & at_own_time
        sides = []
        for place in np.array(
            [np.where(itself, at, before), np.where(itself | (not ahead), -1, after)]
        ):
            steps = record.calendar.clock.in_steps(np.abs(positions[asked] - positions[place]))[0]
            sides.append(Side(place, np.where(place < 0, np.inf, steps)))
        return cls(record.frame, new, series, positions, *sides)

    def of(self, places: np.ndarray) -> Self:
        """Return the neighbours of some of the new rows only."""
        before, after = (
            Side(side.place[places], side.steps[places]) for side in (self.before, self.after)
        )
        return replace(self, before=before, after=after)

    def rows(self, places: np.ndarray) -> list[tuple[np.ndarray, pd.DataFrame]]:
        """Return the fitted and the new rows at these places, each with where it was asked for."""
        count = len(self.fitted)
        parts = [
            ((places >= 0) & (places < count), self.fitted, 0),
            (places >= count, self.new, count),
        ]
        return [
            (asked, table.take(places[asked] - first))
            for asked, table, first in parts
            if asked.any()
        ]
