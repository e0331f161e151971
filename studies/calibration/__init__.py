"""How often the defaults' intervals cover the truth, and how often the verdict is right."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Rate:
    """The mean of some outcomes, one for each simulated data set, and the limits that it needs."""

    case: str
    measure: str
    outcomes: pd.Series
    least: float = 0.0
    most: float = 1.0

    @property
    def met(self) -> bool:
        """Whether the rate lies within its limits."""
        return bool(self.least <= np.mean(self.outcomes) <= self.most)

    def __str__(self) -> str:
        target = f"{self.least:.0%} or more" if self.least else ""
        target = f"{self.most:.0%} or less" if self.most < 1 else target
        if self.least and self.most < 1:
            target = f"{self.least:.0%} to {self.most:.0%}"
        met = ("yes" if self.met else "**no**") if target else ""
        figures = f"{len(self.outcomes):,} | {np.mean(self.outcomes):.1%}"
        return f"| {self.case} | {self.measure} | {figures} | {target} | {met} |"
