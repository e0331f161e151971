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
from pystanevt.markov.data.base import StateData, refuse_lost_state, with_covariates
from pystanevt.markov.data.change_logs import lacks_stays, undeclared_log, with_closing_rows
from pystanevt.markov.data.forms import unknown_form
from pystanevt.markov.data.moves import Moves, pair_moves, sequence_moves
from pystanevt.markov.data.pairs import pairs_of_counts, read_pairs, refuse_unread_counts
from pystanevt.markov.data.rounding import with_short_step
from pystanevt.markov.data.settings import ChainSettings
from pystanevt.markov.prior import default_prior, marginal_shapes
from pystanevt.priors import Beta, Fixed, Prior
from pystanevt.stored import stored

_MOVES_SEARCHED = 20_000


@stored
@dataclass(frozen=True)
class ChainData(StateData[ChainSettings]):
    """Clean sequences or pairs, the clock that counts their steps, and their moves."""

    @classmethod
    def read(
        cls, settings: ChainSettings, data: pd.DataFrame, covariates: pd.DataFrame | None = None
    ) -> Self:
        """Read sequences, pairs or a table of counts, and suit a default prior to their gaps.

        The rows keep any clean ``covariates`` beside them.
        """
        covariates = data[[]] if covariates is None else covariates
        if has_column(data, settings.state):
            prepared = cls._of_sequences(settings, data, covariates)
        elif {label_text(name) for name in data} <= set(settings.texts):
            _refuse_count(settings, "a K x K table")
            pairs = pairs_of_counts(settings, data)
            prepared = cls._of_pairs(replace(settings, count=None), pairs, pairs[[]])
        elif settings.holds_pairs(data) and ("from" in data or has_column(data, "to")):
            prepared = cls._of_pairs(settings, data, covariates)
        else:
            raise unknown_form(settings, data)
        if settings.changes_until is None and prepared.lacks_stays(prepared.rows, prepared.moves):
            raise undeclared_log(dated=settings.time in prepared.rows)
        if settings.prior_stated:
            return prepared
        prior = default_prior(settings.concentration > 0, int(prepared.median_gap))
        return replace(prepared, settings=replace(prepared.settings, concentration=prior))

    @classmethod
    def _of_pairs(
        cls, settings: ChainSettings, data: pd.DataFrame, covariates: pd.DataFrame
    ) -> Self:
        if settings.of_changes:
            raise InputError("changes_until is for sequences, and not for pairs or counts.")
        column(data, "to")
        rows, clock = read_pairs(settings, data), Clock("number", float(settings.step or 1))
        rows = with_covariates(rows, covariates)
        refuse_unread_counts(settings, data, rows)
        if settings.round_times and settings.step is None:
            clock = with_short_step(clock, rows["gap"].to_numpy(), rows["count"].to_numpy())
        return cls(settings, rows, clock, pair_moves(settings, clock, rows).complete())

    @classmethod
    def _of_sequences(
        cls, settings: ChainSettings, data: pd.DataFrame, covariates: pd.DataFrame
    ) -> Self:
        _refuse_count(settings, "sequences")
        states = settings.read_states(column(data, settings.state))
        refuse_lost_state(settings, states)
        calendar, rows, timeline = Calendar.learn(
            data, settings.time, settings.series, settings.step
        )
        if settings.time is None:
            check_row_order(data, timeline)
        rows[settings.state], clock = states, calendar.clock
        rows = with_covariates(rows, covariates)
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

    def read_new(self, new: pd.DataFrame) -> pd.DataFrame:
        if self.settings.holds_pairs(new):
            return read_pairs(self.settings, new)
        return super().read_new(new)

    def check_held_out(self, test: pd.DataFrame, rows: pd.DataFrame) -> None:
        settings, calendar = self.settings, self.calendar
        if settings.holds_pairs(rows):
            if settings.count is None:
                refuse_unread_counts(settings, test, rows)
        elif settings.changes_until is not False:
            moves = sequence_moves(settings, calendar, rows, calendar.arrange(rows))
            if self.lacks_stays(rows, moves):
                raise InputError(
                    "test is a log of changes, and scores need its stays too. If the model has "
                    "changes_until=, pass fit.model.fit(test).data, which has them filled in. If "
                    "stays would have been recorded, give the model changes_until=False."
                )

    def missed(self) -> pd.DataFrame:
        name = self.settings.state
        rows, absent = self.calendar.with_absent_steps(self.rows)
        rows[name] = rows[name].mask(absent)
        return rows[rows[name].isna()]

    @property
    def time_name(self) -> str | None:
        if self.settings.time in self.rows:
            return self.settings.time
        return "gap" if self.settings.step or self.clock.step != 1 else None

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

    def describe(self) -> list[str]:
        lines = []
        if self.time_name:
            rounded = ", to which gaps are rounded" if self.settings.round_times else ""
            lines.append(f"One step is {self.clock.describe(self.time_name)}{rounded}")
        gaps, which = np.unique(self.moves.gap, return_inverse=True)
        totals = np.bincount(which, self.moves.count).astype(int)
        by_gap = ", ".join(f"{total:,} over {gap}" for gap, total in zip(gaps, totals, strict=True))
        if len(gaps) > 5:
            by_gap = f"the median gap is {self.median_gap:,.0f}, and the longest {gaps[-1]:,}"
        return [*lines, f"{totals.sum():,} transitions: {by_gap} step(s)"]


def _refuse_count(settings: ChainSettings, form: str) -> None:
    if settings.count:
        raise InputError(f"count names a column of pairs, and does nothing for {form}. Drop it.")
