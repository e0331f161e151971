"""Find the terms of a formula with which the sizes of the residuals vary."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import scipy

from pystanevt.formula.factors import Factor, columns_of
from pystanevt.formula.terms import Formula
from pystanevt.inputs.columns import label_codes
from pystanevt.inputs.options import listing


@dataclass(frozen=True)
class Pattern:
    """One way in which a scale might vary: ``terms`` for a formula, and ``columns`` like them."""

    name: str
    terms: list[str] = field(default_factory=list)
    columns: list[np.ndarray] = field(default_factory=list)

    def chance(self, sizes: np.ndarray) -> float:
        """Return the chance that shuffled sizes would follow the columns so closely."""
        columns, sizes = np.column_stack(self.columns), sizes - sizes.mean()
        columns = (columns - columns.mean(axis=0)) / np.maximum(np.ptp(columns, axis=0), 1e-9)
        slopes, _, rank, _ = np.linalg.lstsq(columns, sizes, rcond=1e-6)
        if not rank or not sizes.any():
            return 1.0
        explained = sizes @ columns @ slopes / (sizes @ sizes)
        return float(scipy.special.chdtrc(rank, (len(sizes) - 1) * max(explained, 0)))


def patterns_of(formulas: Iterable[Formula], rows: pd.DataFrame) -> list[Pattern]:
    """Return a pattern for each covariate, and another for its cycles."""
    found: dict[str, Pattern] = {}

    def add(factor: Factor, term: str, columns: list[np.ndarray], *, cyclic: bool) -> None:
        name = ("the cycle of " if cyclic else "") + listing(columns_of([factor]))
        pattern = found.setdefault(name, Pattern(name))
        if term not in pattern.terms:
            pattern.terms.append(term)
        pattern.columns.extend(columns)

    for formula in formulas:
        for factor in (factor for term in formula.terms for factor in term):
            wave = factor.source.startswith(("sin(", "cos("))
            add(factor, factor.name, _columns(factor, rows), cyclic=wave)
        for smooth in formula.smooths:
            for factor in smooth.factors:
                columns = _columns(factor, rows, bends=True, period=smooth.period)
                cyclic = bool(smooth.period) and not _is_label(factor, rows)
                add(factor, str(smooth), columns, cyclic=cyclic)
    return list(found.values())


def _is_label(factor: Factor, rows: pd.DataFrame) -> bool:
    return bool(factor.column and rows[factor.column].dtype == "category")


def _columns(
    factor: Factor, rows: pd.DataFrame, *, bends: bool = False, period: float | None = None
) -> list[np.ndarray]:
    """Return a few columns that stand for a term, since each one more weakens the test."""
    if factor.column and _is_label(factor, rows):
        codes = label_codes(rows[factor.column])
        return [1.0 * (codes == code) for code in np.unique(codes)]
    x = factor.evaluate(rows)
    if period:
        return [np.sin(2 * np.pi * x / period), np.cos(2 * np.pi * x / period)]
    return [x, (x - x.mean()) ** 2] if bends else [x]
