"""A kernel that lays columns out as Avro records.

It writes a row at a time, so it needs every column at once. Numba would compile it anew for each
mix of arrays, so a column is a record of their addresses, and the caller keeps the arrays alive.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...algorithms.compiled import address_of, borrowing_kernel, borrowing_part
from .fields import Encoding

COLUMN = np.dtype(
    [
        ("encoding", np.int64),
        ("nullable", np.int64),
        ("is_narrow", np.int64),  # Whether `values` are int32 rather than int64.
        ("text_size", np.int64),
        # The rest are addresses, or 0 if they do not apply.
        ("present", np.int64),  # A bool for each row, if any is null.
        ("list_offsets", np.int64),
        ("values", np.int64),  # Integers, the bits of doubles, or indices into `text_offsets`.
        ("text_offsets", np.int64),
        ("text", np.int64),
    ]
)

_SHORT_TEXT = 64
"""Copying this many bytes is quicker than copying fewer, whose number varies."""
_MARGIN = 2 * _SHORT_TEXT
"""More than is ever written between two checks for room."""
_NO_ROOM = 1 << 62


def _pointer_to(kind: Any) -> Any:
    pointer = types.CPointer(kind)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer))

    return intrinsic(lambda typing, address: (pointer(types.int64), emit))


_bytes, _ints, _longs = map(_pointer_to, (types.uint8, types.int32, types.int64))


@intrinsic
def _put_bytes(typing: Any, address: Any, count: Any, out: Any, at: Any) -> Any:
    """`_put_bytes(address, count, out, at)`: copy them, and give the place after them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, count, array, at = values
        target = address_of(context, builder, out, array, at)
        cgutils.raw_memcpy(builder, target, builder.inttoptr(address, target.type), count, 1)
        return builder.add(at, count)

    return types.int64(types.int64, types.int64, out, types.int64), emit


@borrowing_part
def _put_varint(number: int, out: np.ndarray, at: int) -> int:
    bits = np.uint64((number << 1) ^ (number >> 63))
    while bits > np.uint64(127):
        out[np.uint64(at)] = bits | np.uint64(128)
        bits >>= np.uint64(7)
        at += 1
    out[np.uint64(at)] = bits
    return at + 1


@borrowing_part
def _put_text(column: Any, entry: int, out: np.ndarray, at: int) -> int:
    start = _ints(column.text_offsets)[entry]
    length = _ints(column.text_offsets)[entry + 1] - start
    at = _put_varint(length, out, at)
    if length <= _SHORT_TEXT <= column.text_size - start:
        _put_bytes(column.text + start, _SHORT_TEXT, out, at)
        return at + length
    return _put_bytes(column.text + start, length, out, at) if at + length <= len(out) else _NO_ROOM


@borrowing_part
def _put_value(column: Any, index: int, out: np.ndarray, at: int) -> int:
    if column.encoding == Encoding.DOUBLE:
        return _put_bytes(column.values + 8 * index, 8, out, at)
    value = index
    if column.is_narrow:
        value = _ints(column.values)[index]
    elif column.values:
        value = _longs(column.values)[index]
    if column.encoding == Encoding.VARINT:
        return _put_varint(value, out, at)
    if column.encoding == Encoding.TEXT:
        return _put_text(column, value, out, at)
    out[np.uint64(at)] = value
    return at + 1


@borrowing_part
def _put_cell(column: Any, row: int, out: np.ndarray, at: int) -> int:
    if column.nullable:
        is_null = column.present != 0 and _bytes(column.present)[row] == 0
        out[np.uint64(at)] = 0 if is_null else 2  # The union's branch, as a varint.
        at += 1
        if is_null:
            return at
    if not column.list_offsets:
        return _put_value(column, row, out, at)
    first, last = _longs(column.list_offsets)[row], _longs(column.list_offsets)[row + 1]
    if last > first:
        at = _put_varint(last - first, out, at)
    for index in range(first, last):
        at = _put_value(column, index, out, at)
        if at > len(out) - _MARGIN:
            return _NO_ROOM
    out[np.uint64(at)] = 0
    return at + 1


@borrowing_kernel
def put_rows(
    columns: np.ndarray, row: int, rows: int, out: np.ndarray, used: int, enough: int
) -> tuple[int, int]:
    """Add records from `row` on, until `enough` bytes are used or the next has no room.

    Gives the next row and the bytes used.
    """
    while row < rows and used < enough:
        at = used
        for index in range(len(columns)):
            at = _put_cell(columns[index], row, out, at)
            if at > len(out) - _MARGIN:
                return row, used
        row, used = row + 1, at
    return row, used
