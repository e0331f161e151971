"""The problem of stan/gev.stan: block maxima, the r largest values, and point processes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.backend.programs import program
from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import Observations
from pystanevt.extremes.distributions.gev import l_moment_estimates, standard_value
from pystanevt.extremes.problem.base import ExtremesProblem
from pystanevt.extremes.problem.density import EventDensity
from pystanevt.extremes.problem.rows import StandardRows
from pystanevt.inference.draws import Draws


@dataclass(frozen=True)
class GevDensity(EventDensity):
    """The program's density. Its data block explains the fields."""

    maxima: bool
    zero: float | None  # only with a fixed dispersion
    log_blocks: float

    def stan_data(self) -> dict[str, Any]:
        return super().stan_data() | {
            "blocks": self.rows.blocks,
            "maxima": int(self.maxima),
            "K_location": self.rows.columns["location"].shape[1],
            "X_location": self.rows.columns["location"],
            "fixed_dispersion": int(self.zero is not None),
            "zero": self.zero or 0.0,
            "log_blocks": self.log_blocks,
            "N_anchored": len(self.anchor),
            "anchor": self.anchor,
        }

    def residuals(self, values: np.ndarray) -> np.ndarray:
        location = values[:, self.table.slices["location"]].T
        residuals = self._y_and_columns @ np.vstack([np.ones(len(values)), location])
        if not self.scale_columns.shape[1]:
            return residuals
        factor = np.exp(self.scale_columns @ -self.scale_slopes(values))
        if self.zero is None:
            return residuals * factor
        return (self.rows.y[:, None] - self.zero) * factor + (self.zero - location[0])

    def log_likelihood_of(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        total, intensity = self.exact_events(values, residuals)
        if self.maxima:
            total -= intensity[self.rows.exact].sum(axis=0)
        if len(self.rows.blocks):
            total -= np.exp(self.log_blocks) * self.rows.blocks @ intensity[self.rows.events :]
        return total + self.censored_events(intensity, maxima=self.maxima)

    def reparameterised(self, values: np.ndarray, *, for_sampler: bool) -> np.ndarray:
        if not self.log_blocks:
            return values
        location, log_scale, shape = map(self.table.place, ("location", "log_scale", "shape"))
        log_blocks, moved = -self.log_blocks if for_sampler else self.log_blocks, values.copy()
        rise = standard_value(log_blocks, values[:, shape])
        moved[:, location] += np.exp(values[:, log_scale]) * rise
        moved[:, log_scale] += values[:, shape] * log_blocks
        return moved

    @cached_property
    def _y_and_columns(self) -> np.ndarray:
        return np.column_stack([self.rows.y, -self.rows.columns["location"]])


class GevProblem(ExtremesProblem):
    """A regression of the location and the log scale of a block's extreme."""

    program = program("gev")

    def _density(self, observations: Observations) -> GevDensity:
        prepared, maxima = self.prepared, observations.maxima
        rows = StandardRows.of(prepared, self.smoothing, observations.events, observations.levels)
        if rows.columns["location"].shape[1] > 1:
            y, x = rows.y[: rows.events], self._unpenalised(rows)[: rows.events]
            if np.std(y - x @ np.linalg.lstsq(x, y)[0]) < 1e-10:
                raise InputError("The covariates give the response exactly, so it has no scale.")
        # Another block length keeps the model's form only if location and scale move together.
        proportional = prepared.settings.fixed_dispersion
        centres = [self.table.place(label) for label in prepared.linear]
        movable = np.isinf(self.table.bounds[:, centres]).all()
        movable &= proportional or not prepared.settings.varies("log_scale")
        log_blocks = 0.0
        if movable and not (maxima or self.prior_only):
            log_blocks = float(np.log(rows.events / rows.blocks.sum()))
        zero = -prepared.origin / prepared.linear["location"].unit if proportional else None
        rows = rows.emptied() if self.prior_only else rows
        return GevDensity(rows, self.table, self.smoothing, self.joint, maxima, zero, log_blocks)

    def _anchor(self) -> np.ndarray:
        prepared, (low, high) = self.prepared, self.table.bounds
        of_data_alone = prepared.settings.prior.keys() <= {"shape", "at_floor"}
        if self.prior_only or not (of_data_alone and prepared.sample.observations.maxima):
            return np.empty(0)
        # A shape that is held away from zero bounds the scale, by way of the location.
        return self._rough_estimates()[0] if low[-1] <= 0 <= high[-1] else np.empty(0)

    def _rough_estimates(self) -> tuple[np.ndarray, float, float]:
        rows = self.density.rows
        y, levels = np.split(rows.y, [rows.events])
        x, at_levels = np.split(self._unpenalised(rows), [rows.events])
        if self.prepared.sample.observations.maxima:
            location = _robust_regression(x, y)
            centre, scale, shape = l_moment_estimates(y - x @ location)
            location[0] += centre
            return location, scale, shape
        # Exponential excesses over the unpassed levels, at the rate that was seen.
        root = np.sqrt(rows.blocks)
        location = np.linalg.lstsq(at_levels * root[:, None], levels * root)[0]
        scale = max(np.mean(y - x @ location), y.std() / 4)
        location[0] += scale * np.log(rows.events / rows.blocks.sum())
        return location, scale, 0.0

    def _leading_draws(self, blocks: dict[str, np.ndarray], log_scale: Draws) -> Draws:
        location = self._coefficients("location", blocks)
        prepared, logs = self.prepared, log_scale.parameters
        if prepared.settings.fixed_dispersion and prepared.linear["log_scale"].design.names:
            to_zero = np.exp(logs["log_scale[Intercept]"] - logs["log_scale[centre]"])
            location.parameters["location[Intercept]"] = (
                location.parameters["location[centre]"] * to_zero
            )
        return location

    def _unpenalised(self, rows: StandardRows) -> np.ndarray:
        return rows.columns["location"][:, : len(self.prepared.linear["location"].parameters)]


def _robust_regression(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit the slopes with the largest residuals clipped, since a record would drag them about."""
    solver = np.linalg.pinv(x)
    slopes = solver @ y
    for _ in range(3):
        residuals = y - x @ slopes
        low, high = np.sort(residuals)[[len(y) // 20, -1 - len(y) // 10]]
        slopes += solver @ np.clip(residuals, low, high)
    return slopes
