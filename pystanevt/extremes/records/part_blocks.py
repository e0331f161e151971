"""What becomes of the blocks that were observed only in part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pystanevt.errors import InputError
from pystanevt.extremes.records.record import Record
from pystanevt.inputs import options

DEFAULT_COVERAGE = 0.9
_PARTS_OF_A_MONTH = 3
_EXTREMES_IN_A_BLOCK = 2


@dataclass(frozen=True)
class PartBlocks:
    """The user's ``part_blocks`` as ``rule``, and the ``least`` coverage of a whole block."""

    rule: str | None
    least: float

    @classmethod
    def read(cls, part_blocks: Any, min_coverage: Any) -> Self:
        """Check the two arguments."""
        least = least_coverage(min_coverage)
        if part_blocks is not None:
            options.choice("part_blocks", part_blocks, ("drop", "keep"))
        if part_blocks == "keep" and least != DEFAULT_COVERAGE:
            raise InputError('part_blocks="keep" keeps every block, so leave out min_coverage.')
        return cls(part_blocks, least)

    def choose(
        self, record: Record, signed: np.ndarray, observed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return which blocks are kept, their coverage and shares. High values are extreme."""
        coverage = record.coverage(observed)
        if self.rule != "keep":
            return (coverage >= self.least) & (coverage > 0), coverage, coverage
        shares = np.where(coverage == 1, 1, _shares(record, signed, observed))
        return shares > 0, coverage, shares

    def refuse_list_of_events(self, record: Record) -> None:
        """Refuse to take the time between wet days, or between peaks, for time not observed."""
        if self.least != DEFAULT_COVERAGE or record.monthly or not record.lists_events:
            return
        whole = record.coverage(np.ones(len(record.values), bool)) >= self.least
        if whole.all() or (self.rule != "keep" and whole.mean() >= 0.5):
            return
        raise InputError(
            "These rows look like a list of events, such as wet days or peaks, so the time between "
            "them may have been observed. For a Series indexed by datetimes: if the absent days "
            'were dry, add them with series.resample("D").sum(). If they were not observed, add '
            'them with series.resample("D").max(), and pass part_blocks="keep". Fit peaks over a '
            "threshold with GPD or PointProcess, and give yearly maxima straight to GEV."
        )

    def refuse_lost_record(
        self, tops: np.ndarray, kept: np.ndarray, years: Sequence[Any], sign: int
    ) -> None:
        """Refuse to drop the most extreme of the blocks' signed ``tops`` unasked."""
        if self.rule or np.isnan(tops[kept]).all():
            return
        if tops[best := int(np.nanargmax(tops))] > np.nanmax(tops[kept]):
            raise InputError(
                f"The most extreme value, {sign * tops[best]:g}, is in {years[best]}, which would "
                f"be left out since under {self.least:.0%} of it was observed. Pass "
                'part_blocks="keep" to keep every part block, each counting for the share that '
                'was observed. Or pass part_blocks="drop" to leave them all out, which biases the '
                "levels if the event itself broke the record off."
            )


def least_coverage(min_coverage: Any) -> float:
    """Return the checked ``min_coverage``."""
    return options.number("min_coverage", min_coverage, -1e-9, 1 + 1e-9)


def block_tops(record: Record, signed: np.ndarray) -> np.ndarray:
    """Return the largest value of each season; NaN if it has none."""
    limits = zip(*(record.seasons[name].tolist() for name in ("start", "stop")), strict=True)
    return np.array([np.fmax.reduce(signed[start:stop], initial=np.nan) for start, stop in limits])


def _shares(record: Record, signed: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the share of a season's extremes that fall in the time which each block observed.

    A summer says nothing of winter floods. So each part of the season is weighted by how often
    its maximum is among the record's highest.
    """
    seasons = record.season_of(np.arange(len(signed)))
    rows = np.flatnonzero((seasons >= 0) & observed)
    begins, ends = (record.seasons[name].to_numpy()[seasons[rows]] for name in ("begins", "ends"))
    shape = len(record.seasons), _PARTS_OF_A_MONTH * record.season.length
    parts = ((record.clock[rows] - begins) / (ends - begins) * shape[1]).astype(int)
    days, tops = np.zeros(shape), np.full(shape, np.nan)
    np.add.at(days, (seasons[rows], parts), record.spans[rows])
    np.fmax.at(tops, (seasons[rows], parts), signed[rows])
    if not len(ranked := np.sort(tops[~np.isnan(tops)])):
        return np.zeros(shape[0])
    length = record.seasons["days"].mean()
    count = int(np.clip(_EXTREMES_IN_A_BLOCK * days.sum() / length, 1, len(ranked)))
    rates = (tops >= ranked[-count]).sum(axis=0) / np.maximum(days.sum(axis=0), 1e-9)
    whole = days.max(axis=0)
    return np.minimum(days @ rates / (whole @ rates * length / whole.sum()), 1)
