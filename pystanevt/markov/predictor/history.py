"""For new rows of a chain, the observations just before and just after them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import column, has_column, label_codes
from pystanevt.inputs.timeline import neighbours
from pystanevt.markov.data.moves import Moves, pair_moves
from pystanevt.markov.data.pairs import read_pairs
from pystanevt.markov.data.prepared import ChainData


@dataclass(frozen=True)
class History:
    """The rows that were fitted, against which new rows are placed."""

    prepared: ChainData

    def read(self, new: pd.DataFrame) -> pd.DataFrame:
        """Return new sequences or pairs as a clean table. States may be missing, or absent."""
        settings, calendar = self.prepared.settings, self.prepared.calendar
        if settings.holds_pairs(new):
            return read_pairs(settings, new)
        calendar.refuse_time_codes(new, None if self.prepared.of_pairs else self.prepared.rows)
        name, rows = settings.state, calendar.read(new)
        states = column(new, name) if has_column(new, name) else pd.Series(np.nan, index=new.index)
        rows[name] = settings.read_states(states)
        calendar.arrange(rows)
        return rows

    def moves(self, rows: pd.DataFrame, *, ahead: bool = False) -> Moves:
        """Return a move into each clean row from the last observation, or ``ahead`` to the next.

        Observations are those fitted and those among the rows. Where there is none, the state at
        that end is -1. Looking ahead, an observation at the row's own time counts.
        """
        settings, calendar = self.prepared.settings, self.prepared.calendar
        fitted = self.prepared.rows
        if settings.holds_pairs(rows):
            return pair_moves(settings, calendar.clock, rows)
        if rows is fitted or self.prepared.of_pairs:
            fitted = rows.iloc[:0]
        series, positions = calendar.joined(fitted, rows)
        states = np.hstack([label_codes(t[settings.state]) for t in (fitted, rows)], dtype=int)
        asked = np.arange(len(fitted), len(states))
        before, at, after = neighbours(series, positions, np.flatnonzero(states >= 0), asked)
        other = np.where(at >= 0, at, after) if ahead else before
        apart = np.flatnonzero((other >= 0) & (positions[other] != positions[asked]))
        gaps, spans = np.zeros(len(rows), np.int64), np.abs(positions[asked] - positions[other])
        gaps[apart] = settings.whole_steps(
            calendar.clock, spans[apart], lambda k: calendar.place(rows, apart[k])
        )
        own, theirs = states[asked], np.append(states, -1)[other]
        ends = (own, theirs) if ahead else (theirs, own)
        return Moves(*ends, gaps, np.ones(len(rows), np.int64), np.arange(len(rows)))

    def missed(self) -> pd.DataFrame:
        """Return the fitted rows without a state, and a row for each step that has none."""
        name = self.prepared.settings.state
        rows, absent = self.prepared.calendar.with_absent_steps(self.prepared.rows)
        rows[name] = rows[name].mask(absent)
        return rows[rows[name].isna()]
