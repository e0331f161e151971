"""Maximum likelihood, for setting beside the posterior or beside other tools."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.errors import SamplingError
from pystanevt.inference.draws import Draws
from pystanevt.inference.mode import LogDensity, NormalApproximation, find_mode

_DELTA = 1e-4  # in standard errors


@dataclass(frozen=True)
class Likelihood:
    """A log likelihood of points ``(point, parameter)``, with a start for the search.

    ``report`` puts points into the user's units, and ``reported`` is the log likelihood in those.
    """

    log_likelihood: LogDensity
    guess: NormalApproximation
    report: Callable[[np.ndarray], Draws]
    reported: LogDensity
    advice: str  # for when there is no maximum


@dataclass(frozen=True, repr=False, eq=False)
class MaximumLikelihood:
    """Maximum-likelihood estimates.

    Attributes
    ----------
    estimates : pandas.DataFrame
        ``estimate`` and ``se`` by parameter. The errors come from the observed information,
        which is not to be relied on for shapes under -0.5.
    log_likelihood : float
        The maximum, in the data's units. A GPD's is that of the excesses, given their number.
    """

    estimates: pd.DataFrame
    log_likelihood: float

    def __repr__(self) -> str:
        table = self.estimates.rename_axis(None).to_string(float_format="{:.5g}".format)
        return f"Maximum likelihood (log likelihood {self.log_likelihood:.4f})\n{table}"


def maximise(likelihood: Likelihood) -> MaximumLikelihood:
    """Return the maximum, or refuse if there is none."""
    best, settled = find_mode(likelihood.log_likelihood, likelihood.guess, step=1e-3)
    estimates = likelihood.report(best.centre[None]).parameters
    collapsed = np.abs(best.root).max(axis=0).min() < 1e-6 * np.abs(likelihood.guess.root).max()
    if collapsed or not settled:
        ended = ", ".join(f"{name} = {value[0]:.3g}" for name, value in estimates.items())
        raise SamplingError(
            f"The likelihood has no maximum inside the bounds; the search ended at {ended}. "
            f"{likelihood.advice}"
        )
    return with_errors(best, likelihood.report, likelihood.reported(best.centre[None])[0])


def with_errors(
    best: NormalApproximation, report: Callable[[np.ndarray], Draws], log_likelihood: float
) -> MaximumLikelihood:
    """Return the estimates at a maximum, with standard errors by the delta method."""
    estimates = report(best.centre[None]).parameters
    nearby = report(best.centre + _DELTA * best.root.T).parameters
    rows = [(v[0], np.linalg.norm(nearby[name] - v) / _DELTA) for name, v in estimates.items()]
    table = pd.DataFrame(rows, pd.Index(list(estimates), name="parameter"), ["estimate", "se"])
    return MaximumLikelihood(table, float(log_likelihood))
