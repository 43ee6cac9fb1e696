"""Records on their way from the readers to the miners, kept in storage in time order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..algorithms.columns import numbers
from ..algorithms.grouping import trim_dictionaries
from ..algorithms.packing import table_from_bytes, table_to_buffer
from .files import Stored, store_together
from .manifest import Block, Spool

_MARKS = 9


class Cut(NamedTuple):
    """The records of a block from `since` to before `until`; None is no bound."""

    stored: Stored
    since: int | None
    until: int | None

    def load(self, root: str) -> pa.Table:
        records = table_from_bytes(self.stored.under(root).read())
        keys = _keys(records)
        start = 0 if self.since is None else int(np.searchsorted(keys, self.since))
        stop = len(keys) if self.until is None else int(np.searchsorted(keys, self.until))
        return records.slice(start, stop - start)


def _keys(records: pa.Table) -> np.ndarray:
    return numbers(records["time" if "time" in records.column_names else "order"])


def write_spool(root: str, path: str, records: pa.Table, block_rows: int) -> Spool:
    keys = _keys(records)
    if np.any(keys[1:] < keys[:-1]):
        records = records.combine_chunks().take(np.argsort(keys, kind="stable"))
    starts = range(0, len(keys), block_rows)
    tables = [trim_dictionaries(records.slice(start, block_rows)) for start in starts]
    codec = "lz4" if "visitor" in records.column_names else None  # the others hardly shrink
    stored = store_together(root, path, (table_to_buffer(table, codec) for table in tables))
    return Spool(
        blocks=[
            Block(stored=piece, marks=_marks(_keys(table)), memory=_memory(table))
            for piece, table in zip(stored, tables, strict=True)
        ]
    )


def _memory(records: pa.Table) -> int:
    """Mining takes memory for each record's outputs, and copies its own bytes less often."""
    return records.nbytes // 4 + 20 * records.num_rows


def _marks(keys: np.ndarray) -> list[int]:
    return keys[np.linspace(0, len(keys) - 1, _MARKS).astype(np.int64)].tolist()


def cuts(spool: Spool, since: int | None, until: int | None) -> Iterator[Cut]:
    if since is not None and until is not None and until <= since:
        return
    for block in spool.blocks:
        if (since is None or block.marks[-1] >= since) and (
            until is None or block.marks[0] < until
        ):
            yield Cut(block.stored, since, until)


def time_that_fills(spools: Sequence[Spool], since: int | None, memory: float) -> int | None:
    """A time before which the records from `since` on take about so many bytes, if they do."""
    marks = sorted(
        (mark, block.memory / _MARKS)
        for spool in spools
        for block in spool.blocks
        for mark in block.marks
        if since is None or mark >= since
    )
    filled = np.cumsum([weight for _, weight in marks])
    if not marks or filled[-1] <= memory * 1.25:
        return None
    # Slices of equal size, so that the last is not a sliver.
    share = filled[-1] / np.ceil(filled[-1] / memory)
    return marks[int(np.searchsorted(filled, share))][0] + 1
