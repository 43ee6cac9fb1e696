"""Avro records whose columns are decoded only when they are asked for, and only for some rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from ...algorithms.errors import InputError
from .fields import Field
from .row_by_row import RowByRow

ROW_READER_BYTES = 1 << 20
"""A process decodes this much row by row, in less time than Numba takes to load."""

_bytes_decoded = 0


class _Decoder(Protocol):
    def column(self, index: int, rows: np.ndarray | slice) -> pa.Array: ...

    def lengths(self, index: int, rows: np.ndarray | slice) -> np.ndarray: ...


class Records:
    """Has as much of a table's interface as it takes to choose rows and columns."""

    def __init__(
        self, place: str, fields: list[Field], decoder: _Decoder, rows: np.ndarray | slice
    ) -> None:
        """`rows` are some of the decoder's, or a slice from its first."""
        self._place, self._fields, self._decoder, self._rows = place, fields, decoder, rows
        self._columns: dict[str, pa.Array] = {}
        self.num_rows: int = rows.stop if isinstance(rows, slice) else len(rows)
        self.column_names = [field.name for field in fields]

    @classmethod
    def of(cls, place: str, fields: list[Field], data: np.ndarray, rows: int) -> "Records":
        """`data` ends with `PADDING` bytes that are no part of the records."""
        global _bytes_decoded
        _bytes_decoded += len(data)
        if _bytes_decoded <= ROW_READER_BYTES:
            return cls(place, fields, RowByRow(data, rows, fields), slice(rows))
        from .decoding import Located

        return cls(place, fields, Located(data, rows, fields), slice(rows))

    def __getitem__(self, name: str) -> pa.Array:
        if name not in self._columns:
            index = self._index(name)
            with damage_reported(self._place):
                stored = self._decoder.column(index, self._rows)
                self._columns[name] = _typed(stored, self._fields[index])
        return self._columns[name]

    def lengths(self, name: str) -> np.ndarray:
        """Of a column of lists, which is not decoded for it."""
        return self._decoder.lengths(self._index(name), self._rows)

    def filter(self, is_kept: np.ndarray) -> "Records":
        kept = np.flatnonzero(is_kept)
        return self if len(kept) == self.num_rows else self.take(kept)

    def take(self, indices: np.ndarray) -> "Records":
        rows = indices if isinstance(self._rows, slice) else self._rows[indices]
        return Records(self._place, self._fields, self._decoder, rows)

    def select(self, names: Sequence[str] | None = None) -> pa.Table:
        fields = self._fields if names is None else [self._fields[self._index(n)] for n in names]
        schema = pa.schema([field.arrow() for field in fields])
        return pa.Table.from_arrays([self[field.name] for field in fields], schema=schema)

    def _index(self, name: str) -> int:
        if name not in self.column_names:
            raise InputError(f"{self._place}: there is no column {name!r}")
        return self.column_names.index(name)


Rows: TypeAlias = pa.Table | Records
SomeRows = TypeVar("SomeRows", pa.Table, Records)


@contextmanager
def damage_reported(place: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # fastavro and its codecs share no base class.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        cause = str(error) or type(error).__name__
        raise InputError(f"{place}: the Avro file is truncated or damaged ({cause})") from error


def _typed(stored: pa.Array, field: Field) -> pa.Array:
    """A column as its logical type. Text that is not UTF-8, or a number out of range, raises."""
    values = stored.values if field.is_array else stored
    if field.symbols is not None:
        values = pa.array(field.symbols, pa.string()).take(values)
    elif values.type != field.value_type:
        values = values.cast(pa.int32()) if field.value_type.bit_width == 32 else values
        values = values.view(field.value_type)
    values.validate(full=True)
    if not field.is_array:
        return values
    kind = pa.list_(field.value_type)
    return pa.Array.from_buffers(kind, len(stored), stored.buffers()[:2], children=[values])
