"""What the predictors of block maxima and of peaks share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

import numpy as np
import pandas as pd

from pystanevt.chunks import chunks
from pystanevt.console import warn
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.data.observations import SHARED, Observations, Sample
from pystanevt.extremes.data.prepared import ExtremesData, SampleT_co
from pystanevt.extremes.distributions.base import Distribution, log_censored_event
from pystanevt.extremes.predictor.positions import Positions
from pystanevt.extremes.predictor.regression import Regression
from pystanevt.extremes.predictor.seasons import Seasonal, over_seasons, season_years
from pystanevt.extremes.records.season import Season
from pystanevt.formula.covariates import distinct_rows, read_like
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, by_position, column, has_column, numbers
from pystanevt.model import AnyModel
from pystanevt.predictive.forecasts import NumberForecast
from pystanevt.predictive.residuals import Residuals
from pystanevt.predictive.statistics import SHAPE_STATISTICS
from pystanevt.protocols import MOST_REPLICATED_ROWS, ContinuousPredictor, Statistics
from pystanevt.results.parts import FitParts


@dataclass(frozen=True)
class ExtremesPredictor(ContinuousPredictor, Generic[SampleT_co]):
    """``blocks`` is the regression of a block's extreme. A term of the likelihood is a unit."""

    prepared: ExtremesData[SampleT_co]
    blocks: Regression
    check_fit: Callable[[], list[str]]

    refit_draws = 10_000  # few draws can give a record event that was left out

    @property
    @abstractmethod
    def events(self) -> Regression:
        """The regression of the observations themselves."""

    @abstractmethod
    def scored_rows(self, test: pd.DataFrame | None) -> pd.DataFrame:
        """Return the clean rows, held out or fitted, that `events` describes."""

    def within_reach(self, levels: np.ndarray) -> np.ndarray:
        """Say which levels the model describes."""
        return np.ones(len(levels), bool)

    def check_levels(self, levels: np.ndarray) -> None:
        """Warn of levels that the model does not describe."""
        if not self.within_reach(levels).all():
            warn(
                "Some levels fall short of the threshold, where the model has seen no data. "
                "Ask about rarer events, or fit a threshold that is passed more often.",
                ExtrapolationWarning,
            )

    def read(self, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        """Return some columns of new rows, read as the fitted ones were."""
        rows = read_like(table, self.prepared.rows, names)
        completed = self._completed(rows)
        for design in self.blocks.designs.values():
            design.warn_of_extrapolation(completed)
        return rows

    @cached_property
    def seasonal(self) -> Seasonal:
        """The covariates that vary within the year."""
        formulas = self.prepared.settings.formulas.values()
        return Seasonal.of(self.prepared.sample, self.blocks.covariates, formulas)

    @property
    def last_year(self) -> int:
        """The last year that has an event, in a model whose date gives both trend and season."""
        return int(season_years(self.prepared.rows[self.seasonal.trends[0]], self._season).max())

    def covariates_in(self, at: Any) -> list[str]:
        """Return the model's covariates to which ``at`` gives values, and a year for a date."""
        if at is None:
            return []
        table = as_rows(at, "at")
        given = [name for name in self.blocks.covariates if has_column(table, name)]
        return [*given, "year"] if "year" not in given and self._trends_left_out(table) else given

    def read_at(self, at: Any, name: str = "at") -> tuple[pd.DataFrame, Regression]:
        """Return the rows at which an answer is asked for, numbered from 0, and their regression.

        It integrates over the season of any covariate that varies within the year and is left out.
        A ``year`` may stand for a date that gives both a trend and a season.
        """
        table = pd.DataFrame(index=[0]) if at is None else by_position(as_rows(at, name))
        if isinstance(at, Mapping):  # a DataFrame may hold other columns, as the data do
            self._refuse_unused(table, name)
        for date in self.seasonal.trends:
            if has_column(table, date) and column(table, date).dtype.kind in "iu":
                warn(
                    f"A whole number for {date!r} means 1 January, so this answer takes the whole "
                    f"year to be like that day. For all its seasons, give 'year' and not {date!r}.",
                    ExtrapolationWarning,
                )
        if not (trends := self._trends_left_out(table)):
            return self._read_covariates(at, name)
        years = numbers(column(table, "year")) if has_column(table, "year") else None
        if years is None or (years % 1 > 0).any():
            raise InputError(
                f"{trends[0]!r} gives this model both its trend and its season. Name the year that "
                f"you want, like {name}={{'year': {self.last_year}}}, and the answer will cover "
                "all its seasons."
            )
        # The middle of the year stands in for the dates while the other covariates are checked.
        if "year" not in self.blocks.covariates:
            table = table.drop(columns="year")
        if isinstance(at, Mapping):
            options.check_known("covariate", table, self.blocks.covariates)
        rows, _ = self._read_covariates(table.assign(**dict.fromkeys(trends, years + 0.5)), name)
        seasons = [key for key in self.blocks.covariates if key not in rows] + trends
        dates, by_year = self.seasonal.dates, dict.fromkeys(trends, self._season)
        blocks = over_seasons(self.blocks, self.prepared.sample, seasons, dates, by_year)
        rows = rows.drop(columns=trends)
        return rows if "year" in rows else rows.assign(year=years), blocks

    def _read_covariates(self, at: Any, name: str) -> tuple[pd.DataFrame, Regression]:
        """As `read_at`, where no year stands for a date."""
        blocks, table = self.blocks, pd.DataFrame(index=[0]) if at is None else as_rows(at, name)
        if isinstance(at, Mapping) and blocks.covariates:
            options.check_known("covariate", at, blocks.covariates)
        absent = [key for key in blocks.covariates if not has_column(table, key)]
        if seasons := [key for key in absent if key in self.seasonal.names]:
            blocks = over_seasons(blocks, self.prepared.sample, seasons, self.seasonal.dates)
        if mixed := [key for key in absent if key in self.seasonal.mixed]:
            raise InputError(
                f"{mixed[0]!r} gives this model both its trend and its season, so no one value of "
                "it stands for a year. Write the trend on a column of years, and fit again. Or "
                "give design_life_level a row of at for each day of one year, with years=1."
            )
        if at is None and blocks.covariates:
            example = {key: self.prepared.rows[key].tolist()[-1] for key in blocks.covariates}
            raise InputError(
                f"In this model the answer depends on {options.listing(blocks.covariates)}. "
                f"Say where you want it, like {name}={example}."
            )
        return self.read(table, blocks.covariates).reset_index(drop=True), blocks

    def yearly(self, block: Distribution) -> Distribution:
        """Return the distribution of the yearly extreme, from that of a block's."""
        return block.over(self.prepared.settings.blocks_per_year)

    @property
    def observations(self) -> Observations:
        """The events and the levels that were fitted."""
        return self.prepared.sample.observations

    @cached_property
    def positions(self) -> Positions:
        """The events' plotting positions."""
        return Positions.of(self.observations, self.blocks)

    def standard_residuals(self) -> Residuals:
        positions = self.positions
        at_risk = positions.at_risk if len(self.observations.levels) else None
        return Residuals(pd.Series(positions.variates, positions.values.index), "Gumbel", at_risk)

    def misfits(self) -> list[str]:
        return self.check_fit()

    def observed(self) -> pd.Series:
        # Each unit's most extreme value; missing where it has no event.
        events, sign = self.observations.events, self.blocks.sign
        tops = np.full(self.observations.units, np.nan)
        np.fmax.at(tops, events.unit, sign * events.values)
        return pd.Series(sign * tops, name=self.prepared.settings.response)

    def identities(self) -> pd.DataFrame:
        observed = self.observations
        events, levels, units = observed.events, observed.levels, observed.units
        table = {"~value": np.bincount(events.unit, events.values, units)}
        if not events.exact.all():
            table["~width"] = np.bincount(events.unit, np.abs(events.far - events.near), units)
        if not observed.maxima:
            table["~events"] = np.bincount(events.unit, minlength=units)
        if len(levels):
            own, sums = levels.unit != SHARED, levels.level * levels.blocks
            table["~unpassed"] = np.bincount(levels.unit[own], sums[own], units) + sums[~own].sum()
        identities = pd.DataFrame(table).round(9)
        if len(events) == units and observed.maxima:
            for name in self.prepared.settings.covariates:
                identities[f"at {name}"] = events.frame[name].array
        return identities

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        wanted = np.zeros(self.observations.units, bool)
        wanted[terms] = True
        part, blocks = self.observations.of(wanted), self.blocks
        events, levels, maxima = part.events, part.levels, part.maxima

        def of_events(block: Distribution, at: np.ndarray) -> np.ndarray:
            near, exact = events.near[at, None], events.exact[at, None]
            known = block.log_pdf(near) if maxima else block.log_event_rate(near)
            if exact.all():
                return known
            share = events.share[at, None]
            far = share * block.intensity(events.far[at, None])
            with np.errstate(invalid="ignore"):
                censored = log_censored_event(share * block.intensity(near) - far, maxima=maxima)
                censored -= far if maxima else 0
            return np.where(exact, known, np.where(np.isnan(censored), -np.inf, censored))

        result = np.zeros((len(terms), blocks.size))
        by_event = blocks.apply(events.frame, blocks.size, of_events)
        np.add.at(result, np.searchsorted(terms, events.unit), by_event)
        # Equal levels of different units, such as the days of each year, are worked out once.
        first, which = distinct_rows(levels.frame.filter(blocks.covariates), levels.level)
        shares = np.zeros((len(terms) + 1, len(first)))  # the last row is the time that all share
        own = np.where(levels.unit == SHARED, -1, np.searchsorted(terms, levels.unit))
        np.add.at(shares, (own, which), levels.blocks)
        shares = shares[:-1] + shares[-1] / len(terms)
        for some in chunks(len(first), blocks.size, 500_000):
            result -= shares[:, some] @ blocks.intensity(levels.take(first[some])).clip(max=1e300)
        return result

    def terms_to_refit(self) -> np.ndarray:
        # Without an event next to an end point, the posterior would reach where it now has no draw.
        events, few = self.observations.events, self.blocks.thinned(400)
        room = few.apply(
            events.frame, few.size, lambda d, at: d.distance_to_end(events.values[at, None])
        )
        nearest = np.bincount(room.argmin(axis=0), minlength=len(room)) / room.shape[1]
        return events.unit[(nearest > 0.1) & (room.mean(axis=1) < 5 * room.std(axis=1))]

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> NumberForecast:
        rows, settings = self.scored_rows(test), self.prepared.settings
        return NumberForecast(
            rows[settings.response],
            lambda: self.events.parts(rows),
            settings.resolution,
            settings.floor,
        )

    def scored_index(self) -> pd.Index:
        return self.scored_rows(None).index

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        observations, regression = self.observations, self.events.take(samples)
        if not observations.maxima:
            rows = self.scored_rows(None).head(MOST_REPLICATED_ROWS)
            y = rows[self.prepared.settings.response].to_numpy()
            values = np.column_stack([y, self._as_recorded(_simulated(regression, rows, rng))])
            return values.T, {"median": np.median, **SHAPE_STATISTICS}
        first = slice(MOST_REPLICATED_ROWS)
        events, levels = observations.events.take(first), observations.levels.take(first)
        seen = self._as_recorded(_simulated(regression, events.frame, rng))
        values, sign = np.column_stack([events.values, seen]), regression.sign
        if len(levels):
            # A replicate may have floods in the years that had none, which would then be on record.
            unseen = self._as_recorded(_simulated(regression, levels.frame, rng))
            unseen[sign * (unseen - levels.level[:, None]) <= 0] = np.nan
            values = np.vstack([values, np.column_stack([np.full(len(levels), np.nan), unseen])])
            # Rows were censored because they were mild, so any mild value is censored alike.
            censored = sign * levels.level[levels.unit < len(self.prepared.rows)]
            values[sign * values <= censored.max(initial=-np.inf)] = np.nan
        return values.T, {"median": np.median, **SHAPE_STATISTICS}

    @property
    def _season(self) -> Season:
        """The months that make up a year."""
        return Season.read(None)

    @property
    def _may_be_given(self) -> list[str]:
        """The names that ``at`` may hold, though the model has no covariates."""
        return []

    def _refuse_unused(self, at: pd.DataFrame, name: str) -> None:
        unused = [key for key in at.columns if key not in self._may_be_given]
        if unused and not self.blocks.covariates:
            raise InputError(
                f"This model has no covariates, so its answer does not depend on {unused[0]!r}. "
                f"Leave {name} out, and give a span of years as years=. Or add {unused[0]!r} to "
                "the formula, and fit again."
            )

    def _trends_left_out(self, at: pd.DataFrame) -> list[str]:
        return [date for date in self.seasonal.trends if not has_column(at, date)]

    def _completed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Give rows that leave out the seasons one fitted value of those."""
        absent = [name for name in self.blocks.covariates if name not in rows]
        fitted = self.prepared.rows[absent].iloc[np.zeros(len(rows) if absent else 0, int)]
        return rows.assign(**{name: fitted[name].array for name in absent})

    def _with_simulated_response(
        self, rows: pd.DataFrame, sample: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        y = self._as_recorded(_simulated(self.events.take([sample]), rows, rng)[:, 0])
        return rows.assign(**{self.prepared.settings.response: y})

    def _as_recorded(self, values: np.ndarray) -> np.ndarray:
        if not (step := self.prepared.settings.resolution):
            return values
        origin = pd.Series(self.observations.events.values).mode().iloc[0]
        return origin + step * np.round((values - origin) / step)


def _simulated(regression: Regression, rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    size = regression.size
    return regression.apply(rows, size, lambda d, at: d.quantile(rng.uniform(size=(len(at), size))))


# What the functions behind an extreme-value fit's methods take.
ExtremesParts = FitParts[AnyModel, ExtremesData[Sample], ExtremesPredictor[Sample]]
