"""What the Markov models have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.parser import parse
from pystanevt.formula.terms import Formula
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.columns import label_text
from pystanevt.markov.data.effects import LOG_RATIO_SD
from pystanevt.markov.data.panel import CovariateSettings
from pystanevt.markov.data.settings import StateSettings, place_of
from pystanevt.markov.data.ties import check_ties
from pystanevt.markov.kernels.dynamics import Dynamics
from pystanevt.markov.predictor.new_rows import PanelData
from pystanevt.markov.predictor.panel import PanelPredictor
from pystanevt.markov.predictor.regression import MoveRegression
from pystanevt.markov.prior import MAX_STATES
from pystanevt.model import DataT, FitT_co, Model
from pystanevt.priors import Prior, Priors


class StateModel(Model[DataT, FitT_co]):
    """A model of moves between states, on which covariates may act."""

    states: Sequence[Any]
    state: str
    time: str | None
    series: str | None
    covariates: str | None
    effects: Any

    @cached_property
    @abstractmethod
    def settings(self) -> StateSettings:
        """What the model hands to its parts."""

    def _check_states(self) -> None:
        self._set(states=_checked_states(self.states))
        if self.state is None:
            raise InputError("state must be the name of a column, not None.")
        options.check_columns(state=self.state, time=self.time, series=self.series)

    def _check_covariates(self) -> None:
        formula = self._formula
        if self.state in formula.covariates:
            raise InputError(
                f"Every move already depends on the present {self.state!r}. Take it out of "
                "covariates."
            )
        self._set(effects=check_ties(self.effects, formula, self.states, self.settings.affected))

    @cached_property
    def _formula(self) -> Formula:
        return Formula() if self.covariates is None else parse(self.covariates, response=False)

    def _covariate_settings(self, stated: Mapping[Any, Prior] | None) -> CovariateSettings:
        return CovariateSettings(self._formula, self.effects, Priors(stated))

    def _covariate_lines(self, what: str) -> list[str]:
        if not self._formula.covariates:
            return []
        kinds = {"each": "a coefficient for each move", "ordered": "one ordered coefficient"}
        ties = kinds.get(self.effects) or f"ties on {options.listing(dict(self.effects))}"
        return [f"  {what} ~ {self._formula}, with {ties}"]

    def _prior_lines(self, stated: Mapping[Any, Prior] | None) -> list[str]:
        lines = [f"  {name} ~ {prior!r}" for name, prior in Priors(stated).items()]
        if self._formula.covariates:
            across = "between two levels, or across two sds of a number"
            lines.append(f"  other beta[...]: Normal(0, {LOG_RATIO_SD:g}) {across}")
        return lines

    def _own_labels(self, states: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(self.states[place_of(state, self.states)] for state in states)


def panel_predictor(prepared: PanelData, dynamics: Dynamics, run: Run) -> PanelPredictor:
    """Return the predictor of a run's draws."""
    values = run.draws.latent["values"].reshape(run.draws.size, -1)
    regression = MoveRegression(prepared.panel.effects, values)
    return PanelPredictor(prepared, dynamics, regression, run.draws.averages.get("values"))


def _checked_states(states: Any) -> tuple[Any, ...]:
    if np.ndim(states) != 1:
        raise InputError(
            f'states must list the labels in order, like ["dry", "wet"], not {states!r}.'
        )
    listed = tuple(state.item() if isinstance(state, np.generic) else state for state in states)
    if not 2 <= len(listed) <= MAX_STATES:
        raise InputError(
            f"A Markov model needs 2 to {MAX_STATES} states, not {len(listed)}. Merge rare ones."
        )
    if not all(
        isinstance(s, str | int | float) and not pd.isna(s) and label_text(s) for s in listed
    ):
        raise InputError(
            "Each state must be text or a number. A missing value is a gap, not a state."
        )
    if len(set(map(label_text, listed))) < len(listed):
        raise InputError(f"The states must differ from each other: {options.listing(listed)}.")
    return listed
