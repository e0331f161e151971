"""The prepared data of a chain with covariates."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inference.parameters import check_prior_names
from pystanevt.markov.data.panel import CovariateSettings, Panel
from pystanevt.markov.data.prepared import ChainData
from pystanevt.priors import Prior
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class CovariateChainData(ChainData):
    """A chain's data, whose ``moves`` are those that have all their covariates."""

    panel: Panel

    @classmethod
    def of(cls, chain: ChainData, covariates: CovariateSettings, like: Panel | None = None) -> Self:
        """Add the intervals to a chain's data, whose rows hold the covariates."""
        if chain.of_pairs and (
            taken := {"from", "to", "gap", "count"} & {*covariates.formula.covariates}
        ):
            raise InputError(f"{min(taken)!r} describes the pairs, so it cannot be a covariate.")
        panel = Panel.of(covariates, chain.settings, chain.calendar, chain.rows, like)
        check_prior_names(covariates.stated, list(panel.priors), final=True)
        return cls(chain.settings, chain.rows, chain.clock, panel.intervals.moves(), panel)

    @property
    def priors(self) -> dict[str, Prior]:
        return super().priors | self.panel.priors

    @property
    def stated(self) -> list[str]:
        return [*super().stated, *self.panel.settings.stated]

    def read_new(self, new: pd.DataFrame) -> pd.DataFrame:
        return self.panel.beside(super().read_new(new), new)
