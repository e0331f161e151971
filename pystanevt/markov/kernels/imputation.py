"""Fill the gaps of observed moves with paths of single steps, given a transition matrix."""

import numpy as np

from pystanevt.chunks import chunks
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.kernels.powers import plan, powers


def imputed_counts(matrices: np.ndarray, moves: Moves, rng: np.random.Generator) -> np.ndarray:
    """Return the single steps ``(draw, K, K)`` of one random path for each tallied move."""
    each = 2 * (len(plan(moves.gap)) + matrices.shape[-1]) * matrices[0].size
    parts = chunks(len(matrices), each, 8_000_000)
    return np.concatenate([_impute(matrices[part], moves, rng) for part in parts])


def _impute(matrices: np.ndarray, moves: Moves, rng: np.random.Generator) -> np.ndarray:
    built = powers(matrices, moves.gap)
    counts = {power: np.zeros(matrices.shape, np.int64) for power in built}
    for at, gap in enumerate(moves.gap):
        counts[gap][:, moves.origin[at], moves.destination[at]] = moves.count[at]
    # Split the longest moves at a middle state, then the halves, and so on down to single steps.
    for power, (first, second) in reversed(plan(moves.gap).items()):
        draw, origin, destination = np.nonzero(counts[power])
        weights = built[first][draw, origin] * built[second][draw, :, destination] + 1e-320
        shares = weights / weights.sum(axis=1, keepdims=True)
        split = rng.multinomial(counts[power][draw, origin, destination], shares)
        move, middle = np.nonzero(split)
        np.add.at(counts[first], (draw[move], origin[move], middle), split[move, middle])
        np.add.at(counts[second], (draw[move], middle, destination[move]), split[move, middle])
    return counts[1]
