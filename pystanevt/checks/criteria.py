"""Information criteria: estimates, from one fit, of how well it would predict new observations."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanevt.chunks import MAX_NUMBERS, check_size
from pystanevt.console import progress_bar, warn
from pystanevt.errors import ConvergenceWarning
from pystanevt.inference import arviz_bridge
from pystanevt.inputs import options
from pystanevt.predictive.mixtures import log_mean_exp
from pystanevt.results.data_tree import log_likelihood_parts
from pystanevt.results.parts import AnyFit, refit, require_posterior, thinned, with_draws

_FEWEST_DRAWS = 500


@dataclass(frozen=True, repr=False, eq=False)
class Criterion:
    """An estimate of the expected log predictive density. Higher is better.

    Attributes
    ----------
    name : str
        ``"loo"``, ``"waic"`` or ``"dic"``.
    predicts : str
        What is predicted, and from what.
    pointwise : pandas.DataFrame
        ``elpd`` and ``p`` for each term of the likelihood. For LOO, also ``pareto_k``, whether the
        term was ``refitted`` exactly, and whether it is ``reliable``. With over 500 terms, k is
        missing where no weight is twice the mean.
    """

    name: str
    predicts: str
    pointwise: pd.DataFrame

    @property
    def elpd(self) -> float:
        """The sum over the terms."""
        return float(self.pointwise["elpd"].sum())

    @property
    def se(self) -> float:
        """Its standard error."""
        return error_of_sum(self.pointwise["elpd"].to_numpy())

    @property
    def p(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p"].sum())

    @property
    def deviance(self) -> float:
        """Minus twice ``elpd``: the scale on which DIC and WAIC are often quoted."""
        return -2 * self.elpd

    def __repr__(self) -> str:
        text = (
            f"{self.name.upper()}: elpd {self.elpd:.2f} (se {self.se:.2f}), deviance "
            f"{self.deviance:.2f}, {self.p:.2f} effective parameters\nIt predicts {self.predicts}."
        )
        if "refitted" in self.pointwise and (refits := self.pointwise["refitted"].sum()):
            text += f" {refits} of the {len(self.pointwise):,} were refitted exactly."
        return text


def error_of_sum(values: np.ndarray) -> float:
    """Return the standard error of a sum of independent terms."""
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(len(values) * values.var(ddof=1))) if len(values) > 1 else np.nan


def waic_terms(log_likelihood: np.ndarray) -> np.ndarray:
    """Return ``(term, [elpd, p])`` from the log likelihood ``(term, sample)``."""
    p = log_likelihood.var(axis=1, ddof=1)
    return np.column_stack([log_mean_exp(log_likelihood) - p, p])


def loo_terms(log_likelihood: np.ndarray, *, every_k: bool = True) -> np.ndarray:
    """Return ``(term, [elpd, p, k])`` by Pareto-smoothed importance sampling.

    Without ``every_k``, weights that are all near their mean are left as they are, and have no k.
    """
    elpd, k = -log_mean_exp(-log_likelihood), np.full(len(log_likelihood), np.nan)
    for term in np.flatnonzero(every_k | (elpd - log_likelihood.min(axis=1) > np.log(2))):
        weights, k[term] = arviz_bridge.smoothed_weights(-log_likelihood[term])
        elpd[term] = log_mean_exp(log_likelihood[term] + weights) + np.log(len(weights))
    return np.column_stack([elpd, log_mean_exp(log_likelihood) - elpd, k])


def loo(fit: AnyFit, *, max_refits: int = 30) -> Criterion:
    """Estimate the result of leaving out each observation in turn (PSIS-LOO).

    Where the Pareto k is too high, the model is fitted again without that observation. It is
    also refitted without an extreme that alone limits an end point of the distribution, because
    k does not reliably show that case.

    Parameters
    ----------
    max_refits : int
        The most refits to make, the highest k first. If more are needed, it warns.

    Returns
    -------
    Criterion
    """
    first, back = fit.predictor.distinct_terms()
    few = _affordable(fit, len(first))
    found = _by_term(few, first, lambda part: loo_terms(part, every_k=len(first) <= 500))
    elpd, p, k = found.T
    reliable = ~(k > min(1 - 1 / np.log10(few.run.draws.size), 0.7))
    reliable &= ~np.isin(first, few.predictor.terms_to_refit())
    refitted = np.zeros(len(first), bool)
    chosen = pd.Series(k)[~reliable].nlargest(options.whole("max_refits", max_refits, 0)).index
    with progress_bar(len(chosen), "refitting", None) as bar:
        for row in chosen:
            term = int(first[row])
            without = refit(fit, method="importance", draws=fit.predictor.refit_draws, omit=term)
            exact = without.predictor.held_out_lpd(term)
            elpd[row], p[row] = exact, p[row] + elpd[row] - exact
            refitted[row], reliable[row] = True, without.run.diagnostics.ok
            bar.update()
    if not reliable.all():
        warn(
            f"LOO is unreliable for {np.sum(~reliable)} observation(s): they weigh too much, and "
            "no sound refit was made. Raise max_refits, or use cross_validate.",
            ConvergenceWarning,
        )
    columns = {"elpd": elpd, "p": p, "pareto_k": k, "refitted": refitted, "reliable": reliable}
    table = pd.DataFrame({name: values[back] for name, values in columns.items()})
    return Criterion("loo", fit.predictor.predicts, table)


def waic(fit: AnyFit) -> Criterion:
    """Return Watanabe's information criterion. Prefer `loo`, which can check itself.

    Returns
    -------
    Criterion
    """
    first, back = fit.predictor.distinct_terms()
    found = _by_term(_affordable(fit, len(first)), first, waic_terms)
    table = pd.DataFrame(found[back], columns=["elpd", "p"])
    return Criterion("waic", fit.predictor.predicts, table)


def dic(fit: AnyFit) -> Criterion:
    """Return the deviance information criterion, D(mean of the parameters) + 2 p.

    p is the mean deviance less the deviance at the mean. DIC itself is ``.deviance``.

    Returns
    -------
    Criterion
    """
    first, back = fit.predictor.distinct_terms()
    few = _affordable(fit, len(first))
    at_mean = with_draws(few, lambda values: values.mean(axis=(0, 1), keepdims=True))
    mean, plug_in = (_by_term(f, first, lambda part: part.mean(axis=1)) for f in (few, at_mean))
    p = 2 * (plug_in - mean)
    table = pd.DataFrame({"elpd": (plug_in - p)[back], "p": p[back]})
    return Criterion("dic", fit.predictor.predicts, table)


def _affordable(fit: AnyFit, terms: int) -> AnyFit:
    """Return the fit, with fewer draws if there are very many terms."""
    require_posterior(fit, "A criterion")
    check_size("The pointwise log likelihood", terms * _FEWEST_DRAWS, "Use cross_validate.")
    return thinned(fit, MAX_NUMBERS // terms)


def _by_term(
    fit: AnyFit, terms: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    return np.concatenate([reduce(values) for _, values in log_likelihood_parts(fit, terms)])
