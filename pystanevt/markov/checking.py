"""What the shared checks need of a chain's fit."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.checks.predictive import MOST_ROWS, Statistics
from pystanevt.checks.scores import categorical_scores
from pystanevt.formula.covariates import distinct_rows
from pystanevt.markov.forecasts import ChainForecasts
from pystanevt.markov.observations import Moves
from pystanevt.markov.powers import by_draws
from pystanevt.markov.prior import TINY
from pystanevt.markov.simulation import walk


class ChainChecking(ChainForecasts):
    """A chain's side of the shared checks. A term of its likelihood is one transition."""

    @property
    def _predicts(self) -> str:
        return "each state, from the one observed before it"

    @cached_property
    def _each_move(self) -> Moves:
        return self._moves.one_by_one()

    def _observed(self) -> tuple[str, np.ndarray]:
        return self.model.state, self._states.to_numpy()[self._each_move.destination]

    def _log_likelihood(self, observations: Any) -> np.ndarray:
        moves = self._each_move[observations]
        gaps, which = np.unique(moves.gap, return_inverse=True)
        result = np.empty((len(which), self._size))
        for part, built in by_draws(self._matrices, gaps, len(which)):
            result[:, part] = np.log(
                np.maximum(built[which, :, moves.origin, moves.destination], TINY)
            )
        return result

    def _identities(self) -> pd.DataFrame:
        moves = self._each_move
        places = np.argsort(np.argsort(self._states.astype(str)))
        return pd.DataFrame(
            {"~from": places[moves.origin], "~to": places[moves.destination], "at gap": moves.gap}
        )

    def _distinct_terms(self) -> tuple[np.ndarray, np.ndarray]:
        moves, size = self._each_move, len(self._states)
        return distinct_rows(
            pd.DataFrame({"key": (moves.gap * size + moves.origin) * size + moves.destination})
        )

    def _held_out_lpd(self, whole: Self, term: int) -> float:
        # The move may be so rare that every draw calls it impossible, which a forecast allows for.
        move, others = (
            whole._each_move[[term]],
            whole._each_move[np.arange(len(whole._each_move.row)) != term],
        )
        self._tallied = others.tally(len(self._states))
        return float(categorical_scores(self._forecast(move), move.destination)["lpd"][0])

    def _forecast_scores(self, test: pd.DataFrame) -> pd.DataFrame:
        rows = self._rows(test)
        codes = rows[self.model.state].array.codes.astype(np.int64)
        moves = replace(
            self._moves_into(self._rows(test.drop(columns=self.model.state))), destination=codes
        )
        moves = moves[(moves.origin >= 0) & (codes >= 0)]
        return pd.DataFrame(
            categorical_scores(self._forecast(moves), moves.destination), rows.index[moves.row]
        )

    def _walked(
        self, moves: Moves, samples: Any, rng: np.random.Generator, *, apart: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return where simulated moves end, and which begin from their observed state."""
        begins = np.ones(len(moves.row), bool)
        if not (apart or self._holds_pairs(self._data)):
            begins = np.diff(self._calendar.codes(self._data)[moves.row], prepend=-1) != 0
        origins = np.tile(np.where(begins, moves.origin, -1).astype(np.int8), (len(samples), 1))
        return walk(self._matrices[samples], origins, moves.gap, rng), begins

    def _simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        moves, data = self._each_move, self._data
        ends = self._walked(moves, [sample], rng)[0][0]
        if self._holds_pairs(data):
            return pd.DataFrame(
                {
                    "from": self._states[moves.origin],
                    "to": self._states[ends],
                    "gap": moves.gap * self._clock.step,
                }
            )
        codes = data[self.model.state].array.codes.copy()
        codes[moves.row] = ends
        return data.assign(
            **{
                self.model.state: pd.Categorical.from_codes(
                    codes, dtype=data[self.model.state].dtype
                )
            }
        )

    def _replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        moves = self._each_move
        if self._holds_pairs(self._data):  # a table of counts is in order of its cells
            moves = moves[:: len(moves.row) // MOST_ROWS + 1]
        moves = moves[:MOST_ROWS]
        # A record that ends at death has a length that depends on its path, so no path is run on.
        ends, begins = self._walked(
            moves, samples, rng, apart=bool((self._allowed.sum(axis=1) == 1).any())
        )

        def before(states: np.ndarray) -> np.ndarray:
            return np.where(begins, moves.origin, np.roll(states, 1))

        def longest_stay(states: np.ndarray) -> int:
            return np.diff(
                np.flatnonzero(begins | (states != before(states))), append=len(states)
            ).max()

        def returns(states: np.ndarray) -> float:
            earlier, last = np.roll(before(states), 1), before(states)
            return np.sum(~begins & (earlier != last) & (states == earlier)) / len(states)

        usual: Statistics = {
            f"share in {self._states[0]}": lambda states: np.mean(states == 0),
            f"share in {self._states[-1]}": lambda states: np.mean(states == len(self._states) - 1),
            "share of stays": lambda states: np.mean(states == before(states)),
        }
        serial: Statistics = {"longest stay": longest_stay, "share of quick returns": returns}
        return np.vstack([moves.destination, ends]), {**usual, **({} if begins.all() else serial)}

    def _cumulative(self, test: pd.DataFrame | None) -> pd.DataFrame:
        rows, moves = (self._data, self._each_move) if test is None else self._observed_moves(test)
        chances, each = self._forecast(moves), np.arange(len(moves.row))
        through = chances.cumsum(axis=1)[each, moves.destination]
        table = pd.DataFrame(
            {"below": through - chances[each, moves.destination], "through": through},
            rows.index[moves.row],
        )
        return table.iloc[np.argsort(moves.row, kind="stable")]
