"""The fits of the extreme-value models."""

import warnings
from typing import Any

import pandas as pd

from pystanevt.checks import predictive
from pystanevt.checks.page import Section
from pystanevt.errors import ExtrapolationWarning, InputError
from pystanevt.extremes import attribution as attributing
from pystanevt.extremes import predictions, refits, return_levels, risks
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.prepared import ExtremesData, SampleT_co
from pystanevt.extremes.predictor.base import ExtremesPredictor
from pystanevt.fit import Fit
from pystanevt.inputs.options import listing
from pystanevt.results.parts import ModelT_co


class ExtremesFit(Fit[ModelT_co, ExtremesData[SampleT_co], ExtremesPredictor[SampleT_co]]):
    """The fit of an extreme-value model. It has all that a `Fit` has, and return levels.

    Wherever rows are asked for, as ``new`` or ``at``, give a DataFrame, or a dict whose values
    are crossed, such as ``{"year": [1990, 2030]}``.
    """

    # How rare is an event?
    return_level = return_levels.return_level
    return_period = return_levels.return_period
    observed_levels = return_levels.observed_levels
    plot_return_levels = return_levels.plot_return_levels
    exceedance_risk = risks.exceedance_risk
    design_life_level = risks.design_life_level
    attribution = attributing.attribution

    # What will the next block bring?
    predict = predictions.predict
    predictive_quantiles = predictions.predictive_quantiles
    simulate = predictions.simulate
    predictive_bands = predictions.predictive_bands
    predictive_densities = predictions.predictive_densities
    plot_predictive = predictions.plot_predictive
    plot_predictive_densities = predictions.plot_predictive_densities

    # What do the answers depend on?
    sensitivity = refits.sensitivity
    compare_mle = refits.compare_mle
    compare_samplers = refits.compare_samplers
    residual_quantiles = predictive.residual_quantiles
    plot_qq = predictive.plot_qq

    def _findings(self, at: Any) -> tuple[str, list[Section]]:
        rows = self.prepared.rows
        title = f"Extremes of {self.prepared.settings.response}"
        seasonal = self.predictor.seasonal.names
        data: Section = "The data and the fit", [self.plot_predictive(), self.plot_qq()]
        trends = self.predictor.seasonal.trends
        mixed = [name for name in self.predictor.seasonal.mixed if name not in trends]
        if at is None and mixed:
            none = (
                f"There are none here, since {listing(mixed)} gives the model both its trend and "
                "its season. Write the trend on a column of years, or use design_life_level."
            )
            return title, [("Return levels", [none]), data]
        held = [name for name in self.predictor.blocks.covariates if name not in seasonal]
        if at is None and held:
            numeric = rows[held].select_dtypes("float")
            at = rows[held].iloc[[int(numeric.iloc[:, 0].argmax()) if numeric.shape[1] else -1]]
            at = at.reset_index(drop=True)  # an index of dates would pass for a covariate
            if trends:
                at = at.drop(columns=trends).assign(year=self.predictor.last_year)
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            levels = self.return_level([2, 10, 25, 50, 100, 200, 500], at=at)
            try:
                sensitivity: Any = self.sensitivity(100, at=at).drop(columns="period")
            except InputError as error:
                sensitivity = f"It could not be worked out: {error}"
        levels = levels[self.predictor.within_reach(levels["median"].to_numpy())]
        meaning = (
            "The level that a year passes with a chance of 1 / period lies between lower and upper "
            "with a probability of 95%. The predictive level allows for that uncertainty, and is "
            "the one to design to."
        )
        if given := self.predictor.covariates_in(at):
            meaning += f" The whole year is taken to have the {listing(given)} that is shown."
        if integrated := [name for name in seasonal + trends if name not in given]:
            meaning += f" The levels cover all seasons, with {listing(integrated)} as observed."
        cases = "The same level under other priors for the shape, and without the record event."
        return title, [
            ("Return levels", [meaning, levels, self.plot_return_levels(at=at)]),
            ("What the 100-year level depends on", [cases, sensitivity]),
            data,
        ]


class ThresholdFit(ExtremesFit[ModelT_co, Peaks]):
    """The fit of a `PointProcess` or a `GPD`. Its `data` are the peaks that it used.

    It answers as an `ExtremesFit` does, for the yearly extreme.
    """

    @property
    def exposure(self) -> pd.DataFrame:
        """The ``years`` that were observed at each threshold and set of covariates."""
        table = self.prepared.sample.exposure
        keys = [name for name in table.columns if name != "years"]
        return table.groupby(keys, observed=True, as_index=False)[["years"]].sum()

    @property
    def years(self) -> float:
        """The observed time: the sum of the observed share of each year's season."""
        return self.prepared.sample.years

    @property
    def extremal_index(self) -> float:
        """The peaks over the exceedances: 1 / the mean size of a cluster."""
        return self.prepared.sample.extremal_index
