"""Choose the step to which irregular gaps are rounded."""

from dataclasses import replace

import numpy as np

from pystanevt.inputs.clock import Clock

_MOST_NET_CHANGE = 0.01
# A long step can keep the total by luck, when errors of both signs cancel.
_MOST_GROSS_CHANGE = 0.04


def with_short_step(clock: Clock, gaps: np.ndarray, counts: np.ndarray) -> Clock:
    """Halve the clock's step until rounding the gaps hardly changes the follow-up."""
    total = counts @ gaps
    while total:
        errors = np.maximum((gaps / clock.step).round(), 1) * clock.step - gaps
        net, gross = abs(counts @ errors) / total, counts @ np.abs(errors) / total
        if net < _MOST_NET_CHANGE and gross < _MOST_GROSS_CHANGE:
            break
        clock = replace(clock, step=clock.step / 2)
    return clock
