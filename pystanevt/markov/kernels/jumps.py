"""Simulate a process in continuous time, jump by jump, and write down what would be seen."""

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.markov.data.intervals import by_depth
from pystanevt.markov.kernels.dynamics import Rates

_MOST_JUMPS = 100_000


def visits_and_entries(
    dynamics: Rates,
    rates: np.ndarray,
    origins: np.ndarray,
    gaps: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the ``interval``, the time ``elapsed`` in it, and the ``state`` of all that is seen.

    ``rates`` are ``(move, interval)``. An interval follows on from the one before, unless
    ``origins`` has a state for it. Each ``visit`` at an interval's end is seen, and each entry into
    a timed state. Nothing is seen after an absorbing state.
    """
    leaves, enters = dynamics.ends
    absorbing, states, parts = dynamics.modelled.sum(axis=1) == 0, origins.copy(), []

    def note(at: np.ndarray, elapsed: np.ndarray, *, visit: bool) -> None:
        parts.append({"interval": at, "elapsed": elapsed, "state": states[at], "visit": visit})

    for depth, level in enumerate(by_depth(origins >= 0)):
        if depth:
            states[level] = states[level - 1]
        at = living = level[~absorbing[states[level]]]
        elapsed = np.zeros(len(at))
        for _ in range(_MOST_JUMPS):
            own = (rates[:, at] * (leaves[:, None] == states[at])).cumsum(axis=0)
            with np.errstate(divide="ignore"):
                elapsed = elapsed + rng.standard_exponential(len(at)) / own[-1]
            if not (jumps := elapsed < gaps[at]).any():
                break
            at, elapsed, own = at[jumps], elapsed[jumps], own[:, jumps]
            states[at] = enters[np.sum(own <= rng.random(len(at)) * own[-1], axis=0)]
            timed = dynamics.timed[states[at]]
            note(at[timed], elapsed[timed], visit=False)
        else:
            raise InputError("These rates are too fast to simulate. State narrower priors.")
        at = living[~(absorbing & dynamics.timed)[states[living]]]
        note(at, gaps[at], visit=True)
    columns = {
        name: np.concatenate([np.broadcast_to(part[name], part["state"].shape) for part in parts])
        for name in parts[0]
    }
    return pd.DataFrame(columns)
