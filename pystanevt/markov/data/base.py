"""What the observations of every Markov model have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import column, has_column
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.settings import StateSettings
from pystanevt.priors import Prior

_FEWEST_MOVES_CHECKED = 20
_READ_AS_MISSING = {"None", "NA", "N/A", "n/a", "null", "NULL"}

SettingsT_co = TypeVar("SettingsT_co", bound=StateSettings, covariant=True)


@dataclass(frozen=True)
class StateData(ABC, Generic[SettingsT_co]):
    """Clean rows, the clock that measures their gaps, and the moves from label to label."""

    settings: SettingsT_co
    rows: pd.DataFrame
    clock: Clock
    moves: Moves

    @property
    @abstractmethod
    def priors(self) -> dict[str, Prior]:
        """Each parameter's prior."""

    @property
    @abstractmethod
    def stated(self) -> list[str]:
        """The parameters whose priors the user stated."""

    @property
    @abstractmethod
    def scaled(self) -> list[str]:
        """The parameters whose default priors follow the data."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Return a line or two on what was fitted."""

    @abstractmethod
    def missed(self) -> pd.DataFrame:
        """Return a clean row for each time at which the state is not known."""

    def read_new(self, new: pd.DataFrame) -> pd.DataFrame:
        """Return new rows as a clean table. States may be missing, or absent."""
        self.calendar.refuse_time_codes(new, None if self.of_pairs else self.rows)
        name, rows = self.settings.state, self.calendar.read(new)
        states = column(new, name) if has_column(new, name) else pd.Series(np.nan, index=new.index)
        rows[name] = self.settings.read_states(states)
        self.calendar.arrange(rows)
        return rows

    def check_held_out(self, test: pd.DataFrame, rows: pd.DataFrame) -> None:
        """Refuse a table, whose clean rows are given, if its scores would mislead."""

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
    def series(self) -> str | None:
        return self.settings.series

    @property
    def time_name(self) -> str | None:
        """The column in whose units the times are; None if they are counted in steps."""
        return self.settings.time

    @property
    def duration(self) -> tuple[float, str]:
        """The length of a step in the unit of the answers, and that unit."""
        return self.clock.duration(self.time_name)

    @property
    def time_label(self) -> str:
        """That unit for the axis of a figure: the user's own column name, if it holds numbers."""
        return (
            self.duration[1].capitalize()
            if self.clock.kind != "number"
            else self.time_name or "Steps"
        )

    @property
    def median_gap(self) -> float:
        """The median number of steps that a move took; 1 if there is no move."""
        moves = self.moves
        if (moves.gap == 1).all():
            return 1
        return np.quantile(moves.gap, 0.5, weights=moves.count, method="inverted_cdf").item()


StateDataT_co = TypeVar("StateDataT_co", bound=StateData[StateSettings], covariant=True)


def with_covariates(rows: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Return clean rows beside their covariates. The time and the series stay as they are."""
    return rows.assign(
        **{str(n): values.array for n, values in covariates.items() if n not in rows}
    )


def refuse_lost_state(settings: StateSettings, states: pd.Categorical) -> None:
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
