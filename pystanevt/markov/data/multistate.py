"""The settings and the prepared data of a model in continuous time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inference.parameters import Parameter, check_prior_names
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import column, label_codes, label_text
from pystanevt.inputs.dates import looks_like_dates
from pystanevt.inputs.options import listing
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.base import StateData, refuse_lost_state, with_covariates
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.panel import CovariateSettings, Panel
from pystanevt.markov.data.settings import StateSettings
from pystanevt.markov.data.ties import Move
from pystanevt.markov.kernels.passage import reachable
from pystanevt.priors import Gamma, Prior
from pystanevt.stored import stored

# A rate's default prior is exponential: flat, until moves come this often in a typical gap.
MOVES_IN_A_GAP = 2


@stored
@dataclass(frozen=True)
class MultiStateSettings(StateSettings):
    """`MultiState` describes the settings."""

    moves: tuple[Move, ...]
    exact: tuple[Any, ...]
    censored: tuple[tuple[Any, tuple[Any, ...]], ...]

    @cached_property
    def modelled(self) -> np.ndarray:
        return np.array([[(a, b) in self.moves for b in self.states] for a in self.states])

    @property
    def allowed(self) -> np.ndarray:
        return self.modelled | np.eye(len(self.states), dtype=bool)

    @property
    def names(self) -> list[str]:
        """The name of each move's rate."""
        return [f"rate[{self.texts[a]},{self.texts[b]}]" for a, b in np.argwhere(self.modelled)]

    @property
    def labels(self) -> list[str]:
        return self.texts + [label_text(label) for label, _ in self.censored]

    @property
    def label_index(self) -> pd.Index:
        return pd.Index([*self.states, *(label for label, _ in self.censored)], name="state")

    @property
    def possible(self) -> np.ndarray:
        sets = [[state in members for state in self.states] for _, members in self.censored]
        return np.vstack([super().possible[:-1], *sets, super().possible[-1]])

    @property
    def timed(self) -> np.ndarray:
        return np.array([state in self.exact for state in self.states])

    def lengths(self, clock: Clock, gaps: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
        return gaps / clock.step


@stored
@dataclass(frozen=True)
class MultiStateData(StateData[MultiStateSettings]):
    """Clean visits. One step of the clock is one unit of the time column, or for dates one day."""

    panel: Panel

    @classmethod
    def read(
        cls,
        settings: MultiStateSettings,
        covariates: CovariateSettings,
        data: pd.DataFrame,
        like: Panel | None = None,
    ) -> Self:
        """Read the visits, and refuse any that the allowed moves cannot explain."""
        states = settings.read_states(column(data, settings.state))
        refuse_lost_state(settings, states)
        _refuse_two_states_at_once(settings, data, states)
        step = "1 day" if looks_like_dates(column(data, str(settings.time))) else None
        calendar, rows, _ = Calendar.learn(
            data, settings.time, settings.series, step, has_step=False
        )
        if step is None:
            calendar = replace(calendar, clock=Clock("number"))
        rows[settings.state] = states
        rows = with_covariates(rows, covariates.read(data))
        panel = Panel.of(covariates, settings, calendar, rows, like)
        refuse_impossible(settings, panel.intervals, lambda row: calendar.place(rows, row))
        check_prior_names(covariates.stated, [*settings.names, *panel.priors], final=True)
        return cls(settings, rows, calendar.clock, panel.intervals.moves(), panel)

    @cached_property
    def baseline(self) -> list[Parameter]:
        """The log of each rate at the covariates' centre.

        A default prior follows the gaps after the state that the move leaves, as a state that lasts
        for hours may be among others that last for years.
        """
        moves, stated, parameters = self.moves, self.panel.settings.stated, []
        origins = np.nonzero(self.settings.modelled)[0]
        for name, origin in zip(self.settings.names, origins, strict=True):
            gaps = moves.gap[moves.origin == origin]
            default = Gamma(1, np.median(gaps if len(gaps) else moves.gap) / MOVES_IN_A_GAP)
            parameters.append(Parameter(name, stated.get(name, default), on_exp=True))
        return parameters

    @property
    def priors(self) -> dict[str, Prior]:
        return {parameter.name: parameter.prior for parameter in self.baseline} | self.panel.priors

    @property
    def stated(self) -> list[str]:
        return list(self.panel.settings.stated)

    @property
    def scaled(self) -> list[str]:
        return self.settings.names

    def describe(self) -> list[str]:
        moves, unit = self.moves, self.duration[1]
        series = len(np.unique(self.calendar.codes(self.rows)[moves.row]))
        counts = f"{len(moves):,} intervals in {series:,} series"
        if entries := self.panel.intervals.entry.sum():
            counts += f"; {entries:,} end in an exactly timed entry"
        if censored := np.sum(moves.destination >= len(self.settings.states)):
            counts += f"; {censored:,} end in a censored state"
        return [counts, f"Times are in {unit}, and the median gap is {self.median_gap:.4g}"]

    def read_new(self, new: pd.DataFrame) -> pd.DataFrame:
        return self.panel.beside(super().read_new(new), new)

    def missed(self) -> pd.DataFrame:
        labels = label_codes(self.rows[self.settings.state])
        return self.rows[(labels == UNKNOWN) | (labels >= len(self.settings.states))]


def _refuse_two_states_at_once(
    settings: MultiStateSettings, data: pd.DataFrame, states: pd.Categorical
) -> None:
    """Refuse a death on the day of a visit. The usual advice, to drop repeats, would lose it."""
    names = [name for name in (settings.series, settings.time) if name]
    keys = pd.DataFrame({name: column(data, name).array for name in names}).assign(
        **{settings.state: states.codes}
    )
    keys = keys[(states.codes >= 0) & keys.notna().all(axis=1)]
    keys = keys[keys.duplicated(names, keep=False)].drop_duplicates()
    if len(clashes := keys[keys.duplicated(names, keep=False)].sort_values(names)):
        between = (
            "" if settings.series else " If they are of different series, name those with series=."
        )
        raise InputError(
            f"Rows {listing(data.index[clashes.index[:2]])} have different states at one time "
            f"({len(clashes):,} such rows in all). If both are right, as for a death on the day "
            "of a visit, keep both, and move the one that came first back by a little, such as "
            f"half a day.{between}"
        )


def refuse_impossible(
    settings: MultiStateSettings, intervals: Intervals, place: Callable[[int], str]
) -> None:
    """Refuse the first label that no path reaches. ``place(row)`` says where an interval ends."""
    timed, modelled, possible = settings.timed, settings.modelled, settings.possible > 0
    unseen = reachable(modelled & ~timed)
    may_be = np.zeros((len(intervals), len(timed)), bool)
    for depth, at in enumerate(intervals.levels):
        reached = (may_be[at - 1] if depth else possible[intervals.origin[at]]) @ unseen
        reached = np.where(intervals.entry[at, None], reached @ modelled, reached)
        may_be[at] = reached & possible[intervals.label[at]]
    moves, ends = intervals.moves(), intervals.label != UNKNOWN
    if len(wrong := moves[~may_be[ends].any(axis=1)]):
        raise _impossible(settings, wrong[:1], place(wrong.row[0]))
    # Such a state may be left unseen and entered again, so a row that repeats it has two readings.
    unclear = np.flatnonzero(timed & (unseen @ modelled).diagonal())
    if len(twice := moves[(moves.origin == moves.destination) & np.isin(moves.origin, unclear)]):
        raise InputError(
            f"At {place(twice.row[0])}, {settings.states[twice.origin[0]]!r} follows itself. That "
            "may be a stay, or a second entry after an unseen move. For a second entry, add a row "
            "with the state in between. If every change of state has its own row, list all the "
            "states in exact=. If the rows are visits, take that state out of exact=."
        )


def _impossible(settings: MultiStateSettings, move: Moves, where: str) -> InputError:
    origin, to = move.origin.item(), move.destination.item()
    labels = [*settings.states, *(label for label, _ in settings.censored)]
    why = "no path of the allowed moves leads there. Correct that row, or add the move to moves="
    if origin < len(settings.states) and settings.absorbing[origin]:
        why = (
            f"no move leaves {labels[origin]!r}. Correct the times or the states of that series, "
            "or drop the rows that come after it"
        )
    elif (settings.possible[origin] @ reachable(settings.modelled) @ settings.possible[to]) > 0:
        why += ". A state in exact= cannot be passed through without a row of its own"
    return InputError(
        f"The move from {labels[origin]!r} to {labels[to]!r}, ending at {where}, is "
        f"impossible: {why}."
    )
