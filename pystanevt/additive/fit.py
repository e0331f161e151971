"""The fit of an additive model."""

from typing import Any

from pystanevt.additive import figures, predictions, simulation
from pystanevt.additive import residuals as residual_tables
from pystanevt.additive import terms as term_tables
from pystanevt.additive.data import AdditiveData
from pystanevt.additive.predictor.rows import AdditivePredictor
from pystanevt.checks import predictive
from pystanevt.checks.page import Section
from pystanevt.fit import Fit
from pystanevt.results.parts import ModelT_co


class AdditiveFit(Fit[ModelT_co, AdditiveData, AdditivePredictor]):
    """The fit of a Gaussian additive model. It has all that a `Fit` has, and terms and residuals.

    Wherever rows are asked for as ``new``, give a DataFrame, or a dict whose values are crossed.
    """

    # What does each term add?
    terms = term_tables.terms
    derivatives = term_tables.derivatives
    edf = term_tables.edf
    correlation_time = term_tables.correlation_time
    plot_terms = term_tables.plot_terms
    plot_derivatives = term_tables.plot_derivatives

    # What will new rows be, and what were the missing ones?
    predict = predictions.predict
    predictive_quantiles = predictions.predictive_quantiles
    impute = predictions.impute
    score = predictions.score
    simulate = simulation.simulate
    snapshot = simulation.snapshot
    plot_predictive = figures.plot_predictive
    plot_snapshots = figures.plot_snapshots

    # What is left over?
    residuals = residual_tables.residuals
    residual_checks = residual_tables.residual_checks
    residual_autocorrelation = residual_tables.residual_autocorrelation
    residual_spread = residual_tables.residual_spread
    plot_residual_autocorrelation = residual_tables.plot_residual_autocorrelation
    plot_residual_spread = residual_tables.plot_residual_spread
    residual_quantiles = predictive.residual_quantiles
    plot_qq = predictive.plot_qq

    def _findings(self, at: Any) -> tuple[str, list[Section]]:
        design = self.prepared.mean.design
        mean: list[Any] = [self.plot_predictive()]
        if design.effects:
            used = "The effective degrees of freedom say how many parameters each term used."
            mean += [self.plot_terms(), used, self.edf()]
        if trends := [basis.name for basis in design.bases if basis.smooth.has_line]:
            slopes = self.plot_derivatives(trends[:9], simultaneous=True)
            mean += ["Where the curves rise and fall.", slopes]
        errors: list[Any] = []
        if self.predictor.regression.errors.correlation_time().any():
            meaning = "The errors' correlation falls to 0.37 over this time."
            errors += [meaning, self.correlation_time()]
        errors += [self.residual_checks(), self.plot_residual_autocorrelation(), self.plot_qq()]
        sections = [("The fitted mean", mean), ("The errors", errors)]
        return f"An additive model of {design.formula.response}", sections
