"""Quick checks that an extreme-value model suits its data. None of them reads the draws.

Their limits are set so that, together, they fault under 2% of true models: `make calibration`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from pystanevt.errors import InputError, SamplingError
from pystanevt.extremes.data.maxima import Maxima
from pystanevt.extremes.data.observations import SHARED, Observations, Sample
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.prepared import ExtremesData
from pystanevt.extremes.distributions.base import Distribution
from pystanevt.extremes.predictor.regression import Regression
from pystanevt.extremes.predictor.spread import Pattern, patterns_of
from pystanevt.inputs.columns import cite
from pystanevt.predictive.mixtures import GOLDEN

_CHANCE = 0.001
_LEAST_EVENTS, _MOST_FAR_VALUES = 15, 3
_LEAST_DAYS = 50  # so many independent values show a correlation of 0.5 once in 10,000 times
# Anderson and Darling's statistic, by how many parameters were fitted to the sizes of the events.
_MOST_DISTANCE = (5.0, 3.0, 2.0, 1.6)


@dataclass(frozen=True)
class Misfits:
    """The data, the regression ``at_mode``, and a way to ``approximate`` another posterior."""

    prepared: ExtremesData[Sample]
    at_mode: Regression
    approximate: Callable[[ExtremesData[Sample]], Regression]

    def find(self) -> list[str]:
        """Return a sentence for each fault."""
        if len(self._observations.events) < _LEAST_EVENTS:
            return []
        # A raw record or a few odd values upset the other checks too, and are the cause to name.
        found = self._raw_record() or self._far_values() or self._cap()
        checks = self._distribution, self._heavy_tail, self._trend, self._spread, self._counts
        found = found or [sentence for check in checks for sentence in check()]
        return found + self._negative_level()

    @property
    def _observations(self) -> Observations:
        return self.prepared.sample.observations

    @cached_property
    def _of_events(self) -> Distribution:
        return self.at_mode.at(self._observations.events.frame)

    @cached_property
    def _of_levels(self) -> np.ndarray:
        """The events expected beyond each unpassed level in a block."""
        levels = self._observations.levels
        return self.at_mode.intensity(levels)[:, 0].clip(max=1e6) if len(levels) else np.empty(0)

    @cached_property
    def _intensities(self) -> np.ndarray:
        """The events expected beyond each event. Censored ones are spread between their bounds."""
        events = self._observations.events
        near = self._of_events.intensity(events.near[:, None])[:, 0].clip(max=1e6)
        if events.exact.all():
            return near
        far = self._of_events.intensity(events.far[:, None])[:, 0]
        share = np.empty(len(near))
        share[np.lexsort([far, near])] = (np.arange(len(near)) + 0.5) * GOLDEN % 1
        if self._observations.maxima:
            return far - np.log1p(share * np.expm1(far - near))
        return far + share * (near - far)

    def _distribution(self) -> list[str]:
        """Test that, from the largest down, events are uniform in the number expected so far."""
        observations, events = self._observations, np.sort(self._intensities)
        stops, blocks = self._of_levels, observations.levels.blocks
        if observations.maxima:  # a block is watched down to its own maximum
            stops = np.append(stops, self._intensities)
            blocks = np.append(blocks, observations.events.share)
        order = np.argsort(stops)
        ended = np.append(0, np.cumsum((stops * blocks)[order]))
        watched = blocks.sum() - np.append(0, np.cumsum(blocks[order]))
        passed = np.searchsorted(stops[order], events)
        uniform = ((ended[passed] + events * watched[passed]) / ended[-1])[:-1]
        count, uniform = len(uniform), uniform.clip(1e-9, 1 - 1e-9)
        weights = 2 * np.arange(count) + 1
        distance = -count - weights @ (np.log(uniform) + np.log1p(-uniform[::-1])) / count
        of_blocks, table = isinstance(self.prepared.sample, Maxima), self.prepared.table
        fitted = ["log_scale", "shape", *(["location"] if of_blocks else [])]
        limit = _MOST_DISTANCE[sum(table.place(name) in table.free for name in fitted)]
        if distance < limit or np.abs(uniform - weights / (2 * count)).max() < 0.04:
            return []
        advice = "Try a rarer threshold: see scan_thresholds."
        if of_blocks:
            advice = (
                "If they are of two kinds, fit each season apart or add a covariate. If the "
                "mildest are the cause, censor them with bounds=."
            )
        if self.prepared.stated:
            advice += " Your own priors may also disagree with the data: see compare_mle."
        return [f"The values do not follow the fitted distribution: see plot_qq. {advice}"]

    def _raw_record(self) -> list[str]:
        """Test that undated maxima do not follow on from each other, as a record's days do."""
        sample = self.prepared.sample
        if not isinstance(sample, Maxima) or not np.isnan(sample.years).all():
            return []
        if sample.settings.block or len(self._intensities) < max(len(sample.rows), _LEAST_DAYS):
            return []
        changes = np.sign(np.diff(self._observations.events.values))
        if abs(changes.sum()) >= 0.6 * np.count_nonzero(changes):  # the table is sorted by size
            return []
        ranks = _ranks(self._intensities)
        if not (correlation := np.corrcoef(ranks[1:], ranks[:-1])[0, 1]) > 0.5:
            return []
        return [
            f"Each value is much like the one before it (a correlation of {correlation:.2f}), but "
            "each row is taken for an independent block. For a raw record, such as daily values, "
            "give it dates and call block_maxima first. If these are maxima, add the trend or the "
            "covariate that they share."
        ]

    def _far_values(self) -> list[str]:
        events, fitted, sign = self._observations.events, self._of_events, self.at_mode.sign
        z = sign * ((events.values[:, None] - fitted.location) / fitted.scale)[:, 0]
        order, found = np.argsort(z, kind="stable"), []
        middle = z[order[len(z) // 2]]
        for beyond in (True, False) if self._observations.maxima else (True,):
            ends = (order[::-1] if beyond else order)[: _MOST_FAR_VALUES + 1]
            distances = np.abs(z[ends] - middle)
            # Only a value twice as far from the middle as the next is worth a second fit.
            if len(gaps := np.flatnonzero(distances[:-1] > 2 * distances[1:])):
                found += self._if_improbable(ends[: gaps[-1] + 1], beyond=beyond)
        return found

    def _if_improbable(self, places: np.ndarray, *, beyond: bool) -> list[str]:
        """Fit the other values, and ask how likely it is that so many lie so far from them."""
        prepared, observations = self.prepared, self._observations
        far, others = observations.events.take(places), observations
        nearest = far.take([-1])
        if not np.isfinite(far.far).all():
            return []
        for place in np.sort(places)[::-1]:
            others = others.without_event(place)
        try:
            without = prepared.build(
                prepared.settings, replace(prepared.sample, observations=others)
            )
            block = self.approximate(without).at(nearest.frame)
        except (InputError, SamplingError):  # the others cannot be fitted alone
            return []
        blocks = observations.levels.blocks.sum() + observations.maxima * len(observations.events)
        if beyond:
            each = block.intensity(nearest.near[:, None])
        else:
            each = 1 - block.exceedance(nearest.far[:, None])
        if scipy.special.gammainc(len(places), blocks * each).mean() >= _CHANCE / len(places):
            return []
        level = float(f"{np.median(self._hundred_year_level(block)):.3g}")
        where = cite(pd.Series(far.values, far.frame.index), np.ones(len(far), bool))
        real = "report both answers" if far.values.any() else "give floor=0"
        return [
            f"The data have {where}, too far from the other values to share their distribution. "
            f"Without that, the 100-year level there is about {level:,.10g}. Set an error or a "
            f"code for missing data to NaN; for a real event, {real}."
        ]

    def _cap(self) -> list[str]:
        events, sign = self._observations.events, self.at_mode.sign
        ordered = np.sort(sign * events.values[np.isfinite(events.far)])
        capped = sign * events.values == ordered[-1]
        below = ordered[: -capped.sum()][-20:]
        if capped.sum() < 3 or len(below) < 10 or len(np.unique(below)) < len(below) - 1:
            return []
        where = cite(pd.Series(events.values, events.frame.index), capped)
        return [
            f"The most extreme value is repeated, though others are not: {where}. Set a code for "
            "missing data to NaN; give the limit of a gauge as a bound, with bounds=."
        ]

    def _trend(self) -> list[str]:
        sample, events = self.prepared.sample, self._observations.events
        if not isinstance(sample, Maxima) or len(events) < len(sample.rows):
            return []
        # Historical floods are the largest and the earliest, whatever the climate did.
        if sample.settings.block or sample.settings.history or not np.ptp(sample.years) > 0:
            return []
        ranks = pd.DataFrame({"year": sample.years, "size": -self._intensities}).rank().to_numpy()
        correlation = np.corrcoef(ranks.T)[0, 1]
        if scipy.special.ndtr(-abs(correlation) * np.sqrt(len(ranks) - 1)) >= _CHANCE:
            return []
        change = "rise" if correlation * self.at_mode.sign > 0 else "fall"
        return [
            f"The values {change} over the years in a way that the model leaves out. Add a term "
            "for it, such as year, s(year) or a measure of warming."
        ]

    def _spread(self) -> list[str]:
        """Test that the sizes of the residuals follow no term of the formulas, nor the year."""
        sample, settings = self.prepared.sample, self.prepared.settings
        places, sizes = self._residual_sizes()
        if len(places) < _LEAST_EVENTS:
            return []
        rows = self._observations.events.frame.iloc[places]
        patterns = patterns_of(settings.formulas.values(), rows)
        if isinstance(sample, Maxima) and "year" not in settings.covariates:
            years = sample.years[places]
            if not np.isnan(years).any():
                patterns.append(Pattern("the year", ["year"], [years]))
        chances = [pattern.chance(sizes) for pattern in patterns]
        if not patterns or min(chances) >= 2 * _CHANCE / len(patterns):
            return []
        worst = patterns[int(np.argmin(chances))]
        terms = " + ".join(worst.terms).replace('"', "'")
        if "location" not in settings.formulas:
            advice = f"A GPD's formula gives the terms of its scale: add {terms}, or more, to it."
        elif settings.fixed_dispersion:
            advice = f'Give the scale its own terms, like scale="~ {terms}", without '
            advice += "fixed_dispersion."
        elif settings.varies("log_scale"):
            advice = f"Add {terms}, or more flexible terms, to scale=."
        elif settings.covariates:
            advice = (
                "If it grows in proportion to the values, as for rain and flows, give "
                f'fixed_dispersion=True. If not, give it its own terms, like scale="~ {terms}".'
            )
        else:
            advice = f'Let the scale vary, like scale="~ {terms}".'
        return [
            f"The spread of the values changes with {worst.name} in a way that the model leaves "
            f"out, so its return levels may be far off. {advice}"
        ]

    def _residual_sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the places of some events, and a score that is high where the scale is too low.

        The scores come from ranks, so that no single event can raise an alarm.
        """
        sample, events = self.prepared.sample, self._observations.events
        if isinstance(sample, Peaks):
            thresholds = events.frame[[sample.settings.threshold_column]].to_numpy()
            passing = self._of_events.intensity(thresholds)[:, 0].clip(1e-300, 1e6)
            return np.arange(len(events)), _ranks(-self._intensities / passing)
        # Historical floods, and the values that were not censored, were chosen for their size.
        censored = len(events) < len(sample.rows)
        if censored or (isinstance(sample, Maxima) and sample.settings.history):
            return np.empty(0, int), np.empty(0)
        expected = pd.Series(self._intensities * events.share)
        tops = expected.groupby(events.unit).idxmin().to_numpy()
        return tops, (_ranks(expected.to_numpy()[tops]) - (len(tops) + 1) / 2) ** 2

    def _counts(self) -> list[str]:
        events, levels = self._observations.events, self._observations.levels
        if isinstance(self.prepared.sample, Maxima) or (levels.unit == SHARED).any():
            return []
        expected = np.bincount(levels.unit, levels.blocks * self._of_levels)
        seen = np.bincount(events.unit, minlength=len(expected))
        # Years with few peaks expected would make the test's tail too heavy, so they are pooled.
        pools = (expected.cumsum() // max(3, np.median(expected))).astype(int)
        expected, seen = np.bincount(pools, expected), np.bincount(pools, seen)
        seen, expected = seen[expected > 1], expected[expected > 1]
        misfit, spare = np.sum((seen - expected) ** 2 / expected), len(seen) - 1
        if spare < 3 or misfit < 1.5 * spare or scipy.special.chdtrc(spare, misfit) >= _CHANCE:
            return []
        return [
            f"The number of peaks varies {misfit / spare:.1f} times as much from year to year as "
            "chance allows, so the intervals are too narrow. Add a trend or a covariate, or "
            "lengthen decluster so that one event has one peak."
        ]

    def _heavy_tail(self) -> list[str]:
        shape = self.at_mode.draws["shape"].item()
        if shape < 1 or "shape" in self.prepared.stated:
            return []
        return [
            f"The shape is about {shape:.1f}, a tail so heavy that it has no mean, so levels "
            "beyond the record are likely to be far too extreme. That happens when most of the "
            "values are not extremes, as in a dry season. Fit the peaks over a higher "
            "threshold, or censor the mild values with bounds=. If you do expect such a tail, "
            "state a prior for the shape."
        ]

    def _negative_level(self) -> list[str]:
        settings, events = self.prepared.settings, self._observations.events
        if settings.sign > 0 or not settings.may_have_floor or events.values.min() <= 0:
            return []
        if self._hundred_year_level(self._of_events).min() >= 0:
            return []
        return [
            "Every value is positive, but the 100-year level may be negative. If it cannot be, as "
            "for a flow, fit a column of logs with minima=True, or give floor=0. If it can, give "
            "floor=False."
        ]

    def _hundred_year_level(self, block: Distribution) -> np.ndarray:
        year = block.over(self.prepared.settings.blocks_per_year)
        return year.quantile(0.99 if year.sign > 0 else 0.01)


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()
