"""Quick checks that one matrix suits all times and series, and that the chain has no memory."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.data.settings import ChainSettings, StateSettings
from pystanevt.markov.predictor.contrasts import Departure, Strata, departures
from pystanevt.markov.predictor.groupings import Grouping, by_past, by_series, by_time

_FALSE_ALARMS = 0.015  # shared among the checks
# Of a longer record, so many evenly spaced stretches are checked.
_STRETCHES, _STRETCH = 20, 2_500
_MOST_ROUNDING = 0.05

_Data = StateData[StateSettings]


class _Counts(Protocol):
    def contrast(self, groups: np.ndarray, count: int) -> np.ndarray: ...


def misfits(prepared: ChainData) -> list[str]:
    """Return a sentence for each way in which the moves depart from one Markov chain."""
    found = coarse_rounding(prepared)
    if prepared.unchecked:
        return found
    places = evenly_spaced(len(prepared.moves))
    moves = prepared.moves if len(places) == len(prepared.moves) else prepared.moves[places]
    series = prepared.calendar.codes(prepared.rows)[moves.row]
    begins = np.ones(len(moves), bool)
    begins[1:] = (series[1:] != series[:-1]) | (places[1:] != places[:-1] + 1)
    strata, panel = Strata(moves, len(prepared.settings.states)), series[0] != series[-1]
    groupings = [*by_time(prepared, moves, begins, panel=panel), *by_past(prepared, moves, begins)]
    if panel:
        groupings.append(by_series(prepared, strata.excess_changes(), series, begins))
    return found + sentences(prepared, [(strata, groupings)])


def evenly_spaced(count: int) -> np.ndarray:
    """Return the places of the moves that are checked."""
    if count <= _STRETCHES * _STRETCH:
        return np.arange(count)
    firsts = np.linspace(0, count - _STRETCH, _STRETCHES).astype(int)
    return (firsts[:, None] + np.arange(_STRETCH)).ravel()


def sentences(prepared: _Data, checks: Sequence[tuple[_Counts, list[Grouping]]]) -> list[str]:
    """Compare some counts within each of their groupings, and put the departures into words."""
    every = [grouping for _, own in checks for grouping in own]
    contrast = np.concatenate([_contrast(counts, own) for counts, own in checks], axis=2)
    owners = np.arange(len(every)).repeat([len(grouping.where) for grouping in every])
    phrases = [phrase for grouping in every for phrase in grouping.where]
    found, said = departures(contrast, owners, _FALSE_ALARMS / len(every)), dict[str, str]()
    for departure in found:
        # One fault echoes in the other checks, which would then name the wrong cause.
        if departure.evidence >= found[0].evidence / 2:
            grouping = every[departure.check]
            seen = f"{phrases[departure.group]}, {_counted(prepared, departure)}"
            said.setdefault(grouping.fault, f"{grouping.fault}: {seen}. {grouping.advice}")
    return list(said.values())


def _contrast(counts: _Counts, groupings: list[Grouping]) -> np.ndarray:
    offsets = np.cumsum([0, *(len(grouping.where) for grouping in groupings)])
    groups = np.array([grouping.groups for grouping in groupings])
    return counts.contrast(
        np.where(groups < 0, offsets[-1], groups + offsets[:-1, None]), offsets[-1]
    )


def _counted(prepared: _Data, departure: Departure) -> str:
    moves, states = "changes of state", prepared.settings.states
    if departure.origin is not None and departure.destination is not None:
        origin, destination = states[departure.origin], states[departure.destination]
        moves = f"moves from {origin!r} to {destination!r}"
        if origin == destination:
            moves = f"stays in {origin!r}"
    return (
        f"there are {departure.observed:,.0f} {moves} where the model would give about "
        f"{departure.expected:,.{int(departure.expected < 10)}f}"
    )


def coarse_rounding(prepared: _Data) -> list[str]:
    """Find a stated step so long that rounding to it stretches or shrinks every time."""
    moves, rows = prepared.moves, prepared.rows
    settings = prepared.settings
    if not (isinstance(settings, ChainSettings) and settings.round_times and len(moves)):
        return []
    if prepared.of_pairs:
        total = moves.count @ rows["gap"].to_numpy()[moves.row]
    else:
        seen = prepared.calendar.arrange(rows).keep(rows[settings.state].notna().to_numpy())
        total = seen.gaps[np.isin(seen.order, moves.row)].sum()
    change = moves.count @ moves.gap * prepared.clock.step / total - 1
    if abs(change) <= _MOST_ROUNDING:
        return []
    return [
        f"Rounding the gaps to whole steps changes the total follow-up by {change:+.0%}, and the "
        "fitted times with it. Leave step= out, so that a short enough one is chosen."
    ]
