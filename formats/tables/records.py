"""Finds where the records of a delimited file begin, and which of them are malformed.

Arrow parses the values, but it cannot say on which line a row was, and one unclosed quote makes
it swallow the lines that follow. So it is given only the records that pass this scan.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..chunks import Split
from ..primitives import LANES, find_within, places
from ..sources import open_uncompressed
from .rows import Rows, pieces, text_blocks

LONGEST_MULTILINE_RECORD = 1 << 16
FIELD_MARK = 0x1F
WRONG_WIDTH = "the row has more or fewer fields than the table"
UNCLOSED_QUOTE = "a quote is not closed"

_ROW, _BLANK, _COMMENT, _WRONG_WIDTH, _UNCLOSED, _UNFINISHED = range(6)
_LINE_FEED, _RETURN, _SPACE, _QUOTE, _HASH, _BACKTICK = b'\n\r "#`'
# In the file, a line feed may have a return before it and a byte order mark after it.
_MOST_LINE_END = 5
_WITHIN_REACH = _MOST_LINE_END * (LONGEST_MULTILINE_RECORD + 1)


class Records(NamedTuple):
    rows: Rows
    tidy: pa.Array
    """Each row's bytes with stray carriage returns blanked and padding moved inside quotes."""


def scan(
    text: bytes, separator: str, width: int, end: int, final: bool = True, until: int | None = None
) -> tuple[Records, bytes]:
    """The records that begin before `until`, and the rest of the text.

    Unless the text is `final`, a record that its last line leaves open is part of the rest. With
    a `width` of 0, each line is a record of any width, and `FIELD_MARK` replaces its separators.
    """
    original = np.frombuffer(text, np.uint8)
    tidy = original.copy()
    most = np.count_nonzero(tidy == _LINE_FEED)
    starts, lines = np.zeros((2, most + 1), np.int64)
    kinds = np.zeros(most, np.uint8)
    until = len(text) if until is None else until
    count = _scan(original, tidy, ord(separator), width, final, until, starts, lines, kinds)
    starts, kinds = starts[: count + 1], kinds[:count]
    rows = Rows(pieces(text, starts), end, lines[: count + 1])
    rows.skip(kinds == _BLANK, "blank")
    rows.skip(kinds == _COMMENT, "comment")
    rows.reject(kinds == _WRONG_WIDTH, WRONG_WIDTH)
    rows.reject(kinds == _UNCLOSED, UNCLOSED_QUOTE)
    return Records(rows, pieces(tidy, starts)), text[starts[-1] :]


def record_blocks(
    split: Split, body: int, separator: str, width: int, size: int
) -> Iterator[Records]:
    """The records that begin in the split, in a file whose first record is at offset `body`."""
    start = max(split.start, body)
    behind = Split(split.path, max(body, start - _WITHIN_REACH), start)
    if start > body and _leaves_a_quote_open(behind, separator):
        # Only a reading from the top can tell whether `start` is inside a record.
        for records in _blocks(replace(split, start=body, stop=start), separator, width, size):
            start = records.rows.end
        if start < split.start:  # inside a record that is still being written
            return
    yield from _blocks(replace(split, start=start), separator, width, size)


def _leaves_a_quote_open(split: Split, separator: str) -> bool:
    texts = (block.text for block in text_blocks(split) if b'"' in block.text)
    return any(len(scan(text, separator, 0, 0)[0].rows.rejected) for text in texts)


def _blocks(split: Split, separator: str, width: int, size: int) -> Iterator[Records]:
    with ExitStack() as stack:
        stored = cache(lambda: stack.enter_context(open_uncompressed(split.path)))

        def scanned(text: bytes, end: int, final: bool, until: int | None) -> tuple[Records, bytes]:
            records, rest = scan(text, separator, width, end, final, until)
            if rest and len(records.rows):
                records.rows.end = _offset_of(rest, end, stored())
            return records, rest

        rest, end = b"", split.start
        for block in text_blocks(split, size):
            if block.too_long:
                if rest:
                    yield scanned(rest, end, True, None)[0]
                rows, rest = Rows.of_lines(block), b""
                yield Records(rows, rows.source)
            else:
                records, rest = scanned(rest + block.text, block.end, False, None)
                if len(records.rows):
                    yield records
            end = block.end
        if rest:
            beyond = list(text_blocks(replace(split, start=end, stop=end + _WITHIN_REACH)))
            usable = list(takewhile(lambda block: not block.too_long, beyond))
            text = b"".join([rest, *(block.text for block in usable)])
            final = not split.growing or len(usable) < len(beyond)
            records, _ = scanned(text, usable[-1].end if usable else end, final, len(rest))
            if len(records.rows):
                yield records


def _offset_of(lines: bytes, end: int, file: BinaryIO) -> int:
    """Where in the file the lines before `end` begin. They have lost their carriage returns."""
    start = max(0, end - _MOST_LINE_END * (len(lines) + 1))
    file.seek(start)
    feeds = np.flatnonzero(np.frombuffer(file.read(end - start - 1), np.uint8) == _LINE_FEED)
    return start + int(feeds[-lines.count(b"\n")]) + 1


@borrowing_kernel
def _scan(
    original: np.ndarray,
    text: np.ndarray,
    separator: int,
    width: int,
    final: bool,
    until: int,
    starts: np.ndarray,
    lines: np.ndarray,
    kinds: np.ndarray,
) -> int:
    count = 0
    while starts[count] < until:
        start = starts[count]
        kind, end, line_count = _record(text, start, separator, width)
        if kind == _UNFINISHED and not final:
            break
        if kind >= _UNCLOSED or (kind == _WRONG_WIDTH and line_count > 1):
            # The quote was a stray one. Only its own line is lost; the next are read afresh.
            for at in range(start, min(end + 1, len(text))):
                text[at] = original[at]
            kind, end, line_count = _UNCLOSED, start + 1, 1
            while text[end - 1] != _LINE_FEED:
                end += 1
        if kind != _ROW and width and (text[start] == _HASH or text[start] == _BACKTICK):
            kind = _COMMENT
        elif kind != _UNCLOSED and line_count == 1 and _is_blank(text, start, separator):
            kind = _BLANK
        kinds[count] = kind
        count += 1
        starts[count], lines[count] = end, lines[count - 1] + line_count
    return count


@borrowing_part
def _record(text: np.ndarray, start: int, separator: int, width: int) -> tuple[int, int, int]:
    """The kind of the record at `start`, its end, and how many lines it has."""
    mark = separator if width else FIELD_MARK
    at, fields, line_count = start, 1, 1
    if width:  # what comes before a quote or a return is only counted
        stop = find_within(text, _LINE_FEED, at, len(text))
        at = find_within(text, _RETURN, at, find_within(text, _QUOTE, at, stop))
        for plain in range(start, at):
            fields += text[np.uint64(plain)] == separator
    while True:
        byte = text[np.uint64(at)]
        fields += byte == separator
        if not width and byte == separator:
            text[at] = mark
        elif byte > _QUOTE or byte == separator:
            pass
        elif byte == _LINE_FEED:
            if line_count > 1 and at - start >= LONGEST_MULTILINE_RECORD:
                return _UNCLOSED, at, 1
            return _ROW if fields == width or not width else _WRONG_WIDTH, at + 1, line_count
        elif byte == _RETURN:
            text[at] = _SPACE
        elif byte == _QUOTE and _opens_field(text, start, at, mark):
            reach = start + LONGEST_MULTILINE_RECORD if fields <= width else start
            at, feeds = _closing_quote(text, at + 1, reach)
            if at == len(text):
                return _UNFINISHED, at, 1
            after = text[at + 1] if text[at] == _QUOTE else _QUOTE
            clean = after <= _SPACE or after == separator
            if text[at] != _QUOTE or (feeds and not clean):
                return _UNCLOSED, at, 1
            line_count += feeds
        at += 1


@borrowing_part
def _opens_field(text: np.ndarray, start: int, quote: int, separator: int) -> bool:
    """Whether only spaces precede a quote in its field. If so, they are moved behind it."""
    first = quote
    while first > start and text[first - 1] == _SPACE:
        first -= 1
    if first > start and text[first - 1] != separator:
        return False
    text[quote] = _SPACE
    text[first] = _QUOTE
    return True


@borrowing_part
def _closing_quote(text: np.ndarray, at: int, reach: int) -> tuple[int, int]:
    """The closing quote, or the first line feed from `reach` on, and the line feeds passed."""
    feeds = 0
    while at < len(text):
        if at + LANES <= len(text):
            marks = places(text, _QUOTE, at) | places(text, _LINE_FEED, at)
            at += trailing_zeros(marks | 1 << LANES - 1)
        byte = text[np.uint64(at)]
        if byte == _QUOTE:
            if text[at + 1] != _QUOTE:
                break
            at += 1
        elif byte == _LINE_FEED:
            if at >= reach:
                break
            feeds += 1
        at += 1
    return at, feeds


@borrowing_part
def _is_blank(text: np.ndarray, at: int, separator: int) -> bool:
    while text[at] != _LINE_FEED:
        if text[at] > _SPACE and text[at] != _QUOTE and text[at] != separator:
            return False
        at += 1
    return True
