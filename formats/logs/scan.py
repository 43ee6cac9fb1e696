"""The kernel that cuts lines into fields, following the steps of a layout."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import prefetch, unsigned, wide
from .spans import (
    COLON,
    COMMA,
    DASH,
    DOT,
    NINE,
    QUOTE,
    SHORTEST_RECORD,
    SPACE,
    SPAN,
    ZERO,
    Lines,
    Scan,
    long_enough,
    string_end,
)
from .windows import find, peek, same, skip

# How the end of a field is found.
WORD = 0
"""At the separator, after `inner` of them."""
PHRASE = 1
"""Where the fixed text follows or, if the rest of the line then fails, where it next does."""
LIST = 2
"""At a separator that does not follow a comma."""
PORTED = 3
"""A word, whose `:port` is left out."""
QUOTED = 4
"""Like a phrase, at a quote that is not escaped. A bare `-` will do for the whole field."""
QUOTABLE = 5
"""Text in quotes, or a word."""

# What a field must look like.
ANY, NUMBER, DATED, ADDRESSES, EMPTY, PRESENT = range(6)

STEP = np.dtype(
    [
        (name, np.int32)
        for name in ("shape", "check", "slot", "separator", "inner", "fixed_start", "fixed_size")
    ]
)
_CURSOR = np.dtype(
    [(name, np.int32) for name in ("index", "at", "search", "stop")]
    + [(name, np.int32) for name in ("retry_index", "retry_at", "retry_search", "retries")]
)
"""How far a line has been read, and the last field that might have ended later."""
_FITS, _MISFIT = -1, -2
"""The `index` of a line that is done with."""
_TILE = 64
_NEXT_TILE = 1 << 14
"""About how many bytes further on the same field lies in the next tile."""
_MOST_RETRIES = 16
_IN_ADDRESS = np.isin(np.arange(256), list(b"0123456789abcdefABCDEF.:[]"))


class Layout(NamedTuple):
    """One step for each field. Whatever follows the last is ignored, unless it is `closed`."""

    steps: np.ndarray
    fixed: np.ndarray
    """The fixed text that follows each field, end to end, as a `constant`."""
    required: int
    """A line that fails after this many steps is a record without the later fields."""
    slots: Mapping[str, int]
    """For each role, the slot of its step. That is its own place here, unless a field has two."""
    closed: bool = False


class _After(NamedTuple):
    """What ends a field: its separator, and the fixed text that begins there."""

    separator: int
    fixed: np.ndarray
    start: int
    size: int
    initial: int


def scan_lines(lines: Lines, rows: np.ndarray, layout: Layout) -> Scan:
    """The records that those of the lines `rows` hold which fit the layout."""
    steps, fixed, required, slots, closed = layout
    rows = long_enough(lines, rows)
    # The last column takes the fields of `NO_SLOT`.
    columns = np.empty((len(slots) + 1, len(rows)), SPAN)
    found, cursors = np.empty(len(rows), np.int64), np.empty(_TILE, _CURSOR)
    count = _scan(
        lines.text, lines.bounds, rows, steps, fixed, required, closed, cursors, columns, found
    )
    # Several layouts are tried in turn, so one that fits few lines gives its room back.
    kept = columns[:, :count].copy() if 2 * count < len(rows) else columns[:, :count]
    spans = {
        role: kept[slot] if slot == own else kept[slot].copy()
        for own, (role, slot) in enumerate(slots.items())
    }
    return Scan(lines.text, spans, found[:count].copy())


def steps_matched(lines: Lines, row: int, layout: Layout) -> int:
    """How far into a layout a line fits."""
    rows = np.array([row], np.int64)
    shorter = (layout._replace(required=n, closed=False) for n in range(1, layout.required + 1))
    return sum(len(scan_lines(lines, rows, part).rows) for part in shorter)


@borrowing_kernel
def _scan(
    text: np.ndarray,
    bounds: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    fixed: np.ndarray,
    required: int,
    closed: bool,
    cursors: np.ndarray,
    columns: np.ndarray,
    found: np.ndarray,
) -> int:
    """Takes each step in a tile of lines before the next step. Gives the count of records.

    A field begins where the last one ended, so only in different lines can the processor look for
    several at once.
    """
    count = 0
    for tile in range(0, len(rows), _TILE):
        unfinished = min(_TILE, len(rows) - tile)
        lines = cursors[:unfinished]
        for line in range(len(lines)):
            cursor, row = lines[line], unsigned(rows[unsigned(tile + line)])
            cursor.at = cursor.search = bounds[row, 0]
            cursor.stop = bounds[row, 1]
            cursor.index, cursor.retries, cursor.retry_index = 0, 0, -1
            if cursor.stop - cursor.at < SHORTEST_RECORD:
                cursor.index, unfinished = _MISFIT, unfinished - 1
        for slot in range(len(columns) - 1):
            values = columns[slot][count:]
            for line in range(len(lines)):
                values[line].start = values[line].stop = 0
        while unfinished:
            for index in range(len(steps)):
                step = steps[index]
                shape, check, size = wide(step.shape), wide(step.check), wide(step.fixed_size)
                task = text, lines, index, step, fixed, columns[step.slot][count:]
                # All three are the same call. Constants let the compiler trim the commonest.
                if shape == WORD and size == 1 and step.inner == 0:
                    _take_step(task, wide(WORD), check, wide(1), wide(0))
                elif shape == QUOTED and size == 1 and check == ANY:
                    _take_step(task, wide(QUOTED), wide(ANY), wide(1), wide(0))
                else:
                    _take_step(task, shape, check, size, wide(step.inner))
            for line in range(len(lines)):
                cursor = lines[line]
                if cursor.index < 0:
                    continue
                may_retry = cursor.retry_index >= 0 and cursor.retries < _MOST_RETRIES
                if cursor.index < required and cursor.at <= cursor.stop and may_retry:
                    # An unescaped quote or a space inside a field ended it too soon.
                    cursor.index, cursor.retry_index = cursor.retry_index, -1
                    cursor.at, cursor.search = cursor.retry_at, cursor.retry_search + 1
                    cursor.retries += 1
                else:
                    has_more = closed and cursor.at < cursor.stop
                    cursor.index = _FITS if cursor.index >= required and not has_more else _MISFIT
                    unfinished -= 1
        first = count
        for line in range(len(lines)):
            if lines[line].index == _FITS:
                if count < first + line:
                    for slot in range(len(columns) - 1):
                        columns[slot, count] = columns[slot, first + line]
                found[unsigned(count)] = rows[unsigned(tile + line)]
                count += 1
    return count


@borrowing_part
def _take_step(task: tuple[Any, ...], shape: int, check: int, size: int, inner: int) -> None:
    """Pass a field in each line that has come to it. A line that fails stays where it is."""
    text, lines, index, step, fixed, values = task
    start = wide(step.fixed_start)
    after = _After(wide(step.separator), fixed, start, size, peek(fixed, start))
    for line in range(len(lines)):
        cursor = lines[line]
        at, stop = wide(cursor.at), wide(cursor.stop)
        if cursor.index != index or at > stop:
            continue
        prefetch(text, at + _NEXT_TILE)
        first, last, end = _field(text, at, wide(cursor.search), stop, shape, inner, after)
        if end >= 0 and (check == ANY or _passes(text, first, last, check, shape)):
            values[line].start, values[line].stop = first, last
            if shape in (QUOTED, PHRASE):
                cursor.retry_index, cursor.retry_at, cursor.retry_search = index, at, end
            cursor.at = cursor.search = end + max(size, end == stop)
            cursor.index = index + 1


@borrowing_part
def _field(
    text: np.ndarray, at: int, search: int, stop: int, shape: int, inner: int, after: _After
) -> tuple[int, int, int]:
    """The value that begins at `at`, and where the fixed text after it begins (-1: nowhere)."""
    if shape >= QUOTED and at < stop and peek(text, at) == QUOTE:
        last = string_end(text, max(at + 1, search), stop)
        while last + 1 < stop and not _follows(text, last + 1, stop, after):
            last = string_end(text, last + 1, stop)
        return at + 1, last, min(last + 1, stop)
    last = find(text, after.separator, search, stop)
    while last < stop:
        if inner == 0 and not (shape == LIST and last > at and peek(text, last - 1) == COMMA):
            if after.size <= 1 or _follows(text, last, stop, after):
                break
            if shape != PHRASE:
                return 0, 0, -1
        last, inner = find(text, after.separator, last + 1, stop), max(inner - 1, 0)
    if shape == QUOTED and not (last == at + 1 and peek(text, at) == DASH):
        return 0, 0, -1
    if shape == PORTED:
        for colon in range(last - 1, at, -1):
            if peek(text, colon) == COLON:
                return at, colon, last
    return at, last, last


@borrowing_part
def _follows(text: np.ndarray, at: int, stop: int, after: _After) -> bool:
    if after.size == 1:
        return peek(text, at) == after.initial
    return after.size <= stop - at and same(text, at, after.fixed, after.start, after.size)


@borrowing_part
def _passes(text: np.ndarray, first: int, last: int, check: int, shape: int) -> bool:
    if check == EMPTY or first == last:
        return check == EMPTY and first == last
    if check == DATED:
        return ZERO <= peek(text, first) <= NINE
    if check == NUMBER and skip(text, ZERO, NINE, first, last) == last:
        return True
    if last == first + 1 and peek(text, first) == DASH:
        return check != PRESENT
    if check == ADDRESSES:
        return _ends_in_address(text, first, last, shape == QUOTED)
    return check == PRESENT


@borrowing_part
def _ends_in_address(text: np.ndarray, first: int, last: int, port_allowed: bool) -> bool:
    """Of a list only the last entry is looked at, as the client may have written the others."""
    dots = colons = letters = 0
    for at in range(last - 1, first - 1, -1):
        byte = peek(text, at)
        if byte in (COMMA, SPACE):
            break
        if not _IN_ADDRESS[byte]:
            return False
        dots += byte == DOT
        colons += byte == COLON
        letters += byte > COLON
    return colons > 1 or (dots == 3 and letters == 0 and (colons == 0 or port_allowed))
