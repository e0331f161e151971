"""The Stan functions of the extreme-value programs in NumPy, for many points at once.

``values`` are the standardised parameters ``(point, parameter)``, and ``free`` are the unbounded
numbers that map to them. Tests hold each density equal to its program.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pystanevt.chunks import chunks
from pystanevt.extremes.distributions.base import log_censored_event
from pystanevt.extremes.distributions.gev import gumbel_variate, log_event
from pystanevt.extremes.problem.joint_priors import JointPriors
from pystanevt.extremes.problem.rows import Smoothing, StandardRows
from pystanevt.inference.parameters import ParameterTable, unbounded, within

_TINY = 1e-12


@dataclass(frozen=True)
class EventDensity(ABC):
    """A posterior density whose events have the GEV's intensity.

    The sampler measures the first parameters from their ``anchor``, in units of the scale.
    """

    rows: StandardRows
    table: ParameterTable
    smoothing: Smoothing
    joint: JointPriors
    anchor: np.ndarray = field(default_factory=lambda: np.empty(0), kw_only=True)

    @abstractmethod
    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return each row's distance from its location, at the central scale: ``(row, point)``."""

    @abstractmethod
    def log_likelihood_of(self, values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return the log likelihood of the sampler's values. The residuals are overwritten."""

    def reparameterised(self, values: np.ndarray, *, for_sampler: bool) -> np.ndarray:
        """Go from the values that the model states to those that the sampler moves, or back."""
        return values

    def stan_data(self) -> dict[str, Any]:
        """Return the data of the Stan program."""
        parts = self.rows, self.table, self.smoothing, self.joint
        return {name: value for part in parts for name, value in part.stan_data().items()}

    def log_posterior(self, free: np.ndarray) -> np.ndarray:
        """Return the log density that the samplers see, up to a constant."""
        total, values = np.empty(len(free)), np.empty((len(free), len(self.table.parameters)))
        with np.errstate(all="ignore"):
            for part in self._chunks(free):
                mapped, log_jacobian, residuals = self._map(free[part])
                total[part] = log_jacobian + self.log_likelihood_of(mapped, residuals)
                values[part] = mapped
            values = self.reparameterised(values, for_sampler=False)
            total += self.table.log_prior(values) + self.joint.log_density(values)
        return np.where(np.isfinite(total), total, -np.inf)

    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        """Return the log likelihood of the standardised rows; -inf out of bounds."""
        with np.errstate(all="ignore"):
            moved = self.reparameterised(values, for_sampler=True)
            parts = (moved[part] for part in self._chunks(values))
            total = np.concatenate([self.log_likelihood_of(v, self.residuals(v)) for v in parts])
        low, high = self.table.bounds
        allowed = ((values >= low) & (values <= high)).all(axis=1) & np.isfinite(total)
        return np.where(allowed, total, -np.inf)

    def constrain(self, free: np.ndarray) -> np.ndarray:
        """Return the values that ``free`` maps to."""
        mapped = np.concatenate([self._map(free[part])[0] for part in self._chunks(free)])
        return self.reparameterised(mapped, for_sampler=False)

    def unconstrain(self, guess: np.ndarray) -> np.ndarray:
        """Return the ``free`` that maps to ``guess``, or to a point near it and within bounds."""
        free = np.zeros((1, len(self.table.free)))
        wanted = self.reparameterised(guess[None], for_sampler=True)[0].copy()
        anchored, scale = slice(len(self.anchor)), np.exp(wanted[self.table.place("log_scale")])
        wanted[anchored] = (wanted[anchored] - self.anchor) / scale

        def choose(at: int, low: Any, high: Any) -> None:
            limits = (float(np.squeeze(limit)) for limit in (low, high))
            free[0, self.table.free.index(at)] = unbounded(wanted[at], *limits)

        self._map(free, choose)
        return free[0]

    @cached_property
    def scale_columns(self) -> np.ndarray:
        """The columns of the log scale, without the ones."""
        return np.ascontiguousarray(self.rows.columns["log_scale"][:, 1:])

    def scale_slopes(self, values: np.ndarray) -> np.ndarray:
        """Return their coefficients, ``(column, point)``."""
        return values[:, self.table.slices["log_scale"]][:, 1:].T

    def exact_events(
        self, values: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the summed log rate of the exact events, and the intensity at every row."""
        log_scale, shape = (values[:, self.table.place(name)] for name in ("log_scale", "shape"))
        exact = self.rows.exact
        variates = gumbel_variate(residuals, shape, np.exp(-log_scale), out=residuals)
        log_scales = len(variates[exact]) * log_scale
        log_scales += self.scale_columns[exact].sum(axis=0) @ self.scale_slopes(values)
        total = log_event(variates[exact].sum(axis=0), log_scales, shape)
        return total, np.exp(np.negative(variates, out=variates), out=variates)

    def censored_events(self, intensity: np.ndarray, *, maxima: bool) -> Any:
        """Return the log likelihood of the censored events, from the intensity at every row."""
        far_bound = self.rows.far_bound
        if not len(far_bound):
            return 0.0
        far = np.vstack([intensity[self.rows.events :], np.zeros(intensity.shape[1])])[far_bound]
        between = self.rows.share[:, None] * (intensity[: len(far_bound)] - far)
        return log_censored_event(between, maxima=maxima).sum(axis=0)

    def _chunks(self, points: np.ndarray) -> Iterator[slice]:
        # Sums run down the rows, and are slow if the points across them are very few.
        return chunks(len(points), min(len(self.rows.y), 1600), 100_000)

    def _map(
        self, free: np.ndarray, before: Callable[[int, Any, Any], None] | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sampler's values, the log Jacobian and the residuals.

        ``before`` is told each parameter's place and limits, just before it is mapped.
        """
        table, smoothing, (low, high) = self.table, self.smoothing, self.table.bounds
        values, log_jacobian = np.tile(low[:, None], len(free)).T, np.zeros(len(free))
        scale_at, shape_at = table.place("log_scale"), table.place("shape")

        def place(at: int, least: Any = None, most: Any = None) -> None:
            if at in table.free:
                least = low[at] if least is None else np.maximum(low[at], least)
                most = high[at] if most is None else np.minimum(high[at], most)
                if before:
                    before(at, least, most)
                values[:, at], change = within(free[:, table.free.index(at)], least, most)
                log_jacobian[:] += change

        for at in table.free:
            if at not in (scale_at, shape_at):
                place(at)
        log_jacobian += smoothing.apply(values)
        if count := len(self.anchor):
            place(scale_at)  # it has no bounds, so this adds no Jacobian
            values[:, :count] = self.anchor + np.exp(values[:, [scale_at]]) * values[:, :count]
            log_jacobian += count * values[:, scale_at]
        residuals = self.residuals(values)
        above = residuals[: self.rows.events].max(axis=0, initial=_TINY)
        below = -residuals[self.rows.exact.start :].min(axis=0, initial=-_TINY)
        if len(residuals) and not low[shape_at] <= 0 <= high[shape_at] and scale_at in table.free:
            place(shape_at)
            shape = values[:, shape_at]
            place(scale_at, np.log(np.maximum(shape * below, -shape * above)))
        else:
            place(scale_at)
            scale = np.exp(values[:, scale_at])
            place(shape_at, -scale / above, scale / below)
        return values, log_jacobian, residuals
