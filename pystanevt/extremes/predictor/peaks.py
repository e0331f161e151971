"""The predictor of peaks over a threshold."""

from functools import cached_property

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.exceedances import SortedRows
from pystanevt.extremes.data.observations import MAX_ROWS, SHARED
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.distributions.gpd import Gpd
from pystanevt.extremes.predictor.base import ExtremesPredictor
from pystanevt.extremes.predictor.regression import PeakSizes, Regression
from pystanevt.extremes.records.season import Season
from pystanevt.inputs.codes import declare, measurements
from pystanevt.inputs.columns import column


class PeaksPredictor(ExtremesPredictor[Peaks]):
    """Its blocks are years, and it scores the size of each peak."""

    @property
    def predicts(self) -> str:
        if (self.observations.levels.unit != SHARED).any():
            return "each year's peaks: their number and sizes"
        return "each peak, with an equal share of the observed time"

    @cached_property
    def events(self) -> Regression:
        yearly, threshold = self.blocks, self.prepared.sample.threshold
        return PeakSizes(Gpd, yearly.designs, yearly.draws, yearly.sign, yearly, threshold)

    def within_reach(self, levels: np.ndarray) -> np.ndarray:
        thresholds = self.prepared.rows[self.prepared.sample.settings.threshold_column]
        return ~(self.blocks.sign * levels < (self.blocks.sign * thresholds).min())

    def scored_rows(self, test: pd.DataFrame | None) -> pd.DataFrame:
        if test is None:
            return self.prepared.rows
        settings = self.prepared.sample.settings
        # Held-out values are judged beside the fitted ones, and not as a new record would be.
        for name in (settings.common.response, settings.threshold):
            if isinstance(name, str):
                fitted = self.prepared.rows[name].tolist()
                measurements(column(test, name), fitted, tail=settings.common.sign)
                test = declare(test, {name: []})
        rows = SortedRows.read(settings, test)
        thresholds = rows.thresholds()
        peaks = rows.peaks(rows.exceedances(thresholds), self.prepared.sample.run)
        peaks = peaks[np.argsort(rows.order[peaks])]
        names = [*settings.common.covariates, settings.common.response]
        found = self.read(rows.table.take(rows.order[peaks]), names)
        found[settings.threshold_column] = thresholds[peaks]
        return found

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        settings, levels = self.prepared.sample.settings, self.observations.levels
        if set(settings.common.covariates) - set(settings.rate_covariates):
            raise InputError(
                "The rate does not say at which covariates the peaks come. Leave rate= out."
            )
        expected = self.blocks.take([sample]).intensity(levels)[:, 0] * levels.blocks
        counts = rng.poisson(np.minimum(expected, MAX_ROWS))
        peaks = levels.frame.drop(columns="years").iloc[np.arange(len(levels)).repeat(counts)]
        return self._with_simulated_response(peaks, sample, rng)

    @property
    def _season(self) -> Season:
        return Season.read(self.prepared.sample.settings.months)

    @property
    def _may_be_given(self) -> list[str]:
        # A column of thresholds is a covariate only if it varies, which depends on the series.
        threshold = self.prepared.sample.settings.threshold
        return [threshold] if isinstance(threshold, str) else []
