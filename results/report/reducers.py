"""Summaries of a table that take its rows a batch at a time, in any order, in bounded memory."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from ...algorithms.columns import numbers
from ...formats.avro.records import Rows

_LEAST_MERGED = 200_000
_MOST_PIECES = 4


class Tally:
    """How often each pair of a number and a label occurs. Labels are from 0 to `labels` - 1."""

    def __init__(self, labels: int = 1) -> None:
        self._labels = labels
        self._keys, self._counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        self._unmerged = 0

    def add(self, values: np.ndarray, labels: np.ndarray | int = 0) -> None:
        keys, counts = _counted(values * self._labels + labels)
        self._keys.append(keys)
        self._counts.append(counts)
        self._unmerged += len(keys)
        if self._unmerged > max(len(self._keys[0]), _LEAST_MERGED):
            self._merge()

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers in ascending order, their labels and the counts."""
        self._merge()
        return *np.divmod(self._keys[0], self._labels), self._counts[0]

    def _merge(self) -> None:
        if self._unmerged:
            keys, counts = np.concatenate(self._keys), np.concatenate(self._counts)
            order = np.argsort(keys, kind="stable")  # which gains from the sorted runs
            firsts = np.flatnonzero(np.r_[True, np.diff(keys[order]) > 0])
            self._keys = [keys[order[firsts]]]
            self._counts, self._unmerged = [np.add.reduceat(counts[order], firsts)], 0


def _counted(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A batch's keys mostly lie close together, and then need no sorting."""
    if not len(keys) or keys.max() - (least := keys.min()) > 4 * len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys - least)
    used = np.flatnonzero(counts)
    return used + least, counts[used]


class Spaced:
    """The rows of some evenly spaced positions, the first and the last among them.

    Positions fall into buckets whose width doubles until there are at most `most`, and each
    bucket keeps its last position. `trim` may shorten the rows of one position.
    """

    def __init__(self, most: int, trim: Callable[[Rows], Rows] = lambda rows: rows) -> None:
        self._most, self._trim, self._width = most, trim, 1
        self._decoded: dict[int, list[pa.Table]] = {}
        self._newest = -1
        self._waiting: list[Rows] = []
        """Rows of the greatest position, which the next one usually replaces unseen."""

    def add(self, rows: Rows) -> None:
        positions = numbers(rows["position"])
        present = set(positions[np.r_[True, positions[1:] != positions[:-1]]].tolist())
        known = sorted({*present, *self._decoded, *([self._newest] if self._waiting else [])})
        while len(lasts := {(at - 1) // self._width: at for at in known}) > self._most:
            self._width *= 2
        kept = {known[0], *lasts.values()}
        self._decoded = {at: held for at, held in self._decoded.items() if at in kept}
        if self._newest not in kept:
            self._waiting = []
        elif self._newest < known[-1] or len(self._waiting) >= _MOST_PIECES:
            self._decode_waiting()
        self._newest = known[-1]
        for at in kept & present:
            if at == self._newest:
                self._waiting.append(rows.filter(positions == at))
            else:
                self._decode(at, rows.filter(positions == at))

    def tables(self) -> list[pa.Table]:
        self._decode_waiting()
        return [self._trim(pa.concat_tables(self._decoded[at])) for at in sorted(self._decoded)]

    def _decode_waiting(self) -> None:
        while self._waiting:
            self._decode(self._newest, self._waiting.pop(0))

    def _decode(self, at: int, rows: Rows) -> None:
        pieces = self._decoded.setdefault(at, [])
        pieces.append(self._trim(rows).select(rows.column_names))
        if len(pieces) > _MOST_PIECES:
            pieces[:] = [self._trim(pa.concat_tables(pieces))]


class Sample:
    """The rows whose position is a multiple of a power of two, the least that leaves `most`."""

    def __init__(self, most: int, columns: Sequence[str] = (), promised: int = 0) -> None:
        """If the positions from 1 to `promised` are sure to come, fewer rows are decoded."""
        self._most, self._columns, self._stride = most, ["position", *columns], 1
        self._tables: list[pa.Table] = []
        while promised // self._stride > most:
            self._stride *= 2

    def add(self, rows: Rows) -> None:
        self._tables.append(self._thinned(rows))
        while sum(table.num_rows for table in self._tables) > self._most:
            self._stride *= 2
            self._tables = [self._thinned(self.table())]

    def table(self) -> pa.Table:
        return pa.concat_tables(self._tables)

    def _thinned(self, rows: Rows) -> pa.Table:
        is_kept = numbers(rows["position"]) & (self._stride - 1) == 0
        return rows.filter(is_kept).select(self._columns)
