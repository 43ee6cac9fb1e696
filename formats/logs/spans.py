"""Where each line, and each value of a record, lies in a block of text.

A scan finds values without copying them: `spans[role][record]` holds a value's start and stop, and
an empty span is a missing value.
"""

import codecs
from typing import NamedTuple

import numpy as np

from ...algorithms.compiled import borrowing_kernel, borrowing_part
from ..primitives import LOOK_AHEAD, prefetch, unsigned, wide
from .windows import constant, find_far, peek, same, with_margin

NO_SLOT = -1
SPAN = np.dtype([("start", np.int32), ("stop", np.int32)])

Spans = dict[str, np.ndarray]
"""For each role that a format fills, such as `time` or `client`, a `SPAN` of each record."""

SHORTEST_RECORD = 8
READ_AHEAD = 1 << 12
"""How many bytes ahead it pays to `prefetch` text that is read in order."""
SPACE, QUOTE, HASH, COMMA, DASH, DOT, SLASH, COLON, BACKSLASH = b' "#,-./:\\'
LINE_FEED, ZERO, NINE, _ESCAPE, _RETURN = b"\n09\x1b\r"
_BOM, _BOM_SIZE = constant(codecs.BOM_UTF8), len(codecs.BOM_UTF8)


class Lines(NamedTuple):
    """The lines of a block that are not blank. A pretty-printed JSON object counts as one."""

    text: np.ndarray
    """From `with_margin`."""
    bounds: np.ndarray
    """For each: its start, its stop, and its number among all lines, from 1."""
    total: int
    has_comments: bool = True
    """False if no line begins with `#`."""

    def initials(self) -> np.ndarray:
        return self.text.take(self.bounds[:, 0])

    def raw(self, index: int) -> bytes:
        return self.text[self.bounds[index, 0] : self.bounds[index, 1]].tobytes()


class Scan(NamedTuple):
    """The records that were found in some of a block's lines."""

    text: np.ndarray
    """From `with_margin`."""
    spans: Spans
    rows: np.ndarray
    """For each record, its index in `Lines.bounds`."""

    def only(self, kept: np.ndarray) -> "Scan":
        """The records for which `kept` is true."""
        if kept.all():
            return self
        chosen = np.flatnonzero(kept)
        spans = {role: column.take(chosen) for role, column in self.spans.items()}
        return Scan(self.text, spans, self.rows.take(chosen))


def split_lines(text: np.ndarray) -> Lines:
    """The lines of text that ends in a line feed, without the white space around them."""
    text = with_margin(text)
    pieces, at, total, has_comments = [np.empty((0, 3), np.int32)], 0, 0, False
    while at < len(text):
        bounds = np.empty((min(len(text) // 2 + 1, 1 << 18), 3), np.int32)
        count, at, total, comments = _split_lines(text, at, total, bounds)
        has_comments |= comments > 0
        pieces.append(bounds[:count])
    return Lines(text, np.concatenate(pieces), total, has_comments)


def long_enough(lines: Lines, rows: np.ndarray) -> np.ndarray:
    """Where lines are very short, only those that can hold a record, which bounds the spans."""
    if len(rows) * SHORTEST_RECORD <= len(lines.text):
        return rows
    return rows[lines.bounds[rows, 1] - lines.bounds[rows, 0] >= SHORTEST_RECORD]


def as_spans(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    return np.column_stack([starts, stops]).astype(np.int32).view(SPAN)[:, 0]


def are_filled(column: np.ndarray) -> np.ndarray:
    return column["stop"] > column["start"]


def column_of(spans: Spans, role: str, count: int) -> np.ndarray:
    """A role's spans, which are empty if the format lacks it."""
    return spans[role] if role in spans else np.zeros(count, SPAN)


def unmatched(rows: np.ndarray, scan: Scan) -> np.ndarray:
    """The lines among `rows` in which the scan found no record."""
    if not len(scan.rows):
        return rows
    is_left = np.ones(rows[-1] + 1, bool)
    is_left[scan.rows] = False
    return rows[is_left.take(rows)]


def merged(text: np.ndarray, scans: list[Scan]) -> Scan:
    """Scans of different lines as one, in the order of the lines."""
    scans = [scan for scan in scans if len(scan.rows)]
    if len(scans) <= 1:
        return scans[0] if scans else Scan(text, {}, np.empty(0, np.int64))
    rows = np.concatenate([scan.rows for scan in scans])
    order = np.argsort(rows, kind="stable")
    spans = {
        role: np.concatenate([column_of(s.spans, role, len(s.rows)) for s in scans]).take(order)
        for role in {role for scan in scans for role in scan.spans}
    }
    return Scan(text, spans, rows[order])


@borrowing_part
def span_at(text: np.ndarray, spans: np.ndarray, record: int) -> tuple[int, int]:
    """A record's start and stop, in a pass over text that has left the processor's cache."""
    soon = spans[unsigned(min(record + LOOK_AHEAD, len(spans) - 1))]
    prefetch(text, soon.start)
    prefetch(text, soon.stop)
    return wide(spans[unsigned(record)].start), wide(spans[unsigned(record)].stop)


@borrowing_part
def string_end(text: np.ndarray, start: int, stop: int) -> int:
    """The place of the quote that closes the string whose text begins at `start`, or `stop`."""
    return unescaped_quote(text, find_far(text, QUOTE, start, stop), stop)


@borrowing_part
def unescaped_quote(text: np.ndarray, end: int, stop: int) -> int:
    """The quote at `end` or, if it is escaped, the next that is not, or `stop`."""
    while end < stop and peek(text, end - 1) == BACKSLASH:
        slashes = 1
        while peek(text, end - slashes - 1) == BACKSLASH:
            slashes += 1
        if slashes % 2 == 0:
            break
        end = find_far(text, QUOTE, end + 1, stop)
    return end


@borrowing_kernel
def _split_lines(text: np.ndarray, at: int, total: int, bounds: np.ndarray) -> tuple[int, ...]:
    count = comments = 0
    while at < len(text) and count < len(bounds):
        start, stop = at, find_far(text, LINE_FEED, at, len(text))
        at = stop + 1
        prefetch(text, at + READ_AHEAD)
        total += 1
        stop -= start < stop and peek(text, stop - 1) == _RETURN
        if (
            peek(text, start) == _BOM[0]
            and stop - start >= _BOM_SIZE
            and same(text, start, _BOM, 0, _BOM_SIZE)
        ):
            start += _BOM_SIZE  # of a file that was appended to another
        # Truncating a log that is open for writing leaves zero bytes before the next line.
        while start < stop and peek(text, start) <= SPACE and peek(text, start) != _ESCAPE:
            start += 1
        while start < stop and (peek(text, stop - 1) == SPACE or peek(text, stop - 1) == 0):
            stop -= 1
        if start < stop:
            bounds[count, 0], bounds[count, 1], bounds[count, 2] = start, stop, total
            comments += peek(text, start) == HASH
            count += 1
    return count, at, total, comments
