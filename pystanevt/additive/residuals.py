"""Whether an additive model suits its data."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.additive import misfit
from pystanevt.additive.predictions import AdditivePredictions
from pystanevt.additive.process import correlation, paths
from pystanevt.checks.residuals import ordered_residuals
from pystanevt.core.chunks import chunks
from pystanevt.inputs import options

if TYPE_CHECKING:
    from plotnine import ggplot

_ROWS_FOR_SIMULATION = 20_000


class AdditiveResiduals(AdditivePredictions):
    """The part of an additive fit that looks at what the mean and the AR(1) process leave over."""

    def residuals(self) -> pd.DataFrame:
        """Return the residuals about the posterior mean of the curve.

        Returns
        -------
        pandas.DataFrame
            For the complete fitted rows, with their index: ``fitted``, ``residual`` and
            ``whitened``. If the model is right, the last are nearly independent and standard
            normal. The checks take them about a draw of the curve, which makes them exactly so.
        """
        return self._residuals.iloc[np.argsort(self._record.timeline.order)]

    def residual_checks(self) -> pd.DataFrame:
        """Test the whitened residuals, and say in a sentence what is wrong.

        Returns
        -------
        pandas.DataFrame
            By check: ``statistic p_value ok finding``. The checks are of autocorrelation, tails,
            spread by fitted value and by series, the record's length, and each curve's basis.
        """
        return self._checks.copy()

    def residual_autocorrelation(self, lags: int = 20) -> pd.DataFrame:
        """Return the autocorrelation of the residuals, beside that of simulated series.

        Parameters
        ----------
        lags : int
            The longest lag, in rows of one series. Up to 20,000 rows are used.

        Returns
        -------
        pandas.DataFrame
            ``residuals`` (raw or whitened), ``lag``, ``observed``, and the ``median lower upper``
            of 95% of 200 series of errors that the fit simulates.
        """
        rows = slice(_ROWS_FOR_SIMULATION)
        series, steps = self._record.timeline.series[rows], self._record.steps[rows]
        lags = min(options.whole("lags", lags, 1, 1000), len(series) - 2)
        rng = np.random.default_rng(self.seed)
        rho, r = rng.choice(self._laws.rho, 200), self._links[rows, None]
        simulated: dict[str, list[np.ndarray]] = {"raw": [], "whitened": []}
        for part in chunks(len(rho), len(steps), 200_000):
            errors = paths(correlation(rho[part], steps), rng)
            simulated["raw"].append(misfit.autocorrelations(errors, series, lags)[0])
            whitened = (errors - r * np.roll(errors, 1, axis=0)) / np.sqrt(1 - r**2)
            simulated["whitened"].append(misfit.autocorrelations(whitened, series, lags)[0])
        tables = []
        for (name, found), column in zip(simulated.items(), ("residual", "whitened"), strict=True):
            observed = misfit.autocorrelations(self._drawn[column].to_numpy()[rows], series, lags)[
                0
            ]
            median, lower, upper = np.quantile(np.hstack(found), [0.5, 0.025, 0.975], axis=1)
            table = pd.DataFrame(
                {"residuals": name, "lag": np.arange(1, lags + 1), "observed": observed}
            )
            tables.append(table.assign(median=median, lower=lower, upper=upper))
        return pd.concat(tables, ignore_index=True)

    def residual_quantiles(self, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the ordered whitened residuals: the table behind `plot_qq`.

        Parameters
        ----------
        interval : float
            Each residual's chance to lie between ``lower`` and ``upper``, if the model is right.

        Returns
        -------
        pandas.DataFrame
            ``expected residual lower upper``, indexed by the fitted rows; at most 2,000 of them.
        """
        return ordered_residuals(self._drawn["whitened"], scipy.special.ndtri, interval)

    def residual_spread(self, by: str = "fitted") -> pd.DataFrame:
        """Return the sd of the whitened residuals in groups of rows.

        Parameters
        ----------
        by : str
            ``"fitted"``, for equal groups by fitted value; ``"series"``; or a covariate.

        Returns
        -------
        pandas.DataFrame
            By each group's mean or label: ``n sd``, and the ``lower`` and ``upper`` ends of
            95% of the sds that chance would give.
        """
        record, whitened = self._record, self._drawn["whitened"].to_numpy()
        columns = {name: record.frame[name] for name in self.model._formula.covariates} | {
            "fitted": self._residuals["fitted"]
        }
        if self.model.series:
            columns["series"] = self._data[self.model.series].take(record.timeline.order)
        values = columns[options.choice("grouping", by, columns)]
        if values.dtype == "category":
            table = misfit.spread_by(whitened, values.array.codes.astype(int))
            return table.set_axis(values.cat.categories[table.index].rename(values.name))
        groups = _equal_groups(values.to_numpy())
        return misfit.spread_by(whitened, groups).set_axis(pd.Index(values.groupby(groups).mean()))

    def plot_residual_autocorrelation(self, lags: int = 20) -> "ggplot":
        """Plot `residual_autocorrelation`.

        Parameters
        ----------
        lags : int
            The longest lag.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.additive.autocorrelation(self.residual_autocorrelation(lags))

    def plot_qq(self, *, interval: float = 0.95) -> "ggplot":
        """Plot the whitened residuals against their expected values, with a pointwise envelope.

        Parameters
        ----------
        interval : float
            As in `residual_quantiles`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.checks.qq(self.residual_quantiles(interval=interval), "normal", interval)

    def plot_residual_spread(self, by: str = "fitted") -> "ggplot":
        """Plot `residual_spread`.

        Parameters
        ----------
        by : str
            As in `residual_spread`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.additive.spread(
            self.residual_spread(by), f"Fitted {self.model._response}" if by == "fitted" else None
        )

    def _misfits(self) -> list[str]:
        return self._checks.query("not ok")["finding"].tolist()

    @cached_property
    def _links(self) -> np.ndarray:
        """Each row's correlation with the one before, at the median of rho."""
        return correlation(np.median(self._laws.rho)[None], self._record.steps)[:, 0]

    @cached_property
    def _residuals(self) -> pd.DataFrame:
        return self._about(self._laws.moments(self._record.frame)[0])

    @cached_property
    def _drawn(self) -> pd.DataFrame:
        """The residuals about one draw of the curve. Those about its mean are too small."""
        return self._about(self._laws.take([0]).means(self._record.frame)[:, 0])

    def _about(self, fitted: np.ndarray) -> pd.DataFrame:
        record, laws, r = self._record, self._laws, self._links
        errors = record.y - fitted
        # The data fix the innovations' sd far better than sigma, when rho is near 1.
        sigma = np.median(self._flat("sigma_innovation")) / np.sqrt(1 - np.median(laws.rho) ** 2)
        whitened = (errors - r * np.roll(errors, 1)) / (sigma * np.sqrt(1 - r**2))
        return pd.DataFrame(
            {"fitted": fitted, "residual": errors, "whitened": whitened}, record.frame.index
        )

    @cached_property
    def _checks(self) -> pd.DataFrame:
        record, whitened = self._record, self._drawn["whitened"].to_numpy()
        series, groups = record.timeline.series, _equal_groups(self._residuals["fitted"].to_numpy())
        growing = (
            misfit.spread_by(whitened, groups)["sd"].rank().diff().iloc[1:].mean() > 0.7
            and (record.y > 0).all()
        )
        found = {
            "autocorrelation": misfit.autocorrelation(whitened, series),
            "tails": misfit.tails(whitened),
            "spread by fitted value": misfit.spread(
                whitened,
                groups,
                "the fitted values",
                "It grows with them: try the log of the response."
                if growing
                else "See plot_residual_spread.",
            ),
        }
        if self.model.series:
            found["spread by series"] = misfit.spread(
                whitened, series, "the series", "Fit them one by one."
            )
        found["record length"] = misfit.memory(float(np.median(self._laws.rho)), record)
        for basis in self._laws.design.bases:
            if basis.smooth.kind != "re":
                found[f"basis of {basis.name}"] = misfit.basis_size(
                    basis, record, whitened, self._links
                )
        return pd.DataFrame(map(vars, found.values()), pd.Index(list(found), name="check"))


def _equal_groups(values: np.ndarray) -> np.ndarray:
    count = int(np.clip(len(values) // 25, 2, 10))
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
