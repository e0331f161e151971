"""The predictor of an additive model. A term is one row, given all the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.additive.data import AdditiveData, on_calendar
from pystanevt.additive.predictor.neighbours import Neighbours
from pystanevt.additive.predictor.regression import NUMBERS_AT_ONCE, Gaussian, Regression
from pystanevt.additive.predictor.residuals import FitResiduals
from pystanevt.additive.predictor.whitened import autocorrelations
from pystanevt.checks.compare import OUTDATED
from pystanevt.chunks import chunks
from pystanevt.errors import InputError
from pystanevt.formula.covariates import read_like
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, column, has_column, labels, without_empty_rows
from pystanevt.model import AnyModel
from pystanevt.predictive.forecasts import NumberForecast
from pystanevt.predictive.residuals import Residuals
from pystanevt.predictive.statistics import SHAPE_STATISTICS
from pystanevt.protocols import MOST_REPLICATED_ROWS, ContinuousPredictor, Statistics
from pystanevt.results.parts import FitParts


@dataclass(frozen=True)
class AdditivePredictor(ContinuousPredictor):
    """The prepared data, the regression of the draws, and the residuals with their checks."""

    prepared: AdditiveData
    regression: Regression
    residuals: FitResiduals

    def table(self, new: Any, *, in_time: bool = False) -> pd.DataFrame:
        """Return the rows that were asked for; by default, the fitted ones.

        If they are to be placed ``in_time``, wholly empty ones are dropped, as a fit drops them.
        """
        table = self.prepared.rows if new is None else as_rows(new, "new")
        return without_empty_rows(table, self.prepared.record.calendar.time) if in_time else table

    def read(self, table: pd.DataFrame, *, response: bool = False) -> pd.DataFrame:
        """Return the clean covariates, and the response if it is wanted."""
        formula, record, fitted = self.prepared.formula, self.prepared.record, self.prepared.rows
        design = self.regression.design
        for name in sorted(formula.random_groups):
            if not has_column(table, name):
                raise InputError(
                    f"Each {name} has its own intercept, so the rows need a column {name!r}. For "
                    f"one that was not fitted, give it a new label, like {{{name!r}: 'new'}}: its "
                    "mean is the population's curve, and its interval includes the spread of the "
                    "intercepts. terms() gives each curve without that spread."
                )
        rows = on_calendar(table, record.calendar, formula.covariates)
        if response:
            rows[formula.response] = column(table, formula.response).array
        # A level that only incomplete rows had is no mistake, but its results are missing.
        for name in design.levels.keys() - formula.random_groups:
            if fitted[name].dtype == "category":
                unfitted = fitted[name].cat.categories.difference(design.levels[name])
                if len(unfitted):
                    rows[name] = rows[name].mask(labels(rows[name]).isin(unfitted))
        rows = read_like(rows, record.frame, rows.columns, random_groups=formula.random_groups)
        design.warn_of_extrapolation(rows[:0] if table is fitted else rows)
        return rows

    def read_for(self, table: pd.DataFrame, kind: str) -> tuple[pd.DataFrame, Neighbours | None]:
        """Return the clean rows, and their neighbours if this kind of prediction uses them."""
        if options.choice("kind", kind, ("replicate", "mean", "conditional")) != "conditional":
            return self.read(table), None
        response = self.prepared.formula.response
        rows = self.read(table, response=has_column(table, response))
        unobserved = rows.reindex(columns=[response])[response].isna().to_numpy()
        return rows, self._neighbours(table, rows, unobserved, ahead=True, at_own_time=True)

    def complete(self, rows: pd.DataFrame) -> np.ndarray:
        """Mark the clean rows that have every covariate."""
        return rows[self.prepared.formula.covariates].notna().all(axis=1).to_numpy()

    def held_out(self, test: pd.DataFrame, kind: str) -> NumberForecast:
        """Return the forecast of held-out rows. `AdditiveFit.score` describes the kinds."""
        rows, given = self.read(test, response=True), None
        y, stepwise = rows[self.prepared.formula.response], kind == "one_step"
        if kind != "replicate":
            sees_new = np.full(len(rows), stepwise)
            given = self._neighbours(test, rows, sees_new, ahead=not stepwise, at_own_time=False)
        places = np.flatnonzero(self.complete(rows) & y.notna().to_numpy())
        return NumberForecast(
            y, lambda: self.regression.parts(rows, places, with_errors=True, given=given)
        )

    @property
    def predicts(self) -> str:
        if not self.regression.errors.correlation_time().any():
            return "each row"
        if self.prepared.scored_one_step:
            return "each row, one step ahead of the row before it"
        return "each row, from the rows on both sides of it"

    def observed(self) -> pd.Series:
        return self.prepared.record.frame[self.prepared.formula.response]

    def identities(self) -> pd.DataFrame:
        prepared, calendar = self.prepared, self.prepared.record.calendar
        order = prepared.record.timeline.order
        names = filter(None, [calendar.series, calendar.time, *prepared.formula.covariates])
        places = {f"at {name}": prepared.rows[name].array[order] for name in names}
        table = pd.DataFrame({"~value": prepared.y, **places, "position": order})
        # With independent errors, the scores of format 1 are today's too.
        if not prepared.scored_one_step or self.regression.errors.correlation_time().any():
            table.attrs[OUTDATED] = prepared.scored_one_step
        return table

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        if self.prepared.scored_one_step:
            return self._one_step(terms).log_pdf(self.prepared.y[terms, None])
        # A smooth learns from both sides of a row that is left out, so the errors must too.
        record, errors = self.prepared.record, self.regression.errors
        run = slice(max(terms[0] - errors.memory, 0), terms[-1] + 1 + errors.memory)
        residuals = self.prepared.y[run, None] - self.regression.means(record.frame.iloc[run])
        shift, sd = errors.given_the_rest(residuals, record.steps[run])
        own = terms - run.start
        return Gaussian(shift[own], sd[own]).log_pdf(residuals[own])

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> NumberForecast:
        if test is not None:
            return self.held_out(test, "one_step" if stepwise else "conditional")
        in_users_order = np.argsort(self.prepared.record.timeline.order[:MOST_REPLICATED_ROWS])
        places = np.argsort(in_users_order)

        def parts() -> Iterator[tuple[np.ndarray, Gaussian]]:
            for part in chunks(len(places), self.regression.size, NUMBERS_AT_ONCE):
                yield places[part], self._one_step(np.arange(part.start, part.stop))

        return NumberForecast(self.observed().iloc[in_users_order], parts)

    def scored_index(self) -> pd.Index:
        return self.prepared.rows[self.prepared.formula.response].dropna().index

    def standard_residuals(self) -> Residuals:
        return Residuals(self.residuals.table["whitened"], "normal")

    def misfits(self) -> list[str]:
        return self.residuals.misfits

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        y = np.full(len(self.prepared.rows), np.nan)
        y[self.prepared.record.timeline.order] = self._simulated([sample], slice(None), rng)[:, 0]
        return self.prepared.rows.assign(**{self.prepared.formula.response: y})

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        rows = slice(MOST_REPLICATED_ROWS)
        y, series = self.prepared.y[rows], self.prepared.record.timeline.series[rows]
        some_at_a_time = chunks(len(samples), len(y), 500_000)
        parts = (self._simulated(samples[some], rows, rng).T for some in some_at_a_time)
        usual, follows = dict(SHAPE_STATISTICS), series[1:] == series[:-1]
        if follows.any():
            usual["autocorrelation"] = lambda values: autocorrelations(values, series, 1)[0][0]
            usual["largest change"] = lambda values: np.abs(np.diff(values)[follows]).max()
        return np.vstack([y, *parts]), usual

    def _simulated(self, samples: Any, rows: slice, rng: np.random.Generator) -> np.ndarray:
        few, record = self.regression.take(samples), self.prepared.record
        return few.means(record.frame.iloc[rows]) + few.errors.paths(record.steps[rows], rng)

    def _one_step(self, terms: np.ndarray) -> Gaussian:
        """Return the distributions of some rows of the record, each given those before it."""
        record, errors = self.prepared.record, self.regression.errors
        run = slice(max(terms[0] - errors.memory, 0), terms[-1] + 1)
        means = self.regression.means(record.frame.iloc[run])
        shift, sd = errors.one_step(self.prepared.y[run, None] - means, record.steps[run])
        return Gaussian((means + shift)[terms - run.start], sd[terms - run.start])

    def _neighbours(
        self, table: pd.DataFrame, rows: pd.DataFrame, sees_new: np.ndarray, **rules: bool
    ) -> Neighbours:
        record, fitted = self.prepared.record, self.prepared.rows
        calendar = record.calendar
        if table is fitted:
            places, first = (calendar.codes(table), calendar.positions(table)), 0
        else:
            calendar.refuse_time_codes(table, fitted)
            calendar.arrange(placed := calendar.read(table))
            places, first = calendar.joined(fitted, placed), len(fitted)
        wanted = np.append(record.timeline.order, first + np.arange(len(rows)))
        series, positions = (values[wanted] for values in places)
        usable = rows.notna().all(axis=1).to_numpy() & (self.prepared.formula.response in rows)
        # A new group's error cannot be told from its intercept.
        for groups in self.regression.new_groups(rows).values():
            usable &= groups < 0
        memory = self.regression.errors.memory
        return Neighbours.find(
            record,
            rows,
            series,
            positions,
            usable=usable,
            sees_new=sees_new,
            memory=memory,
            **rules,
        )


AdditiveParts = FitParts[AnyModel, AdditiveData, AdditivePredictor]
