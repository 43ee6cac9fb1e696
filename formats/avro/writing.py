"""Arrow tables into an Avro container file."""

import hashlib
import io
import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import fastavro.write
import numpy as np
import pyarrow as pa
from zlib_ng.zlib_ng import crc32

from ...algorithms.columns import numbers, offsets_and_bytes, whole
from .encoding import COLUMN, put_rows
from .fields import CHECKSUM_BYTES, Encoding, avro_type

BLOCK_BYTES = 1 << 20

_PACKED_AT_ONCE = 2
_SNAPPY = pa.Codec("snappy")


def avro_schema(name: str, schema: pa.Schema) -> dict[str, Any]:
    """The Avro record of a table. A nullable column is a union with null, its default."""
    fields = [
        {"name": field.name, "type": avro_type(field)}
        | ({"default": None} if field.nullable else {})
        for field in schema
    ]
    return {"type": "record", "name": name, "fields": fields}


class AvroFile:
    """A Snappy-compressed file, built in memory. The same rows give the same bytes, however
    they are divided among calls of `append`."""

    def __init__(self, name: str, schema: pa.Schema) -> None:
        self._record = avro_schema(name, schema)
        self._fields = list(schema)
        self._marker = hashlib.sha256(json.dumps(self._record).encode()).digest()[:16]
        self._pieces: list[bytes] = []
        self._block = np.empty(2 * BLOCK_BYTES, np.uint8)
        # Compressing takes twice as long as encoding, so it is done beside it.
        self._packers = ThreadPoolExecutor(_PACKED_AT_ONCE)
        self._packing: deque[Future[list[bytes]]] = deque()
        self._closed_bytes = self._block_bytes = self._block_rows = 0
        self.rows = 0

    @property
    def size(self) -> int:
        """Bytes so far, with the last few blocks counted uncompressed."""
        return self._closed_bytes + len(self._packing) * BLOCK_BYTES + self._block_bytes

    def append(self, table: pa.Table) -> None:
        """Add rows, all or none. Columns are taken by name; a missing one is null."""
        if not table.num_rows:
            return
        cells = [_cells(table, field) for field in self._fields]
        columns, start = np.array([each.addresses() for each in cells], COLUMN), 0
        while start < table.num_rows:
            stop, self._block_bytes = put_rows(
                columns, start, table.num_rows, self._block, self._block_bytes, BLOCK_BYTES
            )
            self._block_rows += stop - start
            if self._block_bytes >= BLOCK_BYTES:
                self._close_block()
            elif stop < table.num_rows:
                self._block = np.resize(self._block, 2 * len(self._block))
            start = stop
        self.rows += table.num_rows

    def finish(self) -> list[bytes]:
        """The file in pieces, to spare a copy of it all."""
        last = self._framed(*self._take_block()) if self._block_rows else []
        self._collect(0)
        self._packers.shutdown()
        header = io.BytesIO()
        fastavro.write.Writer(header, self._record, "snappy", sync_marker=self._marker)
        return [header.getvalue(), *self._pieces, *last]

    def _close_block(self) -> None:
        self._packing.append(self._packers.submit(self._framed, *self._take_block()))
        self._block = np.empty_like(self._block)
        self._collect(_PACKED_AT_ONCE)

    def _take_block(self) -> tuple[int, memoryview]:
        taken = self._block_rows, self._block[: self._block_bytes].data
        self._block_bytes = self._block_rows = 0
        return taken

    def _collect(self, left: int) -> None:
        while len(self._packing) > left:
            pieces = self._packing.popleft().result()
            self._pieces += pieces
            self._closed_bytes += sum(map(len, pieces))

    def _framed(self, rows: int, records: memoryview) -> list[bytes]:
        packed = _SNAPPY.compress(records, asbytes=True)
        checksum, counts = crc32(records).to_bytes(CHECKSUM_BYTES, "big"), io.BytesIO()
        for count in (rows, len(packed) + CHECKSUM_BYTES):
            fastavro.schemaless_writer(counts, "long", count)
        return [counts.getvalue(), packed, checksum, self._marker]


class _Cells(NamedTuple):
    """The arrays of a `COLUMN`."""

    encoding: Encoding
    nullable: bool
    present: np.ndarray | None
    list_offsets: np.ndarray | None
    values: np.ndarray | None
    text_offsets: np.ndarray | None = None
    text: np.ndarray | None = None

    def addresses(self) -> tuple[int, ...]:
        arrays = (self.present, self.list_offsets, self.values, self.text_offsets, self.text)
        return (
            self.encoding,
            self.nullable,
            self.values is not None and self.values.itemsize == 4,
            0 if self.text is None else len(self.text),
            *(0 if array is None else array.ctypes.data for array in arrays),
        )


def _cells(table: pa.Table, field: pa.Field) -> _Cells:
    index = table.schema.get_field_index(field.name)
    array = whole(table.column(index)) if index >= 0 else pa.nulls(table.num_rows)
    if pa.types.is_null(array.type):
        array = pa.nulls(len(array), field.type)
    present = _present(array)
    if present is not None and not field.nullable:
        problem = "holds a null" if index >= 0 else "is missing"
        raise ValueError(f"column {field.name!r} {problem}, but is not nullable")
    try:
        value_type, list_offsets = field.type, None
        if pa.types.is_list(field.type):
            value_type, (list_offsets, array) = field.type.value_type, _items(array)
        encoding, *values = _values(array, value_type)
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"column {field.name!r} does not fit {field.type}: {error}") from error
    return _Cells(encoding, field.nullable, present, list_offsets, *values)


def _present(array: pa.Array) -> np.ndarray | None:
    # A dictionary's `null_count` leaves out the rows that point at a null entry.
    if array.null_count or (pa.types.is_dictionary(array.type) and array.dictionary.null_count):
        present = numbers(array.is_valid())
        if not present.all():
            return present
    return None


def _items(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Offsets and items, without those that lie hidden under a null row."""
    if not hasattr(array, "value_lengths"):
        raise ValueError(f"it is {array.type}")
    lengths = array.value_lengths()
    offsets = np.zeros(len(array) + 1, np.int64)
    np.cumsum(numbers(lengths.fill_null(0) if lengths.null_count else lengths), out=offsets[1:])
    items = array.flatten()
    if _present(items) is not None:
        raise ValueError("a list holds a null")
    return offsets, items


def _values(array: pa.Array, kind: pa.DataType) -> tuple[Any, ...]:
    """The encoding, the values, and for text its offsets and bytes."""
    if kind == pa.string():
        indices = None
        if pa.types.is_dictionary(array.type):
            indices, array = _bits(array.indices, pa.int64()), array.dictionary
        array = array if array.type == kind else array.cast(kind)
        return Encoding.TEXT, indices, *offsets_and_bytes(array)
    if kind == pa.bool_():
        return Encoding.BOOLEAN, _bits(array.cast(kind), pa.int64())
    return Encoding.DOUBLE if kind == pa.float64() else Encoding.VARINT, _bits(array, kind)


def _bits(array: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    """The values as a type of 8 bytes, seen as integers. Those of null rows are arbitrary.

    int32 stays as it is in place of int64.
    """
    if not len(array):
        return None
    if array.type != kind and (array.type, kind) != (pa.int32(), pa.int64()):
        array = array.cast(kind)
    width = array.type.byte_width
    return np.frombuffer(array.buffers()[1], f"i{width}", len(array), width * array.offset)
