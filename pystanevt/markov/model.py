"""The Markov chain model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.core.layout import Layout
from pystanevt.core.model import Model
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step
from pystanevt.inputs.columns import column, has_column, label_text
from pystanevt.markov.fit import MarkovFit
from pystanevt.markov.observations import read_states
from pystanevt.markov.posterior import MarkovPosterior
from pystanevt.markov.prior import MAX_STATES, TINY, square_table
from pystanevt.markov.simulation import Sequences, simulate_sequences


@dataclass(frozen=True, repr=False)
class MarkovChain(Model[MarkovFit]):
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
        not fall on the step are refused.
    prior : array or pandas.DataFrame, optional
        K x K concentrations, such as those of `rbf_prior`; 0 forbids a move. By default all 1.
    forbidden : list of pairs
        Moves ``(from, to)`` that cannot happen in one step.
    absorbing : list
        States that cannot be left.

    Examples
    --------
    >>> import pandas as pd
    >>> counts = pd.DataFrame([[7, 1], [2, 2]], ["dry", "wet"], ["dry", "wet"])
    >>> MarkovChain(["dry", "wet"]).fit(counts).transition_matrix().loc["dry", "wet"].item()
    0.2
    """

    states: Sequence[Any]
    _: KW_ONLY
    state: str = "state"
    time: str | None = "time"
    series: str | None = None
    step: Any = None
    round_times: bool = False
    prior: Any = None
    forbidden: Sequence[tuple[Any, Any]] = ()
    absorbing: Sequence[Any] = ()

    _fit_class = MarkovFit

    def __post_init__(self) -> None:
        self._set(states=_checked_states(self.states), step=check_step(self.step))
        self._set(round_times=options.flag("round_times", self.round_times))
        self._check_columns(state=self.state, time=self.time, series=self.series)
        if len(set(self._names)) < len(self._names):
            raise InputError(
                "The commas in these states make the names p[from,to] clash. Rename them."
            )
        if self.prior is not None:
            self._set(
                prior=tuple(map(tuple, square_table("prior", self.prior, self.states).tolist()))
            )
        if any(isinstance(move, str) or np.shape(move) != (2,) for move in self.forbidden):
            raise InputError('forbidden must list pairs of states, like [("ill", "well")].')
        absorbing = self.absorbing if np.ndim(self.absorbing) else [self.absorbing]
        self._set(
            forbidden=tuple(
                tuple(self.states[self._place(s)] for s in move) for move in self.forbidden
            ),
            absorbing=tuple(self.states[self._place(state)] for state in absorbing),
        )
        choices = (self._concentration > 0).sum(axis=1)
        if choices.min() == 0:
            raise InputError(
                f"Every move from {self.states[choices.argmin()]!r} is forbidden, even staying."
            )
        if choices.max() == 1:
            raise InputError("Each state has only one allowed move, so there is nothing to fit.")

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
        return simulate_sequences(self, values, length, count, start, options.generator(seed))

    def __repr__(self) -> str:
        table = self._labelled(self._concentration).rename_axis(index=None, columns=None)
        shown = table.to_string(float_format="{:.3g}".format, max_rows=12, max_cols=12)
        return "\n".join([*self._equations(), "Prior: Dirichlet rows, with concentrations", shown])

    def _equations(self) -> list[str]:
        return [
            f"Markov chain on {len(self.states)} states: {options.listing(self.states)}",
            f"  P({self.state} is b, m steps after a) = (p^m)[a,b]",
        ]

    def _posterior(
        self, data: pd.DataFrame, *, prior_only: bool, omit: int | None = None
    ) -> MarkovPosterior:
        return MarkovPosterior(self, data, prior_only=prior_only, omit=omit)

    def _layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        if not has_column(data, self.state):
            raise InputError(
                f"Cross-validation needs sequences, with the column {self.state!r}. For pairs or "
                "counts, use fit.loo()."
            )
        codes = read_states(column(data, self.state), self.states).codes
        return Layout.of_series(
            self, data, time, np.where(codes < 0, np.nan, codes), len(self.states)
        )

    @cached_property
    def _concentration(self) -> np.ndarray:
        size = len(self.states)
        table = np.ones((size, size)) if self.prior is None else np.array(self.prior)
        table = np.where(table > 0, np.maximum(table, TINY), 0)
        for origin, destination in self.forbidden:
            table[self._place(origin), self._place(destination)] = 0
        for place in map(self._place, self.absorbing):
            table[place] = np.arange(size) == place
        return table

    @cached_property
    def _names(self) -> list[str]:
        texts = [label_text(state) for state in self.states]
        return [f"p[{origin},{destination}]" for origin in texts for destination in texts]

    def _place(self, state: Any) -> int:
        texts = [label_text(known) for known in self.states]
        if label_text(state) not in texts:
            raise options.unknown("state", state, self.states)
        return texts.index(label_text(state))

    def _distribution(self, start: Any) -> np.ndarray:
        """Return probabilities over the states, from one state or from weights by state."""
        if start is None:
            return np.full(len(self.states), 1 / len(self.states))
        weights = np.zeros(len(self.states))
        for state, weight in start.items() if hasattr(start, "items") else [(start, 1)]:
            weights[self._place(state)] = options.number("A weight in start", weight, -TINY)
        return weights / options.number("The sum of the weights in start", weights.sum(), 0)

    def _labelled(self, matrix: np.ndarray) -> pd.DataFrame:
        states = pd.Index(self.states)
        return pd.DataFrame(matrix, states.rename("from"), states.rename("to"))


def _checked_states(states: Any) -> tuple[Any, ...]:
    if np.ndim(states) != 1:
        raise InputError(
            f'states must list the labels in order, like ["dry", "wet"], not {states!r}.'
        )
    listed = tuple(state.item() if isinstance(state, np.generic) else state for state in states)
    if not 2 <= len(listed) <= MAX_STATES:
        raise InputError(
            f"A chain needs 2 to {MAX_STATES} states, not {len(listed)}. Merge rare ones."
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
