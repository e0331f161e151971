"""The predictor of a chain. A term of its likelihood is one transition."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.formula.covariates import distinct_rows
from pystanevt.inputs.columns import label_codes
from pystanevt.markov.data.moves import Moves, refuse_impossible
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.kernels.base import Kernel
from pystanevt.markov.kernels.steps import DirichletKernel
from pystanevt.markov.predictor.base import (
    StatePredictor,
    no_transition,
    refuse_at,
    shares_of_moves,
)
from pystanevt.markov.predictor.history import History, bridges
from pystanevt.markov.predictor.misfits import misfits
from pystanevt.markov.prior import TINY
from pystanevt.predictive.forecasts import StateForecast
from pystanevt.protocols import MOST_REPLICATED_ROWS, Statistics


@dataclass(frozen=True)
class ChainPredictor(StatePredictor):
    """The prepared data, and the kernel of the draws."""

    prepared: ChainData
    kernel: Kernel

    @property
    def history(self) -> History:
        """What places new rows."""
        return History(self.prepared)

    def kernels(self, at: Any, name: str = "at") -> tuple[pd.DataFrame, list[Kernel]]:
        refuse_at(at, name)
        return pd.DataFrame(index=[0]), [self.kernel]

    def chances(self, rows: pd.DataFrame) -> np.ndarray:
        return self.probabilities(self.history.moves(rows))

    def imputed(self, rows: pd.DataFrame) -> np.ndarray:
        before, after = self.history.moves(rows), self.history.moves(rows, ahead=True)
        observed, result = (after.destination >= 0) & (after.gap == 0), self.probabilities(before)
        result[observed] = np.eye(result.shape[1])[after.destination[observed]]
        between = (before.origin >= 0) & (after.gap > 0)
        result[between] = bridges(self.kernel, before[between], after[between])
        return result

    def paths(
        self, rows: pd.DataFrame, samples: np.ndarray, first: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.history.paths(self.kernel.take(samples), rows, first, rng)

    def cohort(self, series: np.ndarray, steps: np.ndarray, *, every_draw: bool) -> np.ndarray:
        prepared, moves = self.prepared, self.prepared.moves
        wanted = np.isin(prepared.calendar.codes(prepared.rows)[moves.row], series)
        origins = moves.origin[wanted & self._first_of_series(moves)]
        first = np.bincount(origins, minlength=len(self.kernel.allowed)) / len(origins)
        return self.kernel.occupancy(first, steps)

    def probabilities(self, moves: Moves) -> np.ndarray:
        """Return the chance of each state at the end of each move; NaN if it has no origin."""
        gaps, which = np.unique(moves.gap, return_inverse=True)
        found = self.kernel.mean_over(gaps)[which, moves.origin]
        return np.where(moves.origin[:, None] >= 0, found, np.nan)

    def misfits(self) -> list[str]:
        return misfits(self.prepared)

    def distinct_terms(self) -> tuple[np.ndarray, np.ndarray]:
        moves, size = self.terms, len(self.kernel.allowed)
        keys = (moves.gap * size + moves.origin) * size + moves.destination
        return distinct_rows(pd.DataFrame({"key": keys}))

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        moves = self.terms[terms]
        gaps, which = np.unique(moves.gap, return_inverse=True)
        result = np.empty((len(terms), len(self.kernel.matrices)))
        for part, built in self.kernel.over(gaps, len(terms)):
            result[:, part] = built[which, :, moves.origin, moves.destination]
        return np.log(np.maximum(result, TINY))

    def held_out_lpd(self, term: int) -> float:
        # The move may be so rare that every draw calls it impossible, which a forecast allows for.
        kernel, move = self.kernel, self.terms[[term]]
        if isinstance(kernel, DirichletKernel):
            kernel = replace(kernel, moves=kernel.moves.without(term))
        found = replace(self, kernel=kernel).probabilities(move)[0, move.destination[0]]
        return float(np.log(max(found, TINY)))

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> StateForecast:
        settings, rows = self.prepared.settings, self.prepared.rows
        if test is None:
            moves = self.terms[np.argsort(self.terms.row, kind="stable")]
        elif stepwise:
            rows = self.prepared.read_new(test)
            if not len(moves := self.history.moves(rows).complete()):
                raise no_transition()
            self.prepared.check_held_out(test, rows)
            refuse_impossible(settings, moves, lambda row: self.prepared.place(rows, row))
            moves = moves.one_by_one()
        else:
            rows = self.prepared.read_new(test)
            blind = self.history.moves(self.prepared.read_new(test.drop(columns=settings.state)))
            moves = replace(blind, destination=label_codes(rows[settings.state])).complete()
        observed = pd.Series(moves.destination, rows.index[moves.row])
        return StateForecast(observed, self.probabilities(moves))

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        moves, rows, settings = self.terms, self.prepared.rows, self.prepared.settings
        ends = self._walked(moves, self._first_of_series(moves), [sample], rng)[0]
        if self.prepared.of_pairs:
            pairs = {"from": settings.index[moves.origin], "to": settings.index[ends]}
            return pd.DataFrame(pairs).assign(gap=moves.gap * self.prepared.clock.step)
        codes = label_codes(rows[settings.state]).copy()
        codes[moves.row] = ends
        states = pd.Categorical.from_codes(codes, pd.Index(settings.texts))
        return rows.assign(**{settings.state: states})

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        moves, labels = self.terms, self.prepared.settings.states
        if self.prepared.of_pairs:  # a table of counts is in order of its cells
            moves = moves[:: len(moves) // MOST_REPLICATED_ROWS + 1]
        moves = moves[:MOST_REPLICATED_ROWS]
        # If a record ends at death, its length depends on its path, so each move is run by itself.
        begins = self._first_of_series(moves) | (self.kernel.allowed.sum(axis=1) == 1).any()

        def before(states: np.ndarray) -> np.ndarray:
            return np.where(begins, moves.origin, np.roll(states, 1))

        def longest_stay(states: np.ndarray) -> int:
            arrivals = np.flatnonzero(begins | (states != before(states)))
            return np.diff(arrivals, append=len(states)).max()

        def quick_returns(states: np.ndarray) -> float:
            earlier, last = np.roll(before(states), 1), before(states)
            return np.sum(~begins & (earlier != last) & (states == earlier)) / len(states)

        usual = shares_of_moves(labels, before)
        if not begins.all():
            usual |= {"longest stay": longest_stay, "share of quick returns": quick_returns}
        return np.vstack([moves.destination, self._walked(moves, begins, samples, rng)]), usual

    def _first_of_series(self, moves: Moves) -> np.ndarray:
        if self.prepared.of_pairs:
            return np.ones(len(moves), bool)
        return np.diff(self.prepared.calendar.codes(self.prepared.rows)[moves.row], prepend=-1) != 0

    def _walked(
        self, moves: Moves, begins: np.ndarray, samples: Any, rng: np.random.Generator
    ) -> np.ndarray:
        """Return where simulated moves end. Those that are marked begin at their observed state."""
        origins = np.tile(np.where(begins, moves.origin, -1).astype(np.int8), (len(samples), 1))
        return self.kernel.take(samples).walk(origins, moves.gap, rng)
