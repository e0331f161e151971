"""The shares of the series in each state as time goes on: observed, and as the model expects."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.markov.data.base import StateData
from pystanevt.markov.data.settings import StateSettings
from pystanevt.markov.predictor.base import StateParts
from pystanevt.markov.tables import summary_table, under
from pystanevt.markov.times import several_gaps

if TYPE_CHECKING:
    from plotnine import ggplot

_POINTS, _MOST_GROUPS = 40, 12
_STILL_FOLLOWED = 0.05  # by default, the times end when only this share of the series is left


def prevalence(
    fit: StateParts,
    times: Any = None,
    *,
    by: str | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the share of the series in each state, as observed and as the model expects.

    Time runs from each series' first known state. The observed shares are the Aalen-Johansen
    estimate, which allows for series that end early. It takes an untimed change of state to lie
    halfway between its two visits. The expected shares run every series on from its first state,
    under its own covariates. If those change, each time takes the covariates of the series that
    are still followed.

    Parameters
    ----------
    times : float, str or list, optional
        The times to list, or the last of a curve. By default, most of the follow-up.
    by : str, optional
        A covariate with a few values, such as the arm, whose groups are kept apart. Each series
        belongs to the group that it starts in.
    interval, per_draw
        As in `transitions`.

    Returns
    -------
    pandas.DataFrame
        By ``(time, state)``: ``followed``, the number of series still under observation;
        ``observed``; and ``expected``, a median, with ``lower`` and ``upper``.
    """
    settings = fit.prepared.settings
    return _compared(fit, times, by, np.arange(len(settings.states)), interval, per_draw)


def survival(
    fit: StateParts,
    times: Any = None,
    *,
    by: str | None = None,
    interval: float = 0.95,
    per_draw: bool = False,
) -> pd.DataFrame:
    """Return the share of the series that have not reached an absorbing state.

    Parameters
    ----------
    times, by, interval, per_draw
        As in `prevalence`.

    Returns
    -------
    pandas.DataFrame
        By time, the columns of `prevalence`. ``observed`` is the Kaplan-Meier estimate.
    """
    absorbing = fit.prepared.settings.absorbing
    if not absorbing.any():
        raise InputError("Survival needs a state that cannot be left. Use prevalence().")
    return _compared(fit, times, by, absorbing.astype(int), interval, per_draw, survival=True)


def plot_prevalence(
    fit: StateParts, times: Any = None, *, by: str | None = None, interval: float = 0.95
) -> "ggplot":
    """Plot `prevalence`, with a panel for each state.

    Parameters
    ----------
    times, by, interval
        As in `prevalence`.

    Returns
    -------
    plotnine.ggplot
    """
    table, prepared = prevalence(fit, times, by=by, interval=interval), fit.prepared
    return plots.markov.prevalence(
        table, by, prepared.settings.state, prepared.time_label, interval
    )


def plot_survival(
    fit: StateParts, times: Any = None, *, by: str | None = None, interval: float = 0.95
) -> "ggplot":
    """Plot the model's `survival` over the Kaplan-Meier curve.

    Parameters
    ----------
    times, by, interval
        As in `prevalence`.

    Returns
    -------
    plotnine.ggplot
    """
    table = survival(fit, times, by=by, interval=interval)
    return plots.markov.prevalence(table, by, None, fit.prepared.time_label, interval)


@dataclass(frozen=True)
class _Spells:
    """Each move's series, its two states, and the times of its start, its change and its end."""

    series: np.ndarray
    origin: np.ndarray
    destination: np.ndarray
    begins: np.ndarray
    changes: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, prepared: StateData[StateSettings]) -> Self:
        moves, size, calendar = prepared.moves, len(prepared.settings.states), prepared.calendar
        series = calendar.codes(prepared.rows)[moves.row]
        ends = calendar.positions(prepared.rows)[moves.row] / prepared.clock.step
        opens = np.diff(series, prepend=-1) != 0
        ends = (ends - (ends - moves.gap)[opens][opens.cumsum() - 1]).round(9)
        begins = (ends - moves.gap).round(9).clip(0)
        # A censored label changes nothing, so the last known state holds.
        known = np.maximum.accumulate(np.where(moves.origin < size, np.arange(len(moves)), 0))
        origin = moves.origin[known]
        destination = np.where(moves.destination < size, moves.destination, origin)
        changes = np.where(prepared.settings.timed[destination], ends, (begins + ends) / 2)
        return cls(series, origin, destination, begins, changes, ends)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def shares(self, steps: np.ndarray, size: int) -> np.ndarray:
        """Return the Aalen-Johansen estimate ``(time, state)``; NaN once nobody is followed."""
        moved = self[self.origin != self.destination]
        times, which = np.unique(moved.changes, return_inverse=True)
        changes = np.zeros((len(times), size, size))
        np.add.at(changes, (which, moved.origin, moved.destination), 1)
        for state in range(size):
            before, after = self.origin == state, self.destination == state
            enter = np.append(self.begins[before], self.changes[after])
            leave = np.append(self.changes[before], self.ends[after])
            at_risk = np.searchsorted(np.sort(enter), times) - np.searchsorted(
                np.sort(leave), times
            )
            changes[:, state] /= np.maximum(at_risk, 1)[:, None]
            changes[:, state, state] = 1 - changes[:, state].sum(axis=1)
        first = self.origin[np.diff(self.series, prepend=-1) != 0]
        shares, found = np.bincount(first, minlength=size) / len(first), []
        for part in np.split(changes, np.searchsorted(times, steps + 1e-9))[:-1]:
            found.append(shares := shares @ _product(part))
        return np.where((steps <= self.ends.max() + 1e-9)[:, None], found, np.nan)

    def followed(self, steps: np.ndarray) -> np.ndarray:
        """Return how many series have a later row, or one at that very time."""
        last = np.sort(self.ends[np.diff(self.series, append=-1) != 0])
        return len(last) - np.searchsorted(last, steps - 1e-9)


def _product(matrices: np.ndarray) -> np.ndarray:
    """Multiply matrices in order. They go in pairs, so that no loop runs over all of them."""
    identity = np.eye(matrices.shape[-1])[None]
    while len(matrices) > 1:
        matrices = np.vstack([matrices, identity]) if len(matrices) % 2 else matrices
        matrices = matrices[::2] @ matrices[1::2]
    return (matrices if len(matrices) else identity)[0]


def _compared(
    fit: StateParts,
    times: Any,
    by: str | None,
    classes: np.ndarray,
    interval: float,
    per_draw: bool,
    *,
    survival: bool = False,
) -> pd.DataFrame:
    """Compare the shares in some ``classes`` of states; for ``survival``, in the first alone."""
    prepared = fit.prepared
    if not has_cohort(fit):
        raise InputError(
            "Observed shares need the sequences of several series, named with series=. For the "
            "model's own forecast, use occupancy()."
        )
    spells, members = _Spells.of(prepared), np.eye(classes.max() + 1)[classes]
    steps = (
        _default_steps(prepared, spells) if times is None else several_gaps(prepared, None, times)
    )
    spells = replace(spells, origin=classes[spells.origin], destination=classes[spells.destination])
    labels, groups = _groups(prepared, by)
    shown, expected, observed, followed = slice(1 if survival else None), [], [], []
    for series in groups:
        own, every = spells[np.isin(spells.series, series)], options.flag("per_draw", per_draw)
        expected.append(
            (fit.predictor.cohort(series, steps, every_draw=every) @ members)[..., shown]
        )
        observed.append(own.shares(steps, members.shape[1])[:, shown])
        followed.append(own.followed(steps).repeat(observed[-1].shape[1]))
    index: pd.Index = pd.Index(steps * prepared.duration[0], name="time")
    if not survival:
        index = pd.MultiIndex.from_product([index, prepared.settings.index])
    fewest = min(map(len, expected))
    values = np.hstack(
        [own[np.arange(fewest) * len(own) // fewest].reshape(fewest, -1) for own in expected]
    )
    table = summary_table(fit, values, under(labels, index), interval, per_draw, mean=False)
    if per_draw:
        return table
    table.insert(0, "observed", np.ravel(observed))
    table.insert(0, "followed", np.ravel(followed))
    return table.rename(columns={"median": "expected"})


def has_cohort(fit: StateParts) -> bool:
    """Say whether the data are the sequences of several series."""
    prepared = fit.prepared
    return not prepared.of_pairs and bool(prepared.calendar.codes(prepared.rows).any())


def _default_steps(prepared: StateData[StateSettings], spells: _Spells) -> np.ndarray:
    last = np.quantile(spells.ends[np.diff(spells.series, append=-1) != 0], 1 - _STILL_FOLLOWED)
    steps = np.linspace(0, last, _POINTS + 1)
    return np.unique(steps.astype(int)) if prepared.moves.gap.dtype.kind == "i" else steps


def _groups(
    prepared: StateData[StateSettings], by: str | None
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """Return the values of ``by``, and the series that start with each."""
    rows, calendar, settings = prepared.rows, prepared.calendar, prepared.settings
    codes = calendar.codes(rows)
    fitted = np.unique(codes[prepared.moves.row])
    if by is None:
        return pd.DataFrame(index=[0]), [fitted]
    options.check_known(
        "covariate", [by], rows.columns.drop([settings.state, settings.time], errors="ignore")
    )
    order = calendar.arrange(rows).order
    first = rows[by].take(order).groupby(codes[order]).first().loc[fitted]
    groups = {value: own.index.to_numpy() for value, own in first.groupby(first, observed=True)}
    if not 2 <= len(groups) <= _MOST_GROUPS:
        raise InputError(
            f"The series start with {len(groups):,} value(s) of {by!r}, and by= takes a covariate "
            f"with 2 to {_MOST_GROUPS}."
        )
    return pd.DataFrame({by: list(groups)}), list(groups.values())
