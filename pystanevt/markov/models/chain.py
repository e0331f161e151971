"""The Markov chain model."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inference.problem import Problem
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step
from pystanevt.inputs.columns import column, has_column
from pystanevt.inputs.layout import Layout, check_own_time
from pystanevt.markov.data.covariate_chain import CovariateChainData
from pystanevt.markov.data.panel import Panel
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.data.settings import ChainSettings, place_of
from pystanevt.markov.data.ties import own_moves
from pystanevt.markov.fit import MarkovFit
from pystanevt.markov.kernels.dynamics import Odds
from pystanevt.markov.kernels.steps import DirichletKernel
from pystanevt.markov.models.base import StateModel, panel_predictor
from pystanevt.markov.predictor.chain import ChainPredictor
from pystanevt.markov.prior import TINY, default_prior, square_table
from pystanevt.markov.problem.chain import ChainProblem
from pystanevt.markov.problem.covariate_chain import CovariateChainProblem
from pystanevt.markov.simulation import Sequences, simulate_sequences
from pystanevt.priors import Prior, Priors


@dataclass(frozen=True, repr=False)
class MarkovChain(StateModel[ChainData, MarkovFit["MarkovChain"]]):
    """A Markov chain in discrete time, with a Dirichlet prior on each row of its matrix.

    `fit` takes sequences (a row for each series and time), pairs (columns ``from``, ``to`` and,
    if need be, ``gap`` and ``count``), or a K x K table of counts labelled with the states.

    Parameters
    ----------
    states : list
        The labels of the states, in order: text or numbers.
    state, time, series : str
        The columns of a table of sequences. With ``time=None`` the rows' order is the time.
    step : float or str, optional
        The time that one transition takes, such as ``0.5``, ``"1 week"`` or ``"1 month"``.
        By default it is found from the gaps, and the fit states it.
    round_times : bool
        Round each gap to the nearest whole step, and to at least one. Otherwise times that do
        not fall on the step are refused. Without ``step``, one is chosen that changes the total
        follow-up by under 1%.
    count : str or False, optional
        The column of pairs that says how often each was seen; by default ``count``, if there is
        one. False says that each row is one move.
    changes_until : time, str or False, optional
        Declares a log that has a row only when a state begins, and says when observation ended:
        a time, or the name of a column that holds one for each series. The stays are filled in.
        False says that rows without any stay are ordinary observations.
    prior : float, array or pandas.DataFrame, optional
        One concentration for every move (1 is the uniform prior), or K x K of them, such as
        those of `rbf_prior`; 0 forbids a move. By default each row is worth one move across the
        median gap, of which half stays and half is shared among the other states.
    forbidden : list of pairs
        Moves ``(from, to)`` that cannot happen in one step.
    absorbing : list
        States that cannot be left.
    covariates : str, optional
        A one-sided formula, such as ``"~ arm + s(patient, bs='re')"``, whose terms add to the log
        odds of moving. A row's covariates hold until the next row. ``prior`` is then that of the
        matrix at the covariates' means.
    effects : {"each", "ordered"} or dict
        A coefficient for each move; or one that tilts every row towards higher states. A dict
        gives some terms one of those, or lists groups of moves that share a coefficient, like
        ``{"arm": [[(1, 2), (2, 3)], [(2, 1), (3, 2)]]}``.
    effect_prior : dict, optional
        Priors for ``beta[...]`` and ``smooth_sd[...]``, by name.

    Examples
    --------
    >>> import pandas as pd
    >>> counts = pd.DataFrame([[7, 1], [2, 2]], ["dry", "wet"], ["dry", "wet"])
    >>> uniform = MarkovChain(["dry", "wet"], prior=1)
    >>> uniform.fit(counts).transition_matrix().loc["dry", "wet"].item()
    0.2
    """

    states: Sequence[Any]
    _: KW_ONLY
    state: str = "state"
    time: str | None = "time"
    series: str | None = None
    step: Any = None
    round_times: bool = False
    count: str | Literal[False] | None = None
    changes_until: Any = None
    prior: Any = None
    forbidden: Sequence[tuple[Any, Any]] = ()
    absorbing: Sequence[Any] = ()
    covariates: str | None = None
    effects: Any = "each"
    effect_prior: Mapping[str, Prior] | None = None

    def __post_init__(self) -> None:
        self._check_states()
        self._set(step=check_step(self.step))
        self._set(round_times=options.flag("round_times", self.round_times))
        if self.count is not False:
            options.check_columns(count=self.count)
        self._set(changes_until=_checked_end(self.changes_until, self.time))
        if isinstance(self.prior, Real):
            self._set(prior=options.number("prior", self.prior, 0))
        elif self.prior is not None:
            table = square_table("prior", self.prior, self.states)
            self._set(prior=tuple(map(tuple, table.tolist())))
        absorbing = self.absorbing if np.ndim(self.absorbing) else [self.absorbing]
        self._set(forbidden=own_moves("forbidden", self.forbidden, self.states))
        self._set(absorbing=self._own_labels(absorbing))
        if len(set(self.settings.names)) < len(self.settings.names):
            raise InputError(
                "The commas in these states make the names p[from,to] clash. Rename them."
            )
        choices = (self.settings.concentration > 0).sum(axis=1)
        if choices.min() == 0:
            raise InputError(
                f"Every move from {self.states[choices.argmin()]!r} is forbidden, even staying."
            )
        if choices.max() == 1:
            raise InputError("Each state has only one allowed move, so there is nothing to fit.")
        self._check_covariates()
        self._set(effect_prior=Priors(self.effect_prior))
        if self.effect_prior and not self._formula.covariates:
            raise InputError("effect_prior does nothing without covariates. Leave it out.")

    def sequences(
        self,
        matrix: Any,
        length: int,
        *,
        count: int = 1,
        start: Any = None,
        seed: int | None = None,
    ) -> Sequences:
        """Simulate sequences from a given transition matrix.

        Parameters
        ----------
        matrix : array or pandas.DataFrame
            K x K, each row summing to 1.
        length : int
            The number of observations in each series.
        count : int
            The number of series. More than one needs a model with ``series``.
        start : state, dict or pandas.Series, optional
            The first state, or a weight for each. By default all are equally likely.
        seed : int, optional
            The same seed gives the same sequences.

        Returns
        -------
        Sequences
            ``.data``, which this model can fit, and ``.matrix``.
        """
        values = square_table("matrix", matrix, self.states)
        if (np.abs(values.sum(axis=1) - 1) > 1e-6).any():
            raise InputError(
                f"Each row of matrix must sum to 1, not to {values.sum(axis=1).round(6).tolist()}."
            )
        rng = options.generator(seed)
        return simulate_sequences(self.settings, values, length, count, start, rng)

    @cached_property
    def settings(self) -> ChainSettings:
        """What the model hands to its parts."""
        size = len(self.states)
        table = np.full((size, size), 1.0 if self.prior is None else self.prior)
        table = np.where(table > 0, np.maximum(table, TINY), 0)
        for origin, destination in self.forbidden:
            table[place_of(origin, self.states), place_of(destination, self.states)] = 0
        for place in (place_of(state, self.states) for state in self.absorbing):
            table[place] = np.arange(size) == place
        return ChainSettings(
            states=tuple(self.states),
            state=self.state,
            time=self.time,
            series=self.series,
            step=self.step,
            round_times=self.round_times,
            count=self.count,
            changes_until=self.changes_until,
            concentration=default_prior(table > 0) if self.prior is None else table,
            prior_stated=self.prior is not None,
        )

    @property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        """The ways to sample. Without covariates there is no need of importance sampling."""
        return ("auto", "nuts", "importance") if self._formula.covariates else ("auto", "nuts")

    def prepare(self, data: pd.DataFrame) -> ChainData:
        return self._read(self.settings, data)

    def prepare_simulated(self, simulated: pd.DataFrame, like: ChainData) -> ChainData:
        # Simulated rows are clean, and hold their stays.
        settings = replace(self.settings, count=None, changes_until=False)
        return self._read(settings, simulated, getattr(like, "panel", None))

    def _read(
        self, settings: ChainSettings, data: pd.DataFrame, like: Panel | None = None
    ) -> ChainData:
        if not self._formula.covariates:
            return ChainData.read(settings, data)
        covariates = self._covariate_settings(self.effect_prior)
        chain = ChainData.read(settings, data, covariates.read(data))
        return CovariateChainData.of(chain, covariates, like)

    def problem(
        self, prepared: ChainData, *, prior_only: bool = False, omit: int | None = None
    ) -> Problem:
        if isinstance(prepared, CovariateChainData):
            return CovariateChainProblem(prepared, prior_only=prior_only, omit=omit)
        return ChainProblem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: ChainData, run: Run) -> MarkovFit["MarkovChain"]:
        if isinstance(prepared, CovariateChainData):
            dynamics = Odds(prepared.settings.allowed, prepared.settings.possible)
            return MarkovFit(self, prepared, run, panel_predictor(prepared, dynamics, run))
        prior = prepared.settings.concentration
        step, _ = prepared.duration
        matrices = run.draws.stacked().reshape(-1, *prior.shape)
        moves = prepared.moves[:0] if run.prior_only else prepared.moves
        kernel = DirichletKernel(matrices, step, prior > 0, prior, moves, run.seed)
        return MarkovFit(self, prepared, run, ChainPredictor(prepared, kernel))

    def equations(self) -> list[str]:
        return [
            f"Markov chain on {len(self.states)} states: {options.listing(self.states)}",
            f"  P({self.state} is b, m steps after a) = (p^m)[a,b]",
            *self._covariate_lines("log odds of moving"),
        ]

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        if not has_column(data, self.state):
            raise InputError(
                f"Cross-validation needs sequences, with the column {self.state!r}. For pairs or "
                "counts, use fit.loo()."
            )
        if self.settings.of_changes:
            raise InputError(
                "A log of changes cannot be cut into folds. Cross-validate fit.data, which has "
                "the stays filled in, with a model that has no changes_until."
            )
        check_own_time(time, self.time)
        codes = self.settings.read_states(column(data, self.state)).codes
        y = np.where(codes < 0, np.nan, codes)
        # The whole table settles the step and the meaning of the rows, for every fold.
        step, held = self.step, dict[str, Any](changes_until=False)
        if self.time and self.round_times and step is None:
            step = held["step"] = self.prepare(data).clock.as_step()
        layout = Layout.of_series(data, y, self.time, self.series, step)
        return replace(layout, states=len(self.states), settings=layout.settings | held)

    def named_values(self, values: Any) -> Any:
        if np.ndim(values) != 2:
            return values
        cells = square_table("truth", values, self.states).ravel()
        return dict(zip(self.settings.names, cells, strict=True))

    def __repr__(self) -> str:
        table = pd.DataFrame(self.settings.concentration, list(self.states), list(self.states))
        shown = table.to_string(float_format="{:.3g}".format, max_rows=12, max_cols=12)
        lines = [*self.equations(), "Prior: Dirichlet rows, with concentrations", shown]
        if self.prior is None:
            lines.append("If the median gap is m steps, each stay's concentration rises by m - 1.")
        return "\n".join(lines + self._prior_lines(self.effect_prior))


def _checked_end(until: Any, time: str | None) -> float | str | Literal[False] | None:
    if until is None or until is False:
        return until
    if time is None:
        raise InputError("A log of changes needs the column of its times: name it with time=.")
    if isinstance(until, str | date | np.datetime64 | pd.Period):
        return str(until)
    if isinstance(until, bool) or not isinstance(until, Real):
        raise InputError(
            "changes_until must be the time at which observation ended, or the name of a column "
            f"that holds it, not {until!r}."
        )
    return options.number("changes_until", until)
