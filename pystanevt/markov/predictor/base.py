"""What the answers of every Markov model ask of its predictor."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import label_codes
from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.settings import StateSettings
from pystanevt.markov.kernels.base import Kernel
from pystanevt.model import AnyModel
from pystanevt.protocols import Predictor
from pystanevt.results.parts import FitParts


@dataclass(frozen=True)
class StatePredictor(Predictor):
    """A term of the likelihood is one label, given those before it. Rows are clean."""

    prepared: StateData[StateSettings]

    @abstractmethod
    def kernels(self, at: Any, name: str = "at") -> tuple[pd.DataFrame, list[Kernel]]:
        """Return each setting of the covariates as it was given, and its kernel."""

    @abstractmethod
    def chances(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the chance of each state at each row, given what was seen before it."""

    @abstractmethod
    def imputed(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the chance of each state at each row, given what was seen on both sides."""

    @abstractmethod
    def paths(
        self, rows: pd.DataFrame, samples: np.ndarray, first: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return simulated states ``(sample, row)``. An unknown start has the chances ``first``."""

    @abstractmethod
    def cohort(self, series: np.ndarray, steps: np.ndarray, *, every_draw: bool) -> np.ndarray:
        """Return the shares ``(draw, time, state)`` of some series, from their first states."""

    @property
    def typical(self) -> dict[str, Any] | None:
        """A setting of the covariates that can stand for the data, if there are any."""
        return None

    @property
    def predicts(self) -> str:
        return "each state, from the one observed before it"

    @cached_property
    def terms(self) -> Moves:
        """The moves, one by one."""
        return self.prepared.moves.one_by_one()

    def observed(self) -> pd.Series:
        settings = self.prepared.settings
        return pd.Series(settings.label_index[self.terms.destination], name=settings.state)

    def identities(self) -> pd.DataFrame:
        moves, ranks = self.terms, np.argsort(np.argsort(self.prepared.settings.labels))
        ends = {"~from": ranks[moves.origin], "~to": ranks[moves.destination]}
        return pd.DataFrame(ends | {"at gap": moves.gap})

    def scored_index(self) -> pd.Index:
        rows, settings = self.prepared.rows, self.prepared.settings
        return rows.index[settings.scored(label_codes(rows[settings.state]))]


def refuse_at(at: Any, name: str) -> None:
    """Refuse a setting of the covariates, for a model that has none."""
    if at is not None:
        raise InputError(f"This model has no covariates, so {name} would do nothing. Leave it out.")


def shares_of_moves(
    states: Sequence[Any], before: Callable[[np.ndarray], np.ndarray]
) -> dict[str, Any]:
    """Return the usual statistics of where moves end. ``before`` gives the states they leave."""
    return {
        f"share in {states[0]}": lambda ends: np.mean(ends == 0),
        f"share in {states[-1]}": lambda ends: np.mean(ends == len(states) - 1),
        "share of stays": lambda ends: np.mean(ends == before(ends)),
    }


def no_transition() -> InputError:
    """Return the refusal of held-out rows of which none can be scored."""
    return InputError(
        "test has no transition: no row has both a state and one before it. If it is a K x K "
        "table of counts, pass its pairs: fit.model.fit(test).data."
    )


StateParts = FitParts[AnyModel, StateData[StateSettings], StatePredictor]
