"""Chains of format 1."""

from typing import Any

import pandas as pd

from pystanevt.inputs.clock import Clock
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import pair_moves, sequence_moves
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.models import MarkovChain

# The arguments that a file may lack, with the values that keep its answers.
ARGUMENTS: dict[str, Any] = {}


def prepared(model: MarkovChain, rows: pd.DataFrame, state: dict[str, Any]) -> ChainData:
    """Return the prepared data."""
    settings, clock = model.settings, Clock(**state["clock"])
    if settings.holds_pairs(rows):
        return ChainData(settings, rows, clock, pair_moves(settings, clock, rows).complete())
    calendar = Calendar(model.time, model.series, clock)
    moves = sequence_moves(settings, calendar, rows, calendar.arrange(rows))
    return ChainData(settings, rows, clock, moves)
