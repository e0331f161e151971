"""Models of the peaks over a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pystanevt.core.layout import Layout
from pystanevt.errors import InputError
from pystanevt.extremes import exceedances
from pystanevt.extremes.clusters import check_run
from pystanevt.extremes.evidence import Events, Evidence, Limits, Reading
from pystanevt.extremes.model import ExtremesModel
from pystanevt.extremes.season import Season
from pystanevt.extremes.threshold_fit import ThresholdFit
from pystanevt.inputs import options
from pystanevt.inputs.columns import column, numbers
from pystanevt.inputs.tables import freeze, thaw, years_of
from pystanevt.priors import Prior


@dataclass(frozen=True, repr=False)
class ThresholdModel(ExtremesModel[ThresholdFit]):
    """What the point process and the GPD share: how they find their peaks and their exposure."""

    formula: str
    _: KW_ONLY
    threshold: float | str
    time: str | None = None
    months: Sequence[int] | str | None = None
    decluster: bool | float | str = True
    years: float | None = None
    exposure: Any = None
    minima: bool = False
    resolution: float | None = None
    prior: Mapping[Any, Prior] | None = None

    _fit_class = ThresholdFit
    blocks_per_year = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(decluster=check_run(self.decluster), exposure=freeze(self.exposure, "exposure"))
        if not isinstance(self.threshold, str):
            self._set(threshold=options.number("threshold", self.threshold))
        elif self.resolution and self._excesses:
            raise InputError("With resolution, a GPD needs one threshold. Use PointProcess.")
        if self.years is not None:
            self._set(years=options.number("years", self.years, 0))
            if self.exposure:
                raise InputError("Give years or exposure, not both.")
        Season.read(self.months)
        if not isinstance(self.months, str | None):
            self._set(months=tuple(np.ravel(self.months).tolist()))
        self._check_columns(response=self._response, time=self.time, threshold=self._level)
        reserved = {"years"} | (set() if isinstance(self.threshold, str) else {self._level})
        for name in reserved & {*self._covariates, self.threshold}:
            raise InputError(f"A threshold model has its own {name!r}. Rename that column.")

    @property
    def _level(self) -> str:
        """The column of thresholds in the clean tables."""
        return self.threshold if isinstance(self.threshold, str) else "threshold"

    @property
    def _stated_years(self) -> float:
        """The observed time that the user gave, or 0."""
        return (
            float(years_of(thaw(self.exposure), "exposure").sum())
            if self.exposure
            else self.years or 0.0
        )

    def _peaks_in_words(self) -> str:
        level = self.threshold if isinstance(self.threshold, str) else f"{self.threshold:g}"
        season = f", {Season.read(self.months)}" if self.months else ""
        return f"{self._response} {'below' if self.minima else 'above'} {level}{season}"

    def _read(self, data: pd.DataFrame) -> Reading:
        return exceedances.read(self, data)

    def _layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        rows = exceedances.Rows.read(self, data)
        if self.years or self.exposure or rows.record is None or time not in (None, self.time):
            raise InputError(
                "Cross-validation of peaks needs a whole record, dated by the model's own time. "
                "Use fit.loo()."
            )
        years = np.full(len(data), np.nan)
        years[rows.order] = rows.seasons
        y = numbers(column(data, self._response))
        return Layout(
            self, data, y, np.zeros(len(data), int), years, np.nan_to_num(years).astype(int)
        )

    def _evidence(self, reading: Reading) -> Evidence:
        peaks, exposure = reading.data, reading.kept["exposure"]
        y, half = peaks[self._response].to_numpy(), self._sign * (self.resolution or 0) / 2
        near = self._sign * np.maximum(
            self._sign * (y - half), self._sign * peaks[self._level].to_numpy()
        )
        limits = Limits(
            exposure,
            exposure.index.to_numpy(),
            exposure[self._level].to_numpy(),
            exposure["years"].to_numpy(),
        )
        return Evidence(Events(peaks, reading.kept["units"], near, y + half), limits, maxima=False)


@dataclass(frozen=True, repr=False, kw_only=True)
class PointProcess(ThresholdModel):
    """When and how far a threshold is passed, in the parameters of the yearly maximum's GEV.

    `fit` takes the whole record, or peaks alone together with ``years`` or ``exposure``.

    Parameters
    ----------
    formula : str
        The response and the location's terms, as in `GEV`.
    threshold : float or str
        A level, or the column that holds each row's. A value equal to it does not pass it.
    time : str, optional
        The column of times. By default, an index of dates or the only column of dates. With dates,
        ``year`` in a formula is the year of each row's season, unless a column has that name.
    months : list of int or "water year", optional
        Every month of the season. Each whole season counts as a year.
    decluster : bool, float or str
        The run length: exceedances that are no further apart are one event, and only their peak
        is used. Give it in steps of the record, or as a span such as ``"36h"``. True is three
        days: without dates, as far as ``years`` tells, and at least three rows of a whole record;
        False keeps every exceedance.
    years : float, optional
        The observed time. It is needed for peaks alone, and for a record without dates.
    exposure : dict or pandas.DataFrame, optional
        For peaks alone with covariates: their values, and the ``years`` observed at each
        (1 if left out), like ``{"year": range(1927, 2020)}``.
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

    def _heading(self) -> list[str]:
        extreme = "minimum" if self.minima else "maximum"
        return [
            f"Point process of {self._peaks_in_words()}",
            f"  the yearly {extreme} ~ GEV(location, scale, shape)",
        ]


@dataclass(frozen=True, repr=False)
class GPD(ThresholdModel):
    """Generalised Pareto excesses over a threshold, which is passed ``rate`` times a year.

    The rate has no covariates. For a trend in how often the threshold is passed, use
    `PointProcess`.

    Parameters
    ----------
    formula : str
        The response and the terms of the log scale.
    threshold, time, months, decluster, years, exposure
        As in `PointProcess`. Peaks alone need only ``years``, even with covariates.
    minima, resolution, prior
        As in `GEV`.

    Examples
    --------
    >>> import pystanevt as pse
    >>> fit = pse.GPD("precipitation ~ 1", threshold=20).fit(pse.datasets.seattle(), seed=1)
    >>> list(fit.draws())
    ['rate', 'log_scale[Intercept]', 'scale', 'shape']
    """

    _excesses: ClassVar[bool] = True
    scale = "~ 1"
    fixed_dispersion = False

    def _heading(self) -> list[str]:
        return [
            f"GPD of {self._peaks_in_words()}",
            "  peaks come at a rate a year, and their excess ~ GPD(scale, shape)",
        ]

    def _base(self, frame: pd.DataFrame) -> Any:
        return frame[self._level].to_numpy()
