"""The distribution that each posterior draw gives to each row of covariates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.chunks import chunks
from pystanevt.extremes.data.observations import UnpassedLevels
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.distributions.floored import Floored
from pystanevt.extremes.distributions.gev import Gev
from pystanevt.extremes.distributions.gpd import Gpd
from pystanevt.formula.covariates import distinct_rows
from pystanevt.formula.design import Design
from pystanevt.formula.smooths.bends import Bends
from pystanevt.formula.terms import covariates_of
from pystanevt.predictive.mixtures import tabulate

# Returns the distributions of a slice of the rows for which it was made.
Builder = Callable[[slice], Distribution]
Threshold = float | str  # one level, or the column that holds each row's


@dataclass(frozen=True)
class Regression(ABC):
    """Designs, and draws whose last axis is the sample. Distributions are made a few at a time."""

    distribution: type[Distribution]
    designs: dict[str, Design]
    draws: dict[str, np.ndarray]
    sign: int
    bends: dict[str, list[Bends]] = field(default_factory=dict, kw_only=True)

    @abstractmethod
    def builder(self, rows: pd.DataFrame) -> Builder:
        """Work out the columns of some complete rows."""

    @property
    def covariates(self) -> list[str]:
        """The columns that the distributions depend on."""
        return covariates_of(*(design.formula for design in self.designs.values()))

    @property
    def size(self) -> int:
        """The number of draws."""
        return len(self.draws["shape"])

    def take(self, samples: Any) -> Self:
        """Return the regression for some draws only."""
        draws = {name: values[..., samples] for name, values in self.draws.items()}
        bends = {name: [one.take(samples) for one in each] for name, each in self.bends.items()}
        inner: dict[str, Any] = {
            name: part.take(samples)
            for name, part in vars(self).items()
            if isinstance(part, Regression)
        }
        return replace(self, draws=draws, bends=bends, **inner)

    def thinned(self, about: int) -> Self:
        """Return the regression for about so many draws, or all if there are fewer."""
        return self.take(slice(None, None, max(1, self.size // about)))

    def at(self, rows: pd.DataFrame) -> Distribution:
        """Return the distributions of a few complete rows."""
        return self.builder(rows)(slice(None))

    def parts(self, rows: pd.DataFrame) -> Iterator[tuple[np.ndarray, Distribution]]:
        """Yield the places and the distributions of the complete rows."""
        places = np.flatnonzero(rows[self.covariates].notna().all(axis=1))
        build = self.builder(rows.iloc[places])
        return ((places[part], build(part)) for part in chunks(len(places), self.size, 50_000))

    def apply(
        self, rows: pd.DataFrame, width: int, compute: Callable[[Distribution, np.ndarray], Any]
    ) -> np.ndarray:
        """Return ``compute(distributions, places)`` as ``(row, width)``; NaN if incomplete."""
        return tabulate(self.parts(rows), (len(rows), width), compute)

    def apply_distinct(
        self, rows: pd.DataFrame, width: int, compute: Callable[[Distribution], Any]
    ) -> np.ndarray:
        """As `apply`, for a result that depends on the covariates alone: once for equal rows."""
        first, back = distinct_rows(rows[self.covariates])
        return self.apply(rows.iloc[first], width, lambda found, _: compute(found))[back]

    def intensity(self, levels: UnpassedLevels) -> np.ndarray:
        """Return the events expected beyond unpassed levels in a block: ``(level, sample)``."""
        return self.at(levels.frame).intensity(levels.level[:, None])

    def _linear(self, label: str, rows: pd.DataFrame) -> Callable[[slice], np.ndarray]:
        """Work out the columns of one linear predictor, with its smooths' bends past the data."""
        columns, coefficients = self.designs[label].full_matrix(rows), self.draws[label]
        for bends in self.bends.get(label, ()):
            for places, further, steps in bends.terms(rows):
                padded = np.zeros((len(rows), further.shape[1]))
                padded[places] = further
                columns = np.hstack([columns, padded])
                coefficients = np.vstack([coefficients, steps])
        return lambda part: columns[part] @ coefficients

    def _scale(self, rows: pd.DataFrame) -> Callable[[slice], np.ndarray]:
        coefficients = self.draws["log_scale"]
        if len(coefficients) == 1:  # one row, which broadcasts
            constant = np.exp(coefficients)
            return lambda part: constant
        log_scale = self._linear("log_scale", rows)
        return lambda part: np.exp(log_scale(part))


@dataclass(frozen=True)
class LocationScale(Regression):
    """A location and a log scale that are linear, or with ``fixed_dispersion`` in proportion."""

    fixed_dispersion: bool = False

    def builder(self, rows: pd.DataFrame) -> Builder:
        location_of, scale_of = self._linear("location", rows), self._scale(rows)

        def build(part: slice) -> Distribution:
            location, scale = location_of(part), scale_of(part)
            if self.fixed_dispersion:
                location = location * (scale / np.exp(self.draws["log_scale"][:1]))
            return self.distribution(location, scale, self.draws["shape"], self.sign)

        return build


@dataclass(frozen=True)
class OnFloor(Regression):
    """The regression ``free``, whose values cannot go below a floor."""

    free: Regression
    least: float

    @classmethod
    def of(cls, free: Regression, floor: float) -> Self:
        """Put a floor under a regression. If no value reached it, it has no chance of its own."""
        draws = {"at_floor": np.zeros(free.size)} | free.draws
        return cls(Floored, free.designs, draws, free.sign, free, floor)

    def builder(self, rows: pd.DataFrame) -> Builder:
        free_of, at_floor = self.free.builder(rows), self.draws["at_floor"]

        def build(part: slice) -> Distribution:
            free = free_of(part)
            parameters = free.location, free.scale, free.shape, free.sign
            return Floored(*parameters, free=free, floor=self.least, at_floor=at_floor)

        return build


@dataclass(frozen=True)
class PoissonGpd(Regression):
    """The GEV of the yearly extreme, when peaks over a threshold come at a ``rate``."""

    threshold: Threshold

    @property
    def covariates(self) -> list[str]:
        return _with_threshold(super().covariates, self.threshold)

    def builder(self, rows: pd.DataFrame) -> Builder:
        given, rate_of = self.at_any_rate(rows), self.rate(rows)
        return lambda part: given(part, rate_of(part))

    def at_any_rate(self, rows: pd.DataFrame) -> Callable[[slice, np.ndarray], Distribution]:
        """As `builder`, for peaks of these rows' sizes that come at a given rate."""
        thresholds, scale_of = _thresholds(rows, self.threshold), self._scale(rows)
        shape = self.draws["shape"]

        def build(part: slice, rate: np.ndarray) -> Distribution:
            one_peak = Gev(thresholds[part], scale_of(part), shape, self.sign)
            return Gev(one_peak.value(np.log(rate)), one_peak.scale * rate**shape, shape, self.sign)

        return build

    def intensity(self, levels: UnpassedLevels) -> np.ndarray:
        return np.broadcast_to(self.rate(levels.frame)(slice(None)), (len(levels), self.size))

    def rate(self, rows: pd.DataFrame) -> Callable[[slice], np.ndarray]:
        """Work out how many peaks come in a year, for slices of some rows."""
        if "rate" in self.draws:
            return lambda part: self.draws["rate"]
        log_rate = self._linear("log_rate", rows)
        return lambda part: np.exp(log_rate(part))


@dataclass(frozen=True)
class PeakSizes(Regression):
    """The distribution of a peak that has passed the threshold, given that of the ``yearly``."""

    yearly: Regression
    threshold: Threshold

    @property
    def covariates(self) -> list[str]:
        return _with_threshold(self.yearly.covariates, self.threshold)

    def builder(self, rows: pd.DataFrame) -> Builder:
        yearly, thresholds = self.yearly.builder(rows), _thresholds(rows, self.threshold)
        return lambda part: Gpd.beyond(yearly(part), thresholds[part])


def _with_threshold(covariates: list[str], threshold: Threshold) -> list[str]:
    names = [*covariates, threshold] if isinstance(threshold, str) else covariates
    return list(dict.fromkeys(names))


def _thresholds(rows: pd.DataFrame, threshold: Threshold) -> np.ndarray:
    if isinstance(threshold, str):
        return rows[[threshold]].to_numpy()
    return np.full((len(rows), 1), threshold)
