"""The problem of stan/gpd.stan: a Poisson number of peaks, with generalised Pareto excesses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pystanevt.backend.programs import program
from pystanevt.extremes.data.observations import Observations
from pystanevt.extremes.problem.base import ExtremesProblem
from pystanevt.extremes.problem.density import EventDensity
from pystanevt.extremes.problem.rows import StandardRows
from pystanevt.inference.draws import Draws


@dataclass(frozen=True)
class GpdDensity(EventDensity):
    """The program's density. ``years`` were observed at each row of the ``rate_columns``."""

    years: np.ndarray
    rate_columns: np.ndarray
    at_peaks: np.ndarray  # the sum of the peaks' own rows of those columns

    def stan_data(self) -> dict[str, Any]:
        return super().stan_data() | {
            "N_times": len(self.years),
            "years": self.years,
            "K_rate": len(self.at_peaks),
            "X_rate": self.rate_columns,
            "peaks_X_rate": self.at_peaks,
        }

    def residuals(self, values: np.ndarray) -> np.ndarray:
        if not self.scale_columns.shape[1]:
            return self.rows.y[:, None].repeat(len(values), axis=1)
        return self.rows.y[:, None] * np.exp(self.scale_columns @ -self.scale_slopes(values))

    def log_likelihood_of(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        total, intensity = self.exact_events(values, residuals)
        return total + self.censored_events(intensity, maxima=False) + self.log_count(values)

    def log_count(self, values: np.ndarray) -> np.ndarray:
        """Return the log probability of the number of peaks, up to a constant."""
        log_rate = values[:, self.table.slices["log_rate"]].T
        return self.at_peaks @ log_rate - self.years @ np.exp(self.rate_columns @ log_rate)


class GpdProblem(ExtremesProblem):
    """Regressions of the log rate of peaks, and of the log scale of their excesses."""

    program = program("gpd")
    density: GpdDensity

    def _density(self, observations: Observations) -> GpdDensity:
        rows = StandardRows.of(self.prepared, self.smoothing, observations.events, None)
        levels, columns, at_peaks = observations.levels, np.ones((1, 1)), np.array([rows.events])
        years = levels.blocks.sum(keepdims=True)
        if rate := self.prepared.linear.get("log_rate"):
            each = rate.columns(levels.frame) @ self.smoothing.rotations["log_rate"]
            columns, which = np.unique(each, axis=0, return_inverse=True)
            years = np.bincount(which, levels.blocks).round(12)
            at_peaks = rows.columns["log_rate"][: rows.events].sum(axis=0)
        if self.prior_only:
            rows, years, at_peaks = rows.emptied(), 0 * years, 0 * at_peaks
        return GpdDensity(rows, self.table, self.smoothing, self.joint, years, columns, at_peaks)

    def _rough_estimates(self) -> tuple[np.ndarray, float, float]:
        rows = self.density.rows
        return np.log([rows.events / self.density.years.sum()]), rows.y[: rows.events].mean(), 0.0

    def _leading_draws(self, blocks: dict[str, np.ndarray], log_scale: Draws) -> Draws:
        if "log_rate" in self.prepared.linear:
            return self._coefficients("log_rate", blocks)
        return Draws({"rate": np.exp(blocks["log_rate"][..., 0])})

    def _reported_log_likelihood(self, values: np.ndarray) -> np.ndarray:
        # As in other tools, it is that of the excesses alone, without their number.
        return super()._reported_log_likelihood(values) - self.density.log_count(values)
