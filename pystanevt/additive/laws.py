"""The normal distribution that each posterior draw gives to each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.additive.neighbours import Neighbours, Side
from pystanevt.additive.process import Gaussian, between, correlation
from pystanevt.core import mixtures
from pystanevt.core.chunks import chunks
from pystanevt.formula.design import Design

NUMBERS_AT_ONCE = 200_000
# Under this share of the variance, the mean's departure from a normal law cannot be seen.
_WELL_KNOWN = 0.02


@dataclass(frozen=True)
class Laws:
    """A fit's design and draws. ``group_sds`` are those of random intercepts, by column."""

    design: Design
    response: str
    coefficients: np.ndarray
    sigma: np.ndarray
    rho: np.ndarray
    group_sds: dict[str, np.ndarray]

    def take(self, samples: Any) -> Self:
        """Return the laws of some draws only."""
        return replace(
            self,
            coefficients=self.coefficients[:, samples],
            sigma=self.sigma[samples],
            rho=self.rho[samples],
            group_sds={name: sds[samples] for name, sds in self.group_sds.items()},
        )

    def means(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the mean ``(row, sample)`` of complete rows. A new group's intercept is 0."""
        result = np.empty((len(rows), len(self.sigma)))
        for part in chunks(len(rows), self.design.width, NUMBERS_AT_ONCE):
            np.matmul(self.design.full_matrix(rows.iloc[part]), self.coefficients, out=result[part])
        return result

    def new_groups(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each random intercept, number the rows' new groups from 0; others are negative."""
        return {
            name: rows[name].array.codes.astype(np.int64) - len(self.design.levels[name])
            for name in self.group_sds
        }

    def moments(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean and variance of the curve at complete rows."""
        mean, variance = np.empty((2, len(rows)))
        centre, root = self._coefficient_moments
        for part in chunks(len(rows), self.design.width, NUMBERS_AT_ONCE):
            columns = self.design.full_matrix(rows.iloc[part])
            spread = columns @ root
            mean[part], variance[part] = columns @ centre, np.einsum("ij,ij->i", spread, spread)
        for name, groups in self.new_groups(rows).items():
            variance += (groups >= 0) * np.mean(self.group_sds[name] ** 2)
        return mean, variance

    def of(
        self,
        rows: pd.DataFrame,
        places: np.ndarray,
        *,
        noise: bool,
        given: Neighbours | None = None,
    ) -> Iterator[tuple[np.ndarray, Gaussian]]:
        """Yield the laws of the complete rows at ``places``, a few rows at a time."""
        for part in chunks(len(places), len(self.sigma), NUMBERS_AT_ONCE):
            chosen = places[part]
            few = rows.take(chosen)
            mean, variance = self.means(few), noise * self.sigma[None] ** 2
            if given:
                pull, share = self.pull(given, chosen)
                mean, variance = mean + pull, variance * share
            for name, groups in self.new_groups(few).items():
                variance = variance + (groups[:, None] >= 0) * self.group_sds[name] ** 2
            yield chosen, Gaussian(mean, np.sqrt(variance))

    def pull(
        self, given: Neighbours, places: np.ndarray, less: tuple[Any, Any] = (0, 0)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what the neighbours' errors add to some rows, and the share of variance left."""
        sides = given.before, given.after
        *weights, share = between(*(correlation(self.rho, side.steps[places]) for side in sides))
        errors = (
            self._errors(given, side, places) - offset
            for side, offset in zip(sides, less, strict=True)
        )
        return weights[0] * next(errors) + weights[1] * next(errors), share

    def quantiles(
        self,
        rows: pd.DataFrame,
        probabilities: np.ndarray,
        *,
        noise: bool,
        given: Neighbours | None,
    ) -> np.ndarray:
        """Return each complete row's mean, then its quantiles."""
        result, places = np.empty((len(rows), 1 + len(probabilities))), np.arange(len(rows))
        if noise and not given:
            mean, variance = self.moments(rows)
            share = variance / np.mean(self.sigma**2)
            errors = Gaussian(np.zeros((1, len(self.sigma))), self.sigma[None])
            offsets = np.append(0, mixtures.quantiles(errors, probabilities))
            result[:] = mean[:, None] + np.sqrt(1 + share)[:, None] * offsets
            places = places[share > _WELL_KNOWN]
        for chosen, law in self.of(rows, places, noise=noise, given=given):
            result[chosen, 0] = law.mean.mean(axis=1)
            spread = np.broadcast_to(law.scale.min(axis=1) > 0, len(chosen))
            if not spread.all():
                result[chosen, 1:] = mixtures.draw_quantiles(law.mean, probabilities)
            if spread.any():
                wide = law if spread.all() else Gaussian(law.mean[spread], law.scale[spread])
                result[chosen[spread], 1:] = mixtures.quantiles(wide, probabilities)
        return result

    @cached_property
    def _coefficient_moments(self) -> tuple[np.ndarray, np.ndarray]:
        centre = self.coefficients.mean(axis=1)
        root: Any = np.linalg.qr(self.coefficients.T - centre, mode="r")
        return centre, root.T / np.sqrt(len(self.sigma))

    def _errors(self, given: Neighbours, side: Side, places: np.ndarray) -> np.ndarray:
        errors = np.zeros((len(places), len(self.sigma)))
        for asked, rows in given.rows(side.place[places]):
            errors[asked] = rows[self.response].to_numpy()[:, None] - self.means(rows)
        return errors


def simultaneous_multiple(deviations: Iterator[np.ndarray], interval: float) -> float:
    """Return how many sds wide a band must be to hold whole curves; each part is (row, sample)."""
    largest = 0.0
    for part in deviations:
        centred = part - part.mean(axis=1, keepdims=True)
        sd = np.maximum(centred.std(axis=1, keepdims=True), 1e-300)
        largest = np.maximum(largest, np.abs(centred / sd).max(axis=0))
    return float(np.quantile(largest, interval))
