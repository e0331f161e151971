"""Covariates that vary within the year, and the regression that integrates over them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from pystanevt.extremes.data.observations import Sample
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.years import are_calendar_years
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.distributions.seasons import AllSeasons
from pystanevt.extremes.predictor.regression import Builder, PoissonGpd, Regression
from pystanevt.extremes.records.season import Season
from pystanevt.formula.covariates import distinct_rows, in_value_order
from pystanevt.formula.factors import columns_of
from pystanevt.formula.terms import Formula
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.dates import dates as read_dates

_MOST_SEASONS = 60
_WHOLE, _LEAST_WHOLE_YEARS = 0.9, 3


@dataclass(frozen=True)
class Seasonal:
    """The covariates that the answer for a whole year integrates over.

    ``dates`` are those among them that count years, and enter only through cycles. A date that has
    a trend as well is ``mixed``: it can be neither left out nor held for a whole year. Those of
    them that count calendar years are ``trends``, and a named year can stand for them.
    """

    names: list[str]
    dates: list[str]
    mixed: list[str]
    trends: list[str]

    @classmethod
    def of(cls, sample: Sample, covariates: list[str], formulas: Collection[Formula]) -> Self:
        """Find those that vary more within the years than between them, and dates with cycles."""
        frame, time, years = sample.time_observed()
        # Rows that share the time, as several sites do, are not its seasons.
        shared = np.bincount(np.unique(years, return_inverse=True)[1], time).max() > 1.5
        known = [] if shared else [name for name in covariates if name in frame]
        found = cls._among(frame, time, years, known, formulas)
        if not (rest := [c for c in covariates if c not in frame]):
            return found
        frame, time, years = _observed(sample, rest)
        # A year's few peaks lie nearer to their own mean than its days do.
        spare = (len(years) - len(np.unique(years))) / (len(years) - 1)
        if not spare:
            return found
        more = cls._among(frame, time, years, rest, formulas, least=spare / 2)
        return cls(
            found.names + more.names,
            found.dates + more.dates,
            found.mixed + more.mixed,
            found.trends + more.trends,
        )

    @classmethod
    def _among(
        cls,
        frame: pd.DataFrame,
        time: np.ndarray,
        years: np.ndarray,
        covariates: list[str],
        formulas: Collection[Formula],
        least: float = 0.5,
    ) -> Self:
        """Sort some covariates. A season has over the ``least`` share of its variance in years."""
        found, which = cls([], [], [], []), np.unique(years, return_inverse=True)[1]
        totals = np.bincount(which, time)
        if np.isnan(years).any():
            return found

        def within_years(x: np.ndarray) -> np.ndarray:
            return x - (np.bincount(which, time * x) / np.maximum(totals, 1e-300))[which]

        def is_seasonal(x: np.ndarray) -> bool:
            spread = time @ (x - np.average(x, weights=time)) ** 2
            return bool(np.ptp(x) and time @ within_years(x) ** 2 > least * spread)

        for name in covariates:
            column = frame[name]
            x = column.to_numpy() if column.dtype.kind == "f" else label_codes(column).astype(float)
            within, cyclic = within_years(x), _cyclic_uses(name, formulas, frame, is_seasonal)
            if is_seasonal(x):
                found.names.append(name)
            elif any(cyclic) and np.ptp(within) > 0.05:
                in_years = np.abs(within).max() < 1
                if in_years and all(cyclic):
                    found.names.append(name)
                    found.dates.append(name)
                    continue
                found.mixed.append(name)
                if in_years and are_calendar_years(x) and name != "year":
                    found.trends.append(name)
        return found


def _observed(sample: Sample, names: list[str]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return rows that hold these covariates, the years that each stands for, and its year."""
    frame, time, years = sample.time_observed()
    if not isinstance(sample, Peaks) or set(names) <= set(frame):
        return frame, time, years
    # A GPD's rate ignores these covariates, so its peaks are a fair sample of them.
    rows, settings = sample.rows, sample.settings
    years = np.full(len(rows), np.nan)
    if (when := rows.get(settings.date_column)) is not None and when.dtype.kind in "fM":
        decimal = when if when.dtype.kind == "f" else pd.Series(read_dates(when).years())
        years = season_years(decimal, Season.read(settings.months))
    return rows, np.full(len(rows), sample.years / len(rows)), years


def _in_whole_years(time: np.ndarray, years: np.ndarray) -> np.ndarray:
    """Mark the rows of complete years, if gaps may distort the seasons' shares; else all rows."""
    which = np.unique(years, return_inverse=True)[1]
    totals = np.bincount(which, time)
    whole = totals >= _WHOLE
    if totals.mean() >= _WHOLE or whole.sum() < _LEAST_WHOLE_YEARS:
        return np.ones(len(time), bool)
    return whole[which]


def _cyclic_uses(
    name: str,
    formulas: Collection[Formula],
    frame: pd.DataFrame,
    is_seasonal: Callable[[np.ndarray], bool],
) -> list[bool]:
    """Say of each term that reads a column whether it is a cycle within the year."""
    factors = [factor for formula in formulas for term in formula.terms for factor in term]
    smooths = [smooth for formula in formulas for smooth in formula.smooths]
    # A slower wave, such as the tides' of 18.6 years, tells the years apart as a trend does.
    waves = [
        factor.source.startswith(("sin(", "cos("))
        and set(columns_of([factor])) <= set(frame)
        and is_seasonal(factor.evaluate(frame))
        for factor in factors
        if name in columns_of([factor])
    ]
    return waves + [0 < (s.period or 0) <= 1.01 for s in smooths if name in columns_of(s.factors)]


def season_years(dates: pd.Series, season: Season) -> np.ndarray:
    """Return the year of the season of each date, given in decimal years."""
    years, parts = np.divmod(dates.to_numpy(), 1)
    # A month may begin up to two days before its twelfth of the year does.
    return season.year_of(years, 1 + 12 * (parts + 2 / 365))


@dataclass(frozen=True)
class OverSeasons(Regression):
    """The regression ``within`` the year, integrated over rows of ``seasons`` with their shares.

    There the dates that are ``trends`` count from the start of the ``year`` that is asked about.
    """

    within: Regression
    seasons: pd.DataFrame
    shares: np.ndarray
    trends: list[str]

    @classmethod
    def of(
        cls,
        within: Regression,
        sample: Sample,
        names: list[str],
        dates: list[str],
        trends: Mapping[str, Season],
        **more: Any,
    ) -> Self:
        """Integrate over the named covariates, as they were observed."""
        frame, time, years = _observed(sample, names)
        if isinstance(sample, Peaks) and set(names) <= set(sample.exposure):
            whole = _in_whole_years(time, years)
            frame, time = frame[whole], time[whole]
        dates = [name for name in dates if name in names]
        trends = {name: season for name, season in trends.items() if name in names}
        # The same day of every year is one season.
        frame = frame.assign(
            **{name: frame[name].min() // 1 + frame[name] % 1 for name in dates},
            **{name: frame[name] - season_years(frame[name], of) for name, of in trends.items()},
        )
        first, which = distinct_rows(frame[names])
        seasons, shares = frame[names].iloc[first], np.bincount(which, time) / time.sum()
        if len(seasons) > _MOST_SEASONS:
            # Each part's middle row stands for it. Parts are narrow at the ends, since a covariate
            # such as the day's temperature may drive the extremes from far out in its own tail.
            edges = (1 - np.cos(np.linspace(0, np.pi, _MOST_SEASONS + 1))) / 2
            order = in_value_order(seasons)
            middles = np.searchsorted(shares[order].cumsum(), (edges[:-1] + edges[1:]) / 2)
            seasons, shares = seasons.iloc[order[middles]], np.diff(edges)
        parts = within.designs, within.draws, within.sign
        return cls(AllSeasons, *parts, within, seasons, shares, list(trends), **more)

    @property
    def covariates(self) -> list[str]:
        held = [name for name in self.within.covariates if name not in self.seasons]
        return [*held, "year"] if self.trends and "year" not in held else held

    def builder(self, rows: pd.DataFrame) -> Builder:
        seasons_of = self._by_season(rows[self.covariates])

        def build(part: slice) -> Distribution:
            seasons = seasons_of(part)
            one = seasons[0]
            parameters = one.location, one.scale, one.shape, one.sign
            return AllSeasons(*parameters, seasons=seasons, shares=self.shares)

        return build

    def crossed(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, Callable[[slice], list[slice]]]:
        """Return the rows in every season, and where a slice of them lies in each."""
        crossed, count = self.seasons.merge(rows, how="cross"), len(rows)
        for name in self.trends:
            crossed[name] += crossed["year"].astype(float)

        def places(part: slice) -> list[slice]:
            start, stop, _ = part.indices(count)
            return [slice(at + start, at + stop) for at in count * np.arange(len(self.seasons))]

        return crossed, places

    def _by_season(self, rows: pd.DataFrame) -> Callable[[slice], list[Distribution]]:
        crossed, places = self.crossed(rows)
        each = self.within.builder(crossed)
        return lambda part: [each(place) for place in places(part)]


@dataclass(frozen=True)
class OverPeaks(OverSeasons):
    """A GPD whose rate has seasons, and whose scale has others that are known only at the peaks.

    The peaks already fall as the rate has them fall. So their sizes are averaged over the peaks,
    and their rate over the time that was ``watched``.
    """

    watched: OverSeasons

    @property
    def covariates(self) -> list[str]:
        held = [name for name in super().covariates if name not in self.watched.seasons]
        return [*held, "year"] if self.watched.trends and "year" not in held else held

    def _by_season(self, rows: pd.DataFrame) -> Callable[[slice], list[Distribution]]:
        gpd = cast(PoissonGpd, self.within)
        (peaks, of_peaks), (times, of_times) = self.crossed(rows), self.watched.crossed(rows)
        sizes, rate_of = gpd.at_any_rate(peaks), gpd.rate(times)

        def build(part: slice) -> list[Distribution]:
            rates = [rate_of(place) for place in of_times(part)]
            rate = np.average(rates, axis=0, weights=self.watched.shares)
            return [sizes(place, rate) for place in of_peaks(part)]

        return build


def over_seasons(
    within: Regression,
    sample: Sample,
    names: list[str],
    dates: list[str],
    trends: Mapping[str, Season] | None = None,
) -> Regression:
    """Return the regression that integrates over the named covariates, as they were observed."""
    trends = trends or {}
    if not isinstance(sample, Peaks) or set(names) <= set(sample.exposure):
        return OverSeasons.of(within, sample, names, dates, trends)
    if not (of_rate := [name for name in names if name in sample.settings.rate_covariates]):
        return OverSeasons.of(within, sample, names, dates, trends)
    watched = OverSeasons.of(within, sample, of_rate, dates, trends)
    sizing = [*within.designs["log_scale"].formula.covariates, sample.threshold]
    of_sizes = [name for name in names if name in sizing]
    return OverPeaks.of(within, sample, of_sizes, dates, trends, watched=watched)
