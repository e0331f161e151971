"""The fit of an additive model, and its figures of the data."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.additive.checking import AdditiveChecking
from pystanevt.additive.residuals import AdditiveResiduals
from pystanevt.additive.terms import AdditiveTerms
from pystanevt.checks.page import Section
from pystanevt.formula.covariates import read_like
from pystanevt.inputs import options
from pystanevt.inputs.columns import column, has_column, labels
from pystanevt.inputs.dates import dates, looks_like_dates

if TYPE_CHECKING:
    from plotnine import ggplot

_ROWS_IN_BANDS, _ROWS_AS_POINTS, _PANELS = 1500, 5000, 6


class AdditiveFit(AdditiveChecking, AdditiveTerms, AdditiveResiduals):
    """The fit of a Gaussian additive model. It has all that a `Fit` has, and terms and residuals.

    Wherever rows are asked for as ``new``, give a DataFrame, or a dict whose values are crossed.
    """

    def plot_predictive(
        self,
        new: Any = None,
        *,
        along: str | None = None,
        kind: str = "replicate",
        interval: float = 0.95,
    ) -> "ggplot":
        """Plot the data with the envelopes of the mean and of predictions, both from `predict`.

        The first six series get a panel each. Long records are thinned.

        Parameters
        ----------
        new, kind, interval
            As in `predict`. With ``kind="conditional"`` and future rows, this draws a forecast.
        along : str, optional
            The column on the horizontal axis. By default, a lone numeric covariate, else the time.

        Returns
        -------
        plotnine.ggplot
        """
        table, along = self._table(new), along or self._default_axis()
        axis = self._axis(table, along)
        shown = np.flatnonzero((axis["panel"].cat.codes < _PANELS) & axis["x"].notna())
        shown = shown[:: len(shown) // _ROWS_IN_BANDS + 1]
        # Conditional rows are placed by all the others, so they are thinned afterwards.
        bands = {"mean": self.predict(table.iloc[shown], kind="mean", interval=interval)}
        if kind == "conditional":
            bands["prediction"] = self.predict(new, kind=kind, interval=interval).iloc[shown]
        elif kind != "mean":
            bands["prediction"] = self.predict(table.iloc[shown], kind=kind, interval=interval)
        curves = pd.concat(
            axis.iloc[shown].assign(band=name, **{end: band[end].to_numpy() for end in band})
            for name, band in bands.items()
        )
        points = self._axis(self._data, along).assign(y=self._data[self.model._response].to_numpy())
        points = points[points["panel"].isin(curves["panel"].unique())].dropna()
        if new is not None:  # as far back again as the new rows reach, so that they can be seen
            first, last = curves["x"].min(), curves["x"].max()
            points = points[points["x"] >= min(first, points["x"].max()) - (last - first)]
        points = points.iloc[:: len(points) // _ROWS_AS_POINTS + 1]
        return plots.additive.envelopes(
            curves,
            points,
            along or "row",
            self.model._response,
            interval,
            "prediction" if kind == "conditional" else "mean",
        )

    def plot_snapshots(
        self, count: int = 3, *, along: str | None = None, seed: int | None = None
    ) -> "ggplot":
        """Plot the first series above replicates of it, from `simulate`. It should not stand out.

        Parameters
        ----------
        count : int
            The number of replicates.
        along : str, optional
            The column on the horizontal axis. By default, the time.
        seed : int, optional
            By default, the fit's own.

        Returns
        -------
        plotnine.ggplot
        """
        along, timeline = along or self.model.time, self._record.timeline
        first = timeline.order[timeline.series == timeline.series[0]][:_ROWS_AS_POINTS]
        rows = self._data.take(first)
        seed = self.seed if seed is None else seed
        simulated = self.simulate(rows, draws=options.whole("count", count, 1, 11), seed=seed)
        series = {"observed": rows[self.model._response].to_numpy()}
        series |= {
            f"simulated {number}": values for number, values in enumerate(simulated.to_numpy(), 1)
        }
        x = self._axis(rows, along)["x"]
        table = pd.concat(
            pd.DataFrame({"x": x, "y": y, "panel": name}) for name, y in series.items()
        )
        return plots.additive.snapshots(table, along or "row", self.model._response)

    @property
    def _title(self) -> str:
        return f"An additive model of {self.model._response}"

    def _findings(self, at: Any) -> list[Section]:
        terms = (
            [
                self.plot_terms(),
                "The effective degrees of freedom say how many parameters each term used.",
                self.edf(),
            ]
            if self._laws.design.effects
            else []
        )
        memory = [
            "The errors' correlation falls to 0.37 over this time.",
            self.correlation_time(),
        ] * bool(self._laws.rho.any())
        residuals = [self.residual_checks(), self.plot_residual_autocorrelation(), self.plot_qq()]
        if trends := [basis.name for basis in self._laws.design.bases if basis.has_line]:
            terms += [
                "Where the curves rise and fall.",
                self.plot_derivatives(trends[:9], simultaneous=True),
            ]
        return [
            ("The fitted mean", [self.plot_predictive(), *terms]),
            ("The errors", memory + residuals),
        ]

    def _default_axis(self) -> str | None:
        design = self._laws.design
        numeric = [name for name in design.formula.covariates if name not in design.levels]
        return numeric[0] if len(numeric) == 1 else self.model.time

    def _axis(self, table: pd.DataFrame, along: str | None) -> pd.DataFrame:
        """Return each row's ``x`` and ``panel``, numbered from 0."""
        x = np.arange(1.0, len(table) + 1)
        if along:
            values, calendar = column(table, along), self._record.calendar
            if along == calendar.time and looks_like_dates(values):
                x = dates(pd.Series(calendar.clock.clean(values))).clock
            else:
                options.choice(
                    "numeric column",
                    along,
                    [name for name in self._data if self._data[name].dtype != "category"],
                )
                x = read_like(table, self._data, [along])[along].to_numpy()
        group = self.model.series or next(iter(self._laws.design.levels), None)
        named = group is not None and has_column(table, group)
        panel = (
            labels(column(table, group)).rename_categories(lambda level: f"{group} {level}")
            if group and named
            else pd.Categorical([""] * len(table))
        )
        return pd.DataFrame({"x": x, "panel": panel})

    def _description(self) -> list[str]:
        record = self._record
        series = f" in {np.isinf(record.steps).sum():,} series" if self.model.series else ""
        step = record.calendar.clock.describe(self.model.time) if self.model.time else "one row"
        gaps = record.steps[np.isfinite(record.steps)]
        missed = int(gaps.sum() - len(gaps)) if (gaps == gaps.round()).all() else 0
        holes = f", and {missed:,} steps have no observation" if missed else ""
        return [
            *self.model._equations(),
            f"{len(record.y):,} rows{series}; a step is {step}{holes}",
        ]
