"""Tests of whitened residuals. A fault must be clear of chance, and large enough to matter."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from pystanevt.additive.data import Record
from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.formula.smooths.base import Basis

_CHANCE = 0.005
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Finding:
    """A check's statistic, its p-value if it has one, and its verdict in a sentence."""

    statistic: float
    p_value: float
    ok: bool
    finding: str

    @classmethod
    def of(cls, statistic: float, p_value: float, large: bool, fine: str, fault: str) -> "Finding":
        """Return the finding; without a p-value, size alone decides."""
        failed = bool(large and not p_value >= _CHANCE)
        return cls(float(statistic), float(p_value), not failed, fault if failed else fine)


def autocorrelations(
    values: np.ndarray, series: np.ndarray, lags: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlation ``(lag, ...)`` of rows so far apart in a series, and the pairs."""
    centred = values - values.mean(axis=0)
    found, pairs = [], []
    for lag in range(1, lags + 1):
        same = series[lag:] == series[:-lag]
        later = centred[lag:] if same.all() else (centred[lag:].T * same).T
        found.append(np.einsum("i...,i...->...", later, centred[:-lag]))
        pairs.append(same.sum())
    return np.array(found) / np.einsum("i...,i...->...", centred, centred), np.array(pairs)


def autocorrelation(whitened: np.ndarray, series: np.ndarray) -> Finding:
    """Make Ljung and Box's test of the first ten lags."""
    count = len(whitened)
    found, pairs = autocorrelations(whitened, series, int(np.clip(count // 5, 1, 10)))
    score = count * (count + 2) * np.sum(found**2 / np.maximum(pairs, 1))
    worst = np.abs(found).argmax()
    return Finding.of(
        found[worst],
        scipy.special.chdtrc(max(np.count_nonzero(pairs), 1), score),
        abs(found[worst]) > 0.05,
        "No autocorrelation is left in the whitened residuals.",
        f"The errors are not AR(1): whitened, they still have an autocorrelation of "
        f"{found[worst]:.2f} at lag {worst + 1}, so the intervals may be wrong. Add a missing "
        "cycle or covariate, or average the data over longer steps.",
    )


def tails(whitened: np.ndarray) -> Finding:
    """Make D'Agostino and Pearson's test of skewness and kurtosis, which needs 20 values."""
    z = (whitened - whitened.mean()) / whitened.std()
    skewness, kurtosis = np.mean(z * z * z), np.mean((z * z) ** 2)
    p_value = scipy.stats.normaltest(z).pvalue if len(z) >= 20 else 1.0
    return Finding.of(
        kurtosis,
        p_value,
        kurtosis > 4 or abs(skewness) > 0.5,
        "The whitened residuals show no heavy tails or skew.",
        f"The errors are heavy-tailed or skewed (kurtosis {kurtosis:.1f} and skewness "
        f"{skewness:.1f}, where normal ones have 3 and 0), so extreme predictions are unreliable. "
        "Look for outliers, or transform the response.",
    )


def spread_by(whitened: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    """Return each group's count and sd, with the range that chance allows it 95% of the time."""
    counts = np.bincount(groups)
    present = np.flatnonzero(counts)
    sd = np.sqrt(np.bincount(groups, whitened**2)[present] / counts[present])
    counts = counts[present]
    ratios = scipy.special.chdtri(counts, [[0.975], [0.025]]) / counts
    lower, upper = np.sqrt(ratios * np.mean(whitened**2))
    return pd.DataFrame({"n": counts, "sd": sd, "lower": lower, "upper": upper}, index=present)


def spread(whitened: np.ndarray, groups: np.ndarray, across: str, advice: str) -> Finding:
    """Make Levene's test that the residuals are as large in each group."""
    table, sizes = spread_by(whitened, groups), np.abs(whitened)
    counts, spare = table["n"].to_numpy(), len(sizes) - len(table)
    means = np.bincount(groups, sizes)[table.index] / counts
    explained = counts @ (means - sizes.mean()) ** 2
    ratio = table["sd"].max() / max(table["sd"].min(), 1e-300)
    return Finding.of(
        ratio,
        _f_test(explained, len(table) - 1, len(sizes) * sizes.var() - explained, spare),
        ratio > 1.3,
        f"The spread is the same across {across}.",
        f"The spread varies {ratio:.1f}-fold across {across}, so prediction intervals are too "
        f"wide in some places and too narrow in others. {advice}",
    )


def record_length(time: float, record: Record) -> Finding:
    """Compare a correlation time, in steps, with the record's length."""
    # Each series is worth one independent value, however short it is.
    count = np.isinf(record.steps).sum() - 1 + record.gaps.sum() / max(time, 1)
    return Finding.of(
        count,
        np.nan,
        count < 10 and time > 1,
        "The record is many correlation times long.",
        f"The record is only {count:.1f} correlation times long, so the mean can hardly be told "
        "from the errors, and the results lean on the priors.",
    )


def basis_size(
    basis: Basis, record: Record, whitened: np.ndarray, errors: ErrorProcess
) -> Finding | None:
    """Test whether a larger basis explains what this one left in the residuals."""
    rows = np.arange(len(whitened))[basis.rows(record.frame)]
    if len(rows) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    if not (finer := basis.finer(record.frame, len(rows))):
        return None
    # To be whitened, each row needs those just before it.
    needed = np.unique(np.maximum(rows[:, None] - np.arange(errors.memory + 1), 0))
    frame, columns = record.frame.take(needed), np.zeros((len(needed), 2 + basis.size + finer.size))
    line = basis.line(frame)
    columns[:, 0], columns[:, 1] = 1, line / (np.ptp(line) or 1)
    basis.fill(frame, columns[:, 2 : 2 + basis.size])
    finer.fill(frame, columns[:, 2 + basis.size :])
    both = errors.whiten(columns, record.steps[needed])[np.searchsorted(needed, rows)]
    y = whitened[rows]
    fits = []
    for x in (both[:, : 2 + basis.size], both):
        weights, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-12)
        fits.append((np.sum((y - x @ weights) ** 2), int(rank)))
    (coarse, used), (fine, all_used) = fits
    return Finding.of(
        1 - fine / coarse,
        _f_test(coarse - fine, all_used - used, fine, len(y) - all_used),
        True,
        f"A larger basis would add nothing to {basis.name}.",
        f"The basis of {basis.name} is too small: a finer curve explains part of the residuals. "
        f"Try {basis.larger}.",
    )


def _f_test(explained: float, columns: int, left: float, spare: int) -> float:
    if min(columns, spare, left, explained) <= 0:
        return 1.0
    return float(scipy.special.fdtrc(columns, spare, explained / columns / (left / spare)))
