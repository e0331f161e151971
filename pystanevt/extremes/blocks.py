"""The largest or smallest value of each year or season."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pystanevt.console import say
from pystanevt.errors import InputError
from pystanevt.extremes.record import Record, Season
from pystanevt.inputs import options


def block_maxima(
    series: pd.Series,
    *,
    months: Sequence[int] | None = None,
    min_coverage: float = 0.9,
    minima: bool = False,
) -> pd.DataFrame:
    """Return the maximum of each calendar year, or of each year's season.

    Blocks that were not observed well enough are left out. They are named on standard error,
    and listed with their coverage in the result's ``attrs["left_out"]``.

    Parameters
    ----------
    series : pandas.Series
        Values indexed by dates or times, in any order.
    months : list of int, optional
        Every month of the season, such as ``(12, 1, 2)``. A season that crosses New Year
        belongs to the year in which it ends.
    min_coverage : float
        The share of a block that must have been observed.
    minima : bool
        Take the smallest value instead.

    Returns
    -------
    pandas.DataFrame
        Columns ``year``, the series' name, ``time`` and ``coverage``.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8)).head(2)
       year   tmax       time  coverage
    0  1948  115.0 1948-07-15       1.0
    1  1949  113.0 1949-07-14       1.0
    """
    if not isinstance(series, pd.Series) or not len(series):
        raise InputError(
            "series must be a pandas Series indexed by dates, and not empty: "
            'table.set_index("date")["value"].'
        )
    name = "value" if series.name is None else str(series.name)
    if name in ("year", "time", "coverage"):
        raise InputError(f"The result has its own column {name!r}. Rename the series.")
    least = options.number("min_coverage", min_coverage, -1e-9, 1 + 1e-9)
    times = pd.Series(series.index, name=series.index.name or "index")
    record = Record.read(series.rename(name), times, Season.read(months))
    blocks = record.blocks
    whole = (blocks["coverage"] >= least) & (blocks["coverage"] > 0)
    if not whole.any():
        raise _no_block_error(record, least)

    extreme = np.nanargmin if options.flag("minima", minima) else np.nanargmax
    kept = blocks[whole]
    places = [
        a + extreme(record.values[a:b]) for a, b in zip(kept["start"], kept["stop"], strict=True)
    ]
    dated = isinstance(series.index, pd.DatetimeIndex)
    table = pd.DataFrame(
        {
            "year": kept.index,
            name: record.values[places],
            "time": series.index[record.rows[places]] if dated else record.clock[places],
            "coverage": kept["coverage"].to_numpy(),
        }
    )
    table.attrs["left_out"] = left_out = blocks.loc[~whole, "coverage"].to_dict()
    if left_out:
        shares = ", ".join(f"{year} ({share:.0%})" for year, share in left_out.items())
        say(f"left out {len(left_out)} block(s) with under {least:.0%} observed: {shares}")
    return table


def _no_block_error(record: Record, least: float) -> InputError:
    seen = np.unique(
        record.clock[~np.isnan(record.values)].astype("datetime64[M]").astype(int) % 12
    )
    return InputError(
        f"No block ({record.season}) has {least:.0%} of its time observed; the best has "
        f"{max(record.blocks['coverage'], default=0):.0%}. The record has values in months "
        f"{tuple((seen + 1).tolist())}. Name its season with months=, or lower min_coverage."
    )
