"""The multi-state model in continuous time."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inference.mle import MaximumLikelihood
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.inputs.columns import label_codes, label_text
from pystanevt.inputs.layout import Layout, check_own_time
from pystanevt.markov.data.multistate import MOVES_IN_A_GAP, MultiStateData, MultiStateSettings
from pystanevt.markov.data.ties import own_moves
from pystanevt.markov.fit import MultiStateFit
from pystanevt.markov.kernels.dynamics import Rates
from pystanevt.markov.models.base import StateModel, panel_predictor
from pystanevt.markov.problem.multistate import MultiStateProblem
from pystanevt.markov.simulation import simulate_visits
from pystanevt.model import read_table
from pystanevt.priors import Prior, Priors

MAX_MOVES = 100


@dataclass(frozen=True, repr=False)
class MultiState(StateModel[MultiStateData, MultiStateFit["MultiState"]]):
    """A Markov process in continuous time, for states that are seen at irregular visits.

    Each allowed move has a rate, which covariates multiply. `fit` takes a row for each visit.

    Parameters
    ----------
    states : list
        The labels of the states, in order: text or numbers.
    moves : list of pairs
        The moves ``(from, to)`` that can happen in an instant. Between two visits a series may
        make several. A state that no move leaves is absorbing.
    state, time, series : str
        The columns of the state, of the time, as numbers or dates, and of the patient.
    covariates : str, optional
        A one-sided formula, such as ``"~ arm + age"``, whose terms add to the log rates. A row's
        covariates hold until the next row.
    effects : {"each", "ordered"} or dict
        A coefficient for each move; or one that speeds the moves to higher states and slows those
        to lower ones. A dict gives some terms one of those, or lists groups of moves that share a
        coefficient, like ``{"arm": [[(1, 2), (2, 3)], [(2, 1), (3, 2)]]}``.
    exact : list
        The states whose every entry has a row at its very time, such as death.
    censored : dict, optional
        Labels that stand for one of several states, like ``{99: [1, 2, 3]}``.
    prior : dict, optional
        Priors for ``rate[...]``, ``beta[...]`` and ``smooth_sd[...]``, by name.

    Examples
    --------
    >>> model = MultiState(["well", "dead"], [("well", "dead")], series="id", exact=["dead"])
    >>> visits = model.visits({("well", "dead"): 0.2}, [0, 1, 5], count=500, start="well", seed=1)
    >>> round(model.mle(visits).estimates.loc["rate[well,dead]", "estimate"].item(), 1)
    0.2
    """

    states: Sequence[Any]
    moves: Sequence[tuple[Any, Any]]
    _: KW_ONLY
    state: str = "state"
    time: str = "time"
    series: str | None = None
    covariates: str | None = None
    effects: Any = "each"
    exact: Sequence[Any] = ()
    censored: Any = None
    prior: Mapping[str, Prior] | None = None

    methods = ("auto", "nuts", "importance")

    def __post_init__(self) -> None:
        self._check_states()
        if self.time is None:
            raise InputError("A MultiState needs the column of its times: name it with time=.")
        moves = own_moves("moves", self.moves, self.states)
        if not 1 <= len(set(moves)) <= MAX_MOVES or any(origin == to for origin, to in moves):
            raise InputError(
                f"moves must list 1 to {MAX_MOVES} moves from one state to another. Staying is "
                "always allowed, so do not list it."
            )
        if unused := [state for state in self.states if not any(state in move for move in moves)]:
            raise InputError(
                f"No move enters or leaves {options.listing(unused)}. Add its moves, or drop it "
                "from the states. A label for an unknown state belongs in censored=."
            )
        exact = self._own_labels(self.exact if np.ndim(self.exact) else [self.exact])
        self._set(moves=moves, exact=exact, prior=Priors(self.prior))
        self._set(censored=self._checked_censored())
        if len(set(self.settings.names)) < len(self.settings.names):
            raise InputError(
                "The commas in these states make the names of rates clash. Rename them."
            )
        self._check_covariates()

    def mle(self, data: Any, *, missing: Missing = None) -> MaximumLikelihood:
        """Fit by maximum likelihood. Fixed values hold; other priors are ignored.

        A rate or an effect that the data cannot bound runs off until the likelihood is flat, and
        has a huge standard error.

        Parameters
        ----------
        data, missing
            As in `fit`.

        Returns
        -------
        MaximumLikelihood
            ``.estimates``, with ``estimate`` and ``se`` by parameter, and ``.log_likelihood``.
        """
        return self.problem(self.prepare(read_table(self, data, missing))).maximum_likelihood()

    def visits(
        self,
        rates: Any,
        times: Any,
        *,
        count: int = 1,
        start: Any = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Simulate what would be seen of some series under given rates, as for planning a trial.

        Parameters
        ----------
        rates : dict or pandas.Series
            The rate of each of the ``moves``, by ``(from, to)``.
        times : list of float
            The times of the visits. The first is the start.
        count : int
            The number of series. More than one needs a model with ``series``.
        start : state, dict or pandas.Series, optional
            The first state, or a weight for each. By default all are equally likely.
        seed : int, optional
            The same seed gives the same rows.

        Returns
        -------
        pandas.DataFrame
            A row for each visit until absorption, and for each entry into an ``exact`` state.
        """
        keys = own_moves(
            "The keys of rates", rates.keys() if hasattr(rates, "keys") else None, self.states
        )
        if set(keys) != set(self.moves):
            raise InputError(f"rates must have a number for each of {options.listing(self.moves)}.")
        given = dict(zip(keys, dict(rates).values(), strict=True))
        values = options.several(
            "Each rate", [given[move] for move in self.settings.affected], -1e-300
        )
        if len(when := np.unique(options.several("times", times))) < 2:
            raise InputError("times must list the start and at least one visit.")
        return simulate_visits(self.settings, values, when, count, start, options.generator(seed))

    @cached_property
    def settings(self) -> MultiStateSettings:
        """What the model hands to its parts."""
        columns = self.state, self.time, self.series
        return MultiStateSettings(
            tuple(self.states), *columns, tuple(self.moves), tuple(self.exact), self.censored or ()
        )

    def prepare(self, data: pd.DataFrame) -> MultiStateData:
        return MultiStateData.read(self.settings, self._covariate_settings(self.prior), data)

    def prepare_simulated(self, simulated: pd.DataFrame, like: MultiStateData) -> MultiStateData:
        return MultiStateData.read(self.settings, like.panel.settings, simulated, like.panel)

    def problem(
        self, prepared: MultiStateData, *, prior_only: bool = False, omit: int | None = None
    ) -> MultiStateProblem:
        return MultiStateProblem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: MultiStateData, run: Run) -> MultiStateFit["MultiState"]:
        dynamics = Rates.of(prepared.settings)
        return MultiStateFit(self, prepared, run, panel_predictor(prepared, dynamics, run))

    def equations(self) -> list[str]:
        lines = [
            f"Multi-state model on {len(self.states)} states: {options.listing(self.states)}",
            f"  P({self.state} is b, a time t after a) = exp(t Q)[a,b], where Q holds the rates",
            *self._covariate_lines("log rate"),
        ]
        if self._formula.covariates:
            lines.append("  rate[a,b] is at the covariates' means, and beta is a log hazard ratio")
        return lines

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        check_own_time(time, self.time)
        prepared = self.prepare(data)
        rows, calendar = prepared.rows, prepared.calendar
        labels, series = label_codes(rows[self.state]), calendar.codes(rows)
        y = np.where(self.settings.scored(labels), labels, np.nan)
        times = calendar.positions(rows) / prepared.clock.step / prepared.median_gap
        # To hold out a stretch of time would hide its deaths, and keep those who lived through it.
        blocks = series if self.exact and series.any() else None
        return Layout(data, y, series, times, blocks, len(self.states))

    def __repr__(self) -> str:
        default = f"  other rate[...]: exponential, with a mean of {MOVES_IN_A_GAP} in a gap"
        return "\n".join([*self.equations(), "Priors", *self._prior_lines(self.prior), default])

    def _checked_censored(self) -> tuple[tuple[Any, tuple[Any, ...]], ...] | None:
        if self.censored is None:
            return None
        given: Any = (
            dict(self.censored) if isinstance(self.censored, Mapping | tuple) else {None: None}
        )
        if not all(
            isinstance(label, str | int | float) and np.size(given[label]) > 1 for label in given
        ):
            raise InputError(
                "censored must map each label to the two or more states that it may stand for, "
                "like {99: [1, 2, 3]}."
            )
        checked = tuple((label, self._own_labels(members)) for label, members in given.items())
        for label, members in checked:
            if label_text(label) in map(label_text, self.states):
                raise InputError(f"{label!r} is a state, so it cannot be a censored label too.")
            if timed := [state for state in members if state in self.exact]:
                raise InputError(
                    f"Every entry into {timed[0]!r} has its own row, so {label!r} cannot stand for "
                    "it. Take it out of that list, or out of exact=."
                )
        return checked
