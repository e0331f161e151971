"""What a chain's fit says of new rows: forecasts, scores, missed states and paths."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.checks.scores import categorical_scores
from pystanevt.core.results import labelled_samples
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, as_table
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov import observations
from pystanevt.markov.imputation import imputed_counts
from pystanevt.markov.neighbours import History
from pystanevt.markov.observations import Moves
from pystanevt.markov.posterior import split_moves
from pystanevt.markov.powers import by_draws
from pystanevt.markov.quantities import ChainQuantities
from pystanevt.markov.simulation import walk

if TYPE_CHECKING:
    import xarray as xr

# Under this concentration, too few draws are far from zero for their mean to be trusted.
_RARE = 0.05


class ChainForecasts(ChainQuantities):
    """The part of a chain's fit that places new rows among the fitted ones."""

    def predict(self, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Return each state's probability, given the series' previous observation.

        That observation may be a fitted row or an earlier row of ``new``. To forecast several
        steps ahead, leave the states out of ``new``.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            Series and times, or pairs' ``from`` and ``gap``. By default, the fitted rows.
        interval : float
            Not used: the probabilities already allow for all uncertainty.

        Returns
        -------
        pandas.DataFrame
            A column for each state, with the index of ``new``; missing where nothing came before.
        """
        rows = self._rows(new)
        return pd.DataFrame(self._forecast(self._moves_into(rows)), rows.index, self._states)

    def score(self, test: pd.DataFrame) -> pd.DataFrame:
        """Score each held-out transition.

        Parameters
        ----------
        test : pandas.DataFrame
            Sequences or pairs. A row without a state or a previous observation is not scored.

        Returns
        -------
        pandas.DataFrame
            With the index of ``test``: ``lpd``, the log of the predicted probability (higher is
            better), and ``rps``, the ranked probability score, from 0 (best) to 1.
        """
        rows, moves = self._observed_moves(as_table(test, "test"))
        return pd.DataFrame(
            categorical_scores(self._forecast(moves), moves.destination), rows.index[moves.row]
        )

    def impute(self, new: Any = None) -> pd.DataFrame:
        """Return each state's probability at missed times, given the observations on both sides.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            Series and times. By default, every fitted row without a state, and every step
            that has no row.

        Returns
        -------
        pandas.DataFrame
            A column for each state, with the index of ``new``, or else by series and time.
            After a series' last observation this is a forecast; before its first, it is missing.
        """
        if self._holds_pairs(self._data):
            raise InputError(
                "Only a fit of sequences has missed observations; this one is of pairs."
            )
        history = self._history
        rows = self._rows(new) if new is not None or not self._time_column else history.missed()
        before, after = history.around(rows), history.around(rows, ahead=True)
        observed = (after.destination >= 0) & (after.gap == 0)
        result = self._forecast(before)
        result[observed] = np.eye(len(self._states))[after.destination[observed]]
        between = (before.origin >= 0) & (after.gap > 0)
        result[between] = self._bridges(before[between], after[between])
        table = pd.DataFrame(result, rows.index, self._states)
        if new is not None:
            return table
        if not self._time_column:
            return table[~observed]
        return table.set_axis(rows.set_index([c for c in rows if c != self.model.state]).index)

    def simulate(
        self,
        new: Any = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
        start: Any = None,
    ) -> "xr.DataArray":
        """Return simulated paths through the rows' times, one for each of some draws.

        A path runs on from the series' last observation before the rows; failing that, from its
        first row's own state. The rows' other states are not read.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            As in `predict`.
        draws : int, optional
            The number of samples. By default, one for each posterior draw.
        seed : int, optional
            The same seed gives the same paths.
        start : state, dict or pandas.Series, optional
            The first state of a path that has neither, or a weight for each. By default all
            are equally likely.

        Returns
        -------
        xarray.DataArray
            States ``(sample, row)``, labelled with the index of ``new``.
        """
        rows, rng = self._rows(new), options.generator(seed)
        codes = self._simulate(rows, self._samples(draws, len(rows), rng), start, rng)
        return labelled_samples(self._states.to_numpy()[codes], rows.index, self.model.state)

    @property
    def _calendar(self) -> Calendar:
        return Calendar(self.model.time, self.model.series, self._clock)

    @property
    def _history(self) -> History:
        fitted = self._data
        if self._holds_pairs(fitted):
            names = [name for name in (self.model.series, self.model.time) if name]
            blank = History(self.model, self._calendar, fitted).read(
                pd.DataFrame([[0] * len(names)], columns=names)
            )
            fitted = blank.iloc[:0]
        return History(self.model, self._calendar, fitted)

    @cached_property
    def _moves(self) -> Moves:
        return observations.fitted_moves(self.model, self._calendar, self._data)

    @cached_property
    def _tallied(self) -> Moves:
        return self._moves.tally(len(self._states))[
            : 0 if self._run.provenance["prior_only"] else None
        ]

    @cached_property
    def _averaged(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean matrix, and the draws with each rare cell replaced by its conditional mean.

        Nearly every draw of a rare move is zero, so their plain mean would call it impossible.
        """
        concentration, gapped = split_moves(self.model._concentration, self._tallied)
        if len(gapped.gap) and concentration[self._allowed].min() >= _RARE:
            return self._matrices.mean(axis=0), self._matrices
        completed = concentration[None]
        if len(gapped.gap):
            rng = np.random.default_rng(self.seed)
            completed = concentration + imputed_counts(self._matrices, gapped, rng) * self._allowed
        means = completed / completed.sum(axis=-1, keepdims=True)
        matrices = np.where(completed < _RARE, means, self._matrices)
        return means.mean(axis=0), matrices / matrices.sum(axis=-1, keepdims=True)

    def _mean_powers(self, gaps: np.ndarray) -> np.ndarray:
        mean, matrices = self._averaged
        result = np.tile(mean, (len(gaps), 1, 1))
        if (longer := gaps != 1).any():
            parts = by_draws(matrices, gaps[longer])
            result[longer] = sum(built.sum(axis=1) for _, built in parts) / self._size
        return result

    def _forecast(self, moves: Moves) -> np.ndarray:
        gaps, which = np.unique(moves.gap, return_inverse=True)
        chances = self._mean_powers(gaps)[which, moves.origin]
        return np.where(moves.origin[:, None] >= 0, chances, np.nan)

    def _bridges(self, before: Moves, after: Moves) -> np.ndarray:
        """Return the law of the state between two observations, averaged over the draws."""
        cases = np.column_stack([before.origin, before.gap, after.destination, after.gap])
        cases, back = np.unique(cases, axis=0, return_inverse=True)
        gaps, which = np.unique(cases[:, [1, 3]], return_inverse=True)
        total = np.zeros((len(cases), len(self._states)))
        for _, built in by_draws(self._matrices, gaps, 3 * total.size):
            joint = built[which[:, 0], :, cases[:, 0]] * built[which[:, 1], :, :, cases[:, 2]]
            total += (joint / np.maximum(joint.sum(axis=-1, keepdims=True), 1e-320)).sum(axis=1)
        with np.errstate(invalid="ignore"):  # no path joins the two
            return (total / total.sum(axis=1, keepdims=True))[back.ravel()]

    def _simulate(
        self, rows: pd.DataFrame, samples: np.ndarray, start: Any, rng: np.random.Generator
    ) -> np.ndarray:
        moves = self._moves_into(rows)
        order, begins, gaps = np.arange(len(rows)), np.ones(len(rows), bool), moves.gap.copy()
        if not self._holds_pairs(rows):
            timeline = self._calendar.arrange(rows)
            order, begins = timeline.order, timeline.starts
            gaps, later = moves.gap[order], np.flatnonzero(~begins)
            gaps[later] = observations.whole_steps(
                self.model,
                self._clock,
                timeline.gaps[later],
                lambda k: self._calendar.place(rows, order[later[k]]),
            )
            own = np.where(moves.origin >= 0, moves.origin, moves.destination)
        else:
            own = moves.origin
        origins = np.tile(np.where(begins, own[order], -1).astype(np.int8), (len(samples), 1))
        unknown = begins & (own[order] < 0)
        origins[:, unknown] = rng.choice(
            len(self._states), (len(samples), unknown.sum()), p=self.model._distribution(start)
        )
        return walk(self._matrices[samples], origins, gaps, rng)[:, np.argsort(order)]

    def _observed_moves(self, test: pd.DataFrame) -> tuple[pd.DataFrame, Moves]:
        """Return the clean rows, and each of their transitions."""
        rows = self._rows(test)
        moves = self._moves_into(rows)
        moves = moves[(moves.origin >= 0) & (moves.destination >= 0) & (moves.count > 0)]
        if not len(moves.row):
            raise InputError("test has no transition: no row has both a state and one before it.")
        calendar = Calendar(None, None, self._clock) if self._holds_pairs(rows) else self._calendar
        observations.refuse_impossible(self.model, moves, lambda row: calendar.place(rows, row))
        return rows, moves.one_by_one()

    def _holds_pairs(self, rows: pd.DataFrame) -> bool:
        return observations.holds_pairs(self.model, rows)

    def _rows(self, new: Any) -> pd.DataFrame:
        if new is None:
            return self._data
        table = as_rows(new, "new")
        return (
            observations.read_pairs(self.model, table)
            if self._holds_pairs(table)
            else self._history.read(table)
        )

    def _moves_into(self, rows: pd.DataFrame) -> Moves:
        if self._holds_pairs(rows):
            return observations.pair_moves(self.model, self._clock, rows)
        return self._history.around(rows)
