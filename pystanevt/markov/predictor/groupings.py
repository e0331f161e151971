"""Ways to group moves that a Markov model says are alike, with the words for a misfit in one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.settings import StateSettings

_MOST_SERIES_APART = 10
_THIRDS = ("first", "middle", "last")
_SEASONS = ("December to February", "March to May", "June to August", "September to November")

_Data = StateData[StateSettings]


@dataclass(frozen=True)
class Grouping:
    """Each move's place among the groups, or -1, and a phrase that says ``where`` each one is."""

    groups: np.ndarray
    where: Sequence[str]
    fault: str
    advice: str


def in_thirds(values: np.ndarray, fault: str, order: str, advice: str) -> Grouping:
    """Group the moves into thirds by some values, which ``order`` names."""
    ordered = np.sort(values)
    low, high = ordered[len(values) // 3], ordered[2 * len(values) // 3]
    thirds = (values > low).astype(int) + ((values >= high) & (values > low))
    where = [f"in the {third} third of the moves, in order of {order}" for third in _THIRDS]
    return Grouping(thirds, where, fault, advice)


def by_time(prepared: _Data, moves: Moves, begins: np.ndarray, *, panel: bool) -> list[Grouping]:
    """Group by the time, by the time since the series began, and by the season."""
    name, fault = prepared.settings.time, "The chances of moving change with time"
    times = np.asarray(prepared.rows[name].values)[moves.row] if name else moves.row
    advice = "Add {} to covariates=, or fit earlier and later rows separately."
    found = []
    if name or not panel:
        term = f"s({name})" if name else "the row's number"
        found.append(in_thirds(times, fault, name or "row", advice.format(term)))
    if panel:
        since = "the time since the series began"
        elapsed = in_thirds(_earlier_total(moves.gap, begins), fault, since, advice.format(since))
        if not (found and (elapsed.groups == found[0].groups).all()):
            found.append(elapsed)
    if times.dtype.kind == "M" and np.ptp(times) > np.timedelta64(548, "D"):
        found.append(
            Grouping(
                (times.astype("datetime64[M]").astype(int) + 1) % 12 // 3,
                [f"from {season}" for season in _SEASONS],
                "The chances of moving change with the season",
                f"Add s({name}, bs='cc', period='1 year') to covariates=.",
            )
        )
    return found


def by_past(prepared: _Data, moves: Moves, begins: np.ndarray) -> list[Grouping]:
    """Group by the state before the origin, and by whether that was the same state."""
    before = np.where(begins, -1, np.roll(moves.origin, 1))
    fault = "The next state depends on more than the present one"
    advice = (
        "Add the state before, or whatever tells unlike series apart, to covariates=. If states "
        "are often mistaken for each other, merge them."
    )
    after = [f"when the state before was {state!r}" for state in prepared.settings.states]
    spell = ("just after a change of state", "just after a stay")
    stayed = np.where(begins, -1, before == moves.origin)
    return [Grouping(before, after, fault, advice), Grouping(stayed, spell, fault, advice)]


def by_series(
    prepared: _Data, excess_changes: np.ndarray, series: np.ndarray, begins: np.ndarray
) -> Grouping:
    """Group by series or, if they are many, by how often each has so far changed state."""
    name, fault = prepared.settings.series, "The series differ from each other"
    advice = (
        f"Add what tells them apart to covariates=, or s({name}, bs='re') if that is not known."
    )
    if np.count_nonzero(starts := np.diff(series, prepend=-1)) <= _MOST_SERIES_APART:
        codes = series[starts > 0]
        where = [f"for {name} {label}" for label in prepared.rows[name].cat.categories[codes]]
        return Grouping(codes.searchsorted(series), where, fault, advice)
    # The latest move is left out, as its effect is the chain's memory.
    earlier = np.zeros(len(begins))
    earlier[1:] = _earlier_total(excess_changes, begins)[:-1]
    groups = np.where(begins | (np.abs(earlier) < 1e-6), -1, earlier > 0)
    pace = "in those that had so far changed state {} often than the rest"
    return Grouping(groups, [pace.format("less"), pace.format("more")], fault, advice)


def _earlier_total(values: np.ndarray, begins: np.ndarray) -> np.ndarray:
    """Return the sum of the values of the earlier moves in each move's series."""
    totals = values.cumsum() - values
    return totals - totals[begins][begins.cumsum() - 1]
