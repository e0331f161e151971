"""The fit that all families share."""

from pystanevt.checks.chains import ChainChecks
from pystanevt.checks.criteria import Criteria
from pystanevt.checks.priors import PriorChecks
from pystanevt.checks.report import Report
from pystanevt.checks.scores import ScoreSummaries


class Fit(ChainChecks, Criteria, PriorChecks, Report, ScoreSummaries):
    """The results of `Model.fit` or `Model.sample_prior`, all held in memory.

    Attributes
    ----------
    model : Model
        The specification that was fitted.
    """
