"""Intervals with their covariates: what the regressions in steps and in continuous time share."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.covariates import (
    complete_rows,
    distinct_rows,
    in_value_order,
    read_covariates,
    read_like,
)
from pystanevt.formula.terms import Formula
from pystanevt.inference.parameters import Parameter, ParameterTable
from pystanevt.inputs.columns import has_column, label_codes
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.base import with_covariates
from pystanevt.markov.data.effects import Effects
from pystanevt.markov.data.intervals import UNKNOWN, Intervals, between_rows
from pystanevt.markov.data.settings import ChainSettings, StateSettings
from pystanevt.markov.data.ties import Ties
from pystanevt.priors import Prior, Priors
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class CovariateSettings:
    """The formula, the moves that share coefficients, and the priors that the user stated."""

    formula: Formula
    ties: Ties
    stated: Priors

    def read(self, data: pd.DataFrame) -> pd.DataFrame:
        """Return the clean covariates of the user's table."""
        return read_covariates(data, [self.formula])


@stored
@dataclass(frozen=True)
class Panel:
    """The ``intervals`` that are fitted, their distinct ``patterns`` of covariates, and effects."""

    settings: CovariateSettings
    intervals: Intervals
    patterns: pd.DataFrame
    effects: Effects
    notes: list[str]

    @classmethod
    def of(
        cls,
        covariates: CovariateSettings,
        settings: StateSettings,
        calendar: Calendar,
        rows: pd.DataFrame,
        like: Self | None = None,
    ) -> Self:
        """Cut clean rows into intervals. The effects are learnt, or are those of ``like``."""
        formula = covariates.formula
        _refuse_given_once(settings, calendar, rows, formula.covariates)
        intervals, starts = between_rows(settings, calendar, rows, formula.covariates)
        intervals = intervals[intervals.leading_to(intervals.label != UNKNOWN)]
        intervals = intervals[intervals.weight > 0]
        notes = _notes(settings, calendar, rows, intervals)
        if not isinstance(settings, ChainSettings):  # rows after a death say nothing
            final = np.isin(intervals.origin, np.flatnonzero(settings.absorbing))
            intervals = intervals[
                ~(final & intervals.alone & (intervals.label == intervals.origin))
            ]
        if not len(intervals):
            raise InputError(
                "There are no transitions: no series has a known state, with all its covariates, "
                "and a later observation."
            )
        starts = starts.take(intervals.pattern)
        starts = like.aligned(starts) if like else _as_first_read(starts, formula)
        first, pattern = distinct_rows(starts)
        intervals = replace(intervals, pattern=pattern).joined()
        patterns = starts.take(first).reset_index(drop=True)
        if like:
            return cls(covariates, intervals, patterns, like.effects, notes)
        frame = patterns.take(intervals.pattern)
        # Sorted, so that the labels of the series cannot change the draws.
        frame = frame.take(in_value_order(frame))
        effects = Effects.learn(settings, formula, covariates.ties, covariates.stated, frame)
        return cls(covariates, intervals, patterns, effects, notes)

    @property
    def covariates(self) -> list[str]:
        """The columns that the formula reads."""
        return self.settings.formula.covariates

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors of the effects and of the smooths' sds."""
        return self.effects.priors(self.settings.stated)

    def table(self, baseline: list[Parameter]) -> ParameterTable:
        """Return all the parameters, under the names of the Stan programs' variables."""
        effects = self.effects
        return ParameterTable(
            {"baseline": baseline, "effect": effects.parameters, "log_smooth_sd": effects.sds}
        )

    def read(self, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return some covariates of the user's table, read as the fitted ones were."""
        groups = self.settings.formula.random_groups
        return read_like(table, self.patterns, names, random_groups=groups)

    def beside(self, rows: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        """Return the clean rows of a new table, with those covariates that it has."""
        names = [name for name in self.covariates if name not in rows and has_column(new, name)]
        return with_covariates(rows, self.read(new, names))

    def aligned(self, starts: pd.DataFrame) -> pd.DataFrame:
        """Return the covariates of clean rows, with dates as years and the fitted levels."""
        again = [str(name) for name, values in starts.items() if values.dtype.kind != "f"]
        return starts.assign(**self.read(starts, again))


def _refuse_given_once(
    settings: StateSettings, calendar: Calendar, rows: pd.DataFrame, covariates: list[str]
) -> None:
    """Refuse a covariate that only each series' first row has, which would lose the later ones."""
    for name in rows[covariates].columns[rows[covariates].isna().any()]:
        if settings.holds_pairs(rows):
            return
        seen = calendar.arrange(rows).keep(label_codes(rows[settings.state]) != UNKNOWN)
        inner = seen.order[~seen.starts & ~np.roll(seen.starts, -1)]
        if len(inner) and rows[name].iloc[inner].isna().all():
            by = f".groupby({settings.series!r})" if settings.series else ""
            raise InputError(
                f"{name!r} is given only at the start of each series, so the later intervals "
                f"would be left out. If it holds throughout, sort the rows by time and fill it in "
                f"with data[{name!r}] = data{by}[{name!r}].ffill()."
            )


def _as_first_read(starts: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """Return the covariates with dates as years, and with only the levels that they use."""
    dated = [name for name, values in starts.items() if values.dtype.kind == "M"]
    years = read_covariates(starts, [formula])[dated] if dated else starts[[]]
    return complete_rows(starts.assign(**years))


def _notes(
    settings: StateSettings, calendar: Calendar, rows: pd.DataFrame, intervals: Intervals
) -> list[str]:
    used = np.sum(intervals.label != UNKNOWN)
    if settings.holds_pairs(rows):
        lost = np.sum(rows["count"] > 0) - used
        return [f"Left out {lost} row(s) where a state or a covariate is missing."] if lost else []
    seen, notes = label_codes(rows[settings.state]) != UNKNOWN, []
    if not seen.all():
        covariates = set(rows.columns) - {settings.state, settings.time, settings.series}
        kept = " Any change in their covariates still counts." if len(covariates) else ""
        notes.append(f"Left out {np.sum(~seen)} row(s) where the state is missing.{kept}")
    if lost := seen.sum() - len(np.unique(calendar.codes(rows)[seen])) - used:
        notes.append(
            f"Left out {lost} interval(s) that begin with a missing covariate, or before the "
            "first state that is known."
        )
    return notes
