"""Counts over time, and the gaps in them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ...algorithms.settings import as_datetime
from ..manifest import Part
from .reducers import Tally

_MINUTE = 60_000_000
# Each divides the next.
_WIDTHS = [minutes * _MINUTE for minutes in (1, 5, 15, 30, 60, 180, 360, 720, 1_440, 10_080)]
_MOST_FINE_BINS = 50_000
_MOST_BINS = 120
_FEWEST_BINS = 12
_RECORDS_PER_BIN = 200
_SHORTEST_GAP = 15 * _MINUTE
_RECORDS_BESIDE_GAP = 30


class Series(NamedTuple):
    starts: np.ndarray
    """Of the bins, in µs or positions. A run of empty bins has only its first and its last."""
    width: int
    counts: np.ndarray
    """A row for each bin, and a column for each group."""


class Gap(NamedTuple):
    start: datetime
    end: datetime

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()


class Timeline:
    """Labelled records by time or, in a table without times, by position."""

    def __init__(self, parts: Sequence[Part], labels: int = 1) -> None:
        times = [time for part in parts for time in (part.first, part.last) if time is not None]
        self.is_timed = bool(times)
        if times:
            fine = (max(times) - min(times)) / _MOST_FINE_BINS
            # A stray time far from the rest must not make the bins coarse.
            self._widths = [width for width in _WIDTHS if width >= min(fine, 60 * _MINUTE)]
        else:
            fine = sum(part.rows for part in parts) / _MOST_FINE_BINS
            widths = (digit * 10**power for power in range(13) for digit in (1, 5))
            self._widths = [width for width in widths if width >= min(fine, 100)]
        self._tally = Tally(labels)

    def add(self, marks: np.ndarray, labels: np.ndarray | int = 0) -> None:
        self._tally.add(marks // self._widths[0], labels)

    def series(self, group_of_label: np.ndarray) -> Series:
        """In bins that are wide enough for shares to be steady."""
        fine, labels, counts = self._tally.entries()
        most = np.clip(counts.sum() // _RECORDS_PER_BIN, _FEWEST_BINS, _MOST_BINS)
        for width in self._widths:
            bins = fine // (width // self._widths[0])
            if np.count_nonzero(np.diff(bins)) < most:
                break
        used = np.unique(bins)
        used = np.unique(np.clip([used - 1, used, used + 1], used[0], used[-1]))
        table = np.zeros((len(used), group_of_label.max() + 1), np.int64)
        np.add.at(table, (np.searchsorted(used, bins), group_of_label[labels]), counts)
        return Series(used * width, width, table)

    def gaps(self) -> list[Gap] | None:
        """Silences of 15 minutes or more, with 30 records in as long a time on each side."""
        bins, _, counts = self._tally.entries()
        if not self.is_timed:
            return None
        width, before = self._widths[0], np.r_[0, np.cumsum(counts)]
        last = np.flatnonzero((np.diff(bins) - 1) * width >= _SHORTEST_GAP)
        starts, ends = bins[last] + 1, bins[last + 1]
        earlier = before[last + 1] - before[np.searchsorted(bins, 2 * starts - ends)]
        later = before[np.searchsorted(bins, 2 * ends - starts)] - before[last + 1]
        busy = np.minimum(earlier, later) >= _RECORDS_BESIDE_GAP
        return [
            Gap(as_datetime(int(start) * width), as_datetime(int(end) * width))
            for start, end in zip(starts[busy], ends[busy], strict=True)
        ]
