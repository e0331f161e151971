"""Cut the fitted series at chosen times, so that the model can run them on from their starts."""

import numpy as np
import pandas as pd
import scipy

from pystanevt.formula.covariates import distinct_rows
from pystanevt.markov.data.intervals import UNKNOWN, Intervals
from pystanevt.markov.predictor.new_rows import PanelData

_MOST_HISTORIES = 1000


def pieces_of_cohort(
    prepared: PanelData, series: np.ndarray, steps: np.ndarray
) -> tuple[Intervals, "scipy.sparse.csr_array"]:
    """Return a run for each history of covariates, and the weights ``(time, piece)`` of a mean.

    A history begins at a series' first known state. After its last row its covariates stay.
    """
    intervals = prepared.panel.intervals
    codes = prepared.calendar.codes(prepared.rows)[intervals.row]
    table = pd.DataFrame(
        {"series": codes, "origin": intervals.origin, "pattern": intervals.pattern}
    )
    table = table.assign(time=intervals.begins)[np.isin(codes, series)]
    table["time"] -= table.groupby("series")["time"].transform("first")
    table = table[(table["series"].diff() != 0) | (table["pattern"].diff() != 0)]

    # Series that start alike and never change their covariates share one history.
    firsts = table.drop_duplicates("series")
    changing = table.groupby("series").size().to_numpy() > 1
    distinct, back = distinct_rows(
        firsts[["origin", "pattern"]], np.where(changing, firsts["series"], -1)
    )
    chosen = slice(None, None, len(distinct) // _MOST_HISTORIES + 1)
    weights = pd.Series(np.bincount(back), firsts["series"].to_numpy()[distinct]).iloc[chosen]
    table = table[table["series"].isin(weights.index) & (table["time"] <= steps.max())]

    asked = pd.DataFrame({"series": weights.index.repeat(len(steps))})
    asked = asked.assign(
        time=np.tile(steps, len(weights)), place=np.tile(range(len(steps)), len(weights))
    )
    cuts = (
        pd.concat([table.assign(place=-1), asked]).sort_values(["series", "time", "place"]).ffill()
    )
    owner, origin, pattern, place = (
        cuts[n].to_numpy(int) for n in ("series", "origin", "pattern", "place")
    )
    opens = np.diff(owner, prepend=-1) != 0
    at = np.flatnonzero(~opens[1:])
    gaps, ends = np.diff(cuts["time"])[at], place[at + 1]
    if intervals.gap.dtype.kind == "i":
        gaps = np.diff(cuts["time"].round())[at].astype(int)
    zeros = np.zeros(len(at), int)
    origins = np.where(opens[at], origin[at], UNKNOWN)
    pieces = Intervals(
        origins, zeros + UNKNOWN, zeros > 0, gaps, zeros, pattern[at], zeros, zeros, ends
    )
    counted = np.flatnonzero(ends >= 0)
    shares = (weights / weights.sum()).loc[owner[at[counted]]].to_numpy()
    return pieces, scipy.sparse.csr_array((shares, (ends[counted], counted)), (len(steps), len(at)))
