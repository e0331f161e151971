"""Whether a fit can be trusted, in sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pystanevt.inference import arviz_bridge
from pystanevt.stored import stored

MAX_R_HAT = 1.01
MIN_ESS = 400
_SATURATED_SHARE = 0.05


@stored
@dataclass(frozen=True, repr=False)
class Diagnostics:
    """The verdict of the checks that every fit goes through.

    Attributes
    ----------
    problems : list of str
        What is wrong, and what to do about it.
    notes : list of str
        What to know when reading the results, such as rows that were left out.
    divergences : int
        The number of divergent transitions after warm-up.
    max_r_hat, min_ess : float
        The worst over the parameters; the ESS is the lesser of bulk and tail.
    """

    problems: list[str]
    notes: list[str]
    divergences: int
    max_r_hat: float
    min_ess: float

    @property
    def ok(self) -> bool:
        """Whether the fit passed every check."""
        return not self.problems

    @property
    def figures(self) -> str:
        """The worst statistics, in a phrase."""
        mixing = f"{self.divergences} divergences, R-hat {self.max_r_hat:.3f} or less, "
        return (mixing if np.isfinite(self.max_r_hat) else "") + f"ESS {self.min_ess:,.0f} or more"

    def __repr__(self) -> str:
        lines = [f"Checks {'passed' if self.ok else 'FAILED'}: {self.figures}."]
        lines += [f"Problem: {problem}" for problem in self.problems]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])


def check_chains(
    names: Sequence[str], values: np.ndarray, statistics: Mapping[str, np.ndarray], max_depth: int
) -> Diagnostics:
    """Judge Markov chains ``(chain, draw, parameter)`` by R-hat, ESS and NUTS's own signs."""
    r_hat = np.nan_to_num(arviz_bridge.r_hat(values), nan=0.0)
    ess = np.fmin(arviz_bridge.ess_bulk(values), arviz_bridge.ess_tail(values))
    ess = np.nan_to_num(ess, nan=np.inf)
    divergences = int(np.sum(statistics.get("diverging", 0)))
    saturated = float(np.mean(np.asarray(statistics.get("tree_depth", 0)) >= max_depth))
    problems = []
    if np.isinf(ess).all():
        problems.append("The chains never moved. Check the priors, and simplify the model.")
    if divergences:
        problems.append(
            f"{divergences} transitions diverged, so part of the posterior may have been missed. "
            "Simplify the model, or state tighter priors."
        )
    if r_hat.max() >= MAX_R_HAT:
        problems.append(
            f"The chains disagree about {names[r_hat.argmax()]} (R-hat {r_hat.max():.3f}, which "
            f"should be under {MAX_R_HAT}). Ask for more draws, or state tighter priors."
        )
    if ess.min() < MIN_ESS:
        problems.append(
            f"{names[ess.argmin()]} has an effective sample size of {ess.min():.0f}, too few for "
            f"stable intervals ({MIN_ESS} are needed). Ask for more draws."
        )
    if saturated > _SATURATED_SHARE:
        problems.append(
            f"{saturated:.0%} of the transitions were cut short at a tree depth of {max_depth}. "
            "Raise max_treedepth, or simplify the model."
        )
    return Diagnostics(problems, [], divergences, float(r_hat.max()), float(ess.min()))


def independent(count: float) -> Diagnostics:
    """Return the verdict on draws that are independent, and worth ``count``."""
    return Diagnostics([], [], 0, np.nan, float(count))
