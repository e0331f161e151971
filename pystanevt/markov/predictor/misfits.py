"""Quick checks that one matrix suits all times and series, and that the chain has no memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.predictor.contrasts import Departure, Strata, departures

_FALSE_ALARMS = 0.015  # shared among the checks
# Of a longer record, so many evenly spaced stretches are checked.
_STRETCHES, _STRETCH = 20, 2_500
_MOST_SERIES_APART = 10
_MOST_ROUNDING = 0.05
_THIRDS = ("first", "middle", "last")
_SEASONS = ("December to February", "March to May", "June to August", "September to November")
_COMPARE = "and compare the fits with difference()"


@dataclass(frozen=True)
class Grouping:
    """Each move's place among ``count`` groups, or -1, and the words for a misfit in one."""

    groups: np.ndarray
    count: int
    fault: str
    where: Callable[[int], str]
    advice: str


def misfits(prepared: ChainData) -> list[str]:
    """Return a sentence for each way in which the moves depart from one Markov chain."""
    found = _coarse_rounding(prepared)
    moves, settings = prepared.moves, prepared.settings
    if prepared.unchecked:
        return found
    places = np.arange(len(moves))
    if len(moves) > _STRETCHES * _STRETCH:
        firsts = np.linspace(0, len(moves) - _STRETCH, _STRETCHES).astype(int)
        places = (firsts[:, None] + np.arange(_STRETCH)).ravel()
        moves = moves[places]
    series = prepared.calendar.codes(prepared.rows)[moves.row]
    begins = np.ones(len(moves), bool)
    begins[1:] = (series[1:] != series[:-1]) | (places[1:] != places[:-1] + 1)
    strata, panel = Strata(moves, len(settings.states)), series[0] != series[-1]
    groupings = [
        *_by_time(prepared, moves, begins, panel=panel),
        *_by_past(prepared, moves, begins),
    ]
    if panel:
        groupings.append(_by_series(prepared, strata, series, begins))
    return found + _sentences(prepared, strata, groupings)


def _sentences(prepared: ChainData, strata: Strata, groupings: list[Grouping]) -> list[str]:
    counts = [grouping.count for grouping in groupings]
    offsets, checks = np.cumsum([0, *counts]), np.arange(len(counts)).repeat(counts)
    groups = np.array([grouping.groups for grouping in groupings])
    groups = np.where(groups < 0, len(checks), groups + offsets[:-1, None])
    found = departures(strata.contrast(groups, len(checks)), checks, _FALSE_ALARMS / len(counts))
    sentences: dict[str, str] = {}
    for departure in found:
        # One fault echoes in the other checks, which would then name the wrong cause.
        if departure.evidence >= found[0].evidence / 2:
            grouping = groupings[departure.check]
            where = grouping.where(departure.group - offsets[departure.check])
            sentence = f"{grouping.fault}: {where}, {_counted(prepared, departure)}."
            sentences.setdefault(grouping.fault, f"{sentence} {grouping.advice}")
    return list(sentences.values())


def _by_time(
    prepared: ChainData, moves: Moves, begins: np.ndarray, *, panel: bool
) -> list[Grouping]:
    name, fault = prepared.settings.time, "The chances of moving change with time"
    times = np.asarray(prepared.rows[name].values)[moves.row] if name else moves.row
    advice = f"Fit earlier and later rows separately, {_COMPARE}."
    found, thirds = [], _thirds(times)
    if name or not panel:
        where = f"in the {{}} third of the moves, in order of {name or 'row'}"
        found.append(Grouping(thirds, 3, fault, lambda k: where.format(_THIRDS[k]), advice))
    if panel:
        elapsed = _thirds(_earlier_total(moves.gap, begins))
        if not (found and (elapsed == thirds).all()):
            since = "in the {} third of the moves, in order of the time since the series began"
            found.append(Grouping(elapsed, 3, fault, lambda k: since.format(_THIRDS[k]), advice))
    if times.dtype.kind == "M" and np.ptp(times) > np.timedelta64(548, "D"):
        found.append(
            Grouping(
                (times.astype("datetime64[M]").astype(int) + 1) % 12 // 3,
                4,
                "The chances of moving change with the season",
                lambda k: f"from {_SEASONS[k]}",
                "Fit each season separately, with its years as series=, " + _COMPARE + ".",
            )
        )
    return found


def _by_past(prepared: ChainData, moves: Moves, begins: np.ndarray) -> list[Grouping]:
    """Group by the state before the origin, and by whether that was the same state."""
    states, before = prepared.settings.states, np.empty_like(moves.origin)
    before[1:] = moves.origin[:-1]
    before[begins] = -1
    fault = "The next state depends on more than the present one"
    advice = (
        "Add states that remember the past, such as each pair of successive states, or fit "
        "unlike groups of series separately."
    )
    after = "when the state before was {!r}"
    spell = ("just after a change of state", "just after a stay")
    stayed = np.where(begins, -1, before == moves.origin)
    return [
        Grouping(before, len(states), fault, lambda k: after.format(states[k]), advice),
        Grouping(stayed, len(spell), fault, spell.__getitem__, advice),
    ]


def _by_series(
    prepared: ChainData, strata: Strata, series: np.ndarray, begins: np.ndarray
) -> Grouping:
    """Group by series or, if they are many, by how often each has so far changed state."""
    fault = "The series differ from each other"
    advice = f"Fit unlike groups of series separately, {_COMPARE}."
    if np.count_nonzero(starts := np.diff(series, prepend=-1)) <= _MOST_SERIES_APART:
        name, codes = prepared.settings.series, series[starts > 0]

        def where(group: int) -> str:
            return f"for {name} {prepared.rows[name].cat.categories[codes[group]]}"

        return Grouping(codes.searchsorted(series), len(codes), fault, where, advice)
    # The latest move is left out, as its effect is the chain's memory.
    earlier = np.zeros(len(begins))
    earlier[1:] = _earlier_total(strata.excess_changes(), begins)[:-1]
    groups = np.where(begins | (np.abs(earlier) < 1e-6), -1, earlier > 0)
    pace = "in those that had so far changed state {} often than the rest"
    return Grouping(groups, 2, fault, lambda k: pace.format("more" if k else "less"), advice)


def _thirds(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    low, high = ordered[len(values) // 3], ordered[2 * len(values) // 3]
    return (values > low).astype(int) + ((values >= high) & (values > low))


def _earlier_total(values: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """Return the sum of the values of the earlier moves in each move's series."""
    totals = values.cumsum() - values
    return totals - totals[begins][begins.cumsum() - 1]


def _counted(prepared: ChainData, departure: Departure) -> str:
    moves, states = "changes of state", prepared.settings.states
    if departure.origin is not None and departure.destination is not None:
        origin, destination = states[departure.origin], states[departure.destination]
        moves = f"moves from {origin!r} to {destination!r}"
        if origin == destination:
            moves = f"stays in {origin!r}"
    return (
        f"there are {departure.observed:,.0f} {moves} where one chain would give about "
        f"{departure.expected:,.{int(departure.expected < 10)}f}"
    )


def _coarse_rounding(prepared: ChainData) -> list[str]:
    """Find a stated step so long that rounding to it stretches or shrinks every time."""
    moves, rows = prepared.moves, prepared.rows
    if not (prepared.settings.round_times and len(moves)):
        return []
    if prepared.of_pairs:
        total = moves.count @ rows["gap"].to_numpy()[moves.row]
    else:
        seen = prepared.calendar.arrange(rows).keep(
            rows[prepared.settings.state].notna().to_numpy()
        )
        total = seen.gaps[~seen.starts].sum()
    change = moves.count @ moves.gap * prepared.clock.step / total - 1
    if abs(change) <= _MOST_ROUNDING:
        return []
    return [
        f"Rounding the gaps to whole steps changes the total follow-up by {change:+.0%}, and the "
        "fitted times with it. Leave step= out, so that a short enough one is chosen."
    ]
