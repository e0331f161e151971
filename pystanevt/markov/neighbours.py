"""For new rows of a chain, the observations just before and just after them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import column, has_column
from pystanevt.inputs.timeline import Calendar, neighbours
from pystanevt.markov.observations import Moves, read_states, whole_steps

if TYPE_CHECKING:
    from pystanevt.markov.model import MarkovChain


@dataclass(frozen=True)
class History:
    """The clean sequences that were fitted, against which new rows are placed."""

    model: "MarkovChain"
    calendar: Calendar
    fitted: pd.DataFrame

    def read(self, new: pd.DataFrame) -> pd.DataFrame:
        """Return new rows as a clean table. Their states may be missing, or absent."""
        name, rows = self.model.state, self.calendar.read(new)
        states = column(new, name) if has_column(new, name) else pd.Series(np.nan, index=new.index)
        rows[name] = read_states(states, self.model.states)
        self.calendar.arrange(rows)
        return rows

    def around(self, rows: pd.DataFrame, *, ahead: bool = False) -> Moves:
        """Return a move into each row from the last observation, or ``ahead`` to the next.

        Observations are those fitted and those among the rows. Where there is none, the state at
        that end is -1. Looking ahead, an observation at the row's own time counts.
        """
        fitted = self.fitted.iloc[:0] if rows is self.fitted else self.fitted
        series, positions = self.calendar.joined(fitted, rows)
        states = np.concatenate([table[self.model.state].array.codes for table in (fitted, rows)])
        states = states.astype(np.int64)
        asked = np.arange(len(fitted), len(states))
        before, at, after = neighbours(series, positions, np.flatnonzero(states >= 0), asked)
        other = np.where(at >= 0, at, after) if ahead else before
        apart = np.flatnonzero((other >= 0) & (positions[other] != positions[asked]))
        gaps = np.zeros(len(rows), np.int64)
        gaps[apart] = whole_steps(
            self.model,
            self.calendar.clock,
            np.abs(positions[asked] - positions[other])[apart],
            lambda k: self.calendar.place(rows, apart[k]),
        )
        own, theirs = states[asked], np.append(states, -1)[other]
        ends = (own, theirs) if ahead else (theirs, own)
        return Moves(*ends, gaps, np.ones(len(rows), np.int64), np.arange(len(rows)))

    def missed(self) -> pd.DataFrame:
        """Return the fitted rows without a state, and a row for each step that has none."""
        rows, absent = self.calendar.with_absent_steps(self.fitted)
        rows[self.model.state] = rows[self.model.state].mask(absent)
        return rows[rows[self.model.state].isna()]
