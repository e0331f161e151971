"""The fit that all families share."""

from pystanevt.checks.priors import PriorChecks
from pystanevt.checks.scores import ScoreSummaries


class Fit(PriorChecks, ScoreSummaries):
    """The results of `Model.fit` or `Model.sample_prior`, all held in memory.

    Attributes
    ----------
    model : Model
        The specification that was fitted.
    """
