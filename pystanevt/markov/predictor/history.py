"""For new rows of a chain, the observations just before and just after them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.timeline import neighbours
from pystanevt.markov.data.moves import Moves, pair_moves
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.kernels.base import Kernel


@dataclass(frozen=True)
class History:
    """The rows that were fitted, against which new rows are placed."""

    prepared: ChainData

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
        gaps[apart] = settings.lengths(
            calendar.clock, spans[apart], lambda k: calendar.place(rows, apart[k])
        )
        own, theirs = states[asked], np.append(states, -1)[other]
        ends = (own, theirs) if ahead else (theirs, own)
        return Moves(*ends, gaps, np.ones(len(rows), np.int64), np.arange(len(rows)))

    def paths(
        self, kernel: Kernel, rows: pd.DataFrame, first: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return states ``(draw, row)``. ``first`` has the chances of an unknown start."""
        settings, calendar, moves = self.prepared.settings, self.prepared.calendar, self.moves(rows)
        order, begins = np.arange(len(rows)), np.ones(len(rows), bool)
        gaps, known = moves.gap, moves.origin
        if not settings.holds_pairs(rows):
            timeline = calendar.arrange(rows)
            order, begins = timeline.order, timeline.starts
            gaps, later = moves.gap[order], np.flatnonzero(~begins)
            gaps[later] = settings.lengths(
                calendar.clock,
                timeline.gaps[later],
                lambda k: calendar.place(rows, order[later[k]]),
            )
            known = np.where(moves.origin >= 0, moves.origin, moves.destination)[order]
        origins = np.tile(np.where(begins, known, -1).astype(np.int8), (len(kernel.matrices), 1))
        unknown = begins & (known < 0)
        origins[:, unknown] = rng.choice(len(first), (len(kernel.matrices), unknown.sum()), p=first)
        return kernel.walk(origins, gaps, rng)[:, np.argsort(order)]


def bridges(kernel: Kernel, before: Moves, after: Moves) -> np.ndarray:
    """Return the distribution of the state between two observations, averaged over the draws."""
    cases = np.column_stack([before.origin, before.gap, after.destination, after.gap])
    cases, back = np.unique(cases, axis=0, return_inverse=True)
    gaps, which = np.unique(cases[:, [1, 3]], return_inverse=True)
    total = np.zeros((len(cases), len(kernel.allowed)))
    for _, built in kernel.over(gaps, 3 * total.size):
        joint = built[which[:, 0], :, cases[:, 0]] * built[which[:, 1], :, :, cases[:, 2]]
        total += (joint / np.maximum(joint.sum(axis=-1, keepdims=True), 1e-320)).sum(axis=1)
    with np.errstate(invalid="ignore"):  # no path joins the two
        return (total / total.sum(axis=1, keepdims=True))[back.ravel()]
