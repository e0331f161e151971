"""The prepared data of a chain."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import column, has_column, label_codes, label_text
from pystanevt.inputs.row_order import check_row_order
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.change_logs import lacks_stays, undeclared_log, with_closing_rows
from pystanevt.markov.data.forms import unknown_form
from pystanevt.markov.data.moves import Moves, pair_moves, sequence_moves
from pystanevt.markov.data.pairs import pairs_of_counts, read_pairs, refuse_unread_counts
from pystanevt.markov.data.rounding import with_short_step
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.prior import default_prior, marginal_shapes
from pystanevt.priors import Beta, Fixed, Prior
from pystanevt.stored import stored

_MOVES_SEARCHED, _FEWEST_MOVES_CHECKED = 20_000, 20
_READ_AS_MISSING = {"None", "NA", "N/A", "n/a", "null", "NULL"}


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
        """Read sequences, pairs or a table of counts, and suit a default prior to their gaps."""
        if has_column(data, settings.state):
            prepared = cls._of_sequences(settings, data)
        elif {label_text(name) for name in data} <= set(settings.texts):
            _refuse_count(settings, "a K x K table")
            prepared = cls._of_pairs(replace(settings, count=None), pairs_of_counts(settings, data))
        elif settings.holds_pairs(data) and ("from" in data or has_column(data, "to")):
            prepared = cls._of_pairs(settings, data)
        else:
            raise unknown_form(settings, data)
        if settings.changes_until is None and prepared.lacks_stays(prepared.rows, prepared.moves):
            raise undeclared_log(dated=settings.time in prepared.rows)
        if settings.prior_stated:
            return prepared
        prior = default_prior(settings.concentration > 0, prepared.median_gap)
        return replace(prepared, settings=replace(prepared.settings, concentration=prior))

    @classmethod
    def _of_pairs(cls, settings: ChainSettings, data: pd.DataFrame) -> Self:
        if settings.of_changes:
            raise InputError("changes_until is for sequences, and not for pairs or counts.")
        column(data, "to")
        rows, clock = read_pairs(settings, data), Clock("number", float(settings.step or 1))
        refuse_unread_counts(settings, data, rows)
        if settings.round_times and settings.step is None:
            clock = with_short_step(clock, rows["gap"].to_numpy(), rows["count"].to_numpy())
        return cls(settings, rows, clock, pair_moves(settings, clock, rows).complete())

    @classmethod
    def _of_sequences(cls, settings: ChainSettings, data: pd.DataFrame) -> Self:
        _refuse_count(settings, "sequences")
        states = settings.read_states(column(data, settings.state))
        _refuse_lost_state(settings, states)
        calendar, rows, timeline = Calendar.learn(
            data, settings.time, settings.series, settings.step
        )
        if settings.time is None:
            check_row_order(data, timeline)
        rows[settings.state], clock = states, calendar.clock
        if settings.of_changes:
            rows = with_closing_rows(settings, calendar, rows, data)
            timeline = calendar.arrange(rows)
            if settings.step is None:
                clock = clock.with_step_of(timeline.gaps[~timeline.starts])
        if settings.round_times and settings.step is None:
            seen = timeline.keep(label_codes(rows[settings.state]) >= 0)
            gaps = seen.gaps[~seen.starts]
            clock = with_short_step(clock, gaps, np.ones(len(gaps)))
        calendar = replace(calendar, clock=clock)
        moves = sequence_moves(settings, calendar, rows, timeline)
        if settings.of_changes:
            rows, _ = calendar.with_absent_steps(rows)
            moves = sequence_moves(settings, calendar, rows, calendar.arrange(rows))
        return cls(settings, rows, clock, moves)

    def lacks_stays(self, rows: pd.DataFrame, moves: Moves) -> bool:
        """Say whether the moves of some clean rows look like those of a log of changes."""
        # The first moves are enough to tell, and a long panel is not worth a pass.
        moves = moves[:_MOVES_SEARCHED]
        last = np.zeros(len(moves), bool)
        if not self.settings.holds_pairs(rows):
            last = np.diff(self.calendar.codes(rows)[moves.row], append=-1) != 0
        return lacks_stays(self.settings, moves, last)

    @property
    def of_pairs(self) -> bool:
        """Whether the rows are pairs and not sequences."""
        return self.settings.holds_pairs(self.rows)

    @property
    def unchecked(self) -> list[str]:
        """A note if the checks of fit cannot be made, so that a pass claims no more than it did."""
        if self.of_pairs:
            why = "That needs the sequences, as pairs and counts do not show the moves' order."
        elif len(self.moves) < _FEWEST_MOVES_CHECKED:
            why = f"That needs {_FEWEST_MOVES_CHECKED} moves or more."
        else:
            return []
        return [f"The draws were checked, but not whether one Markov chain suits the data. {why}"]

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
        return "gap" if self.settings.step or self.clock.step != 1 else None

    @property
    def median_gap(self) -> int:
        """The median number of steps that a move took; 1 if there is no move."""
        moves = self.moves
        if moves.gap.max(initial=1) == 1:
            return 1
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


def _refuse_count(settings: ChainSettings, form: str) -> None:
    if settings.count:
        raise InputError(f"count names a column of pairs, and does nothing for {form}. Drop it.")


def _refuse_lost_state(settings: ChainSettings, states: pd.Categorical) -> None:
    """Refuse missing values that may be a state which the file's reader took for missing."""
    for place, text in enumerate(settings.texts):
        if text in _READ_AS_MISSING:
            missing = states.codes < 0
            if missing.any() and not missing.all() and place not in states.codes:
                raise InputError(
                    f"The state {text!r} never occurs, and some states are missing. pandas reads "
                    f"{text!r} as missing: read the file with keep_default_na=False. If those "
                    "states really are missing, rename that state in the model."
                )
