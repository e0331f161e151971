"""A formula, as its terms and its smooths."""

from dataclasses import dataclass

from pystanevt.formula.factors import Factor, columns_of
from pystanevt.formula.smooths.base import Smooth
from pystanevt.stored import stored

Term = tuple[Factor, ...]


@stored
@dataclass(frozen=True)
class Formula:
    """The terms and the smooths beside the intercept. A one-sided formula's response is empty."""

    response: str = ""
    terms: tuple[Term, ...] = ()
    smooths: tuple[Smooth, ...] = ()

    @property
    def factors(self) -> list[Factor]:
        """The factors of all terms, and those that the smooths read."""
        parts = [*self.terms, *(smooth.factors for smooth in self.smooths)]
        return [factor for part in parts for factor in part]

    @property
    def covariates(self) -> list[str]:
        """The columns that the terms read."""
        return columns_of(self.factors)

    @property
    def random_groups(self) -> set[str]:
        """The columns that only random effects read, in which new rows may have new levels."""
        groups = {smooth.group for smooth in self.smooths if smooth.group}
        others = Formula(terms=self.terms, smooths=tuple(s for s in self.smooths if not s.group))
        return groups - set(others.covariates)

    @property
    def term_names(self) -> list[str]:
        """The name of each term that is not a smooth."""
        return [":".join(factor.name for factor in term) for term in self.terms]

    def __str__(self) -> str:
        return " + ".join(["1", *self.term_names, *map(str, self.smooths)])


def covariates_of(*formulas: Formula) -> list[str]:
    """Return the columns that some formulas read, each once."""
    return columns_of(factor for formula in formulas for factor in formula.factors)
