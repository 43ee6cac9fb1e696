"""The transactions of a group of windows, in the form that the search reads."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..compiled import borrowing_kernel
from .branch import START, STOP, THRESHOLD
from .settings import PatternSettings
from .transactions import Transactions
from .weights import Windows

FULL_SHARE = 1 << 30
"""The shares of a frequent itemset's transactions add up to at least this."""

FEW_ITEMS = 2_048
_MOST_FLAG_WORDS = 1 << 22


class Span(NamedTuple):
    """The transactions of all windows, with the items that are frequent in any, rarest first."""

    offsets: np.ndarray
    items: np.ndarray
    flags: np.ndarray
    """If there are few items, each transaction as a row of bits, in place of the two above."""
    holder_offsets: np.ndarray
    holders: np.ndarray
    """The transactions that hold each item."""
    frequent: np.ndarray
    """The windows in which each item is frequent, as bits."""
    weights: np.ndarray
    inside: np.ndarray
    """The windows that each transaction is in, as bits."""
    shares: np.ndarray
    """The most that each transaction adds towards any window's threshold."""
    windows: np.ndarray
    """START and STOP of each."""


def make_span(
    transactions: Transactions, windows: Windows, settings: PatternSettings
) -> tuple[Span, pa.StringArray]:
    """The span, and the names of its items."""
    offsets, items, names = transactions
    thresholds = windows.thresholds(settings.least_support)
    table = np.zeros((len(thresholds), 5), np.int64)
    table[:, START], table[:, STOP], table[:, THRESHOLD] = windows.starts, windows.stops, thresholds
    counts, frequent, _ = tallies = np.zeros((3, len(names)), np.int64)
    _tally_items(offsets, items, windows.weights, table, tallies)
    kept = np.flatnonzero(frequent)
    kept = kept[np.argsort(counts[kept], kind="stable")]
    ranks = np.full(len(names), len(kept), np.uint32)
    ranks[kept] = np.arange(len(kept))
    holder_offsets = np.concatenate(([0], counts[kept].cumsum()))
    blocks = _flag_words(len(kept), holder_offsets[-1], transactions.size)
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
    _project(offsets, items, ranks, span, holder_offsets.copy())
    return span, names.take(kept)


def _flag_words(items: int, entries: int, transactions: int) -> int:
    """The words of a transaction as a row of bits, or 0 if a list of its items is quicker."""
    words = items // 64 + 1
    is_quick = items <= FEW_ITEMS and words <= 2 * entries / transactions + 2
    is_small = words <= 4 or words * transactions <= _MOST_FLAG_WORDS
    return words if is_quick and is_small else 0


def _inside(windows: Windows) -> np.ndarray:
    """A window's bit flips at each of its two edges."""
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


@borrowing_kernel
def _tally_items(
    offsets: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    windows: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Slide along the windows, for each item's count and the windows in which it is frequent."""
    counts, frequent, held = tallies[0], tallies[1], tallies[2]
    start = stop = 0
    for window in range(len(windows)):
        for transaction in range(stop, windows[window, STOP]):
            weight = weights[transaction]
            for at in range(np.uint64(offsets[transaction]), np.uint64(offsets[transaction + 1])):
                item = np.uint32(items[at])
                counts[item] += 1
                held[item] += weight
        for transaction in range(start, windows[window, START]):
            weight = weights[transaction]
            for at in range(np.uint64(offsets[transaction]), np.uint64(offsets[transaction + 1])):
                held[np.uint32(items[at])] -= weight
        start, stop = windows[window, START], windows[window, STOP]
        least = windows[window, THRESHOLD]
        for number in range(len(held)):
            frequent[number] |= (held[number] >= least) << window


@borrowing_kernel
def _project(
    offsets: np.ndarray, items: np.ndarray, ranks: np.ndarray, span: Span, filled: np.ndarray
) -> None:
    """Fill the span's transactions and holders.

    Items that are not wanted share the last rank, which is quicker than a test for them.
    """
    kept, unwanted, few = 0, len(span.frequent), span.flags.shape[1] > 0
    for transaction in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[transaction]), np.uint64(offsets[transaction + 1])):
            rank = ranks[np.uint32(items[at])]
            span.holders[np.uint64(filled[rank])] = transaction
            filled[rank] += rank != unwanted
            if few:
                span.flags[transaction, np.uint32(rank >> 6)] |= 1 << (rank & 63)
            else:
                span.items[np.uint64(kept)] = rank
                kept += rank != unwanted
        span.offsets[transaction + 1] = kept
