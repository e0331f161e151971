"""The fit of an extreme-value model: predictions and scores, for any covariate values."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.checks.page import Section
from pystanevt.checks.residuals import ordered_residuals
from pystanevt.core import mixtures
from pystanevt.core.results import labelled_samples
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes.checking import ExtremesChecking
from pystanevt.extremes.distribution import Gev
from pystanevt.extremes.mle import maximise
from pystanevt.extremes.risks import Risks
from pystanevt.extremes.sensitivity import Sensitivity
from pystanevt.formula.covariates import typical_values
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, as_table

if TYPE_CHECKING:
    import xarray as xr
    from plotnine import ggplot

_POINTS_IN_BAND = 40


class ExtremesFit(Risks, Sensitivity, ExtremesChecking):
    """The fit of an extreme-value model. It has all that a `Fit` has, and return levels.

    Wherever rows are asked for, as ``new`` or ``at``, give a DataFrame, or a dict whose values
    are crossed, such as ``{"year": [1990, 2030]}``.
    """

    def predict(self, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the predictive distribution of each row's block extreme; for peaks, the year's.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            The covariates. By default, the fitted rows.
        interval : float
            The probability between ``lower`` and ``upper``.

        Returns
        -------
        pandas.DataFrame
            ``median lower upper``, with the index of ``new``. There is a ``mean`` only where
            one exists: when the prior keeps the shape under 1.
        """
        table = self.predictive_quantiles(options.interval_probabilities(interval), new)
        table.columns = ["median", "lower", "upper"]
        if self._state["priors"]["shape"].support[1] < 1:
            means = self._laws.apply_distinct(
                self._rows(new), 1, lambda g: g.mean().mean(1)[:, None]
            )
            table["mean"] = means[:, 0]
        return table

    def predictive_quantiles(self, probabilities: Any, new: Any = None) -> pd.DataFrame:
        """Return any quantiles of the predictive distribution.

        Parameters
        ----------
        probabilities : float or list of float
            Each between 0 and 1.
        new : pandas.DataFrame or dict, optional
            As in `predict`.

        Returns
        -------
        pandas.DataFrame
            A column for each probability, with the index of ``new``.
        """
        wanted, rows = options.several("probabilities", probabilities, 0, 1), self._rows(new)
        found = self._laws.apply_distinct(
            rows, len(wanted), lambda g: mixtures.quantiles(g, wanted)
        )
        return pd.DataFrame(found, index=rows.index, columns=wanted)

    def simulate(
        self, new: Any = None, *, draws: int | None = None, seed: int | None = None
    ) -> "xr.DataArray":
        """Return predictive draws. Within one sample, all rows share one posterior draw.

        Parameters
        ----------
        new : pandas.DataFrame or dict, optional
            As in `predict`.
        draws : int, optional
            The number of samples. By default, one for each posterior draw.
        seed : int, optional
            The same seed gives the same values.

        Returns
        -------
        xarray.DataArray
            Dimensions ``(sample, row)``, labelled with the index of ``new``.
        """
        rows, rng = self._rows(new), options.generator(seed)
        samples = self._samples(draws, len(rows), rng)

        def draw(laws: Gev, places: np.ndarray) -> np.ndarray:
            return laws.take(samples).value(rng.gumbel(size=(len(places), len(samples))))

        values = self._laws.apply(rows, len(samples), draw)
        return labelled_samples(values.T, rows.index, self.model._response)

    def score(self, test: pd.DataFrame) -> pd.DataFrame:
        """Score the predictions of held-out blocks.

        Of the r largest, only the largest is scored. A threshold model scores the size of each
        peak, given that it passed the threshold.

        Parameters
        ----------
        test : pandas.DataFrame
            The response and the covariates. Rows without a response are not scored.

        Returns
        -------
        pandas.DataFrame
            With the index of ``test``: ``lpd``, the log predictive density (higher is better),
            and ``crps``, in the response's units (lower is better).
        """
        rows = self._scored_rows(as_table(test, "test"))
        y = rows[self.model._response].to_numpy()

        def scores(laws: Gev, places: np.ndarray) -> np.ndarray:
            lpd = mixtures.log_mean_exp(laws.log_pdf(y[places, None]))
            return np.column_stack([lpd, mixtures.crps(laws, y[places])])

        return pd.DataFrame(self._event_laws.apply(rows, 2, scores), rows.index, ["lpd", "crps"])

    def compare_mle(self) -> pd.DataFrame:
        """Set the posterior beside maximum likelihood on the same rows.

        Returns
        -------
        pandas.DataFrame
            By parameter: the posterior's ``mean sd q2.5 q50 q97.5``, then ``mle`` and ``mle_se``.
        """
        estimates = maximise(self._posterior_again()).estimates
        table = self._describe(self._select(None)).drop(columns=["q25", "q75"])
        return table.assign(mle=estimates["estimate"], mle_se=estimates["se"])

    def compare_samplers(self) -> pd.DataFrame:
        """Fit the same rows by NUTS, Metropolis and Gibbs, and set them beside maximum likelihood.

        Returns
        -------
        pandas.DataFrame
            By ``(parameter, method)``: ``mean sd mcse ess_bulk r_hat``, and the sampler's mean
            ``acceptance``. For ``"mle"``, the first two are the estimate and its standard error.
        """
        posterior, names, tables = self._posterior_again(), self._shown(None, most=1000), {}
        for method in ("nuts", "metropolis", "gibbs"):
            fit = self if method == self.method else self._refit(self.model, posterior, method)
            table = fit.summary(names)[["mean", "sd", "mcse", "ess_bulk", "r_hat"]]
            tables[method] = table.assign(acceptance=fit.acceptance_rates().mean(axis=None))
        if not len(posterior.density.wiggle):
            tables["mle"] = (
                maximise(posterior).estimates.loc[names].set_axis(["mean", "sd"], axis=1)
            )
        return pd.concat(tables, names=["method"]).swaplevel().loc[names]

    def predictive_bands(
        self,
        *,
        along: str | None = None,
        until: float | None = None,
        at: Any = None,
        intervals: Sequence[float] = (0.5, 0.9),
    ) -> pd.DataFrame:
        """Return predictive intervals along one covariate: the table behind `plot_predictive`.

        They are for a block's extreme, or in a threshold model for one peak.

        Parameters
        ----------
        along : str, optional
            The covariate. By default the first numeric one; with none, the row's place.
        until : float, optional
            Carry the bands on to this value, such as a year to come.
        at : dict, optional
            A value for each other covariate. By default, its mean or its first level.
        intervals : list of float
            The probability inside each band.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``interval median lower upper``.
        """
        widths = options.several("intervals", intervals, 0, 1)
        axis = self._axis(along)
        ends = [
            axis.min(),
            axis.max(),
            *([] if until is None else [options.number("until", until)]),
        ]
        held = typical_values(self._data[self._event_laws.covariates])
        if at is not None:
            if len(given := as_rows(at, "at")) > 1:
                raise InputError("Here, at takes a single value for each covariate.")
            for name in set(given) - set(held):
                raise options.unknown("covariate", name, held)
            held |= given.iloc[0].to_dict()
        grid = as_rows(held | {axis.name: np.linspace(min(ends), max(ends), _POINTS_IN_BAND)}, "at")
        wanted = np.array([0.5, *(0.5 - widths / 2), *(0.5 + widths / 2)])
        rows = self._read(grid, self._event_laws.covariates)
        found = self._event_laws.apply_distinct(
            rows, len(wanted), lambda g: mixtures.quantiles(g, wanted)
        )
        median, (lower, upper) = found[:, 0], np.split(found.T[1:], 2)
        bands = [
            grid.assign(interval=width, median=median, lower=low, upper=high)
            for width, low, high in zip(widths, lower, upper, strict=True)
        ]
        return pd.concat(bands, ignore_index=True)

    def plot_predictive(
        self,
        *,
        along: str | None = None,
        until: float | None = None,
        at: Any = None,
        intervals: Sequence[float] = (0.5, 0.9),
    ) -> "ggplot":
        """Plot the data with predictive bands, which may run into the future.

        Parameters
        ----------
        along, until, at, intervals
            As in `predictive_bands`.

        Returns
        -------
        plotnine.ggplot
        """
        bands = self.predictive_bands(along=along, until=until, at=at, intervals=intervals)
        axis = self._axis(along)
        held = bands[[name for name in self._event_laws.covariates if name != axis.name]].iloc[:1]
        shown = self._scored(self._data)
        return plots.extremes.predictive(
            bands, axis[shown], self._data[self.model._response][shown], held
        )

    def predictive_densities(self, at: Any = None) -> pd.DataFrame:
        """Return the predictive density for chosen covariates, such as a few years.

        Parameters
        ----------
        at : pandas.DataFrame or dict, optional
            The covariates; needed if the model has any.

        Returns
        -------
        pandas.DataFrame
            The covariates, and ``value density``: the table behind `plot_predictive_densities`.
        """
        rows = self._at(at)
        ends = self.predictive_quantiles(
            [0.001, 0.995] if self._laws.sign > 0 else [0.005, 0.999], rows
        )
        grid = np.linspace(ends.min(axis=None), ends.max(axis=None), 150)
        table = rows.loc[rows.index.repeat(len(grid))].reset_index(drop=True)
        values = np.tile(grid, len(rows))
        heights = self._laws.apply(
            table, 1, lambda g, places: g.cdf_and_pdf(values[places, None])[1].mean(1)[:, None]
        )
        return table.assign(value=values, density=heights[:, 0])

    def plot_predictive_densities(self, at: Any = None) -> "ggplot":
        """Plot the predictive density for chosen covariates, such as a few years.

        Parameters
        ----------
        at : pandas.DataFrame or dict, optional
            As in `predictive_densities`.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.predictive_densities(at)
        return plots.extremes.densities(table, self._laws.covariates, self.model._response)

    def residual_quantiles(self, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the ordered residuals on the standard Gumbel scale: the table behind `plot_qq`.

        Parameters
        ----------
        interval : float
            Each residual's chance to lie between ``lower`` and ``upper``, if the model is right.

        Returns
        -------
        pandas.DataFrame
            ``expected residual lower upper``, indexed by the fitted rows, least extreme first.
        """
        values, variates, _, at_risk = self._positions
        residuals = pd.Series(variates, values.index)
        if not len(self._evidence.limits):
            return ordered_residuals(residuals, lambda p: -np.log(-np.log(p)), interval)
        # The intensity at an event is a sum of exponential steps, and so nearly a gamma variable.
        mean, variance = (np.cumsum(at_risk[::-1] ** -power)[::-1] for power in (1.0, 2.0))
        ends = options.interval_probabilities(interval)[:, None]
        expected, lower, upper = -np.log(
            scipy.special.gammainccinv(mean**2 / variance, ends) * variance / mean
        )
        return pd.DataFrame(
            {
                "expected": expected,
                "residual": residuals.to_numpy(),
                "lower": lower,
                "upper": upper,
            },
            values.index,
        )

    def plot_qq(self, *, interval: float = 0.95) -> "ggplot":
        """Plot the residuals against their expected values, with a pointwise envelope.

        Parameters
        ----------
        interval : float
            As in `residual_quantiles`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.checks.qq(self.residual_quantiles(interval=interval), "Gumbel", interval)

    def _axis(self, along: str | None) -> pd.Series:
        numeric = [name for name in self._laws.covariates if self._data[name].dtype.kind == "f"]
        if along is None and not numeric:
            return pd.Series(np.arange(1.0, len(self._data) + 1), self._data.index, name="row")
        return self._data[options.choice("numeric covariate", along or numeric[0], numeric)]

    def _rows(self, new: Any) -> pd.DataFrame:
        return self._data if new is None else self._read(as_rows(new, "new"), self._laws.covariates)

    @property
    def _title(self) -> str:
        return f"Extremes of {self.model._response}"

    def _findings(self, at: Any) -> list[Section]:
        covariates = self._laws.covariates
        if at is None and covariates:
            at = self._data.iloc[[int(np.argmax(self._axis(None).to_numpy()))]]
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            levels = self.return_level([2, 10, 25, 50, 100, 200, 500], at=at)
            try:
                leaning: Any = self.sensitivity(100, at=at).drop(columns="period")
            except InputError as error:
                leaning = f"It could not be worked out: {error}"
        levels = levels[self._within_reach(levels["median"].to_numpy())]
        meaning = (
            "The level that a year passes with a chance of 1 / period lies between lower and upper "
            "with a probability of 95%. The predictive level allows for that uncertainty, and is "
            "the one to design to."
        )
        return [
            ("Return levels", [meaning, levels, self.plot_return_levels(at=at)]),
            (
                "What the 100-year level leans on",
                [
                    "The same level under other priors for the shape, and without the record "
                    "event.",
                    leaning,
                ],
            ),
            ("The data and the fit", [self.plot_predictive(), self.plot_qq()]),
        ]

    def _description(self) -> list[str]:
        count = (
            f"{len(self._data):,} values in {self._data[self.model.block].nunique():,}"
            if self.model.block
            else f"{len(self._data):,}"
        )
        return [*self.model._equations(), f"{count} blocks"]
