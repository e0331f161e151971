"""Information criteria: estimates, from one fit, of how well it would predict new observations."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pystanevt.console import progress_bar, warn
from pystanevt.core import arviz_bridge
from pystanevt.core.chunks import MAX_NUMBERS, check_size, chunks
from pystanevt.core.mixtures import log_mean_exp
from pystanevt.core.results import Results
from pystanevt.errors import ConvergenceWarning, InputError
from pystanevt.inputs import options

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
        refits = int(np.sum(self.pointwise.get("refitted", 0)))
        return (
            f"{self.name.upper()}: elpd {self.elpd:.2f} (se {self.se:.2f}), deviance "
            f"{self.deviance:.2f}, {self.p:.2f} effective parameters\nIt predicts {self.predicts}."
        ) + f" {refits} of the {len(self.pointwise):,} were refitted exactly." * bool(refits)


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


class Criteria(Results):
    """The part of a fit that `compare` draws on."""

    _draws_without_a_term = 1000

    def loo(self, *, max_refits: int = 30) -> Criterion:
        """Estimate the result of leaving out each observation in turn (PSIS-LOO).

        Where the Pareto k is too high, the model is fitted again without that observation. So it
        is for a record event that holds up an end point, which k does not reliably show.

        Parameters
        ----------
        max_refits : int
            The most refits to make, the highest k first. If more are needed, it warns.

        Returns
        -------
        Criterion
        """
        first, back = self._distinct_terms()
        fit = self._affordable(len(first))
        table = pd.DataFrame(
            np.vstack([loo_terms(part, every_k=len(first) <= 500) for part in fit._terms(first)]),
            columns=["elpd", "p", "pareto_k"],
        )
        doubtful = table["pareto_k"] > min(1 - 1 / np.log10(fit._size), 0.7)
        doubtful |= np.isin(first, fit._terms_beyond_psis())
        table = table.assign(refitted=False, reliable=~doubtful)
        chosen = (
            table.loc[doubtful, "pareto_k"]
            .nlargest(options.whole("max_refits", max_refits, 0))
            .index
        )
        with progress_bar(len(chosen), "refitting", None) as bar:
            for row in chosen:
                refit = self._refit(
                    self.model,
                    self._posterior_again(omit=int(first[row])),
                    "importance",
                    self._draws_without_a_term,
                )
                change = refit._held_out_lpd(self, int(first[row])) - table.at[row, "elpd"]
                table.loc[row, ["elpd", "p"]] += [change, -change]
                table.loc[row, ["refitted", "reliable"]] = True, refit.diagnostics.ok
                bar.update()
        if count := int((~table["reliable"]).sum()):
            warn(
                f"LOO is unreliable for {count} observation(s): they weigh too much, and no "
                "sound refit was made. Raise max_refits, or use cross_validate.",
                ConvergenceWarning,
            )
        return Criterion("loo", self._predicts, table.take(back).reset_index(drop=True))

    def waic(self) -> Criterion:
        """Return Watanabe's information criterion. Prefer `loo`, which can check itself.

        Returns
        -------
        Criterion
        """
        first, back = self._distinct_terms()
        found = np.vstack([*map(waic_terms, self._affordable(len(first))._terms(first))])
        return Criterion("waic", self._predicts, pd.DataFrame(found[back], columns=["elpd", "p"]))

    def dic(self) -> Criterion:
        """Return the deviance information criterion, D(mean of the parameters) + 2 p.

        p is the mean deviance less the deviance at the mean. DIC itself is ``.deviance``.

        Returns
        -------
        Criterion
        """
        first, back = self._distinct_terms()
        fit = self._affordable(len(first))
        mean = np.concatenate([part.mean(axis=1) for part in fit._terms(first)])
        at_mean = np.vstack(
            [*fit._with_draws(lambda v: v.mean(axis=(0, 1), keepdims=True))._terms(first)]
        )[:, 0]
        p = 2 * (at_mean - mean)
        return Criterion(
            "dic", self._predicts, pd.DataFrame({"elpd": (at_mean - p)[back], "p": p[back]})
        )

    @property
    @abstractmethod
    def _predicts(self) -> str:
        """What one term of the likelihood predicts, and from what."""

    @abstractmethod
    def _identities(self) -> pd.DataFrame:
        """Return a row for each term. ``~`` columns say what was observed, and others where."""

    def _distinct_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the first of each set of equal terms, and each term's set."""
        every = np.arange(len(self._observed()[1]))
        return every, every

    def _terms_beyond_psis(self) -> np.ndarray:
        """Return the terms whose leaving out PSIS cannot be trusted with, whatever their k."""
        return np.empty(0, int)

    def _held_out_lpd(self, whole: Self, term: int) -> float:
        """Return the log predictive density of a term of ``whole`` that this refit left out."""
        return float(log_mean_exp(self._log_likelihood(slice(term, term + 1)))[0])

    def _affordable(self, terms: int) -> Self:
        """Return the fit, with fewer draws if there are very many terms."""
        if self._run.provenance["prior_only"]:
            raise InputError("These are draws from the prior. A criterion needs a posterior.")
        check_size("The pointwise log likelihood", terms * _FEWEST_DRAWS, "Use cross_validate.")
        return self._thinned(MAX_NUMBERS // terms)

    def _terms(self, first: np.ndarray) -> Iterator[np.ndarray]:
        for part in chunks(len(first), self._size, 200_000):
            consecutive = first[part][-1] - first[part][0] == part.stop - part.start - 1
            chosen: Any = slice(first[part][0], first[part][-1] + 1) if consecutive else first[part]
            yield self._log_likelihood(chosen)
