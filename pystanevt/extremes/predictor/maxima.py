"""The predictor of block maxima, and of the largest values of each block."""

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.maxima import Maxima
from pystanevt.extremes.predictor.base import ExtremesPredictor
from pystanevt.extremes.predictor.regression import Regression
from pystanevt.inputs.columns import column, labels


class MaximaPredictor(ExtremesPredictor[Maxima]):
    """Of a block's several values, it scores only the largest."""

    @property
    def predicts(self) -> str:
        several = self.prepared.sample.settings.block
        return "each block's largest values" if several else "each block's extreme"

    @property
    def events(self) -> Regression:
        return self.blocks

    def scored_rows(self, test: pd.DataFrame | None) -> pd.DataFrame:
        settings, rows = self.prepared.sample.settings, self.prepared.rows
        if test is not None:
            rows = self.read(test, [*self.blocks.covariates, settings.common.response])
            for name in (settings.block, settings.member) if settings.block else ():
                if name and name not in rows:
                    rows[name] = labels(column(test, name))
        if settings.block:
            return rows[settings.ranks(rows) == 1]
        return rows[rows[settings.common.response].notna().to_numpy()]

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        settings = self.prepared.sample.settings
        if settings.block or settings.bounds or settings.history or settings.share:
            raise InputError(
                "Data cannot be simulated with block, bounds, history or share. Leave them out."
            )
        return self._with_simulated_response(self.prepared.rows, sample, rng)
