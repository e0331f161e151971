"""What an additive fit says of new rows: intervals and scores."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.additive.laws import Laws, simultaneous_multiple
from pystanevt.additive.neighbours import Neighbours
from pystanevt.additive.process import Gaussian, correlation
from pystanevt.additive.record import Record, on_calendar
from pystanevt.core import mixtures
from pystanevt.core.linear import coefficient_draws
from pystanevt.errors import InputError
from pystanevt.fit import Fit
from pystanevt.formula.covariates import distinct_rows, read_like
from pystanevt.formula.design import Design
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import as_rows, as_table, column, has_column, labels

KINDS = ("replicate", "mean", "conditional")


class AdditivePredictions(Fit):
    """The part of an additive fit that predicts rows one by one."""

    def predict(
        self,
        new: Any = None,
        *,
        interval: float = 0.95,
        kind: str = "replicate",
        simultaneous: bool = False,
    ) -> pd.DataFrame:
        """Return each row's predictive distribution, or that of its mean.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            The covariates; for ``"conditional"``, the time and the series too. By default, the
            fitted rows, with those that lack a response.
        interval : float
            The probability between ``lower`` and ``upper``.
        kind : {"replicate", "mean", "conditional"}
            A fresh series; the curve alone; or this very series, given the fitted rows on either
            side, for forecasts and for filling gaps. Rows of ``new`` that lack a response are
            also given those of ``new`` that have one.
        simultaneous : bool
            With ``"mean"``, make the band wide enough to hold all the rows at once.

        Returns
        -------
        pandas.DataFrame
            ``median lower upper mean``, with the index of ``new``.
        """
        ends = options.interval_probabilities(interval)
        if options.flag("simultaneous", simultaneous) and kind != "mean":
            raise InputError('A simultaneous band is for the curve: pass kind="mean".')
        rows, found = self._quantiles(new, ends, kind)
        table = pd.DataFrame(found, rows.index, ["mean", "median", "lower", "upper"])
        if simultaneous:
            known = self._complete(rows)
            curves = (
                law.mean for _, law in self._laws.of(rows, np.flatnonzero(known), noise=False)
            )
            reach = np.full(len(rows), simultaneous_multiple(curves, interval))
            reach[known] *= np.sqrt(self._laws.moments(rows[known])[1])
            table = table.assign(lower=found[:, 0] - reach, upper=found[:, 0] + reach)
        return table[["median", "lower", "upper", "mean"]]

    def predictive_quantiles(
        self, probabilities: Any, new: Any = None, *, kind: str = "replicate"
    ) -> pd.DataFrame:
        """Return an envelope at any probabilities. It never holds all rows' draws at once.

        Parameters
        ----------
        probabilities : float or list of float
            Each between 0 and 1.
        new, kind
            As in `predict`.

        Returns
        -------
        pandas.DataFrame
            A column for each probability, with the index of ``new``.
        """
        wanted = options.several("probabilities", probabilities, 0, 1)
        rows, found = self._quantiles(new, wanted, kind)
        return pd.DataFrame(found[:, 1:], rows.index, wanted)

    def impute(self, *, interval: float = 0.95) -> pd.DataFrame:
        """Fill the gaps: predict each missing response, and each step that has no row.

        Parameters
        ----------
        interval : float
            As in `predict`.

        Returns
        -------
        pandas.DataFrame
            `predict`'s columns for ``kind="conditional"``, by series and time. Steps without a row
            are filled only if the formula needs no column but those two; otherwise pass such rows
            to `predict`.
        """
        calendar, response = self._record.calendar, self.model._response
        places = [name for name in (calendar.series, calendar.time) if name]
        if not calendar.time:
            return self.predict(interval=interval, kind="conditional")[
                self._data[response].isna().to_numpy()
            ]
        rows = self._data
        if set(self.model._formula.covariates) <= set(places):
            rows, absent = calendar.with_absent_steps(rows)
            rows[response] = rows[response].mask(absent)
        rows = rows[rows[response].isna().to_numpy()].set_index(places, drop=False)
        if not len(rows):
            return pd.DataFrame(
                index=rows.index, columns=["median", "lower", "upper", "mean"], dtype=float
            )
        return self.predict(rows, interval=interval, kind="conditional")

    def score(self, test: pd.DataFrame, *, kind: str = "conditional") -> pd.DataFrame:
        """Score the predictions of held-out rows.

        Parameters
        ----------
        test : pandas.DataFrame
            Rows like the fitted ones. Those without a response are not scored.
        kind : {"conditional", "one_step", "replicate"}
            What each row is predicted from: the fitted rows of its series, so that a new series
            is a replicate; the observation before it, even if that is held out; or no neighbour.

        Returns
        -------
        pandas.DataFrame
            With the index of ``test``: ``lpd``, the log predictive density (higher is better),
            and ``crps``, in the response's units (lower is better). The columns' name is the kind.
        """
        options.choice("kind", kind, ("conditional", "one_step", "replicate"))

        def scores(law: Gaussian, y: np.ndarray) -> list[np.ndarray]:
            return [mixtures.log_mean_exp(law.log_pdf(y[:, None])), mixtures.crps(law, y)]

        table = self._of_held_out(as_table(test, "test"), kind, scores, 2)
        return table.set_axis(pd.Index(["lpd", "crps"], name=kind), axis=1)

    def _of_held_out(
        self,
        table: pd.DataFrame,
        kind: str,
        compute: Callable[[Gaussian, np.ndarray], Any],
        width: int,
    ) -> pd.DataFrame:
        """Return ``compute(law, y)`` for the rows that have a response."""
        rows = self._rows(table, response=True)
        y, given = rows[self.model._response].to_numpy(), None
        if kind != "replicate":
            stepwise = np.full(len(rows), kind == "one_step")
            given = self._neighbours(
                table, rows, sees_new=stepwise, ahead=kind != "one_step", at_own_time=False
            )
        found = np.full((len(rows), width), np.nan)
        places = np.flatnonzero(self._complete(rows) & ~np.isnan(y))
        for chosen, law in self._laws.of(rows, places, noise=True, given=given):
            found[chosen] = np.transpose(compute(law, y[chosen]))
        return pd.DataFrame(found, rows.index)[~np.isnan(y)]

    @cached_property
    def _record(self) -> Record:
        return Record.read(self.model, self._data, Clock(**self._state["clock"]))[0]

    @cached_property
    def _laws(self) -> Laws:
        design = Design.restore(self.model._formula, self._state["design"])
        groups = [basis for basis in design.bases if basis.smooth.kind == "re"]
        return Laws(
            design,
            self.model._response,
            coefficient_draws("beta", design, self._run.draws),
            self._flat("sigma"),
            self._flat("rho"),
            {basis.smooth.x.name: self._flat(f"smooth_sd[{basis.name}]") for basis in groups},
        )

    def _table(self, new: Any) -> pd.DataFrame:
        return self._data if new is None else as_rows(new, "new")

    def _rows(self, table: pd.DataFrame, *, response: bool = False) -> pd.DataFrame:
        """Return the clean covariates, and the response if it is wanted."""
        formula, record, design = self.model._formula, self._record, self._laws.design
        rows = on_calendar(table, record.calendar, formula.covariates)
        if response:
            rows[formula.response] = column(table, formula.response).array
        # A level that only incomplete rows had is no mistake, but its results are missing.
        for name in design.levels.keys() - formula.growing:
            if self._data[name].dtype == "category" and len(
                unfitted := self._data[name].cat.categories.difference(design.levels[name])
            ):
                rows[name] = rows[name].mask(labels(rows[name]).isin(unfitted))
        rows = read_like(rows, record.frame, list(rows), growing=formula.growing)
        design.warn_of_extrapolation(rows[:0] if table is self._data else rows)
        return rows

    def _rows_and_neighbours(
        self, table: pd.DataFrame, kind: str
    ) -> tuple[pd.DataFrame, Neighbours | None]:
        if options.choice("kind", kind, KINDS) != "conditional":
            return self._rows(table), None
        response = self.model._response
        rows = self._rows(table, response=has_column(table, response))
        unobserved = (
            rows[response].isna().to_numpy() if response in rows else np.ones(len(rows), bool)
        )
        return rows, self._neighbours(table, rows, sees_new=unobserved)

    def _complete(self, rows: pd.DataFrame) -> np.ndarray:
        return rows[self.model._formula.covariates].notna().all(axis=1).to_numpy()

    def _neighbours(self, table: pd.DataFrame, rows: pd.DataFrame, **rules: Any) -> Neighbours:
        record, calendar, count = self._record, self._record.calendar, len(self._data)
        if table is self._data:
            places = calendar.codes(table), calendar.positions(table)
            new = np.arange(count)
        else:
            calendar.arrange(placed := calendar.read(table))
            places, new = calendar.joined(self._data, placed), count + np.arange(len(rows))
        series, positions = (values[np.append(record.timeline.order, new)] for values in places)
        usable = rows.notna().all(axis=1).to_numpy() & (self.model._response in rows)
        # A new group's error cannot be told from its intercept.
        for groups in self._laws.new_groups(rows).values():
            usable &= groups < 0
        return Neighbours.find(record, rows, (series, positions), usable, **rules)

    def _quantiles(
        self, new: Any, probabilities: np.ndarray, kind: str
    ) -> tuple[pd.DataFrame, np.ndarray]:
        rows, given = self._rows_and_neighbours(self._table(new), kind)
        first, back = (np.arange(len(rows)),) * 2 if given else distinct_rows(rows)
        found = np.full((len(rows), 1 + len(probabilities)), np.nan)
        places = first[self._complete(rows)[first]]
        found[places] = self._laws.quantiles(
            rows.take(places),
            probabilities,
            noise=kind != "mean",
            given=given.of(places) if given else None,
        )
        return rows, found[first[back]]

    def _observed(self) -> tuple[str, np.ndarray]:
        return self.model._response, self._record.y

    def _one_step_laws(self, observations: slice, laws: Laws) -> Gaussian:
        """Return the law of some observations, each given the one before it."""
        record = self._record
        start, stop, _ = observations.indices(len(record.y))
        rows = slice(max(start - 1, 0), stop)
        means = laws.means(record.frame.iloc[rows])
        errors = record.y[rows, None] - means
        if start == 0:
            errors = np.vstack([errors[:1], errors])
        r = correlation(laws.rho, record.steps[start:stop])
        return Gaussian(
            means[start - rows.start :] + r * errors[:-1], laws.sigma * np.sqrt(1 - r**2)
        )

    def _log_likelihood(self, observations: slice) -> np.ndarray:
        return self._one_step_laws(observations, self._laws).log_pdf(
            self._record.y[observations, None]
        )
