"""Sets up and runs the search for one group of windows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .branch import SAMPLE, START, STOP, THRESHOLD, Branch, Found
from .listing import Itemsets, by_name
from .search import FULL_SHARE, Roots, Span, project, search, tally_items
from .settings import PatternSettings
from .transactions import Transactions
from .weights import Windows

ITEMS_PER_PATTERN = 40
BYTES_PER_PATTERN = 1_000
"""The mean sizes for which `max_patterns` leaves room."""

FEW_ITEMS = 256
_LEAST_ROOM = 50_000
_SHARED_ROWS = 2_000_000
_MOST_TEXT = 2**31 - 1
_CANDIDATE_ROOM = 1 << 24


class Closed(NamedTuple):
    itemsets: Itemsets
    windows: np.ndarray
    """Those in which each itemset is closed and frequent, as bits."""
    rows: np.ndarray
    """A count and a weight for each of those, by itemset and then by window."""
    singles: np.ndarray
    """The support of each item in each window in which it is frequent."""


def mine(transactions: Transactions, windows: Windows, settings: PatternSettings) -> Closed | None:
    """The closed itemsets of the windows, or None if one passes the limit or all fill the room."""
    span, names = _reduce(transactions, windows, settings)
    limit, room = settings.max_patterns, max(settings.max_patterns, _LEAST_ROOM)
    found = Found(
        ends=np.empty(limit + 1, np.int64),
        items=np.empty(room * ITEMS_PER_PATTERN, np.int32),
        windows=np.empty(limit, np.int64),
        rows=np.empty((max(limit, min(limit * len(span.windows), _SHARED_ROWS)), 2), np.int64),
        sizes=np.zeros(2, np.int64),
        singles=np.zeros((len(names), len(span.windows)), np.int64),
    )
    found.ends[0] = 0
    if not _run(span, found, settings):
        return None
    ends, closed_in = found.ends[: found.sizes[0] + 1], found.windows[: found.sizes[0]]
    itemsets, order = by_name(ends, found.items[: ends[-1]], names)
    text = itemsets.text_sizes() @ np.bitwise_count(closed_in)
    if text > min(room * BYTES_PER_PATTERN, _MOST_TEXT):
        return None
    rows = found.rows[: found.sizes[1]]
    return Closed(itemsets, closed_in, rows, found.singles[order] / windows.totals)


def _run(span: Span, found: Found, settings: PatternSettings) -> bool:
    count, size = len(found.singles), len(span.weights)
    roots = Roots(
        tally=np.zeros(count, np.int64),
        touched=np.zeros(count // 64 + 1, bool),
        rows=np.arange(count) if span.flags.shape[1] else np.full(count, -1),
        word_shares=np.empty(size // 64 + 1, np.int64),
        square=np.empty(64, np.int64),
    )
    branch = Branch(
        members=np.arange(count),
        weights=np.empty(size + 64, np.int64),
        inside=np.empty(size, np.int64),
        windows=span.windows.copy(),
        candidates=np.empty((min((count + 1) ** 2, 2 * count + _CANDIDATE_ROOM), 2), np.int64),
        levels=np.empty((count + 2, 4), np.int64),
        path=np.empty(count, np.int64),
        suspects=np.empty(count // 64 + 1, np.int64),
        sample=np.empty(SAMPLE, np.int64),
        running=np.empty((size // 64 + 1, 2), np.int64),
        decays=settings.decay_factor < 1,
        max_length=min(settings.max_length or count, count),
    )
    return search(span, roots, branch, found)


def _reduce(
    transactions: Transactions, windows: Windows, settings: PatternSettings
) -> tuple[Span, pa.StringArray]:
    offsets, items, names = transactions
    thresholds = windows.thresholds(settings.least_support)
    table = np.zeros((len(thresholds), 5), np.int64)
    table[:, START], table[:, STOP], table[:, THRESHOLD] = windows.starts, windows.stops, thresholds
    counts, frequent, _ = tallies = np.zeros((3, len(names)), np.int64)
    tally_items(offsets, items, windows.weights, table, tallies)
    kept = np.flatnonzero(frequent)
    kept = kept[np.argsort(counts[kept], kind="stable")]
    ranks = np.full(len(names), len(kept), np.uint32)
    ranks[kept] = np.arange(len(kept))
    holder_offsets = np.concatenate(([0], counts[kept].cumsum()))
    blocks = len(kept) // 64 + 1 if len(kept) <= FEW_ITEMS else 0
    span = Span(
        offsets=np.zeros(len(offsets), np.int64),
        items=np.empty(0 if blocks else holder_offsets[-1] + 1, np.uint32),
        flags=np.zeros((transactions.size, blocks), np.int64),
        holder_offsets=holder_offsets,
        holders=np.empty(holder_offsets[-1] + 1, np.uint32),
        frequent=frequent[kept],
        weights=windows.weights,
        inside=_inside(windows),
        shares=_shares(windows, thresholds),
        windows=table,
    )
    project(offsets, items, ranks, span, holder_offsets.copy())
    return span, names.take(kept)


def _inside(windows: Windows) -> np.ndarray:
    edges = np.concatenate((windows.starts, windows.stops))
    order = np.argsort(edges)
    between = np.bitwise_xor.accumulate(1 << order % len(windows.starts))
    return np.repeat(between[:-1], np.diff(edges[order]))


def _shares(windows: Windows, thresholds: np.ndarray) -> np.ndarray:
    """Each weight as a part of the least threshold that it may count towards, rounded up."""
    least = np.minimum.accumulate(thresholds[::-1])[::-1]
    parts = np.repeat(FULL_SHARE / least, np.diff(windows.stops, prepend=0))
    parts *= windows.weights
    parts += 1
    return np.minimum(parts, FULL_SHARE, out=parts).astype(np.int64)
