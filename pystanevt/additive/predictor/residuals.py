"""What the mean and the error process leave over, and the checks of it. No draw is used."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pystanevt.additive.data import AdditiveData
from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.additive.predictor import misfit
from pystanevt.additive.predictor.regression import NUMBERS_AT_ONCE
from pystanevt.additive.predictor.whitened import Whitened
from pystanevt.additive.record_length import RecordLength
from pystanevt.chunks import chunks
from pystanevt.inputs.columns import label_codes
from pystanevt.protocols import MOST_REPLICATED_ROWS


@dataclass(frozen=True)
class FitResiduals:
    """The residuals, in the order of the record, at the posterior mode of the ``errors``.

    ``coefficients`` is their mean there, and ``root`` is a square root of their covariance.
    """

    prepared: AdditiveData
    errors: ErrorProcess
    coefficients: np.ndarray
    root: np.ndarray

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The fitted values, and a root of their covariance unless the record is long."""
        frame, design = self.prepared.record.frame, self.prepared.mean.design
        if len(frame) <= MOST_REPLICATED_ROWS:
            columns = design.full_matrix(frame)
            return columns @ self.coefficients, columns @ self.root
        parts = chunks(len(frame), design.width, 5 * NUMBERS_AT_ONCE)
        fitted = [design.full_matrix(frame.iloc[part]) @ self.coefficients for part in parts]
        return np.concatenate(fitted), np.empty((len(frame), 0))

    @cached_property
    def whitened(self) -> Whitened:
        """The residuals that the checks use."""
        both = self._whiten(self.prepared.y - self.curve[0], self.curve[1])
        return Whitened(both[:, 0], both[:, 1:])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The columns ``fitted residual whitened``."""
        fitted, whitened = self.curve[0], self.whitened.standardised
        columns = {"fitted": fitted, "residual": self.prepared.y - fitted, "whitened": whitened}
        return pd.DataFrame(columns, self.prepared.record.frame.index)

    @cached_property
    def checks(self) -> dict[str, misfit.Finding]:
        """Each check's finding, by name."""
        prepared, whitened = self.prepared, self.whitened
        record, bases = prepared.record, prepared.mean.design.bases
        series, held = record.timeline.series, prepared.table.blocks["rho"][0].fixed
        advice = "Leave out rho=, so that it is estimated." if held else ""
        length = self._length
        found = self._slopes() | {
            "autocorrelation": misfit.autocorrelation(whitened, series, advice),
            "slow variation": misfit.slow_variation(whitened, series, advice),
            "tails": misfit.tails(whitened),
            "spread by fitted value": self._spread_by_fitted_value(),
            "record length": misfit.Finding(length.count, np.nan, not length.short, length.finding),
        }
        if prepared.series:
            advice = "Fit them one by one."
            found["spread by series"] = misfit.spread(whitened, series, "the series", advice)
        for basis in bases:
            if finding := misfit.basis_size(basis, record, whitened, self.errors, len(bases)):
                found[f"basis of {basis.name}"] = finding
        return found

    @property
    def misfits(self) -> list[str]:
        """The findings of the checks that fail, but for one that the verdict has as a note."""
        failed = (check.finding for check in self.checks.values() if not check.ok)
        return [finding for finding in failed if finding not in self._length.notes]

    @cached_property
    def _length(self) -> RecordLength:
        return RecordLength.of(self.errors, self.prepared.record)

    def _spread_by_fitted_value(self) -> misfit.Finding:
        groups, advice = equal_groups(self.curve[0]), "See plot_residual_spread."
        counts = np.bincount(groups)
        variances = np.bincount(groups, self.whitened.standardised**2)[counts > 0]
        ranks = np.argsort(np.argsort(variances / counts[counts > 0]))
        if ranks[-1] - ranks[0] > 0.7 * (len(ranks) - 1) and (self.prepared.y > 0).all():
            advice = "It grows with them: try the log of the response."
        return misfit.spread(self.whitened, groups, "the fitted values", advice)

    def _slopes(self) -> dict[str, misfit.Finding]:
        """Test each numeric covariate's slope in the series, and in each random effect's groups."""
        record, design = self.prepared.record, self.prepared.mean.design
        groupings = {
            name: label_codes(record.frame[name]).astype(np.int64)
            for smooth in design.formula.smooths
            if (name := smooth.group)
        }
        if self.prepared.series:
            groupings[str(self.prepared.series)] = np.cumsum(np.isinf(record.steps)) - 1
        numeric = [name for name in design.formula.covariates if name not in design.levels]
        pairs = [(group, along) for group in groupings for along in numeric]
        found = {}
        for group, along in pairs:
            groups, x = groupings[group], record.frame[along].to_numpy()
            within = x - (np.bincount(groups, x) / np.bincount(groups))[groups]
            if np.ptp(within) > 1e-9 * np.abs(x).max():
                columns, names = self._whiten(np.ones(len(x)), within), (group, along)
                if finding := misfit.slopes(self.whitened, columns, groups, names, len(pairs)):
                    found[f"slope of {along} by {group}"] = finding
        return found

    def _whiten(self, *columns: np.ndarray) -> np.ndarray:
        return self.errors.whiten(np.column_stack(columns), self.prepared.record.steps)


def equal_groups(values: np.ndarray) -> np.ndarray:
    """Cut values by their size into two to ten groups of about equal count."""
    count = min(max(len(values) // 25, 2), 10)
    return np.searchsorted(np.sort(values)[len(values) * np.arange(1, count) // count], values)
