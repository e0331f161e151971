"""Simulation-based calibration (Talts and others, 2018): a test of the whole computation."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.checks.predictive import calibration_curve, uniformity
from pystanevt.console import progress_bar
from pystanevt.errors import InputError
from pystanevt.inference.draws import main_parameters
from pystanevt.inference.sampling import Settings, sample
from pystanevt.inputs import options
from pystanevt.model import AnyModel, as_model
from pystanevt.results.parts import AnyFit

if TYPE_CHECKING:
    from plotnine import ggplot

_LEAST_TRIES = 1000  # data sets from the prior, some of which may be refused
_DRAWS_RANKED = 100
_CHANCE = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class SimulationCalibration:
    """The result of `simulation_calibration`.

    Attributes
    ----------
    ranks : pandas.DataFrame
        A row for each simulation and a column for each parameter: the true value's rank among
        the posterior's draws, from 0 to 1. If all is right, each column is uniform.
    failed_checks : int
        The number of fits that failed their checks of convergence. They are kept.
    """

    ranks: pd.DataFrame
    failed_checks: int

    def summary(self) -> pd.DataFrame:
        """Test each parameter's ranks for uniformity, by Neyman's smooth test.

        Returns
        -------
        pandas.DataFrame
            By parameter: ``mean_rank``; ``coverage`` of the 90% interval; ``p_value``; and ``ok``,
            which is false under 0.01 divided by the number of parameters.
        """
        p_values = self.ranks.apply(lambda ranks: uniformity(ranks.to_numpy()))
        coverage = ((self.ranks - 0.5).abs() < 0.45).mean()
        table = pd.DataFrame({"mean_rank": self.ranks.mean(), "coverage": coverage})
        return table.assign(p_value=p_values, ok=p_values > _CHANCE / len(p_values))

    @property
    def ok(self) -> bool:
        """Whether every parameter's ranks pass for uniform."""
        return bool(self.summary()["ok"].all())

    def plot(self) -> "ggplot":
        """Plot how far the ranks of up to 25 parameters are from uniform.

        Returns
        -------
        plotnine.ggplot
        """
        curves = (
            calibration_curve(ranks.to_numpy()).assign(parameter=str(name))
            for name, ranks in self.ranks.iloc[:, :25].items()
        )
        table = pd.concat(curves, ignore_index=True)
        return plots.checks.calibration(table, "Rank of the true value")

    def __repr__(self) -> str:
        verdict = "pass for" if self.ok else "are NOT"
        table = self.summary().to_string(float_format="{:.3g}".format)
        return f"{len(self.ranks):,} simulations: the ranks {verdict} uniform\n{table}"


def simulation_calibration(
    model: AnyModel,
    data: pd.DataFrame,
    *,
    simulations: int = 200,
    seed: int | None = None,
    chains: int = 2,
    draws: int = 750,
    method: str = "auto",
    progress: bool | None = None,
    **settings: Any,
) -> SimulationCalibration:
    """Draw parameters from the prior, simulate data, fit them, and rank the true values.

    Parameters
    ----------
    model : Model
        Its priors must not depend on the data, so state those whose defaults would.
    data : pandas.DataFrame
        The covariates, the times and the gaps. Its response is replaced each time.
    simulations : int
        The number of fits.
    seed, chains, draws, method, progress, **settings
        As in `Model.fit`.

    Returns
    -------
    SimulationCalibration
    """
    count, rng = options.whole("simulations", simulations, 10, 10**6), options.generator(seed)
    options.choice("method", method, as_model(model).methods)
    prior: AnyFit = model.sample_prior(
        data, seed=int(rng.integers(2**31)), chains=1, draws=max(3 * count, _LEAST_TRIES)
    )
    if scaled := [name for name in prior.prepared.scaled if name not in prior.prepared.stated]:
        raise InputError(
            f"The default priors of {options.listing(scaled)} are scaled to the data. State them."
        )
    truths = prior.run.draws
    names = [name for name in main_parameters(truths.parameters) if np.ptp(truths.flat(name))]
    ranks: list[np.ndarray] = []
    failed = 0
    with progress_bar(count, "simulations", progress) as bar:
        for place, truth in enumerate(truths.stacked(names)[0]):
            simulated = prior.predictor.simulated_data(place, rng)
            try:
                problem = model.problem(model.prepare_simulated(simulated, prior.prepared))
            except InputError:  # choosing by the data alone leaves the ranks uniform
                continue
            own_seed = int(rng.integers(2**31))
            run = sample(problem, Settings.read(own_seed, chains, draws, method, False, settings))
            values = run.draws.stacked(names).reshape(-1, len(names))
            values = values[:: max(1, len(values) // _DRAWS_RANKED)]
            ties = rng.uniform(size=len(names)) * (1 + (values == truth).sum(axis=0))
            ranks.append(((values < truth).sum(axis=0) + ties) / (len(values) + 1))
            failed += bool(run.diagnostics.divergences or run.diagnostics.max_r_hat >= 1.01)
            bar.update()
            if len(ranks) == count:
                table = pd.DataFrame(ranks, columns=pd.Index(names, name="parameter"))
                return SimulationCalibration(table, failed)
    raise InputError("Most data from this prior cannot be fitted. State narrower priors.")
