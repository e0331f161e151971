"""Covariates that vary within the year, and the regression that integrates over them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.extremes.data.observations import Sample
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.distributions.seasons import AllSeasons
from pystanevt.extremes.predictor.regression import Builder, Regression
from pystanevt.formula.covariates import distinct_rows, in_value_order
from pystanevt.formula.factors import columns_of
from pystanevt.formula.terms import Formula
from pystanevt.inputs.columns import label_codes

_MOST_SEASONS = 60


@dataclass(frozen=True)
class Seasonal:
    """The covariates that the answer for a whole year integrates over.

    ``dates`` are those among them that count years, and enter only through cycles. A date that has
    a trend as well is ``mixed``: it can be neither left out nor held for a whole year.
    """

    names: list[str]
    dates: list[str]
    mixed: list[str]

    @classmethod
    def of(cls, sample: Sample, covariates: list[str], formulas: Collection[Formula]) -> Self:
        """Find those that vary more within the years than between them, and dates with cycles."""
        found, (frame, time, years) = cls([], [], []), sample.time_observed()
        which = np.unique(years, return_inverse=True)[1]
        totals = np.bincount(which, time)
        # Rows that share the time, as several sites do, are not its seasons.
        if np.isnan(years).any() or totals.max() > 1.5:
            return found
        for name in filter(frame.__contains__, covariates):
            column = frame[name]
            x = column.to_numpy() if column.dtype.kind == "f" else label_codes(column).astype(float)
            yearly = np.bincount(which, time * x) / np.maximum(totals, 1e-300)
            within, cyclic = x - yearly[which], _cyclic_uses(name, formulas)
            if np.ptp(x) and time @ within**2 > time @ (x - np.average(x, weights=time)) ** 2 / 2:
                found.names.append(name)
            elif any(cyclic) and np.ptp(within) > 0.05:
                in_years = all(cyclic) and np.abs(within).max() < 1
                for names in (found.names, found.dates) if in_years else (found.mixed,):
                    names.append(name)
        return found


def _cyclic_uses(name: str, formulas: Collection[Formula]) -> list[bool]:
    """Say of each term that reads a column whether it is a cycle."""
    factors = [factor for formula in formulas for term in formula.terms for factor in term]
    smooths = [smooth for formula in formulas for smooth in formula.smooths]
    waves = [f.source.startswith(("sin(", "cos(")) for f in factors if name in columns_of([f])]
    return waves + [0 < (s.period or 0) <= 1.01 for s in smooths if name in columns_of(s.factors)]


@dataclass(frozen=True)
class OverSeasons(Regression):
    """The regression ``within`` the year, integrated over rows of ``seasons`` with their shares."""

    within: Regression
    seasons: pd.DataFrame
    shares: np.ndarray

    @classmethod
    def of(cls, within: Regression, sample: Sample, names: list[str], dates: list[str]) -> Self:
        """Integrate over the named covariates, as they were observed."""
        frame, time, _ = sample.time_observed()
        # The same day of every year is one season.
        frame = frame.assign(**{name: frame[name].min() // 1 + frame[name] % 1 for name in dates})
        first, which = distinct_rows(frame[names])
        seasons, shares = frame[names].iloc[first], np.bincount(which, time) / time.sum()
        if len(seasons) > _MOST_SEASONS:
            # Each part's middle row stands for it. Parts are narrow at the ends, since a covariate
            # such as the day's temperature may drive the extremes from far out in its own tail.
            edges = (1 - np.cos(np.linspace(0, np.pi, _MOST_SEASONS + 1))) / 2
            order = in_value_order(seasons)
            middles = np.searchsorted(shares[order].cumsum(), (edges[:-1] + edges[1:]) / 2)
            seasons, shares = seasons.iloc[order[middles]], np.diff(edges)
        return cls(AllSeasons, within.designs, within.draws, within.sign, within, seasons, shares)

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.within.covariates if name not in self.seasons]

    def take(self, samples: Any) -> Self:
        within = self.within.take(samples)
        return replace(self, within=within, draws=within.draws)

    def builder(self, rows: pd.DataFrame) -> Builder:
        count = len(rows)
        each = self.within.builder(self.seasons.merge(rows[self.covariates], how="cross"))

        def build(part: slice) -> Distribution:
            start, stop, _ = part.indices(count)
            offsets = count * np.arange(len(self.seasons))
            seasons = [each(slice(offset + start, offset + stop)) for offset in offsets]
            one = seasons[0]
            parameters = one.location, one.scale, one.shape, one.sign
            return AllSeasons(*parameters, seasons=seasons, shares=self.shares)

        return build
