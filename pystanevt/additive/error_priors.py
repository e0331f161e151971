"""The default priors of rho and sigma, which decide how near the errors come to a random walk."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.inference.parameters import Parameter
from pystanevt.priors import Beta, Prior, StudentT, Uniform
from pystanevt.stored import stored

# In sds of the response. A record of errors that wander shows only a part of their spread.
STEADY_WIDTH, WANDERING_WIDTH = 1.0, 10.0


@stored
@dataclass(frozen=True, repr=False)
class Kumaraswamy(Beta):
    """The prior of rho under which rho^a, the correlation across ``a`` steps, is Beta(1, b).

    No Stan program has it: the samplers move rho^a.
    """

    def __repr__(self) -> str:
        return f"Kumaraswamy({self.a:.6g}, {self.b:.6g})"

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        return (self.a - 1) * np.log(x) + (self.b - 1) * np.log1p(-(x**self.a))

    def distribution(self) -> Any:
        a, across = self.a, Beta(1, self.b).distribution()

        class Root(scipy.stats.rv_continuous):  # SciPy has no such distribution of its own
            def _pdf(self, x: np.ndarray) -> np.ndarray:
                return a * x ** (a - 1) * across.pdf(x**a)

            def _cdf(self, x: np.ndarray) -> np.ndarray:
                return across.cdf(x**a)

            def _ppf(self, probability: np.ndarray) -> np.ndarray:
                return across.ppf(probability) ** (1 / a)

        return Root(a=0, b=1)()


def default_priors(gaps: np.ndarray, sd: float, *, wandering: bool) -> dict[str, Prior]:
    """Return the priors of rho and sigma, for a response of this sd.

    The correlation across a typical gap is uniform, whatever the length of a step. For errors
    that may be ``wandering`` it has more weight near 1, and sigma may be far larger.
    """
    sizes, counts = np.unique(gaps, return_counts=True)
    rho: Prior
    if not len(gaps):  # no two rows are neighbours, so nothing wanders
        rho, wandering = Uniform(0, 1), False
    elif _least_rho(sizes) < 0 and sizes[counts.argmax()] == 1:
        rho = Beta(1, 0.5, -1, 1) if wandering else Uniform(-1, 1)
    else:
        # Rounding the times hardly changes a mean, and the cap keeps long breaks from ruling it.
        typical = float(np.minimum(gaps, np.quantile(gaps, 0.75)).mean())
        rho = Kumaraswamy(typical, 0.5) if wandering else Beta(typical, 1)
    width = WANDERING_WIDTH if wandering else STEADY_WIDTH
    return {"rho": rho, "sigma": StudentT(3, 0, width * sd)}


def rho_parameter(prior: Prior, gaps: np.ndarray) -> Parameter:
    """Return rho, within the limits that the gaps allow."""
    if prior.support[1] < 0 and (gaps != gaps.round()).any():
        raise InputError("A negative rho needs gaps of whole steps. Give a step that they fall on.")
    least = -1.0 if prior.support[1] <= 0 else _least_rho(gaps)
    return Parameter("rho", prior, limits=(least, 1.0))


def across_a_typical_gap(rho: Parameter) -> tuple[float, Parameter]:
    """Return m and rho^m, if that has a prior which is free of the step: it is easier to sample."""
    prior = rho.prior
    if isinstance(prior, Kumaraswamy):
        return prior.a, Parameter("rho", Beta(1, prior.b), limits=(0.0, 1.0))
    if isinstance(prior, Beta) and prior == Beta(prior.a, 1):
        return prior.a, Parameter("rho", Uniform(0, 1), limits=(0.0, 1.0))
    return 1.0, rho


def _least_rho(gaps: np.ndarray) -> float:
    """Allow a negative rho only where the gaps define it and can tell it from a positive one."""
    return -1.0 if (gaps == gaps.round()).all() and (gaps % 2 == 1).any() else 0.0
