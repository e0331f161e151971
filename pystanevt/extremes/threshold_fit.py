"""The fit of a model of peaks over a threshold."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.evidence import SHARED, Reading
from pystanevt.extremes.exceedances import Rows
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.extremes.laws import Laws
from pystanevt.extremes.maxima import LEAST_EVENTS
from pystanevt.extremes.posterior import MAX_ROWS, ExtremesPosterior


class ThresholdFit(ExtremesFit):
    """The fit of a `PointProcess` or a `GPD`. Its `data` are the peaks that it used.

    It answers as an `ExtremesFit` does, for the yearly extreme.
    """

    @property
    def exposure(self) -> pd.DataFrame:
        """The ``years`` that were observed at each threshold and set of covariates."""
        table = self._state["exposure"]
        keys = [name for name in table if name != "years"]
        return table.groupby(keys, observed=True, as_index=False)["years"].sum()

    @property
    def years(self) -> float:
        """The observed time: the sum of the observed share of each year's season."""
        return float(self._state["exposure"]["years"].sum())

    @property
    def extremal_index(self) -> float:
        """The peaks over the exceedances: 1 / the mean size of a cluster."""
        return len(self._data) / self._state["exceedances"]

    @cached_property
    def _laws(self) -> Laws:
        level = self.model._level
        levels = np.union1d(self._state["exposure"][level], self._data[level])
        threshold = level if len(levels) > 1 else float(levels[0])
        return replace(super()._laws, threshold=threshold)

    @property
    def _event_laws(self) -> Laws:
        return replace(self._laws, of_peaks=True)

    def _within_reach(self, levels: np.ndarray) -> np.ndarray:
        sign = self.model._sign
        return ~(sign * levels < (sign * self._data[self.model._level]).min())

    @property
    def _predicts(self) -> str:
        by_year = (self._evidence.limits.unit != SHARED).any()
        return (
            "each year's peaks: their number and sizes"
            if by_year
            else "each peak, with an equal share of the observed time"
        )

    def _simulated_data(self, sample: int, rng: np.random.Generator) -> Reading:
        model, exposure, laws = self.model, self._state["exposure"], self._event_laws.take([sample])
        if model._excesses and model._covariates:
            raise InputError(
                "A GPD does not say at which covariates its peaks come. Use PointProcess."
            )
        expected = (
            self._laws.take([sample])
            .at(exposure)
            .intensity(exposure[[model._level]].to_numpy())[:, 0]
        )
        counts = rng.poisson(np.minimum(expected * exposure["years"], MAX_ROWS))
        peaks = exposure.drop(columns="years").iloc[np.repeat(np.arange(len(exposure)), counts)]
        peaks[model._response] = self._as_recorded(self._simulated(laws, peaks, rng)[:, 0])
        shared = exposure.set_axis(pd.Index([SHARED] * len(exposure), name="unit"))
        return Reading(
            peaks,
            {
                "exposure": shared,
                "units": np.arange(len(peaks)),
                "exceedances": len(peaks),
                "run": 0.0,
            },
        )

    def _posterior_of(self, simulated: Reading) -> ExtremesPosterior:
        if not LEAST_EVENTS <= len(simulated.data) < MAX_ROWS:
            raise InputError("There are too few peaks to fit, or too many.")
        return ExtremesPosterior(self.model, simulated, prior_only=False)

    def _scored_rows(self, test: pd.DataFrame) -> pd.DataFrame:
        model = self.model
        rows = replace(Rows.read(model, test), run=self._state["run"])
        peaks, _ = rows.peaks(model, levels := rows.levels(model), ~np.isnan(rows.y))
        peaks = peaks[np.argsort(rows.order[peaks])]
        found = self._read(
            rows.table.take(rows.order[peaks]), [*model._covariates, model._response]
        )
        found[model._level] = levels[peaks]
        return found

    def _scored(self, rows: pd.DataFrame) -> np.ndarray:
        return np.ones(len(rows), bool)

    def _description(self) -> list[str]:
        passed = self._state["exceedances"]
        clusters = f", from {passed:,} exceedances (extremal index {self.extremal_index:.2f})"
        counts = f"{len(self._data):,} peaks in {self.years:.4g} years"
        return [
            *self.model._equations(),
            counts + (clusters if self.model.decluster else ", not declustered"),
        ]
