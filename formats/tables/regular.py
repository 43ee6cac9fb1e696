"""The fast way through rows: a kernel for the rows that are spelled like a pattern.

Arrow's readers are several times slower, so they are left only the other rows.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...algorithms.columns import offsets_and_bytes
from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import copy, find_within, same_within, wide
from .decimals import number_at

NUMBER = 0
INTEGER = 1
STRING = 2
"""Up to the fixed text that follows, with no quote, backslash or control character."""
FIELD = 3
"""Up to the fixed text that follows, or else in quotes with none between. It is given as bytes."""

_SPACE, _QUOTE, _BACKSLASH = b' "\\'

Cells = dict[str, pa.Array]


class Pattern(NamedTuple):
    """A row is `fixed[0]`, a value, `fixed[1]`, and so on. The last fixed text ends the line."""

    fixed: Sequence[bytes]
    shapes: Sequence[int]
    columns: Mapping[str, int | list[int]]
    """Which value each column holds, or which numbers if it holds lists."""
    mark: str = "."


def read_regular(rows: pa.Array, pattern: Pattern, parse: Callable[[pa.Array], Cells]) -> Cells:
    """What `parse` gives for these rows, though it sees only those that do not fit the pattern.

    An integer that is none raises `ArrowInvalid`.
    """
    if len(rows) * len(pattern.shapes) > rows.nbytes:  # too short to fit, so make no room for them
        return parse(rows)
    fits, cells = _fitting(rows, pattern)
    if 2 * np.count_nonzero(fits) < len(rows):
        return parse(rows)
    if fits.all():
        return cells
    others = parse(rows.filter(~fits))
    if any(others[name].type != column.type for name, column in cells.items()):
        return parse(rows)
    places = np.where(fits, np.arange(len(rows)), len(rows) - 1 + np.cumsum(~fits))
    return {name: pa.concat_arrays([cells[name], others[name]]).take(places) for name in cells}


def _fitting(rows: pa.Array, pattern: Pattern) -> tuple[np.ndarray, Cells]:
    """Which rows fit, and their cells. Those of other rows mean nothing."""
    bounds, text = offsets_and_bytes(rows)
    fixed = np.frombuffer(b"".join(pattern.fixed), np.uint8)
    fixed_bounds = np.cumsum([0, *map(len, pattern.fixed)])
    shapes = np.array(pattern.shapes, np.int64)
    is_number = shapes == NUMBER
    slots = np.where(is_number, is_number.cumsum(), (~is_number).cumsum()) - 1
    values = np.zeros((np.count_nonzero(is_number), len(rows)))
    spans = np.zeros((len(shapes) - len(values), len(rows), 2), np.int32)
    fits = np.zeros(len(rows), bool)
    _read(text, bounds, fixed, fixed_bounds, shapes, slots, ord(pattern.mark), values, spans, fits)

    cells = {}
    for name, place in pattern.columns.items():
        if isinstance(place, list):
            starts = np.arange(len(rows) + 1, dtype=np.int32) * len(place)
            cells[name] = pa.ListArray.from_arrays(starts, values[slots[place]].T.ravel())
        elif is_number[place]:
            cells[name] = pa.array(values[slots[place]])
        else:
            raw = _column(text, spans[slots[place]], fits)
            cells[name] = raw if shapes[place] == FIELD else raw.view(pa.string())
            if shapes[place] == INTEGER:
                cells[name] = cells[name].cast(pa.int64())
    return fits, cells


def _column(text: np.ndarray, spans: np.ndarray, fits: np.ndarray) -> pa.Array:
    """The bytes of one value in each row, or null where the row does not fit."""
    offsets = np.zeros(len(fits) + 1, np.int32)
    np.cumsum((spans[:, 1] - spans[:, 0]) * fits, out=offsets[1:])
    data = np.empty(offsets[-1], np.uint8)
    _gather(text, spans, offsets, data)
    buffers = [np.packbits(fits, bitorder="little"), offsets, data]
    return pa.Array.from_buffers(pa.binary(), len(fits), list(map(pa.py_buffer, buffers)))


@borrowing_kernel
def _gather(text: np.ndarray, spans: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(spans)):
        copy(data, offsets[row], text, spans[row, 0], offsets[row + 1] - offsets[row])


@borrowing_kernel
def _read(
    text: np.ndarray,
    bounds: np.ndarray,
    fixed: np.ndarray,
    fixed_bounds: np.ndarray,
    shapes: np.ndarray,
    slots: np.ndarray,
    mark: int,
    values: np.ndarray,
    spans: np.ndarray,
    fits: np.ndarray,
) -> None:
    for row in range(len(fits)):
        stop = wide(bounds[row + 1])
        at = _past(text, wide(bounds[row]), stop, fixed, fixed_bounds[0], fixed_bounds[1])
        place = 0
        while place < len(shapes) and 0 <= at < stop:
            shape, slot, follows = shapes[place], slots[place], fixed_bounds[place + 1]
            first = at
            if shape in (NUMBER, INTEGER):
                value, at = number_at(text, at, mark)
                last = at
                if value != value:
                    break
                if shape == NUMBER:
                    values[slot, row] = value
            elif shape == FIELD and text[np.uint64(at)] == _QUOTE:
                first, last = at + 1, find_within(text, _QUOTE, at + 1, stop - 1)
                if last == stop - 1:
                    break
                at = last + 1
            elif shape == FIELD:
                at = last = find_within(text, fixed[follows], at, stop - 1)
            else:
                at = last = _text_end(text, at, wide(fixed[follows]))
            if shape != NUMBER:
                spans[slot, row, 0], spans[slot, row, 1] = first, last
            place += 1
            at = _past(text, at, stop, fixed, follows, fixed_bounds[place + 1])
        fits[row] = place == len(shapes) and at == stop


@borrowing_part
def _past(text: np.ndarray, at: int, stop: int, fixed: np.ndarray, first: int, last: int) -> int:
    """The place after the fixed text, or -1 if that is not what comes at `at`."""
    size = last - first
    if size == 1:
        return at + 1 if text[np.uint64(at)] == fixed[np.uint64(first)] else -1
    return at + size if size <= stop - at and same_within(text, at, fixed, first, size) else -1


@borrowing_part
def _text_end(text: np.ndarray, at: int, end: int) -> int:
    byte = text[np.uint64(at)]
    while byte >= _SPACE and byte != end and byte not in (_QUOTE, _BACKSLASH):
        at += 1
        byte = text[np.uint64(at)]
    return at
