"""The problem of stan/gev_floor.stan: block extremes of which some lie on a floor."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pystanevt.backend.programs import program
from pystanevt.extremes.data.observations import Observations, UnpassedLevels
from pystanevt.extremes.distributions.gev import gumbel_variate
from pystanevt.extremes.problem.gev import GevDensity, GevProblem
from pystanevt.extremes.problem.rows import StandardRows
from pystanevt.inference.draws import Draws
from pystanevt.inference.mle import Likelihood
from pystanevt.inference.mode import find_mode


@dataclass(frozen=True)
class FloorDensity(GevDensity):
    """The program's density. ``low`` has the levels at or below which some blocks lay."""

    low: GevDensity
    minima: bool
    blocks_above: float  # those known to lie above the floor

    def stan_data(self) -> dict[str, Any]:
        rows = self.low.rows
        return super().stan_data() | {
            "N_low": len(rows.y),
            "low_y": rows.y,
            "low_blocks": rows.blocks,
            "low_X_location": rows.columns["location"],
            "low_X_scale": rows.columns["log_scale"][:, 1:],
            "minima": int(self.minima),
            "blocks_above": self.blocks_above,
        }

    def log_likelihood_of(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        names = "at_floor", "log_scale", "shape"
        at_floor, log_scale, shape = (values[:, self.table.place(name)] for name in names)
        variates = gumbel_variate(self.low.residuals(values), shape, np.exp(-log_scale))
        unpassed = np.exp(-np.exp(-variates))
        below = 1 - unpassed if self.minima else unpassed
        total = self.low.rows.blocks @ np.log(at_floor + (1 - at_floor) * below)
        total += self.blocks_above * np.log1p(-at_floor)
        return total + super().log_likelihood_of(values, residuals)


class FloorProblem(GevProblem):
    """A GEV regression that is censored at a floor, with a further chance of lying on it."""

    program = program("gev_floor")

    def _density(self, observations: Observations) -> FloorDensity:
        events, levels = observations.events, observations.levels
        minima, none = self.prepared.settings.sign < 0, slice(0)
        if minima:  # the floor is the most extreme value, so the low blocks are events
            low = events.take(np.isinf(events.far))
            lows = UnpassedLevels(low.frame, low.unit, low.near, np.ones(len(low)))
            events = events.take(np.isfinite(events.far))
        else:
            lows, levels = levels, levels.take(none)
        above = super()._density(replace(observations, events=events, levels=levels))
        rows = StandardRows.of(self.prepared, self.smoothing, events.take(none), lows)
        count = len(events) + levels.blocks.sum()
        if self.prior_only:
            rows, count = rows.emptied(), 0
        low_rows = replace(above, rows=rows)
        return FloorDensity(**vars(above), low=low_rows, minima=minima, blocks_above=float(count))

    def likelihood(self) -> Likelihood:
        # The maximum often lies at at_floor = 0, where a search in all directions cannot settle.
        whole, place = super().likelihood(), self.table.place("at_floor")
        start = self.density.constrain(self.mode.centre[None])[0]
        others = [at for at in self.table.free if at != place]
        start[place] = 0
        if place not in self.table.free or np.isinf(self.density.log_likelihood(start[None])[0]):
            return whole
        at_zero = self._likelihood(start, others)
        start[others] = find_mode(at_zero.log_likelihood, at_zero.guess, step=1e-3)[0].centre
        points = np.array([start, start])
        points[1, place] = 1e-6
        return whole if np.diff(self.density.log_likelihood(points))[0] > 0 else at_zero

    def report(self, values: np.ndarray) -> Draws:
        draws = super().report(values)
        at_floor = {"at_floor": values[..., self.table.place("at_floor")].copy()}
        return replace(draws, parameters=draws.parameters | at_floor)
