"""The draws that every fit holds, with their tables and plots."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.core import arviz_bridge, storage
from pystanevt.core.chunks import check_size, chunks
from pystanevt.core.diagnostics import Diagnostics
from pystanevt.core.mixtures import draw_quantiles
from pystanevt.core.posterior import Draws, Posterior, main_parameters
from pystanevt.core.sampling import Run, Settings, sample
from pystanevt.errors import InputError
from pystanevt.inputs import options

if TYPE_CHECKING:
    import xarray as xr
    from plotnine import ggplot

Names = str | Sequence[str] | None

QUANTILES = {"q2.5": 0.025, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q97.5": 0.975}
_ROWS_IN_REPR = 30


class Results(ABC):
    """The base of `Fit`, on which each group of checks builds."""

    _one_scale = False  # whether all parameters can share an axis, as probabilities can

    def __init__(self, model: Any, data: pd.DataFrame, state: dict[str, Any], run: Run) -> None:
        self.model = model
        self._data = data
        self._state = state
        self._run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self._data, self._state, self._run)

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were used, as they were read."""
        return self._data.copy()

    @property
    def method(self) -> str:
        """How the draws were made, such as ``"nuts"`` or ``"exact"``."""
        return self._run.method

    @property
    def seed(self) -> int:
        """The seed that gives these draws again."""
        return self._run.provenance["seed"]

    @property
    def provenance(self) -> dict[str, Any]:
        """The seed, the versions, the Stan program's hash and the sampler's settings."""
        return dict(self._run.provenance)

    @property
    def diagnostics(self) -> Diagnostics:
        """The verdict of the checks: ``.ok``, ``.divergences``, ``.problems`` and ``.notes``."""
        return self._run.diagnostics

    @property
    def priors(self) -> pd.DataFrame:
        """Each parameter's ``prior`` in the data's units, and its ``source``: stated or default."""
        priors = self._state["priors"]
        sources = ["stated" if name in self.model._stated else "default" for name in priors]
        index = pd.Index(list(priors), name="parameter")
        return pd.DataFrame({"prior": list(priors.values()), "source": sources}, index=index)

    def draws(self, parameters: Names = None) -> pd.DataFrame:
        """Return the draws, a column for each parameter.

        Parameters
        ----------
        parameters : str or list of str, optional
            Names, or groups such as ``"location"``. By default, all.

        Returns
        -------
        pandas.DataFrame
            Indexed by ``(chain, draw)``, both counted from 0.
        """
        names = self._select(parameters)
        values = self._run.draws.stacked(names).reshape(self._size, -1)
        return pd.DataFrame(values, index=self._draw_index, columns=names)

    def summary(self, parameters: Names = None) -> pd.DataFrame:
        """Return each parameter's mean, sd, quantiles and convergence statistics.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `draws`.

        Returns
        -------
        pandas.DataFrame
            Indexed by parameter: ``mean sd q2.5 q25 q50 q75 q97.5 mcse ess_bulk ess_tail r_hat``.
            A fixed parameter has no convergence statistics. After importance sampling, the ESS is
            that of the weights, and there is no R-hat.
        """
        names = self._select(parameters)
        return pd.DataFrame(self._summary_columns(names), pd.Index(names, name="parameter"))

    def densities(self, parameters: Names = None) -> pd.DataFrame:
        """Return a kernel density of each parameter: the table behind `plot_densities`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `draws`. By default, the main parameters that are not fixed.

        Returns
        -------
        pandas.DataFrame
            Columns ``parameter value density``.
        """
        curves = []
        for name in self._shown(parameters):
            grid, heights = arviz_bridge.density(self._flat(name))
            curves.append(pd.DataFrame({"parameter": name, "value": grid, "density": heights}))
        return pd.concat(curves, ignore_index=True)

    @abstractmethod
    def predict(self, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        """Return the predictive distribution of each row of ``new``."""

    @abstractmethod
    def simulate(
        self, new: Any = None, *, draws: int | None = None, seed: int | None = None
    ) -> "xr.DataArray":
        """Return predictive draws ``(sample, row)``."""

    @abstractmethod
    def score(self, test: pd.DataFrame) -> pd.DataFrame:
        """Return proper scores of each held-out observation."""

    def to_arviz(self) -> "xr.DataTree":
        """Return the fit as an ArviZ DataTree.

        Returns
        -------
        xarray.DataTree
            Groups ``posterior``, ``sample_stats``, ``log_likelihood`` and ``observed_data``.
        """
        name, observed = self._observed()
        advice = "Fit with fewer draws, or use draws()."
        check_size("The pointwise log likelihood", len(observed) * self._size, advice)
        pointwise = np.empty((len(observed), self._size))
        for part in chunks(len(observed), self._size, 200_000):
            pointwise[part] = self._log_likelihood(part)
        groups = {
            "posterior": self._run.draws.parameters,
            "sample_stats": self._run.statistics or {"diverging": np.zeros(self._shape, bool)},
            "log_likelihood": {name: np.moveaxis(pointwise.reshape(-1, *self._shape), 0, -1)},
            "observed_data": {name: observed},
        }
        attrs = {name: str(value) for name, value in self._run.provenance.items()}
        return arviz_bridge.data_tree(groups, attrs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one netCDF file, which `pystanevt.load` reads.

        Parameters
        ----------
        path : str or path
            Where to write. A file that is there is replaced only once the new one is whole.
        """
        storage.save(path, self.model, self._data, self._state, self._run)

    def plot_trace(self, parameters: Names = None) -> "ggplot":
        """Plot each chain's draws in order, from `draws`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.draws.trace(self.draws(self._shown(parameters)))

    def plot_densities(self, parameters: Names = None) -> "ggplot":
        """Plot each parameter's density, from `densities`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.draws.densities(self.densities(parameters))

    def plot_intervals(self, parameters: Names = None) -> "ggplot":
        """Plot each parameter's median with its 50% and 95% intervals, from `summary`.

        Parameters
        ----------
        parameters : str or list of str, optional
            As in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        summary = self._describe(self._shown(parameters))
        return plots.draws.intervals(summary, one_scale=self._one_scale)

    def plot_pairs(self, parameters: Names = None) -> "ggplot":
        """Plot the draws of every pair of parameters, from `draws`, and mark divergences.

        Parameters
        ----------
        parameters : str or list of str, optional
            Two to eight, as in `densities`.

        Returns
        -------
        plotnine.ggplot
        """
        names = self._shown(parameters, most=8)
        if len(names) < 2:
            raise InputError("A pairs plot needs at least two parameters that are not fixed.")
        diverging = self._run.statistics.get("diverging", np.zeros(self._shape, bool))
        return plots.draws.pairs(self.draws(names), diverging.ravel())

    def __repr__(self) -> str:
        names = self._select(None)
        table = self._describe(names[:_ROWS_IN_REPR])[["mean", "sd", "q2.5", "q50", "q97.5"]]
        lines = [
            *self._heading(),
            "",
            table.rename_axis(None).to_string(float_format="{:.5g}".format),
        ]
        if len(names) > _ROWS_IN_REPR:
            lines.append(f"... and {len(names) - _ROWS_IN_REPR} more in summary()")
        misfits = [] if self._run.provenance["prior_only"] else self._misfits()
        return "\n".join([*lines, "", repr(self.diagnostics), *(f"Misfit: {m}" for m in misfits)])

    def _misfits(self) -> list[str]:
        """Return the ways in which the model does not suit the data, as far as is quickly known."""
        return []

    def _heading(self) -> list[str]:
        law = "prior" if self._run.provenance["prior_only"] else "posterior"
        chains, draws = self._shape
        made = f"{chains} x {draws:,} {law} draws ({self.method}, seed {self.seed})"
        return [*self._description(), made]

    def _posterior_again(self, *, prior_only: bool = False, omit: int | None = None) -> Posterior:
        """Join the model to the fitted rows again, perhaps without one term of the likelihood."""
        return self.model._posterior(self._data, prior_only=prior_only, omit=omit)

    def _refit(
        self, model: Any, posterior: Posterior, method: str = "auto", draws: int = 1000
    ) -> Self:
        """Sample another posterior with this fit's seed, silently."""
        settings = Settings(self.seed, 4, draws, method, False, {})
        return type(self)(model, posterior.data, posterior.state, sample(posterior, settings))

    def _with_draws(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Return the fit with each array of draws ``(chain, draw, ...)`` changed."""
        parts = (
            {name: change(v) if v.ndim > 1 else v for name, v in part.items()}
            for part in vars(self._run.draws).values()
        )
        return type(self)(
            self.model, self._data, self._state, replace(self._run, draws=Draws(*parts))
        )

    def _thinned(self, most: int) -> Self:
        """Return the fit with about so many draws at most."""
        step = -(-self._size // most)
        return self if step == 1 else self._with_draws(lambda values: values[:, ::step])

    def _series_column(self) -> str | None:
        """Return the name of the column that tells independent series apart, if there is one."""
        return getattr(self.model, "series", None)

    @abstractmethod
    def _description(self) -> list[str]:
        """Return a few lines on what was fitted."""

    @abstractmethod
    def _observed(self) -> tuple[str, np.ndarray]:
        """Return the response's name and the observations that the likelihood is summed over."""

    @abstractmethod
    def _log_likelihood(self, observations: slice) -> np.ndarray:
        """Return the pointwise log likelihood ``(observation, sample)``."""

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return next(iter(self._run.draws.parameters.values())).shape

    @property
    def _size(self) -> int:
        return self._shape[0] * self._shape[1]

    @property
    def _draw_index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_product(map(range, self._shape), names=["chain", "draw"])

    def _flat(self, name: str) -> np.ndarray:
        return self._run.draws.parameters[name].ravel()

    def _describe(self, names: list[str]) -> pd.DataFrame:
        return pd.DataFrame(self._described_columns(names), pd.Index(names, name="parameter"))

    def _described_columns(self, names: list[str]) -> dict[str, np.ndarray]:
        values = np.stack([self._flat(name) for name in names])
        # Measured from the first draw, so that a fixed value keeps an sd of exactly 0.
        offsets = values - values[:, :1]
        columns = {"mean": values[:, 0] + offsets.mean(axis=1), "sd": offsets.std(axis=1, ddof=1)}
        return columns | dict(
            zip(QUANTILES, draw_quantiles(values, list(QUANTILES.values())).T, strict=True)
        )

    def _summary_columns(self, names: list[str]) -> dict[str, np.ndarray]:
        columns = self._described_columns(names)
        if self.method == "importance":  # resampled draws look independent, but repeat
            ess = np.where(columns["sd"] > 0, self.diagnostics.min_ess, np.nan)
            return columns | {
                "mcse": columns["sd"] / np.sqrt(ess),
                "ess_bulk": ess,
                "ess_tail": ess,
                "r_hat": ess * np.nan,
            }
        values = self._run.draws.stacked(names)
        return columns | {
            name: getattr(arviz_bridge, name)(values)
            for name in ("mcse", "ess_bulk", "ess_tail", "r_hat")
        }

    def _select(self, parameters: Names) -> list[str]:
        known = list(self._run.draws.parameters)
        if parameters is None:
            return known
        chosen = []
        for wanted in [parameters] if isinstance(parameters, str) else parameters:
            found = [name for name in known if wanted in (name, name.partition("[")[0])]
            if not found:
                raise options.unknown("parameter", wanted, known)
            chosen += found
        if not chosen:
            raise InputError("parameters is empty: name at least one.")
        return list(dict.fromkeys(chosen))

    def _main_parameters(self) -> list[str]:
        """Return the parameters, without those that only restate others."""
        return main_parameters(self._run.draws.parameters)

    def _shown(self, parameters: Names, most: int = 25) -> list[str]:
        """Return the parameters for a plot: no fixed ones, and no more than can be read."""
        names = self._main_parameters() if parameters is None else self._select(parameters)
        names = [name for name in names if np.ptp(self._flat(name)) > 0]
        if not names:
            raise InputError("Those parameters are fixed, so there is nothing to show.")
        if parameters is not None and len(names) > most:
            raise InputError(f"At most {most} parameters fit in this plot, not {len(names)}.")
        return names[:most]

    def _samples(self, draws: int | None, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Choose the posterior draws behind a simulation of so many rows."""
        count = self._size if draws is None else options.whole("draws", draws)
        check_size("The simulation", count * rows, "Ask for fewer draws or rows, or use predict().")
        if draws is None:
            return np.arange(count)
        return rng.choice(self._size, count, replace=count > self._size)


def labelled_samples(values: np.ndarray, index: pd.Index, name: str) -> "xr.DataArray":
    """Return simulated values ``(sample, row)`` labelled with the rows' index."""
    import xarray as xr

    rows = index.to_flat_index().rename("row")
    return xr.DataArray(values, dims=("sample", "row"), coords={"row": rows}, name=name)
