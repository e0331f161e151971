"""Place new rows among the fitted ones of their series, and find the intervals up to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.timeline import neighbours
from pystanevt.markov.data.covariate_chain import CovariateChainData
from pystanevt.markov.data.intervals import UNKNOWN, Intervals, between_rows
from pystanevt.markov.data.multistate import MultiStateData

PanelData = CovariateChainData | MultiStateData
NOT_OPENING = -2


@dataclass(frozen=True)
class Placed:
    """Clean ``rows`` that end with the new ones, which begin at the place ``first``."""

    prepared: PanelData
    rows: pd.DataFrame
    first: int

    @classmethod
    def of(cls, prepared: PanelData, new: pd.DataFrame) -> Self:
        """Join new rows to the fitted ones. A covariate that they lack keeps its last value."""
        settings, calendar, fitted = prepared.settings, prepared.calendar, prepared.rows
        if new is fitted:
            return cls(prepared, new, 0)
        absent = [name for name in prepared.panel.covariates if name not in new]
        if settings.holds_pairs(new) or prepared.of_pairs:
            _refuse_absent(absent)
            return cls(prepared, new, 0)
        series, positions = calendar.joined(fitted, new)
        old, asked = np.split(np.arange(len(series)), [len(fitted)])
        before, twin, _ = neighbours(series, positions, old, asked)
        source = np.where(twin >= 0, twin, before)
        _refuse_absent(absent if (source < 0).any() else [])
        new = new.assign(**{name: fitted[name].array.take(source) for name in absent})
        # A new row takes the place of a fitted one at its time, and its state if it has none.
        own, theirs = (label_codes(table[settings.state]) for table in (new, fitted))
        states = np.where((own == UNKNOWN) & (twin >= 0), theirs[twin], own)
        kept = np.isin(series[old], series[asked]) & ~np.isin(old, twin)
        rows = pd.concat([fitted[kept], new[fitted.columns]])
        for name in fitted.select_dtypes("category"):
            rows[name] = rows[name].astype("category")
        return cls(prepared, rows, int(kept.sum())).with_labels(np.append(theirs[kept], states))

    @property
    def labels(self) -> np.ndarray:
        """Each row's label."""
        return label_codes(self.rows[self.prepared.settings.state]).astype(int)

    def with_labels(self, labels: np.ndarray) -> Self:
        """Return the rows with other labels."""
        settings = self.prepared.settings
        states = pd.Categorical.from_codes(labels, pd.Index(settings.labels))
        return replace(self, rows=self.rows.assign(**{settings.state: states}))

    def for_paths(self) -> tuple[Self, np.ndarray]:
        """Return the rows with no label after the start of each path, and the new rows' states.

        A new row that does not open its series' path is `NOT_OPENING`.
        """
        settings, count = self.prepared.settings, len(self.rows) - self.first
        if settings.holds_pairs(self.rows):
            return self, np.full(count, NOT_OPENING)
        timeline = self.prepared.calendar.arrange(self.rows)
        labels, is_new = self.labels[timeline.order], timeline.order >= self.first
        known = (labels != UNKNOWN) & (labels < len(settings.states))
        so_far = pd.DataFrame({"new": is_new, "known": known}).groupby(timeline.series).cumsum()
        opens = is_new & (so_far["new"] == 1).to_numpy() & (so_far["known"] == known).to_numpy()
        opening = np.where(opens, np.where(known, labels, UNKNOWN), NOT_OPENING)
        # An unknown start stands as the first state, until each sample draws its own.
        kept = np.where(opens, labels * known, np.where(so_far["new"] > 0, UNKNOWN, labels))
        back = np.argsort(timeline.order)
        return self.with_labels(kept[back]), opening[back][self.first :]

    def opening_rows(self, intervals: Intervals) -> np.ndarray:
        """Return the new row at which each interval begins a run; negative if it does not."""
        begins = (intervals.origin != UNKNOWN) & (not self.prepared.settings.holds_pairs(self.rows))
        return np.where(begins, intervals.start - self.first, -1)

    def intervals(self, *, ahead: bool = False) -> tuple[Intervals, pd.DataFrame]:
        """Return the intervals that bear on the new rows, and their patterns of covariates.

        Looking ``ahead``, each run goes on to its end. An interval's ``row`` is a place among the
        new rows, and negative if it ends at none.
        """
        prepared, panel = self.prepared, self.prepared.panel
        found, starts = between_rows(
            prepared.settings, prepared.calendar, self.rows, panel.covariates
        )
        at_a_row = np.append(found.row[1:] != found.row[:-1], True)[: len(found)]
        found = replace(found, row=np.where(at_a_row, found.row - self.first, -1))
        wanted = found.row >= 0
        found = found[found.around(np.flatnonzero(wanted)) if ahead else found.leading_to(wanted)]
        starts = starts.take(found.pattern)
        first, pattern = distinct_rows(starts)
        patterns = panel.aligned(starts.take(first))
        if self.rows is not prepared.rows:
            panel.effects.design.warn_of_extrapolation(patterns)
        return replace(found, pattern=pattern), patterns


def _refuse_absent(names: list[str]) -> None:
    if names:
        raise InputError(
            f"The new rows need the covariate {names[0]!r}. It can be left out only of rows that "
            "follow fitted ones of the same series, whose last value then holds."
        )
