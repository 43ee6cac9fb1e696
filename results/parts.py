"""Rows into the staged Avro files of a table."""

from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..algorithms.columns import numbers
from ..formats.avro.writing import AvroFile
from ..formats.schemas import TABLES
from .files import store
from .manifest import Part
from .store import Draft

_ENCODED_ROWS, _MOST_ENCODED_ROWS = 4_096, 65_536
_HEX_OF_BYTE = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


class PartWriter:
    def __init__(self, table: str) -> None:
        self._table = table
        self._file: AvroFile | None = None
        self._waiting: list[pa.RecordBatch] = []
        self._waiting_rows = self._hits = 0
        self._times: list[int] = []

    @property
    def size(self) -> int:
        return self._file.size if self._file else 0

    def append(self, rows: pa.Table) -> None:
        given = rows.column_names
        rows = rows.select([name for name in TABLES[self._table].names if name in given])
        if rows.num_rows < _ENCODED_ROWS:
            rows = _joinable(rows)
        for batch in rows.to_batches(_MOST_ENCODED_ROWS):
            # Encoding has a fixed cost for each call, so small batches are joined, and only those.
            if batch.num_rows >= _ENCODED_ROWS:
                self._encode()
            self._waiting.append(batch)
            self._waiting_rows += batch.num_rows
            if self._waiting_rows >= _ENCODED_ROWS:
                self._encode()

    def _encode(self) -> None:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        for _, alike in groupby(waiting, lambda rows: rows.schema):
            self._append(pa.Table.from_batches(alike).combine_chunks())

    def _append(self, rows: pa.Table) -> None:
        if not rows.num_rows:
            return
        schema = TABLES[self._table]
        if "visitor" in schema.names and "visitor" in rows.column_names:
            rows = rows.drop_columns("visitor").append_column("visitor", _hex(rows["visitor"]))
        if "time" in schema.names and "time" in rows.column_names:
            times = numbers(rows["time"])
            self._times += [int(times.min()), int(times.max())]
        if "hits" in schema.names:
            self._hits += pc.sum(rows["hits"]).as_py()
        self._file = self._file or AvroFile(self._table, schema)
        self._file.append(rows)

    def flush(self, draft: Draft) -> list[Part]:
        """Stage what has been appended, if anything."""
        self._encode()
        if self._file is None:
            return []
        stored = store(draft.root, draft.new_path("staged"), *self._file.finish())
        first, last = min(self._times, default=None), max(self._times, default=None)
        part = Part(self._table, draft.number, stored, self._file.rows, self._hits, first, last)
        self._file, self._hits, self._times = None, 0, []
        return [part]


def _joinable(rows: pa.Table) -> pa.Table:
    """Each stream's vectors have a length, and thus a type, of their own."""
    for index, kind in enumerate(rows.schema.types):
        if pa.types.is_fixed_size_list(kind):
            lists = rows.column(index).cast(pa.list_(kind.value_type))
            rows = rows.set_column(index, rows.field(index).name, lists)
    return rows


def _hex(visitors: pa.ChunkedArray) -> pa.Array:
    digits = _HEX_OF_BYTE.take(numbers(visitors).astype(">u8").view(np.uint8))
    offsets = np.arange(len(visitors) + 1, dtype=np.int32) * 16
    return pa.StringArray.from_buffers(len(visitors), pa.py_buffer(offsets), pa.py_buffer(digits))
