"""The prepared data of a chain."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import column, has_column, label_text
from pystanevt.inputs.options import unknown
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import Moves, pair_moves, read_pairs, sequence_moves
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.prior import marginal_shapes, square_table
from pystanevt.priors import Beta, Fixed, Prior
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class ChainData:
    """Clean sequences or pairs, the clock that counts their steps, and their moves."""

    settings: ChainSettings
    rows: pd.DataFrame
    clock: Clock
    moves: Moves

    @classmethod
    def read(cls, settings: ChainSettings, data: pd.DataFrame) -> Self:
        """Read sequences, pairs or a table of counts."""
        sequences = has_column(data, settings.state)
        if not sequences and {label_text(name) for name in data} <= set(settings.texts):
            data = _pairs_of_counts(settings, data)
        if settings.holds_pairs(data):
            column(data, "to")
            rows, clock = read_pairs(settings, data), Clock("number", float(settings.step or 1))
            return cls(settings, rows, clock, pair_moves(settings, clock, rows).complete())
        if not sequences:
            raise InputError(
                f"{unknown('column', settings.state, data.columns)} Name it with state=, or give "
                "pairs in the columns from, to and gap, or a table of counts whose labels are the "
                "states."
            )
        states = settings.read_states(column(data, settings.state))
        calendar, rows, timeline = Calendar.learn(
            data, settings.time, settings.series, settings.step
        )
        rows[settings.state] = states
        moves = sequence_moves(settings, calendar, rows, timeline)
        return cls(settings, rows, calendar.clock, moves)

    @property
    def of_pairs(self) -> bool:
        """Whether the rows are pairs and not sequences."""
        return self.settings.holds_pairs(self.rows)

    @property
    def calendar(self) -> Calendar:
        """What places a row of a sequence."""
        return Calendar(self.settings.time, self.settings.series, self.clock)

    def place(self, rows: pd.DataFrame, row: int) -> str:
        """Name a clean row, for a message."""
        pairs = self.settings.holds_pairs(rows)
        return f"row {rows.index[row]}" if pairs else self.calendar.place(rows, row)

    @property
    def time_name(self) -> str | None:
        """The column in whose units the times are; None if they are counted in steps."""
        if self.settings.time in self.rows:
            return self.settings.time
        return "gap" if self.settings.step else None

    @property
    def median_gap(self) -> int:
        """The median number of steps that a move took."""
        moves = self.moves
        return int(np.quantile(moves.gap, 0.5, weights=moves.count, method="inverted_cdf"))

    @property
    def priors(self) -> dict[str, Prior]:
        own, rest = marginal_shapes(self.settings.concentration)
        shapes = zip(self.settings.names, own, rest, strict=True)
        return {name: Beta(a, b) if a and b else Fixed(float(a > 0)) for name, a, b in shapes}

    @property
    def stated(self) -> list[str]:
        return self.settings.names if self.settings.prior_stated else []

    @property
    def scaled(self) -> list[str]:
        return []

    @property
    def series(self) -> str | None:
        return self.settings.series

    def describe(self) -> list[str]:
        lines = []
        if self.time_name:
            rounded = ", to which gaps are rounded" if self.settings.round_times else ""
            lines.append(f"One step is {self.clock.describe(self.time_name)}{rounded}")
        gaps, which = np.unique(self.moves.gap, return_inverse=True)
        totals = np.bincount(which, self.moves.count).astype(int)
        by_gap = ", ".join(f"{total:,} over {gap}" for gap, total in zip(gaps, totals, strict=True))
        if len(gaps) > 5:
            by_gap = f"the median gap is {self.median_gap:,}, and the longest {gaps[-1]:,}"
        return [*lines, f"{totals.sum():,} transitions: {by_gap} step(s)"]


def _pairs_of_counts(settings: ChainSettings, table: pd.DataFrame) -> pd.DataFrame:
    # A cross-tabulation lacks the row of a state that was never left.
    table, texts = table.rename(index=label_text, columns=label_text), settings.texts
    if table.index.is_unique and set(table.index) <= set(texts):
        table = table.reindex(index=texts, columns=texts, fill_value=0)
    counts = square_table("A table of counts", table, settings.states).ravel()
    pairs = {"from": np.repeat(texts, len(texts)), "to": texts * len(texts)}
    return pd.DataFrame(pairs).assign(gap=settings.step or 1, count=counts)
