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
    """The program's density, for so many observed ``years``."""

    years: float

    def stan_data(self) -> dict[str, Any]:
        return super().stan_data() | {"years": self.years}

    def residuals(self, values: np.ndarray) -> np.ndarray:
        if not self.scale_columns.shape[1]:
            return self.rows.y[:, None].repeat(len(values), axis=1)
        return self.rows.y[:, None] * np.exp(self.scale_columns @ -self.scale_slopes(values))

    def log_likelihood_of(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        total, intensity = self.exact_events(values, residuals)
        return total + self.censored_events(intensity, maxima=False) + self.log_count(values)

    def log_count(self, values: np.ndarray) -> np.ndarray:
        """Return the log probability of the number of peaks, up to a constant."""
        log_rate = values[:, self.table.place("log_rate")]
        return self.rows.events * log_rate - self.years * np.exp(log_rate)


class GpdProblem(ExtremesProblem):
    """A rate of peaks, and a regression of the log scale of their excesses."""

    program = program("gpd")
    density: GpdDensity

    def _density(self, observations: Observations) -> GpdDensity:
        rows = StandardRows.of(self.prepared, self.smoothing, observations.events, None)
        years = float(observations.levels.blocks.sum())
        if self.prior_only:
            rows, years = rows.emptied(), 0.0
        return GpdDensity(rows, self.table, self.smoothing, self.joint, years)

    def _rough_estimates(self) -> tuple[np.ndarray, float, float]:
        rows = self.density.rows
        return np.log([rows.events / self.density.years]), rows.y[: rows.events].mean(), 0.0

    def _leading_draws(self, blocks: dict[str, np.ndarray], log_scale: Draws) -> Draws:
        return Draws({"rate": np.exp(blocks["log_rate"][..., 0])})

    def _reported_log_likelihood(self, values: np.ndarray) -> np.ndarray:
        # As in other tools, it is that of the excesses alone, without their number.
        return super()._reported_log_likelihood(values) - self.density.log_count(values)
