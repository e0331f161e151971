"""Chains of format 1."""

from dataclasses import replace
from typing import Any

import pandas as pd

from pystanevt.inputs.clock import Clock
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import pair_moves, sequence_moves
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.models.chain import MarkovChain
from pystanevt.priors import Priors

# The arguments that a file may lack, with the values that keep its answers.
ARGUMENTS: dict[str, Any] = {
    **dict.fromkeys(["count", "changes_until", "covariates"]),
    "effects": "each",
    "effect_prior": Priors(None),
}


def prepared(model: MarkovChain, rows: pd.DataFrame, state: dict[str, Any]) -> ChainData:
    """Return the prepared data. A model that states no prior is given the uniform one it had."""
    stated = model.prior is not None
    if not stated:
        vars(model)["prior"] = 1.0
    settings, clock = replace(model.settings, prior_stated=stated), Clock(**state["clock"])
    if settings.holds_pairs(rows):
        return ChainData(settings, rows, clock, pair_moves(settings, clock, rows).complete())
    calendar = Calendar(model.time, model.series, clock)
    moves = sequence_moves(settings, calendar, rows, calendar.arrange(rows))
    return ChainData(settings, rows, clock, moves)
