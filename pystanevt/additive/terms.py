"""The effect of each term of an additive fit, and its slope."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.additive.laws import simultaneous_multiple
from pystanevt.additive.predictions import AdditivePredictions
from pystanevt.core import mixtures
from pystanevt.errors import InputError
from pystanevt.formula.covariates import typical_values
from pystanevt.formula.design import Effect
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows

if TYPE_CHECKING:
    from plotnine import ggplot

Terms = str | Sequence[str] | None


class AdditiveTerms(AdditivePredictions):
    """The part of an additive fit that takes the mean apart."""

    def terms(
        self,
        which: Terms = None,
        *,
        interval: float = 0.95,
        simultaneous: bool = False,
        points: int = 200,
    ) -> pd.DataFrame:
        """Return what each term adds to the mean, over the range of its covariate.

        Each effect averages to zero over the fitted rows, random intercepts apart. In a product
        of two numbers, the second is held at its mean.

        Parameters
        ----------
        which : str or list of str, optional
            Terms such as ``"s(year)"``. By default, all.
        interval : float
            The probability between ``lower`` and ``upper``.
        simultaneous : bool
            Make each term's band wide enough to hold its whole curve.
        points : int
            The number of points along each curve.

        Returns
        -------
        pandas.DataFrame
            ``term covariate x level median lower upper``. Dates are in years.
        """
        return self._bands(self._effects(which), False, interval, simultaneous, points)

    def derivatives(
        self,
        which: Terms = None,
        *,
        interval: float = 0.95,
        simultaneous: bool = False,
        points: int = 200,
    ) -> pd.DataFrame:
        """Return each term's slope along its covariate, to say where it rises and falls.

        Parameters
        ----------
        which, interval, simultaneous, points
            As in `terms`. To search a whole record for change, use ``simultaneous=True``.

        Returns
        -------
        pandas.DataFrame
            The columns of `terms`, in the response's units for one unit of the covariate (a year,
            for dates); ``p_rising``; and ``direction``, which is ``"rising"`` or ``"falling"``
            where the band leaves out zero, and otherwise ``"unclear"``.
        """
        sloping = [effect for effect in self._effects(which) if self._along(effect)]
        if not sloping:
            raise InputError("A derivative needs a term of a numeric covariate, and there is none.")
        table = self._bands(sloping, True, interval, simultaneous, points)
        signs = [table["lower"] > 0, table["upper"] < 0]
        return table.assign(direction=np.select(signs, ["rising", "falling"], "unclear"))

    def edf(self) -> pd.DataFrame:
        """Return each term's effective degrees of freedom, averaged over the posterior.

        Returns
        -------
        pandas.DataFrame
            By term, with the intercept and the total: ``edf``, and ``columns``, the most that it
            could be. An open smooth with an edf of 1 is a straight line.
        """
        freedom = self._run.draws.latent["freedom"]
        places = [
            ("Intercept", np.array([0])),
            *((e.name, e.places) for e in self._laws.design.effects),
        ]
        rows = [(name, freedom[at].sum(), len(at)) for name, at in places]
        rows.append(("total", freedom.sum(), len(freedom)))
        return pd.DataFrame(rows, columns=["term", "edf", "columns"]).set_index("term")

    def correlation_time(self, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the time over which the errors' correlation falls to 1/e, or 0.37.

        Parameters
        ----------
        interval : float
            The posterior probability between ``lower`` and ``upper``.

        Returns
        -------
        pandas.DataFrame
            One row, ``median lower upper``, labelled with the unit of time.
        """
        length, unit = self._record.calendar.clock.duration(self.model.time)
        with np.errstate(divide="ignore"):
            times = -length / np.log(np.abs(self._laws.rho))
        found = np.quantile(times, options.interval_probabilities(interval))
        return pd.DataFrame([found], pd.Index([unit], name="unit"), ["median", "lower", "upper"])

    def plot_terms(
        self, which: Terms = None, *, interval: float = 0.95, simultaneous: bool = False
    ) -> "ggplot":
        """Plot `terms`.

        Parameters
        ----------
        which, interval, simultaneous
            As in `terms`.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.terms(which, interval=interval, simultaneous=simultaneous)
        return plots.additive.terms(
            table, f"Effect on {self.model._response}", interval, simultaneous
        )

    def plot_derivatives(
        self, which: Terms = None, *, interval: float = 0.95, simultaneous: bool = False
    ) -> "ggplot":
        """Plot `derivatives`, and mark where each term clearly rises or falls.

        Parameters
        ----------
        which, interval, simultaneous
            As in `derivatives`.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.derivatives(which, interval=interval, simultaneous=simultaneous)
        return plots.additive.terms(
            table, f"Slope of {self.model._response}", interval, simultaneous
        )

    def _effects(self, which: Terms) -> list[Effect]:
        effects = self._laws.design.effects
        if not effects:
            raise InputError("This model has no terms beside its intercept.")
        chosen = []
        for name in () if which is None else np.ravel(which).tolist():
            found = [e for e in effects if name in (e.name, e.basis and e.basis.smooth.name)]
            if not found:
                raise options.unknown("term", name, [effect.name for effect in effects])
            chosen += found
        return chosen or effects

    def _along(self, effect: Effect) -> str | None:
        return next(
            (name for name in effect.covariates if name not in self._laws.design.levels), None
        )

    def _grid(self, effect: Effect, points: int) -> pd.DataFrame:
        """Return rows in which a term's covariates vary, and all others are typical."""
        design, frame, basis = self._laws.design, self._record.frame, effect.basis
        values = typical_values(frame[design.formula.covariates].head(100_000))
        values |= {name: design.levels[name] for name in effect.covariates if name in design.levels}
        if basis and basis.smooth.by and basis.level:
            values[basis.smooth.by.name] = basis.level[1]
        if along := self._along(effect):
            x = frame[along].to_numpy()[basis.rows(frame) if basis else slice(None)]
            low, high = x.min(), x.max()
            if (
                basis
                and (period := basis.smooth.period)
                and basis.smooth.x.name == along
                and high - low > 2 * period
            ):
                low = period * np.ceil(low / period)
                high = low + period
            del values[along]
            values[along] = np.linspace(low, high, points)
        grid = as_rows(values, "grid")
        return grid.astype({name: frame[name].dtype for name in design.levels})

    def _bands(
        self, effects: list[Effect], slopes: bool, interval: float, simultaneous: bool, points: int
    ) -> pd.DataFrame:
        ends, design = options.interval_probabilities(interval), self._laws.design
        tables = []
        for effect in effects:
            grid, along = (
                self._grid(effect, options.whole("points", points, 2, 10_000)),
                self._along(effect),
            )
            columns = design.full_matrix(grid)
            if slopes and along:
                x = grid[along].to_numpy()
                shifted = [
                    np.clip(x + side * np.ptp(x), x.min(), x.max()) for side in (-1e-5, 1e-5)
                ]
                low, high = (design.full_matrix(grid.assign(**{along: at})) for at in shifted)
                columns = (high - low) / (shifted[1] - shifted[0])[:, None]
            curves = columns[:, effect.places] @ self._laws.coefficients[effect.places]
            median, lower, upper = mixtures.draw_quantiles(curves, ends).T
            if options.flag("simultaneous", simultaneous):
                reach = simultaneous_multiple(iter([curves]), interval) * curves.std(axis=1)
                lower, upper = curves.mean(axis=1) - reach, curves.mean(axis=1) + reach
            factors = grid[[name for name in effect.covariates if name in design.levels]]
            table: dict[str, Any] = {
                "term": effect.name,
                "covariate": along or ":".join(factors),
                "x": grid[along] if along else np.nan,
                "level": [":".join(row) for row in factors.to_numpy(str)],
                "median": median,
                "lower": lower,
                "upper": upper,
            }
            tables.append(
                pd.DataFrame(table | ({"p_rising": (curves > 0).mean(axis=1)} if slopes else {}))
            )
        return pd.concat(tables, ignore_index=True)
