"""Maximum likelihood, for setting beside the posterior or beside other tools."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pystanevt.core import laplace
from pystanevt.errors import InputError, SamplingError
from pystanevt.extremes.posterior import ExtremesPosterior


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


def maximise(posterior: ExtremesPosterior) -> MaximumLikelihood:
    """Maximise the likelihood. Fixed values and bounds hold; priors otherwise play no part."""
    density, moving = posterior.density, posterior.density.moving
    if len(density.wiggle):
        raise InputError("A smooth has no maximum-likelihood estimate. Use fit(), or plain terms.")
    # The posterior's mode is a safe start: inside the support, and near the peak.
    start = density.constrain(posterior.peak.centre[None])[0]

    def filled(points: np.ndarray) -> np.ndarray:
        theta = np.tile(start, (len(points), 1))
        theta[:, moving] = points
        return theta

    guess = laplace.Ellipse(start[moving], posterior.guess().root[np.ix_(moving, moving)])
    peak, settled = laplace.find_peak(lambda x: density.log_likelihood(filled(x)), guess, step=1e-3)
    best = filled(peak.centre[None])
    if not settled or np.abs(peak.root).max(axis=0).min() < 1e-6 * np.abs(guess.root).max():
        raise SamplingError(
            f"The likelihood has no maximum inside the bounds; the search ended at a shape of "
            f"{best[0, -1]:.2f}. That is common with short records. Use fit(), or fix the shape."
        )
    # The delta method, along each axis of the ellipse.
    estimate, ahead = (
        posterior.report(t).parameters for t in (best, filled(peak.centre + 1e-4 * peak.root.T))
    )
    table = pd.DataFrame(
        [
            (value[0], np.linalg.norm(ahead[name] - value) / 1e-4)
            for name, value in estimate.items()
        ],
        index=pd.Index(list(estimate), name="parameter"),
        columns=["estimate", "se"],
    )
    # As in other tools, a GPD's is the likelihood of the excesses alone, without their number.
    height = replace(density, rate_years=0.0).log_likelihood(best)[0]
    height -= len(density.y[density.exact]) * np.log(posterior.unit)
    return MaximumLikelihood(table, float(height))
