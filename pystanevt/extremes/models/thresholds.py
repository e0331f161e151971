"""Models of the peaks over a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.exceedances import PeakSettings, SortedRows
from pystanevt.extremes.data.observations import LEAST_EVENTS, MAX_ROWS, SHARED
from pystanevt.extremes.data.peaks import Peaks, read_peaks
from pystanevt.extremes.data.prepared import RATE_PRIOR, ExtremesData, GevData, GpdData
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.distributions.gev import Gev
from pystanevt.extremes.fit import ThresholdFit
from pystanevt.extremes.models.base import ExtremesModel, regression_draws
from pystanevt.extremes.predictor.peaks import PeaksPredictor
from pystanevt.extremes.predictor.regression import PoissonGpd
from pystanevt.extremes.problem.gev import GevProblem
from pystanevt.extremes.problem.gpd import GpdProblem
from pystanevt.extremes.records.clusters import check_run
from pystanevt.extremes.records.season import Season
from pystanevt.formula.parser import parse
from pystanevt.inference.draws import Draws
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.columns import column, numbers
from pystanevt.inputs.layout import Layout
from pystanevt.inputs.tables import freeze
from pystanevt.model import FitT_co
from pystanevt.priors import Prior, Priors


@dataclass(frozen=True, repr=False)
class ThresholdModel(ExtremesModel[Peaks, FitT_co]):
    """What the point process and the GPD share: how they find their peaks and their exposure."""

    formula: str
    _: KW_ONLY
    threshold: float | str | None = None
    time: str | None = None
    months: Sequence[int] | str | None = None
    decluster: bool | float | str | None = None
    years: float | None = None
    exposure: Any = None
    weekends: bool | None = None
    peaks: bool | None = None
    minima: bool | None = None
    resolution: float | None = None
    prior: Mapping[Any, Prior] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(exposure=freeze(self.exposure, "exposure"))
        if self.decluster is not None:
            self._set(decluster=check_run(self.decluster))
        for name, value in {"peaks": self.peaks, "weekends": self.weekends}.items():
            self._set(**{name: None if value is None else options.flag(name, value)})
        if not isinstance(self.threshold, str | None):
            self._set(threshold=options.number("threshold", self.threshold))
        if self.years is not None:
            self._set(years=options.number("years", self.years, 0))
            if self.exposure:
                raise InputError("Give years or exposure, not both.")
        Season.read(self.months)
        if not isinstance(self.months, str | None):
            self._set(months=tuple(np.ravel(self.months).tolist()))
        name = self.threshold if isinstance(self.threshold, str) else "threshold"
        options.check_columns(response=self.response, time=self.time, threshold=name)
        reserved = {"years"} if isinstance(self.threshold, str) else {"years", name}
        if taken := reserved & {*self.settings.covariates, str(self.threshold)}:
            raise InputError(f"A threshold model has its own {min(taken)!r}. Rename that column.")

    def peak_settings(self, data: pd.DataFrame) -> PeakSettings:
        """Return how peaks and their observed time are found, with what the table says of both."""
        common, threshold, years, peaks = (
            self._settings_for(data),
            self.threshold,
            self.years,
            self.peaks,
        )
        if self.response in data.attrs.get("extreme", {}) and "threshold" in data.attrs:
            picked_at, peaks = data.attrs["threshold"], peaks is not False
            threshold = picked_at if threshold is None else threshold
            if not isinstance(threshold, str) and common.sign * (threshold - picked_at) < 0:
                raise InputError(
                    f"These peaks were picked at {picked_at:g}, so those between that and "
                    f"{threshold:g} are not among them. Leave threshold out, or pick them again."
                )
            # A table that has lost or gained rows may no longer cover those years.
            if not (years or self.exposure) and data.attrs.get("peaks") == len(data):
                years = data.attrs.get("years")
        if threshold is None:
            raise InputError("Give a threshold. scan_thresholds helps to choose one.")
        months = cast("tuple[int, ...] | str | None", self.months)
        timing = self.time, months, self.decluster, years, self.exposure, self.weekends
        return PeakSettings(common, threshold, *timing, peaks, "location" in common.formulas)

    def prepare_simulated(
        self, simulated: pd.DataFrame, like: ExtremesData[Peaks]
    ) -> ExtremesData[Peaks]:
        if not LEAST_EVENTS <= (count := len(simulated)) < MAX_ROWS:
            raise InputError("There are too few peaks to fit, or too many.")
        exposure = like.sample.exposure
        shared = exposure.set_axis(pd.Index([SHARED] * len(exposure), name="unit"))
        peaks = Peaks.of(like.sample.settings, simulated, shared, np.arange(count), count, 0.0, [])
        return like.build(like.settings, peaks)

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        rows = SortedRows.read(self.peak_settings(data), data)
        if rows.settings.stated_years or rows.record is None or time not in (None, self.time):
            raise InputError(
                "Cross-validation of peaks needs a whole record, dated by the model's own time. "
                "Use fit.loo()."
            )
        years = np.full(len(data), np.nan)
        years[rows.order] = rows.seasons
        y = numbers(column(data, self.response))
        return Layout(data, y, np.zeros(len(data), int), years, np.nan_to_num(years).astype(int))

    def _peaks_in_words(self) -> str:
        season = f", {Season.read(self.months)}" if self.months else ""
        return f"the peaks of {self.response}{season}"


@dataclass(frozen=True, repr=False, kw_only=True)
class PointProcess(ThresholdModel[ThresholdFit["PointProcess"]]):
    """When and how far a threshold is passed, in the parameters of the yearly maximum's GEV.

    `fit` takes the whole record, or peaks alone together with ``years`` or ``exposure``.

    Parameters
    ----------
    formula : str
        The response and the location's terms, as in `GEV`.
    threshold : float or str, optional
        A level, or the column that holds each row's. A value equal to it does not pass it. A table
        from `peaks_over_threshold` has its own.
    time : str, optional
        The column of times. By default, an index of dates or the only column of dates. With dates,
        ``year`` in a formula is the year of each row's season, unless a column has that name.
    months : list of int or "water year", optional
        Every month of the season. Each whole season counts as a year.
    decluster : bool, float or str, optional
        The run length: exceedances that are no further apart are one event, and only their peak
        is used. Give it in steps of the record, or as a span such as ``"36h"``. True is three
        days, and leaves undated peaks as they are; False keeps every exceedance. By default it is
        True, but a table from `peaks_over_threshold` keeps the peaks that were picked.
    years : float, optional
        The observed time. It is needed for a record without dates, and for peaks alone unless they
        come from `peaks_over_threshold`.
    exposure : dict or pandas.DataFrame, optional
        For peaks alone with covariates: their values, and the ``years`` observed at each
        (1 if left out), like ``{"year": range(1927, 2020)}``.
    weekends : bool, optional
        For a record of Mondays to Fridays: False if no event can happen at a weekend, and True if
        weekends were not observed.
    peaks : bool, optional
        Whether the rows are peaks alone, and not a whole record. By default they are if all of
        them pass the threshold, or if their dates come and go like those of events.
    scale, minima, fixed_dispersion, resolution, prior
        As in `GEV`.

    Examples
    --------
    >>> import pystanevt as pse
    >>> model = pse.PointProcess("tmax ~ year", threshold=110, months=(7, 8), resolution=1)
    >>> round(model.fit(pse.datasets.phoenix(), seed=1).years)
    43
    """

    scale: str = "~ 1"
    fixed_dispersion: bool = False

    @cached_property
    def settings(self) -> ExtremesSettings:
        return self._location_and_scale(self.scale, self.fixed_dispersion)

    def prepare(self, data: pd.DataFrame) -> GevData[Peaks]:
        sample = read_peaks(self.peak_settings(data), data, find_rounding=self.resolution is None)
        return GevData.build(sample.settings.common, sample)

    def problem(
        self, prepared: ExtremesData[Peaks], *, prior_only: bool = False, omit: int | None = None
    ) -> GevProblem:
        return GevProblem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: ExtremesData[Peaks], run: Run) -> ThresholdFit["PointProcess"]:
        predictor = PeaksPredictor(prepared, *self._regression_and_checks(prepared, run))
        return ThresholdFit(self, prepared, run, predictor)

    def _heading(self) -> list[str]:
        extreme = {None: "extreme", True: "minimum", False: "maximum"}[self.minima]
        return [
            f"Point process of {self._peaks_in_words()}",
            f"  the yearly {extreme} ~ GEV(location, scale, shape)",
        ]


@dataclass(frozen=True, repr=False, kw_only=True)
class GPD(ThresholdModel[ThresholdFit["GPD"]]):
    """Generalised Pareto excesses over a threshold, which is passed ``rate`` times a year.

    Parameters
    ----------
    formula : str
        The response and the terms of the log scale.
    rate : str, optional
        The terms of the log rate. By default, those of ``formula``; ``"~ 1"`` holds it constant.
    threshold, time, months, decluster, years, exposure, weekends, peaks
        As in `PointProcess`.
    minima, resolution, prior
        As in `GEV`.

    Examples
    --------
    >>> import pystanevt as pse
    >>> fit = pse.GPD("precipitation ~ 1", threshold=20).fit(pse.datasets.seattle(), seed=1)
    >>> list(fit.draws())
    ['rate', 'log_scale[Intercept]', 'scale', 'shape']
    """

    rate: str | None = None

    def __post_init__(self) -> None:
        if "quantiles" in Priors(self.prior):
            raise InputError(
                "A GPD takes no quantile prior. Use PointProcess, which without covariates is the "
                "same model."
            )
        super().__post_init__()

    @cached_property
    def settings(self) -> ExtremesSettings:
        main = parse(self.formula, response=True)
        rate = main if self.rate is None else parse(self.rate, response=False)
        return self._settings(({"log_rate": rate} if rate.covariates else {}) | {"log_scale": main})

    def prepare(self, data: pd.DataFrame) -> GpdData:
        sample = read_peaks(self.peak_settings(data), data, find_rounding=self.resolution is None)
        if (step := sample.settings.common.resolution) and isinstance(sample.threshold, str):
            raise InputError(
                f"The values are rounded to {step:g}, and a GPD can allow for that only with one "
                "threshold. Use PointProcess, whose formula gives the terms of the location. Or "
                "give resolution=0 to take the values as exact, which biases the levels."
            )
        return GpdData.build(sample.settings.common, sample)

    def problem(
        self, prepared: ExtremesData[Peaks], *, prior_only: bool = False, omit: int | None = None
    ) -> GpdProblem:
        return GpdProblem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: ExtremesData[Peaks], run: Run) -> ThresholdFit["GPD"]:
        predictor = PeaksPredictor(prepared, *self._regression_and_checks(prepared, run))
        return ThresholdFit(self, prepared, run, predictor)

    def _regression(self, prepared: ExtremesData[Peaks], draws: Draws) -> PoissonGpd:
        parts = regression_draws(prepared, draws)
        return PoissonGpd(Gev, **parts, threshold=prepared.sample.threshold)

    def _default_priors(self) -> dict[str, Prior]:
        constant = "log_rate" not in self.settings.formulas
        return super()._default_priors() | ({"rate": RATE_PRIOR} if constant else {})

    def _heading(self) -> list[str]:
        return [
            f"GPD of {self._peaks_in_words()}",
            "  peaks come at a rate a year, and their excess ~ GPD(scale, shape)",
        ]
