"""Snapshot rows that are not final yet, and the recent ones that the library keeps."""

import numpy as np
import pyarrow as pa

from ..columns import concat, numbers

PYRAMID_DEPTH = 5
"""The snapshots kept of each order: CluStream's α^l + 1, with α = l = 2."""
_MOST_PIECES = 256


def joined(*tables: pa.Table | None) -> pa.Table | None:
    """The rows of the tables, or None if there are none."""
    present = [table for table in tables if table is not None and table.num_rows]
    return present[0] if len(present) == 1 else concat(present) if present else None


def split_unsettled(rows: pa.Table, position: int) -> tuple[pa.Table, pa.Table]:
    """The final rows, and those at `position`, which a full snapshot may yet repeat."""
    count = np.count_nonzero(numbers(rows["position"]) == position)
    return rows.slice(0, rows.num_rows - count), rows.slice(rows.num_rows - count)


def without_repeats(rows: pa.Table, snapshot: pa.Table) -> pa.Table | None:
    """The rows that a full snapshot does not repeat, or None if there are none."""
    repeated = numbers(rows["position"]) == snapshot["position"][0].as_py()
    present = set(numbers(snapshot["cluster"]).tolist())
    repeated[repeated] = [one in present for one in numbers(rows["cluster"])[repeated].tolist()]
    return None if repeated.all() else rows.filter(~repeated)


def thin_pyramid(rows: pa.Table, position: int) -> pa.Table:
    """Keep the latest snapshots of each order: the highest power of 2 that divides a position."""
    positions = numbers(rows["position"])
    order = positions & -positions
    return rows.filter(position - positions < PYRAMID_DEPTH * 2 * order)


class History:
    """The latest `limit` snapshot rows."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._pieces: list[pa.Table] = []
        self._count = 0

    def add(self, rows: pa.Table | None) -> None:
        if rows is None:
            return
        self._pieces.append(rows)
        self._count += rows.num_rows
        while self._count - self._pieces[0].num_rows > self._limit:
            self._count -= self._pieces.pop(0).num_rows
        if len(self._pieces) > _MOST_PIECES:
            self._pieces = [concat(self._pieces).take(self._latest())]
            self._count = self._pieces[0].num_rows

    def stored(self) -> pa.Table | None:
        """One row more than the limit, which tells `whole` where the cut fell."""
        return concat(self._pieces).take(self._latest()) if self._pieces else None

    def whole(self) -> pa.Table | None:
        """The rows, without a snapshot that the limit has cut in two."""
        rows = self.stored()
        if rows is None or rows.num_rows <= self._limit:
            return rows
        positions = numbers(rows["position"])
        return rows.filter(positions > positions[0])

    def _latest(self) -> np.ndarray:
        return np.arange(max(self._count - self._limit - 1, 0), self._count)
