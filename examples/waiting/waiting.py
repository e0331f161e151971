"""The least that a new model needs: exponential waiting times. See docs/architecture.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt import Fit, Gamma, InputError, Model
from pystanevt.backend.nuts import Variables
from pystanevt.backend.programs import Program
from pystanevt.inference.draws import Draws
from pystanevt.inference.problem import Problem
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import as_rows, cite, column
from pystanevt.predictive import mixtures
from pystanevt.predictive.forecasts import NumberForecast
from pystanevt.predictive.statistics import SHAPE_STATISTICS
from pystanevt.protocols import Predictor, Statistics
from pystanevt.results.tables import INTERVAL, labelled_samples
from pystanevt.stored import stored


def read_waits(data: pd.DataFrame, name: str) -> pd.Series:
    """Return the waiting times that are not missing."""
    waits = measurements(column(data, name))
    if (waits < 0).any():
        raise InputError(f"A wait cannot be negative: {cite(column(data, name), waits < 0)}.")
    return pd.Series(waits, data.index, name=name).dropna()


@stored
@dataclass(frozen=True)
class WaitingData:
    """The prepared data."""

    rows: pd.DataFrame
    priors: dict[str, Gamma]

    stated, scaled, series = ("rate",), (), None

    @property
    def waits(self) -> pd.Series:
        """The only column."""
        return self.rows.iloc[:, 0]

    def describe(self) -> list[str]:
        return [f"{len(self.rows):,} waits"]


class WaitingProblem(Problem):
    """What the sampler needs."""

    program = Program.read(Path(__file__).with_name("waiting.stan"))

    def __init__(self, prepared: WaitingData, *, prior_only: bool, omit: int | None) -> None:
        waits = np.delete(prepared.waits.to_numpy(), [] if omit is None else [omit])
        self.waits, self.prior_only = waits[:0] if prior_only else waits, prior_only
        self.prior = prepared.priors["rate"]

    def stan_data(self) -> dict[str, Any]:
        prior = {"prior_shape": self.prior.shape, "prior_rate": self.prior.rate}
        return {"N": len(self.waits), "wait": self.waits, **prior}

    def draws(self, variables: Variables, rng: np.random.Generator) -> Draws:
        return Draws({"rate": variables["rate"]})


@dataclass(frozen=True)
class Exponential:
    """A distribution for each draw. All rows share it, so ``scale`` is ``(1, sample)``."""

    scale: np.ndarray

    def take(self, samples: Any) -> Self:
        return type(self)(self.scale[:, samples])

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        return -x / self.scale - np.log(self.scale)

    def cdf_and_pdf(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -np.expm1(-np.maximum(x, 0) / self.scale), np.exp(self.log_pdf(x))

    def quantile(self, probability: Any) -> np.ndarray:
        return -self.scale * np.log1p(-probability)


@dataclass(frozen=True)
class WaitingPredictor(Predictor):
    """What the shared checks need."""

    prepared: WaitingData
    distribution: Exponential

    predicts = "each wait"

    def observed(self) -> pd.Series:
        return self.prepared.waits

    def identities(self) -> pd.DataFrame:
        return self.observed().to_frame("~value")

    def scored_index(self) -> pd.Index:
        return self.observed().index

    def log_likelihood(self, terms: np.ndarray) -> np.ndarray:
        return self.distribution.log_pdf(self.observed().to_numpy()[terms, None])

    def forecast(self, test: pd.DataFrame | None, *, stepwise: bool) -> NumberForecast:
        waits = self.observed() if test is None else read_waits(test, str(self.observed().name))
        return NumberForecast(waits, lambda: [(np.arange(len(waits)), self.distribution)])

    def simulated(self, samples: Any, rows: int, rng: np.random.Generator) -> np.ndarray:
        """Return waits ``(sample, row)``."""
        return self.distribution.take(samples).quantile(rng.random((rows, len(samples)))).T

    def replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        waits = self.observed().to_numpy()
        return np.vstack([waits, self.simulated(samples, len(waits), rng)]), SHAPE_STATISTICS

    def simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        waits = self.observed()
        return pd.DataFrame({waits.name: self.simulated([sample], len(waits), rng)[0]})


class WaitingFit(Fit["WaitingTimes", WaitingData, WaitingPredictor]):
    """All that a `Fit` has, and the two methods that every family writes for itself."""

    def predict(self, new: Any = None, *, interval: float = 0.95) -> pd.DataFrame:
        index, ends = self._index(new), options.interval_probabilities(interval)
        found = mixtures.quantiles(self.predictor.distribution, ends)
        return pd.DataFrame(found.repeat(len(index), axis=0), index, INTERVAL)

    def simulate(
        self, new: Any = None, *, draws: int | None = None, seed: int | None = None
    ) -> Any:
        index, rng = self._index(new), options.generator(seed)
        samples = self.run.draws.choose(draws, len(index), rng)
        waits = self.predictor.simulated(samples, len(index), rng)
        return labelled_samples(waits, index, self.model.column)

    def _index(self, new: Any) -> pd.Index:
        return (self.prepared.rows if new is None else as_rows(new, "new")).index


@dataclass(frozen=True)
class WaitingTimes(Model[WaitingData, WaitingFit]):
    """Exponential waiting times in one ``column``, with a gamma ``prior`` on their rate."""

    column: str
    prior: Gamma

    def prepare(self, data: pd.DataFrame) -> WaitingData:
        return WaitingData(read_waits(data, self.column).to_frame(), {"rate": self.prior})

    def problem(
        self, prepared: WaitingData, *, prior_only: bool = False, omit: int | None = None
    ) -> WaitingProblem:
        return WaitingProblem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: WaitingData, run: Run) -> WaitingFit:
        distribution = Exponential(1 / run.draws.flat("rate")[None])
        return WaitingFit(self, prepared, run, WaitingPredictor(prepared, distribution))

    def equations(self) -> list[str]:
        return [f"{self.column} ~ Exponential(rate)"]
