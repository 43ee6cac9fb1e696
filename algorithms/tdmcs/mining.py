"""Sets up and runs the search for one group of windows."""

from typing import NamedTuple

import numpy as np

from .branch import SAMPLE, Branch, Found
from .listing import Itemsets, by_name
from .search import Roots, search
from .settings import PatternSettings
from .span import Span, make_span
from .transactions import Transactions
from .weights import Windows

ITEMS_PER_PATTERN = 40
BYTES_PER_PATTERN = 1_000
"""The mean sizes for which `max_patterns` leaves room."""

_LEAST_ROOM = 50_000
_SHARED_ROWS = 2_000_000
"""Room for the rows of several windows, so that dense data seldom needs a second search."""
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
    span, names = make_span(transactions, windows, settings)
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
