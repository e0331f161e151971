"""The normal distribution that each posterior draw gives to each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.additive.predictor.neighbours import Neighbours
from pystanevt.chunks import chunks
from pystanevt.formula.design import Design
from pystanevt.formula.smooths.bends import Bends
from pystanevt.inputs.columns import label_codes
from pystanevt.predictive import mixtures

NUMBERS_AT_ONCE = 200_000
# Under this share of the variance, the mean's departure from a normal distribution cannot be seen.
_WELL_KNOWN = 0.02


@dataclass(frozen=True)
class Gaussian:
    """Normal distributions ``(row, sample)``."""

    mean: np.ndarray
    scale: np.ndarray

    def take(self, samples: Any) -> Self:
        """Return the distributions of some draws only."""
        return type(self)(self.mean[:, samples], self.scale[:, samples])

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        """Return the log density."""
        return -0.5 * ((x - self.mean) / self.scale) ** 2 - np.log(np.sqrt(2 * np.pi) * self.scale)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distribution function and the density."""
        z = (x - self.mean) / self.scale
        return scipy.special.ndtr(z), np.exp(-0.5 * z * z) / (np.sqrt(2 * np.pi) * self.scale)

    def quantile(self, probability: Any) -> np.ndarray:
        """Return the value below which ``probability`` lies."""
        return self.mean + self.scale * scipy.special.ndtri(probability)


@dataclass(frozen=True)
class Regression:
    """A fit's design and draws. ``group_sds`` are those of random intercepts, by column."""

    design: Design
    coefficients: np.ndarray
    group_sds: dict[str, np.ndarray]
    errors: ErrorProcess
    bends: tuple[Bends, ...]

    @property
    def size(self) -> int:
        """The number of draws."""
        return self.coefficients.shape[1]

    def take(self, samples: Any) -> Self:
        """Return the regression for some draws only."""
        sds = {name: values[samples] for name, values in self.group_sds.items()}
        coefficients, errors = self.coefficients[:, samples], self.errors.take(samples)
        bends = tuple(each.take(samples) for each in self.bends)
        return type(self)(self.design, coefficients, sds, errors, bends)

    def means(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the mean ``(row, sample)`` of complete rows. A new group's intercept is 0."""
        result = np.empty((len(rows), self.size))
        for part in chunks(len(rows), self.design.width, NUMBERS_AT_ONCE):
            few = rows.iloc[part]
            np.matmul(self.design.full_matrix(few), self.coefficients, out=result[part])
            for bends in self.bends:
                bends.add_to(result[part], few)
        return result

    def new_groups(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each random intercept, number the rows' new groups from 0; others are negative."""
        levels = self.design.levels
        return {g: label_codes(rows[g]).astype(int) - len(levels[g]) for g in self.group_sds}

    def moments(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and variance of the curve at complete rows."""
        mean, variance = np.empty((2, len(rows)))
        centre, root = self._coefficient_moments
        beyond = np.zeros(len(rows), bool)
        for part in chunks(len(rows), self.design.width, NUMBERS_AT_ONCE):
            columns = self.design.full_matrix(rows.iloc[part])
            spread = columns @ root
            mean[part], variance[part] = columns @ centre, np.einsum("ij,ij->i", spread, spread)
            for bends in self.bends:
                for places, _ in bends.basis.beyond(rows.iloc[part]):
                    beyond[part][places] = True
        outside = np.flatnonzero(beyond)
        for part in chunks(len(outside), self.size, NUMBERS_AT_ONCE):
            curves = self.means(rows.take(outside[part]))
            mean[outside[part]], variance[outside[part]] = curves.mean(axis=1), curves.var(axis=1)
        for name, groups in self.new_groups(rows).items():
            variance += (groups >= 0) * np.mean(self.group_sds[name] ** 2)
        return mean, variance

    def parts(
        self,
        rows: pd.DataFrame,
        places: np.ndarray,
        *,
        with_errors: bool,
        given: Neighbours | None = None,
    ) -> Iterator[tuple[np.ndarray, Gaussian]]:
        """Yield the distributions of the complete rows at ``places``, a few rows at a time."""
        for part in chunks(len(places), self.size, NUMBERS_AT_ONCE):
            few = rows.take(places[part])
            mean, variance = self.means(few), with_errors * self.errors.sd[None] ** 2
            if given:
                shift, variance = self.conditional(given.of(places[part]))
                mean += shift
            for name, groups in self.new_groups(few).items():
                variance = variance + (groups[:, None] >= 0) * self.group_sds[name] ** 2
            yield places[part], Gaussian(mean, np.sqrt(variance))

    def conditional(
        self, given: Neighbours, less: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the variance of each row's error, given its neighbours' errors.

        ``less`` ``(neighbour, row, sample)`` is first taken from those.
        """
        weights, variance = self.errors.conditional(list(given.offsets))
        shift = np.zeros((given.places.shape[1], self.size))
        for at, (places, weight) in enumerate(zip(given.places, weights, strict=True)):
            known = np.zeros_like(shift) if less is None else -less[at]
            for asked, rows in given.rows(places):
                known[asked] += rows[[self.design.formula.response]].to_numpy() - self.means(rows)
            shift += weight * known
        return shift, variance

    def quantiles(
        self,
        rows: pd.DataFrame,
        probabilities: np.ndarray,
        *,
        with_errors: bool,
        given: Neighbours | None,
    ) -> np.ndarray:
        """Return each complete row's mean, then its quantiles."""
        result, places = np.empty((len(rows), 1 + len(probabilities))), np.arange(len(rows))
        if with_errors and not given:
            # Where the curve is well known, the errors' own quantiles need only be widened.
            mean, variance = self.moments(rows)
            share = variance / np.mean(self.errors.sd**2)
            errors = Gaussian(np.zeros((1, self.size)), self.errors.sd[None])
            offsets = np.append(0, mixtures.quantiles(errors, probabilities))
            result[:] = mean[:, None] + np.sqrt(1 + share)[:, None] * offsets
            places = places[share > _WELL_KNOWN]
        for chosen, normal in self.parts(rows, places, with_errors=with_errors, given=given):
            result[chosen, 0] = normal.mean.mean(axis=1)
            spread = np.broadcast_to(normal.scale.min(axis=1) > 0, len(chosen))
            if not spread.all():
                result[chosen, 1:] = mixtures.draw_quantiles(normal.mean, probabilities)
            if spread.any():
                wide = (
                    normal if spread.all() else Gaussian(normal.mean[spread], normal.scale[spread])
                )
                result[chosen[spread], 1:] = mixtures.quantiles(wide, probabilities)
        return result

    @cached_property
    def _coefficient_moments(self) -> tuple[np.ndarray, np.ndarray]:
        centre = self.coefficients.mean(axis=1)
        root: Any = np.linalg.qr(self.coefficients.T - centre, mode="r")
        return centre, root.T / np.sqrt(self.size)


def simultaneous_multiple(deviations: Iterator[np.ndarray], interval: float) -> float:
    """Return how many sds wide a band must be to hold whole curves; each part is (row, sample)."""
    largest = 0.0
    for part in deviations:
        centred = part - part.mean(axis=1, keepdims=True)
        sd = np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
        largest = np.maximum(largest, np.abs(centred / sd).max(axis=0))
    return float(np.quantile(largest, interval))


def widened(pointwise: pd.DataFrame, mean: np.ndarray, reach: np.ndarray) -> pd.DataFrame:
    """Return a simultaneous band. On the long side of a skewed posterior it keeps the old end."""
    lower = np.minimum(pointwise["lower"].to_numpy(), mean - reach)
    return pointwise.assign(
        lower=lower, upper=np.maximum(pointwise["upper"].to_numpy(), mean + reach)
    )
