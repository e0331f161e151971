"""What the shared checks and the report need of an additive fit."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.additive.misfit import autocorrelations
from pystanevt.additive.process import correlation, paths
from pystanevt.additive.simulation import AdditiveSimulation
from pystanevt.checks.predictive import MOST_ROWS, Statistics, skewness
from pystanevt.core.chunks import chunks


class AdditiveChecking(AdditiveSimulation):
    """An additive fit's side of the shared checks."""

    @property
    def _predicts(self) -> str:
        independent = not self._laws.rho.any()
        return "each row" if independent else "each row, one step ahead of the row before it"

    def _identities(self) -> pd.DataFrame:
        record, model = self._record, self.model
        names = filter(None, [model.series, model.time, *model._formula.covariates])
        places = {f"at {name}": self._data[name].array[record.timeline.order] for name in names}
        return pd.DataFrame({"~value": record.y} | places | {"position": record.timeline.order})

    def _simulated(self, samples: Any, rows: slice, rng: np.random.Generator) -> np.ndarray:
        laws, record = self._laws.take(samples), self._record
        return laws.means(record.frame.iloc[rows]) + laws.sigma * paths(
            correlation(laws.rho, record.steps[rows]), rng
        )

    def _simulated_data(self, sample: int, rng: np.random.Generator) -> pd.DataFrame:
        y = np.full(len(self._data), np.nan)
        y[self._record.timeline.order] = self._simulated([sample], slice(None), rng)[:, 0]
        return self._data.assign(**{self.model._response: y})

    def _replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        rows = slice(MOST_ROWS)
        y, series = self._record.y[rows], self._record.timeline.series[rows]
        parts = (
            self._simulated(samples[part], rows, rng).T
            for part in chunks(len(samples), len(y), 500_000)
        )
        follows = series[1:] == series[:-1]
        usual: Statistics = {
            "sd": np.std,
            "skewness": skewness,
            "smallest": np.min,
            "largest": np.max,
        }
        serial: Statistics = {
            "autocorrelation": lambda values: autocorrelations(values, series, 1)[0][0],
            "largest change": lambda values: np.abs(np.diff(values)[follows]).max(),
        }
        return np.vstack([y, *parts]), {**usual, **(serial if follows.any() else {})}

    def _cumulative(self, test: pd.DataFrame | None) -> pd.DataFrame:
        if test is None:
            y = self._record.y[:MOST_ROWS]
            parts = chunks(len(y), self._size, 200_000)
            below = np.concatenate(
                [
                    self._one_step_laws(p, self._laws).cdf_and_pdf(y[p, None])[0].mean(axis=1)
                    for p in parts
                ]
            )
            found = pd.Series(below, self._record.frame.index[:MOST_ROWS]).iloc[
                np.argsort(self._record.timeline.order[:MOST_ROWS])
            ]
        else:
            found = self._of_held_out(
                test, "one_step", lambda law, y: [law.cdf_and_pdf(y[:, None])[0].mean(axis=1)], 1
            )[0]
        return pd.DataFrame({"below": found.to_numpy(), "through": found.to_numpy()}, found.index)
