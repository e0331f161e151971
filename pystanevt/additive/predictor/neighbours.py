"""For rows to be predicted, the observations of their series just before and just after them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.additive.data import Record
from pystanevt.inputs.timeline import neighbours


@dataclass(frozen=True)
class Neighbours:
    """The fitted rows and then the new ones, with each new row's neighbours among them.

    ``places`` ``(neighbour, row)`` is -1 where there is none. ``offsets`` are the steps to each,
    as `ErrorProcess.conditional` takes them.
    """

    fitted: pd.DataFrame
    new: pd.DataFrame
    series: np.ndarray
    positions: np.ndarray
    places: np.ndarray
    offsets: np.ndarray

    @classmethod
    def find(
        cls,
        record: Record,
        new: pd.DataFrame,
        series: np.ndarray,
        positions: np.ndarray,
        *,
        usable: np.ndarray,
        sees_new: np.ndarray,
        memory: int,
        ahead: bool,
        at_own_time: bool,
    ) -> Self:
        """Find neighbours among the fitted rows, and for ``sees_new`` among the ``usable`` too.

        ``series`` and ``positions`` are those of the record's rows and then of the new ones.
        """
        fitted = np.arange(len(record.frame))
        asked = len(fitted) + np.arange(len(new))
        found = np.array([neighbours(series, positions, fitted, asked, k) for k in range(memory)])
        if usable.any() and sees_new.any():
            known, seeing = np.append(fitted, asked[usable]), asked[sees_new]
            found[..., sees_new] = [
                neighbours(series, positions, known, seeing, k) for k in range(memory)
            ]
        before, [at, *_], after = found.swapaxes(0, 1)
        if at_own_time:  # an observation at the row's own time is its nearest neighbour
            before = np.where(at >= 0, np.vstack([at, before[:-1]]), before)
        places = np.vstack([before, after]) if ahead else before
        apart = positions[places] - positions[asked]
        steps = np.sign(apart) * record.calendar.clock.in_steps(np.abs(apart))[0]
        offsets = np.where(places < 0, np.inf, steps)
        return cls(record.frame, new, series, positions, places, offsets)

    def of(self, rows: np.ndarray) -> Self:
        """Return the neighbours of some of the new rows only."""
        return replace(self, places=self.places[:, rows], offsets=self.offsets[:, rows])

    def rows(self, places: np.ndarray) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        """Yield the fitted and the new rows at these places, each with where it was asked for."""
        for table, first in ((self.fitted, 0), (self.new, len(self.fitted))):
            if (asked := (places >= first) & (places < first + len(table))).any():
                yield asked, table.take(places[asked] - first)
