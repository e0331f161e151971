"""What the shared checks need of an extreme-value fit."""

from typing import Any

import numpy as np
import pandas as pd

from pystanevt.checks.predictive import MOST_ROWS, Statistics, skewness
from pystanevt.errors import InputError
from pystanevt.extremes.evidence import SHARED
from pystanevt.extremes.maxima import ranks_in_blocks
from pystanevt.extremes.results import ExtremesResults
from pystanevt.inputs.columns import column, labels


class ExtremesChecking(ExtremesResults):
    """An extreme-value fit's side of the shared checks."""

    _draws_without_a_term = 10_000  # few of them can give a record event

    @property
    def _predicts(self) -> str:
        return "each block's largest values" if self.model.block else "each block's extreme"

    def _identities(self) -> pd.DataFrame:
        evidence = self._evidence
        events, limits, units = evidence.events, evidence.limits, evidence.units
        table = {"~value": np.bincount(events.unit, events.values, units)}
        if not events.exact.all():
            table["~width"] = np.bincount(events.unit, np.abs(events.far - events.near), units)
        if not evidence.maxima:
            table["~events"] = np.bincount(events.unit, minlength=units)
        if len(limits):
            own, unpassed = limits.unit != SHARED, limits.level * limits.blocks
            table["~unpassed"] = (
                np.bincount(limits.unit[own], unpassed[own], units) + unpassed[~own].sum()
            )
        identities = pd.DataFrame(table).round(9)
        if len(events) == units and evidence.maxima:
            identities = identities.assign(
                **{f"at {name}": events.frame[name].array for name in self.model._covariates}
            )
        return identities

    def _terms_beyond_psis(self) -> np.ndarray:
        # Without an event next to an end point, the posterior would reach where it now has no draw.
        events, laws = self._evidence.events, self._thinned(400)._laws
        room = laws.apply(
            events.frame,
            len(laws.shape),
            lambda g, at: 1 + g.shape * g.sign * (events.values[at, None] - g.location) / g.scale,
        )
        nearest = np.bincount(room.argmin(axis=0), minlength=len(room)) / room.shape[1]
        return events.unit[(nearest > 0.1) & (room.mean(axis=1) < 5 * room.std(axis=1))]

    def _scored_rows(self, test: pd.DataFrame) -> pd.DataFrame:
        rows = self._read(test, [*self._laws.covariates, self.model._response])
        if self.model.block and self.model.block not in rows:
            rows[self.model.block] = labels(column(test, self.model.block))
        return rows[self._scored(rows)]

    def _scored(self, rows: pd.DataFrame) -> np.ndarray:
        """Mark the clean rows that `_event_laws` describe."""
        if self.model.block:
            return ranks_in_blocks(self.model, rows) == 1
        return rows[self.model._response].notna().to_numpy()

    def _rows_like_the_scored(self) -> pd.Index:
        return self._data.index[self._scored(self._data)]

    def _as_recorded(self, values: np.ndarray) -> np.ndarray:
        if not (step := self.model.resolution):
            return values
        origin = self._data[self.model._response].mode().iloc[0]
        return origin + step * np.round((values - origin) / step)

    def _simulated(self, laws: Any, rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
        size = len(laws.shape)
        return laws.apply(rows, size, lambda g, at: g.quantile(rng.uniform(size=(len(at), size))))

    def _simulated_data(self, sample: int, rng: np.random.Generator) -> Any:
        if self.model.block or self.model.bounds or self.model.history:
            raise InputError(
                "Data cannot be simulated with block, bounds or history. Leave them out."
            )
        y = self._simulated(self._laws.take([sample]), self._data, rng)[:, 0]
        return self._data.assign(**{self.model._response: self._as_recorded(y)})

    def _replicates(
        self, samples: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        rows, sign = self._data[self._scored(self._data)].head(MOST_ROWS), self.model._sign
        if len(rows) < 2:
            raise InputError("These checks need values, and nearly every row has only bounds.")
        y, laws = rows[self.model._response].to_numpy(), self._event_laws.take(samples)
        values = np.column_stack([y, self._as_recorded(self._simulated(laws, rows, rng))])
        if self._evidence.maxima and len(limits := self._evidence.limits):
            # A replicate may have floods in the years that had none, which would then be on record.
            unseen = self._simulated(laws, limits.frame, rng)
            unseen[sign * (unseen - limits.level[:, None]) <= 0] = np.nan
            values = np.vstack([values, np.column_stack([np.full(len(limits), np.nan), unseen])])
        return values.T, {
            "median": np.median,
            "sd": np.std,
            "skewness": skewness,
            "smallest": np.min,
            "largest": np.max,
        }

    def _cumulative(self, test: pd.DataFrame | None) -> pd.DataFrame:
        rows = self._data[self._scored(self._data)] if test is None else self._scored_rows(test)
        y, half = rows[self.model._response].to_numpy()[:, None], (self.model.resolution or 0) / 2
        found = self._event_laws.apply(
            rows,
            2,
            lambda g, at: np.column_stack(
                [g.cdf_and_pdf(y[at] + side)[0].mean(axis=1) for side in (-half, half)]
            ),
        )
        return pd.DataFrame(found, rows.index, ["below", "through"])
