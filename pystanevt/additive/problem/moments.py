"""Reduce the rows, once, to the few matrices of docs/additive-derivation.md."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from pystanevt.chunks import chunks

_MOST_EXACT_GAPS = 24
_LOG_SPACING = 0.25
_STENCIL = np.arange(-2, 4)


@dataclass(frozen=True)
class Gaps:
    """The gaps that the density is worked out at, and each row's weights on them.

    A few distinct gaps are kept as they are. Many are replaced by a grid in the log gap, between
    whose points the density's terms are interpolated to about one part in 100,000.
    """

    sizes: np.ndarray
    odd: np.ndarray
    weights: "scipy.sparse.csr_array"  # (row, gap); empty where a series starts

    @classmethod
    def of(cls, steps: np.ndarray) -> Self:
        """Return the gaps for each row's steps since the one before."""
        rows = np.flatnonzero(np.isfinite(steps))
        sizes, which = np.unique(steps[rows], return_inverse=True)
        whole = (sizes == sizes.round()).all()
        odd, shares = whole & (sizes % 2 == 1), np.ones(len(rows))
        if len(sizes) > _MOST_EXACT_GAPS:
            below, offset = np.divmod(np.log(sizes) / _LOG_SPACING, 1)
            lagrange = scipy.interpolate.BarycentricInterpolator(_STENCIL, np.eye(6), rng=0)(offset)
            # A negative rho tells odd gaps from even ones, so each kind has its own grid.
            needed = 2 * (below[:, None] + _STENCIL) + odd[:, None]
            keys, nodes = np.unique(needed, return_inverse=True)
            rows, shares, which = rows.repeat(6), lagrange[which].ravel(), nodes[which].ravel()
            sizes, odd = np.exp(keys // 2 * _LOG_SPACING), keys % 2 == 1
        weights = scipy.sparse.csr_array((shares, (rows, which)), (len(steps), len(sizes)))
        weights.eliminate_zeros()
        return cls(sizes, odd, weights)

    def correlations(self, rho: np.ndarray) -> np.ndarray:
        """Return the correlation across each gap, ``(point, gap)``."""
        return np.abs(rho[:, None]) ** self.sizes * np.where(self.odd, np.sign(rho[:, None]), 1)

    def moment_weights(self, rho: np.ndarray) -> np.ndarray:
        """Return what each of `moments` counts for, ``(point, moment)``."""
        r = self.correlations(rho)
        t = (1 - r) / (1 + r)
        return np.hstack([np.ones((len(rho), 1)), 1 / t, t])


def moments(
    rows: Callable[[slice], np.ndarray], width: int, steps: np.ndarray, gaps: Gaps
) -> np.ndarray:
    """Return the ends, each gap's differences and each gap's sums, of ``rows`` read in chunks."""
    count = len(gaps.sizes)
    total = np.zeros((1 + 2 * count, width, width))
    starts = np.isinf(steps)
    ends = (1.0 * starts + np.roll(starts, -1)) / 2
    for part in chunks(len(steps), width, 200_000):
        z = rows(slice(max(part.start - 1, 0), part.stop))
        if part.start == 0:
            z = np.vstack([z[:1], z])
        outer = np.flatnonzero(ends[part])
        total[0] += (z[1:][outer].T * ends[part][outer]) @ z[1:][outer]
        weights = gaps.weights[part].tocsc()
        for first, pairs in ((1, z[1:] - z[:-1]), (1 + count, z[1:] + z[:-1])):
            for gap in np.flatnonzero(np.diff(weights.indptr)):
                entries = slice(*weights.indptr[gap : gap + 2])
                places, shares = weights.indices[entries], weights.data[entries]
                chosen = pairs if len(places) == len(pairs) else pairs[places]
                # A matrix times its own transpose takes half the time.
                scaled = chosen if (shares == 1).all() else chosen * shares[:, None]
                total[first + gap] += scaled.T @ chosen / 4
    return (total + total.swapaxes(1, 2)) / 2
