"""Cut rows into training and test sets."""

from dataclasses import dataclass

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inputs.layout import Layout

_FOLDS, _MOST_SERIES_FOLDS = 10, 20


@dataclass(frozen=True)
class Fold:
    """Masks of the rows to fit and to score; in forward chaining, each row's steps ahead."""

    train: np.ndarray
    test: np.ndarray
    ahead: np.ndarray | None = None


def k_fold(layout: Layout, count: int | None, rng: np.random.Generator) -> list[Fold]:
    """Hold out independent blocks at random, and serial rows in stretches of time."""
    if layout.blocks is None:
        times = np.unique(np.asarray(layout.times), return_inverse=True)[1]
        return _each(times * (count or _FOLDS) // (times.max() + 1))
    blocks = np.unique(layout.blocks, return_inverse=True)[1]
    return _each(rng.permutation(blocks.max() + 1)[blocks] % (count or _FOLDS))


def by_series(layout: Layout, count: int | None, rng: np.random.Generator) -> list[Fold]:
    """Hold out each series; if there are more of them than folds, in random groups."""
    if not layout.series.any():
        raise InputError(
            "Leaving out a series needs a model with series=, and two or more of them."
        )
    series = layout.series
    return _each(rng.permutation(series.max() + 1)[series] % (count or _MOST_SERIES_FOLDS))


def forward(layout: Layout, count: int | None, horizon: int, initial: float) -> list[Fold]:
    """Fit to all up to each of some evenly spaced times, and score the next steps."""
    if (times := layout.times) is None:
        raise InputError("Forward chaining needs the column of times: name it with time=.")
    seen = np.unique(times[~np.isnan(layout.y) & ~np.isnan(times)])
    origins = seen[max(int(initial * len(seen)) - 1, 0) :]
    following = np.append(seen, np.inf)[np.searchsorted(seen, origins, "right")]
    roomy = (origins <= seen[-1] - horizon + 0.01) & (following - origins <= horizon + 0.01)
    if not len(origins := origins[roomy]):
        raise InputError(
            f"The record leaves no room for a horizon of {horizon} steps. Change it, or lower "
            "initial."
        )
    places = np.linspace(len(origins) - 1, 0, count or _FOLDS).round().astype(int)
    chosen = origins[np.unique(places)]
    aheads = (np.ceil(times - origin - 0.01) for origin in chosen)
    return [Fold(ahead <= 0, (ahead > 0) & (ahead <= horizon), ahead) for ahead in aheads]


def _each(labels: np.ndarray) -> list[Fold]:
    return [Fold(labels != label, labels == label) for label in np.unique(labels)]
