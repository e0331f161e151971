"""What the mean and the error process leave over, and the checks of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pystanevt.additive.data import AdditiveData
from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.additive.predictor import misfit
from pystanevt.additive.predictor.regression import Regression


@dataclass(frozen=True)
class FitResiduals:
    """Each table has ``fitted residual whitened``, in the order of the record."""

    prepared: AdditiveData
    regression: Regression

    @cached_property
    def errors(self) -> ErrorProcess:
        """The one process by which residuals are whitened."""
        return self.regression.errors.typical()

    @cached_property
    def about_mean(self) -> pd.DataFrame:
        """The residuals about the posterior mean of the curve."""
        return self._about(self.regression.moments(self.prepared.record.frame)[0])

    @cached_property
    def about_draw(self) -> pd.DataFrame:
        """The residuals about one draw of the curve. Those about its mean are too small."""
        return self._about(self.regression.take([0]).means(self.prepared.record.frame)[:, 0])

    @cached_property
    def checks(self) -> pd.DataFrame:
        """A row for each check, with the fields of `misfit.Finding`."""
        record, whitened = self.prepared.record, self.about_draw["whitened"].to_numpy()
        series, groups = record.timeline.series, equal_groups(self.about_mean["fitted"].to_numpy())
        rising = misfit.spread_by(whitened, groups)["sd"].rank().diff().iloc[1:].mean() > 0.7
        advice = "See plot_residual_spread."
        if rising and (self.prepared.y > 0).all():
            advice = "It grows with them: try the log of the response."
        found = {
            "autocorrelation": misfit.autocorrelation(whitened, series),
            "tails": misfit.tails(whitened),
            "spread by fitted value": misfit.spread(whitened, groups, "the fitted values", advice),
        }
        if self.prepared.series:
            advice = "Fit them one by one."
            found["spread by series"] = misfit.spread(whitened, series, "the series", advice)
        # Errors that alternate in sign do not hide the mean, however long they are correlated.
        persistent = self.errors.conditional([-np.ones(1)])[0][0].item() > 0
        time = self.errors.correlation_time().item() if persistent else 0.0
        found["record length"] = misfit.record_length(time, record)
        for basis in self.regression.design.bases:
            if finding := misfit.basis_size(basis, record, whitened, self.errors):
                found[f"basis of {basis.name}"] = finding
        return pd.DataFrame([vars(f) for f in found.values()], pd.Index(list(found), name="check"))

    def _about(self, fitted: np.ndarray) -> pd.DataFrame:
        record, residuals = self.prepared.record, self.prepared.y - fitted
        whitened = self.errors.whiten(residuals[:, None], record.steps)[:, 0]
        columns = {"fitted": fitted, "residual": residuals, "whitened": whitened}
        return pd.DataFrame(columns, record.frame.index)


def equal_groups(values: np.ndarray) -> np.ndarray:
    """Cut values by their size into two to ten groups of about equal count."""
    count = int(np.clip(len(values) // 25, 2, 10))
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)
