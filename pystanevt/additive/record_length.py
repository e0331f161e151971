"""Compare the record's length with the correlation time. The errors may be a random walk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pystanevt.additive.data import Record
from pystanevt.additive.errors.base import ErrorProcess

# In correlation times. A record under the first is short. One that is truly five long seems to be
# under the second in about 1% of fits, so that speaks against a fixed level.
_SHORT, _WANDERING = 10, 3


@dataclass(frozen=True)
class RecordLength:
    """How many correlation times the record is long, and whether that is few."""

    count: float
    short: bool

    @classmethod
    def of(cls, errors: ErrorProcess, record: Record) -> Self:
        """Measure the record, with the errors of one estimate."""
        # Errors that alternate in sign do not hide the mean, however long they are correlated.
        persistent = errors.conditional([-np.ones(1)])[0][0].item() > 0
        time = errors.correlation_time().item() if persistent else 0.0
        # Each series is worth one independent value, however short it is.
        gaps = record.gaps
        count = len(record.steps) - len(gaps) - 1 + np.minimum(gaps / max(time, 1e-300), 1).sum()
        return cls(float(count), bool(count < _SHORT and (gaps < time).any()))

    @property
    def notes(self) -> list[str]:
        """The finding, if it is no misfit: such records are common when the model is right."""
        return [self.finding] if self.short and self.count >= _WANDERING else []

    @property
    def finding(self) -> str:
        """What the length means for the answers."""
        if not self.short:
            return "The record is not short for its correlation time."
        doubt = (
            "the series seems to have no fixed level, and the intervals of its mean and trend are "
            "not to be relied on"
            if self.count < _WANDERING
            else "it cannot be told from a random walk. The intervals hold if the series returns "
            "to a fixed level or trend, and may be too narrow if it does not"
        )
        return (
            f"The record is only {self.count:.1f} correlation times long, so {doubt}. Use a longer "
            "record; or, if the series wanders with no fixed level, fit its changes from row to "
            "row."
        )
