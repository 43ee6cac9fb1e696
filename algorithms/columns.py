"""Moves between Arrow columns and the NumPy arrays that kernels take."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa

TIME = pa.timestamp("us", "UTC")
TEXT = pa.dictionary(pa.int32(), pa.string())
ITEMS = pa.list_(pa.string())

Column: TypeAlias = pa.Array | pa.ChunkedArray


def whole(column: Column) -> pa.Array:
    """The column as one array, copied only if it is in several pieces."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def numbers(column: Column) -> np.ndarray:
    """A read-only array of a numeric column; times become microseconds since 1970."""
    array = whole(column)
    if pa.types.is_timestamp(array.type):
        array = array.view(pa.int64())
    return read_only(array.to_numpy(zero_copy_only=False))


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel again for each mutability, so inputs always come as this one."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def matrix(column: Column) -> np.ndarray:
    """A fixed-size list column as a read-only array of one row per record."""
    array = whole(column)
    return numbers(array.flatten()).reshape(len(array), array.type.list_size)


def vectors(rows: np.ndarray) -> pa.FixedSizeListArray:
    """The inverse of `matrix`."""
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def lists(rows: np.ndarray) -> pa.ListArray:
    """The rows of a matrix as lists, for an output table."""
    starts = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(pa.array(starts), pa.array(rows.ravel()))


def ragged(column: Column) -> tuple[np.ndarray, pa.Array]:
    """A list column as offsets that start at 0, and the values that they point into."""
    array = whole(column)
    offsets = numbers(array.offsets).astype(np.int64) if len(array) else np.zeros(1, np.int64)
    return read_only(offsets - offsets[0]), array.flatten()


def offsets_and_bytes(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each value of a string or binary array begins, and the bytes that hold them all."""
    if not len(values):
        return read_only(np.zeros(1, np.int32)), np.frombuffer(b"", np.uint8)
    _, offsets, data = values.buffers()
    starts = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
    return read_only(starts), read_only(np.frombuffer(data or b"", np.uint8))


def concat(tables: Iterable[pa.Table]) -> pa.Table:
    """Tables one below the other; a column that some lack is null there, and numbers widen."""
    return pa.concat_tables(tables, promote_options="permissive")


def with_columns(table: pa.Table, **columns: Column | np.ndarray) -> pa.Table:
    """The table with columns added, or replaced where they stand."""
    for name, values in columns.items():
        column = pa.array(values) if isinstance(values, np.ndarray) else values
        place = table.schema.get_field_index(name)
        table = (
            table.append_column(name, column)
            if place < 0
            else table.set_column(place, name, column)
        )
    return table


def repeated(text: str, count: int) -> pa.DictionaryArray:
    """One text for each of so many rows."""
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), pa.array([text]), safe=False)
