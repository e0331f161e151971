"""Whole series drawn from an additive fit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.additive.laws import NUMBERS_AT_ONCE, Laws
from pystanevt.additive.neighbours import Neighbours
from pystanevt.additive.predictions import AdditivePredictions
from pystanevt.additive.process import correlation, paths
from pystanevt.additive.record import steps_of
from pystanevt.core.chunks import chunks
from pystanevt.core.results import labelled_samples
from pystanevt.inputs import options
from pystanevt.inputs.timeline import Timeline

if TYPE_CHECKING:
    import xarray as xr


class AdditiveSimulation(AdditivePredictions):
    """The part of an additive fit that draws all rows jointly."""

    def simulate(
        self,
        new: Any = None,
        *,
        draws: int | None = None,
        seed: int | None = None,
        kind: str = "replicate",
        rho: float | None = None,
        hold: bool = False,
        mean_draws: str = "joint",
    ) -> "xr.DataArray":
        """Return simulated series, or curves. Each sample comes from one posterior draw.

        Parameters
        ----------
        new, kind
            As in `predict`. All but ``"mean"`` need the model's time and series columns.
        draws : int, optional
            The number of samples. By default, one for each posterior draw.
        seed : int, optional
            The same seed gives the same values.
        rho : float, optional
            Use this correlation and not the fitted one.
        hold : bool
            Hold rho and sigma at their posterior medians, which leaves out their uncertainty.
        mean_draws : {"joint", "pointwise"}
            ``"pointwise"`` draws each row's mean on its own, from a normal distribution with its
            standard error. The samples are then not curves.

        Returns
        -------
        xarray.DataArray
            Dimensions ``(sample, row)``, labelled with the index of ``new``.
        """
        table, rng = self._table(new), options.generator(seed)
        rows, given = self._rows_and_neighbours(table, kind)
        laws = self._chosen_laws(self._samples(draws, len(rows), rng), rho, hold)
        pointwise = options.choice("mean_draws", mean_draws, ("joint", "pointwise")) == "pointwise"
        values = self._curves(laws, rows, pointwise, rng)
        if kind != "mean":
            self._add_errors(values, laws, table, rows, given, rng)
        return labelled_samples(values.T, rows.index, self.model._response)

    def snapshot(
        self,
        new: Any = None,
        *,
        seed: int | None = None,
        kind: str = "replicate",
        rho: float | None = None,
        hold: bool = False,
    ) -> pd.DataFrame:
        """Return one simulated series beside the fitted mean.

        Parameters
        ----------
        new, seed, kind, rho, hold
            As in `simulate`.

        Returns
        -------
        pandas.DataFrame
            With the index of ``new``: the posterior mean and sd of the curve, as ``fitted`` and
            ``se``, and ``simulated``.
        """
        simulated = self.simulate(new, draws=1, seed=seed, kind=kind, rho=rho, hold=hold)
        rows = self._rows(self._table(new))
        known, moments = self._complete(rows), np.full((2, len(rows)), np.nan)
        moments[:, known] = self._laws.moments(rows[known])
        columns = {
            "fitted": moments[0],
            "se": np.sqrt(moments[1]),
            "simulated": simulated.to_numpy()[0],
        }
        return pd.DataFrame(columns, index=rows.index)

    def _chosen_laws(self, samples: np.ndarray, rho: float | None, hold: bool) -> Laws:
        laws, ones = self._laws.take(samples), np.ones(len(samples))
        if options.flag("hold", hold):
            laws = replace(
                laws, sigma=np.median(self._laws.sigma) * ones, rho=np.median(self._laws.rho) * ones
            )
        return laws if rho is None else replace(laws, rho=options.number("rho", rho, -1, 1) * ones)

    def _curves(
        self, laws: Laws, rows: pd.DataFrame, pointwise: bool, rng: np.random.Generator
    ) -> np.ndarray:
        known, count = self._complete(rows), len(laws.sigma)
        complete = rows[known]
        if pointwise:
            mean, variance = self._laws.moments(complete)
            curves = rng.normal(mean[:, None], np.sqrt(variance)[:, None], (len(mean), count))
        else:
            curves = laws.means(complete)
            for name, groups in laws.new_groups(complete).items():
                intercepts = rng.normal(
                    0, laws.group_sds[name], (groups.max(initial=-1) + 1, count)
                )
                curves[groups >= 0] += intercepts[groups[groups >= 0]]
        if known.all():
            return curves
        values = np.full((len(rows), count), np.nan)
        values[known] = curves
        return values

    def _add_errors(
        self,
        values: np.ndarray,
        laws: Laws,
        table: pd.DataFrame,
        rows: pd.DataFrame,
        given: Neighbours | None,
        rng: np.random.Generator,
    ) -> None:
        """Add AR(1) errors. Conditional ones are free paths, pulled through the neighbours."""
        calendar, count = self._record.calendar, len(rows)
        if given is None:
            timeline = calendar.arrange(calendar.read(table))
        else:
            own = len(given.fitted) + np.arange(count)
            sides = [
                np.where(side.place < 0, own, side.place) for side in (given.before, given.after)
            ]
            nodes = np.concatenate([own, *sides])
            # Rows with and without a response are given different things, so each has its own path.
            observed = rows.get(self.model._response, np.nan) + np.zeros(count)
            groups = 2 * given.series[nodes] + np.tile(np.isnan(observed), 3)
            timeline = Timeline.of(groups, given.positions[nodes])
        steps, back = steps_of(calendar.clock, timeline), np.argsort(timeline.order)
        for part in chunks(len(laws.sigma), len(steps), 5 * NUMBERS_AT_ONCE):
            few = laws.take(part)
            errors = few.sigma * paths(correlation(few.rho, steps), rng)[back]
            values[:, part] += errors[:count]
            if given is not None:
                at_neighbours = errors[count : 2 * count], errors[2 * count :]
                values[:, part] += few.pull(given, np.arange(count), at_neighbours)[0]
