"""The linear predictor that each draw gives to each move, at any covariates."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.formula.smooths.bends import Bends
from pystanevt.inputs.columns import label_codes
from pystanevt.markov.data.effects import NONE, Effects

# The places of some rows, a group of moves, and what is added to its effect ``(row, draw)``.
_Addition = tuple[np.ndarray, int, Callable[[Any], np.ndarray]]


@dataclass(frozen=True)
class MoveRegression:
    """The effects, and the standardised ``values`` ``(draw, parameter)``."""

    effects: Effects
    values: np.ndarray

    def builder(self, frame: pd.DataFrame) -> Callable[[Any], np.ndarray]:
        """Work out the columns of complete rows, for predictors ``(move, row, draw)`` of any draws.

        A row whose group is missing is a typical one, with no random effect.
        """
        effects = self.effects
        columns, additions = effects.columns(frame), list(self._additions(frame))

        def build(samples: Any) -> np.ndarray:
            predictors = effects.predictors(columns, self.values[samples])
            for places, group, added in additions:
                predictors[:, places] += effects.loading[group, :, None, None] * added(samples)
            return predictors

        return build

    def _additions(self, frame: pd.DataFrame) -> Iterator[_Addition]:
        """Yield what the data say nothing of: new groups, and bends beyond a smooth's range."""
        effects, design = self.effects, self.effects.design
        sds = np.exp(self.values[:, self.values.shape[1] - len(effects.sds) :].T)
        for basis, places, sd in zip(design.bases, effects.penalised, sds, strict=True):
            for group in np.flatnonzero(places[0] != NONE).tolist():
                first = self.values[:, effects.loading.shape[1] + places[0, group]]
                bends = Bends.of(basis, sd, first)
                for rows, columns, steps in bends.terms(frame):
                    yield rows, group, _product(columns, steps)
                if name := basis.smooth.group:
                    codes = label_codes(frame[name]).astype(int) - basis.size
                    if len(rows := np.flatnonzero(codes >= 0)):
                        labels = frame[name].cat.categories[basis.size :]
                        seeds = ([zlib.crc32(label.encode()), *bends.seed] for label in labels)
                        drawn = [np.random.default_rng(seed).normal(0, sd) for seed in seeds]
                        yield rows, group, _looked_up(np.array(drawn), codes[rows])


def _product(columns: np.ndarray, steps: np.ndarray) -> Callable[[Any], np.ndarray]:
    return lambda samples: columns @ steps[:, samples]


def _looked_up(drawn: np.ndarray, codes: np.ndarray) -> Callable[[Any], np.ndarray]:
    return lambda samples: drawn[:, samples][codes]
