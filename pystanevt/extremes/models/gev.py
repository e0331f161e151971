"""The generalised extreme-value model of block maxima or minima."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.floods import (
    carried_bounds,
    carried_history,
    frozen_history,
    has_periods,
    with_low_floods_censored,
    years_in_periods,
    years_without_a_row,
)
from pystanevt.extremes.data.maxima import Maxima, MaximaSettings, historical_years, read_maxima
from pystanevt.extremes.data.prepared import ExtremesData, GevData
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.extremes.models.base import ExtremesModel
from pystanevt.extremes.predictor.maxima import MaximaPredictor
from pystanevt.extremes.problem.floor import FloorProblem
from pystanevt.extremes.problem.gev import GevProblem
from pystanevt.extremes.records.usgs import alteration_notes, holds_usgs_peaks
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.clock import Clock
from pystanevt.inputs.columns import column, has_column, labels, numbers
from pystanevt.inputs.layout import Layout
from pystanevt.inputs.tables import FrozenTable, thaw, years_of
from pystanevt.priors import Prior


@dataclass(frozen=True, repr=False)
class GEV(ExtremesModel[Maxima, ExtremesFit["GEV", Maxima]]):
    """The generalised extreme-value distribution, with covariates in its location and log scale.

    A positive shape is a heavy tail; SciPy's ``c`` is minus the shape.

    Parameters
    ----------
    formula : str
        The response and the location's terms, such as ``"tmax ~ year"``, ``"tmax ~ s(year)"``
        or ``"flow ~ 1"``.
    scale : str
        The terms of the log scale.
    minima : bool, optional
        Whether the data are block minima. By default they are maxima, unless `block_maxima` made
        them as minima. Locations and levels keep the data's sign, and the shape describes the
        lower tail.
    blocks_per_year : float
        12 for monthly maxima, 0.5 for those of two years. Return periods are always in years.
    prior : dict, optional
        Distributions by parameter, in the data's units, such as ``{"shape": Normal(0, 0.2)}``.
        Those left out are weak; ``fit.priors`` shows what they came to.
    fixed_dispersion : bool
        Let the formula's terms multiply the location and the scale by one factor, as studies
        of rainfall do. Their coefficients are then ``log_scale[...]``.
    block : str, optional
        The column that names each row's block, if the rows are the r largest of each.
    largest : int, optional
        With ``block``, use only so many of each block's values.
    resolution : float, optional
        The step to which the values were rounded. By default it is found from them, and applied
        if it is a tenth or more of their scale. With 0 they are taken as exact.
    bounds : pair of str, optional
        Columns of lower and upper bounds, for values that are known only so far. Either may be
        missing in a row; where one is given, the row's response is not used.
    history : dict or pandas.DataFrame, optional
        Years without a row, in which nothing passed a ``threshold``. Give their number, as in
        ``{"years": 76, "threshold": 190_000}``, or their covariates, as in
        ``{"year": range(1828, 1901), "threshold": 190_000}``. Historical floods are rows of the
        data. Or give periods, with the years of their ``start`` and ``end`` and a ``threshold``;
        years in them that have a row are not counted twice.
    censor_below : float or "mgbt", optional
        Floods under this level are known only to lie under it, so that they cannot distort the
        upper tail. ``"mgbt"`` finds the level by Bulletin 17C's multiple Grubbs-Beck test.
    member : str, optional
        The column that tells apart separate realisations of one distribution, such as the runs of
        a climate model. They may then share a year.
    share : str, optional
        The column that holds the observed share of each block, for blocks that were observed only
        in part. By default, the one that ``block_maxima(part_blocks="keep")`` made.
    floor : float or False, optional
        The value under which none can lie. By default it is 0 if some values are 0, none is
        negative, and rounding does not explain the zeros. False makes 0 a value like any other.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> maxima = pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8))
    >>> fit = pse.GEV("tmax ~ year").fit(maxima, seed=1)
    >>> round(float(fit.return_level(100, at={"year": 1990})["median"].iloc[0]))
    120
    """

    formula: str
    _: KW_ONLY
    scale: str = "~ 1"
    minima: bool | None = None
    blocks_per_year: float = 1
    prior: Mapping[Any, Prior] | None = None
    fixed_dispersion: bool = False
    block: str | None = None
    largest: int | None = None
    resolution: float | None = None
    bounds: tuple[str, str] | None = None
    history: Any = None
    censor_below: float | str | None = None
    member: str | None = None
    share: str | None = None
    floor: float | bool | None = None

    def __post_init__(self) -> None:
        self._set(
            blocks_per_year=options.number("blocks_per_year", self.blocks_per_year, 0),
            history=frozen_history(self.history),
        )
        if self.floor is not None and self.floor is not False:
            self._set(floor=options.number("floor", self.floor))
        super().__post_init__()
        if self.bounds is not None:
            if np.shape(self.bounds) != (2,):
                raise InputError('bounds must name two columns, like ("low", "high").')
            self._set(bounds=tuple(self.bounds))
        lower, upper = self.bounds or (None, None)
        roles = {"block": self.block, "member": self.member, "share": self.share}
        options.check_columns(response=self.response, lower=lower, upper=upper, **roles)
        if self.largest is not None:
            self._set(largest=options.whole("largest", self.largest))
            if self.block is None:
                raise InputError(
                    'largest needs the column that names the blocks, like block="year".'
                )
        if self.block and (self.bounds or self.resolution):
            raise InputError("The r largest values must be exact: leave out bounds and resolution.")
        if self.history and has_periods(thaw(self.history)):
            years_in_periods(thaw(self.history))
        elif self.history:
            historical_years(thaw(self.history), self.settings.covariates)
        if isinstance(self.censor_below, str):
            options.choice("censor_below", self.censor_below, ["mgbt"])
        elif self.censor_below is not None:
            self._set(censor_below=options.number("censor_below", self.censor_below))

    @cached_property
    def settings(self) -> ExtremesSettings:
        return self._location_and_scale(
            self.scale,
            self.fixed_dispersion,
            blocks_per_year=self.blocks_per_year,
            floor=None if self.floor is False else self.floor,
            may_have_floor=self.floor is None,
        )

    def prepare(self, data: pd.DataFrame) -> GevData[Maxima]:
        kept_parts = {"share", "coverage"} <= set(data.columns)  # as block_maxima writes them
        share = self.share or ("share" if kept_parts else None)
        common, (bounds, history, notes) = self._settings_for(data), self._bounds_and_history(data)
        if self.censor_below is not None:
            if common.sign < 0 or self.block:
                raise InputError("censor_below is for one maximum in each block. Leave it out.")
            data, bounds, said = with_low_floods_censored(
                data, self.response, bounds, self.censor_below
            )
            notes += said
        if share and (self.block or bounds):
            raise InputError(
                "Part blocks need one exact value each, so they cannot go with block or bounds. "
                'Fit whole blocks only, as block_maxima(part_blocks="drop") gives them, without '
                "share=."
            )
        reading = MaximaSettings(
            common, self.block, self.largest, bounds, history, self.member, share
        )
        sample = read_maxima(reading, data, find_rounding=self.resolution is None)
        return GevData.build(sample.settings.common, replace(sample, notes=sample.notes + notes))

    def prepare_simulated(
        self, simulated: pd.DataFrame, like: ExtremesData[Maxima]
    ) -> GevData[Maxima]:
        sample = read_maxima(like.sample.settings, simulated, find_rounding=False)
        return GevData.build(like.settings, sample)

    def problem(
        self, prepared: ExtremesData[Maxima], *, prior_only: bool = False, omit: int | None = None
    ) -> GevProblem:
        kind = FloorProblem if prepared.settings.floor_reached else GevProblem
        return kind(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: ExtremesData[Maxima], run: Run) -> ExtremesFit["GEV", Maxima]:
        predictor = MaximaPredictor(prepared, *self._regression_and_checks(prepared, run))
        return ExtremesFit(self, prepared, run, predictor)

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        blocks = labels(column(data, self.block)).codes if self.block else np.arange(len(data))
        times = None
        if time or has_column(data, "year"):
            when = column(data, time or "year")
            clock = Clock.suited_to(when, None, has_step=False)
            times = clock.positions(pd.Series(clock.clean(when)))
            times = times / clock.with_step_of(np.diff(np.unique(times[~np.isnan(times)]))).step
        y = numbers(column(data, self.response))
        return Layout(data, y, np.zeros(len(data), int), times, blocks)

    def _bounds_and_history(
        self, data: pd.DataFrame
    ) -> tuple[tuple[str, str] | None, FrozenTable | None, list[str]]:
        """Return those that were stated or that the table carries, by years, with any notes."""
        bounds, history, notes = self.bounds, self.history, []
        if holds_usgs_peaks(data):
            bounds, notes = bounds or carried_bounds(data, self.response), alteration_notes(data)
            if history is None and (history := carried_history(data)):
                if self.response != "flow":
                    raise InputError(
                        "The table's history is in the units of its flow. Give the model history= "
                        f"and any bounds= in those of {self.response!r}."
                    )
                notes.append(f"From the file: {_history_in_words(history)}.")
        if history and has_periods(periods := thaw(history)):
            names = [self.response, *(bounds or ())]
            history = years_without_a_row(periods, data, names, self.settings.covariates)
        return bounds, history, notes

    def _prior_names(self) -> list[str]:
        return [*super()._prior_names(), *([] if self.floor is False else ["at_floor"])]

    def _heading(self) -> list[str]:
        values = {None: "block extremes", True: "block minima", False: "block maxima"}[self.minima]
        if self.block:
            values = f"the {self.largest or 'r'} most extreme values of each {self.block}"
        lines = [
            f"GEV of {values}, {self.blocks_per_year:g} block(s) a year",
            f"  {self.response} ~ GEV(location, scale, shape)",
        ]
        if self.history:
            lines.append(f"  {_history_in_words(self.history)}")
        return lines


def _history_in_words(history: FrozenTable) -> str:
    table = thaw(history)
    levels = options.listing(table["threshold"].unique(), 3)
    if has_periods(table):
        span = f"between {table['start'].min():g} and {table['end'].max():g}"
        return f"in periods {span}, no year without a row passed {levels}"
    return f"in {years_of(table, 'history').sum():g} more years, nothing passed {levels}"
