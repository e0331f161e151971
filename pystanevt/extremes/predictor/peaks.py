"""The predictor of peaks over a threshold."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.data.exceedances import SortedRows
from pystanevt.extremes.data.observations import MAX_ROWS, SHARED
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.distributions.gpd import Gpd
from pystanevt.extremes.predictor.base import ExtremesPredictor
from pystanevt.extremes.predictor.regression import PeakSizes, Regression
from pystanevt.extremes.predictor.seasons import OverSeasons, season_years
from pystanevt.extremes.records.season import Season
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, by_position, column, has_column, numbers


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

    @property
    def last_year(self) -> int:
        """The last year that has a peak, in a model whose date gives both trend and season."""
        return int(season_years(self.prepared.rows[self.seasonal.trends[0]], self._season).max())

    def covariates_in(self, at: Any) -> list[str]:
        given = super().covariates_in(at)
        by_year = at is not None and "year" not in given and self._trends_left_out(at, "at")
        return [*given, "year"] if by_year else given

    def read_at(self, at: Any, name: str = "at") -> tuple[pd.DataFrame, Regression]:
        """As for any extremes, but a ``year`` may stand for a date with a trend and a season."""
        table = pd.DataFrame(index=[0]) if at is None else by_position(as_rows(at, name))
        for date in self.seasonal.trends:
            if has_column(table, date) and column(table, date).dtype.kind in "iu":
                warn(
                    f"A whole number for {date!r} means 1 January, so this answer takes the whole "
                    f"year to be like that day. For all its seasons, give 'year' and not {date!r}.",
                    ExtrapolationWarning,
                )
        if not (trends := self._trends_left_out(table, name)):
            return super().read_at(at, name)
        years = numbers(column(table, "year")) if has_column(table, "year") else None
        if years is None or (years % 1 > 0).any():
            raise InputError(
                f"{trends[0]!r} gives this model both its trend and its season. Name the year that "
                f"you want, like {name}={{'year': {self.last_year}}}, and the answer will cover "
                "all its seasons."
            )
        # The middle of the year stands in for the dates while the other covariates are checked.
        if "year" not in self.blocks.covariates:
            table = table.drop(columns="year")
        if isinstance(at, Mapping):
            options.check_known("covariate", table, self.blocks.covariates)
        rows, _ = super().read_at(table.assign(**dict.fromkeys(trends, years + 0.5)), name)
        seasons = [key for key in self.blocks.covariates if key not in rows] + trends
        dates, by_year = self.seasonal.dates, dict.fromkeys(trends, self._season)
        blocks = OverSeasons.of(self.blocks, self.prepared.sample, seasons, dates, by_year)
        rows = rows.drop(columns=trends)
        return rows if "year" in rows else rows.assign(year=years), blocks

    def scored_rows(self, test: pd.DataFrame | None) -> pd.DataFrame:
        if test is None:
            return self.prepared.rows
        settings = self.prepared.sample.settings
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

    def _trends_left_out(self, at: Any, name: str) -> list[str]:
        return [date for date in self.seasonal.trends if not has_column(as_rows(at, name), date)]
