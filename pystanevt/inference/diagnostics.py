"""Whether a fit can be trusted, in sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pystanevt.inference import arviz_bridge
from pystanevt.stored import stored

MAX_R_HAT = 1.01
MIN_ESS = 400
_SATURATED_SHARE = 0.05
_FAR_APART, _ENOUGH_TO_MIX = 1.1, 500


@stored
@dataclass(frozen=True, repr=False)
class Diagnostics:
    """The verdict of the checks that every fit goes through.

    Attributes
    ----------
    problems : list of str
        What is wrong with the draws, and what to do about it.
    misfits : list of str
        How the model does not suit the data, and what to try. They do not depend on the seed.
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
    misfits: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the draws are those of the model. It may still have `misfits`."""
        return not self.problems

    @property
    def figures(self) -> str:
        """The worst statistics, in a phrase."""
        mixing = f"{self.divergences} divergences, R-hat {self.max_r_hat:.3f} or less, "
        return (mixing if np.isfinite(self.max_r_hat) else "") + f"ESS {self.min_ess:,.0f} or more"

    @property
    def verdict(self) -> list[tuple[str, str]]:
        """Each finding as ``(kind, sentence)``, faults first. Beside a fault, nothing "passed"."""
        faults = [("Problem", text) for text in self.problems]
        faults += [("Misfit", text) for text in self.misfits]
        if not faults:
            headline = "Checks passed", f"{self.figures}."
        elif self.problems:
            headline = "Checks FAILED", f"{self.figures}."
        else:
            headline = "Checks FAILED", "the model does not suit the data."
        return [headline, *faults, *(("Note", text) for text in self.notes)]

    def __repr__(self) -> str:
        return "\n".join(f"{kind}: {text}" for kind, text in self.verdict)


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
    # Chains that are far apart, or that diverge, are not mended by running them for longer.
    stuck = divergences or (r_hat.max() > _FAR_APART and values.shape[1] >= _ENOUGH_TO_MIX)
    advice = "Simplify the model, or state tighter priors." if stuck else "Ask for more draws."
    if r_hat.max() >= MAX_R_HAT:
        problems.append(
            f"The chains disagree about {names[r_hat.argmax()]} (R-hat {r_hat.max():.3f}, which "
            f"should be under {MAX_R_HAT}). {advice}"
        )
    if ess.min() < MIN_ESS:
        problems.append(
            f"{names[ess.argmin()]} has an effective sample size of {ess.min():.0f}, too few for "
            f"stable intervals ({MIN_ESS} are needed). {advice}"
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
