"""The results of many series, labelled as their data were."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.extremes.models.base import ExtremesModel
from pystanevt.extremes.models.thresholds import ThresholdModel
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_rows, has_column
from pystanevt.many.batches import run_job
from pystanevt.many.job import Job, Outcome
from pystanevt.many.levels import draws_of_levels, pass_on_warnings
from pystanevt.many.sources import Source
from pystanevt.many.workers import Workers
from pystanevt.model import AnyModel

if TYPE_CHECKING:
    from plotnine import ggplot

_MOST_INTERVALS = 300


def wanted_levels(
    model: AnyModel, source: Source, periods: Any, at: Any, interval: float
) -> dict[str, Any]:
    """Check the arguments of ``return_level`` before any series is fitted."""
    if not isinstance(model, ExtremesModel):
        raise InputError("Only the extreme-value models have return levels.")
    if "period" in source.labels.names:
        raise InputError("Return levels have their own 'period'. Rename the one in by.")
    rows = None if at is None else as_rows(at, "at").drop_duplicates(ignore_index=True)
    covariates, of_peaks = model.settings.covariates, isinstance(model, ThresholdModel)
    # Only a series' own fit can tell whether a covariate is a season, which may be left out.
    has_seasons = of_peaks or model.settings.blocks_per_year > 1
    threshold = getattr(model, "threshold", None)
    known = covariates + (["year"] if has_seasons and covariates else [])
    known += [threshold] if isinstance(threshold, str) else []
    if isinstance(at, Mapping) and at and not known:
        raise InputError("This model has no covariates, so at would have no effect. Leave it out.")
    if isinstance(at, Mapping):
        options.check_known("covariate", at, dict.fromkeys(known))
    needed = [name for name in covariates if name == "year" or not has_seasons]
    if missing := [name for name in needed if rows is None or not has_column(rows, name)]:
        raise InputError(
            f"The levels depend on {options.listing(missing)}. Say where you want them with at=."
        )
    return {
        "periods": pd.unique(options.several("periods", periods, 1)).tolist(),
        "at": rows,
        "interval": options.number("interval", interval, 0, 1),
    }


def diagnostics_table(outcomes: list[Outcome], source: Source) -> pd.DataFrame:
    """Return each series' status and diagnostics."""
    table = pd.DataFrame([outcome.record["diagnostics"] for outcome in outcomes], source.labels)
    return table.fillna({name: "" for name in ("method", "notes") if name in table})


class ManyFits:
    """The result of `fit_many`.

    Tables are DataFrames if the data were one, and otherwise Datasets with the data's coordinates.
    ``many[label]`` is one series' whole fit; it is made again from its seed if it was not kept.
    """

    def __init__(
        self,
        job: Job,
        source: Source,
        workers: Workers,
        outcomes: list[Outcome],
        progress: bool | None,
    ) -> None:
        self._job, self._source, self._workers = job, source, workers
        self._outcomes, self._progress = outcomes, progress

    @property
    def model(self) -> AnyModel:
        """The specification that was fitted."""
        return self._job.model

    @property
    def seed(self) -> int:
        """The seed that gives these results again."""
        return self._job.settings.seed

    @property
    def diagnostics(self) -> Any:
        """By series: ``status reason method rows ess r_hat divergences pareto_k notes``.

        The status is ``"ok"``; ``"doubtful"``, for a fit with a problem or a misfit; ``"refused"``,
        for data that cannot be fitted; ``"failed"``, for any other error; or ``"masked"``.
        """
        return self._source.present(self._diagnostics.copy(), [])

    def summary(self) -> Any:
        """Return `Fit.summary` for each series that has draws.

        Returns
        -------
        pandas.DataFrame or xarray.Dataset
            By series and parameter.
        """
        return self._source.present(self._summary.copy(), ["parameter"])

    def return_level(
        self, periods: Any, *, at: Any = None, interval: float = 0.95, per_draw: bool = False
    ) -> Any:
        """Return `ExtremesFit.return_level` for each series that has draws.

        Parameters
        ----------
        periods, at, interval
            As there. Unless they were given to `fit_many`, a large run is fitted again.
        per_draw : bool
            Return the draws as a DataFrame, with a row for each ``(chain, draw)``, and columns by
            series, covariates and period. It needs a run that has kept its fits.

        Returns
        -------
        pandas.DataFrame or xarray.Dataset
            By series; a Dataset has the covariates and ``period`` as dimensions too. A series
            lacks only the rows that it cannot answer, such as a level that it has not seen.
        """
        wanted = wanted_levels(self.model, self._source, periods, at, interval)
        kept = all(outcome.fit or "summary" not in outcome.record for outcome in self._outcomes)
        if options.flag("per_draw", per_draw):
            if not kept:
                raise InputError(
                    "This run has not kept its draws, since it is large or was resumed from a "
                    "checkpoint. Ask one series at a time: many[label].return_level(..., "
                    "per_draw=True)."
                )
            fits = [outcome.fit for outcome in self._outcomes]
            return draws_of_levels(fits, wanted, self._source.labels)
        known = self._job.levels
        job = replace(self._job, levels=wanted, room=0)
        if known and _same_request(known, wanted):
            found = [outcome.record.get("levels") for outcome in self._outcomes]
        elif kept:
            found = [job.levels_of(outcome.fit) for outcome in self._outcomes]
        else:
            found = [
                outcome.record.get("levels")
                for outcome in run_job(job, self._source, self._workers, None, self._progress)
            ]
        pass_on_warnings(found, self._source.labels)
        table = self._stacked(levels and levels["columns"] for levels in found)
        return self._source.present(table, list(table.loc[:, :"period"].columns))

    def plot_map(self, result: Any, *, x: str | None = None, y: str | None = None) -> "ggplot":
        """Map a result: as tiles on a regular grid, and otherwise as points.

        Parameters
        ----------
        result : str, table or array
            A parameter, for its median; a column of `diagnostics`; what `return_level` returns,
            for its medians; or any Series or DataArray of one value for each series.
        x, y : str, optional
            The columns or coordinates for the axes, in the data or in ``result``. By default, the
            last two of ``by``.

        Returns
        -------
        plotnine.ggplot
        """
        names = self._source.labels.names
        if x is None and y is None and len(names) > 1:
            x, y = str(names[-1]), str(names[-2])
        if x is None or y is None:
            raise InputError('Name the places of the series, like x="lon", y="lat".')
        table, title = self._tidy(result)
        places = self._source.labels.get_indexer(table.index)
        axes = {
            axis: table[name].to_numpy() if name in table else self._source.attribute(name)[places]
            for axis, name in (("x", x), ("y", y))
        }
        table = table[["median", "panel"]].reset_index(drop=True).assign(**axes)
        return plots.many.map_of(table, x, y, title)

    def plot_intervals(self, result: Any) -> "ggplot":
        """Plot the series' medians and intervals side by side, in order of size.

        Parameters
        ----------
        result : str or table
            A parameter, for its 95% interval; or what `return_level` returns.

        Returns
        -------
        plotnine.ggplot
        """
        table, title = self._tidy(result)
        if "lower" not in table:
            raise InputError(
                "That result has no intervals. Name a parameter, or pass return levels."
            )
        if table.index.nunique() > _MOST_INTERVALS:
            raise InputError(
                f"Over {_MOST_INTERVALS} series cannot be read side by side. Pass some rows, or "
                "use plot_map."
            )
        names = [
            ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
            for label in table.index
        ]
        return plots.many.intervals(table.reset_index(drop=True).assign(series=names), title)

    def __getitem__(self, label: Any) -> Any:
        labels = self._source.labels
        if label not in labels or not isinstance(place := labels.get_loc(label), int | np.integer):
            raise options.unknown("series", label, labels[:1000])
        return self._outcomes[place].fit or self._job.fit(
            labels[[place]].tolist()[0], self._source.table(int(place))
        )

    def __iter__(self) -> Any:
        return iter(self._source.labels)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __repr__(self) -> str:
        def counts(name: str) -> str:
            return ", ".join(
                f"{count:,} {value}"
                for value, count in self._diagnostics[name].value_counts().items()
                if value
            )

        return "\n".join(
            [
                *self.model.equations(),
                f"{len(self):,} series (seed {self.seed}): {counts('status')}",
                f"Methods: {counts('method')}",
            ]
        )

    @cached_property
    def _diagnostics(self) -> pd.DataFrame:
        return diagnostics_table(self._outcomes, self._source)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self._stacked(outcome.record.get("summary") for outcome in self._outcomes)

    def _stacked(self, tables: Iterable[dict[str, list[Any]] | None]) -> pd.DataFrame:
        """Join each series' columns into one table, indexed by series."""
        present = {place: table for place, table in enumerate(tables) if table}
        if not present:
            raise InputError("No series has that result. Ask one series' fit for it, to see why.")
        # A threshold is a covariate only in the series in which it varies.
        columns: dict[str, list[Any]] = {name: [] for name in max(present.values(), key=len)}
        places = []
        for place, table in present.items():
            count = len(next(iter(table.values())))
            places += [place] * count
            for name, values in columns.items():
                values += table.get(name, [np.nan] * count)
        return pd.DataFrame(columns, self._source.labels[places])

    def _tidy(self, result: Any) -> tuple[pd.DataFrame, str]:
        """Return ``median``, any ``lower upper`` and a ``panel``, by series; and a title."""
        if isinstance(result, str):
            if result in self._diagnostics:
                return self._diagnostics[result].to_frame("median").assign(panel=""), result
            known = [*self._summary["parameter"].unique(), *self._diagnostics]
            chosen = self._summary["parameter"] == options.choice("parameter", result, known)
            ends = self._summary.loc[chosen, ["q50", "q2.5", "q97.5"]]
            return ends.set_axis(["median", "lower", "upper"], axis=1).assign(panel=""), result
        by = list(self._source.labels.names)
        title = None if isinstance(result, pd.DataFrame) else getattr(result, "name", None)
        if hasattr(result, "dims"):
            result = result.reset_coords(drop=True)
            result = result.to_dataframe() if hasattr(result, "data_vars") else result.to_series()
        table = result.to_frame("median") if isinstance(result, pd.Series) else result
        if (
            not isinstance(table, pd.DataFrame)
            or "median" not in table
            or not set(by) <= set(table.index.names)
        ):
            raise InputError(
                "result must be a parameter's name, return levels, or values indexed by "
                f"{options.listing(by)}."
            )
        table = table.reset_index().set_index(by).dropna(subset="median")
        keys = list(table.columns[: table.columns.get_loc("median")])
        panel = plots.style.describe_rows(table, keys)
        return table.assign(panel=panel), str(
            title or (self.model.response if "period" in keys else "")
        )


def _same_request(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return all(
        value.equals(second[name])
        if isinstance(value, pd.DataFrame)
        else value is second[name] or np.array_equal(value, second[name])
        for name, value in first.items()
    )
