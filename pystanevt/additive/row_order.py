"""Without ``time``, the rows' order is the time. Refuse that where their dates say otherwise."""

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.inputs.columns import by_position
from pystanevt.inputs.dates import dates, looks_like_dates
from pystanevt.inputs.timeline import Timeline


def check_row_order(data: pd.DataFrame, covariates: list[str], timeline: Timeline) -> None:
    """Refuse a table that has dates, unless one column of them rises within each series."""
    unsorted = []
    data = by_position(data)  # the dates may be in the index
    for name in sorted(data.columns.unique(), key=lambda name: name not in covariates):
        values = data.loc[:, [name]].iloc[:, 0]
        if not looks_like_dates(values):
            continue
        try:
            when = dates(values).instants[timeline.order]
        except InputError:  # text that only resembles dates says nothing of the order
            continue
        known = ~np.isnat(when)
        when, series = when[known], timeline.series[known]
        if ((when[1:] > when[:-1]) | (series[1:] != series[:-1])).all():
            return
        # A date that never changes within a series, as of a birth, is not a time.
        if ((when[1:] != when[:-1]) & (series[1:] == series[:-1])).any():
            unsorted.append(values.name)
    if unsorted:
        raise InputError(
            "Without time=, the rows' order is taken as the time, but the dates in "
            f"{unsorted[0]!r} do not rise from row to row. Pass time={unsorted[0]!r}, with "
            "series= if the table holds several series. If the rows are in order of time after "
            "all, number them in a column and pass that as time=. If the errors are independent, "
            "pass rho=0."
        )
