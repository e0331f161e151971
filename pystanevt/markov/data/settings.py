"""The settings that a Markov model hands to its parts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import cite, has_column, label_text, parse_numbers
from pystanevt.markov.prior import TINY
from pystanevt.stored import stored

MAX_GAP = 1_000_000


@dataclass(frozen=True)
class StateSettings(ABC):
    """The states of a Markov model, and the columns that hold its sequences."""

    states: tuple[Any, ...]
    state: str
    time: str | None
    series: str | None

    @property
    @abstractmethod
    def allowed(self) -> np.ndarray:
        """Whether each move ``(from, to)`` can happen, stays among them."""

    @abstractmethod
    def lengths(self, clock: Clock, gaps: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
        """Return gaps in the clock's steps. ``place(k)`` says where the k-th gap ends."""

    @property
    def modelled(self) -> np.ndarray:
        """Whether each move ``(from, to)`` has a linear predictor in a regression."""
        return self.allowed

    @property
    def affected(self) -> list[tuple[Any, Any]]:
        """The moves on which a covariate can have an effect of its own."""
        return [(self.states[a], self.states[b]) for a, b in np.argwhere(self.modelled)]

    @property
    def labels(self) -> list[str]:
        """All that the column of states may hold, as text. The states come first."""
        return self.texts

    @property
    def possible(self) -> np.ndarray:
        """The states that each label may stand for. The last row is for a missing label."""
        return np.vstack([np.eye(len(self.states)), np.ones(len(self.states))])

    @property
    def timed(self) -> np.ndarray:
        """Whether each state's entry times are known."""
        return np.zeros(len(self.states), bool)

    @property
    def absorbing(self) -> np.ndarray:
        """Whether each state can never be left."""
        return ~(self.allowed & ~np.eye(len(self.states), dtype=bool)).any(axis=1)

    @cached_property
    def texts(self) -> list[str]:
        """The states' labels as text."""
        return [label_text(state) for state in self.states]

    @property
    def index(self) -> pd.Index:
        """The states, for labelling a table."""
        return pd.Index(self.states, name="state")

    @property
    def label_index(self) -> pd.Index:
        """The `labels` as the user gave them."""
        return self.index

    def scored(self, labels: np.ndarray) -> np.ndarray:
        """Say of each label whether it is a state that a visit can find, as a death is not."""
        return np.isin(labels, np.flatnonzero(~(self.timed & self.absorbing)))

    @property
    def pairs(self) -> pd.MultiIndex:
        """Each ``(from, to)``, row by row."""
        return pd.MultiIndex.from_product([self.index] * 2, names=["from", "to"])

    def labelled(self, matrix: np.ndarray) -> pd.DataFrame:
        """Return a K x K table with the states as its labels."""
        return pd.DataFrame(matrix, self.index.rename("from"), self.index.rename("to"))

    def probabilities(self, start: Any) -> np.ndarray:
        """Return probabilities over the states, from one state or from weights by state."""
        if start is None:
            return np.full(len(self.states), 1 / len(self.states))
        weights = np.zeros(len(self.states))
        for state, weight in start.items() if hasattr(start, "items") else [(start, 1)]:
            place = place_of(state, self.states)
            weights[place] = options.number("A weight in start", weight, -TINY)
        return weights / options.number("The sum of the weights in start", weights.sum(), 0)

    def holds_pairs(self, data: pd.DataFrame) -> bool:
        """Say whether a table lists pairs (from, to, gap) and not sequences."""
        return False

    def read_states(self, series: pd.Series) -> pd.Categorical:
        """Return a column as states, missing where it is empty; refuse any other value."""
        texts = pd.Index(self.labels, dtype=object)
        codes, distinct = pd.factorize(series)
        found = pd.Series(np.asarray(distinct, dtype=object))
        values, foreign = parse_numbers(found)
        # "2.0" in a text file is the state 2.
        as_text = texts.get_indexer(pd.Index(map(label_text, found)))
        as_number = texts.get_indexer(pd.Index(map(label_text, values)))
        places = np.where(as_text < 0, as_number, as_text)
        # "None" is a way to write a missing value, unless it may be the state "none".
        folded = {text.casefold() for text in self.labels}
        misspelt = np.array([label_text(value).casefold() in folded for value in found], bool)
        if (strange := (places < 0) & (foreign | misspelt | ~np.isnan(values))).any():
            raise InputError(
                f"Column {series.name!r} has {cite(series, np.append(strange, False)[codes])}, "
                f"which is not among the states: {options.listing(self.states)}. Correct its "
                "spelling, add it to them, or set it to NaN if it is missing. If it stands for one "
                "of several states, such as alive but not examined, use pse.MultiState with "
                "censored=."
            )
        return pd.Categorical.from_codes(np.append(places, -1)[codes], texts)


@stored
@dataclass(frozen=True)
class ChainSettings(StateSettings):
    """`MarkovChain` describes most settings. ``concentration`` is 0 for a forbidden move.

    A default ``concentration`` is for gaps of one step, until the prepared data suit it to theirs.
    """

    step: float | str | None
    round_times: bool
    count: str | Literal[False] | None
    changes_until: float | str | Literal[False] | None
    concentration: np.ndarray
    prior_stated: bool

    @property
    def allowed(self) -> np.ndarray:
        return self.concentration > 0

    @property
    def affected(self) -> list[tuple[Any, Any]]:
        # Odds are against staying or, where that is forbidden, against the row's first move.
        against = (self.allowed * (1 + np.eye(len(self.states)))).argmax(axis=1)
        cells = np.argwhere(self.allowed)
        return [(self.states[a], self.states[b]) for a, b in cells if b != against[a]]

    @cached_property
    def names(self) -> list[str]:
        """The names of the parameters, row by row."""
        return [f"p[{origin},{destination}]" for origin in self.texts for destination in self.texts]

    @property
    def of_changes(self) -> bool:
        """Whether the rows are declared to be a log of changes."""
        return self.changes_until is not None and self.changes_until is not False

    def holds_pairs(self, data: pd.DataFrame) -> bool:
        return has_column(data, "from") and not has_column(data, self.state)

    def lengths(self, clock: Clock, gaps: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
        steps, whole = clock.in_steps(gaps)
        step = clock.describe(self.time)
        if not (whole.all() or self.round_times):
            first = int(np.argmin(whole))
            raise InputError(
                f"With a step of {step}, the gap before {place(first)} is {steps[first]:.4g} "
                f"steps, and {np.sum(~whole)} gaps in all are not whole. For irregular visits, "
                "use pse.MultiState, which needs no step. Otherwise give a smaller step= that "
                "every time falls on, or pass round_times=True and no step=, to round each gap to "
                "a step that is chosen to be short enough."
            )
        if steps.max(initial=0) > MAX_GAP:
            raise InputError(
                f"The gap before {place(int(steps.argmax()))} is {steps.max():,.0f} steps of "
                f"{step}, and the limit is {MAX_GAP:,}. Check that time, or give a longer step= "
                "with round_times=True."
            )
        return np.maximum(steps.round(), 1).astype(np.int64)


def place_of(state: Any, states: Sequence[Any]) -> int:
    """Return a state's place in the list of them."""
    texts = [label_text(known) for known in states]
    if label_text(state) not in texts:
        raise options.unknown("state", state, states)
    return texts.index(label_text(state))
