"""Avro records into Arrow columns, by kernels that trust no byte of their input.

One pass checks the records and notes where each field of each starts. After that, any column of
any rows is decoded without a look at the rest.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import copy, eight_bytes, wide
from .fields import NEVER_NULL, PADDING, Encoding, Field

_DAMAGED = 1 << 62
"""A position past the end of any data."""

_FIELD = np.dtype(
    [(name, np.int64) for name in ("encoding", "is_array", "null_branch", "item_null_branch")]
)


@borrowing_part
def _varint(data: np.ndarray, at: int) -> tuple[Any, int]:
    bits, shift = np.uint64(data[np.uint64(at)]), np.uint64(7)
    while bits >> shift:  # The last byte's top bit says that more follow.
        at += 1
        byte = np.uint64(data[np.uint64(at)])
        bits ^= (byte ^ np.uint64(1)) << shift
        if shift == np.uint64(63):
            at = at if byte < np.uint64(128) else _DAMAGED
            break
        shift += np.uint64(7)
    return np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1)), at + 1


@borrowing_part
def _is_present(data: np.ndarray, at: int, null_branch: int) -> tuple[bool, int]:
    if null_branch == NEVER_NULL:
        return True, at
    branch, at = _varint(data, at)
    if at >= _DAMAGED or not 0 <= branch <= 1:
        return False, _DAMAGED
    return branch != null_branch, at


@borrowing_part
def _value(data: np.ndarray, at: int, encoding: int) -> tuple[Any, int]:
    """An integer, the bits of a float, or the length of a text; and the position after it."""
    if encoding == Encoding.VARINT:
        return _varint(data, at)
    if encoding == Encoding.TEXT:
        length, at = _varint(data, at)
        return length, (at + length if 0 <= length < len(data) else _DAMAGED)
    if encoding == Encoding.BOOLEAN:
        return np.int64(data[np.uint64(at)]), at + 1
    return eight_bytes(data, at), at + (8 if encoding == Encoding.DOUBLE else 4)


@borrowing_part
def _run(data: np.ndarray, at: int) -> tuple[Any, int]:
    """An array is runs of items, each led by its count, up to an empty run."""
    count, at = _varint(data, at)
    if count < 0 and at < _DAMAGED:  # The run's size in bytes follows such a count.
        count, at = -count, _varint(data, at)[1]
    return count, (at if count >= 0 else _DAMAGED)


@borrowing_part
def _pass_array(data: np.ndarray, at: int, end: int, field: Any) -> tuple[int, int]:
    """Its length, and the position after it."""
    encoding, null_branch, length = field.encoding, field.item_null_branch, 0
    while at <= end:
        count, at = _run(data, at)
        if count == 0:
            break
        for _ in range(count):
            if at > end:
                break
            present, at = _is_present(data, at, null_branch)
            if present:
                at = _value(data, at, encoding)[1]
        length += count
    return length, at


@borrowing_kernel
def _locate(data: np.ndarray, fields: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> int:
    """Gives the position after the last record. Nothing is read beyond the padding."""
    at, end = 0, len(data) - PADDING
    for row in range(starts.shape[1]):
        for index in range(len(fields)):
            field = fields[index]
            starts[index, row] = at
            present, at = _is_present(data, at, field.null_branch)
            if field.is_array:
                length = -1
                if present:
                    length, at = _pass_array(data, at, end, field)
                lengths[index, row] = length
            elif present:
                at = _value(data, at, field.encoding)[1]
            if at > end:
                return at
        starts[len(fields), row] = at
    return at


@borrowing_kernel
def _gather(
    data: np.ndarray,
    field: Any,
    starts: np.ndarray,
    values: np.ndarray,
    present: np.ndarray,
    text: np.ndarray,
) -> None:
    """Decode a field that has been checked. The value of a text is where it ends in `text`."""
    encoding, is_array = field.encoding, field.is_array
    null_branch = field.item_null_branch if is_array else field.null_branch
    index = written = 0
    for row in range(len(starts)):
        at, count = wide(starts[row]), 1
        if is_array:
            has_items, at = _is_present(data, at, field.null_branch)
            count, at = _run(data, at) if has_items else (0, at)
        while count:
            is_there, at = _is_present(data, at, null_branch)
            value, at = _value(data, at, encoding) if is_there else (0, at)
            if encoding == Encoding.TEXT:
                # A copy of fixed length is quicker, and both arrays are padded for it.
                if value <= PADDING:
                    copy(text, written, data, at - value, PADDING)
                else:
                    copy(text, written, data, at - value, value)
                value = written = written + value
            values[np.uint64(index)], present[np.uint64(index)] = value, is_there
            index, count = index + 1, count - 1
            if is_array and not count:
                count, at = _run(data, at)


class Located:
    """Checked records, followed by `PADDING` bytes."""

    def __init__(self, data: np.ndarray, rows: int, fields: list[Field]) -> None:
        if len(data) >= 2**31:
            raise ValueError("a block is larger than 2 GB")
        self._data, self._fields = data, fields
        parts = _FIELD.names or ()
        self._plan = np.array([tuple(getattr(f, part) for part in parts) for f in fields], _FIELD)
        self._starts = np.empty((len(fields) + 1, rows), np.int32)
        self._lengths = np.empty((len(fields), rows), np.int32)
        """Of arrays; -1 for a null one."""
        if _locate(data, self._plan, self._starts, self._lengths) != len(data) - PADDING:
            raise ValueError("a block's records do not fit its size")

    def lengths(self, index: int, rows: np.ndarray | slice) -> np.ndarray:
        return np.maximum(self._lengths[index][rows], 0)

    def column(self, index: int, rows: np.ndarray | slice) -> pa.Array:
        """As it is stored: whole numbers, times and enums as int64."""
        field, starts = self._fields[index], self._starts[index][rows]
        count, text_bytes = len(starts), 0
        if field.is_array:
            offsets = np.zeros(count + 1, np.int32)
            np.cumsum(self.lengths(index, rows), out=offsets[1:])
            count = offsets[-1]
        if field.encoding == Encoding.TEXT:
            text_bytes = (self._starts[index + 1][rows] - starts).sum() + PADDING
        values, present = np.empty(count, np.int64), np.empty(count, np.bool_)
        text = np.empty(text_bytes, np.uint8)
        _gather(self._data, self._plan[index], starts, values, present, text)
        array = _value_array(field, values, present, text)
        if not field.is_array:
            return array
        buffers = [_validity(self._lengths[index][rows] >= 0), pa.py_buffer(offsets)]
        return pa.Array.from_buffers(pa.list_(array.type), len(starts), buffers, children=[array])


def _value_array(
    field: Field, values: np.ndarray, present: np.ndarray, text: np.ndarray
) -> pa.Array:
    if field.encoding == Encoding.TEXT:
        offsets = np.zeros(len(values) + 1, np.int32)
        offsets[1:] = values
        buffers = [pa.py_buffer(offsets), pa.py_buffer(text[: offsets[-1]])]
    elif field.encoding == Encoding.BOOLEAN:
        buffers = [_bitmap(values != 0)]
    elif field.encoding == Encoding.FLOAT:
        buffers = [pa.py_buffer(values.astype(np.uint32))]
    else:
        buffers = [pa.py_buffer(values)]
    return pa.Array.from_buffers(field.stored_type, len(values), [_validity(present), *buffers])


def _validity(present: np.ndarray) -> pa.Buffer | None:
    return None if present.all() else _bitmap(present)


def _bitmap(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
