"""Tests of whitened residuals. A fault must be clear of chance, and large enough to matter."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from pystanevt.additive.data import Record
from pystanevt.additive.errors.base import ErrorProcess
from pystanevt.additive.predictor.whitened import Whitened, error_autocorrelations
from pystanevt.formula.smooths.base import Basis

# The chances of a false alarm. Five kinds of check have the first, so they sum to under 2%.
# A slow part and differing slopes get more, as they spoil intervals most and are hardest to see.
_CHANCE, _CHANCE_OF_SLOW, _CHANCE_OF_SLOPES = 0.0015, 0.008, 0.004
_FEWEST_ROWS, _MOST_ROWS = 20, 20_000
# Each test for a slow part weighs about so many of the slowest cosines.
_COSINES = (4, 16, 64, 256, 1024)


@dataclass(frozen=True)
class Finding:
    """A check's statistic, its p-value if it has one, and its verdict in a sentence."""

    statistic: float
    p_value: float
    ok: bool
    finding: str

    @classmethod
    def of(cls, statistic: float, p_value: float, failed: bool, fine: str, fault: str) -> "Finding":
        """Return the finding, with the sentence that applies."""
        return cls(float(statistic), float(p_value), not failed, fault if failed else fine)


def autocorrelation(whitened: Whitened, series: np.ndarray, advice: str) -> Finding:
    """Make Ljung and Box's test of the first ten lags."""
    count = len(series)
    lags = min(max(count // 5, 1), 10)
    found, pairs = error_autocorrelations(whitened.values, whitened.absorbed, series, lags)
    score = count * (count + 2) * np.sum(found**2 / np.maximum(pairs, 1))
    p_value = scipy.special.chdtrc(max(np.count_nonzero(pairs), 1), score)
    worst = np.abs(found).argmax()
    return Finding.of(
        found[worst],
        p_value,
        p_value < _CHANCE and abs(found[worst]) > 0.05,
        f"No autocorrelation was found in the whitened residuals, up to lag {lags}.",
        f"The errors are not AR(1): whitened, they still have an autocorrelation of "
        f"{found[worst]:.2f} at lag {worst + 1}, so the intervals may be wrong. "
        + (advice or "Add a missing cycle or covariate, or average the data over longer steps."),
    )


def slow_variation(whitened: Whitened, series: np.ndarray, advice: str) -> Finding:
    """Test whether the slowest cosines hold too much of the variance, on a few time scales.

    The weights have the shape of the spectrum of a second, slower AR(1) process.
    """
    if whitened.freedom.sum() < _FEWEST_ROWS:
        return Finding(np.nan, np.nan, True, "There are too few rows to test for slow variation.")
    count = len(series)
    both = np.column_stack([whitened.values, whitened.absorbed])
    squares = scipy.fft.dct(both, norm="ortho", axis=0)[:_MOST_ROWS] ** 2
    expected = np.maximum(1 - squares[:, 1:].sum(axis=1), 1e-8)
    scales = np.array([scale for scale in _COSINES if scale <= max(count / 8, _COSINES[0])])
    weights = 1 / (1 + (np.arange(len(squares)) / scales[:, None]) ** 2)
    found = weights @ squares[:, 0] / whitened.variance
    first, second, third = (weights**power @ expected for power in (1, 2, 3))
    # Dividing by the variance centres the weights on their mean.
    mean = first / whitened.freedom.sum()
    second, third = second - mean * first, third - 3 * mean * second + 2 * mean**2 * first
    # Pearson's approximation is a shifted chi-square with the same three moments.
    third = np.maximum(third, 0.05 * second**1.5)
    freedom = second**3 / third**2
    scores = np.maximum(freedom + (found - first) * second / third, 0)
    p_values = scipy.special.chdtrc(freedom, scores)
    worst = p_values.argmin()
    ratio, p_value = found[worst] / first[worst], min(p_values[worst] * len(scales), 1)
    stretch = max(round(count / max(4 * scales[worst], 30)), 2)
    usual = (
        "Add the covariate or the cycle that is missing. If there is none, average each "
        f"{stretch} rows of a series, and fit those means."
    )
    if series[0] != series[-1]:
        usual = f'If the series differ in level, add s(..., bs="re") for them. {usual}'
    return Finding.of(
        ratio,
        p_value,
        p_value < _CHANCE_OF_SLOW and ratio > 1.25,
        "No slow variation was found in the whitened residuals. A weak slow part, or measurement "
        "noise in a short record, can escape this test and still make intervals too narrow.",
        f"The errors vary {ratio:.1f} times as much over long stretches as AR(1) errors would, "
        "as when they have a slow part or measurement noise, so the intervals of trends and "
        f"means are too narrow. {advice or usual}",
    )


def slopes(
    whitened: Whitened, columns: np.ndarray, groups: np.ndarray, names: tuple[str, str], tests: int
) -> Finding | None:
    """Test whether groups differ in slope. ``columns`` are ones and a covariate, both whitened.

    ``names`` are those of the groups and the covariate, and ``tests`` counts all such tests.
    """
    (ones, x), (group, along) = columns.T, names
    x = x - ones * (np.bincount(groups, ones * x) / np.bincount(groups, ones**2))[groups]
    sizes = np.bincount(groups, x**2)
    varies = sizes > 1e-9 * sizes.max()
    if varies.sum() < 2:
        return None
    by_group = scipy.sparse.csc_array((x, groups, np.arange(len(x) + 1)))
    squares = (by_group @ np.column_stack([whitened.values, whitened.absorbed]))[varies] ** 2
    explained, *absorbed = (1 / sizes[varies]) @ squares
    if (freedom := varies.sum() - sum(absorbed)) < 0.5:  # each has its own slope already
        return None
    ratio = explained / freedom / whitened.variance
    p_value = _f_test(explained, freedom, whitened.values @ whitened.values, whitened.freedom.sum())
    return Finding.of(
        ratio,
        p_value,
        p_value < _CHANCE_OF_SLOPES / tests and ratio > 1.25,
        f"No difference in the slope along {along} was found from one {group} to another.",
        f"The slope along {along} differs from one {group} to another, with {ratio:.1f} times "
        "the variance that the model allows, so the intervals of shared slopes are too narrow. "
        f"Fit each by itself, with pse.fit_many(..., by={group!r}) and only the terms that vary "
        f"within a {group}, and then treat their slopes as the data.",
    )


def tails(whitened: Whitened) -> Finding:
    """Test the skewness as D'Agostino does, and the kurtosis as Anscombe and Glynn do."""
    z, count = whitened.standardised, whitened.freedom.sum()
    z = (z - z.mean()) / z.std()
    skewness, kurtosis = np.mean(z * z * z), np.mean((z * z) ** 2)
    if count < _FEWEST_ROWS:
        return Finding(float(kurtosis), np.nan, True, "There are too few rows to test the tails.")
    lopsided = 2 * scipy.special.ndtr(-abs(_skewness_score(skewness, count)))
    p_value = min(2 * lopsided, 2 * scipy.special.ndtr(-_kurtosis_score(kurtosis, count)), 1)
    return Finding.of(
        kurtosis,
        p_value,
        p_value < _CHANCE and (kurtosis > 4 or abs(skewness) > 0.5),
        "No heavy tails or skew were found in the whitened residuals.",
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


def spread(whitened: Whitened, groups: np.ndarray, across: str, advice: str) -> Finding:
    """Make Bartlett's test of equal variances in groups, with Box's allowance for heavy tails."""
    # Each group is centred, since shrinkage leaves residuals that rise with the fitted values.
    counts = np.maximum(np.bincount(groups), 1)
    squares = (whitened.values - (np.bincount(groups, whitened.values) / counts)[groups]) ** 2
    freedom = np.minimum(np.bincount(groups, whitened.freedom), counts - 1)
    variances = np.maximum(np.bincount(groups, squares) / np.maximum(freedom, 1), 1e-300)
    used = freedom >= 2
    if used.sum() < 2:
        return Finding(np.nan, np.nan, True, f"The spread cannot be compared across {across}.")
    kurtosis = np.mean((squares / variances[groups])[used[groups]] ** 2)
    freedom, variances = freedom[used], variances[used]
    score = freedom @ np.log(freedom @ variances / freedom.sum() / variances)
    score /= 1 + (np.sum(1 / freedom) - 1 / freedom.sum()) / (3 * (len(freedom) - 1))
    p_value = scipy.special.chdtrc(len(freedom) - 1, max(score, 0) / max((kurtosis - 1) / 2, 1))
    ratio = np.sqrt(variances.max() / variances.min())
    return Finding.of(
        ratio,
        p_value,
        p_value < _CHANCE and ratio > 1.3,
        f"No difference in spread was found across {across}.",
        f"The spread varies {ratio:.1f}-fold across {across}, so prediction intervals are too "
        f"wide in some places and too narrow in others. {advice}",
    )


def basis_size(
    basis: Basis, record: Record, whitened: Whitened, errors: ErrorProcess, tests: int
) -> Finding | None:
    """Test whether a larger basis explains what this one left. ``tests`` counts the bases."""
    rows = np.arange(len(whitened.values))[basis.rows(record.frame)]
    if len(rows) > _MOST_ROWS:  # evenly spaced rows might all fall at one point of a cycle
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))
    if not (finer := basis.finer(record.frame, len(rows))):
        return None
    # To be whitened, each row needs those just before it.
    needed = np.unique(np.maximum(rows[:, None] - np.arange(errors.memory + 1), 0))
    frame = record.frame if len(needed) == len(record.frame) else record.frame.take(needed)
    columns = np.zeros((len(needed), 2 + basis.size + finer.size))
    line = basis.line(frame)
    columns[:, 0], columns[:, 1] = 1, line / (np.ptp(line) or 1)
    basis.fill(frame, columns[:, 2 : 2 + basis.size])
    finer.fill(frame, columns[:, 2 + basis.size :])
    both = errors.whiten(columns, record.steps[needed])[np.searchsorted(needed, rows)]
    y = whitened.values[rows]
    fits = []
    for x in (both[:, : 2 + basis.size], both):
        weights, _, rank, _ = np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-12)
        fits.append((np.sum((y - x @ weights) ** 2), int(rank)))
    (coarse, used), (fine, all_used) = fits
    p_value = _f_test(coarse - fine, all_used - used, y @ y, whitened.freedom[rows].sum())
    return Finding.of(
        1 - fine / coarse,
        p_value,
        p_value < _CHANCE / tests,
        f"No gain was found from a larger basis for {basis.name}.",
        f"The basis of {basis.name} is too small: a finer curve explains part of the residuals. "
        f"Try {basis.larger}.",
    )


def _f_test(explained: float, columns: float, total: float, freedom: float) -> float:
    """Return the p-value of a part of a ``total`` sum of squares."""
    left, spare = total - explained, freedom - columns
    if min(columns, spare, left, explained) <= 0:
        return 1.0
    return float(scipy.special.fdtrc(columns, spare, explained / columns / (left / spare)))


# SciPy has these two scores, but loading scipy.stats takes longer than a small fit.
def _skewness_score(skewness: float, n: float) -> float:
    y = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = np.sqrt(2 * (beta - 1)) - 1
    return np.arcsinh(y * np.sqrt((w - 1) / 2)) / np.sqrt(np.log(w) / 2)


def _kurtosis_score(kurtosis: float, n: float) -> float:
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    x = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    root = np.cbrt((1 - 2 / a) / max(1 + x * np.sqrt(2 / (a - 4)), 1e-9))
    return (1 - 2 / (9 * a) - root) / np.sqrt(2 / (9 * a))
