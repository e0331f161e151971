"""Stand a few weighted intervals in for many, so that a gradient costs the same for any number.

Among intervals with the same ends and the same levels of the factors, the log likelihood is a
smooth function of the gap and of the numeric covariates. By Caratheodory's theorem, as many
intervals as there are polynomials up to some degree, with positive weights, have the same sum of
every such polynomial as all of them. The caller checks that the degree is high enough.
"""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from pystanevt.chunks import chunks
from pystanevt.formula.covariates import distinct_rows
from pystanevt.markov.data.intervals import Intervals

_FEWEST_VALUES = 5  # a covariate with fewer is treated as a factor
_MOST_POLYNOMIALS = 300
_CLUSTERS = 4  # for each polynomial


def summarised(intervals: Intervals, patterns: pd.DataFrame, degree: int | None) -> Intervals:
    """Return intervals with nearly the same log likelihood; exactly, if there is no ``degree``.

    Those that are whole runs come first, in order of pattern, origin and gap.
    """
    alone = intervals.alone
    lone = intervals[alone & (intervals.weight > 0)]
    first, back = distinct_rows(pd.DataFrame({"gap": lone.gap}), lone.pattern, *_ends(lone))
    lone = replace(lone[first], weight=np.bincount(back, lone.weight, len(first)))
    if degree and len(lone):
        lone = _recombined(lone, patterns, degree)
    parts = lone[np.lexsort([lone.label, lone.gap, lone.origin, lone.pattern])], intervals[~alone]
    return Intervals.end_to_end(parts)


def _ends(intervals: Intervals) -> list[np.ndarray]:
    return [intervals.origin, intervals.label, intervals.entry]


def _recombined(lone: Intervals, patterns: pd.DataFrame, degree: int) -> Intervals:
    numeric = [n for n, x in patterns.select_dtypes(float).items() if x.nunique() >= _FEWEST_VALUES]
    levels = distinct_rows(patterns.drop(columns=numeric))[1][lone.pattern]
    # The log of a short gap adds only a constant to the log likelihood, so it needs no resolving.
    times, keys = np.log(lone.gap + np.median(lone.gap)), _ends(lone)
    points = patterns[numeric].to_numpy(float)[lone.pattern]
    if len(np.unique(lone.gap)) < _FEWEST_VALUES or lone.gap.dtype.kind == "i":
        keys.append(lone.gap)
    else:
        points = np.column_stack([points, times])
    count = math.comb(degree + points.shape[1], degree)
    if count > _MOST_POLYNOMIALS:
        return lone
    groups, weights = distinct_rows(pd.DataFrame({"levels": levels}), *keys)[1], lone.weight.copy()
    for members in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
        if len(members) > count:
            own = points[members] - points[members].min(axis=0)
            own = 2 * own / np.maximum(own.max(axis=0), 1e-300) - 1
            weights[members] = _few_weights(own, weights[members], degree, count)
    return replace(lone, weight=weights)[weights > 0]


def _few_weights(points: np.ndarray, weights: np.ndarray, degree: int, count: int) -> np.ndarray:
    """Return weights that keep the sums of the polynomials. About ``count`` are not zero."""
    for part in chunks(len(points), count, 2_000_000):  # each joins those kept so far
        places = np.flatnonzero(weights[: part.stop])
        table = _polynomials(points[places], degree)
        while True:  # weigh clusters against each other, and keep the members of the few needed
            starts = np.unique(np.arange(_CLUSTERS * count) * len(places) // (_CLUSTERS * count))
            sums = np.add.reduceat(table * weights[places], starts, axis=1)
            factors = scipy.optimize.nnls(sums, sums.sum(axis=1), maxiter=100 * count)[0]
            weights[places] *= factors.repeat(np.diff(starts, append=len(places)))
            if len(starts) == len(places):
                break
            table, places = table[:, weights[places] > 0], places[weights[places] > 0]
    return weights


def _polynomials(points: np.ndarray, degree: int) -> np.ndarray:
    """Return the products of Chebyshev polynomials up to a total degree: ``(product, point)``."""
    each = np.polynomial.chebyshev.chebvander(points.T, degree).swapaxes(1, 2)
    orders = itertools.product(range(degree + 1), repeat=len(each))
    wanted = np.array([order for order in orders if sum(order) <= degree])
    return np.prod([values[order] for values, order in zip(each, wanted.T, strict=True)], axis=0)
