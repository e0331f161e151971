"""The observations as the Stan programs take them: standardised, sorted and merged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import MAX_ROWS, Events, Sample, UnpassedLevels
from pystanevt.extremes.data.prepared import ExtremesData
from pystanevt.formula.covariates import in_value_order
from pystanevt.inference.parameters import Shrinkage


@dataclass(frozen=True)
class Smoothing(Shrinkage):
    """The smooths' coefficients, rotated so that their columns are orthogonal over the events.

    ``rotations`` lead back to each formula's own coefficients.
    """

    rotations: dict[str, np.ndarray]

    @classmethod
    def of(cls, prepared: ExtremesData[Sample]) -> Self:
        """Return the rotations for these data."""
        frame, table = prepared.sample.observations.events.frame, prepared.table
        rotations, information, sizes = {}, list[float](), []
        for label, part in prepared.linear.items():
            rotations[label] = rotation = np.eye(part.design.width)
            for block in part.design.blocks:
                in_order = frame.iloc[in_value_order(frame[prepared.settings.covariates])]
                columns = part.columns(in_order)[:, block]
                squares, rotation[block, block] = np.linalg.eigh(columns.T @ columns)
                information += list(2 * np.maximum(squares, 0))
                sizes.append(len(squares))
        places = np.flatnonzero([not parameter.name for parameter in table.parameters])
        sds = table.place("log_smooth_sd") + np.arange(len(sizes)).repeat(np.array(sizes, int))
        return cls(places, sds, np.array(information), rotations)


@dataclass(frozen=True)
class StandardRows:
    """The near bounds of censored events, then exact events, then levels.

    ``far_bound`` is each censored event's place among the levels, or their number if it has none.
    ``blocks`` is the time for which each level was not passed.
    """

    y: np.ndarray
    columns: dict[str, np.ndarray]  # of each formula, starting with ones
    far_bound: np.ndarray
    share: np.ndarray  # of each censored event's block
    blocks: np.ndarray

    @classmethod
    def of(
        cls,
        prepared: ExtremesData[Sample],
        smoothing: Smoothing,
        events: Events,
        levels: UnpassedLevels | None,
    ) -> Self:
        """Standardise events and levels. Their order cannot change the result."""

        def standard(frame: pd.DataFrame, values: np.ndarray) -> np.ndarray:
            y = values - prepared.base(prepared.sample, frame) - prepared.origin
            columns = [
                p.columns(frame) @ smoothing.rotations[p.label] for p in prepared.linear.values()
            ]
            return np.column_stack([y / (prepared.settings.sign * prepared.unit), *columns])

        near = standard(events.frame, events.near)
        far = near if events.exact.all() else standard(events.frame, events.far)
        order = np.lexsort([events.share, far[:, 0], *near.T, events.exact])
        near, far, censored = near[order], far[order], ~events.exact[order]
        bounded = censored & np.isfinite(far[:, 0])
        # Nothing passed the far bound of a block maximum, while that block was observed.
        share = events.share[order]
        unpassed, blocks = far[bounded], share[bounded] * prepared.sample.observations.maxima
        if levels:
            unpassed = np.vstack([unpassed, standard(levels.frame, levels.level)])
            blocks = np.append(blocks, levels.blocks)
        far_bound = np.zeros(censored.sum(), int)
        if len(unpassed):
            unpassed, which = np.unique(unpassed, axis=0, return_inverse=True)
            blocks = np.bincount(which, blocks).round(12)
            far_bound[:] = len(unpassed)
            far_bound[bounded[censored]] = which[: bounded.sum()]
        rows = np.vstack([near, unpassed])
        if len(rows) > MAX_ROWS:
            raise InputError(
                f"There are {len(rows):,} events and distinct rows of covariates, and the limit is "
                f"{MAX_ROWS:,}. Round the covariates, as to days or years, or raise the threshold."
            )
        ends = np.cumsum([part.design.width for part in prepared.linear.values()])
        parts = (part.copy() for part in np.split(rows[:, 1:], ends[:-1], axis=1))
        columns = dict(zip(prepared.linear, parts, strict=True))
        return cls(rows[:, 0].copy(), columns, far_bound, share[censored], blocks)

    def emptied(self) -> Self:
        """Return no rows, for sampling the prior."""
        columns = {label: values[:0] for label, values in self.columns.items()}
        return type(self)(self.y[:0], columns, self.far_bound[:0], self.share[:0], self.blocks[:0])

    @property
    def exact(self) -> slice:
        """The rows of the exact events."""
        return slice(len(self.far_bound), self.events)

    @property
    def events(self) -> int:
        """The number of events, censored or exact."""
        return len(self.y) - len(self.blocks)

    def stan_data(self) -> dict[str, Any]:
        """Return the part of the data that the Stan programs share."""
        return {
            "N_censored": len(self.far_bound),
            "N_exact": self.events - len(self.far_bound),
            "N_levels": len(self.blocks),
            "y": self.y,
            "far_bound": self.far_bound + 1,
            "share": self.share,
            "K_scale": self.columns["log_scale"].shape[1],
            "X_scale": self.columns["log_scale"][:, 1:],
        }
