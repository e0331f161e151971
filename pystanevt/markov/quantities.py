"""What follows from the transition matrix, worked out for each draw."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.core.chunks import check_size, chunks
from pystanevt.errors import InputError
from pystanevt.fit import Fit
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.markov import passage
from pystanevt.markov.observations import MAX_GAP
from pystanevt.markov.powers import by_draws

if TYPE_CHECKING:
    from plotnine import ggplot

_TIMES = ("sojourn", "first_passage", "absorption_time")
_PROBABILITIES = ("transitions", "stationary", "hitting", "absorption", "occupancy")


class ChainQuantities(Fit):
    """The part of a chain's fit that describes the chain itself."""

    def transitions(
        self, steps: int = 1, *, interval: float = 0.95, per_draw: bool = False
    ) -> pd.DataFrame:
        """Return the chance of each move over so many steps.

        Parameters
        ----------
        steps : int
            The number of steps.
        interval : float
            The posterior probability between ``lower`` and ``upper``.
        per_draw : bool
            Return the draws, indexed by ``(chain, draw)``, and not their summary.

        Returns
        -------
        pandas.DataFrame
            By ``(from, to)``: ``mean median lower upper``.
        """
        gap = np.array([options.whole("steps", steps, 0, MAX_GAP)])
        values = np.concatenate([built[0] for _, built in by_draws(self._matrices, gap)])
        return self._table(values, self._pairs, interval, per_draw)

    def stationary(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the share of time spent in each state in the long run.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By state: ``mean median lower upper``.

        Raises
        ------
        InputError
            If the chain has several closed classes, so that the law is not unique.
        """
        classes = passage.closed_classes(self._allowed)
        if len(classes) > 1:
            raise InputError(
                f"The stationary law is not unique: the chain ends in one of the closed classes "
                f"{options.listing(self._class_names(classes))}. See "
                "absorption() for the chance of each."
            )
        values, inside = np.zeros(self._matrices.shape[:2]), classes[0]
        values[:, inside] = self._eliminate(
            passage.stationary_law, self._matrices[:, inside][..., inside]
        )
        return self._table(values, self._states, interval, per_draw)

    def sojourn(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the mean time for which a visit to each state lasts.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By state: ``median lower upper unit``. The posterior mean of a time may not exist.
        """
        leaving = np.einsum("dij,ij->di", self._matrices, 1 - np.eye(len(self._states)))
        with np.errstate(divide="ignore"):
            return self._table(1 / leaving, self._states, interval, per_draw, in_time=True)

    def first_passage(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the mean time to reach each state from each; on the diagonal, to come back.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By ``(from, to)``: ``median lower upper unit``. The time is infinite if the state
            might never be reached; `hitting` gives that chance.
        """
        steps = np.where(passage.certain_passage(self._allowed), self._passage[:, 1], np.inf)
        return self._table(steps, self._pairs, interval, per_draw, in_time=True)

    def hitting(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the chance of ever reaching each state from each, in one or more steps.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By ``(from, to)``: ``mean median lower upper``.
        """
        return self._table(self._passage[:, 0], self._pairs, interval, per_draw)

    def absorption(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the chance of ending in each absorbing state or closed class.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By ``(from, to)``, for the states that can be left for good: ``mean median lower
            upper``.
        """
        classes, transient = self._classes()
        values = self._passage[:, 0][:, transient][..., [members[0] for members in classes]]
        ends = [self._states[transient], self._class_names(classes)]
        return self._table(
            values, pd.MultiIndex.from_product(ends, names=["from", "to"]), interval, per_draw
        )

    def absorption_time(self, *, interval: float = 0.95, per_draw: bool = False) -> pd.DataFrame:
        """Return the mean time until the chain is absorbed, wherever that is.

        Parameters
        ----------
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By state: ``median lower upper unit``.
        """
        classes, transient = self._classes()
        merged = np.zeros((self._size, len(transient) + 1, len(transient) + 1))
        merged[:, :-1, :-1] = self._matrices[:, transient][..., transient]
        merged[:, :-1, -1] = self._matrices[:, transient][..., np.concatenate(classes)].sum(axis=-1)
        merged[:, -1, -1] = 1
        steps = self._eliminate(lambda part: passage.passage(part)[1][:-1, -1], merged)
        return self._table(steps, self._states[transient], interval, per_draw, in_time=True)

    def occupancy(
        self, steps: Any, *, start: Any, interval: float = 0.95, per_draw: bool = False
    ) -> pd.DataFrame:
        """Return the chance of being in each state as time goes on.

        Parameters
        ----------
        steps : int or list of int
            Every step from 0 up to this one, or the steps listed.
        start : state, dict or pandas.Series
            The state at step 0, or a weight for each state.
        interval, per_draw
            As in `transitions`.

        Returns
        -------
        pandas.DataFrame
            By ``(step, state)``: ``mean median lower upper``.
        """
        listed = [options.whole("steps", step, 0, MAX_GAP) for step in np.ravel(steps).tolist()]
        gaps = np.unique(listed) if np.ndim(steps) else np.arange(listed[0] + 1)
        check_size("The occupancy", len(gaps) * self._matrices[..., 0].size, "List fewer steps.")
        first, parts = self.model._distribution(start), by_draws(self._matrices, gaps)
        values = np.concatenate([(first @ built).swapaxes(0, 1) for _, built in parts])
        index = pd.MultiIndex.from_product([gaps, self._states], names=["step", "state"])
        return self._table(values, index, interval, per_draw)

    def plot_occupancy(self, steps: Any, *, start: Any, interval: float = 0.95) -> "ggplot":
        """Plot the forecast probabilities of `occupancy`.

        Parameters
        ----------
        steps, start, interval
            As in `occupancy`.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.occupancy(steps, start=start, interval=interval)
        return plots.markov.occupancy(table, self.model.state, *self._duration, interval)

    def difference(
        self,
        other: "ChainQuantities",
        quantity: str = "transitions",
        *,
        interval: float = 0.95,
        per_draw: bool = False,
        **arguments: Any,
    ) -> pd.DataFrame:
        """Return a quantity of this fit minus that of an independent one, such as another arm.

        Parameters
        ----------
        other : MarkovFit
            A fit of other data, with the same states and step.
        quantity : str
            The name of a method such as ``"transitions"``, ``"sojourn"`` or ``"occupancy"``.
        interval, per_draw
            As in `transitions`.
        **arguments
            Passed to that method.

        Returns
        -------
        pandas.DataFrame
            That method's table, for the difference, and ``probability``: the chance that it is
            above zero.
        """
        options.choice("quantity", quantity, _PROBABILITIES + _TIMES)
        if not isinstance(other, ChainQuantities) or other.model.states != self.model.states:
            raise InputError("other must be the fit of a Markov chain with the same states.")
        if not np.isclose(other._clock.step, self._clock.step, rtol=0.01):
            raise InputError(
                f"The fits have steps of {self._step_in_words} and {other._step_in_words}. "
                "Give both models the same step=."
            )
        ours, theirs = (getattr(fit, quantity)(per_draw=True, **arguments) for fit in (self, other))
        # Two fits with one seed have related draws, which would understate the spread.
        shuffled = np.resize(np.random.default_rng(self.seed).permutation(len(theirs)), len(ours))
        with np.errstate(invalid="ignore"):
            values = ours.to_numpy() - theirs.reindex(columns=ours.columns).to_numpy()[shuffled]
        size = self._duration[0] if (in_time := quantity in _TIMES) else 1
        table = self._table(values / size, ours.columns, interval, per_draw, in_time=in_time)
        above = np.where(np.isnan(values[0]), np.nan, np.mean(values > 0, axis=0))
        return table if per_draw else table.assign(probability=above)

    @cached_property
    def _matrices(self) -> np.ndarray:
        size = len(self._states)
        return self._run.draws.stacked().reshape(-1, size, size)

    @cached_property
    def _passage(self) -> np.ndarray:
        return self._eliminate(lambda part: np.stack(passage.passage(part)), self._matrices)

    @property
    def _allowed(self) -> np.ndarray:
        return self.model._concentration > 0

    @property
    def _states(self) -> pd.Index:
        return pd.Index(self.model.states, name="state")

    @property
    def _pairs(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product([self._states] * 2, names=["from", "to"])

    @property
    def _clock(self) -> Clock:
        return Clock(**self._state["clock"])

    @property
    def _time_column(self) -> str | None:
        return self.model.time if self.model.time in self._data else None

    @property
    def _duration(self) -> tuple[float, str]:
        return self._clock.duration(self._time_column or (self.model.step and "gap"))

    @property
    def _step_in_words(self) -> str:
        return self._clock.describe(self._time_column or (self.model.step and "gap"))

    @staticmethod
    def _eliminate(solve: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray) -> np.ndarray:
        """Apply a solver that wants the draws last, to a few thousand numbers' worth at a time."""
        parts = chunks(len(matrices), matrices[0].size, 500_000)
        solved = [solve(np.moveaxis(matrices[part], 0, -1).copy()) for part in parts]
        return np.moveaxis(np.concatenate(solved, axis=-1), -1, 0)

    def _classes(self) -> tuple[list[np.ndarray], np.ndarray]:
        classes = passage.closed_classes(self._allowed)
        transient = np.setdiff1d(np.arange(len(self._states)), np.concatenate(classes))
        if not len(transient):
            raise InputError(
                "No state is ever left for good. Name the final states with absorbing=."
            )
        return classes, transient

    def _class_names(self, classes: list[np.ndarray]) -> list[Any]:
        members = ([self.model.states[place] for place in places] for places in classes)
        return [names[0] if len(names) == 1 else " or ".join(map(str, names)) for names in members]

    def _table(
        self,
        values: np.ndarray,
        index: pd.Index,
        interval: float,
        per_draw: bool,
        *,
        in_time: bool = False,
    ) -> pd.DataFrame:
        size, unit = self._duration
        values = values.reshape(self._size, -1) * (size if in_time else 1)
        if options.flag("per_draw", per_draw):
            return pd.DataFrame(values, index=self._draw_index, columns=index)
        # A quantile is one of the draws, so that infinite times need no arithmetic.
        places = (options.interval_probabilities(interval) * (self._size - 1)).round().astype(int)
        table = pd.DataFrame(
            np.sort(values.T, axis=1)[:, places], index, ["median", "lower", "upper"]
        )
        if in_time:
            return table.assign(unit=unit)
        table.insert(0, "mean", values.mean(axis=0))
        return table
