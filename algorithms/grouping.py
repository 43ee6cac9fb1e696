"""Grouping and ordering of column batches."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .columns import Column, numbers, ragged, read_only, whole
from .compiled import borrowing_kernel, kernel

_SPREAD = 0x5851F42D4C957F2D


@kernel
def _counting_sort(keys: np.ndarray, key_count: int) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(key_count + 2, np.int64)
    for key in keys:
        offsets[key + 2] += 1
    for key in range(key_count):
        offsets[key + 2] += offsets[key + 1]
    order = np.empty(len(keys), np.int64)
    for row, key in enumerate(keys):
        order[offsets[key + 1]] = row
        offsets[key + 1] += 1
    return order, offsets[: key_count + 1]


@borrowing_kernel
def _number(values: np.ndarray, slots: np.ndarray, keys: np.ndarray, distinct: np.ndarray) -> int:
    """How many values are distinct, or -1 if they fill half of the hash table `slots`."""
    count, mask = 0, len(slots) - 1
    for row, value in enumerate(values):
        place = (value ^ value >> 32) * _SPREAD >> 32 & mask
        while slots[place] and distinct[slots[place] - 1] != value:
            place = (place + 1) & mask
        if not slots[place]:
            if 2 * count > mask:
                return -1
            distinct[count] = value
            count += 1
            slots[place] = count
        keys[row] = slots[place] - 1
    return count


def numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each integer's number among the distinct ones in order of appearance, and those integers."""
    wide = read_only(values.view(np.int64) if values.itemsize == 8 else values.astype(np.int64))
    keys, distinct = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
    # A small table stays in the cache, and most columns have few values for their length.
    size = 1 << (len(values) // 2).bit_length()
    while (count := _number(wide, np.zeros(size, np.int32), keys, distinct)) < 0:
        size *= 4
    return read_only(keys), distinct[:count].astype(values.dtype)


def group_rows(keys: np.ndarray, key_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in stable order of their keys (0 to key_count - 1), and where each key begins."""
    return _counting_sort(read_only(keys.astype(np.int32, copy=False)), key_count)


def dense_keys(values: Column | np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Each value's number among the distinct values, and those values."""
    if isinstance(values, np.ndarray) or (
        pa.types.is_integer(values.type) and not values.null_count
    ):
        keys, distinct = numbered(values if isinstance(values, np.ndarray) else numbers(values))
        return keys, pa.array(distinct)
    array = whole(values)
    encoded = _trimmed(array) if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    return numbers(encoded.indices), encoded.dictionary


def split_by(table: pa.Table, values: Column | np.ndarray) -> Iterator[tuple[Any, pa.Table]]:
    """The rows of each distinct value, in their order."""
    keys, distinct = dense_keys(values)
    if len(distinct) == 1:
        yield distinct[0].as_py(), table
        return
    order, offsets = group_rows(keys, len(distinct))
    table = table.take(order)
    for key, value in enumerate(distinct.to_pylist()):
        if offsets[key] < offsets[key + 1]:
            yield value, table.slice(offsets[key], offsets[key + 1] - offsets[key])


def trim_dictionaries(table: pa.Table) -> pa.Table:
    """The same table without the dictionary entries that no row uses, ready to be stored."""
    return pa.table([_trimmed(whole(column)) for column in table.columns], names=table.column_names)


def _trimmed(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) == 1 and len(array) > array.null_count:
            return array
        if array.null_count:
            used = pc.dictionary_encode(array.indices)
            codes, entries = used.indices, used.dictionary
        else:
            codes, entries = numbered(numbers(array.indices))
        return pa.DictionaryArray.from_arrays(codes, array.dictionary.take(entries), safe=False)
    if pa.types.is_list(array.type) and pa.types.is_dictionary(array.type.value_type):
        offsets, values = ragged(array)
        return pa.ListArray.from_arrays(offsets, _trimmed(values))
    return array


def alphabetical(column: Column) -> tuple[np.ndarray, pa.Array]:
    """Each text's rank among the distinct texts, and those texts in order."""
    keys, texts = dense_keys(column)
    if len(texts) == 1:
        return keys, texts
    ranks = numbers(pc.rank(texts, tiebreaker="dense")).astype(np.int32) - 1
    holders = np.empty(ranks.max(initial=-1) + 1, np.int64)
    holders[ranks] = np.arange(len(ranks))
    return read_only(ranks[keys]), texts.take(holders)
