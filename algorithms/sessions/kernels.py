"""Session kernels. Rows come grouped by visitor, and in time order within each visitor."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .traits import EVIDENCE, Trait

_ACCEPTED = int(Trait.ACCEPTED)
_EVIDENCE = int(EVIDENCE)


class Hits(NamedTuple):
    """A row stands for `weight` hits from `time` to `last`, so that open sessions stay small."""

    visitor_offsets: np.ndarray
    time: np.ndarray
    last: np.ndarray
    weight: np.ndarray
    traits: np.ndarray


class Spans(NamedTuple):
    session_of_row: np.ndarray
    """-1 for a row that is evidence only."""
    visitor: np.ndarray
    first_row: np.ndarray
    end: np.ndarray


@kernel
def find_spans(hits: Hits, gap: int, longest: int) -> Spans:
    """Cut each visitor's accepted hits at every gap and at the length cap."""
    rows = len(hits.time)
    session_of_row = np.empty(rows, np.int32)
    visitors, first_rows = np.empty(rows, np.int64), np.empty(rows, np.int64)
    ends = np.empty(rows, np.int64)
    session = -1
    for visitor in range(len(hits.visitor_offsets) - 1):
        is_open, start = False, 0
        for row in range(hits.visitor_offsets[visitor], hits.visitor_offsets[visitor + 1]):
            if not hits.traits[row] & _ACCEPTED:
                session_of_row[row] = -1
                continue
            time = hits.time[row]
            if not (is_open and time - ends[session] < gap and time - start < longest):
                session += 1
                is_open, start = True, time
                visitors[session], first_rows[session], ends[session] = visitor, row, time
            ends[session] = max(ends[session], hits.last[row])
            session_of_row[row] = session
    count = session + 1
    return Spans(session_of_row, visitors[:count], first_rows[:count], ends[:count])


@kernel
def count_traits(
    hits: Hits, spans: Spans, closing: np.ndarray, gap: int, trait_count: int
) -> np.ndarray:
    """Each trait's count in each session; evidence counts from `gap` before it until it closes."""
    counts = np.zeros((len(closing), trait_count), np.int64)
    for session, visitor in enumerate(spans.visitor):
        row = spans.first_row[session]
        since = hits.time[row] - gap
        while row > hits.visitor_offsets[visitor] and hits.time[row - 1] >= since:
            row -= 1
        while row < hits.visitor_offsets[visitor + 1] and hits.time[row] < closing[session]:
            is_member = spans.session_of_row[row] == session
            traits = hits.traits[row] & (0xFFFF if is_member else _EVIDENCE)
            for bit in range(trait_count):
                counts[session, bit] += (traits >> bit & 1) * hits.weight[row]
            row += 1
    return counts


@kernel
def list_pages(
    session_of_row: np.ndarray, page: np.ndarray, count: np.ndarray, sessions: int, pages: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each session's distinct pages in ascending order: offsets, pages, and the hits on each.

    Rows are dealt out by page, and then by session, so that no long list has to be sorted.
    """
    session_ends, page_ends = np.zeros(sessions + 2, np.int32), np.zeros(pages + 2, np.int32)
    latest = np.full(pages, -1, np.int32)
    for row, session in enumerate(session_of_row):
        if session >= 0 and latest[page[row]] != session:
            latest[page[row]] = session
            session_ends[session + 2] += 1
            page_ends[page[row] + 2] += 1
    for ends in (session_ends, page_ends):
        for place in range(2, len(ends)):
            ends[place] += ends[place - 1]
    entries = session_ends[-1]

    owners, tallies = np.empty(entries, np.int32), np.zeros(entries, np.int64)
    latest = np.full(pages, -1, np.int32)
    for row, session in enumerate(session_of_row):
        if session >= 0:
            if latest[page[row]] != session:
                latest[page[row]] = owners[page_ends[page[row] + 1]] = session
                page_ends[page[row] + 1] += 1
            tallies[page_ends[page[row] + 1] - 1] += count[row]

    listed, page_hits = np.empty(entries, np.int32), np.empty(entries, np.int64)
    for each in range(pages):
        for entry in range(page_ends[each], page_ends[each + 1]):
            place = session_ends[owners[entry] + 1]
            listed[place], page_hits[place] = each, tallies[entry]
            session_ends[owners[entry] + 1] = place + 1
    return session_ends[: sessions + 1], listed, page_hits
