"""Powers of transition matrices, built by halving so that a long gap costs few products."""

from collections.abc import Iterable

import numpy as np


def plan(gaps: Iterable[int]) -> dict[int, tuple[int, int]]:
    """Return every power above 1 that the gaps need, rising, each as a sum of two lower ones."""
    parts: dict[int, tuple[int, int]] = {}
    known = {0, 1}

    def need(power: int) -> None:
        if power not in known:
            # One product will do where the gaps are dense.
            first = power - 1 if power - 1 in known else power // 2
            need(first)
            need(power - first)
            parts[power] = first, power - first
            known.add(power)

    for gap in sorted(set(map(int, gaps))):
        need(gap)
    return dict(sorted(parts.items()))


def powers(matrices: np.ndarray, gaps: Iterable[int]) -> dict[int, np.ndarray]:
    """Return the powers of ``(..., K, K)`` matrices for the gaps, and those built on the way."""
    identity = np.eye(matrices.shape[-1], dtype=matrices.dtype)
    built = {0: np.broadcast_to(identity, matrices.shape), 1: matrices}
    for power, (first, second) in plan(gaps).items():
        built[power] = built[first] @ built[second]
    return built


def possible(
    allowed: np.ndarray, origin: np.ndarray, destination: np.ndarray, gap: np.ndarray
) -> np.ndarray:
    """Say of each move whether some path of allowed steps makes it in exactly its gap."""
    if allowed.all() or not len(gap):
        return np.ones(len(gap), bool)
    gaps, which = np.unique(gap, return_inverse=True)
    paths = powers(allowed, gaps)
    return np.stack([paths[gap] for gap in gaps])[which, origin, destination]
