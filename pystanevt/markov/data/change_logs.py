"""Logs that have a row only when the state changes: notice them, and fill in their stays."""

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import column, has_column, label_codes
from pystanevt.inputs.timeline import Calendar
from pystanevt.markov.data.moves import Moves
from pystanevt.markov.data.settings import ChainSettings

_FEWEST_MOVES, _FEWEST_STAYS_BY_CHANCE = 10, 5


def lacks_stays(settings: ChainSettings, moves: Moves, last: np.ndarray) -> bool:
    """Say whether stays are allowed, yet too absent for chance.

    ``last`` marks each series' last move, where a log may repeat the state to close the record.
    """
    stays, allowed = moves.origin == moves.destination, settings.concentration > 0
    may_stay = allowed.diagonal() & (allowed.sum(axis=1) > 1)
    telling = may_stay[moves.origin]
    if (stays & telling & ~last).any():
        return False
    moves = moves[telling & ~last if (stays & telling).any() else telling]
    if (total := moves.count.sum()) < _FEWEST_MOVES:
        return False
    arrivals = np.bincount(moves.destination, moves.count, len(allowed))
    by_chance = moves.count @ arrivals[moves.origin] / total
    return bool(by_chance >= _FEWEST_STAYS_BY_CHANCE or np.ptp(moves.gap))


def undeclared_log(*, dated: bool) -> InputError:
    """Return the refusal of moves that lack stays. Only ``dated`` rows can be filled in."""
    declare = (
        "If each row is the time at which a state began, give changes_until= the time at which "
        "observation ended, or the name of a column that holds it for each series. "
    )
    return InputError(
        "The state changes from each observation to the next, as in a log of changes, so the "
        f"chance of staying would come out near zero. {declare if dated else ''}"
        "If only the order of the states matters, forbid staying with "
        "forbidden=[(s, s) for s in states]. If stays would have been recorded, and there were "
        "none, pass changes_until=False."
    )


def with_closing_rows(
    settings: ChainSettings, calendar: Calendar, rows: pd.DataFrame, data: pd.DataFrame
) -> pd.DataFrame:
    """Return the clean rows of a log, and each series' last state again when its record ends.

    Without that last, unfinished spell, the spells would seem too short.
    """
    until, time = settings.changes_until, str(settings.time)
    if isinstance(until, str) and has_column(data, until):
        given = column(data, until)
    else:
        given = pd.Series([until] * len(rows), name="changes_until")
    ends = pd.Series(calendar.clock.clean(given)).groupby(calendar.codes(rows)).transform("max")
    timeline = calendar.arrange(rows)
    last = timeline.order[np.roll(timeline.starts, -1)]
    states = label_codes(rows[settings.state])[last]
    last = last[(states >= 0) & ~settings.absorbing[states]]
    final = rows.iloc[last]
    closing = final.assign(**{time: ends.array[last]})
    remaining = calendar.positions(closing) - calendar.positions(final)
    if (wrong := closing[time].isna().to_numpy() | (remaining < 0)).any():
        raise InputError(
            f"changes_until is missing for, or comes before, the row at "
            f"{calendar.place(final, int(wrong.argmax()))}. Give the time at which observation "
            "ended, or drop the later rows."
        )
    return pd.concat([rows, closing[remaining > 0]])
