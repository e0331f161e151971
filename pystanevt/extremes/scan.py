"""Choose a threshold, by how the excesses behave as it rises."""

import warnings
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import ConvergenceWarning, ExtrapolationWarning, InputError
from pystanevt.extremes.data.exceedances import SortedRows
from pystanevt.extremes.models.thresholds import GPD
from pystanevt.extremes.records.record import name_of
from pystanevt.extremes.records.series import as_series
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.inputs.columns import as_table
from pystanevt.inputs.dates import refuse_packed_dates
from pystanevt.results.tables import INTERVAL

if TYPE_CHECKING:
    from plotnine import ggplot

_COUNT, _FEWEST_PEAKS = 15, 15


@dataclass(frozen=True, repr=False, eq=False)
class ThresholdScan:
    """What `scan_thresholds` found. Choose the lowest threshold from which both tables settle.

    Attributes
    ----------
    mean_residual_life : pandas.DataFrame
        ``threshold peaks mean_excess lower upper``, with 95% confidence limits. Where a GPD
        holds, the mean excess is a straight line in the threshold.
    stability : pandas.DataFrame
        ``threshold peaks quantity median lower upper ok``, with 95% credible limits, for the
        shape and for the return level. Where a GPD holds, both are constant.
    name : str
        The series' name.
    """

    mean_residual_life: pd.DataFrame
    stability: pd.DataFrame
    name: str

    def plot_mean_residual_life(self) -> "ggplot":
        """Plot the table ``mean_residual_life``.

        Returns
        -------
        plotnine.ggplot
        """
        table = self.mean_residual_life.rename(columns={"mean_excess": "median"})
        return plots.extremes.by_threshold(table.assign(quantity="mean excess"), self.name)

    def plot_stability(self) -> "ggplot":
        """Plot the table ``stability``.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.extremes.by_threshold(self.stability, self.name)

    def __repr__(self) -> str:
        medians = self.stability.pivot(index="threshold", columns="quantity", values="median")
        table = self.mean_residual_life.set_index("threshold")[["peaks", "mean_excess"]]
        text = table.join(medians).to_string(float_format="{:.4g}".format)
        if len(failed := self.stability.loc[~self.stability["ok"], "threshold"].unique()):
            text += f"\nThe draws failed their checks at {options.listing(failed)}."
        return text


def scan_thresholds(
    series: Any,
    thresholds: Any = None,
    *,
    period: float = 100,
    missing: Missing = None,
    seed: int | None = None,
    **settings: Any,
) -> ThresholdScan:
    """Fit a GPD over each of several thresholds, to see from where it holds.

    Parameters
    ----------
    series : pandas.Series or table
        The record, as in `block_maxima`; or any values, with ``years`` and ``peaks``.
    thresholds : list of float, optional
        By default up to 15, from one that 10% of the values pass to one with 15 peaks.
    period : float
        The return period whose level is followed, in years.
    missing : float, list or dict, optional
        As in `Model.fit`.
    seed : int, optional
        The same seed gives the same tables.
    **settings
        Those of `GPD`, such as ``months``, ``decluster``, ``years``, ``minima`` and ``resolution``.

    Returns
    -------
    ThresholdScan
        Two tables, and their plots.
    """
    series = as_series(series, missing)
    times = pd.Series(series.index, name=series.index.name or "index")
    refuse_packed_dates(times, " Then make them the series' index.")
    known = [field.name for field in fields(GPD) if field.name not in ("formula", "threshold")]
    options.check_known("option", settings, known)
    name = name_of(series)
    data = as_table(series.to_frame(name), "series")
    model = GPD(f"`{name}` ~ 1", threshold=data.attrs.get("threshold", 0), **settings)
    if thresholds is None:
        levels = _default_thresholds(model, data)
    else:
        levels = np.unique(options.several("thresholds", thresholds))
    excesses, estimates = [], []
    for level in levels:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", ExtrapolationWarning)
            over_level = replace(model, threshold=level)
            fit = over_level.fit(data, seed=seed, method="importance", progress=False)
            found = {
                "shape": np.quantile(fit.run.draws.flat("shape"), [0.5, 0.025, 0.975]),
                f"{period:g}-year level": fit.return_level(period)[INTERVAL].to_numpy()[0],
            }
        excess = (fit.data[name] - fit.data["threshold"]).abs()
        limits = excess.mean() + np.array([0, -1.96, 1.96]) * excess.sem()
        excesses.append([level, len(excess), *limits])
        for quantity, ends in found.items():
            estimates.append([level, len(excess), quantity, *ends, fit.diagnostics.ok])
    life = pd.DataFrame(excesses, columns=["threshold", "peaks", "mean_excess", "lower", "upper"])
    stability = pd.DataFrame(estimates, columns=["threshold", "peaks", "quantity", *INTERVAL, "ok"])
    return ThresholdScan(life, stability, name)


def _default_thresholds(model: GPD, data: pd.DataFrame) -> np.ndarray:
    """Return evenly spaced thresholds, each moved down to an observed value."""
    settings = model.peak_settings(data)
    rows, sign = SortedRows.read(settings, data), settings.common.sign
    values = np.sort(sign * rows.y[~np.isnan(rows.y)])
    if settings.peaks is None and not rows.record:
        raise InputError("Say whether these values are peaks alone: peaks=True or peaks=False.")
    if not (rows.record or settings.stated_years):
        raise InputError("The record's length is unknown. Index it by dates, or give years=.")
    listed = settings.peaks
    if listed is None:
        listed = bool(rows.record and rows.record.lists_events)
    lowest = values[0 if listed else int(0.9 * len(values))]
    passed = rows.exceedances(np.array(sign * lowest))
    peaks = np.sort(sign * rows.y[rows.peaks(passed, rows.run(are_peaks=listed))])
    if len(peaks) <= _FEWEST_PEAKS or peaks[-_FEWEST_PEAKS] == peaks[0]:
        raise InputError(
            f"The record has too few distinct peaks, {len(peaks)}, to scan. Give thresholds."
        )
    wanted = np.linspace(lowest, np.nextafter(peaks[-_FEWEST_PEAKS], -np.inf), _COUNT)
    return np.unique(sign * values[np.searchsorted(values, wanted, "right") - 1])
