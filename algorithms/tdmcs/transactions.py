"""Runs of transactions as integer arrays, with names for just the items that they hold."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..columns import Column, numbers, ragged, read_only
from ..compiled import borrowing_kernel
from ..errors import InputError


class Transactions(NamedTuple):
    """Transaction t holds `items[offsets[t]:offsets[t + 1]]`, which index `names`.

    No transaction repeats an item, and no name is there twice.
    """

    offsets: np.ndarray
    items: np.ndarray
    names: pa.StringArray

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def between(self, start: int, stop: int) -> "Transactions":
        offsets = self.offsets[start : stop + 1]
        items = self.items[offsets[0] : offsets[-1]]
        return Transactions(read_only(offsets - offsets[0]), items, self.names)

    def last(self, count: int) -> "Transactions":
        """At most so many, without the names that only earlier ones hold."""
        return _tidy(*self.between(self.size - count, self.size)) if count < self.size else self

    def to_lists(self) -> list[list[str]]:
        return pa.LargeListArray.from_arrays(self.offsets, self.names.take(self.items)).to_pylist()


def encode(column: Column, position: int = 0) -> list[Transactions]:
    """A copy of a list column, whose first row follows the stream's `position`, for `join`."""
    pieces = []
    for chunk in column.chunks if isinstance(column, pa.ChunkedArray) else [column]:
        if len(chunk):
            pieces.append(_encode_chunk(chunk, position))
            position += len(chunk)
    return pieces


def join(pieces: Sequence[Transactions], last: int | None = None) -> Transactions:
    """One run of all transactions or the last so many, in which each item has one id."""
    if last is not None:
        after = list(accumulate((piece.size for piece in pieces[:0:-1]), initial=0))[::-1]
        pieces = [p.last(last - n) for p, n in zip(pieces, after, strict=True) if n < last]
    if len(pieces) == 1:
        return pieces[0]
    merged = pa.concat_arrays([piece.names for piece in pieces]).dictionary_encode()
    ids = numbers(merged.indices)
    offsets = [np.zeros(1, np.int64)]
    items = np.empty(sum(len(piece.items) for piece in pieces), np.int32)
    first_name = first_item = 0
    for piece in pieces:
        offsets.append(piece.offsets[1:] + first_item)
        place = items[first_item : first_item + len(piece.items)]
        ids[first_name:].take(piece.items, out=place, mode="wrap")  # the default is buffered
        first_name += len(piece.names)
        first_item += len(piece.items)
    return Transactions(read_only(np.concatenate(offsets)), read_only(items), merged.dictionary)


def _encode_chunk(lists: pa.Array, position: int) -> Transactions:
    if pa.types.is_fixed_size_list(lists.type):
        lists = lists.cast(pa.list_(lists.type.value_type))
    if not (pa.types.is_list(lists.type) or pa.types.is_large_list(lists.type)):
        raise InputError(f"each transaction must be a list of items, and these are {lists.type}")
    if lists.null_count:
        row = position + 1 + numbers(lists.is_null()).argmax()
        raise InputError(f"transaction {row:,} is missing (null); an empty one is an empty list")
    offsets, values = ragged(lists)
    if not len(values):
        return _tidy(offsets, np.empty(0, np.int32), pa.array([], pa.string()))
    if values.null_count or (pa.types.is_dictionary(values.type) and values.dictionary.null_count):
        missing = numbers(values.is_null())
        if missing.any():
            row = position + np.searchsorted(offsets, missing.argmax(), side="right")
            raise InputError(f"transaction {row:,} has a missing (null) item")
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if kind not in (pa.string(), pa.large_string()) and not pa.types.is_integer(kind):
        raise InputError(f"items must be strings or whole numbers, and these are {kind}")
    coded = values.dictionary_encode()
    piece = _tidy(offsets, numbers(coded.indices).astype(np.int32, copy=False), coded.dictionary)
    if pa.types.is_dictionary(values.type):
        distinct = piece.names.dictionary_encode()
        if len(distinct.dictionary) < len(piece.names):
            return _tidy(piece.offsets, numbers(distinct.indices)[piece.items], distinct.dictionary)
    return piece


def _tidy(offsets: np.ndarray, items: np.ndarray, names: pa.Array) -> Transactions:
    """Drop repeated items and unused names."""
    new_offsets, new_items = np.zeros_like(offsets), np.empty_like(items)
    used = np.empty(len(names), np.int32)
    seen = np.full((len(names), 2), -1)
    count = _renumber(read_only(offsets), read_only(items), new_offsets, new_items, used, seen)
    return Transactions(
        read_only(new_offsets),
        read_only(new_items[: new_offsets[-1]]),
        names.take(used[:count]).cast(pa.string()),
    )


@borrowing_kernel
def _renumber(
    offsets: np.ndarray,
    items: np.ndarray,
    new_offsets: np.ndarray,
    new_items: np.ndarray,
    used: np.ndarray,
    seen: np.ndarray,
) -> int:
    """Number items as they first appear. `seen` has each one's new id and last transaction."""
    count = kept = 0
    for transaction in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[transaction]), np.uint64(offsets[transaction + 1])):
            item = np.uint32(items[at])
            if seen[item, 0] < 0:
                seen[item, 0] = count
                used[count] = item
                count += 1
            new_items[np.uint64(kept)] = seen[item, 0]
            kept += seen[item, 1] != transaction
            seen[item, 1] = transaction
        new_offsets[transaction + 1] = kept
    return count
