"""The order in which a stream's records reach the miners."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .columns import Column, concat, matrix, numbers, ragged
from .errors import InputError
from .grouping import alphabetical

# The visitor comes last: it only settles which of two otherwise equal sessions is which.
_CONTENT = ("start", "hits", "pages", "page_hits", "items", "vector", "probability", "visitor")


def order_column(records: pa.Table) -> str:
    """`position` if an earlier stage has numbered the records, else `time`, else `order`."""
    return next(name for name in ("position", "time", "order") if name in records.column_names)


def joined_in_order(pieces: Iterable[pa.Table]) -> pa.Table:
    """Pieces by their first rows, which after a shuffle is often all the sorting they need."""
    pieces = list(pieces)
    if len(names := sorted(set(map(order_column, pieces)))) > 1:
        raise InputError(f"some records are ordered by `{names[0]}` and others by `{names[1]}`")
    return concat(sorted(pieces, key=lambda piece: _order_keys(piece)[0]))


def _order_keys(records: pa.Table) -> np.ndarray:
    name = order_column(records)
    column = records[name]
    if column.null_count or not pa.types.is_primitive(column.type):
        raise InputError(f"`{name}` orders the records, so it must be a number in every one")
    return numbers(column)


def in_order(records: pa.Table) -> pa.Table:
    """Sort one stream's records. Ties are settled by content, never by arrival."""
    keys = _order_keys(records)
    if np.all(keys[1:] > keys[:-1]):
        return records
    records, order = records.combine_chunks(), np.argsort(keys, kind="stable")
    content = [name for name in _CONTENT if name in records.column_names]
    places, keys = np.arange(len(order)), keys[order]
    for name in content:
        is_like_last = np.append(False, keys[1:] == keys[:-1])
        is_tied = is_like_last | np.roll(is_like_last, -1)
        if not is_tied.any():
            break
        places, ties = places[is_tied], np.cumsum(~is_like_last[is_tied])
        ranks = pc.rank(_sortable(records[name].take(order[places])), tiebreaker="dense")
        keys = ties * (len(places) + 1) + numbers(ranks).astype(np.int64)
        by_content = np.argsort(keys, kind="stable")
        order[places], keys = order[places][by_content], keys[by_content]
    return records.take(order)


def _sortable(column: Column) -> Column:
    """Arrow does not sort lists, so each becomes bytes that compare as the list would."""
    if pa.types.is_null(column.type):
        return column.cast(pa.int8())
    if pa.types.is_fixed_size_list(column.type):
        rows = matrix(column)
        bits = (rows.ravel() + 0.0).astype(np.float64, copy=False).view(np.int64)
        ascending = bits ^ ((bits >> 63) | np.int64(-(2**63)))
        return _as_bytes(np.arange(len(rows) + 1) * rows.shape[1], ascending)
    if pa.types.is_list(column.type):
        offsets, values = ragged(column)
        is_number = pa.types.is_integer(values.type)
        return _as_bytes(offsets, numbers(values) if is_number else alphabetical(values)[0])
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _as_bytes(offsets: np.ndarray, values: np.ndarray) -> pa.Array:
    big_endian = values.astype(values.dtype.newbyteorder(">"))
    buffers = [None, pa.py_buffer(offsets * values.itemsize), pa.py_buffer(big_endian.tobytes())]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
